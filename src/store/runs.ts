import { driftOf } from "../runs/drift.ts";
import { passedFreezesOf } from "../runs/freezes.ts";
import { actorOf } from "../runs/holds.ts";
import { rootKey, type RootId } from "../runs/names.ts";
import { operationOf } from "../runs/operations.ts";
import { plainText } from "../runs/phrase.ts";
import { currentApprovals, type PlannedRoot, type RunRoot } from "../runs/root.ts";
import { pauseOf } from "../runs/run-pace.ts";
import { isStarted, type Run, type StartedRun } from "../runs/run.ts";
import { stateKeysOf } from "../runs/state-identity.ts";
import { assertTransition, isFinal, isInLockQueue, isPlanning } from "../runs/transitions.ts";
import { Refusal } from "../support/errors.ts";
import { outcomes, statusSeconds } from "../support/metrics.ts";
import { audit, type AuditChanges, type AuditEntry } from "./audit.ts";
import { keyName, keys, parseStored } from "./keys.ts";
import { keepPlanOrder } from "./plan-order.ts";
import { dropSuperseded } from "./plans.ts";
import { findStates, readState, saveState } from "./states.ts";
import type { Reader, Store } from "./store.ts";
import type { Transaction } from "./transaction.ts";

/** Tells the worker that has a root to look at it again. */
export const STOP_CHANNEL = keyName("stop");

export type AuditFields = Partial<Pick<AuditEntry, "event" | "by" | "reason" | "created" | "lockId">> &
  AuditChanges;

export function findRun(reader: Reader, id: string): Promise<Run | undefined> {
  return reader.read(keys.run(id));
}

export function findRoot(reader: Reader, id: RootId): Promise<RunRoot | undefined> {
  return reader.read(keys.root(id));
}

export async function readRun(reader: Reader, id: string): Promise<Run> {
  const run = await reader.read(keys.run(id));
  if (!run) throw new Refusal(`There is no run ${id}. /tf status lists the open ones.`);
  return run;
}

export async function readRoot(reader: Reader, id: RootId): Promise<{ run: StartedRun; root: RunRoot }> {
  const [run, root] = await Promise.all([readRun(reader, id.run), reader.read(keys.root(id))]);
  if (!root || !isStarted(run)) throw new Refusal(`Run ${id.run} has no such root.`);
  return { run, root };
}

export function rootIds(run: Run): RootId[] {
  return Array.from({ length: run.rootCount }, (_, index) => ({ run: run.id, index }));
}

export async function readRoots(store: Store, run: Run): Promise<RunRoot[]> {
  const rootKeys = rootIds(run).map(keys.root);
  const texts = run.rootCount === 0 ? [] : await store.redis.mget(rootKeys.map(({ name }) => name));
  return rootKeys.flatMap((key, at) => (texts[at] ? [parseStored(key, texts[at])] : []));
}

export function saveRun(tx: Transaction, run: Run): void {
  tx.write(keys.run(run.id), run);
  tx.touch(run.id);
}

/** Wakes nobody, or the run would be started again at once. */
export function countStartAttempt(tx: Transaction, run: Run, attempts = 1): void {
  tx.write(keys.run(run.id), { ...run, startAttempts: run.startAttempts + attempts });
}

/** For a root that its run did not have before. */
export function addRoot(tx: Transaction, root: RunRoot): void {
  tx.write(keys.root(root), root);
  keepPlanOrder(tx, root);
}

