import { WebAPIRateLimitedError } from "@slack/web-api";
import { departedRepo } from "../../config/repos.ts";
import { pace } from "../../jobs/scheduler/pace.ts";
import type { Delivery, Setback } from "../../runs/delivery.ts";
import type { Note } from "../../runs/root.ts";
import { isStoppable } from "../../runs/transitions.ts";
import {
  doubtDelivery,
  markDelivered,
  Overtaken,
  readDelivery,
  saveDelivery,
} from "../../store/deliveries.ts";
import { loadDetail, loadText } from "../../store/plans.ts";
import { lastNameOf } from "../../store/repositories.ts";
import { readRevision } from "../../store/run-lists.ts";
import { findRun } from "../../store/runs.ts";
import type { Transaction } from "../../store/transaction.ts";
import { readRunView } from "../../store/views.ts";
import { slackFailures } from "../../support/metrics.ts";
import { failureOf, isLasting, mayPass } from "../errors.ts";
import { postsOf } from "../messages/outbox.ts";
import { CARD, type Living, type OneOff } from "../messages/posts.ts";
import type { SlackServices } from "../services.ts";
import { Courier } from "./courier.ts";
import { explainSetbacks } from "./explain.ts";
import { Ledger, type Place } from "./ledger.ts";
import { retireCopies } from "./retire.ts";
import { backoff, holdsOthersBack, isGivenUp, nextTryAt } from "./setbacks.ts";
import { confirmPosts } from "./unconfirmed.ts";

/** While Slack is down altogether, asking again posts nothing twice, so it is asked often. */
const OUTAGE_PAUSE_MS = 3000;
const SHORT_PAUSE_MS = 1000;
const PUT_OFF_MS = 15_000;

/** Brings Slack up to date with a run's stored state. */
export async function deliverRun(slack: SlackServices, { run }: { run: string }): Promise<void> {
  await deliver(slack, run).catch((error: unknown) => {
    if (!(error instanceof Overtaken)) throw error;
    return doubtDelivery(slack.store, run);
  });
}

async function deliver(slack: SlackServices, id: string): Promise<void> {
  const { store, log, config } = slack;
  const [revision, run, record] = await Promise.all([
    readRevision(store, id),
    findRun(store, id),
    readDelivery(store, id),
  ]);
  if (record.notBefore > Date.now()) return;

  const before = JSON.stringify(record);
  let againAt = Infinity;
  if (run && !record.abandoned) {
    const { failures } = record;
    if (failures > 0 && !(await isSlackUp(slack))) return pause(slack, id, record, OUTAGE_PAUSE_MS);
    record.failures = 0;
    const ledger = new Ledger(slack, run, record);
    try {
      if (!(await confirmPosts(slack, ledger))) return await pause(slack, id, record, SHORT_PAUSE_MS);
      againAt = await sendAll(slack, ledger, revision);
      await retireCopies(slack, ledger);
      if (record.obsolete.length > 0) againAt = Math.min(againAt, Date.now() + OUTAGE_PAUSE_MS);
    } catch (error) {
      if (error instanceof Overtaken) throw error;
      if (error instanceof WebAPIRateLimitedError)
        return pause(slack, id, record, error.retryAfter * 1000 * (1 + Math.random()));
      log.error({ run: id, err: error }, "could not draw a run's messages");
      return pause(slack, id, { ...record, failures: failures + 1 }, backoff(failures + 1));
    }
  }
  const mark = async (tx: Transaction) =>
    markDelivered(tx, id, againAt === Infinity && (await readRevision(tx, id)) === revision);
  await (JSON.stringify(record) === before ? store.transact(mark) : saveDelivery(store, id, record, mark));
  if (againAt < Date.now() + config.sweep_seconds * 1000) wakeIn(slack, id, againAt - Date.now());
  for (const { searchAt } of record.unconfirmed)
    if (searchAt > Date.now()) wakeIn(slack, id, searchAt - Date.now());
  if (run) await pace(store, run);
}

