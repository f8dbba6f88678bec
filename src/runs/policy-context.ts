import type { ApprovalRule } from "./approval-rules.ts";
import type { Freeze } from "./freezes.ts";
import { rootLabel, type RootName } from "./names.ts";
import type { Groups } from "./people.ts";
import type { Acknowledgement } from "./root-record.ts";
import { isIn, type RootIn, type RunRoot, type Status } from "./root.ts";
import type { Run, StartedRun } from "./run.ts";
import type { DirectoryLock, Sharer, StateRecord } from "./state.ts";
import type { Task } from "./tasks.ts";

export interface ApprovalRules {
  approvers: string[];
  approvals: number;
  destroy_approvals: number;
  self_approval: boolean;
  break_glass: string[];
  apply_from: "any_branch" | "default_branch" | "none";
  converge_apply: "ask" | "safe" | "always";
  push_fixes: boolean;
  require: ("pr_approved" | "pr_mergeable" | "checks_passed")[];
}

/** Everything outside a root that decides whether it may be applied. */
export interface PolicyContext {
  /** The root's own rules, then those of each root that shares its state. All must be met. */
  rules: [ApprovalRules, ...ApprovalRules[]];
  /** Of all those roots. */
  approvalRules: ApprovalRule[];
  /** Of how the root's plans are checked and run now. */
  rulesDigest: string;
  pool: string;
  /** The names of those other roots. */
  sharedWith: string[];
  /** The last known members of the rules' user groups, for a root that has approvals or approval rules. */
  groups: Groups;
  admins: string[];
  /** The pull request's author, as a Slack user. */
  author?: string;
  /** The authors of the branch's commits, as Slack users. */
  commitAuthors?: string[];
  /** With the holds and queues of its other addresses. */
  state?: StateRecord;
  /** The root to unlock, when the interrupted apply came by another address. */
  interruptedAs?: { repoName: string; root: RootName };
  locks: DirectoryLock[];
  /** Those that cover it or a root that shares its state, with those that ended lately. */
  freezes?: Freeze[];
  /** Holds and locks may be missing, and no admin has looked yet. */
  hasLostData?: boolean;
  unpromoted: (RootName & { isRetired?: boolean })[];
  /** For an orphan: the rules under which it was last applied, and that tfchat.yml has lost. */
  goneRules?: string[];
  /** For a revert: the inputs of the root's earlier applies from the default branch. */
  defaultInputs?: string[];
  acknowledgement?: Acknowledgement;
  /** No merge made it a root, and it has yet to be applied in full or found clean. */
  isRevealed?: boolean;
}

export interface RootView<Root extends RunRoot = RunRoot> {
  run: StartedRun;
  /** What its repository is called now. */
  repoName: string;
  root: Root;
  policy: PolicyContext;
  /** Asked for, and not yet done. */
  tasks: Task[];
}

export interface RunView {
  run: Run;
  repoName: string;
  roots: RootView[];
}

export function isViewIn<S extends Status>(view: RootView, ...statuses: S[]): view is RootView<RootIn<S>> {
  return isIn(view.root, ...statuses);
}

export function hasTask({ tasks }: RootView, job: Task["job"]): boolean {
  return tasks.some((task) => task.job === job);
}

/** The other roots whose rules and locks hold for this one, because they share its state. */
export function sharersOf(own: Sharer, state: StateRecord | undefined, inCode: Sharer[] = []): Sharer[] {
  const keyOf = (sharer: Sharer) => `${sharer.repo}:${rootLabel(sharer)}`;
  const others = new Map([...(state?.roots ?? []), ...inCode].map((sharer) => [keyOf(sharer), sharer]));
  others.delete(keyOf(own));
  return [...others].toSorted(([a], [b]) => (a < b ? -1 : 1)).map(([, sharer]) => sharer);
}

/** Whether the root's plan would now be checked or run differently. */
export function hasOtherRules({ root, policy }: RootView): boolean {
  return root.plan?.rules !== policy.rulesDigest;
}

export function peopleIn({ policy }: RootView): string[] {
  return [
    ...policy.admins,
    ...policy.rules.flatMap((rules) => [...rules.approvers, ...rules.break_glass]),
    ...policy.approvalRules.flatMap((rule) => rule.approvers),
  ];
}

export function requirementsOf({ policy }: RootView): ApprovalRules["require"] {
  return [...new Set(policy.rules.flatMap((rules) => rules.require))];
}
