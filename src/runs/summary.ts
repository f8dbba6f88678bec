import type { Review } from "../review/review.ts";
import type { Redactor } from "../support/redact.ts";
import type { Check, Plan, PlanDetail } from "./plan.ts";

const PER_ACTION = 40;
const FINDINGS = 10;
const PER_LIST = 10;
const LONGEST_FIX = 1200;

export const UNCHANGED: Review = {
  counts: { add: 0, change: 0, destroy: 0, move: 0, import: 0, forget: 0 },
  changes: [],
  outputs: [],
  fingerprint: "",
  digests: {},
  findings: [],
  moves: [],
  drift: [],
  unapplied: [],
  secrets: [],
  warnings: [],
};

export function scrubDetail(review: Review, diff: string, checks: Check[], redactor: Redactor): PlanDetail {
  const { changes, outputs, findings, moves } = review;
  const digests = Object.fromEntries(
    Object.entries(review.digests).map(([address, digest]) => [redactor.scrub(address), digest]),
  );
  return { ...redactor.scrubAll({ diff, changes, outputs, findings, moves, checks }), digests };
}

export function shortChecks(checks: Check[]): Check[] {
  return checks.map((check) => ({ ...check, problems: check.problems.slice(0, PER_LIST) }));
}

type Summary = Pick<
  Plan,
  | "counts"
  | "totals"
  | "changes"
  | "outputs"
  | "findings"
  | "findingCount"
  | "findingKinds"
  | "moveCount"
  | "drift"
  | "unapplied"
  | "checks"
>;

/** The part of a plan that is small enough to read with every change of its run. */
export function summarise(review: Review, detail: PlanDetail, redactor: Redactor): Summary {
  const totals: Plan["totals"] = detail.outputs.length > 0 ? { output: detail.outputs.length } : {};
  const changes: Plan["changes"] = [];
  for (const change of detail.changes) {
    const count = (totals[change.action] ?? 0) + 1;
    totals[change.action] = count;
    if (count <= PER_ACTION) changes.push(change);
  }
  const findingKinds = [...new Set(review.findings.map(({ kind }) => kind))];
  // One of each kind first, so that a thousand renames do not hide a lost database.
  const firsts = findingKinds.flatMap(
    (kind) => detail.findings.find((finding) => finding.kind === kind) ?? [],
  );
  const findings = [...new Set([...firsts, ...detail.findings])].slice(0, FINDINGS);
  const drifted = review.drift.slice(0, PER_LIST).map((resource) => ({ ...resource, digest: "" }));
  return {
    counts: review.counts,
    totals,
    changes,
    outputs: detail.outputs.slice(0, PER_ACTION),
    findings: findings.map(({ addresses, fix, ...finding }) => ({
      ...finding,
      addresses: addresses.slice(0, PER_LIST),
      // Empty: there is one, and only the detail has it.
      ...(fix && { fix: fix.length <= LONGEST_FIX ? fix : "" }),
    })),
    findingCount: detail.findings.length,
    findingKinds,
    moveCount: detail.moves.length,
    drift: { resources: redactor.scrubAll(drifted), total: review.drift.length },
    unapplied: {
      addresses: redactor.scrubAll(review.unapplied.slice(0, PER_LIST)),
      total: review.unapplied.length,
    },
    checks: shortChecks(detail.checks),
  };
}
