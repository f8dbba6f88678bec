import { triggeredRules } from "./approvals-needed.ts";
import { approve } from "./approvals.ts";
import { blockersOf, blockerText, isApprovable } from "./blockers.ts";
import { convergeRule } from "./converge.ts";
import { describeFreeze, opposingFreezes, wasApprovedBeforeFreeze } from "./freezes.ts";
import { describeInterruption } from "./holds.ts";
import { operationOf } from "./operations.ts";
import type { Order } from "./order.ts";
import { say } from "./phrase.ts";
import { hasOtherRules, type RootView } from "./policy-context.ts";
import { skipRetired, sparesRetired } from "./retirement.ts";
import type { RunRoot } from "./root.ts";
import { isWaiting, moveTo, replan, sendBack, sendBackBlocked, stop } from "./transitions.ts";

/** The transition, if any, that a root is due and that needs no worker. `slots` is how many more may apply. */
export function stepFor(view: RootView, order: Order, slots: number, now: number): RunRoot | undefined {
  const { run, root, policy } = view;
  const skipped = order.whySkipped(root);
  if (skipped) return stop(root, "skipped", skipped);
  if (order.needsReplan(root)) return replan(root, say`Its upstream was applied, so it is planned again.`);
  if (!isWaiting(root)) return undefined;
  const retired = root.status !== "waiting for lock" && sparesRetired(run, root) && policy.state?.retired;
  if (retired) return skipRetired(root, retired, view.repoName);
  if (root.plan.expiresAt <= now) return stop(root, "expired", say`The plan expired before it was applied.`);

  // Under the lock, the apply job sees to this, and so it does for a plan of version 0.1 that no approval rule holds up.
  const isOutdated =
    (root.plan.rules !== undefined || triggeredRules(view).length > 0) &&
    hasOtherRules(view) &&
    root.replannedFor !== policy.rulesDigest;
  if (isOutdated && root.status !== "waiting for lock")
    return replan(
      { ...root, replannedFor: policy.rulesDigest },
      say`Its rules changed, so it is planned again.`,
    );

  const isFrozen = opposingFreezes(view).length > 0 || wasApprovedBeforeFreeze(view);
  if (isFrozen && root.status !== "awaiting approval")
    return sendBack(root, say`Nothing was applied: a freeze began before its turn came.`, now);

  if (root.status === "approved") {
    return slots > 0 && order.pendingUpstream(root).length === 0 && !order.awaitsComparison(root)
      ? moveTo(root, "waiting for lock")
      : undefined;
  }
  if (root.status === "waiting for lock") {
    const interruption = policy.state?.interruption;
    return interruption && sendBackBlocked(root, describeInterruption(interruption), now);
  }
  return operationOf(run).isUnattended && !order.awaitsComparison(root) ? convergeStep(view, now) : undefined;
}

/** Converge passes over a held root, and approves what its rule allows. */
function convergeStep(view: RootView, now: number): RunRoot | undefined {
  const { root } = view;
  const [freeze, ...others] = opposingFreezes(view);
  if (freeze)
    return moveTo(
      { ...root, frozenBy: [freeze, ...others].map(({ id }) => id) },
      "skipped",
      say`${describeFreeze(freeze)}\nThis is merged and not applied. Converge plans it again and asks for approval when the freeze ends.`,
    );
  const holds = blockersOf(view).filter(({ isHold }) => isHold);
  if (holds.length > 0) return stop(root, "skipped", blockerText(holds));
  const rule = isApprovable(view) && (root.retryAt ?? 0) <= now ? convergeRule(view) : undefined;
  const approved = rule === undefined ? undefined : approve(view, { by: rule, how: "converge" }, {});
  return approved && "status" in approved ? approved : undefined;
}
