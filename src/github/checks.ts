import type { Octokit } from "@octokit/rest";
import type { Repo } from "./connection.ts";
import { statusOf, undefinedIfMissing } from "./unavailable.ts";

export const OWN_CONTEXTS = ["tfchat/plan", "tfchat/apply"] as const;
export type OwnContext = (typeof OWN_CONTEXTS)[number];

/** A commit status or a check run: GitHub lists them apart, and branch protection treats them alike. */
export interface Check {
  name: string;
  state: "passed" | "pending" | "failed";
}

const PASSING = new Set(["success", "neutral", "skipped"]);
const MOST_NAMED = 5;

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

/** The newest run of each check. "latest" holds only within a suite, and each start of a workflow makes a new one. */
async function readRuns(octokit: Octokit, repo: Repo, sha: string): Promise<Check[]> {
  const query = { ...repo, ref: sha, per_page: 100, filter: "latest" as const };
  const runs = (await octokit.paginate(octokit.rest.checks.listForRef, query)).toSorted(
    (a, b) => Number(a.id) - Number(b.id),
  );
  const jobs = runs.filter(({ app }) => app?.slug === "github-actions").map(({ name }) => name);
  const workflows =
    new Set(jobs).size < jobs.length ? await readWorkflows(octokit, repo, sha).catch(ifForbidden) : undefined;
  const newest = new Map(
    runs.map((run) => [
      JSON.stringify([run.app?.id, workflows?.get(Number(run.check_suite?.id)), run.name]),
      run,
    ]),
  );
  return Array.from(newest.values(), (run) => check(run.name, run.conclusion ?? "pending"));
}

/** By check suite, its workflow and what started it. Two workflows may each have a job of one name. */
export async function readWorkflows(octokit: Octokit, repo: Repo, sha: string) {
  const query = { ...repo, head_sha: sha, per_page: 100 };
  const runs = await octokit.paginate(octokit.rest.actions.listWorkflowRunsForRepo, query);
  return new Map(runs.map((run) => [Number(run.check_suite_id), `${run.workflow_id} ${run.event}`]));
}

/** Without the Actions permission, a check is known by its name alone, as in branch protection. */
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
  const sentence = (state: Check["state"], opening: string) => {
    const names = checks
      .filter((one) => one.state === state && !isOwnContext(one.name))
      .map(({ name }) => name);
    const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
    return names.length === 0 ? [] : [`${opening}: ${names.slice(0, MOST_NAMED).join(", ")}${more}.`];
  };
  return [...sentence("failed", "Checks failed"), ...sentence("pending", "Checks have not finished")];
}
