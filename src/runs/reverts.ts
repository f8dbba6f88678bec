// Which runs can be reverted, what a revert cannot bring back, and when it may be applied before its merge.
import { rootLabel } from "./names.ts";
import { operationOf } from "./operations.ts";
import { bold, code, counted, listOf, say, thread, type Phrase } from "./phrase.ts";
import type { RootView } from "./policy-context.ts";
import type { RootRecord } from "./root-record.ts";
import { isIn, type ApplyingRoot, type RootIn, type RunRoot } from "./root.ts";
import { onDefaultBranch, type Run, type StartedRun } from "./run.ts";

const APPLIES_KEPT = 30;
const MOST_NAMED = 5;
const LONGEST_ADDRESS = 120;

/** Its apply ran, whole or in part. */
export type AppliedRoot = RootIn<"applied" | "apply failed" | "interrupted">;

export function revertBranch(run: string): string {
  return `tfchat/revert-${run}`;
}

export function appliedRoots(roots: RunRoot[]): AppliedRoot[] {
  return roots
    .filter((root) => isIn(root, "applied", "apply failed", "interrupted"))
    .filter(({ apply }) => !apply.touchedNothing);
}

export function whyNotRevertible(run: Run, roots: RunRoot[], repoName: string): Phrase | undefined {
  const [first] = appliedRoots(roots);
  if (roots.some((root) => isIn(root, "approved", "waiting for lock", "applying"))) {
    return say`${thread(run)} is still being applied. Wait for its end, or stop it with ${code(`/tf cancel ${run.id}`)}, and then revert it.`;
  }
  if (!first) return say`${thread(run)} applied nothing, so there is nothing to revert.`;
  const { destroys, onlyState } = operationOf(run);
  if (run.request.stateEdit) {
    return say`${thread(run)} edited the state, so it has no commit to revert. An operator gets the state from before it with ${code(`tfchat state-copy ${run.id} FILE`)}, and ${code("/tf import")} brings back one forgotten object.`;
  }
  if (destroys && !onlyState) {
    return say`${thread(run)} was a destroy, which no commit caused. To make the objects again, run ${code(`/tf plan ${repoName} ${rootLabel(first)}`)}. They come back new, without their data.`;
  }
  if (!onlyState) return undefined;
  return say`${thread(run)} changed only the state, so it has no commit to revert. To manage a forgotten object again, use ${code("/tf import")}.`;
}

/** The run's own card has the button, since a revert is of all that the run applied. */
export function offersRevert(run: Run, roots: RunRoot[]): boolean {
  return !whyNotRevertible(run, roots, "") && appliedRoots(roots).some(({ displaced }) => !displaced);
}

export function describeIrreversible(run: Run, roots: AppliedRoot[]): Phrase {
  const lost = roots.flatMap((root) => {
    const what = lostIn(root);
    const verb = root.status === "applied" ? "" : " set out to do this, and may have got so far";
    return what.length > 0 ? [say`\n• ${code(rootLabel(root))}${verb}: ${listOf(what)}`] : [];
  });
  const more = lost.length > MOST_NAMED ? `\n• … and ${counted(lost.length - MOST_NAMED, "more root")}` : "";
  const objects =
    lost.length > 0
      ? say` What that run destroyed or replaced is made anew, without its data or its ID. What it forgot is created a second time, and what it imported may be destroyed.${lost.slice(0, MOST_NAMED).flat()}${more}`
      : say` That run destroyed and replaced nothing.`;
  return say`↩️ This reverts ${thread(run)}. ${bold("A revert cannot bring back")} lost data, or undo what provisioners and people did since.${objects}`;
}

function lostIn({ plan }: AppliedRoot): Phrase[] {
  const withData = new Set(plan.losses?.flatMap(({ holdsData, addresses }) => (holdsData ? addresses : [])));
  const verbs = { destroy: "destroyed", replace: "replaced", forget: "forgot", import: "imported" } as const;
  return (["destroy", "replace", "forget", "import"] as const).flatMap((action) => {
    const total = plan.totals[action] ?? 0;
    const named = plan.changes
      .filter((change) => change.action === action && change.address.length <= LONGEST_ADDRESS)
      .toSorted((a, b) => Number(withData.has(b.address)) - Number(withData.has(a.address)))
      .slice(0, 3)
      .map(({ address }) => say`${code(address)}${withData.has(address) ? " (held data)" : ""}`);
    const rest = total > named.length ? ` and ${total - named.length} more` : "";
    const objects = named.length > 0 ? say`${listOf(named)}${rest}` : [counted(total, "object")];
    return total > 0 ? [say`${verbs[action]} ${objects}`] : [];
  });
}

/** Notes the code of an apply that may have changed something. */
export function withAppliedCode(
  { appliedCode = [] }: RootRecord,
  run: StartedRun,
  { plan }: ApplyingRoot,
  succeeded: boolean,
): RootRecord["appliedCode"] {
  const { coversRoot, destroys, onlyState } = operationOf(run);
  if (onlyState || destroys) return appliedCode;
  const counts = succeeded && coversRoot && onDefaultBranch(run.source);
  return [...appliedCode, { head: plan.head, defaultInputs: counts ? plan.inputs : undefined }].slice(
    -APPLIES_KEPT,
  );
}

/** The one exception to `apply_from: default_branch`. With a flag such as --destroy, a plan restores nothing. */
export function restoresAppliedCode({ run, root, policy }: RootView): boolean {
  return (
    run.revert !== undefined &&
    operationOf(run).endsHold &&
    root.plan?.head === run.source.head &&
    policy.defaultInputs?.includes(root.plan.inputs) === true
  );
}
