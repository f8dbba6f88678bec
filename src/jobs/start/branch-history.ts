// What git and GitHub know about whose work a branch is.
import type { RepoConfig } from "../../config/schema.ts";
import { hasLanded } from "../../git/landed.ts";
import { onDefaultBranch, type Source } from "../../runs/run.ts";
import { findBranchRecord } from "../../store/branches.ts";
import { findRun } from "../../store/runs.ts";
import { hasMerged } from "../holds/merged.ts";
import type { WorkerServices } from "../services.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "log" | "repositories" | "github">;

/** When the branch's last run was made, if its code has been merged since. */
export async function lastMergedRun(
  worker: Needs,
  repo: RepoConfig,
  source: Source,
): Promise<number | undefined> {
  if (onDefaultBranch(source)) return undefined;
  const record = await findBranchRecord(worker.store, { repo: repo.id, branch: source.branch });
  const run = record && (await findRun(worker.store, record.latestRun));
  if (!run?.source || run.source.base === source.base) return undefined;
  const { branch, head, base, pull } = run.source;
  const isStillOpen = pull !== undefined && pull.number === source.pull?.number;
  if (isStillOpen || !(await hasMerged(worker, repo, { branch, pull: pull?.number }, [head], source.base)))
    return undefined;
  // A branch that added nothing to the default branch had nothing to merge.
  const mirror = worker.repositories.mirror(repo);
  const wasEmpty = (await mirror.ensure([head, base])) && (await hasLanded(mirror, head, base));
  return wasEmpty ? undefined : run.createdAt;
}

/** A plan does not need GitHub. If an approver could be an author, the apply asks again. */
export async function authorsIfKnown(
  { config, github, log }: Needs,
  repo: RepoConfig,
  source: Source,
): Promise<string[] | undefined> {
  const slug = github?.slugOf(repo);
  if (!source.onGitHub || !slug || Object.keys(config.github_users).length === 0) return undefined;
  return github?.commitAuthors(slug, source).catch((error: unknown) => {
    log.warn({ repo: repo.name, err: error }, "could not look up the authors of the branch's commits");
    return undefined;
  });
}
