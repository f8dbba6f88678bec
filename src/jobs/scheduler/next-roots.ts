import { LRUCache } from "lru-cache";
import { withConfigInForce, type Services } from "../../requests/services.ts";
import { liveApply } from "../../runs/holds.ts";
import { rootKey, type RootId } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import type { RootView } from "../../runs/policy-context.ts";
import { pauseOf } from "../../runs/run-pace.ts";
import type { Run } from "../../runs/run.ts";
import { firstUnplanned } from "../../store/plan-order.ts";
import { findRun } from "../../store/runs.ts";
import { readRootView } from "../../store/views.ts";

/** Lower goes first: one person's plan, then people's large runs, then what nobody waits for, as its operation says. */
export const PRIORITY = { single: 1, many: 2, verification: 3 };

/** Roots that this process has just seen to. Should one need another job so soon, `advance` queues it. */
const seenTo = new LRUCache<string, true>({ max: 1000, ttl: 10_000 });

export function priorityOf(run: Run): number {
  return operationOf(run).priority ?? PRIORITY[run.rootCount > 1 ? "many" : "single"];
}

export function awaitsPlan({ root, policy }: RootView): boolean {
  return root.status === "queued" && !liveApply(policy.state);
}

/** Passes a planned root's place on, so that no worker idles while `advance` pauses. That would queue the same roots. */
export async function queueNextRoots(services: Services, planned: RootId): Promise<void> {
  const reader = services.store.reader();
  const [run, { store, config }] = await Promise.all([
    findRun(reader, planned.run),
    withConfigInForce(services),
  ]);
  if (!run || pauseOf(run) === 0) return;
  const next = await firstUnplanned(store, run.id, config.repos[run.repo]?.parallel_roots ?? 0);
  if (next.length === 0) return store.wake([run.id]);
  // It has kept its place, and trying it again at once would go round in circles.
  if (next.some(({ index }) => index === planned.index)) return;
  const fresh = next.filter((id) => !seenTo.has(rootKey(id)));
  for (const id of fresh) seenTo.set(rootKey(id), true);
  const views = await Promise.all(fresh.map((id) => readRootView(reader, config, id)));
  const jobs = views
    .filter(awaitsPlan)
    .map(({ root, policy: { pool } }) =>
      store.queues.add("plan", { run: run.id, index: root.index }, { pool, priority: priorityOf(run) }),
    );
  await Promise.all(jobs);
}
