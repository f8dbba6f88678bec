import type { RepoConfig } from "../config/schema.ts";
import { pushOnce } from "../git/push.ts";
import { RemoteUnreachable } from "../git/remote.ts";
import type { Run } from "../runs/run.ts";
import { auditPush, type PushEvent } from "../store/pushes.ts";
import { Refusal } from "../support/errors.ts";
import type { WorkerServices } from "./services.ts";

export interface Push {
  repo: RepoConfig;
  run: Run;
  /** Who asked for it. */
  by: string | undefined;
  reason: "upgrade" | "import" | "revert" | "commit fix" | "lint --fix";
  branch: string;
  commit: string;
  /** Where the branch must still be. Undefined for a new branch. */
  parent: string | undefined;
}

export type PushNeeds = Pick<WorkerServices, "store" | "repositories">;

/** Every push that tfchat makes. It is audited before the remote is asked, and is safe to repeat. */
export async function pushCommit({ store, repositories }: PushNeeds, push: Push): Promise<void> {
  const { repo, run, by, reason, branch, commit } = push;
  const record = (event: PushEvent) =>
    auditPush(store, { event, by, reason, repo: repo.id, run: run.id, link: run.link, branch, head: commit });

  await record("push started");
  try {
    await pushOnce(repositories.mirror(repo), push);
  } catch (error) {
    // The audit log is left with `push started` alone.
    if (error instanceof RemoteUnreachable)
      throw new Refusal(`Whether ${commit.slice(0, 7)} reached ${branch} is not known. ${error.message}`);
    if (error instanceof Refusal) await record("push failed");
    throw error;
  }
  await record("pushed");
}
