import { triggeredRules } from "./approvals-needed.ts";
import { fingerprintIn } from "./drift.ts";
import { otherEngine } from "./engines.ts";
import { waitedForFreeze } from "./freezes.ts";
import { rootLabel, type RootName } from "./names.ts";
import { operationOf } from "./operations.ts";
import type { RootView } from "./policy-context.ts";
import type { RunRoot } from "./root.ts";
import { mayBecome, replan } from "./transitions.ts";

/** Roots that share a state take the strictest of their modes. */
function modeOf({ run, policy }: RootView): "ask" | "safe" | "always" {
  const modes = policy.rules.map((rules) => rules.converge_apply);
  if (!operationOf(run).isUnattended || modes.includes("ask")) return "ask";
  return modes.includes("safe") ? "safe" : "always";
}

/** The rule under which converge may apply this plan with nobody's approval, if there is one. */
export function convergeRule(view: RootView): string | undefined {
  const mode = modeOf(view);
  return mode === "ask" || whyConvergeAsks(view) ? undefined : `converge: ${mode}`;
}

/** Why `safe` or `always` leaves this plan to a person, as the end of a sentence. */
export function whyConvergeAsks(view: RootView): string | undefined {
  const mode = modeOf(view);
  if (mode === "ask") return undefined;
  if (!view.root.plan) return "it has no plan";
  const { counts, findingKinds, findingCount, knowsBefore, drift, comparison } = view.root.plan;
  if (view.policy.state?.needsPerson)
    return "the root was unlocked, its state was refreshed or edited, or an apply of it was interrupted or left halfway";
  if (triggeredRules(view).length > 0) return "it triggers an approval rule";
  if (waitedForFreeze(view)) return "a freeze held this run back, and its end applies nothing by itself";
  if (findingKinds.includes("foreign-destroy"))
    return "it destroys something that the default branch did not declare";
  if (findingKinds.includes("empty-state")) return "its state is empty, and the real one may be elsewhere";
  if (view.root.plan.emptyState !== undefined && isFromVersion1(view.policy.state))
    return "version 0.1 applied it, and its state is empty, so it may have been destroyed on purpose";
  if (findingKinds.includes("cross-root-destroy"))
    return "it destroys something that another root imports or has in its state";
  if (comparison?.without.length)
    return "it destroys something, and a root that may have the same object could not be planned";
  if (counts.destroy > 0 && !knowsBefore)
    return "it destroys something, and tfchat cannot tell which code made it";
  if (findingKinds.includes("unknown-action")) return "it has an action that tfchat does not know";
  if (revertsAcknowledged(view)) return "the root's drift is acknowledged";
  if (view.policy.isRevealed) return "tfchat has only now found this root, although its code is older";
  if (otherEngine(view.policy.state, view.root.plan.engine.name))
    return "it switches the root to another engine";
  if (mode === "always") return undefined;
  if (counts.destroy > 0) return "it destroys or replaces something";
  if (counts.forget > 0) return "it forgets a resource";
  if (drift.total > 0) return "it reverts a change that was made by hand";
  if (view.root.plan.riskCount === undefined)
    return "an earlier version of tfchat made it, and looked for no risks";
  if (view.root.plan.riskCount > 0) return "it has a risk";
  return findingCount > 0 ? "it has a finding" : undefined;
}

/** Later releases note the engine wherever they note the commit. */
function isFromVersion1(state: RootView["policy"]["state"]): boolean {
  return state?.lastApply !== undefined && state.matchesCommit !== undefined && state.engine === undefined;
}

/** A second hand-made change beside an acknowledged one does not free converge to revert both. */
export function revertsAcknowledged({ root, policy }: Pick<RootView, "root" | "policy">): boolean {
  // Acknowledging a failing check block protects no change.
  const acknowledged = fingerprintIn(policy.acknowledgement?.digest ?? "");
  if (!acknowledged || !root.plan) return false;
  return root.plan.drift.total > 0 || root.plan.fingerprint === acknowledged;
}

/**
 * Where each root goes in a waiting run that moves to a new head. A root whose ending the card must go on showing,
 * such as an applied one, stays as it is, and its new plan gets a new place.
 */
export function placesAtNewHead(roots: RunRoot[], wanted: RootName[]): Map<string, number> {
  const reusable = roots.filter(({ status }) => mayBecome(status, "queued"));
  const known = new Map(reusable.map((root) => [rootLabel(root), root.index]));
  let next = roots.length;
  return new Map(wanted.map(rootLabel).map((label) => [label, known.get(label) ?? next++]));
}

/** What a waiting root takes along to a new head. */
export function keptAtNewHead(view: RootView) {
  const { plan, approvals, awaitsApproval } = replan(view.root);
  return { plan, approvals, awaitsApproval, frozenInputs: waitedForFreeze(view) ? plan?.inputs : undefined };
}
