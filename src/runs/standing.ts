import type { Acknowledgement, DriftKind, DriftMemory } from "./drift.ts";
import type { DirectoryLock, StateRecord } from "./holds.ts";
import type { RunRoot } from "./root.ts";
import type { RootName, Run } from "./run.ts";

/** What is remembered of a root between runs. */
export interface RootRecord extends RootName {
  repo: string;
  stateKey?: string;
  /** Inputs with which the root had a full apply or a clean plan: credit for promotion. */
  proven: string[];
  /** By the channel that was told. */
  drift?: Record<string, DriftMemory>;
  /** Set while its last drift check was not clean: how, and the run that reported it. */
  drifted?: { kinds: DriftKind[]; since: number; run: string };
  acknowledgement?: Acknowledgement;
}

export interface ApprovalRules {
  approvers: string[];
  approvals: number;
  destroy_approvals: number;
  self_approval: boolean;
  break_glass: string[];
  apply_from: "any_branch" | "default_branch";
  converge_apply: "ask" | "safe" | "always";
  push_fixes: boolean;
  require: ("pr_approved" | "pr_mergeable" | "checks_passed")[];
}

/** Everything outside a root that decides whether it may be applied. */
export interface Standing {
  /** The root's own rules, then those of each root that shares its state. All must be met. */
  rules: [ApprovalRules, ...ApprovalRules[]];
  admins: string[];
  /** The pull request's author, as a Slack user. */
  author?: string;
  state?: StateRecord;
  locks: DirectoryLock[];
  unprovenGates: RootName[];
  acknowledgement?: Acknowledgement;
}

export interface RootView {
  run: Run;
  root: RunRoot;
  standing: Standing;
}

export interface RunView {
  run: Run;
  roots: RootView[];
}
