import type { App, BlockButtonAction } from "@slack/bolt";
import type { Latest } from "../../requests/services.ts";
import { say } from "../../runs/phrase.ts";
import { loadText } from "../../store/plans.ts";
import { readRun } from "../../store/runs.ts";
import { Refusal } from "../../support/errors.ts";
import { postIdOf } from "../delivery/unconfirmed.ts";
import type { Intake } from "../intake.ts";
import type { Message } from "../messages/blocks.ts";
import { CONTROLS, readSubject } from "../messages/controls.ts";
import { page, PAGE_ACTION, pagesOf } from "../messages/documents.ts";
import { respond } from "../respond.ts";
import type { Serving, SlackServices } from "../services.ts";
import { acknowledgeSilently, type Caller } from "./caller.ts";
import { HANDLERS } from "./clicks.ts";
import { assertOwnMessage, FOREIGN_BUTTON, type Clicked } from "./own-message.ts";

export function listenForButtons(app: App, latest: Latest<SlackServices>, intake: Intake): void {
  const ours = new RegExp(`^(${CONTROLS.join("|")}|${PAGE_ACTION}-.*)$`);
  app.action<BlockButtonAction>(ours, ({ ack, body, action }) => {
    const caller = callerOf(body);
    return intake.receive({
      id: body.trigger_id,
      caller,
      asked: {
        kind: "click",
        action: action.action_id,
        value: action.value ?? "",
        ts: body.message?.ts ?? String(body.container.message_ts),
        isPrivate: body.container.is_ephemeral === true,
        isOnMessage: bears(body, action.value),
        post: postIdOf(body.message),
      },
      acknowledge: ({ refused }) => acknowledgeSilently(latest(), caller, ack, refused),
    });
  });
}

export async function runClick(
  slack: Serving,
  caller: Caller,
  clicked: Clicked,
): Promise<Message | undefined> {
  const control = CONTROLS.find((name) => name === clicked.action);
  if (!control) return turnPage(slack, caller, clicked);
  const subject = readSubject(clicked.value);
  if (!subject) throw new Refusal(FOREIGN_BUTTON);
  const run = await readRun(slack.store, subject.run);
  await assertOwnMessage(slack, run, caller, clicked);
  return HANDLERS[control]({ slack, caller, user: caller.user, run, subject });
}

/** The text's ID cannot be guessed, so having the button is the right to read it. */
async function turnPage(
  slack: SlackServices,
  caller: Caller,
  { value, isPrivate }: Clicked,
): Promise<Message | undefined> {
  const [id = "", index] = value.split(":");
  const pages = pagesOf(
    (await loadText(slack.store, id)) ?? "This text is no longer stored, or cannot be decrypted.",
  );
  const next = page(say`Continued:`, id, pages, Math.min(Number(index) || 0, pages.length - 1));
  if (!isPrivate || !caller.responseUrl) return next;
  return respond(slack, caller.responseUrl, next, { replace: true }).then(
    () => undefined,
    () => next,
  );
}

function callerOf(body: BlockButtonAction): Caller {
  return {
    user: body.user.id,
    team: body.user.team_id,
    channel: body.channel?.id ?? "",
    thread: threadOf(body),
    responseUrl: body.response_url,
    triggerId: body.trigger_id,
  };
}

/** A card that has replies names itself as its thread, and a reply sent to the channel too is mostly pressed there. */
function threadOf({ container, message }: BlockButtonAction): string | undefined {
  const ofMessage: unknown = message?.subtype === "thread_broadcast" ? undefined : message?.thread_ts;
  const thread: unknown = container.thread_ts ?? ofMessage;
  return typeof thread === "string" && thread !== container.message_ts ? thread : undefined;
}

function bears({ message }: BlockButtonAction, value: string | undefined): boolean {
  return JSON.stringify(message?.blocks ?? []).includes(`"value":${JSON.stringify(value)}`);
}
