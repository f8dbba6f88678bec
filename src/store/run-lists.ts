import { operationOf } from "../runs/operations.ts";
import type { Run } from "../runs/run.ts";
import { audit } from "./audit.ts";
import { readStoredFreezes } from "./freezes.ts";
import { indexes, keys } from "./keys.ts";
import { findRun, rootIds, saveRun } from "./runs.ts";
import { allHeldStates } from "./states.ts";
import type { Store } from "./store.ts";
import { type Reader } from "./store.ts";
import type { Transaction } from "./transaction.ts";

const RUNS_REMEMBERED_PER_USER = 50;

/** Stores a new run, and enters it in the lists by which it is found. */
export function addRun(tx: Transaction, run: Run): void {
  saveRun(tx, run);
  tx.command("ZADD", indexes.runsByAge, run.createdAt, run.id);
  audit(tx, {
    event: `${operationOf(run).kind} requested`,
    by: run.requester ?? run.trigger,
    reason: run.request.reason,
    repo: run.repo,
    run: run.id,
    branch: run.request.branch,
  });
  if (!run.requester) return;
  tx.command("SADD", indexes.queuedBy(run.requester), run.id);
  tx.command("LPUSH", indexes.runsOf(run.requester), run.id);
  tx.command("LTRIM", indexes.runsOf(run.requester), 0, RUNS_REMEMBERED_PER_USER - 1);
}

/** Newest first. */
export async function unfinishedRuns(store: Store): Promise<Run[]> {
  return readRuns(store, await store.redis.smembers(indexes.unfinished));
}

export async function latestRunsOf(store: Store, user: string, most: number): Promise<Run[]> {
  return readRuns(store, await store.redis.lrange(indexes.runsOf(user), 0, most - 1));
}

export function hasFewerQueuedRuns(tx: Transaction, user: string, limit: number): Promise<boolean> {
  return tx.hasFewer(indexes.queuedBy(user), limit);
}

/** It no longer counts towards its requester's limit. */
export function markPlanned(tx: Transaction, { id, requester }: Run): void {
  if (requester) tx.command("SREM", indexes.queuedBy(requester), id);
}

/** Until the run next changes. */
export function markFinished(tx: Transaction, run: string): void {
  tx.command("SREM", indexes.unfinished, run);
}

/** Equal for as long as neither the run nor any of its roots has changed. */
export function readRevision(reader: Reader, run: string): Promise<number | undefined> {
  return reader.read(keys.revision(run));
}

/** Redraws the cards on which a hold, lock or promotion of this repository may show. */
export async function wakeRepo(store: Store, repo: string): Promise<void> {
  const runs = (await unfinishedRuns(store)).filter((run) => run.repo === repo && operationOf(run).applies);
  await store.wake(runs.map((run) => run.id));
}

/** Old runs go, but for those that a hold points to, or that know what converge skipped in a freeze. The audit log stays. */
export async function collectRuns(store: Store): Promise<void> {
  const { redis } = store;
  const states = await allHeldStates(store);
  const needed = new Set(
    states.flatMap((state) => [state.branchHold?.run, state.interruption?.run, state.applying?.run]),
  );
  if ((await readStoredFreezes(store)).length > 0)
    for (const { id } of (await store.read(keys.repositories)) ?? [])
      needed.add((await store.read(keys.converge(id)))?.run);
  for (const id of await redis.zrangebyscore(indexes.runsByAge, 0, Date.now() - store.retentionMs)) {
    if (needed.has(id) || (await redis.sismember(indexes.unfinished, id))) continue;
    await store.transact(async (tx) => {
      const [run] = await Promise.all([findRun(tx, id), readRevision(tx, id)]);
      const roots = run ? rootIds(run).map(keys.root) : [];
      for (const key of [keys.run(id), keys.revision(id), keys.tasks(id), keys.delivery(id), ...roots])
        tx.remove(key);
      tx.command("SREM", indexes.undelivered, id);
      tx.command("ZREM", indexes.runsByAge, id);
    });
  }
}

async function readRuns(store: Store, ids: string[]): Promise<Run[]> {
  const runs = await Promise.all(ids.map((id) => findRun(store, id)));
  return runs.filter((run) => run !== undefined).toSorted((a, b) => b.createdAt - a.createdAt);
}
