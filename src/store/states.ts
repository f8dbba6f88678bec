import { isHeld, type StateRecord } from "../runs/holds.ts";
import type { RootName } from "../runs/run.ts";
import type { RootRecord } from "../runs/standing.ts";
import { indexes, keys, type Key } from "./keys.ts";
import type { Reader, Store } from "./store.ts";
import type { Transaction } from "./transaction.ts";

export async function readState(
  reader: Reader,
  { key, label }: { key: string; label: string },
): Promise<StateRecord> {
  return (await reader.read(keys.state(key))) ?? { key, label, roots: [], applies: 0, queue: [] };
}

/** Everyone in the lock's queue is woken: it may be their turn, or there may be a new reason to refuse them. */
export function saveState(tx: Transaction, state: StateRecord): void {
  tx.write(keys.state(state.key), state);
  tx.command(isHeld(state) ? "SADD" : "SREM", indexes.heldStates, state.key);
  for (const waiter of state.queue) tx.touch(waiter.run);
}

export async function allHeldStates(store: Store): Promise<StateRecord[]> {
  const stateKeys = await store.redis.smembers(indexes.heldStates);
  const states = await Promise.all(stateKeys.map((key) => store.read(keys.state(key))));
  return states.filter((state) => state !== undefined);
}

/** The states of a repository that are held or being applied. */
export async function heldStates(store: Store, repo: string): Promise<StateRecord[]> {
  return (await allHeldStates(store)).filter((state) => state.roots.some((root) => root.repo === repo));
}

export async function statesHeldForBranches(store: Store, repo: string): Promise<StateRecord[]> {
  return (await heldStates(store, repo)).filter((state) => state.branchHold?.repo === repo);
}

export async function readRecord(
  reader: Reader,
  repo: string,
  { dir, workspace }: RootName,
): Promise<RootRecord> {
  return (await reader.read(keys.record(repo, { dir, workspace }))) ?? { repo, dir, workspace, proven: [] };
}

export function saveRecord(tx: Transaction, record: RootRecord): void {
  const key = keys.record(record.repo, record);
  tx.write(key, record);
  tx.command("SADD", indexes.recordsOf(record.repo), key);
}

export async function recordsOf(store: Store, repo: string): Promise<RootRecord[]> {
  const recordKeys: Key<RootRecord>[] = await store.redis.smembers(indexes.recordsOf(repo));
  return (await Promise.all(recordKeys.map((key) => store.read(key)))).filter(
    (record) => record !== undefined,
  );
}
