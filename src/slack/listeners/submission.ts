import { setTimeout } from "node:timers/promises";
import type { AckFn, ViewOutput, ViewResponseAction, ViewSubmitAction } from "@slack/bolt";
import type { ModalView } from "@slack/types";
import type { z } from "zod";
import { plainText, say, type Phrase } from "../../runs/phrase.ts";
import { Refusal } from "../../support/errors.ts";
import type { Intake, Result } from "../intake.ts";
import { sentence } from "../messages/blocks.ts";
import { asFilledIn, hasNote, noticeModal, outOfDate, withNote } from "../messages/open-form.ts";
import type { SlackServices } from "../services.ts";
import { reply, type Caller } from "./caller.ts";
import { metadataOf } from "./form-values.ts";

/** Slack waits three seconds for the answer to a form or a search, and that includes the way there and back. */
const ANSWER_WITHIN_MS = 2000;
/** An update that overtook the answer would be overwritten by it. */
const AFTER_ANSWER_MS = 1000;
const LONGEST_ERROR = 300;

interface Submitted {
  ack: AckFn<ViewResponseAction> | AckFn<void>;
  body: ViewSubmitAction;
  view: ViewOutput;
}

/** Undefined if Slack must be answered before the work ends. */
export function inTime<T>(work: Promise<T>): Promise<T | undefined> {
  return Promise.race([work, setTimeout(ANSWER_WITHIN_MS, undefined, { ref: false })]);
}

export async function openForm(slack: SlackServices, { triggerId = "" }: Caller, view: ModalView) {
  try {
    return (await slack.client.views.open({ trigger_id: triggerId, view })).view;
  } catch (error) {
    // Slack takes a trigger once, and for three seconds, so another attempt could not succeed.
    slack.log.warn({ err: error }, "could not open a form");
    throw new Refusal("Slack did not open the form, so nothing was done. Try again.");
  }
}

/** Closes a form only once its request is taken. A refusal is shown in the form, which keeps what was typed. */
export function receiveForm(
  slack: SlackServices,
  intake: Intake,
  { ack, body, view }: Submitted,
  schema: z.ZodType<Pick<Caller, "channel" | "thread" | "responseUrl">>,
): Promise<void> {
  const answer = ack as AckFn<ViewResponseAction>;
  const form = metadataOf(view, schema);
  if (!form) return answer({ response_action: "update", view: outOfDate(view) });
  const { channel, thread, responseUrl } = form;
  const caller = { user: body.user.id, team: body.user.team_id, channel, thread, responseUrl };
  const due = setTimeout(ANSWER_WITHIN_MS, undefined, { ref: false });
  /** Set if the acknowledgement could not show the result. */
  let noticeShown: Promise<void> | undefined;

  return intake.receive({
    id: body.trigger_id,
    caller,
    asked: { kind: "form", view },
    acknowledge: async ({ refused, result }) => {
      const prompt = result ? await Promise.race([result, due]) : { refused };
      if (prompt) return answer(prompt.refused && refusalIn(view, prompt.refused));
      noticeShown = setTimeout(AFTER_ANSWER_MS);
      return answer({ response_action: "update", view: noticeModal(view, say`Working on it…`) });
    },
    tell: async (result) => {
      if (noticeShown) return noticeShown.then(() => tellInForm(slack, caller, view, result));
      if (result.answer) await reply(slack, caller, result.answer);
    },
  });
}

/** For a result that came after the acknowledgement. If the form has been closed, a refusal comes as a private reply. */
export async function tellInForm(
  slack: SlackServices,
  caller: Caller,
  view: ViewOutput,
  { refused, answer }: Result,
): Promise<void> {
  const next = refused ? withNote(asFilledIn(view), refused) : noticeModal(view, say`Done.`);
  if (!(await update(slack, { id: view.id }, next)) && refused) await reply(slack, caller, sentence(refused));
  if (answer) await reply(slack, caller, answer);
}

/** The form as it is then. Undefined if it has been closed, or has changed since `hash`. */
export async function update(
  slack: SlackServices,
  { id, hash }: { id: string; hash?: string },
  view: ModalView,
): Promise<{ id: string; hash?: string } | undefined> {
  try {
    const updated = await slack.client.views.update({ view_id: id, hash, view });
    return { id, hash: updated.view?.hash };
  } catch (error) {
    slack.log.debug({ err: error }, "could not update a form");
    return undefined;
  }
}

/** A field's error is plain text, so a refusal with people or links goes above the fields. So does one that replaces a note. */
function refusalIn(view: ViewOutput, refused: Phrase): ViewResponseAction {
  const text = plainText(refused);
  const inputs = view.blocks.filter(({ type }) => type === "input").map(({ block_id }) => block_id);
  const field = inputs.find((id) => id === "reason" || id?.startsWith("roots:")) ?? inputs.at(-1);
  const isPlain = refused.every((part) => typeof part === "string" || "code" in part);
  if (field && isPlain && text.length <= LONGEST_ERROR && !hasNote(view))
    return { response_action: "errors", errors: { [field]: text } };
  return { response_action: "update", view: withNote(asFilledIn(view), refused) };
}
