import { isHeld } from "../runs/holds.ts";
import type { RootName } from "../runs/names.ts";
import { rootRecordSchema, type RootRecord } from "../runs/root-record.ts";
import type { DirectoryLock, StateRecord } from "../runs/state.ts";
import { hashOf } from "../support/hash.ts";
import { indexes, keys } from "./keys.ts";
import type { Reader, Store } from "./store.ts";
import type { Transaction } from "./transaction.ts";

export function findState(reader: Reader, stateKey: string): Promise<StateRecord | undefined> {
  return reader.read(keys.state(stateKey));
}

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
  if (state.lineage) tx.command("SADD", indexes.statesOfLineage(state.lineage), state.key);
  for (const waiter of state.queue) tx.touch(waiter.run);
}

export async function findStates(reader: Reader, stateKeys: string[] = []): Promise<StateRecord[]> {
  const states = await Promise.all(stateKeys.map((key) => findState(reader, key)));
  return states.filter((state) => state !== undefined);
}

/** The addresses at which this lineage was last seen, in a fixed order. */
export async function statesOfLineage(store: Store, lineage: string): Promise<StateRecord[]> {
  const stateKeys = await store.redis.smembers(indexes.statesOfLineage(lineage));
  return (await findStates(store, stateKeys.toSorted())).filter((state) => state.lineage === lineage);
}

export async function allHeldStates(store: Store): Promise<StateRecord[]> {
  return findStates(store, await store.redis.smembers(indexes.heldStates));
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
  return (
    (await reader.read(keys.record(repo, { dir, workspace }))) ?? { repo, dir, workspace, promotedInputs: [] }
  );
}

/** The state that last had the root's resources, or else the one that it points at. */
export async function stateOfRoot(
  reader: Reader,
  { resourcesAt, stateKey }: RootRecord,
): Promise<StateRecord | undefined> {
  const key = resourcesAt ?? stateKey;
  return key === undefined ? undefined : findState(reader, key);
}

export function saveRecord(tx: Transaction, record: RootRecord): void {
  const key = keys.record(record.repo, record);
  tx.write(key, record);
  tx.command("SADD", indexes.recordsOf(record.repo), key.name);
}

export async function recordsOf(store: Store, repo: string, dir?: string): Promise<RootRecord[]> {
  const prefix = dir === undefined ? "" : keys.record(repo, { dir, workspace: "" }).name;
  const names = (await store.redis.smembers(indexes.recordsOf(repo))).filter((name) =>
    name.startsWith(prefix),
  );
  return (await Promise.all(names.map((name) => store.read({ name, schema: rootRecordSchema })))).filter(
    (record) => record !== undefined,
  );
}

export async function readLocks(
  reader: Reader,
  { id, name }: { id: string; name: string },
): Promise<DirectoryLock[]> {
  return ((await reader.read(keys.locks(id))) ?? []).map((lock) => ({ ...lock, repo: name }));
}

export function saveLocks(tx: Transaction, repo: string, locks: DirectoryLock[]): void {
  tx.write(
    keys.locks(repo),
    locks.map(({ repo: _name, ...lock }) => lock),
  );
}

/** Writes only what differs, so that an unchanged plan wakes nobody and contends with nobody. */
export function saveChanged(tx: Transaction, before: Known, after: Known): void {
  if (hashOf(after.state) !== hashOf(before.state)) saveState(tx, after.state);
  if (hashOf(after.record) !== hashOf(before.record)) saveRecord(tx, after.record);
}

interface Known {
  state: StateRecord;
  record: RootRecord;
}
