import { z } from "zod";
import { ENGINES } from "../runs/engines.ts";
import { approvalRules } from "./approval-rules.ts";
import { addUp, both, byName, key, resolve, schemaOf, type Resolved } from "./key.ts";
import { STEPS_KEY } from "./steps.ts";
import {
  amount,
  channel,
  count,
  dirGlob,
  engineArguments,
  fileGlob,
  flag,
  oneOrMany,
  person,
  poolName,
  settings,
  text,
  variables,
  versionConstraint,
} from "./values.ts";

export const DEFAULT_POOL = "default";

export const convergeMode = z.enum(["ask", "safe", "always"]);

const checkLevel = z.enum(["off", "warn", "block"]);
const platform = z.string().regex(/^[a-z]+_[a-z\d]+$/, "must be a platform such as linux_amd64");
const workspace = z.string().regex(/^\w[\w.-]*$/, "may hold letters, digits, dots, - and _");
const workspaceTemplate = z
  .string()
  .regex(
    /^(?![.-])([\w.-]|\{(workspace|dirname)\})+$/,
    "may hold letters, digits, dots, -, _, {workspace} and {dirname}",
  );
export const workspaceGlob = z
  .string()
  .regex(
    /^([\w.*?[\]-]|\{[\w.*?,-]+\})+$/,
    "must be a workspace's name, a glob such as prod-*, or a [list] of them",
  );

const CHECKS = {
  fmt: key(checkLevel, "Files that the engine's fmt would change.", { default: "warn" }),
  validate: key(checkLevel, "The engine's validate. A successful plan counts as one.", { default: "block" }),
  tflint: key(checkLevel, "tflint, with the config file on the default branch.", { default: "off" }),
  lock_file: key(checkLevel, "A provider lock file that is missing, or that init changes.", {
    default: "warn",
  }),
  pinning: key(checkLevel, "External modules and providers without a pinned version.", { default: "warn" }),
  conflict_markers: key(checkLevel, "Conflict markers left in the merged code.", { default: "block" }),
  policies: key(checkLevel, "conftest over the plan, when policies are named.", { default: "block" }),
};

type CheckLevels = Resolved<typeof CHECKS>;

function stricter(own: CheckLevels, sharer: CheckLevels): CheckLevels {
  const levels = (Object.keys(own) as (keyof CheckLevels)[]).map((name) => [
    name,
    checkLevel.options.findLast((level) => level === own[name] || level === sharer[name]),
  ]);
  return Object.fromEntries(levels) as CheckLevels;
}

const ADDS_UP = { default: [] as string[], shared: both<string>, replans: true } as const;

