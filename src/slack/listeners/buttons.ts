import type { App, BlockButtonAction } from "@slack/bolt";
import pRetry from "p-retry";
import type { Latest } from "../../requests/services.ts";
import { say } from "../../runs/phrase.ts";
import type { Run } from "../../runs/run.ts";
import { readDelivery } from "../../store/deliveries.ts";
import type { Asked } from "../../store/inbox.ts";
import { loadText } from "../../store/plans.ts";
import { readRun } from "../../store/runs.ts";
import { Refusal } from "../../support/errors.ts";
import type { Intake } from "../intake.ts";
import type { Message } from "../messages/blocks.ts";
import { CONTROLS, readSubject } from "../messages/controls.ts";
import { page, PAGE_ACTION, pagesOf } from "../messages/documents.ts";
import { respond } from "../respond.ts";
import type { Serving, SlackServices } from "../services.ts";
import { acknowledgeSilently, type Caller } from "./caller.ts";
import { HANDLERS } from "./clicks.ts";

const FOREIGN_BUTTON =
  "That button does not belong to this run's card. Use the card in the run's own thread.";

type Clicked = Extract<Asked, { kind: "click" }>;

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
  await assertOwnMessage(slack, run, caller.channel, clicked.ts);
  return HANDLERS[control]({ slack, caller, user: caller.user, run, subject });
}

/** The text's ID cannot be guessed, so having the button is the right to read it. */
async function turnPage(
  slack: SlackServices,
  caller: Caller,
  { value, isPrivate }: Clicked,
): Promise<undefined> {
  const [id = "", index] = value.split(":");
  const pages = pagesOf(
    (await loadText(slack.store, id)) ?? "This text is no longer stored, or cannot be decrypted.",
  );
  await respond(
    slack,
    caller.responseUrl ?? "",
    page(say`Continued:`, id, pages, Math.min(Number(index) || 0, pages.length - 1)),
    { replace: isPrivate },
  );
}

function callerOf(body: BlockButtonAction): Caller {
  return {
    user: body.user.id,
    team: body.user.team_id,
    channel: body.channel?.id ?? "",
    responseUrl: body.response_url,
    triggerId: body.trigger_id,
  };
}

/** A button counts only on a message that the bot posted for that run. */
async function assertOwnMessage(
  { store }: SlackServices,
  run: Run,
  channel: string,
  ts: string,
): Promise<void> {
  const check = async () => {
    const messages = Object.values((await readDelivery(store, run.id)).messages);
    if (!messages.some((message) => message.channel === channel && message.ts === ts && ts !== ""))
      throw new Refusal(FOREIGN_BUTTON);
  };
  // A message can be seen a moment before its posting is on record.
  await pRetry(check, { retries: 5, minTimeout: 25 });
}
