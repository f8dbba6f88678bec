import { toHolder } from "../runs/holds.ts";
import { code, say, since } from "../runs/phrase.ts";
import { withNote } from "../runs/root.ts";
import { indexes, keys } from "../store/keys.ts";
import type { Jobs } from "../store/queues.ts";
import { rootIds, saveRoot, unfinishedRuns } from "../store/runs.ts";
import { allHeldStates, saveState, statesHeldForBranches } from "../store/states.ts";
import { HOUR_MS, MINUTE_MS, type Services } from "./services.ts";

/** How often a hold that no open run cares about is checked against the remote. */
const IDLE_HOLD_CHECK_MS = 5 * MINUTE_MS;

/** Queues again whatever stored state says is unfinished or undelivered. Every process sweeps; jobs coalesce. */
export async function sweep(services: Services): Promise<void> {
  const { store, config } = services;
  const { redis, queues } = store;
  const open = await unfinishedRuns(store);
  await store.wake([
    ...new Set([...open.map((run) => run.id), ...(await redis.smembers(indexes.undelivered))]),
  ]);
  for (const branch of await redis.smembers(indexes.unreported))
    await queues.add("report", JSON.parse(branch) as Jobs["report"]);

  for (const repo of Object.keys(config.repos)) {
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
    await collectRuns(services);
}

async function remindHolder({ store, config }: Services, stateKey: string): Promise<void> {
  await store.transact(async (tx) => {
    const state = await tx.read(keys.state(stateKey));
    const hold = state?.branchHold;
    if (!hold || tx.now - (hold.remindedAt ?? hold.since) < config.hold_reminder_hours * HOUR_MS) return;
    saveState(tx, { ...state, branchHold: { ...hold, remindedAt: tx.now } });
    const root = await tx.read(keys.root(hold));
    if (!root) return;
    const text = say`${toHolder(hold)}${code(hold.branch)} is applied but not merged (${since(hold.since)}), and holds this root. Merge it, or plan the default branch to roll it back.`;
    await saveRoot(tx, withNote(root, { text, offer: "plan-default-branch", at: tx.now }));
  });
}

/** Old runs go, but for those that a hold points to. The audit log stays. */
async function collectRuns({ store }: Services): Promise<void> {
  const { redis } = store;
  const states = await allHeldStates(store);
  const needed = new Set(
    states.flatMap((state) => [state.branchHold?.run, state.interruption?.run, state.applying?.run]),
  );
  for (const id of await redis.zrangebyscore(indexes.runsByAge, 0, Date.now() - store.retentionMs)) {
    if (needed.has(id) || (await redis.sismember(indexes.unfinished, id))) continue;
    await store.transact(async (tx) => {
      const [run] = await Promise.all([tx.read(keys.run(id)), tx.read(keys.revision(id))]);
      const roots = run ? rootIds(run).map(keys.root) : [];
      for (const key of [keys.run(id), keys.revision(id), keys.delivery(id), ...roots]) tx.remove(key);
      tx.command("SREM", indexes.undelivered, id);
      tx.command("ZREM", indexes.runsByAge, id);
    });
  }
}
