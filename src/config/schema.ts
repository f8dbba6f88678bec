import { z } from "zod";

const person = z.string().regex(/^[UWS][A-Z0-9]+$/, "must be a Slack user ID (U…, W…) or user-group ID (S…)");
const user = z.string().regex(/^[UW][A-Z0-9]+$/, "must be a Slack user ID (U…, W…)");
const channel = z.string().regex(/^[CGD][A-Z0-9]+$/, "must be a Slack channel ID (C…), not a name");
const text = z.string().min(1);
const count = z.int().min(1);
const amount = z.number().positive();
const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const variables = z.record(z.string(), scalar);
const checkLevel = z.enum(["off", "warn", "block"]);
const convergeMode = z.enum(["ask", "safe", "always"]);

function oneOrMany<T extends z.ZodType>(item: T) {
  return z.preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(item));
}

const checks = z.strictObject({
  fmt: checkLevel,
  validate: checkLevel,
  tflint: checkLevel,
  lock_file: checkLevel,
  pinning: checkLevel,
  conflict_markers: checkLevel,
  policies: checkLevel,
});

/** Keys that a repository sets for all its roots, and a rule for some. */
const rootKeys = z
  .strictObject({
    planners: oneOrMany(person),
    approvers: oneOrMany(person),
    approvals: count,
    destroy_approvals: count,
    self_approval: z.boolean(),
    break_glass: oneOrMany(person),
    apply_from: z.enum(["any_branch", "default_branch"]),
    require: oneOrMany(z.enum(["pr_approved", "pr_mergeable", "checks_passed"])),
    after: oneOrMany(text),
    depends_on: oneOrMany(text),
    engine: z.enum(["terraform", "opentofu"]),
    version: text,
    workspaces: oneOrMany(text),
    var_files: oneOrMany(text),
    backend_config: z.union([variables, oneOrMany(text)]),
    init_args: oneOrMany(text),
    plan_args: oneOrMany(text),
    apply_args: oneOrMany(text),
    env: variables,
    plan_env: variables,
    apply_env: variables,
    pool: z.string().regex(/^[\w-]+$/, "may hold letters, digits, - and _"),
    mounts: oneOrMany(text),
    allowed_providers: oneOrMany(text),
    plan_timeout_minutes: amount,
    apply_timeout_minutes: amount,
    checks: checks.partial(),
    policies: oneOrMany(text),
    data_loss_types: oneOrMany(text),
    push_fixes: z.boolean(),
    platforms: oneOrMany(text),
    drift_channel: channel,
    converge_apply: convergeMode,
  })
  .partial();

const driftSchedule = z.strictObject({
  cron: text,
  timezone: text.default("UTC"),
  channel,
  match: oneOrMany(text).default(["**"]),
  remind_hours: amount.default(168),
});

const repo = rootKeys.extend({
  url: text,
  github: z
    .string()
    .regex(/^[\w.-]+\/[\w.-]+$/, "must be owner/name")
    .optional(),
  default_branch: text.optional(),
  channels: oneOrMany(channel),
  approvers: oneOrMany(person),
  notify: oneOrMany(person).default([]),
  roots: z
    .strictObject({ add: oneOrMany(text).default([]), ignore: oneOrMany(text).default([]) })
    .prefault({}),
  parallel_roots: count.default(4),
  rules: z.array(rootKeys.extend({ match: oneOrMany(text) })).default([]),
  drift: oneOrMany(driftSchedule).default([]),
  converge: z
    .strictObject({ channel, apply: convergeMode.default("ask"), poll_seconds: amount.default(60) })
    .optional(),
  autoplan: z
    .union([
      z.boolean(),
      z.strictObject({ channel, authors: oneOrMany(text), ignore_authors: oneOrMany(text) }).partial(),
    ])
    .default(false),
  allow_forks: z.boolean().default(false),
  merge_after_apply: z.boolean().default(false),
  merge_method: z.enum(["merge", "squash", "rebase"]).default("merge"),
});

const limits = z.strictObject({
  command_length: count.default(4000),
  roots_per_run: count.default(1000),
  queued_runs_per_user: count.default(250),
  plan_megabytes: amount.default(200),
  output_megabytes: amount.default(100),
  min_free_megabytes: z.number().min(0).default(500),
  work_folders: count.default(30),
  unused_days: amount.default(14),
  run_days: amount.default(30),
});

export const configSchema = z.strictObject({
  admins: oneOrMany(person).optional(),
  break_glass: oneOrMany(person).default([]),
  github_users: z.record(z.string(), user).default({}),
  isolation: z.enum(["auto", "bubblewrap", "none"]).default("auto"),
  mounts: oneOrMany(text).default([]),
  engine_mirrors: z.strictObject({ terraform: z.url(), opentofu: z.url() }).partial().default({}),
  concurrency: z.strictObject({ plans: count.default(2), applies: count.default(4) }).prefault({}),
  plan_expiry_hours: amount.default(24),
  hold_reminder_hours: amount.default(24),
  shutdown_grace_seconds: z.number().min(0).default(600),
  lease_seconds: amount.default(30),
  sweep_seconds: amount.default(10),
  limits: limits.prefault({}),
  repos: z.record(z.string(), repo),
});

export type RootKeys = z.output<typeof rootKeys>;
export type CheckLevels = z.output<typeof checks>;
export type DriftSchedule = z.output<typeof driftSchedule>;
export type Limits = z.output<typeof limits>;
/** `name` is the repository's key in tfchat.yml. */
export type RepoConfig = z.output<typeof repo> & { name: string };
export type Config = Omit<z.output<typeof configSchema>, "repos"> & { repos: Record<string, RepoConfig> };
