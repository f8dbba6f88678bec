import { endFreezes } from "../../requests/freeze.ts";
import type { Services } from "../../requests/services.ts";
import { toHolder } from "../../runs/holds.ts";
import { code, say, since } from "../../runs/phrase.ts";
import { withNote } from "../../runs/root.ts";
import { unreportedBranches, usesMergeQueue } from "../../store/branches.ts";
import { undeliveredRuns } from "../../store/deliveries.ts";
import { owe, queueOwedJobs } from "../../store/owed-jobs.ts";
import { collectRuns, unfinishedRuns } from "../../store/run-lists.ts";
import { findRoot, saveRoot } from "../../store/runs.ts";
import { findState, saveState, statesHeldForBranches } from "../../store/states.ts";
import { HOUR_MS, MINUTE_MS } from "../../support/time.ts";

/** How often a hold that no open run cares about is checked against the remote. */
const IDLE_HOLD_CHECK_MS = 5 * MINUTE_MS;
const DELETED_ROOT_CHECK_MS = 5 * MINUTE_MS;
/** A webhook that never arrived would stall a merge queue. */
const MERGE_QUEUE_CHECK_MS = 5 * MINUTE_MS;

/** Queues again whatever stored state says is unfinished or undelivered. Every process sweeps; jobs coalesce. */
export async function sweep(services: Services): Promise<void> {
  const { store, config } = services;
  const { queues } = store;
  await endFreezes(services);
  const open = await unfinishedRuns(store);
  await store.wake([...new Set([...open.map((run) => run.id), ...(await undeliveredRuns(store))])]);
  for (const branch of await unreportedBranches(store)) await queues.add("report", branch);
  await queueOwedJobs(store);

  for (const repo of Object.keys(config.repos)) {
    if (await store.isFirst(["drop-deleted-roots", repo], DELETED_ROOT_CHECK_MS))
      await queues.add("drop-deleted-roots", { repo });
    if (
      (await usesMergeQueue(store, repo)) &&
      (await store.isFirst(["check-merge-queue", repo], MERGE_QUEUE_CHECK_MS))
    )
      await owe(store, "merge-queue", { repo });
    const held = await statesHeldForBranches(store, repo);
    if (held.length === 0) continue;
    const matters = open.some((run) => run.repo === repo);
    // Just under a sweep's period, so that every sweep checks.
    const everyMs = matters ? config.sweep_seconds * 900 : IDLE_HOLD_CHECK_MS;
    if (await store.isFirst(["settle-holds", repo, String(matters)], everyMs))
      await queues.add("settle-holds", { repo });
    for (const state of held) await remindHolder(services, state.key);
  }
  // With the limit in its name, a lowered limit takes effect at once.
  if (await store.isFirst(["collect-runs", String(store.retentionMs)], Math.min(HOUR_MS, store.retentionMs)))
    await collectRuns(store);
}

async function remindHolder({ store, config }: Services, stateKey: string): Promise<void> {
  await store.transact(async (tx) => {
    const state = await findState(tx, stateKey);
    const hold = state?.branchHold;
    if (!hold || tx.now - (hold.remindedAt ?? hold.since) < config.hold_reminder_hours * HOUR_MS) return;
    saveState(tx, { ...state, branchHold: { ...hold, remindedAt: tx.now } });
    const root = await findRoot(tx, hold);
    if (!root) return;
    const text = say`${toHolder(hold)}${code(hold.branch)} is applied but not merged (${since(hold.since)}), and holds this root. Merge it, or plan the default branch to roll it back.`;
    await saveRoot(tx, withNote(root, { text, offer: "plan-default-branch", at: tx.now }));
  });
}