/** Keys that a repository sets for all its roots, and a rule for some. */
export const ROOT_KEYS = {
  planners: key(oneOrMany(person), "Who may plan.", {
    defaultInWords: "the workspace's own members in the repository's channels",
  }),
  // Every repository must name its approvers, so this default is always replaced.
  approvers: key(oneOrMany(person, 1), "Who may approve a plan.", { default: [] }),
  approvals: key(count, "How many different approvers a plan needs.", { default: 1 }),
  destroy_approvals: key(
    count,
    "How many approvers a plan needs if it destroys, replaces or forgets anything. Never fewer than approvals.",
    { default: 1, defaultInWords: "approvals" },
  ),
  approval_rules: key(
    approvalRules,
    "More approvals, from other people, for certain changes. Those of all matching rules add up.",
    { default: [], merge: addUp, shared: addUp },
  ),
  self_approval: key(flag, "Whether the approvals of a change's requesters and authors count.", {
    default: false,
  }),
  break_glass: key(oneOrMany(person), "Who may apply these roots alone in an emergency, with a reason.", {
    default: [],
  }),
  apply_from: key(
    z.enum(["any_branch", "default_branch", "none"]),
    "Which branches may be applied, if any. Any branch may be planned.",
    { default: "any_branch" },
  ),
  require: key(
    oneOrMany(z.enum(["pr_approved", "pr_mergeable", "checks_passed"])),
    "What GitHub must say of the branch's pull request before an apply.",
    { default: [] },
  ),
  after: key(oneOrMany(dirGlob), "Promotion: roots in which the same change must be applied first.", ADDS_UP),
  after_workspace: key(
    oneOrMany(workspaceGlob),
    "Promotion: workspaces of the same folder in which the change must be applied first.",
    ADDS_UP,
  ),
  depends_on: key(oneOrMany(dirGlob), "Upstream roots, beyond those that the code shows.", { default: [] }),
  independent_of: key(oneOrMany(dirGlob), "Roots that are not upstream, although the code suggests it.", {
    default: [],
  }),
  engine: key(z.enum(ENGINES), "The program that plans and applies.", {
    defaultInWords: "opentofu where the repository says so, otherwise terraform",
    input: true,
  }),
  version: key(versionConstraint, "The engine's exact version, or a constraint.", {
    defaultInWords: "from version files, then required_version",
    input: true,
  }),
  workspaces: key(oneOrMany(workspace), "The root's workspaces, each created on first use.", {
    default: [],
    defaultInWords: "only the default workspace",
  }),
  terraform_workspace: key(
    workspaceTemplate,
    "The workspace that the engine selects. It may use {workspace} and {dirname}.",
    {
      defaultInWords: "{workspace}",
      input: true,
    },
  ),
  var_files: key(
    oneOrMany(text),
    "Variable files, relative to the root. They may use {workspace} and {dirname}.",
    { default: [], input: true },
  ),
  backend_config: key(
    z.union([settings, oneOrMany(text)]),
    "Backend settings by name, or files relative to the root. They may use {workspace} and {dirname}.",
    { default: [], input: true },
  ),
  inputs: key(
    oneOrMany(fileGlob),
    "More files, folders or globs that the root is made from. They count from the top of the repository, or from the root if they start with ./ or ../.",
    { defaultInWords: "those that the code names, or nearly any file if it runs programs", input: true },
  ),
  init_args: key(engineArguments, "Extra arguments for init, one in each item.", {
    default: [],
    input: true,
  }),
  plan_args: key(engineArguments, "Extra arguments for plan, one in each item.", {
    default: [],
    input: true,
  }),
  apply_args: key(engineArguments, "Extra arguments for apply, one in each item.", {
    default: [],
    input: true,
  }),
  env: key(variables, "Variables for the engine. ${NAME} is read on the worker and treated as a secret.", {
    default: {},
    merge: byName,
    input: true,
  }),
  plan_env: key(variables, "Variables for plans only, such as read-only credentials.", {
    default: {},
    merge: byName,
    input: true,
  }),
  apply_env: key(variables, "Variables for applies only.", { default: {}, merge: byName, input: true }),
  pool: key(poolName, "The pool of workers that runs these roots.", { default: DEFAULT_POOL, replans: true }),
  mounts: key(oneOrMany(text), "Paths on the worker that these roots can see inside the sandbox.", {
    default: [],
  }),
  allowed_providers: key(oneOrMany(text), "The only providers that may run.", {
    defaultInWords: "any",
    replans: true,
  }),
  plan_timeout_minutes: key(amount, "When a plan is interrupted.", { default: 30 }),
  apply_timeout_minutes: key(amount, "When an apply is interrupted.", { default: 180 }),
  checks: key(schemaOf(CHECKS), "Whether each check is off, warns, or blocks the apply.", {
    default: resolve(CHECKS, []),
    merge: byName,
    shared: stricter,
    replans: true,
  }),
  policies: key(
    oneOrMany(text),
    "conftest policies. A relative path is read from the default branch, an absolute one from the worker.",
    ADDS_UP,
  ),
  steps: STEPS_KEY,
  data_loss_types: key(
    oneOrMany(text),
    "More resource types, or globs, whose destruction loses data.",
    ADDS_UP,
  ),
  push_fixes: key(flag, "Whether tfchat may push its fixes to a branch.", { default: false }),
  push_reverts: key(flag, "Whether a revert may push its branch and open its pull request.", {
    default: false,
  }),
  platforms: key(
    oneOrMany(platform),
    "The platforms that /tf upgrade and /tf lint --fix record in lock files.",
    {
      default: [],
    },
  ),
  drift_channel: key(channel, "Where these roots' drift is reported.", {
    defaultInWords: "the schedule's channel",
  }),
  converge_apply: key(convergeMode, "Overrides converge.apply for these roots.", {
    default: "ask",
    defaultInWords: "converge.apply",
  }),
};

export const rootKeys = schemaOf(ROOT_KEYS);
