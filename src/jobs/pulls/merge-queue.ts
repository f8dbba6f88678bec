// A merge queue waits for each required status on commits of its own, which nobody plans.
import type { RepoConfig } from "../../config/schema.ts";
import type { OwnContext } from "../../github/checks.ts";
import type { PullRequest } from "../../github/github.ts";
import { readMergeGroups, reportMergeGroups } from "../../github/merge-queue.ts";
import { commitStatuses } from "../../runs/commit-status.ts";
import { noteMergeQueue } from "../../store/branches.ts";
import { owe } from "../../store/owed-jobs.ts";
import type { Jobs } from "../../store/queues.ts";
import { repoOf } from "../../store/views.ts";
import type { WorkerServices } from "../services.ts";
import { branchOf } from "../start/source.ts";
import { readBranch } from "./branch-roots.ts";
import { untilCaughtUp } from "./look-again.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "log" | "github">;

/** False while GitHub does not list the group. */
export async function noticeMergeGroup(
  { store, github }: Needs,
  repo: RepoConfig,
  head: string,
): Promise<boolean> {
  const slug = github?.slugOf(repo);
  if (!github || !slug) return true;
  await noteMergeQueue(store, repo.id);
  const queue = await github.connection.call(slug, "read the merge queue", readMergeGroups);
  if (!queue.some((group) => group.head === head)) return false;
  await owe(store, "merge-queue", { repo: repo.id });
  return true;
}

/** One job for all groups of a repository. Of two at once, the one that had read earlier could write later. */
export function reportMergeQueue(worker: Needs, job: Jobs["merge-queue"]): Promise<void> {
  const { config, github } = worker;
  return untilCaughtUp(worker, "merge-queue", job, async () => {
    const repo = repoOf(config, job.repo);
    const slug = github?.slugOf(repo);
    return !github || !slug || reportMergeGroups(github, slug, (pull) => lostStatuses(worker, repo, pull));
  });
}

/** GitHub may show a status as passed only because the write that takes it back is held up. */
async function lostStatuses(worker: Needs, repo: RepoConfig, pull: PullRequest): Promise<OwnContext[]> {
  const branch = await readBranch(worker, repo, branchOf(pull));
  if (!branch) return [];
  return commitStatuses(branch.roots)
    .filter(({ state }) => state !== "success" || branch.run.source.head !== pull.head)
    .map(({ context }) => context);
}
