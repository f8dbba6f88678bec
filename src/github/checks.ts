import type { Octokit } from "@octokit/rest";
import type { Repo } from "./connection.ts";

const OWN_CONTEXTS = ["tfchat/plan", "tfchat/apply"] as const;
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
  const query = { ...repo, ref: sha, per_page: 100 };
  const [statuses, runs] = await Promise.all([
    octokit.paginate(octokit.rest.repos.listCommitStatusesForRef, query),
    octokit.paginate(octokit.rest.checks.listForRef, { ...query, filter: "latest" }),
  ]);
  // Statuses come newest first, with their whole history.
  const latest = new Map(statuses.toReversed().map(({ context, state }) => [context, state]));
  // A workflow that starts again leaves its cancelled run behind. A failure stays: two workflows may share a job name.
  const current = runs.filter(
    (run) =>
      run.conclusion !== "cancelled" ||
      !runs.some((later) => later.id > run.id && later.name === run.name && later.app?.id === run.app?.id),
  );
  return [
    ...Array.from(latest, ([name, state]) => check(name, state)),
    ...current.map((run) => check(run.name, run.conclusion ?? "pending")),
  ];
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