/** Resolves with the time at which something is to be tried again. */
async function sendAll(slack: SlackServices, ledger: Ledger, revision: number | undefined): Promise<number> {
  const { store } = slack;
  const { run, record } = ledger;
  const known = slack.config.repos[run.repo];
  const repo = known ?? departedRepo(run.repo, await lastNameOf(store, run.repo));
  const config = { ...slack.config, repos: { ...slack.config.repos, [repo.id]: repo } };
  const enclosures = async ({ plan, attachment }: Note) => ({
    detail: plan ? await loadDetail(store, plan) : undefined,
    text: attachment ? await loadText(store, attachment) : undefined,
  });
  const view = await readRunView(store, config, run);
  // The scheduler is about to cancel these, and there are no rules to draw them by.
  if (!known && view.roots.some(({ root }) => isStoppable(root))) return Infinity;

  const posts = postsOf({ view, repo, enclosures, wasSent: (key) => key in record.messages });
  for (const key of Object.keys(record.setbacks))
    if (!posts.some((post) => post.key === key)) delete record.setbacks[key];
  let againAt = Infinity;
  let hasFailed = false;
  for (const post of posts) {
    const place = placeOf(post, ledger);
    if (!place) continue;
    const earlier = record.setbacks[post.key];
    if (!earlier || nextTryAt(earlier, revision) <= Date.now()) {
      const tries = (earlier?.tries ?? 0) + 1;
      try {
        const outcome = await new Courier(slack, ledger, tries).send(post, place);
        if (outcome === "later") againAt = Math.min(againAt, Date.now() + PUT_OFF_MS);
        else delete record.setbacks[post.key];
        if (outcome === "redraw") return sendAll(slack, ledger, revision);
      } catch (error) {
        if (error instanceof Overtaken) throw error;
        const when = { firstAt: earlier?.firstAt ?? Date.now(), lastAt: Date.now(), revision };
        const setback = { ...failureOf(error), channel: place.channel, tries, ...when };
        record.setbacks[post.key] = setback;
        slackFailures.inc({ kind: setback.kind });
        if (error instanceof WebAPIRateLimitedError) throw error;
        if (mayPass(setback.kind)) record.failures = 1;
        report(slack, run.id, setback, error);
        hasFailed = true;
      }
    }
    const setback = record.setbacks[post.key];
    if (!setback) continue;
    againAt = Math.min(againAt, Math.max(nextTryAt(setback, revision), Date.now() + backoff(1)));
    if (holdsOthersBack(setback)) break;
  }
  const card = posts.find((post): post is Living => post.key === CARD)?.message;
  if (hasFailed) await explainSetbacks(slack, ledger, { view, repo, card });
  if (Object.keys(record.setbacks).length === 0) record.explained = [];
  return record.abandoned ? Infinity : againAt;
}

/** Undefined for a reply whose parent has not arrived. */
function placeOf(post: Living | OneOff, ledger: Ledger): Place | undefined {
  if (!("message" in post)) return ledger.threadOf(post.under ?? CARD);
  if (!post.channel) return ledger.threadOf(CARD);
  return { channel: post.channel, thread: post.key === CARD ? ledger.run.thread : undefined };
}

function report({ log }: SlackServices, run: string, setback: Setback, err: unknown): void {
  const { kind, channel, tries } = setback;
  if (isGivenUp(setback)) log.error({ run, channel, err }, "gave up delivering a message to Slack");
  else if (isLasting(kind, tries)) log.error({ run, channel, err }, "Slack refuses a message");
  else log.warn({ run, channel, err }, "could not deliver to Slack yet");
}

/** A Slack that refuses the token is up. */
function isSlackUp({ client }: SlackServices): Promise<boolean> {
  return client.auth.test().then(
    () => true,
    (error: unknown) => failureOf(error).kind !== "passing",
  );
}

async function pause(slack: SlackServices, id: string, record: Delivery, ms: number): Promise<void> {
  await saveDelivery(slack.store, id, { ...record, notBefore: Date.now() + ms }, (tx) =>
    markDelivered(tx, id, false),
  );
  wakeIn(slack, id, ms);
}

/** The timer only makes the retry prompt. After a restart, the sweep makes it. */
function wakeIn({ store }: SlackServices, id: string, ms: number): void {
  setTimeout(() => void store.wake([id]), Math.max(ms, 0) + 50).unref();
}
