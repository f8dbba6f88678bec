import type { Run } from "./run.ts";

/** A smaller run is cheap to read, and is never kept waiting. */
const FEWEST_ROOTS = 10;
const LONGEST_PAUSE_MS = 5000;
export const PAUSE_MS_PER_ROOT = 10;

/** How long to leave between two readings of all the roots of a run that is being planned. */
export function pauseOf({ rootCount }: Pick<Run, "rootCount">): number {
  return rootCount < FEWEST_ROOTS ? 0 : Math.min(rootCount * PAUSE_MS_PER_ROOT, LONGEST_PAUSE_MS);
}
