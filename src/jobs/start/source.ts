import type { RepoConfig } from "../../config/schema.ts";
import { hasLanded } from "../../git/landed.ts";
import type { PullRequest } from "../../github/github.ts";
import type { Request, Source } from "../../runs/run.ts";
import { findFirstCommits, saveFirstCommits } from "../../store/repositories.ts";
import { Refusal } from "../../support/errors.ts";
import { didYouMean } from "../../support/nearest.ts";
import { forkBranch } from "../repositories.ts";
import type { WorkerServices } from "../services.ts";

type Needs = Pick<WorkerServices, "store" | "log" | "repositories" | "github">;

/** Which commits a request means, as the remote has them now. */
export async function resolveSource(
  worker: Needs,
  repo: RepoConfig,
  request: Pick<Request, "branch" | "pull">,
): Promise<Source> {
  const mirror = worker.repositories.mirror(repo);
  const named = request.pull === undefined ? undefined : await namedPull(worker, repo, request.pull);
  const branch = named ? branchOf(named) : request.branch;
  const byName = branch === undefined ? undefined : { branch };
  const fetchedAt = Date.now();
  const [{ defaultBranch, base, head }, pull] = await Promise.all([
    mirror.fetch(named?.fork ? { pull: named.number } : byName),
    named ?? (branch === undefined ? undefined : pullOfBranch(worker, repo, branch)),
  ]);
  if (!head) {
    throw new Refusal(
      `${repo.name} has no branch ${branch}.${didYouMean(branch ?? "", await mirror.branches())} Push it if it is new.`,
    );
  }
  if (!(await findFirstCommits(worker.store, repo.id)))
    await saveFirstCommits(worker.store, repo.id, await mirror.firstCommits(base), base);
  const onDefault = branch === undefined || branch === defaultBranch;
  return {
    branch: branch ?? defaultBranch,
    defaultBranch,
    base,
    head,
    fetchedAt,
    onGitHub: !onDefault && worker.github?.slugOf(repo) !== undefined,
    pull: onDefault ? undefined : pull && pullSummary(pull),
  };
}

/** Merging such a branch gives the default branch's code, so any result would be taken for that of other code. */
export async function whyMerged(
  { repositories }: Needs,
  repo: RepoConfig,
  { branch, defaultBranch, base, head }: Source,
): Promise<string | undefined> {
  const mirror = repositories.mirror(repo);
  const merge = await mirror.merge(base, head);
  if (!("commit" in merge) || merge.commit === head) return undefined;
  const differ = async (from: string, to: string) => (await mirror.changedFiles(from, to)).length > 0;
  if ((await differ(base, merge.commit)) || !(await differ(base, head))) return undefined;
  // A branch that has taken its own work back adds nothing either, and its plan rolls that work back.
  if (!(await hasLanded(mirror, head, base))) return undefined;
  return (
    `${branch} (${head.slice(0, 7)}) is already part of ${defaultBranch}, the default branch. tfchat works on a branch merged onto the latest ${defaultBranch}, so this would undo nothing that came after it. ` +
    `To undo a run, use /tf revert RUN. To undo any other change, run git revert COMMIT on a new branch (git revert -m 1 COMMIT for a merge), push it, and plan that branch. For ${defaultBranch} as it is, leave out the branch.`
  );
}

export function pullSummary({ number, url, title, author, fork }: PullRequest): Source["pull"] {
  return { number, url, title, author, fork };
}

async function namedPull({ github }: Needs, repo: RepoConfig, number: number): Promise<PullRequest> {
  const slug = github?.slugOf(repo);
  if (!github || !slug) {
    throw new Refusal(
      `${repo.name} is not connected to GitHub, so #${number} cannot be looked up. Name the branch: ${repo.name}@BRANCH.`,
    );
  }
  const pull = await github.pull(slug, number);
  if (pull.state !== "open")
    throw new Refusal(`Pull request #${number} is ${pull.state}. Plan the default branch instead.`);
  if (pull.fork && !repo.allow_forks) {
    throw new Refusal(
      `Pull request #${number} comes from a fork, and planning would run its code. An operator can set allow_forks.`,
    );
  }
  return pull;
}

/** A plan does not need GitHub. Whatever does need the pull request asks again before the apply. */
async function pullOfBranch(
  { github, log }: Needs,
  repo: RepoConfig,
  branch: string,
): Promise<PullRequest | undefined> {
  const slug = github?.slugOf(repo);
  if (!slug) return undefined;
  return github?.openPullFor(slug, branch, repo.default_branch).catch((error: unknown) => {
    log.warn({ repo: repo.name, err: error }, "could not look up the branch's pull request");
    return undefined;
  });
}

export function branchOf(pull: PullRequest): string {
  return pull.fork ? forkBranch(pull.number) : pull.branch;
}
