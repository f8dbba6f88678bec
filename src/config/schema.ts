import { z } from "zod";
import type { Resolved } from "./key.ts";
import { convergeMode, type ROOT_KEYS, rootKeys, workspaceGlob } from "./root-keys.ts";
import {
  amount,
  amountOrZero,
  channel,
  count,
  cron,
  dirGlob,
  flag,
  oneOrMany,
  person,
  repoName,
  text,
  timeZone,
  user,
  webUrl,
} from "./values.ts";

const driftSchedule = z.strictObject({
  cron: cron.describe("When to check, as a cron expression."),
  timezone: timeZone.default("UTC").describe("The IANA time zone of the cron expression."),
  channel: channel.describe("Where the report goes."),
  match: oneOrMany(dirGlob, 1).default(["**"]).describe("The roots to check."),
  remind_hours: amount.default(168).describe("How often drift that persists is reported again."),
});

const converge = z.strictObject({
  channel: channel.describe("Where the card goes."),
  apply: convergeMode
    .default("ask")
    .describe(
      "ask waits for approval; safe applies harmless plans; always applies all that no check blocks.",
    ),
  poll_seconds: amount.default(60).describe("How often the remote is asked for the default branch's head."),
});

const autoplan = z
  .strictObject({
    channel: channel.describe("Where the plans go. Default: the repository's first channel."),
    authors: oneOrMany(text).describe("Plan only the pull requests of these GitHub logins."),
    ignore_authors: oneOrMany(text).describe("Never plan the pull requests of these GitHub logins."),
  })
  .partial();

const roots = z.strictObject({
  add: oneOrMany(dirGlob).default([]).describe("Directories that are roots although they were not found."),
  ignore: oneOrMany(dirGlob).default([]).describe("Directories that are never roots."),
});

const rule = rootKeys.extend({
  match: oneOrMany(dirGlob, 1).describe("The root directories, or globs, that this rule is for."),
  workspace: oneOrMany(workspaceGlob, 1)
    .optional()
    .describe("The workspaces, or globs, that this rule is for. Default: all."),
});

export const repoSchema = rootKeys.extend({
  url: text.describe("Any git URL, or a local path relative to this file."),
  github: z
    .string()
    .regex(/^[\w.-]+\/[\w.-]+$/, "must be owner/name")
    .optional()
    .describe("The repository on GitHub, as owner/name. Default: read from url."),
  default_branch: text
    .optional()
    .describe("The branch that plans are merged onto. Default: the remote's HEAD."),
  trusted_urls: oneOrMany(text.regex(/^[^*]*$/, "must be a URL or the start of one, without *"))
    .default([])
    .describe(
      "Submodule and Git LFS URLs, or prefixes of them, that a branch may reach with the worker's credentials.",
    ),
  channels: oneOrMany(channel, 1).describe("The Slack channels in which this repository may be used."),
  approvers: oneOrMany(person, 1).describe("Who may approve a plan."),
  notify: oneOrMany(person).default([]).describe("Who is mentioned when a converge run fails."),
  roots: roots.prefault({}).describe("Corrections to the roots that tfchat finds by itself."),
  parallel_roots: count.default(4).describe("How many roots of one run are worked on at once."),
  rules: oneOrMany(rule).default([]).describe("Settings for some of the roots. Later rules win."),
  drift: oneOrMany(driftSchedule).default([]).describe("Schedules of drift reports."),
  converge: converge.optional().describe("Plan every root whenever the default branch moves."),
  autoplan: z
    .union([flag, autoplan])
    .default(false)
    .describe("Plan pull requests as they are opened and updated."),
  allow_forks: flag
    .default(false)
    .describe("Whether pull requests from forks may be planned, which runs their code."),
  merge_after_apply: flag
    .default(false)
    .describe("Merge the pull request once every affected root is applied."),
  merge_method: z
    .enum(["merge", "squash", "rebase"])
    .default("merge")
    .describe("How merge_after_apply merges."),
});

