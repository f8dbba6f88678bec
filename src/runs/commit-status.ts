import { counted } from "./phrase.ts";
import type { RunRoot } from "./root.ts";
import { isPlanning } from "./transitions.ts";

/** A root as the latest run of a branch's head left it. */
export interface BranchRoot {
  label: string;
  affected: boolean;
  /** It is applied only from the default branch. */
  afterMerge: boolean;
  root?: RunRoot;
  /** Planned whole, with no --target or the like. */
  whole: boolean;
  /** An upstream root's apply may yet give it something to do. */
  awaitsUpstream?: boolean;
}

export interface CommitStatus {
  context: "tfchat/plan" | "tfchat/apply";
  state: "pending" | "success" | "failure";
  description: string;
}

function isDone({ root, whole, awaitsUpstream }: BranchRoot): boolean {
  return whole && !awaitsUpstream && (root?.status === "applied" || root?.status === "no changes");
}

/** Judged over every root that the branch affects, so that planning only a harmless one turns nothing green. */
export function commitStatuses(roots: BranchRoot[]): CommitStatus[] {
  const affected = roots.filter((entry) => entry.affected);
  const unplanned = affected.filter(({ root, whole }) => !whole || !root?.plan || isPlanning(root));
  const unapplied = affected.filter((entry) => !entry.afterMerge && !isDone(entry));
  const planFailed = affected.filter(
    ({ root }) => root?.status === "plan failed" || root?.plan?.checks.some((check) => check.blocks),
  );
  const applyFailed = affected.filter(
    ({ root }) => root?.status === "apply failed" || root?.status === "interrupted",
  );
  const anyApplied = affected.some(({ root }) => root?.status === "applied");
  return [
    statusOf("tfchat/plan", {
      failed: planFailed,
      open: unplanned,
      done: affected.length === 0 ? "No root is affected" : `${counted(affected.length, "root")} planned`,
    }),
    statusOf("tfchat/apply", {
      failed: applyFailed,
      open: unapplied,
      done: anyApplied ? "Applied" : "Nothing to apply before the merge",
    }),
  ];
}

function statusOf(
  context: CommitStatus["context"],
  { failed, open, done }: { failed: BranchRoot[]; open: BranchRoot[]; done: string },
): CommitStatus {
  if (failed.length > 0)
    return { context, state: "failure", description: `${counted(failed.length, "root")} failed` };
  const verb = context === "tfchat/plan" ? "plan" : "apply";
  if (open.length > 0)
    return { context, state: "pending", description: `${counted(open.length, "root")} left to ${verb}` };
  return { context, state: "success", description: done };
}

/** Once every affected root is done, the one whose apply came last. A branch that applied nothing is left to people. */
export function finalApply(roots: BranchRoot[]): RunRoot | undefined {
  const affected = roots.filter((entry) => entry.affected);
  if (!affected.every(isDone)) return undefined;
  return affected
    .flatMap(({ root }) => (root?.status === "applied" ? [root] : []))
    .toSorted((a, b) => a.since - b.since)
    .at(-1);
}
