import type { Change, OutputChange } from "../../src/review/changes.ts";
import { FULL_PLAN } from "../../src/runs/operations.ts";
import type { Plan } from "../../src/runs/plan.ts";
import type { ApprovalRules, PolicyContext, RootView } from "../../src/runs/policy-context.ts";
import { queuedRoot, type RunRoot } from "../../src/runs/root.ts";
import type { Run } from "../../src/runs/run.ts";
import type { BranchHold, StateRecord } from "../../src/runs/state.ts";
import { scrubDetail, summarise, UNCHANGED } from "../../src/runs/summary.ts";
import { Redactor } from "../../src/support/redact.ts";

export const [BASE, HEAD, HELD] = ["b".repeat(40), "a".repeat(40), "c".repeat(40)];
export const GROUPS = { SSRE: ["UANN", "UBOB", "UDEV"] };

export function planWith(changes: Change[], outputs: OutputChange[] = []): Plan {
  const count = (...actions: string[]) => changes.filter(({ action }) => actions.includes(action)).length;
  const counts = {
    add: count("create", "replace"),
    change: count("update"),
    destroy: count("destroy", "replace"),
    move: count("move"),
    import: count("import"),
    forget: count("forget"),
  };
  const groups = changes.map(({ address, action }) => ({
    action,
    type: "a",
    count: 1,
    addresses: [address],
    attributes: [],
    attributeCount: 0,
  }));
  const review = { ...UNCHANGED, counts, changes, groups, outputs };
  const redactor = new Redactor();
  return {
    ...summarise(review, scrubDetail(review, "", [], redactor)),
    id: "plan",
    base: BASE,
    head: HEAD,
    engine: { name: "terraform", version: "1.9.8" },
    stateKey: "state",
    changed: true,
    applies: 0,
    inputs: "inputs",
    fingerprint: "fingerprint",
    digest: "digest",
    expiresAt: Number.MAX_SAFE_INTEGER,
    knowsBefore: true,
    warnings: [],
    usesMockOutputs: false,
    prerequisites: [],
    sharedWith: [],
    rules: "rules",
  };
}

export function rulesWith(rules: Partial<ApprovalRules> = {}): ApprovalRules {
  return {
    approvers: ["SSRE"],
    approvals: 1,
    destroy_approvals: 1,
    self_approval: false,
    break_glass: [],
    apply_from: "any_branch",
    converge_apply: "ask",
    push_fixes: false,
    require: [],
    ...rules,
  };
}

export function stateWith(state: Partial<StateRecord>): StateRecord {
  return { key: "state", label: "s3://states/dev", roots: [], applies: 0, queue: [], ...state };
}

export const HOLD: BranchHold = {
  id: "apply",
  run: "earlier",
  index: 0,
  user: "UHOLDER",
  repo: "infra",
  branch: "held",
  head: HELD,
  inputs: "held inputs",
  thread: { id: "earlier" },
  since: 0,
};

interface Differences {
  branch?: string;
  run?: Partial<Run>;
  root?: Partial<RunRoot>;
  policy?: Partial<PolicyContext>;
}

/** UDEV's plan to add one resource to aws/dev, awaiting one approval from SSRE. */
export function viewWith({ branch = "feature", run, root, policy }: Differences = {}): RootView {
  const id = run?.id ?? "abcdefgh";
  const name = { dir: "aws/dev", workspace: "default" };
  return {
    run: {
      id,
      operation: "full plan",
      trigger: "person",
      createdAt: 0,
      repo: "infra",
      channel: "CINFRA",
      requester: "UDEV",
      request: { ...FULL_PLAN, dirs: [name.dir], all: false },
      startAttempts: 1,
      source: { branch, defaultBranch: "main", head: HEAD, base: BASE, fetchedAt: 0, onGitHub: false },
      rootCount: 1,
      orphanedRoots: [],
      ...run,
    },
    root: {
      ...queuedRoot({ ...name, run: id, index: 0, reason: "", upstream: [], since: 0 }),
      status: "awaiting approval",
      state: { key: "state", label: "s3://states/dev", local: false },
      plan: planWith([{ address: "terraform_data.a", action: "create" }]),
      ...root,
    },
    repoName: "infra",
    tasks: [],
    policy: {
      rules: [rulesWith()],
      approvalRules: [],
      rulesDigest: "rules",
      pool: "default",
      sharedWith: [],
      groups: GROUPS,
      admins: ["UADMIN"],
      locks: [],
      unpromoted: [],
      ...policy,
    },
  };
}
