import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const MOST_GARBAGE_BYTES = 24 * 1024 * 1024;
/** V8 keeps up with smaller pieces by itself. */
const LARGE_BYTES = 64 * 1024;

let garbageBytes = 0;
let collect: (() => void) | undefined;

/**
 * Says that a buffer or a text of this size is no longer needed. V8 lets hundreds of megabytes of those pile up
 * before it collects, which is more than a small container has.
 */
export function noteGarbage(bytes: number): void {
  if (bytes < LARGE_BYTES) return;
  garbageBytes += bytes;
  if (garbageBytes < MOST_GARBAGE_BYTES) return;
  garbageBytes = 0;
  if (!collect) {
    setFlagsFromString("--expose-gc");
    collect = runInNewContext("gc") as () => void;
  }
  collect();
}
