// Where converge, autoplan and drift schedules have got to, so that each starts a run only once.
import type { Run } from "../runs/run.ts";
import { HOUR_MS } from "../support/time.ts";
import { keys } from "./keys.ts";
import { addRun } from "./run-lists.ts";
import { findRun } from "./runs.ts";
import type { Store } from "./store.ts";
import { type Reader } from "./store.ts";
import type { Transaction } from "./transaction.ts";

const TICK_LIFE_MS = 24 * HOUR_MS;

/** The head that converge last planned, its run, and a time at which the default branch was at that head. */
export function findLastConverge(reader: Reader, repo: string) {
  return reader.read(keys.converge(repo));
}

export function saveLastConverge(
  tx: Transaction,
  repo: string,
  last: { head: string; run: string; seenAt: number },
): void {
  tx.write(keys.converge(repo), last);
}

type Pull = { number: number; head: string };

export async function isAutoplanned(reader: Reader, repo: string, pull: Pull): Promise<boolean> {
  if (await reader.read(keys.once("planned-head", repo, pull.head))) return true;
  return (await reader.read(keys.autoplanned(repo, pull.number))) === pull.head;
}

/** For a commit that tfchat pushes and plans itself. Its pull request may not exist yet. */
export function spareAutoplan(store: Store, repo: string, head: string): Promise<void> {
  return store.transact((tx) => tx.write(keys.once("planned-head", repo, head), 1, store.retentionMs));
}

/** Stores the run, unless autoplan has planned this head of the pull request. */
export function addAutoplan(store: Store, run: Run, pull: Pull): Promise<void> {
  return store.transact(async (tx) => {
    if (await isAutoplanned(tx, run.repo, pull)) return;
    tx.write(keys.autoplanned(run.repo, pull.number), pull.head, store.retentionMs);
    addRun(tx, run);
  });
}

/** One firing of a schedule. BullMQ runs a scheduler's job again after a crash, under the same ID. */
export interface Tick {
  schedule: string;
  id: string;
}

export async function findLastDriftCheck(
  reader: Reader,
  tick: Tick,
): Promise<{ run?: Run; tickIsUsed: boolean }> {
  const [id, used] = await Promise.all([
    reader.read(keys.lastDriftCheck(tick.schedule)),
    reader.read(keys.once("tick", tick.id)),
  ]);
  return { run: id === undefined ? undefined : await findRun(reader, id), tickIsUsed: used !== undefined };
}

export function saveLastDriftCheck(tx: Transaction, tick: Tick, run: string, lifeMs: number): void {
  tx.write(keys.once("tick", tick.id), 1, TICK_LIFE_MS);
  tx.write(keys.lastDriftCheck(tick.schedule), run, lifeMs);
}
