import { isHeld, placeInQueue } from "./holds.ts";
import { rootKey, type RootId } from "./names.ts";
import type { Plan } from "./plan.ts";
import type { RootRecord } from "./root-record.ts";
import type { Sharer, StateRecord } from "./state.ts";

/** What reading a state showed. */
export interface Sighting {
  lineage?: string;
  isEmpty: boolean;
}

/** A state as it was read at one moment. */
export interface Snapshot {
  lineage?: string;
  serial: number;
  digest: string;
}

export function isSameRoot(a: Sharer, b: Sharer): boolean {
  return a.repo === b.repo && a.dir === b.dir && a.workspace === b.workspace;
}

/** The records that a plan is bound to: that of its own address, then those of the state's other addresses. */
export function stateKeysOf({ stateKey, aliases = [] }: Plan): string[] {
  return [stateKey, ...aliases];
}

/** Whether another address has anything that would bind this root. A plan of a branch alone gives it nothing. */
export function bindsRoot(state: StateRecord, root: Sharer): boolean {
  return isHeld(state) || state.roots.some((other) => !isSameRoot(other, root));
}

/** Ours is read before and after theirs, since an apply in between would make one state look like two. */
export function compareStates(
  before: Snapshot | undefined,
  theirs: Snapshot | undefined,
  after: Snapshot | undefined,
): "same" | "copy" | "unrelated" | "unknown" {
  if (!before || !theirs) return "unknown";
  if (isUnchanged(before, theirs)) return "same";
  if (!after || !isUnchanged(before, after)) return "unknown";
  return before.lineage === theirs.lineage ? "copy" : "unrelated";
}

export function isUnchanged(a: Snapshot, b: Snapshot): boolean {
  return a.lineage === b.lineage && a.serial === b.serial && a.digest === b.digest;
}

/** A destroy keeps the lineage. Without it, the state that had the root's resources was deleted or replaced. */
export function isLost(
  { state, record }: { state: StateRecord; record: RootRecord },
  { lineage, isEmpty }: Sighting,
): boolean {
  return (
    isEmpty && record.resourcesAt === state.key && state.lineage !== undefined && state.lineage !== lineage
  );
}

/** `isTrusted`: the default branch or an apply gave the address. A branch's plan may point anywhere. */
export function afterSighting<Known extends { state: StateRecord; record: RootRecord }>(
  known: Known,
  { lineage, isEmpty }: Sighting,
  isTrusted: boolean,
): Known {
  // The next plan must find it lost too.
  if (isLost(known, { lineage, isEmpty })) return known;
  const { state, record } = known;
  let { resourcesAt } = record;
  if (!isEmpty && (isTrusted || resourcesAt === undefined)) resourcesAt = state.key;
  if (isEmpty && isTrusted && resourcesAt === state.key) resourcesAt = undefined;
  const read = { ...(isTrusted && { unreadState: undefined }), ...(!isEmpty && { foundEmpty: undefined }) };
  const madeByTfchat = state.lineage && state.lineage !== lineage ? undefined : state.madeByTfchat;
  return {
    ...known,
    state: { ...state, lineage, madeByTfchat },
    record: { ...record, resourcesAt, ...read },
  };
}

/** `seen` is absent if the state could not be read after the apply. */
export function afterApplySighting<Known extends { state: StateRecord; record: RootRecord }>(
  known: Known,
  plan: Plan,
  seen: Sighting | undefined,
): Known {
  if (!seen) return known;
  const madeByTfchat =
    known.state.madeByTfchat ?? ((plan.emptyState !== undefined && !plan.lineage) || undefined);
  return afterSighting({ ...known, state: { ...known.state, madeByTfchat } }, seen, true);
}

/** One state's records as one, for this root to be judged by. It is never stored. */
export function asOneState(
  own: StateRecord,
  aliases: StateRecord[],
  root: RootId,
  holdsAgainst: (state: StateRecord) => boolean,
): StateRecord {
  if (aliases.length === 0) return own;
  const all = [own, ...aliases];
  // A root joins all its queues in one step, so no two roots are each ahead of the other.
  const ahead = all.flatMap((state) => state.queue.slice(0, Math.max(placeInQueue(state, root), 0)));
  return {
    ...own,
    queue: [...new Map([...ahead, ...own.queue].map((waiter) => [rootKey(waiter), waiter])).values()],
    applying: all.find(({ applying }) => applying)?.applying,
    interruption: all.find(({ interruption }) => interruption)?.interruption,
    branchHold: (all.find(holdsAgainst) ?? all.find(({ branchHold }) => branchHold))?.branchHold,
    needsPerson: all.some(({ needsPerson }) => needsPerson) || undefined,
  };
}

/** Another address of a state that an apply has ended on. The apply's own holds are kept at its own address. */
export function aliasAfterApply(
  alias: StateRecord,
  own: StateRecord,
  givenUp: string | undefined,
): StateRecord {
  return {
    ...alias,
    applies: alias.applies + 1,
    retired: own.retired,
    editedBy: own.editedBy,
    branchHold: alias.branchHold?.id === givenUp ? undefined : alias.branchHold,
    needsPerson:
      own.lastApply?.outcome === "applied" && !alias.interruption ? own.needsPerson : alias.needsPerson,
  };
}
