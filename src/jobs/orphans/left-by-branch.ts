// The roots that a branch deletes, before it is merged.
import { rootsAt } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import type { OrphanedRoot } from "../../discovery/selection.ts";
import { retirementOf } from "../../runs/retirement.ts";
import { readRecord, saveRecord, stateOfRoot } from "../../store/states.ts";
import type { Reader } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";

/** A root that is retired in all its workspaces leaves nothing behind. */
export async function withoutRetired(
  reader: Reader,
  repo: RepoConfig,
  deleted: OrphanedRoot[],
): Promise<OrphanedRoot[]> {
  const left = deleted.map(async (orphan) => {
    for (const root of rootsAt(repo, orphan.dir)) {
      const record = await readRecord(reader, repo.id, root);
      if (!retirementOf(record, await stateOfRoot(reader, record))) return [orphan];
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
