// What a drift report shows, and how much of it still holds when one of its buttons is pressed.
import { acknowledgementOf } from "./drift-record.ts";
import { isAcknowledgeable, isMendable, isNews } from "./drift.ts";
import { rootLabel } from "./names.ts";
import { code, person, say, type Phrase } from "./phrase.ts";
import type { DriftEntry, RootRecord } from "./root-record.ts";
import type { Run } from "./run.ts";

export function isAskedIn(run: Run, channel: string): boolean {
  return run.trigger === "person" && run.channel === channel;
}

export function reportedIn(run: Run, channel: string): DriftEntry[] {
  return (run.conclusion?.drift ?? []).filter(
    (entry) => entry.channel === channel || isAskedIn(run, channel),
  );
}

/** A channel in which nobody asked gets a report only when there is news. */
export function isPostedIn(run: Run, channel: string): boolean {
  return isAskedIn(run, channel) || reportedIn(run, channel).some(isNews);
}

/** Labels by their place in the run's report. */
export function acknowledgeable(run: Run, channel: string): [number, string][] {
  const open = reportedIn(run, channel).filter(isAcknowledgeable);
  return open.map((entry) => [run.conclusion?.drift?.indexOf(entry) ?? 0, rootLabel(entry)]);
}

/** A report's entry, beside what is known of its root now. */
export interface Reported {
  entry: DriftEntry;
  record: RootRecord;
}

/** Whether the entry is about the drift that the root has now, even if that has changed since. */
export function isCurrent({ entry, record: { drift } }: Reported): boolean {
  if (!drift || entry.news === "resolved") return false;
  return drift.since <= entry.since || drift.digest === entry.digest;
}

/** Why a report's button may no longer act on this root. */
export function whyOutdated(
  action: "reconcile" | "acknowledge",
  reported: Reported,
  now: number,
): Phrase | undefined {
  const { entry, record } = reported;
  const { drift } = record;
  const name = code(rootLabel(entry));
  if (!drift || !isCurrent(reported)) return say`The drift in ${name} is gone.`;
  // A check that failed since has shown nothing else.
  const latest = drift.kinds.includes("failed") ? entry : drift;
  const changed = say`The drift in ${name} has changed since this report.`;
  if (action === "acknowledge") return latest.digest === entry.digest ? undefined : changed;
  const acknowledgement = acknowledgementOf(record, now);
  if (acknowledgement?.digest === latest.digest)
    return say`The drift in ${name} is acknowledged by ${person(acknowledgement.by)}.`;
  // This report did not warn that reconciling undoes somebody's work.
  const isUnwarned = latest.kinds.some(
    (kind) => (kind === "unmerged" || kind === "edited") && !entry.kinds.includes(kind),
  );
  return isMendable(latest) && !isUnwarned ? undefined : changed;
}

export function describeOutdated(reasons: Phrase[], repoName: string): Phrase {
  const said = reasons.slice(0, 10).flatMap((reason) => say`${reason} `);
  const more = reasons.length > 10 ? `${reasons.length - 10} more are out of date too. ` : "";
  return say`${said}${more}${code(`/tf drift ${repoName}`)} gives a new report.`;
}