const limits = z.strictObject({
  command_length: count.default(4000).describe("The longest command, in characters."),
  roots_per_run: count.default(2500).describe("The most roots in one run."),
  queued_runs_per_user: count.default(250).describe("The most runs that one person may have queued."),
  plan_megabytes: amount.default(200).describe("The largest plan."),
  output_megabytes: amount.default(100).describe("The most output from one engine command."),
  min_free_megabytes: amountOrZero.default(500).describe("With less free disk space, new jobs are refused."),
  work_folders: count.default(30).describe("How many idle work folders a worker keeps."),
  unused_days: amount
    .default(14)
    .describe("How long a worker keeps work folders and providers that nothing uses."),
  run_days: amount.default(30).describe("How long finished runs are kept. The audit log outlives them."),
});

const concurrency = z.strictObject({
  plans: count.default(2).describe("How many plans one worker runs at once."),
  applies: count.default(4).describe("How many applies one worker runs at once."),
});

const engineMirrors = z
  .strictObject({
    terraform: webUrl.describe("A mirror of Terraform's release site."),
    opentofu: webUrl.describe("A mirror of OpenTofu's release site."),
  })
  .partial();

export const configSchema = z.strictObject({
  admins: oneOrMany(person)
    .optional()
    .describe("Who may release other people's holds and locks. Default: each repository's approvers."),
  break_glass: oneOrMany(person)
    .default([])
    .describe("Who may apply any root alone in an emergency, with a reason."),
  slack_teams: oneOrMany(z.string().regex(/^[TE][A-Z0-9]+$/, "must be a Slack workspace ID (T…)"))
    .default([])
    .describe(
      "Workspaces or organisations whose members count as the bot's own, besides its own organisation.",
    ),
  github_users: z
    .record(z.string(), user)
    .default({})
    .describe(
      "Slack user IDs by GitHub login, so that the authors of a pull request or its commits cannot approve it.",
    ),
  isolation: z
    .enum(["auto", "bubblewrap", "none"])
    .default("bubblewrap")
    .describe(
      "With bubblewrap, a worker starts only if it can run the engine in a sandbox. none does without, and auto does without where there is none.",
    ),
  mounts: oneOrMany(text)
    .default([])
    .describe("Paths on the worker that every root can see inside the sandbox."),
  engine_mirrors: engineMirrors.default({}).describe("Where missing engine versions are downloaded from."),
  concurrency: concurrency.prefault({}).describe("How much one worker does at once."),
  plan_expiry_hours: amount.default(24).describe("How long a saved plan can be approved and applied."),
  hold_reminder_hours: amount
    .default(24)
    .describe("How long a branch holds a root before its holder is reminded."),
  shutdown_grace_seconds: amountOrZero
    .default(600)
    .describe("How long applies may go on after SIGTERM before they are interrupted."),
  lease_seconds: amount.default(30).describe("How soon a dead worker is noticed."),
  sweep_seconds: amount.default(10).describe("How often unfinished work is queued again."),
  limits: limits.prefault({}).describe("Limits on size and on what is kept."),
  repos: z.record(repoName, repoSchema).describe("The repositories, each under the name that people type."),
});

export type RootKeys = z.output<typeof rootKeys>;
export type CheckLevels = Resolved<typeof ROOT_KEYS>["checks"];
export type DriftSchedule = z.output<typeof driftSchedule>;
export type Limits = z.output<typeof limits>;
export type RepoConfig = z.output<typeof repoSchema> & {
  /** Its key in tfchat.yml, which people type and read. */
  name: string;
  /** What stored data calls it: its first name, which a new key or URL does not change. */
  id: string;
  /** A hash of its URL as written, without any login. */
  origin: string;
};
export type Config = Omit<z.output<typeof configSchema>, "repos"> & {
  /** By `id`. */
  repos: Record<string, RepoConfig>;
  file: { path: string; text: string };
  /** Equal on two machines whose files mean the same, apart from the keys that describe one machine. */
  digest: string;
};
