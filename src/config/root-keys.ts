import { z } from "zod";
import {
  amount,
  channel,
  count,
  dirGlob,
  engineArguments,
  flag,
  oneOrMany,
  person,
  poolName,
  settings,
  text,
  variables,
  versionConstraint,
} from "./values.ts";

export const convergeMode = z.enum(["ask", "safe", "always"]);

const checkLevel = z.enum(["off", "warn", "block"]);
const platform = z.string().regex(/^[a-z]+_[a-z\d]+$/, "must be a platform such as linux_amd64");
const workspace = z.string().regex(/^\w[\w.-]*$/, "may hold letters, digits, dots, - and _");

export const checks = z.strictObject({
  fmt: checkLevel.describe("Files that the engine's fmt would change. Default: warn."),
  validate: checkLevel.describe("The engine's validate. A successful plan counts as one. Default: block."),
  tflint: checkLevel.describe("tflint, with the config file on the default branch. Default: off."),
  lock_file: checkLevel.describe(
    "A provider lock file that is missing, or that init changes. Default: warn.",
  ),
  pinning: checkLevel.describe("External modules and providers without a pinned version. Default: warn."),
  conflict_markers: checkLevel.describe("Conflict markers left in the merged code. Default: block."),
  policies: checkLevel.describe("conftest over the plan, when policies are named. Default: block."),
});

/** Keys that a repository sets for all its roots, and a rule for some. Their defaults are in rules.ts. */
export const rootKeys = z
  .strictObject({
    planners: oneOrMany(person).describe(
      "Who may plan. Default: the workspace's own members in the repository's channels.",
    ),
    approvers: oneOrMany(person, 1).describe("Who may approve a plan."),
    approvals: count.describe("How many different approvers a plan needs. Default: 1."),
    destroy_approvals: count.describe(
      "How many approvers a plan needs if it destroys or replaces anything. Never fewer than approvals.",
    ),
    self_approval: flag.describe("Whether the requester's own approval counts. Default: false."),
    break_glass: oneOrMany(person).describe(
      "Who may apply these roots alone in an emergency, with a reason.",
    ),
    apply_from: z
      .enum(["any_branch", "default_branch"])
      .describe("Which branches may be applied. Any branch may be planned. Default: any_branch."),
    require: oneOrMany(z.enum(["pr_approved", "pr_mergeable", "checks_passed"])).describe(
      "What GitHub must say of the branch's pull request before an apply.",
    ),
    after: oneOrMany(dirGlob).describe("Promotion: roots in which the same change must be applied first."),
    depends_on: oneOrMany(dirGlob).describe("Upstream roots, beyond those that the code shows."),
    engine: z
      .enum(["terraform", "opentofu"])
      .describe("The program that plans and applies. Default: terraform."),
    version: versionConstraint.describe(
      "The engine's exact version, or a constraint. Default: from version files, then required_version.",
    ),
    workspaces: oneOrMany(workspace).describe(
      "The root's workspaces, each created on first use. Default: only the default workspace.",
    ),
    var_files: oneOrMany(text).describe(
      "Variable files, relative to the root. {workspace} stands for the workspace.",
    ),
    backend_config: z
      .union([settings, oneOrMany(text)])
      .describe(
        "Backend settings by name, or files relative to the root. {workspace} stands for the workspace.",
      ),
    init_args: engineArguments.describe("Extra arguments for init, one in each item."),
    plan_args: engineArguments.describe("Extra arguments for plan, one in each item."),
    apply_args: engineArguments.describe("Extra arguments for apply, one in each item."),
    env: variables.describe(
      "Variables for the engine. ${NAME} is read on the worker and treated as a secret.",
    ),
    plan_env: variables.describe("Variables for plans only, such as read-only credentials."),
    apply_env: variables.describe("Variables for applies only."),
    pool: poolName.describe("The pool of workers that runs these roots. Default: default."),
    mounts: oneOrMany(text).describe("Paths on the worker that these roots can see inside the sandbox."),
    allowed_providers: oneOrMany(text).describe("The only providers that may run. Default: any."),
    plan_timeout_minutes: amount.describe("When a plan is interrupted. Default: 30."),
    apply_timeout_minutes: amount.describe("When an apply is interrupted. Default: 180."),
    checks: checks.partial().describe("Whether each check is off, warns, or blocks the apply."),
    policies: oneOrMany(text).describe(
      "conftest policies. A relative path is read from the default branch, an absolute one from the worker.",
    ),
    data_loss_types: oneOrMany(text).describe("More resource types, or globs, whose destruction loses data."),
    push_fixes: flag.describe("Whether tfchat may push its fixes to a branch. Default: false."),
    platforms: oneOrMany(platform).describe("The platforms that /tf lint --fix records in lock files."),
    drift_channel: channel.describe("Where these roots' drift is reported. Default: the schedule's channel."),
    converge_apply: convergeMode.describe("Overrides converge.apply for these roots."),
  })
  .partial();
