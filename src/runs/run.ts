import { z } from "zod";
import { editRequestSchema, editSchema, revertSchema } from "./edits.ts";
import { stateEditSchema } from "../review/state-edit.ts";
import { rootNameSchema } from "./names.ts";
import { operationOf, OPERATIONS, type OperationName } from "./operations.ts";
import { phraseSchema, runLinkSchema } from "./phrase.ts";
import { driftEntrySchema } from "./root-record.ts";
import { unclaimedSchema } from "./unclaimed.ts";

const requestSchema = z.object({
  branch: z.string().optional(),
  pull: z.number().optional(),
  dirs: z.array(z.string()),
  all: z.boolean(),
  workspace: z.string().optional(),
  /** Exact roots, when a button asks for what an earlier run named. */
  roots: z.array(rootNameSchema).optional(),
  targets: z.array(z.string()),
  replace: z.array(z.string()),
  destroy: z.boolean(),
  stateEdit: stateEditSchema.optional(),
  refreshOnly: z.boolean().optional(),
  fix: z.boolean().optional(),
  reason: z.string().optional(),
  /** A commit to write first. Once that is pushed, the request is for a plain plan of its branch. */
  edit: editRequestSchema.optional(),
});
export type Request = z.output<typeof requestSchema>;

const sourceSchema = z.object({
  branch: z.string(),
  defaultBranch: z.string(),
  head: z.string(),
  base: z.string(),
  fetchedAt: z.number(),
  /** The head is a commit that tfchat wrote on top of the branch, and that the remote does not have. */
  unpushed: z.boolean().optional(),
  /** Whether statuses and comments go to GitHub. */
  onGitHub: z.boolean(),
  pull: z
    .object({
      number: z.number(),
      url: z.string(),
      title: z.string().optional(),
      author: z.string(),
      fork: z.boolean(),
    })
    .optional(),
  /** The GitHub logins behind the branch's commits. Absent until GitHub has been asked and has answered. */
  commitAuthors: z.array(z.string()).optional(),
});
export type Source = z.output<typeof sourceSchema>;

/** One request and its Slack thread. Its roots are stored apart, so that they change independently. */
export const runSchema = z.object({
  id: z.string(),
  operation: z.enum(Object.keys(OPERATIONS) as OperationName[]),
  trigger: z.enum(["person", "pull request", "schedule", "merge"]),
  createdAt: z.number(),
  /** The ID of a repository, here and wherever else `repo` is stored. */
  repo: z.string(),
  channel: z.string(),
  /** The existing thread in which the run was asked for. */
  thread: z.string().optional(),
  link: z.string().optional(),
  requester: z.string().optional(),
  responseUrl: z.string().optional(),
  request: requestSchema,
  /** The drift schedule that made the run. */
  schedule: z.string().optional(),
  /** The card whose Re-plan made the run. */
  replans: z.object({ run: z.string(), index: z.number().optional() }).optional(),
  /** The runs that have planned this one again, each with the indexes of those roots. */
  replacedBy: z.array(runLinkSchema.extend({ roots: z.array(z.number()) })).optional(),
  /** The runs whose cards link to this one. */
  replaces: z.array(z.string()).optional(),
  /** Converge made its present plans because a freeze had ended, so it asks before it applies any. */
  afterFreeze: z.boolean().optional(),
  /** When converge last saw the earlier head. The merge may be from any time since, and so from a freeze. */
  mergedAfter: z.number().optional(),
  edit: editSchema(sourceSchema).optional(),
  /** Set if its head is a commit that tfchat made to revert a run. */
  revert: revertSchema.pick({ of: true, caution: true }).optional(),
  startAttempts: z.number(),
  source: sourceSchema.optional(),
  rootCount: z.number(),
  orphanedRoots: z.array(z.object({ dir: z.string(), state: z.string() })),
  unclaimed: unclaimedSchema.optional(),
  /** Why the run ended before it had roots. */
  refusal: phraseSchema.optional(),
  /** Set when that was because a person cancelled it. */
  cancelledBy: z.string().optional(),
  /** Set once the step that follows the last root of a drift or lint run is done. */
  conclusion: z
    .object({ drift: z.array(driftEntrySchema).optional(), text: phraseSchema.optional() })
    .optional(),
});
export type Run = z.output<typeof runSchema>;

/** One that has its commits. Only such a run has roots. */
export type StartedRun = Run & { source: Source };

export function onDefaultBranch(source: Source | undefined): boolean {
  return source !== undefined && !source.unpushed && source.branch === source.defaultBranch;
}

/** The run's repository and branch, as a command names them. */
export function targetOf({ request, source }: Run, repoName: string): string {
  const branch = source?.branch ?? request.branch;
  if (request.pull !== undefined && (!source || source.pull?.fork)) return `${repoName}#${request.pull}`;
  return branch ? `${repoName}@${branch}` : repoName;
}

export function isStarted(run: Run): run is StartedRun {
  return run.source !== undefined;
}

export function isStarting(run: Run): boolean {
  return !run.source && !run.refusal;
}

/** Its commit is being written or pushed. */
export function isEditing(run: Run): boolean {
  return isStarting(run) && (run.edit?.stage === "writing" || run.edit?.stage === "pushing");
}

export function isPickedByChange(run: Run): boolean {
  const { request, source } = run;
  const chosen = request.dirs.length > 0 || request.roots !== undefined || request.all;
  return operationOf(run).followsBranch && !chosen && !onDefaultBranch(source);
}
