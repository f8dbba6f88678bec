import { setTimeout as sleep } from "node:timers/promises";

const MEGABYTE = 1024 * 1024;
/** A collection takes a fifth of a second, which a small process need not spend. */
const SMALL_BYTES = 170 * MEGABYTE;
const LEAST_GROWTH_BYTES = 16 * MEGABYTE;
const QUIET_MS = 4000;
const IDLE_SHARE_OF_A_CORE = 0.05;

/**
 * Returns a task that watches for a moment, and gives memory back if the process did nothing. V8 keeps a heap at
 * the size of its busiest hour, since timers and heartbeats never let it look idle.
 */
export function memoryReturner(signal: AbortSignal): () => Promise<void> {
  let lowest = 0;
  return async () => {
    const resident = process.memoryUsage.rss();
    lowest = Math.min(lowest, resident);
    if (resident < Math.max(SMALL_BYTES, lowest + LEAST_GROWTH_BYTES) || !process.features.inspector) return;
    const before = process.cpuUsage();
    await sleep(QUIET_MS, undefined, { signal }).catch(() => {});
    const { user, system } = process.cpuUsage(before);
    if (signal.aborted || (user + system) / 1000 > QUIET_MS * IDLE_SHARE_OF_A_CORE) return;
    // It only waits for Terraform, and will need its memory and its compiled code again.
    if (process.getActiveResourcesInfo().includes("ProcessWrap")) return;
    // Only the inspector can ask for a collection that shrinks the heap. A session in the process opens no port.
    const session = new (await import("node:inspector/promises")).Session();
    session.connect();
    await session.post("HeapProfiler.collectGarbage").finally(() => setImmediate(() => session.disconnect()));
    lowest = process.memoryUsage.rss();
  };
}
