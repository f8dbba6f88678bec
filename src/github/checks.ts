import type { Octokit } from "@octokit/rest";
import type { Repo } from "./connection.ts";
import { statusOf, undefinedIfMissing } from "./unavailable.ts";

export const OWN_CONTEXTS = ["tfchat/plan", "tfchat/apply"] as const;
export type OwnContext = (typeof OWN_CONTEXTS)[number];

/** A commit status or a check run: GitHub lists them apart, and branch protection treats them alike. */
export interface Check {
  name: string;
  state: "passed" | "pending" | "failed";
  /** A newer job has its name, and may or may not be of its workflow. */
  mayBeOutdated?: boolean;
}

const PASSING = new Set(["success", "neutral", "skipped"]);
const MOST_NAMED = 5;
const MAY_BE_OUTDATED =
  "A newer job of the same name may be another workflow's. Re-run the older one, or give tfchat's token or App the Actions permission (read).";

export function isOwnContext(name: string): boolean {
  return OWN_CONTEXTS.some((context) => context === name);
}

export async function readChecks(octokit: Octokit, repo: Repo, sha: string): Promise<Check[]> {
  const both = await Promise.all([readStatuses(octokit, repo, sha), readRuns(octokit, repo, sha)]);
  return both.flat();
}

export async function readStatuses(octokit: Octokit, repo: Repo, sha: string): Promise<Check[]> {
  const query = { ...repo, ref: sha, per_page: 100 };
  const statuses = await octokit.paginate(octokit.rest.repos.listCommitStatusesForRef, query);
  // Statuses come newest first, with their whole history.
  const latest = new Map(statuses.toReversed().map(({ context, state }) => [context, state]));
  return Array.from(latest, ([name, state]) => check(name, state));
}

/**
 * The newest run of each check. GitHub's "latest" holds only within a suite: a re-run stays in its suite, and each
 * start of a workflow makes a new one. So a job whose workflow is unknown is replaced only from its own suite.
 */
async function readRuns(octokit: Octokit, repo: Repo, sha: string): Promise<Check[]> {
  const query = { ...repo, ref: sha, per_page: 100, filter: "latest" as const };
  const runs = (await octokit.paginate(octokit.rest.checks.listForRef, query)).toSorted(
    (a, b) => Number(a.id) - Number(b.id),
  );
  const jobs = runs.filter(({ app }) => app?.slug === "github-actions");
  const lastJobs = new Map(jobs.map((job) => [job.name, job]));
  const workflows =
    lastJobs.size < jobs.length ? await readWorkflows(octokit, repo, sha).catch(ifForbidden) : undefined;
  const newest = new Map<string, Check>();
  for (const run of runs) {
    const suite = Number(run.check_suite?.id);
    const isUnplaced = jobs.includes(run) && !workflows?.has(suite);
    const key = JSON.stringify([run.app?.id, isUnplaced ? suite : workflows?.get(suite), run.name]);
    // A workflow that a label starts again often skips its jobs, which mends nothing.
    if (run.conclusion === "skipped" && newest.get(key)?.state === "failed") continue;
    const mayBeOutdated = isUnplaced && lastJobs.get(run.name) !== run;
    newest.set(key, { ...check(run.name, run.conclusion ?? "pending"), mayBeOutdated });
  }
  return [...newest.values()];
}

/** By check suite, its workflow and what started it. Two workflows may each have a job of one name. */
export async function readWorkflows(octokit: Octokit, repo: Repo, sha: string) {
  const query = { ...repo, head_sha: sha, per_page: 100 };
  const runs = await octokit.paginate(octokit.rest.actions.listWorkflowRunsForRepo, query);
  return new Map(runs.map((run) => [Number(run.check_suite_id), `${run.workflow_id} ${run.event}`]));
}

/** The Actions permission is optional. */
function ifForbidden(error: unknown): undefined {
  return statusOf(error) === 403 ? undefined : undefinedIfMissing(error);
}

function check(name: string, result: string): Check {
  if (result === "pending") return { name, state: "pending" };
  return { name, state: PASSING.has(result) ? "passed" : "failed" };
}

/** Adds the required checks that have not reported yet, as pending. */
export function withRequired(checks: Check[], required: string[]): Check[] {
  const silent = required.filter((name) => !checks.some((reported) => reported.name === name));
  return [...checks, ...silent.map((name) => check(name, "pending"))];
}

/** Sentences about others' checks that have not passed. */
export function checkProblems(checks: Check[]): string[] {
  const open = checks.filter(({ state, name }) => state !== "passed" && !isOwnContext(name));
  const sentence = (state: Check["state"], opening: string) => {
    const names = [...new Set(open.filter((one) => one.state === state).map(({ name }) => name))];
    const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
    return names.length === 0 ? [] : [`${opening}: ${names.slice(0, MOST_NAMED).join(", ")}${more}.`];
  };
  return [
    ...sentence("failed", "Checks failed"),
    ...sentence("pending", "Checks have not finished"),
    ...(open.some((one) => one.state === "failed" && one.mayBeOutdated) ? [MAY_BE_OUTDATED] : []),
  ];
}
