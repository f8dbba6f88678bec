// What Slack will not show in a channel is said in private.
import { adminsOf } from "../../config/people.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { cancelRun } from "../../requests/cancel.ts";
import type { Setback } from "../../runs/delivery.ts";
import type { RunView } from "../../runs/policy-context.ts";
import { isStarting } from "../../runs/run.ts";
import { isBusy } from "../../runs/transitions.ts";
import { hashOf } from "../../support/hash.ts";
import { HOUR_MS, MINUTE_MS } from "../../support/time.ts";
import { isLasting } from "../errors.ts";
import { sentence, type Message } from "../messages/blocks.ts";
import { gistOf, undeliveredMessage, whyNothingPlanned } from "../messages/mishaps.ts";
import { CARD } from "../messages/posts.ts";
import { tell } from "../respond.ts";
import type { SlackServices } from "../services.ts";
import type { Ledger } from "./ledger.ts";

/** As long as a response URL lives. */
const PRESENT_MS = 30 * MINUTE_MS;
const MOST_ADMINS = 10;
const ADMINS_QUIET_MS = 24 * HOUR_MS;

export interface Situation {
  view: RunView;
  repo: RepoConfig;
  /** What the card should say now. */
  card: Message | undefined;
}

export async function explainSetbacks(slack: SlackServices, ledger: Ledger, now: Situation): Promise<void> {
  const { run, record } = ledger;
  const lasting = Object.values(record.setbacks).filter(({ kind, tries }) => isLasting(kind, tries));
  const ofCard = lasting.find((setback) => setback === record.setbacks[CARD]);
  if (ofCard && ofCard.kind !== "passing" && !ledger.hasShownCard && run.trigger === "person")
    return abandon(slack, ledger, ofCard);

  const isMoving = isStarting(run) || now.view.roots.some(({ root }) => isBusy(root));
  for (const channel of new Set(lasting.map((setback) => setback.channel))) {
    const setback = lasting.find((one) => one.channel === channel)!;
    // It is said once, and to a requester again wherever the run comes to rest.
    const stage = hashOf([channel, run.requester && now.card && gistOf(now.card)]).slice(0, 16);
    if (record.explained.includes(isMoving ? channel : stage)) continue;
    const message = undeliveredMessage(run, setback, slack.workspace.botName, now.card);
    const isTold = run.requester
      ? await tellRequester(slack, ledger, run.requester, message)
      : await tellAdmins(slack, now.repo, channel, message);
    if (isTold) record.explained = [...new Set([...record.explained, channel, stage])];
  }
}

/** Nobody can see or approve a run whose card cannot be posted. The card is tried until its requester knows. */
async function abandon(slack: SlackServices, ledger: Ledger, setback: Setback): Promise<void> {
  const { run, record } = ledger;
  const why = whyNothingPlanned(setback, slack.workspace.botName);
  await cancelRun(slack, run.id, { why });
  const isTold = !run.requester || (await tellRequester(slack, ledger, run.requester, sentence(why)));
  if (isTold || Date.now() > setback.firstAt + PRESENT_MS) record.abandoned = true;
}

function tellRequester(slack: SlackServices, { run }: Ledger, user: string, message: Message) {
  const isAway = Date.now() > run.createdAt + PRESENT_MS;
  const { channel, thread, responseUrl } = run;
  return succeeds(slack, tell(slack, { user, channel, thread, responseUrl }, message, { isAway }));
}

/** A closed channel fails every scheduled run, so they hear of it once a day. */
async function tellAdmins(slack: SlackServices, repo: RepoConfig, channel: string, message: Message) {
  if (!(await slack.store.isFirst(["undelivered", repo.id, channel], ADMINS_QUIET_MS))) return true;
  const admins = adminsOf(slack.config, repo);
  const { groups, unread } = await slack.directory.groupsAmong(admins);
  const users = new Set(admins.flatMap((id) => (unread.includes(id) ? [] : (groups[id] ?? id))));
  for (const user of [...users].slice(0, MOST_ADMINS))
    await succeeds(slack, tell(slack, { user, channel }, message, { isAway: true }));
  return true;
}

function succeeds({ log }: SlackServices, telling: Promise<void>): Promise<boolean> {
  return telling.then(
    () => true,
    (error: unknown) => {
      log.error({ err: error }, "could not tell anybody that Slack refuses a run's messages");
      return false;
    },
  );
}