/** The one way a root changes: it enforces the transitions, keeps the lock's queue in step, and writes the audit log. */
export async function saveRoot(tx: Transaction, next: RunRoot, entry: AuditFields = {}): Promise<void> {
  const { run, root: before } = await readRoot(tx, next);
  assertTransition(before.status, next.status);
  const moved = next.status !== before.status;
  tx.write(keys.root(next), moved ? { ...next, since: tx.now } : next);
  // Whoever reads a large run pauses while it is planned, so one wake can stand for many roots.
  tx.touch(run.id, isPlanning(before) ? pauseOf(run) / 4 : 0);
  dropSuperseded(tx, before, next);
  // The run's other roots may not know the secret that this plan found in the reason.
  const reason = next.plan?.id === before.plan?.id ? undefined : next.plan?.why?.reason;
  if (reason) saveRun(tx, { ...run, request: { ...run.request, reason } });

  const [was, is] = [before, next].map((root) => isInLockQueue(root) && stateKeysOf(root.plan).join());
  if (was !== is && isInLockQueue(before)) await updateQueues(tx, run, before, false);
  if (was !== is && isInLockQueue(next)) await updateQueues(tx, run, next, true);
  if (next.apply?.cancelledBy !== before.apply?.cancelledBy || (moved && isFinal(next)))
    tx.command("PUBLISH", STOP_CHANNEL, rootKey(next));
  if (entry.event) auditRoot(tx, run, next, { ...entry, event: entry.event });
  if (!moved) return;

  keepPlanOrder(tx, next);
  if (!isRoutine(run, next))
    auditRoot(tx, run, next, { reason: next.why && plainText(next.why), ...entry, event: next.status });
  tx.afterCommit.push((log) => {
    const level = isFinal(next) || next.status === "awaiting approval" ? "info" : "debug";
    log[level]({ run: run.id, dir: next.dir, workspace: next.workspace }, next.status);
    const { kind } = operationOf(run);
    statusSeconds.observe({ status: before.status, kind }, (tx.now - before.since) / 1000);
    if (isFinal(next)) outcomes.inc({ outcome: next.status, kind });
  });
}

/** Applies a pure change to a root. Returning the root itself changes nothing. */
export async function changeRoot(
  store: Store,
  id: RootId,
  change: (root: RunRoot, now: number) => RunRoot,
  entry?: AuditFields,
): Promise<void> {
  await store.transact(async (tx) => {
    const root = await tx.read(keys.root(id));
    const next = root && change(root, tx.now);
    if (next && next !== root) await saveRoot(tx, next, entry);
  });
}

/** A root waits at each address of its state. */
async function updateQueues(
  tx: Transaction,
  run: StartedRun,
  root: PlannedRoot,
  joins: boolean,
): Promise<void> {
  for (const state of [await readState(tx, root.state), ...(await findStates(tx, root.plan.aliases))]) {
    const others = state.queue.filter((waiter) => rootKey(waiter) !== rootKey(root));
    saveState(tx, { ...state, queue: joins ? [...others, actorOf(run, root, tx.now)] : others });
  }
}

/** A daily drift check would fill the log with these. Its conclusion counts the clean roots in one entry. */
function isRoutine(run: Run, root: RunRoot): boolean {
  return operationOf(run).kind === "drift" && (isPlanning(root) || root.retired === true || !driftOf(root));
}

function auditRoot(tx: Transaction, run: Run, root: RunRoot, entry: AuditFields & { event: string }): void {
  const approvers = currentApprovals(root).map((approval) => approval.by);
  const why = root.plan?.why;
  audit(tx, {
    ...entry,
    repo: run.repo,
    dir: root.dir,
    workspace: root.workspace,
    run: run.id,
    operation: operationOf(run).onlyState ? run.operation : undefined,
    link: run.link,
    requester: run.requester,
    // The plan's copy is masked of the secrets that only the plan knew of.
    requestReason: root.apply && (why?.reason ?? run.request.reason),
    title: root.apply && (why?.title ?? why?.commits[0]?.subject),
    branch: run.source?.branch,
    head: root.plan?.head ?? run.source?.head,
    base: root.plan?.base,
    latestBase: root.apply?.latestBase,
    digest: root.plan?.digest,
    counts: root.apply?.endedAt === undefined ? root.plan?.counts : root.apply.counts,
    counted: root.apply?.counts && "apply",
    approvers: approvers.length > 0 ? approvers : undefined,
    brokeGlass: currentApprovals(root).findLast(({ how }) => how === "break-glass")?.by,
    passedRules: currentApprovals(root).findLast(({ passed }) => passed)?.passed,
    passedFreezes: passedFreezesOf(root),
  });
}
