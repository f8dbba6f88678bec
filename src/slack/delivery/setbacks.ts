// When a message that failed is tried again.
import type { Setback } from "../../runs/delivery.ts";
import { HOUR_MS, MINUTE_MS } from "../../support/time.ts";
import { mayPass } from "../errors.ts";

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 5 * MINUTE_MS;
/** A try that may have arrived all the same can leave a copy, so after an hour those grow rarer still. */
const DOUBTFUL_PAUSE_PER_AGE = 1 / 12;
/** A run that has changed is being watched, and somebody may just have invited the bot back. */
const PAUSE_AFTER_CHANGE_MS = 2000;
const GIVE_UP_MS = 7 * 24 * HOUR_MS;
const TRIES_IN_ORDER = 2;

export function backoff(tries: number, longestMs = LONGEST_PAUSE_MS): number {
  return Math.min(FIRST_PAUSE_MS * 2 ** (tries - 1), longestMs);
}

export function isGivenUp({ firstAt, lastAt }: Setback): boolean {
  return lastAt - firstAt >= GIVE_UP_MS;
}

/** Infinity once it has been given up, until the run changes. */
export function nextTryAt(setback: Setback, revision: number | undefined): number {
  const { kind, tries, firstAt, lastAt } = setback;
  const hasChanged = revision !== setback.revision;
  if (isGivenUp(setback) && !hasChanged) return Infinity;
  if (mayPass(kind))
    return lastAt + backoff(tries, Math.max(LONGEST_PAUSE_MS, (lastAt - firstAt) * DOUBTFUL_PAUSE_PER_AGE));
  return lastAt + backoff(tries, hasChanged ? PAUSE_AFTER_CHANGE_MS : LONGEST_PAUSE_MS);
}

/** A hiccup should not shuffle a thread, so later messages wait for a moment, and no longer. */
export function holdsOthersBack({ kind, tries }: Setback): boolean {
  return mayPass(kind) && tries <= TRIES_IN_ORDER;
}
