import { describeDifference } from "./difference.ts";
import { driftAfterCleanPlan } from "./drift-record.ts";
import { withSharer } from "./holds.ts";
import { operationOf } from "./operations.ts";
import { say, sha, type Phrase } from "./phrase.ts";
import { changeToken, type Difference, type Plan } from "./plan.ts";
import { withPromoted } from "./promotion.ts";
import { withNothingLeft } from "./retirement.ts";
import type { RootRecord } from "./root-record.ts";
import { currentApprovals, withNote, type RootIn, type RunRoot, type WaitingRoot } from "./root.ts";
import { onDefaultBranch, type StartedRun } from "./run.ts";
import type { BranchHold, StateRecord } from "./state.ts";
import { moveTo } from "./transitions.ts";

/** A root that is being planned: for the first time or again, or under the lock. */
export type Planning = RootIn<"planning" | "waiting for lock">;

export type PlanResult = Pick<WaitingRoot, "state" | "plan" | "contains" | "unmet">;

/** Whether the new plan is the one that the root's approvals were given to. */
export function isSameChange(
  { plan: earlier }: Planning,
  plan: Plan,
  difference: Difference | undefined,
): boolean {
  return (
    earlier !== undefined &&
    changeToken(earlier) === changeToken(plan) &&
    difference?.newFindings.length === 0 &&
    difference.newRisks.length === 0
  );
}

export function asUnchanged(before: Planning, result: PlanResult): RunRoot {
  const why =
    currentApprovals(before).length > 0
      ? say`${whyPlannedAgain(before, result.plan)} Nothing is left to apply.`
      : undefined;
  const next = moveTo({ ...before, ...result }, "no changes", why);
  return why ? withNote(next, { text: why }) : next;
}

/** Under the lock, the root keeps its place, unless it has yet to be compared with its run's other plans. */
export function asSameChange(
  before: Planning,
  result: PlanResult,
  approved: boolean,
  mustCompare = false,
): RunRoot {
  const keepsLock = before.status === "waiting for lock" && !mustCompare;
  const status = keepsLock
    ? "waiting for lock"
    : approved && !before.awaitsApproval
      ? "approved"
      : "awaiting approval";
  const next = moveTo({ ...before, ...result }, status);
  if (currentApprovals(next).length === 0) return next;
  return withNote(next, {
    text: say`${whyPlannedAgain(before, result.plan)} The inputs and the changes are the same, so the approvals stand.`,
  });
}

export function asNewChange(
  before: Planning,
  result: PlanResult,
  difference: Difference | undefined,
): RunRoot {
  const { plan } = result;
  const earlier = before.plan ?? before.previousPlan;
  const differs = earlier && difference ? describeDifference(difference, earlier.inputs !== plan.inputs) : [];
  const why =
    currentApprovals(before).length > 0
      ? say`${whyPlannedAgain(before, plan)} It is not what was approved, so it needs approval again. ${differs}`
      : undefined;
  const next = moveTo({ ...before, ...result, approvals: [], retryAt: undefined }, "awaiting approval", why);
  return withNote(next, { text: why ?? differs, plan: plan.id });
}

/** Records where the root keeps its state, and what a plan without changes shows of it. */
export function afterPlan(
  known: StateRecord,
  record: RootRecord,
  { run, root, plan, now }: { run: StartedRun; root: Planning; plan: Plan; now: number },
): { state: StateRecord; record: RootRecord; released?: BranchHold } {
  const { earnsPromotion, endsHold, retires } = operationOf(run);
  const isCurrent = known.applies === plan.applies && !known.applying;
  const isClean = !plan.changed && !plan.usesMockOutputs && isCurrent;
  // It was applied or restored outside tfchat.
  const livesAgain = known.retired && isCurrent && plan.lineage && plan.emptyState === undefined;
  const state = livesAgain ? { ...known, retired: undefined, needsPerson: true } : known;
  let { promotedInputs } = record;
  if (earnsPromotion && isClean && !promotedInputs.includes(plan.inputs))
    promotedInputs = withPromoted(promotedInputs, plan.inputs);
  // Its upstream's apply gave it work to do, so these inputs are no longer applied in full.
  if (earnsPromotion && plan.changed && root.plannedAfter.length > 0)
    promotedInputs = promotedInputs.filter((inputs) => inputs !== plan.inputs);

  // A branch may point its backend anywhere, so only the default branch corrects a known location.
  if (!onDefaultBranch(run.source))
    return { state, record: { ...record, promotedInputs, stateKey: record.stateKey ?? state.key } };
  const located = {
    state: withSharer(state, run, root),
    record: { ...record, promotedInputs, stateKey: state.key },
  };
  // Its last code may point at another state than the one that has its resources.
  if (isClean && retires && root.lastCommit && (record.resourcesAt ?? state.key) === state.key)
    return { ...located, record: { ...withNothingLeft(located.record), foundEmpty: true } };
  if (!isClean || !endsHold) return located;
  const matchesCommit = { repo: run.repo, base: plan.base, head: plan.head };
  return {
    record: {
      ...driftAfterCleanPlan(located.record, plan, now),
      appliedUnder: record.appliedUnder ?? plan.ruleMarks,
    },
    state: {
      ...located.state,
      matchesCommit,
      engine: state.engine ?? plan.engine.name,
      branchHold: undefined,
      unlockedHold: undefined,
      editedBy: undefined,
      retired: undefined,
      needsPerson: state.interruption && true,
    },
    released: state.branchHold,
  };
}

function whyPlannedAgain({ plan: earlier, status }: Planning, plan: Plan): Phrase {
  // A move need not have been the cause, so a change of the state or the rules is named first.
  const hasOtherCause =
    earlier?.inputs === plan.inputs &&
    (earlier.applies !== plan.applies ||
      earlier.serial !== plan.serial ||
      (earlier.rules ?? plan.rules) !== plan.rules);
  if (earlier && earlier.base !== plan.base && !hasOtherCause)
    return say`The default branch moved from ${sha(earlier.base)} to ${sha(plan.base)}, so the root was planned again.`;
  if (earlier?.rules !== undefined && earlier.rules !== plan.rules)
    return say`The root's rules changed, so it was planned again.`;
  if (earlier?.aliases && earlier.aliases.join() !== plan.aliases?.join())
    return say`Other addresses lead to its state than when it was planned, so the root was planned again.`;
  if (status === "planning") return say`The root was planned again after its upstream.`;
  if (earlier?.applies === plan.applies && earlier.serial === undefined)
    return say`Another version of tfchat made this plan, so the root was planned again.`;
  return say`The state changed after this plan was made, so the root was planned again.`;
}
