import { driftAfterApply } from "./drift-record.ts";
import { actorOf, continuesHold, toHolder } from "./holds.ts";
import { rootLabel, type RootName } from "./names.ts";
import { operationOf } from "./operations.ts";
import { code, say, thread } from "./phrase.ts";
import { withPromoted } from "./promotion.ts";
import { withNothingLeft, withRetirement } from "./retirement.ts";
import { withAppliedCode } from "./reverts.ts";
import type { RootRecord } from "./root-record.ts";
import { isIn, type ApplyingRoot, type Note, type RunRoot } from "./root.ts";
import { onDefaultBranch, type StartedRun } from "./run.ts";
import type { Applier, BranchHold, StateRecord } from "./state.ts";

export type Ending = "applied" | "apply failed" | "interrupted" | "not applied";

export interface EndedApply {
  run: StartedRun;
  root: ApplyingRoot;
  ending: Ending;
  /** Certain that neither resources nor state changed. */
  touchedNothing: boolean;
  stateIsUnsaved: boolean;
  now: number;
}

interface Settled {
  state: StateRecord;
  record: RootRecord;
  /** Another branch's hold, which this apply was allowed to end and did, or an unlocked one whose work it undid. */
  displaced?: BranchHold;
}

/** Whether the root still waits to hear how this apply ended. */
export function awaitsResult(root: RunRoot, id: string): root is ApplyingRoot {
  return isIn(root, "applying", "interrupted") && root.apply.id === id && !root.apply.recorded;
}

/** Takes an ended apply off its state, and moves the holds and the credit for promotion to match. */
export function afterApply(state: StateRecord, record: RootRecord, apply: EndedApply): Settled {
  const { run, root, ending, touchedNothing } = apply;
  const { id } = root.apply;
  const operation = operationOf(run);
  let next: StateRecord = { ...state, applies: state.applies + 1 };
  // An admin cleared this apply, and others may have applied since: it has no say in the holds any more.
  if (state.applying?.id !== id) return { state: next, record };

  const applier = { ...actorOf(run, root, apply.now), id };
  const mayHaveChanged = ending === "applied" || !touchedNothing;
  next.applying = undefined;
  if (ending !== "not applied") next.lastApply = { ...applier, outcome: ending };
  const before = state.interruption?.id === id ? state.interruption.before : undefined;
  if (before && touchedNothing) {
    next.needsPerson = before.needsPerson;
    if (state.branchHold?.id === id) next.branchHold = before.branchHold;
  }
  // With its state unwritten, the next plan would create again what this apply made.
  next.interruption = ending === "interrupted" || apply.stateIsUnsaved ? applier : undefined;
  if (next.interruption) next.needsPerson = true;
  if (mayHaveChanged) next.branchHold = holdAfter(state, run, root, applier, ending === "applied");
  if (mayHaveChanged) next.engine = root.plan.engine.name;
  if (ending === "applied" && operation.coversRoot) {
    next.matchesCommit = { repo: run.repo, base: root.plan.base, head: root.plan.head };
    next.needsPerson = undefined;
    next.unlockedHold = undefined;
    next.editedBy = undefined;
  }
  // Later plans no longer see what was changed by hand as drift, so converge would undo it without asking.
  if (mayHaveChanged && operation.onlyState)
    next = { ...next, needsPerson: true, editedBy: actorOf(run, root, apply.now) };
  else if (mayHaveChanged)
    next = withRetirement(next, run, actorOf(run, root, apply.now), ending === "applied");

  const unlocked = next.unlockedHold ? undefined : state.unlockedHold;
  const undone = unlocked && !continuesHold(unlocked, run, root) ? unlocked : undefined;
  const displaced = displacedHold(root, state, next) ?? undone;
  // What was destroyed, rolled back or taken over is no longer there to be promoted from.
  let promotedInputs = mayHaveChanged && operation.destroys ? [] : record.promotedInputs;
  if (ending === "applied") {
    promotedInputs = promotedInputs.filter((inputs) => inputs !== displaced?.inputs);
    if (operation.earnsPromotion) promotedInputs = withPromoted(promotedInputs, root.plan.inputs);
  }
  const stateKey = ending === "applied" ? state.key : record.stateKey;
  const compared = ending === "applied" ? driftAfterApply(record, run, root.plan, apply.now) : record;
  const left = ending === "applied" && operation.retires ? withNothingLeft(compared) : compared;
  const appliedUnder = (mayHaveChanged && root.plan.ruleMarks) || record.appliedUnder;
  const appliedCode = mayHaveChanged
    ? withAppliedCode(record, run, root, ending === "applied")
    : record.appliedCode;
  return { state: next, displaced, record: { ...left, stateKey, promotedInputs, appliedUnder, appliedCode } };
}

/** The applying record stays: Terraform may still be running on a machine that cannot be reached. */
export function afterLostWorker(
  state: StateRecord,
  run: StartedRun,
  root: ApplyingRoot,
  record: RootRecord,
): Settled {
  const { applying, branchHold, needsPerson } = state;
  if (!applying) return { state, record };
  const next = {
    ...state,
    interruption: { ...applying, before: { branchHold, needsPerson } },
    needsPerson: true,
    branchHold: holdAfter(state, run, root, applying, false),
  };
  const promotedInputs = operationOf(run).destroys ? [] : record.promotedInputs;
  return { state: next, displaced: displacedHold(root, state, next), record: { ...record, promotedInputs } };
}

export function displacedNote(hold: BranchHold, root: RootName, by: StartedRun): Note {
  const what = onDefaultBranch(by.source)
    ? say`was rolled back to the default branch`
    : say`was taken over by ${code(by.source.branch)}`;
  return {
    text: say`${toHolder(hold)}${code(rootLabel(root))} ${what} (${thread(by)}). What ${code(hold.branch)} applied there may be gone: plan it again if you still need it.`,
  };
}

/** The branch hold after an apply that may have changed something. */
function holdAfter(
  state: StateRecord,
  run: StartedRun,
  { plan, apply, takesOver }: ApplyingRoot,
  applier: Applier,
  succeeded: boolean,
): BranchHold | undefined {
  if (onDefaultBranch(run.source))
    return succeeded && operationOf(run).endsHold ? undefined : state.branchHold;
  // What the holder applied is still there.
  if (operationOf(run).onlyState && takesOver !== undefined && state.branchHold) return state.branchHold;
  const user = apply.holder ?? applier.user;
  return {
    ...applier,
    user,
    repo: run.repo,
    head: plan.head,
    inputs: plan.inputs,
    pull: run.source.pull?.number,
  };
}

function displacedHold(
  { takesOver }: ApplyingRoot,
  before: StateRecord,
  after: StateRecord,
): BranchHold | undefined {
  const isGivenUp = takesOver !== undefined && before.branchHold?.id === takesOver;
  return isGivenUp && after.branchHold?.id !== takesOver ? before.branchHold : undefined;
}
