import type { z } from "zod";
import { say, type Phrase } from "./phrase.ts";
import type { FIELDS } from "./root.ts";
import {
  isIn,
  rootSchema,
  withNote,
  type Note,
  type RootIn,
  type RunRoot,
  type Status,
  type WaitingRoot,
} from "./root.ts";

const STOPS = ["rejected", "cancelled", "stale", "superseded", "expired", "skipped"] as const;
const PLANNED: Status[] = ["no changes", "plan failed", "awaiting approval"];

const NEXT: Partial<Record<Status, Status[]>> = {
  queued: ["planning", "plan failed", ...STOPS],
  planning: ["queued", "checked", "approved", ...PLANNED, ...STOPS],
  // An upstream apply can give a root something to do, or mend its plan.
  "no changes": ["queued"],
  "plan failed": ["queued"],
  // Converge tries a root that it passed over again, when the default branch has moved.
  skipped: ["queued"],
  "awaiting approval": ["queued", "approved", ...STOPS],
  approved: ["queued", "awaiting approval", "waiting for lock", ...STOPS],
  "waiting for lock": ["applying", "approved", ...PLANNED, ...STOPS],
  // Back to waiting only when it is certain that Terraform changed nothing.
  applying: ["applied", "apply failed", "interrupted", "not applied", "waiting for lock"],
  interrupted: ["applied", "apply failed", "not applied"],
};

export function assertTransition(from: Status, to: Status): void {
  if (!mayBecome(from, to)) throw new Error(`A root that is ${from} cannot become ${to}`);
}

export function mayBecome(from: Status, to: Status): boolean {
  return from === to || NEXT[from]?.includes(to) === true;
}

/** The root must bring what its new status needs, and loses what that status has no place for. */
export function moveTo<S extends Status>(
  root: z.input<(typeof FIELDS)[S]> & { status: Status },
  status: S,
  why?: Phrase,
): RootIn<S> {
  assertTransition(root.status, status);
  return rootSchema.parse({ ...root, status, why }) as RootIn<S>;
}

export function isPlanning(root: RunRoot): root is RootIn<"queued" | "planning"> {
  return isIn(root, "queued", "planning");
}

export function isWaiting(root: RunRoot): root is WaitingRoot {
  return isIn(root, "awaiting approval", "approved", "waiting for lock");
}

export function isStoppable(root: RunRoot): boolean {
  return isPlanning(root) || isWaiting(root);
}

export function isInLockQueue(root: RunRoot): root is RootIn<"waiting for lock" | "applying"> {
  return isIn(root, "waiting for lock", "applying");
}

/** Will move on without anyone's help. */
export function isBusy(root: RunRoot): boolean {
  return isPlanning(root) || isInLockQueue(root);
}

export function isFinal(root: RunRoot): boolean {
  return !isStoppable(root) && root.status !== "applying";
}

export function hasFailed({ status }: RunRoot): boolean {
  return status === "plan failed" || applyFailed(status);
}

export function applyFailed(status: Status): boolean {
  return status === "apply failed" || status === "interrupted" || status === "not applied";
}

/** Ends a root that has not begun to apply, and voids its approvals. Any other root is left as it is. */
export function stop(
  root: RunRoot,
  status: Exclude<(typeof STOPS)[number], "rejected">,
  why: Phrase,
): RunRoot {
  return isStoppable(root) ? moveTo(root, status, why) : root;
}

/** Ends a unit that its own configuration excludes. */
export function exclude(root: RunRoot, why: Phrase): RunRoot {
  return isStoppable(root) ? moveTo({ ...root, excluded: true }, "skipped", why) : root;
}

/** A root keeps its approvals in case the new plan is the same, but the new plan alone must not start an apply. */
export function replan(root: RunRoot, why?: Phrase): RootIn<"queued"> {
  return moveTo({ ...root, awaitsApproval: root.status === "awaiting approval" || undefined }, "queued", why);
}

const CONVERGE_RETRY_MS = 60_000;

/** Gives up the lock without applying. The approvals stay, so that one press of Approve tries again. */
export function sendBack(
  root: WaitingRoot,
  why: Phrase,
  now: number,
  below: Pick<Note, "detail" | "attachment"> = {},
): RunRoot {
  const back = { ...moveTo(root, "awaiting approval", why), retryAt: now + CONVERGE_RETRY_MS };
  return withNote(back, { text: why, ...below });
}

/** The card names a blocker for as long as it stands, so only the thread keeps its words. */
export function sendBackBlocked(root: WaitingRoot, blocker: Phrase, now: number): RunRoot {
  return {
    ...sendBack(root, say`Nothing was applied. ${blocker}`, now),
    why: say`Nothing was applied: it was blocked when its turn came.`,
  };
}

export function failPlan(root: RunRoot, why: Phrase, error?: string): RootIn<"plan failed"> {
  return moveTo({ ...root, error }, "plan failed", why);
}
