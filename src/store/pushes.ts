import { audit, type AuditEntry } from "./audit.ts";
import { keys } from "./keys.ts";
import type { Store } from "./store.ts";

export type PushEvent = "push started" | "pushed" | "push failed";

/** Once a run's commit is pushed, a repeat adds no entry. */
export function auditPush(
  store: Store,
  entry: Omit<AuditEntry, "at"> & { event: PushEvent; run: string; head: string },
): Promise<void> {
  const pushed = keys.once("pushed", entry.run, entry.head);
  return store.transact(async (tx) => {
    if (await tx.read(pushed)) return;
    audit(tx, entry);
    if (entry.event === "pushed") tx.write(pushed, 1, store.retentionMs);
  });
}

/** When a fix was first to be pushed for this run. */
export function fixTime(store: Store, run: string): Promise<number> {
  const key = keys.once("fix-time", run);
  return store.transact(async (tx) => {
    const time = (await tx.read(key)) ?? tx.now;
    tx.write(key, time, store.retentionMs);
    return time;
  });
}
