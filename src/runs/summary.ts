import { type CheckBlock, describeCheckBlock } from "../review/check-blocks.ts";
import type { Finding } from "../review/findings.ts";
import { groupBy } from "../review/groups.ts";
import type { Review } from "../review/review.ts";
import type { Risk } from "../review/risks/risk.ts";
import { hashOf } from "../support/hash.ts";
import type { Redactor } from "../support/redact.ts";
import type { Check, CheckBlocks, Plan, PlanDetail } from "./plan.ts";
import { shortChanges } from "./shown-changes.ts";

const PER_ACTION = 40;
const FINDINGS = 10;
const RISKS = 20;
const PER_LIST = 10;
/** Two moved blocks. */
const LONGEST_FIX = { lines: 9, characters: 600 };
const CHECK_BLOCKS = 5;
const LONGEST_CHECK_MESSAGE = 300;

export const UNCHANGED: Review = {
  counts: { add: 0, change: 0, destroy: 0, move: 0, import: 0, forget: 0 },
  changes: [],
  outputs: [],
  fingerprint: "",
  digests: {},
  findings: [],
  risks: [],
  losses: [],
  groups: [],
  moves: [],
  objects: { destroyed: [], imported: [], forgotten: [] },
  drift: [],
  unapplied: [],
  checkBlocks: [],
  onlyReads: false,
  blocks: [],
  secrets: [],
  warnings: [],
};

/** The review is a masked one, and the redactor is the one that masked it. */
export function scrubDetail(review: Review, diff: string, checks: Check[], redactor: Redactor): PlanDetail {
  const { changes, outputs, digests, findings, moves, checkBlocks } = review;
  return {
    diff: redactor.scrub(diff),
    changes,
    outputs,
    digests,
    findings,
    risks: review.risks,
    moves,
    checks: checks.map((check) => ({ ...check, problems: redactor.scrubAll(check.problems) })),
    checkBlocks,
  };
}

export function shortChecks(checks: Check[]): Check[] {
  return checks.map((check) => ({ ...check, problems: check.problems.slice(0, PER_LIST) }));
}

export function isShortFix(fix: string): boolean {
  return fix.length <= LONGEST_FIX.characters && fix.trimEnd().split("\n").length <= LONGEST_FIX.lines;
}

export function shortFinding({ addresses, fix, ...finding }: Finding): Finding {
  return {
    ...finding,
    addresses: addresses.slice(0, PER_LIST),
    // Empty: there is one, and only the thread has it.
    ...(fix && { fix: isShortFix(fix) ? fix : "" }),
  };
}

type Summary = Pick<
  Plan,
  | "counts"
  | "totals"
  | "changes"
  | "groups"
  | "groupsDigest"
  | "losses"
  | "lossCount"
  | "outputs"
  | "findings"
  | "findingCount"
  | "findingKinds"
  | "risks"
  | "riskCount"
  | "riskKinds"
  | "moveCount"
  | "drift"
  | "unapplied"
  | "checks"
  | "checkBlocks"
>;

/** The part of a plan that is small enough to read with every change of its run. The review is a masked one. */
export function summarise(review: Review, detail: PlanDetail): Summary {
  const totals: Plan["totals"] = detail.outputs.length > 0 ? { output: detail.outputs.length } : {};
  const changes: Plan["changes"] = [];
  for (const change of detail.changes) {
    const count = (totals[change.action] ?? 0) + 1;
    totals[change.action] = count;
    if (count <= PER_ACTION && (change.action === "destroy" || change.action === "replace"))
      changes.push(change);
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
    ...shortChanges(review),
    outputs: detail.outputs.slice(0, PER_LIST),
    findings: findings.map(shortFinding),
    findingCount: detail.findings.length,
    findingKinds,
    risks: shortRisks(review.risks),
    riskCount: review.risks.length,
    riskKinds: [...new Set(review.risks.map(({ kind }) => kind))],
    moveCount: detail.moves.length,
    drift: { resources: drifted, total: review.drift.length },
    unapplied: {
      addresses: review.unapplied.slice(0, PER_LIST),
      total: review.unapplied.length,
    },
    checks: shortChecks(detail.checks),
    ...(review.checkBlocks.length > 0 && { checkBlocks: shortCheckBlocks(review.checkBlocks) }),
  };
}

/** One of each kind first, then one of each message, so that eighty like risks do not hide another. */
function shortRisks(risks: Risk[]): Risk[] {
  const firsts = (keyOf: (risk: Risk) => string) =>
    [...groupBy(risks, keyOf).values()].flatMap((like) => like.slice(0, 1));
  const kept = new Set(
    [...new Set([...firsts(({ kind }) => kind), ...firsts(({ message }) => message), ...risks])].slice(
      0,
      RISKS,
    ),
  );
  return risks.filter((risk) => kept.has(risk));
}

function shortCheckBlocks(blocks: CheckBlock[]): CheckBlocks {
  const isLong = (block: CheckBlock) => describeCheckBlock(block).length > LONGEST_CHECK_MESSAGE;
  const failed = blocks.filter(({ status }) => status === "failed");
  const clipped = (block: CheckBlock) => {
    const start = describeCheckBlock(block).slice(0, LONGEST_CHECK_MESSAGE - 1);
    return { ...block, messages: [`${start.replace(/[\uD800-\uDBFF]$/, "")}…`] };
  };
  return {
    shown: blocks.slice(0, CHECK_BLOCKS).map((block) => (isLong(block) ? clipped(block) : block)),
    failed: failed.length,
    unknown: blocks.length - failed.length,
    cut: blocks.length > CHECK_BLOCKS || blocks.some(isLong),
    // What is unknown comes and goes with the plan's changes, and is no news beside a failure.
    digest: hashOf((failed.length > 0 ? failed : blocks).map(({ address }) => address)).slice(0, 12),
  };
}
