// How checks, plans and applies change what is known of a root's drift.
import { hashOf } from "../support/hash.ts";
import { onlyChecks } from "./drift.ts";
import type { RootName } from "./names.ts";
import { operationOf } from "./operations.ts";
import type { Plan } from "./plan.ts";
import type { Acknowledgement, DriftEntry, DriftFinding, RootRecord } from "./root-record.ts";
import { onDefaultBranch, type StartedRun } from "./run.ts";

const REPORTS_KEPT_CURRENT = 10;
const AHEAD: DriftFinding = { kinds: ["ahead"], digest: "ahead" };

export function acknowledgementOf({ acknowledgement }: RootRecord, now: number): Acknowledgement | undefined {
  return acknowledgement && acknowledgement.until > now ? acknowledgement : undefined;
}

/** The record after evidence from the time `at`. No finding means that the root was clean. */
function withFinding(record: RootRecord, finding: DriftFinding | undefined, at: number): RootRecord {
  const { drift, comparedAt = 0 } = record;
  if (at < comparedAt) return record;
  if (finding) {
    const { kinds, digest } = finding;
    const next = { since: at, reports: [], told: {}, ...drift, kinds, digest };
    return { ...record, comparedAt: at, drift: next, resolved: undefined };
  }
  if (!drift) return { ...record, comparedAt: at };
  const { kinds, digest, since, told } = drift;
  const resolved = { kinds, digest, since, at, counted: false, untold: Object.keys(told) };
  return { ...withoutDrift(record), comparedAt: at, resolved };
}

export function withoutDrift(record: RootRecord): RootRecord {
  return { ...record, drift: undefined, resolved: undefined, acknowledgement: undefined };
}

/** After a full plan of the default branch that has no changes. */
export function driftAfterCleanPlan(record: RootRecord, { checkBlocks }: Plan, now: number): RootRecord {
  return withRemainder(record, checkBlocks && onlyChecks(checkBlocks), now);
}

/** After an apply that succeeded. Only one of the whole root says anything about its drift. */
export function driftAfterApply(record: RootRecord, run: StartedRun, plan: Plan, now: number): RootRecord {
  const { coversRoot, destroys } = operationOf(run);
  if (!coversRoot || destroys) return record;
  const failing = plan.checkBlocks?.failed ? onlyChecks(plan.checkBlocks) : undefined;
  return withRemainder(record, onDefaultBranch(run.source) ? failing : AHEAD, now);
}

/** After the merge of the branch that held the root. It compares nothing, so a check under way still counts. */
export function driftAfterMerge(record: RootRecord, now: number): RootRecord {
  const { drift, comparedAt } = record;
  if (!drift?.kinds.includes("ahead")) return record;
  const kinds = drift.kinds.filter((kind) => kind !== "ahead");
  return { ...withFinding(record, kinds.length > 0 ? { ...drift, kinds } : undefined, now), comparedAt };
}

/** No change is left to protect, so an acknowledgement stays only if it is of just what remains. */
function withRemainder(record: RootRecord, rest: DriftFinding | undefined, now: number): RootRecord {
  // Only a check begins drift.
  if (rest && !record.drift) return record;
  const { acknowledgement } = record;
  const kept = acknowledgement?.digest === rest?.digest ? acknowledgement : undefined;
  return withFinding({ ...record, acknowledgement: kept }, rest, now);
}

export interface Check {
  finding: DriftFinding | undefined;
  /** When its run was asked for, and when this root's plan ended. */
  startedAt: number;
  foundAt: number;
  /** Where this root's drift is reported. */
  channel: string;
  /** A person waits for the answer in that channel. */
  isAsked: boolean;
  remindMs: number;
  now: number;
}

interface Compared {
  record: RootRecord;
  /** Absent for a clean root of which there is nothing to say. */
  entry?: Omit<DriftEntry, keyof RootName | "channel">;
}

/** Records a check's result, and words it for the channel. */
export function compareDrift(before: RootRecord, check: Check): Compared {
  const { channel, startedAt, remindMs, now } = check;
  const record = withFinding(before, check.finding, check.foundAt);
  const { drift, acknowledgement: latest } = record;
  if (!drift) return compareClean(record, check);

  const { kinds, digest, since } = drift;
  // An apply or another check may have come between this root's plan and the end of a long run.
  const finding = check.finding?.digest === digest ? { ...check.finding, kinds } : { kinds, digest };
  const acknowledgement = acknowledgementOf(record, now);
  const told = drift.told[channel];
  const earlier = told ?? before.drift ?? drift;
  const hasOutlasted = latest?.digest === digest && told !== undefined && told.reportedAt < latest.until;
  let news: DriftEntry["news"] = "persists";
  if (acknowledgement?.digest === digest) news = "acknowledged";
  else if (!before.drift || (!told && since >= startedAt)) news = "new";
  else if (hashOf([earlier.kinds, earlier.digest]) !== hashOf([kinds, digest])) news = "changed";
  else if (!told || hasOutlasted || now - told.reportedAt >= remindMs) news = "reminder";

  const heard = { kinds, digest, reportedAt: news === "persists" && told ? told.reportedAt : now };
  return {
    entry: { ...finding, news, since, acknowledgement },
    record: { ...record, drift: { ...drift, told: { ...drift.told, [channel]: heard } } },
  };
}

/** People hear of the end once. A schedule tells it to its channel only if that heard of the drift. */
function compareClean(record: RootRecord, { channel, isAsked }: Check): Compared {
  if (!record.resolved) return { record };
  const { kinds, digest, since, at, ...telling } = record.resolved;
  const tells = isAsked ? !telling.counted : telling.untold.includes(channel);
  const counted = telling.counted || tells;
  const untold = telling.untold.filter((other) => other !== channel);
  const resolved = counted && untold.length === 0 ? undefined : { ...record.resolved, counted, untold };
  return {
    record: { ...record, resolved },
    entry: tells ? { kinds, digest, since, resolvedAt: at, news: "resolved" } : undefined,
  };
}

export function withReport(record: RootRecord, run: string): RootRecord {
  const { drift } = record;
  if (!drift) return record;
  return { ...record, drift: { ...drift, reports: [...drift.reports, run].slice(-REPORTS_KEPT_CURRENT) } };
}
