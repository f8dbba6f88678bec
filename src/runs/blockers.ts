import { describeFreeze, opposingFreezes, unfreezeCommand, wasApprovedBeforeFreeze } from "./freezes.ts";
import { continuesHold, describeBranchHold, describeInterruption, describeLock, lockLabel } from "./holds.ts";
import { rootLabel, type RootName } from "./names.ts";
import { code, listOf, say, sha, type Phrase } from "./phrase.ts";
import type { RootView } from "./policy-context.ts";
import { describeGoneRules, sparesRetired } from "./retirement.ts";
import { restoresAppliedCode } from "./reverts.ts";
import { onDefaultBranch } from "./run.ts";
import type { BranchHold } from "./state.ts";
import { blockingSteps } from "./steps.ts";

/** A reason why a plan cannot be applied now, whoever approves it. */
export interface Blocker {
  kind: string;
  text: Phrase;
  /** What people can do about it. With `endsWith`, it completes "Wait for …, or". */
  remedy: Phrase;
  /** The event that ends it by itself. */
  endsWith?: Phrase;
  /** The card's button that gets past it. */
  button?: "take-over" | "skip-promotion" | "break-glass";
  /** Somebody else has the root. Converge passes over such a root, and waits at any other blocker. */
  isHold?: boolean;
  /** It is looked up again at the apply, so the plan can be approved meanwhile. */
  onlyAtApply?: boolean;
}

/** The branch hold that stands in this root's way. */
export function opposingHold({ run, root, policy }: RootView): BranchHold | undefined {
  const hold = policy.state?.branchHold;
  return hold && root.takesOver !== hold.id && !continuesHold(hold, run, root) ? hold : undefined;
}

export function unlockCommand({ repoName, root }: { repoName: string; root: RootName }): Phrase {
  return [code(`/tf unlock ${repoName} ${rootLabel(root)}`)];
}

export function takeOverLabel({ run }: RootView): string {
  return onDefaultBranch(run.source) ? "Roll back" : "Take over";
}

type Found = Omit<Blocker, "kind">;

export const LOST_DATA = {
  text: say`tfchat's store has lost data, so holds and locks may be missing.`,
  remedy: say`Nothing is applied until an admin has run ${code("tfchat recover")} on the bot's machine, and done what it says.`,
};

