// Planning a branch leaves a record of each of its roots, and of their states' addresses.
import { isHeld, lockCovers } from "../runs/holds.ts";
import { rootLabel } from "../runs/names.ts";
import type { RootRecord } from "../runs/root-record.ts";
import { isSameRoot, stateKeysOf } from "../runs/state-identity.ts";
import type { StateRecord } from "../runs/state.ts";
import { indexes, keys } from "./keys.ts";
import { unfinishedRuns } from "./run-lists.ts";
import { readRoots } from "./runs.ts";
import { findState, recordsOf } from "./states.ts";
import type { Reader, Store } from "./store.ts";

/** Only branches have planned it, its state was never seen with resources, and nothing was applied, held or locked. */
export async function wasOnlyPlanned(reader: Reader, record: RootRecord): Promise<boolean> {
  if (record.resourcesAt ?? record.unreadState ?? record.orphan ?? record.drift ?? record.resolved)
    return false;
  const [state, locks = []] = await Promise.all([
    record.stateKey === undefined ? undefined : findState(reader, record.stateKey),
    reader.read(keys.locks(record.repo)),
  ]);
  if (locks.some((lock) => lockCovers(lock, record))) return false;
  return !state || (isUntouched(state) && !state.roots.some((root) => isSameRoot(root, record)));
}

/** Forgets those of these roots that were only planned and are in no open run, and the states that only they had. */
export async function forgetRoots(store: Store, repo: string, roots: RootRecord[]): Promise<void> {
  const records = await recordsOf(store, repo);
  const open = (await Promise.all((await unfinishedRuns(store)).map((run) => readRoots(store, run)))).flat();
  const inUse = new Set(open.map(rootLabel));
  const due = new Set(roots.map(rootLabel).filter((label) => !inUse.has(label)));
  const needed = new Set([
    ...open.flatMap(({ state, plan }) => [state?.key, ...(plan ? stateKeysOf(plan) : [])]),
    ...records.flatMap((record) => (due.has(rootLabel(record)) ? [] : [record.stateKey, record.resourcesAt])),
  ]);
  for (const root of roots.filter((one) => due.has(rootLabel(one)))) {
    await store.transact(async (tx) => {
      const key = keys.record(repo, root);
      const record = await tx.read(key);
      if (!record || !(await wasOnlyPlanned(tx, record))) return;
      tx.remove(key);
      tx.command("SREM", indexes.recordsOf(repo), key.name);

      const state = record.stateKey === undefined ? undefined : await findState(tx, record.stateKey);
      // One with a lineage exists in its backend, and may be another repository's.
      if (state && !state.lineage && state.roots.length === 0 && !needed.has(state.key))
        tx.remove(keys.state(state.key));
    });
  }
}

function isUntouched(state: StateRecord): boolean {
  const { applies, queue, unlockedHold, needsPerson } = state;
  return applies === 0 && queue.length === 0 && !isHeld(state) && !unlockedHold && !needsPerson;
}
