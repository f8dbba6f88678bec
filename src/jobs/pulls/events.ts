// A webhook only says where to look. Each job asks git or GitHub how things stand now.
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import type { RepoConfig } from "../../config/schema.ts";
import { isTransient } from "../../github/unavailable.ts";
import type { GitHubEvent } from "../../github/webhooks.ts";
import type { Services } from "../../requests/services.ts";
import { owe } from "../../store/owed-jobs.ts";
import type { Jobs } from "../../store/queues.ts";
import { saveGitHubName } from "../../store/repositories.ts";
import type { Store } from "../../store/store.ts";
import { CONVERGE_DELAY_MS } from "../converge/converge.ts";
import type { WorkerServices } from "../services.ts";
import { branchOf } from "../start/source.ts";
import { untilCaughtUp } from "./look-again.ts";
import { noticeMergeGroup } from "./merge-queue.ts";
import { digestOf } from "./pull-requests.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "github" | "log">;
type Notice = Jobs["webhook"]["notice"];

/** GitHub's API may lag behind its webhooks, so a branch is looked at once more. */
const SECOND_LOOK_MS = 15_000;
/** GitHub waits ten seconds for an answer. */
const ANSWER_MS = 5000;
/** About a quarter of an hour. */
const STORING = { retries: 180, minTimeout: 250, maxTimeout: 5000, unref: true };

/** Whether the webhook was stored in time. If not, the attempts go on: GitHub does not send it again by itself. */
export function acceptWebhook(
  { store, log }: Pick<Services, "store" | "log">,
  event: GitHubEvent,
  waitMs = ANSWER_MS,
): Promise<boolean> {
  const job = { slug: event.slug, gitHubId: event.gitHubId, notice: noticeOf(event) };
  const stored = pRetry(() => owe(store, "webhook", job), STORING).then(
    () => true,
    (error: unknown) => {
      log.error({ ...job, err: error }, "could not store a webhook");
      return false;
    },
  );
  return Promise.race([stored, sleep(waitMs, false, { ref: false })]);
}

export function followWebhook(worker: Needs, job: Jobs["webhook"]): Promise<void> {
  const { notice } = job;
  return untilCaughtUp(worker, "webhook", job, async () => {
    let isCaughtUp = true;
    for (const repo of await reposOf(worker, job)) {
      if (notice.kind !== "merge group") await queueJobs(worker.store, repo, notice);
      else if (!(await noticeMergeGroup(worker, repo, notice.head))) isCaughtUp = false;
    }
    return isCaughtUp;
  });
}

/** Only a worker knows its GitHub's host, and can ask whether this is a new name of one of ours. */
async function reposOf(
  { config, store, github, log }: Needs,
  { slug, gitHubId }: Jobs["webhook"],
): Promise<RepoConfig[]> {
  const hosted = Object.values(config.repos).flatMap((repo) => {
    const name = github ? github.slugOf(repo) : repo.github;
    return name ? [{ repo, name }] : [];
  });
  const ours = hosted.filter(({ name }) => name.toLowerCase() === slug.toLowerCase()).map(({ repo }) => repo);
  if (ours.length > 0 || !github || gitHubId === undefined) return ours;
  for (const { repo, name } of hosted) {
    const found = await github.connection.locate(name).catch((error: unknown) => {
      if (isTransient(error)) throw error;
      log.warn({ repo: repo.name, err: error }, "could not ask GitHub for the repository's name");
    });
    if (found?.id !== gitHubId) continue;
    await saveGitHubName(store, name, slug);
    ours.push(repo);
  }
  return ours;
}

function noticeOf(event: GitHubEvent): Notice {
  if (event.kind === "merge group") return { kind: event.kind, head: event.head };
  if (event.kind !== "pull") return { kind: event.kind, branch: event.branch };
  const { action, pull } = event;
  return { kind: action, branch: branchOf(pull), pull: pull.number, expected: digestOf(pull) };
}

async function queueJobs(
  store: Store,
  { id: repo, converge, autoplan }: RepoConfig,
  notice: Exclude<Notice, { kind: "merge group" }>,
): Promise<void> {
  const { queues } = store;
  await queues.add("review-branch", { repo, branch: notice.branch });
  await queues.add("review-branch", { repo, branch: notice.branch }, { delay: SECOND_LOOK_MS });
  if (notice.kind === "review") return;
  await queues.add("settle-holds", { repo });
  if (converge) await queues.add("converge", { repo }, { delay: CONVERGE_DELAY_MS });
  if (!("pull" in notice)) return;
  if (notice.kind === "merged") return queues.add("settle-holds", { repo }, { delay: SECOND_LOOK_MS });
  const job = { repo, pull: notice.pull, expected: notice.expected };
  if (notice.kind === "closed") await owe(store, "pull-closed", job);
  else if (autoplan) await owe(store, "autoplan", job);
}
