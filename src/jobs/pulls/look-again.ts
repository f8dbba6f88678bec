// GitHub does not send a webhook twice, so a job that one has started comes back by itself.
import { GitHubUnavailable } from "../../github/unavailable.ts";
import type { Services } from "../../requests/services.ts";
import type { Jobs } from "../../store/queues.ts";

type Name = "autoplan" | "pull-closed" | "merge-queue";

const FIRST_WAIT_MS = 1000;
/** About four minutes in all. */
const MOST_TRIES = 8;

export function isLastTry({ tries = 0 }: { tries?: number }): boolean {
  return tries >= MOST_TRIES;
}

/**
 * `look` returns whether GitHub has caught up with the webhook. A refusal may be a lag too, such as 404 for a new
 * pull request. A lag is waited for a while, since the webhook may be the outdated one, and an outage to its end.
 */
export async function untilCaughtUp<Job extends Name>(
  { store, config }: Pick<Services, "store" | "config">,
  name: Job,
  job: Jobs[Job],
  look: () => Promise<boolean>,
): Promise<void> {
  try {
    if ((await look()) || isLastTry(job)) return;
  } catch (error) {
    if (!(error instanceof GitHubUnavailable)) throw error;
    if (error.transient) return store.queues.add(name, job, { delay: config.sweep_seconds * 1000 });
    if (isLastTry(job)) throw error;
  }
  const { tries = 0 } = job;
  await store.queues.add(name, { ...job, tries: tries + 1 }, { delay: FIRST_WAIT_MS * 2 ** tries });
}
