// The two ends of a root's life: retired, when it is destroyed first, and orphaned, when its code goes first.
import { withoutDrift } from "./drift-record.ts";
import { describeActor } from "./holds.ts";
import { rootLabel, type RootName } from "./names.ts";
import { operationOf } from "./operations.ts";
import { code, listOf, say, type Phrase } from "./phrase.ts";
import type { Orphan, RootRecord } from "./root-record.ts";
import type { RunRoot } from "./root.ts";
import type { Run } from "./run.ts";
import type { Actor, StateRecord } from "./state.ts";
import { isStoppable, moveTo } from "./transitions.ts";

/** A branch may destroy a state that it pointed the root at, while the root's own lives on. */
export function retirementOf(record: RootRecord, state: StateRecord | undefined): Actor | undefined {
  return (record.resourcesAt ?? state?.key) === state?.key ? state?.retired : undefined;
}

/** Whether this run leaves the root alone, should it be retired. */
export function sparesRetired(run: Run, root: Pick<RunRoot, "singledOut">): boolean {
  return operationOf(run).skipsRetired && !root.singledOut;
}

/** The roots that follow it go on. */
export function skipRetired(root: RunRoot, retired: Actor, repoName: string): RunRoot {
  const why = say`It is retired: destroyed by ${describeActor(retired)}. To make it again, run ${code(`/tf plan ${repoName} ${rootLabel(root)}`)}.`;
  return isStoppable(root) ? moveTo({ ...root, excluded: true, retired: true }, "skipped", why) : root;
}

/** What an apply that may have changed something means for the retirement of its state. */
export function withRetirement(state: StateRecord, run: Run, by: Actor, succeeded: boolean): StateRecord {
  const { retires, destroys, coversRoot } = operationOf(run);
  if (retires && succeeded) return { ...state, retired: by };
  // Converge must not undo half a destroy, nor finish what a person began to make again.
  const isHalfway = retires || (state.retired !== undefined && !destroys && !(succeeded && coversRoot));
  return {
    ...state,
    retired: destroys ? state.retired : undefined,
    needsPerson: isHalfway || state.needsPerson,
  };
}

/** Nothing is left of the root, so no list shows it any more. */
export function withNothingLeft(record: RootRecord): RootRecord {
  return { ...withoutDrift(record), orphan: undefined, unreadState: undefined };
}

/** False only on evidence. `state` is the one that had its resources, or else the one that it points at. */
export function mayHaveResources(record: RootRecord, state: StateRecord | undefined): boolean {
  if (record.foundEmpty || record.handedOver || retirementOf(record, state)) return false;
  // Version 0.1, whose records have no address, planned and applied states without noting what they held.
  const isUnread = state !== undefined && !state.lineage && (state.lastApply !== undefined || !state.address);
  return (record.resourcesAt ?? record.unreadState) !== undefined || isUnread;
}

/** What is left, and how to be rid of it. */
export function describeOrphan(repoName: string, root: RootName, { state, commit }: Orphan): Phrase {
  const destroy = code(`/tf plan ${repoName} ${rootLabel(root)} --destroy`);
  return commit === undefined
    ? say`tfchat.yml no longer lists its workspace, but its state ${code(state)} is left. Have the operator list it again, then run ${destroy}.`
    : say`Its code is deleted, but its state ${code(state)} is left. To destroy what is in it, run ${destroy}.`;
}

export function describeGoneRules(root: RootName, rules: string[]): Phrase {
  const [them, are] = rules.length > 1 ? ["rules", "are"] : ["a rule", "is"];
  return say`${code(rootLabel(root))} was last applied under ${them} that ${are} gone from tfchat.yml: ${listOf(rules.map(code))}.`;
}
