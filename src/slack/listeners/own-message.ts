import pRetry from "p-retry";
import { say, thread } from "../../runs/phrase.ts";
import type { Run } from "../../runs/run.ts";
import { readDelivery } from "../../store/deliveries.ts";
import type { Asked } from "../../store/inbox.ts";
import { readRun } from "../../store/runs.ts";
import { Refusal } from "../../support/errors.ts";
import { retired } from "../messages/mishaps.ts";
import { respond } from "../respond.ts";
import type { SlackServices } from "../services.ts";
import { Denied, type Caller } from "./caller.ts";

export const FOREIGN_BUTTON =
  "That button does not belong to this run's card. Use the card in the run's own thread.";

export type Clicked = Extract<Asked, { kind: "click" }>;

class StillPosting extends Refusal {}

/** A button counts only on a message that is on the run's record. Any other copy that bears it is retired. */
export async function assertOwnMessage(
  slack: SlackServices,
  run: Run,
  caller: Caller,
  { ts, post, isOnMessage }: Clicked,
): Promise<void> {
  const { channel } = caller;
  const isOwn = async () => {
    const { messages, unconfirmed } = await readDelivery(slack.store, run.id);
    const here = Object.values(messages).filter((message) => message.channel === channel);
    if (ts !== "" && here.some((message) => message.ts === ts)) return true;
    if (!isOnMessage || (channel !== run.channel && here.length === 0 && !isReportedIn(run, channel)))
      throw new Refusal(FOREIGN_BUTTON);
    const awaited = unconfirmed.filter(({ key, replaces }) => messages[key]?.ts === replaces);
    if (awaited.some((one) => one.channel === channel && one.id === (post ?? one.id)))
      throw new StillPosting(
        "Slack has not confirmed that message yet, so nothing was done. Try again in a moment.",
      );
    return false;
  };
  // A message can be seen a moment before its posting is on record.
  const shouldRetry = (error: Error) => error instanceof StillPosting;
  if (await pRetry(isOwn, { retries: 6, minTimeout: 25, shouldRetry })) return;

  const latest = await readRun(slack.store, run.id);
  await retire(slack, caller, ts, latest);
  throw new Denied(say`That copy was out of date, so nothing was done. Go on at ${thread(latest)}.`);
}

function isReportedIn({ conclusion }: Run, channel: string): boolean {
  return conclusion?.drift?.some((entry) => entry.channel === channel) === true;
}

async function retire(slack: SlackServices, { channel, responseUrl }: Caller, ts: string, run: Run) {
  const message = retired(run);
  await slack.client.chat
    .update({ channel, ts, ...message, parse: "none" })
    .catch((error: unknown) => {
      if (!responseUrl) throw error;
      return respond(slack, responseUrl, { ...message, broadcast: true }, { replace: true });
    })
    .catch((error: unknown) =>
      slack.log.warn({ run: run.id, err: error }, "could not retire an old message"),
    );
}
