import { setTimeout as sleep } from "node:timers/promises";
import { operationOf } from "../../runs/operations.ts";
import { PAUSE_MS_PER_ROOT, pauseOf } from "../../runs/run-pace.ts";
import type { Run } from "../../runs/run.ts";
import { countUnplanned } from "../../store/plan-order.ts";
import type { Store } from "../../store/store.ts";

const LOOK_MS = { least: 25, most: 500 };

/**
 * Ends a job that reads every root of its run. Each root's change wakes that job again, so without a pause,
 * in which those wakes coalesce, a large run would cost the square of its roots. The last plan cuts it short.
 */
export async function pace(store: Store, run: Run): Promise<void> {
  const pause = pauseOf(run);
  if (pause === 0) return;
  const endsAt = Date.now() + pause;
  // Its roots go on changing after their plans.
  if (operationOf(run).applies) await sleep(pause / 5);
  while (Date.now() < endsAt) {
    const left = await countUnplanned(store, run.id);
    if (left === 0) return;
    await sleep(
      Math.min(
        Math.max(left * PAUSE_MS_PER_ROOT, LOOK_MS.least),
        LOOK_MS.most,
        Math.max(endsAt - Date.now(), 0),
      ),
    );
  }
}
