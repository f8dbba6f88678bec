// When a status or a comment is written again. GitHub allows 500 such writes an hour, for all branches together.
import { z } from "zod";
import { HOUR_MS } from "../support/time.ts";

/** The last time that GitHub took or refused one. */
export const reportAttemptSchema = z.object({
  /** A digest of the part that may not wait. */
  outcome: z.string(),
  /** Whether any root was being planned or applied. */
  isBusy: z.boolean(),
  at: z.number(),
  refusedSince: z.number().optional(),
  /** The commit on which GitHub may show this status as passed. */
  passedOn: z.string().optional(),
});
export type ReportAttempt = z.output<typeof reportAttemptSchema>;

const SWEEPS_BETWEEN = { busy: 30, resting: 3 };
const LONGEST_REFUSAL_MS = 24 * HOUR_MS;

/** A new outcome goes at once, and so does the end of a stretch of work. Mere progress is gathered. */
export function whenToReport(
  last: ReportAttempt | undefined,
  next: ReportAttempt,
  sweepMs: number,
  takesBackPass: boolean,
): "now" | "later" | "never" {
  if (last?.outcome !== next.outcome || (last.isBusy && !next.isBusy)) return "now";
  const after = (waitMs: number) => (next.at - last.at >= waitMs ? "now" : "later");
  if (last.refusedSince === undefined)
    return after(sweepMs * SWEEPS_BETWEEN[next.isBusy ? "busy" : "resting"]);
  // After a refusal, each wait is as long as all before it. A pass that is wrong is never left standing.
  const waitMs = Math.max(sweepMs, last.at - last.refusedSince);
  if (takesBackPass) return after(Math.min(waitMs, sweepMs * SWEEPS_BETWEEN.busy));
  return waitMs > LONGEST_REFUSAL_MS ? "never" : after(waitMs);
}
