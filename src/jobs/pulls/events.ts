// A webhook only says where to look. Each job asks git or GitHub how things stand now.
import type { RepoConfig } from "../../config/schema.ts";
import { isTransient } from "../../github/unavailable.ts";
import type { GitHubEvent } from "../../github/webhooks.ts";
import type { Services } from "../../requests/services.ts";
import type { Jobs, Queues } from "../../store/queues.ts";
import { saveGitHubName } from "../../store/repositories.ts";
import { CONVERGE_DELAY_MS } from "../converge/converge.ts";
import type { WorkerServices } from "../services.ts";
import { branchOf } from "../start/source.ts";
import { digestOf } from "./pull-requests.ts";

type Notice = Jobs["identify-webhook"]["notice"];

/** GitHub's API may lag behind its webhooks, so a branch is looked at once more. */
const SECOND_LOOK_MS = 15_000;

export async function onGitHubEvent(
  { store: { queues }, config }: Services,
  event: GitHubEvent,
): Promise<void> {
  const { slug, gitHubId } = event;
  const notice = noticeOf(event);
  const named = Object.values(config.repos).filter((repo) => isNamed(repo, slug));
  for (const repo of named) await queueJobs(queues, repo, notice);
  // Only a worker can ask GitHub whether this is a new name of one of ours.
  if (named.length === 0 && gitHubId !== undefined)
    await queues.add("identify-webhook", { gitHubId, slug, notice });
}

export async function identifyWebhook(
  { config, store, github, log }: Pick<WorkerServices, "config" | "store" | "github" | "log">,
  job: Jobs["identify-webhook"],
): Promise<void> {
  for (const repo of Object.values(config.repos)) {
    if (!github || !repo.github) continue;
    const found = await github.connection.locate(repo.github).catch(async (error: unknown) => {
      if (isTransient(error))
        await store.queues.add("identify-webhook", job, { delay: config.sweep_seconds * 1000 });
      else log.warn({ repo: repo.name, err: error }, "could not ask GitHub for the repository's name");
    });
    if (found?.id !== job.gitHubId) continue;
    await saveGitHubName(store, repo.github, job.slug);
    await queueJobs(store.queues, repo, job.notice);
  }
}

function isNamed({ github }: RepoConfig, slug: string): boolean {
  return github?.toLowerCase() === slug.toLowerCase();
}

function noticeOf(event: GitHubEvent): Notice {
  if (event.kind === "merge group") return { kind: event.kind, head: event.head };
  if (event.kind !== "pull") return { kind: event.kind, branch: event.branch };
  const { action, pull } = event;
  return { kind: action, branch: branchOf(pull), pull: pull.number, expected: digestOf(pull) };
}

async function queueJobs(
  queues: Queues,
  { id: repo, converge, autoplan }: RepoConfig,
  notice: Notice,
): Promise<void> {
  if (notice.kind === "merge group") return queues.add("merge-queue", { repo, head: notice.head });
  await queues.add("review-branch", { repo, branch: notice.branch });
  await queues.add("review-branch", { repo, branch: notice.branch }, { delay: SECOND_LOOK_MS });
  if (notice.kind === "review") return;
  await queues.add("settle-holds", { repo });
  if (converge) await queues.add("converge", { repo }, { delay: CONVERGE_DELAY_MS });
  if (!("pull" in notice)) return;
  if (notice.kind === "merged") return queues.add("settle-holds", { repo }, { delay: SECOND_LOOK_MS });
  const job = { repo, pull: notice.pull, expected: notice.expected };
  if (notice.kind === "closed") await queues.add("pull-closed", job);
  else if (autoplan) await queues.add("autoplan", job);
}
