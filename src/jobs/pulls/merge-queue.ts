import { reportMergeGroups } from "../../github/merge-queue.ts";
import { noteMergeQueue } from "../../store/branches.ts";
import type { Jobs } from "../../store/queues.ts";
import { repoOf } from "../../store/views.ts";
import type { WorkerServices } from "../services.ts";
import { untilCaughtUp } from "./look-again.ts";

/** A merge queue waits for each required status on commits of its own, which nobody plans. */
export async function reportMergeQueue(
  worker: Pick<WorkerServices, "config" | "store" | "github">,
  job: Jobs["merge-queue"],
): Promise<void> {
  const { config, store, github } = worker;
  const slug = repoOf(config, job.repo).github;
  if (!github || !slug) return;
  if (job.head) await noteMergeQueue(store, job.repo);
  await untilCaughtUp(
    worker,
    "merge-queue",
    job,
    async () => (await reportMergeGroups(github, slug, job.head)) || !job.head,
  );
}
