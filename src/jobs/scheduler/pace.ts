import { setTimeout as sleep } from "node:timers/promises";
import { operationOf } from "../../runs/operations.ts";
import type { Run } from "../../runs/run.ts";
import { firstUnplanned } from "../../store/plan-order.ts";
import type { Store } from "../../store/store.ts";

/** A smaller run is cheap to read, and is never kept waiting. */
const FEWEST_ROOTS = 10;
const PAUSE_MS_PER_ROOT = 10;
const LONGEST_PAUSE_MS = 5000;
const LOOK_MS = 100;

export function isPaced({ rootCount }: Run): boolean {
  return rootCount >= FEWEST_ROOTS;
}

/**
 * Ends a job that reads every root of its run. Each root's change wakes that job again, so without a pause,
 * in which those wakes coalesce, a large run would cost the square of its roots. The last plan cuts it short.
 */
export async function pace(store: Store, run: Run): Promise<void> {
  if (!isPaced(run)) return;
  const pause = Math.min(run.rootCount * PAUSE_MS_PER_ROOT, LONGEST_PAUSE_MS);
  const endsAt = Date.now() + pause;
  // Its roots go on changing after their plans.
  if (operationOf(run).applies) await sleep(pause / 5);
  while (Date.now() < endsAt && (await firstUnplanned(store, run.id, 1)).length > 0)
    await sleep(Math.min(LOOK_MS, Math.max(endsAt - Date.now(), 0)));
}
