import { counted, listOf, plainText } from "./phrase.ts";
import { whyUnproven, type RunRoot } from "./root.ts";
import { blockingSteps } from "./steps.ts";
import { applyFailed, isFinal, isPlanning } from "./transitions.ts";

/** A root as the latest run of a branch's head left it. */
export interface BranchRoot {
  label: string;
  affected: boolean;
  /** It is applied only from the default branch. */
  afterMerge: boolean;
  root?: RunRoot;
  /** Its run is of an operation that counts for a status. */
  isFullPlan: boolean;
  /** An upstream root's apply may yet give it something to do. */
  awaitsUpstream?: boolean;
  /** The branch deletes its code, and leaves its resources. */
  orphaned?: boolean;
}

export interface CommitStatus {
  context: "tfchat/plan" | "tfchat/apply";
  state: "pending" | "success" | "failure";
  description: string;
}

function isDone({ root, isFullPlan, awaitsUpstream }: BranchRoot): boolean {
  if (!root || !isFullPlan || awaitsUpstream) return false;
  return root.status === "applied" ? !root.displaced : root.status === "no changes" && !whyUnproven(root);
}

/** For the pull request's comment. */
export function describeStatus({ root, isFullPlan, awaitsUpstream, orphaned }: BranchRoot): string {
  if (orphaned) return "its code is deleted, but its resources and state remain";
  if (!root) return "not planned";
  if (root.retired) return "skipped, because it is retired";
  return [
    root.status,
    !isFullPlan && "but not as a full plan of the code",
    root.plan?.unmatched && "of which an address matches nothing",
    root.plan?.usesMockOutputs && "on mock outputs",
    awaitsUpstream && isFinal(root) && "until it is planned again after its upstream",
    root.displaced && "and since rolled back or taken over",
  ]
    .filter(Boolean)
    .join(", ");
}

/** Judged over every root that the branch affects, so that planning only a harmless one turns nothing green. */
export function commitStatuses(roots: BranchRoot[]): CommitStatus[] {
  const affected = roots.filter((entry) => entry.affected);
  // Nothing will ever plan a unit that Terragrunt excludes, so the statuses name it and do not wait.
  const skipped = affected.filter(
    ({ root, isFullPlan }) => isFullPlan && root?.excluded && !root.retired && !root.plan,
  );
  const retired = affected.filter(({ root }) => root?.retired);
  const orphaned = affected.filter((entry) => entry.orphaned);
  const others = affected.filter(
    (entry) => !skipped.includes(entry) && !retired.includes(entry) && !entry.orphaned,
  );
  const unplanned = others.filter(({ root, isFullPlan }) => !isFullPlan || !root?.plan || isPlanning(root));
  const unapplied = others.filter((entry) => !entry.afterMerge && !isDone(entry));
  const planFailed = others.filter(
    ({ root }) =>
      root?.status === "plan failed" ||
      root?.plan?.checks.some((check) => check.blocks) ||
      blockingSteps(root?.plan?.steps).length > 0,
  );
  const planned = others.length > 0 ? `${counted(others.length, "root")} planned` : "Nothing was planned";
  const anyApplied = others.some(({ root }) => root?.status === "applied");
  // One that is excluded only from the apply has changes that were not made.
  const barred = unapplied.filter(({ root, isFullPlan }) => isFullPlan && root?.excluded);
  const later = others.filter((entry) => entry.afterMerge && !isDone(entry)).length;
  const applied =
    later > 0 ? `Applied, but for ${counted(later, "root")} to apply after the merge` : "Applied";
  const plan = statusOf("tfchat/plan", {
    failed: planFailed,
    open: unplanned,
    done: affected.length === 0 ? "No root is affected" : planned,
  });
  const apply = statusOf("tfchat/apply", {
    failed: others.filter(
      (entry) => barred.includes(entry) || (entry.root && applyFailed(entry.root.status)),
    ),
    open: unapplied,
    done: anyApplied
      ? applied
      : others.length < affected.length
        ? "Nothing was applied"
        : "Nothing to apply before the merge",
  });
  return [
    naming(plan, "Terragrunt skipped", skipped),
    naming(apply, "Terragrunt skipped", [...barred, ...skipped]),
  ].map((status) => naming(naming(status, "resources left behind in", orphaned), "retired:", retired));
}

function statusOf(
  context: CommitStatus["context"],
  { failed, open, done }: { failed: BranchRoot[]; open: BranchRoot[]; done: string },
): CommitStatus {
  if (failed.length > 0) {
    const how = failed.every(({ root }) => root?.excluded) ? "not applied" : "failed";
    return { context, state: "failure", description: `${counted(failed.length, "root")} ${how}` };
  }
  const verb = context === "tfchat/plan" ? "plan" : "apply";
  if (open.length > 0)
    return { context, state: "pending", description: `${counted(open.length, "root")} left to ${verb}` };
  return { context, state: "success", description: done };
}

function naming(status: CommitStatus, words: string, roots: BranchRoot[]): CommitStatus {
  if (roots.length === 0) return status;
  const names = plainText(
    listOf(
      roots.map(({ label }) => label),
      3,
    ),
  );
  return { ...status, description: `${status.description}; ${words} ${names}` };
}

/** Once every affected root is done, the one whose apply came last. A branch that applied nothing is left to people. */
export function finalApply(roots: BranchRoot[]): RunRoot | undefined {
  const affected = roots.filter((entry) => entry.affected && !entry.root?.retired);
  if (!affected.every(isDone)) return undefined;
  return affected
    .flatMap(({ root }) => (root?.status === "applied" ? [root] : []))
    .toSorted((a, b) => a.since - b.since)
    .at(-1);
}