const BLOCKERS: Record<string, (view: RootView) => Found | Found[] | false | undefined> = {
  "lost-data"({ policy }) {
    return policy.hasLostData && LOST_DATA;
  },
  unpushed({ run }) {
    return (
      run.source.unpushed && {
        text: say`This code is on no branch of the remote.`,
        remedy: say`Push it, and plan that branch.`,
      }
    );
  },
  "branch-hold"(view) {
    const hold = opposingHold(view);
    const isNamesake = hold?.repo === view.run.repo && hold.branch === view.run.source.branch;
    return (
      hold && {
        text: isNamesake
          ? say`${describeBranchHold(hold)} This branch has its name, but not the applied commit ${sha(hold.head)}.`
          : describeBranchHold(hold),
        endsWith: say`that merge`,
        remedy: say`have the holder or an admin press ${takeOverLabel(view)}`,
        button: "take-over",
        isHold: true,
      }
    );
  },
  interruption(view) {
    const apply = view.policy.state?.interruption;
    return (
      apply && {
        text: describeInterruption(apply),
        remedy: say`Check the state, then ${unlockCommand(view.policy.interruptedAs ?? view)}.`,
        isHold: true,
      }
    );
  },
  lock({ run, policy }) {
    return policy.locks
      .filter(({ user }) => user !== run.requester)
      .map((lock) => ({
        text: describeLock(lock),
        remedy: say`Its holder or an admin can run ${code(`/tf unlock ${lockLabel(lock)}`)}.`,
        isHold: true,
      }));
  },
  freeze(view) {
    return opposingFreezes(view).map((freeze) => ({
      text: describeFreeze(freeze),
      remedy: say`It ends by itself, or when an admin runs ${unfreezeCommand(freeze)}.`,
      button: "break-glass",
      isHold: true,
    }));
  },
  "ended-freeze"(view) {
    return (
      opposingFreezes(view).length === 0 &&
      wasApprovedBeforeFreeze(view) && {
        text: say`Its last approval is from before a freeze.`,
        remedy: say`An approver must press Approve once more.`,
        onlyAtApply: true,
      }
    );
  },
  retired({ run, root, policy }) {
    return (
      policy.state?.retired &&
      sparesRetired(run, root) && {
        text: say`The root has been retired since this plan.`,
        remedy: say`To make it again, plan it by its name.`,
      }
    );
  },
  "gone-rules"({ root, policy: { goneRules = [] } }) {
    return (
      goneRules.length > 0 && {
        text: describeGoneRules(root, goneRules),
        remedy: say`An operator must restore that.`,
      }
    );
  },
  "apply-from"(view) {
    const { run, policy } = view;
    if (policy.rules.some((rules) => rules.apply_from === "none")) {
      return {
        text: say`This root is planned but never applied: it has ${code("apply_from: none")}.`,
        remedy: say`The operator can change that in tfchat.yml.`,
      };
    }
    return (
      !onDefaultBranch(run.source) &&
      !restoresAppliedCode(view) &&
      policy.rules.some((rules) => rules.apply_from === "default_branch") && {
        text: say`This root is applied only from the default branch.${run.revert ? " A revert may go first only as a full plan, of inputs that were once applied from there." : ""}`,
        remedy: say`Merge, then plan ${code(run.source.defaultBranch)}.`,
      }
    );
  },
  check({ root }) {
    const checks = (root.plan?.checks ?? []).filter((check) => check.blocks);
    const failed = [...checks, ...blockingSteps(root.plan?.steps)].map(({ name }) => code(name));
    return (
      failed.length > 0 && { text: say`Blocked by ${listOf(failed)}.`, remedy: say`Fix it and plan again.` }
    );
  },
  "mock-outputs"({ root }) {
    return (
      root.plan?.usesMockOutputs && {
        text: say`Uses mock outputs, so this plan is provisional.`,
        remedy: say`It must be planned again after its upstream is applied.`,
      }
    );
  },
  promotion({ root, policy }) {
    const roots = policy.unpromoted.map(
      (name) => say`${code(rootLabel(name))}${name.isRetired ? " (retired)" : ""}`,
    );
    return (
      roots.length > 0 &&
      !root.skipsPromotion && {
        text: say`Waits for ${listOf(roots)} to be applied with this change first.`,
        endsWith: say`that apply`,
        remedy: say`have an admin press Skip wait`,
        button: "skip-promotion",
      }
    );
  },
  require({ root: { unmet = [] } }) {
    return (
      unmet.length > 0 && {
        text: [unmet.join(" ")],
        remedy: say`GitHub is asked again at each Approve.`,
        onlyAtApply: true,
      }
    );
  },
};

export function blockersAtApply(view: RootView): Blocker[] {
  return Object.entries(BLOCKERS).flatMap(([kind, find]) =>
    [find(view) || []].flat().map((found) => ({ kind, ...found })),
  );
}

/** Those that keep a plan from being approved. */
export function blockersOf(view: RootView): Blocker[] {
  return blockersAtApply(view).filter(({ onlyAtApply }) => !onlyAtApply);
}

export function isApprovable(view: RootView): boolean {
  return view.root.status === "awaiting approval" && blockersOf(view).length === 0;
}

/** A remedy that is a button is left to `wayPast`, since only a card has it. */
export function describeBlocker({ text, remedy, endsWith }: Blocker): Phrase {
  if (endsWith) return text;
  // A reason that a person typed may have no full stop.
  const last = text.at(-1);
  return say`${text}${typeof last === "string" && last.endsWith(".") ? " " : "\n"}${remedy}`;
}

export function wayPast({ remedy, endsWith }: Blocker): Phrase | undefined {
  return endsWith && say`Wait for ${endsWith}, or ${remedy}.`;
}

export function blockerText(blockers: Blocker[]): Phrase {
  return blockers.flatMap((blocker, index) => say`${index === 0 ? "" : " "}${describeBlocker(blocker)}`);
}
