import {
  describeBranchHold,
  describeInterruption,
  describeLock,
  lockLabel,
  type BranchHold,
} from "./holds.ts";
import { code, listOf, say, type Phrase } from "./phrase.ts";
import { onDefaultBranch, rootLabel, sourceOf } from "./run.ts";
import type { RootView } from "./standing.ts";

export interface Blocker {
  kind: "branch-hold" | "interruption" | "lock" | "apply-from" | "check" | "provisional" | "promotion";
  text: Phrase;
}

/** The branch hold that stands in this root's way. The held branch, and one built on it, may pass. */
export function opposingHold({ run, root, standing }: RootView): BranchHold | undefined {
  const hold = standing.state?.branchHold;
  if (!hold || root.takesOver === hold.id) return undefined;
  const continues =
    hold.repo === run.repo && (hold.branch === run.source?.branch || root.contains.includes(hold.head));
  return continues ? undefined : hold;
}

export function unlockCommand({ run, root }: Pick<RootView, "run" | "root">): Phrase {
  return [code(`/tf unlock ${run.repo} ${rootLabel(root)}`)];
}

/** Why a plan cannot be applied now, whoever approves it. */
export function blockersOf(view: RootView): Blocker[] {
  const { run, root, standing } = view;
  const blockers: Blocker[] = [];
  const block = (kind: Blocker["kind"], text: Phrase) => blockers.push({ kind, text });

  const hold = opposingHold(view);
  if (hold) block("branch-hold", describeBranchHold(hold));
  const interruption = standing.state?.interruption;
  if (interruption) {
    block(
      "interruption",
      say`${describeInterruption(interruption)} Check the state, then ${unlockCommand(view)}.`,
    );
  }
  for (const lock of standing.locks.filter(({ user }) => user !== run.requester)) {
    block(
      "lock",
      say`${describeLock(lock)}\nIts holder or an admin can run ${code(`/tf unlock ${lockLabel(lock)}`)}.`,
    );
  }

  if (!onDefaultBranch(run.source) && standing.rules.some((rules) => rules.apply_from === "default_branch")) {
    const { defaultBranch } = sourceOf(run);
    block(
      "apply-from",
      say`This root is applied only from the default branch. Merge, then plan ${code(defaultBranch)}.`,
    );
  }
  const failed = root.plan?.checks.filter((check) => check.blocks) ?? [];
  if (failed.length > 0) {
    block(
      "check",
      say`Blocked by ${listOf(failed.map((check) => code(check.name)))}. Fix it and plan again.`,
    );
  }
  if (root.plan?.provisional) {
    block(
      "provisional",
      say`Provisional: built on mock outputs. It must be planned again after its upstream is applied.`,
    );
  }
  if (standing.unprovenGates.length > 0 && !root.skipsPromotion) {
    const gates = listOf(standing.unprovenGates.map((gate) => code(rootLabel(gate))));
    block("promotion", say`Waits for ${gates} to be applied with this change first.`);
  }
  return blockers;
}

export function isApprovable(view: RootView): boolean {
  return view.root.status === "awaiting approval" && blockersOf(view).length === 0;
}

export function blockerText(blockers: Blocker[]): Phrase {
  return blockers.flatMap(({ text }, index) => (index === 0 ? text : [" ", ...text]));
}
