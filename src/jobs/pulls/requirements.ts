import { unmetRequirements } from "../../github/requirements.ts";
import { requirementsOf } from "../../runs/policy-context.ts";
import { currentApprovals, type RunRoot } from "../../runs/root.ts";
import { onDefaultBranch, type StartedRun } from "../../runs/run.ts";
import { readRun, saveRun } from "../../store/runs.ts";
import { repoOf, viewOf } from "../../store/views.ts";
import { messageOf, Refusal } from "../../support/errors.ts";
import type { WorkerServices } from "../services.ts";
import { pullSummary } from "../start/source.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "github">;

/** Its own requirements, and those of every root that shares its state. */
async function requiredOf({ store, config }: Needs, run: StartedRun, root: RunRoot) {
  return requirementsOf(await viewOf(store.reader(), config, run, root));
}

/** For the roots of one job to share, or each webhook would ask GitHub the same for every root. */
export type Answers = Map<string, string[]>;

/** What GitHub still lacks for this root. Code on the default branch has been through its pull request. */
export async function pullRequirements(
  worker: Needs,
  run: StartedRun,
  root: RunRoot,
  answers?: Answers,
): Promise<string[]> {
  const require = await requiredOf(worker, run, root);
  if (require.length === 0 || onDefaultBranch(run.source)) return [];
  const { pull, head, defaultBranch } = run.source;
  const wanted = {
    slug: worker.github?.slugOf(repoOf(worker.config, run.repo)),
    pull: pull?.number,
    head,
    require,
    defaultBranch,
  };
  const question = JSON.stringify(wanted);
  const unmet = answers?.get(question) ?? (await unmetRequirements(worker.github, wanted));
  answers?.set(question, unmet);
  return unmet;
}

/** Asks again for what GitHub could not say when the run began: a pull request opened since, and the authors. */
export async function withLatestPull(worker: Needs, run: StartedRun, root: RunRoot): Promise<StartedRun> {
  const { github, config, store } = worker;
  const { source } = run;
  const slug = github?.slugOf(repoOf(config, run.repo));
  if (!source.onGitHub || !github || !slug) return run;
  const mapped = Object.values(config.github_users);
  const mayBeAuthor = currentApprovals(root).some(({ by }) => mapped.includes(by));
  const unchecked = (what: string) => (error: unknown) => {
    throw new Refusal(`${what} could not be checked: ${messageOf(error)}`);
  };

  let { pull, commitAuthors } = source;
  if (!pull && (mayBeAuthor || (await requiredOf(worker, run, root)).length > 0)) {
    const found = await github
      .openPullFor(slug, source.branch, source.defaultBranch)
      .catch(unchecked("The branch's pull request"));
    pull = found && pullSummary(found);
  }
  if (!commitAuthors && mayBeAuthor) {
    commitAuthors = await github
      .commitAuthors(slug, source)
      .catch(unchecked("The authors of the branch's commits"));
  }
  if (pull === source.pull && commitAuthors === source.commitAuthors) return run;
  return store.transact(async (tx) => {
    const current = await readRun(tx, run.id);
    const next = { ...current, source: { ...source, ...current.source, pull, commitAuthors } };
    saveRun(tx, next);
    return next;
  });
}
