import type { Octokit } from "@octokit/rest";
import type { Repo } from "./connection.ts";
import type { PullRequest } from "./pull-request.ts";
import { undefinedIfMissing } from "./unavailable.ts";

/** Logins with write access, by their last verdict. */
export interface Reviews {
  approved: string[];
  /** Approved an earlier commit. */
  stale: string[];
  /** As on GitHub, a request for changes outlasts a push. */
  changesRequested: string[];
}

const VERDICTS = new Set(["APPROVED", "CHANGES_REQUESTED", "DISMISSED"]);

export async function readReviews(octokit: Octokit, repo: Repo, pull: PullRequest): Promise<Reviews> {
  const query = { ...repo, pull_number: pull.number, per_page: 100 };
  const all = await octokit.paginate(octokit.rest.pulls.listReviews, query);
  const last = new Map(all.filter(({ state }) => VERDICTS.has(state)).map((one) => [one.user?.login, one]));
  const reviews: Reviews = { approved: [], stale: [], changesRequested: [] };
  for (const [login, { state, commit_id }] of last) {
    if (!login || login === pull.author || state === "DISMISSED") continue;
    if (!(await mayWrite(octokit, repo, login))) continue;
    if (state === "CHANGES_REQUESTED") reviews.changesRequested.push(login);
    else reviews[commit_id === pull.head ? "approved" : "stale"].push(login);
  }
  return reviews;
}

/** Anyone who can see a repository can review in it. */
async function mayWrite(octokit: Octokit, repo: Repo, username: string): Promise<boolean> {
  const level = await octokit.rest.repos
    .getCollaboratorPermissionLevel({ ...repo, username })
    .catch(undefinedIfMissing);
  return level?.data.permission === "admin" || level?.data.permission === "write";
}
