import { unmetRequirements } from "../github/requirements.ts";
import { currentApprovals } from "../runs/approvals.ts";
import type { RunRoot } from "../runs/root.ts";
import { onDefaultBranch, sourceOf, type Run } from "../runs/run.ts";
import { readRun, saveRun } from "../store/runs.ts";
import { repoOf, viewOf } from "../store/views.ts";
import { messageOf, Refusal } from "../support/errors.ts";
import type { WorkerServices } from "./services.ts";
import { pullSummary } from "./source.ts";

/** Its own requirements, and those of every root that shares its state. */
async function requiredOf({ store, config }: WorkerServices, run: Run, root: RunRoot) {
  const { standing } = await viewOf(store.reader(), config, run, root);
  return [...new Set(standing.rules.flatMap((rules) => rules.require))];
}

/** What GitHub still lacks for this root. Code on the default branch has been through its pull request. */
export async function pullRequirements(worker: WorkerServices, run: Run, root: RunRoot): Promise<string[]> {
  const require = await requiredOf(worker, run, root);
  if (require.length === 0 || onDefaultBranch(run.source)) return [];
  const { pull, head, defaultBranch } = sourceOf(run);
  return unmetRequirements(worker.github, {
    slug: repoOf(worker.config, run.repo).github,
    pull: pull?.number,
    head,
    require,
    defaultBranch,
  });
}

/** Looks again for a pull request that was opened, or that GitHub could not name, after the run began. */
export async function withLatestPull(worker: WorkerServices, run: Run, root: RunRoot): Promise<Run> {
  const { github, config, store } = worker;
  const source = sourceOf(run);
  const slug = repoOf(config, run.repo).github;
  const authors = Object.values(config.github_users);
  const matters =
    (await requiredOf(worker, run, root)).length > 0 ||
    currentApprovals(root).some(({ by }) => authors.includes(by));
  if (source.pull || !source.onGitHub || !github || !slug || !matters) return run;

  const pull = await github.openPullFor(slug, source.branch, source.defaultBranch).catch((error: unknown) => {
    throw new Refusal(`The branch's pull request could not be checked: ${messageOf(error)}`);
  });
  if (!pull) return run;
  return store.transact(async (tx) => {
    const next = { ...(await readRun(tx, run.id)), source: { ...source, pull: pullSummary(pull) } };
    saveRun(tx, next);
    return next;
  });
}
