import { planOf } from "./root.ts";
import type { RootView } from "./standing.ts";

/** The rule under which converge may apply this plan with nobody's approval, if there is one. */
export function convergeRule({ run, root, standing }: RootView): string | undefined {
  const modes = standing.rules.map((rules) => rules.converge_apply);
  if (run.kind !== "converge" || modes.includes("ask") || standing.state?.needsPerson) return undefined;

  const plan = planOf(root);
  const mayDestroyForeign =
    plan.findingKinds.includes("foreign-destroy") || (plan.counts.destroy > 0 && !plan.knowsBefore);
  if (
    mayDestroyForeign ||
    plan.findingKinds.includes("unknown-action") ||
    revertsAcknowledged({ root, standing })
  ) {
    return undefined;
  }
  if (!modes.includes("safe")) return "converge: always";
  const safe = plan.counts.destroy === 0 && plan.findingCount === 0 && plan.drift.total === 0;
  return safe ? "converge: safe" : undefined;
}

/** A second hand-made change beside an acknowledged one does not free converge to revert both. */
export function revertsAcknowledged({ root, standing }: Pick<RootView, "root" | "standing">): boolean {
  const { acknowledgement } = standing;
  if (!acknowledgement || !root.plan) return false;
  return root.plan.drift.total > 0 || root.plan.fingerprint === acknowledgement.digest;
}
