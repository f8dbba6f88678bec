import type { RepoConfig } from "../../config/schema.ts";
import type { PullRequest } from "../../github/github.ts";
import { newRun } from "../../requests/start.ts";
import { operationOf } from "../../runs/operations.ts";
import { code, person, say } from "../../runs/phrase.ts";
import { withNote } from "../../runs/root.ts";
import { isStarted } from "../../runs/run.ts";
import { staleness } from "../../runs/staleness.ts";
import { isStoppable, isWaiting, stop } from "../../runs/transitions.ts";
import { addAutoplan, isAutoplanned } from "../../store/automatic-runs.ts";
import type { Jobs } from "../../store/queues.ts";
import { unfinishedRuns } from "../../store/run-lists.ts";
import { changeRoot, readRoots } from "../../store/runs.ts";
import { heldStates } from "../../store/states.ts";
import { repoOf } from "../../store/views.ts";
import { hashOf } from "../../support/hash.ts";
import { HOUR_MS } from "../../support/time.ts";
import type { WorkerServices } from "../services.ts";
import { branchOf } from "../start/source.ts";
import { untilCaughtUp } from "./look-again.ts";
import { pullRequirements, withLatestPull, type Answers } from "./requirements.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "log" | "repositories" | "github">;

/** Marks a branch's waiting plans stale if it has moved, and otherwise refreshes what GitHub still requires. */
export async function reviewBranch(
  worker: Needs,
  { repo, branch }: { repo: string; branch: string },
): Promise<void> {
  const { store } = worker;
  const answers: Answers = new Map();
  for (const run of await unfinishedRuns(store)) {
    if (
      run.repo !== repo ||
      !operationOf(run).followsBranch ||
      !isStarted(run) ||
      run.source.branch !== branch
    )
      continue;
    const { head } = await worker.repositories.heads(repoOf(worker.config, repo), run.source);
    const stale = staleness(run, head);
    for (const root of (await readRoots(store, run)).filter(isStoppable)) {
      if (stale) await changeRoot(store, root, (current) => stop(current, "stale", stale));
      else if (root.status === "awaiting approval") {
        const unmet = await pullRequirements(worker, await withLatestPull(worker, run, root), root, answers);
        await changeRoot(store, root, (current) =>
          !isWaiting(current) || unmet.join() === current.unmet.join() ? current : { ...current, unmet },
        );
      }
    }
  }
}

/** Of all that decides what is done about a pull request. */
export function digestOf({ head, state, draft, baseBranch }: PullRequest): string {
  return hashOf([head, state, draft, baseBranch]);
}

/** Acts on the pull request as GitHub has it now, and again until that is what the webhook said. */
function withPull(
  worker: Needs,
  name: "autoplan" | "pull-closed",
  job: Jobs["autoplan"],
  act: (repo: RepoConfig, pull: PullRequest, isLastTry: boolean) => Promise<"too early" | void>,
): Promise<void> {
  return untilCaughtUp(worker, name, job, async (isLastTry) => {
    const repo = repoOf(worker.config, job.repo);
    const slug = worker.github?.slugOf(repo);
    if (!worker.github || !slug) return true;
    const pull = await worker.github.pull(slug, job.pull);
    return (
      (await act(repo, pull, isLastTry)) !== "too early" &&
      (job.expected ?? digestOf(pull)) === digestOf(pull)
    );
  });
}

export function autoplan(worker: Needs, job: Jobs["autoplan"]): Promise<void> {
  return withPull(worker, "autoplan", job, async (repo, pull, isLastTry) => {
    const channel = autoplanChannel(repo, pull);
    if (channel === undefined || (await isAutoplanned(worker.store, repo.id, pull))) return undefined;
    // The run plans what git has, and would be taken for the plan of this head.
    if (!isLastTry && (await gitDiffers(worker, repo, pull))) return "too early";
    const request = { pull: pull.number };
    const run = newRun({ kind: "plan", trigger: "pull request", repo: repo.id, channel, request });
    return addAutoplan(worker.store, run, pull);
  });
}

/** Undefined for a pull request that is not planned unasked. */
function autoplanChannel(repo: RepoConfig, pull: PullRequest): string | undefined {
  if (!repo.autoplan || pull.state !== "open" || pull.draft || (pull.fork && !repo.allow_forks))
    return undefined;
  const {
    channel = repo.channels[0],
    authors,
    ignore_authors: ignored = [],
  } = repo.autoplan === true ? {} : repo.autoplan;
  const names = (logins: string[]) =>
    logins.some((login) => login.toLowerCase() === pull.author.toLowerCase());
  return names(ignored) || (authors && !names(authors)) ? undefined : channel;
}

/** Also while git does not answer. After the last try, the run says why. */
async function gitDiffers({ repositories }: Needs, repo: RepoConfig, pull: PullRequest): Promise<boolean> {
  const wanted = pull.fork ? { pull: pull.number } : { branch: pull.branch };
  const heads = await repositories
    .mirror(repo)
    .fetch(wanted)
    .catch(() => undefined);
  return heads?.head !== pull.head;
}

export function warnOfClosedPull(worker: Needs, job: Jobs["pull-closed"]): Promise<void> {
  return withPull(worker, "pull-closed", job, async (repo, pull) => {
    if (pull.state === "closed") await warnHolders(worker, repo.id, pull);
  });
}

async function warnHolders({ store }: Needs, repoId: string, pull: PullRequest): Promise<void> {
  const { number } = pull;
  for (const { branchHold: hold } of await heldStates(store, repoId)) {
    if (
      hold?.repo !== repoId ||
      hold.branch !== branchOf(pull) ||
      (hold.pull ?? number) !== number ||
      !(await store.isFirst(["closed", hold.id], HOUR_MS))
    )
      continue;
    const text = say`${hold.user ? say`${person(hold.user)}, pull` : "Pull"} request #${number} was closed without merging, but what ${code(hold.branch)} applied is still there. Plan the default branch to roll it back.`;
    await changeRoot(store, hold, (root) => withNote(root, { text, offer: "plan-default-branch" }));
  }
}
