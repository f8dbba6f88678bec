// The roots that a branch deletes, before it is merged.
import { rootsAt } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import type { OrphanedRoot } from "../../discovery/selection.ts";
import { retirementOf } from "../../runs/retirement.ts";
import { readRecord, saveRecord, stateOfRoot } from "../../store/states.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { WorkerServices } from "../services.ts";
import { isElsewhere } from "./unread-states.ts";

/** A root that is retired in all its workspaces leaves nothing behind. */
export async function withoutRetired(
  worker: Pick<WorkerServices, "config" | "store" | "botEnv" | "repositories">,
  repo: RepoConfig,
  base: string,
  deleted: OrphanedRoot[],
): Promise<OrphanedRoot[]> {
  const left = deleted.map(async (orphan) => {
    for (const root of rootsAt(repo, orphan.dir)) {
      const record = await readRecord(worker.store, repo.id, root);
      const state = await stateOfRoot(worker.store, record);
      if (!state || !retirementOf(record, state)) return [orphan];
      if (isElsewhere(worker, repo, await worker.repositories.layout(repo, base), record, state))
        return [orphan];
    }
    return [];
  });
  return (await Promise.all(left)).flat();
}

/** Of a root that tfchat has never planned, nothing else would be remembered once its folder is gone. */
export async function noteUnread(tx: Transaction, repo: RepoConfig, deleted: OrphanedRoot[]): Promise<void> {
  for (const { dir, state } of deleted) {
    for (const root of rootsAt(repo, dir)) {
      const record = await readRecord(tx, repo.id, root);
      if (!record.stateKey && !record.unreadState) saveRecord(tx, { ...record, unreadState: state });
    }
  }
}
