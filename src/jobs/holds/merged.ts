import type { RepoConfig } from "../../config/schema.ts";
import { hasLanded } from "../../git/landed.ts";
import type { WorkerServices } from "../services.ts";

/** Whether one of a branch's `heads`, or its pull request, has reached `base`. False if that cannot be told. */
export async function hasMerged(
  worker: Pick<WorkerServices, "log" | "repositories" | "github">,
  repo: RepoConfig,
  work: { branch: string; pull?: number },
  heads: string[],
  base: string,
): Promise<boolean> {
  const mirror = worker.repositories.mirror(repo);
  for (const head of heads) {
    if ((await mirror.ensure([head, base])) && (await hasLanded(mirror, head, base))) return true;
  }
  const { github } = worker;
  const slug = github?.slugOf(repo);
  if (!github || !slug) return false;
  try {
    if (work.pull === undefined) return await github.hasMerged(slug, work.branch, heads, repo.default_branch);
    const [pull, { defaultBranch }] = await Promise.all([github.pull(slug, work.pull), mirror.fetch()]);
    return pull.state === "merged" && pull.baseBranch === defaultBranch;
  } catch (error) {
    worker.log.warn({ repo: repo.name, err: error }, "could not ask GitHub whether a branch was merged");
    return false;
  }
}
