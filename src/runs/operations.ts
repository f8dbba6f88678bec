import type { StateEdit } from "../review/state-edit.ts";

/** What sort of thing a run is. All other code asks for the property that it needs, never for the name. */
export interface Operation {
  /** Its name in commands, the audit log and metrics. It also picks the job's steps and the card. */
  kind: "plan" | "converge" | "drift" | "lint";
  /** Its result is a change that can be approved and applied, in the order of the roots' dependencies. */
  applies: boolean;
  /** Its plan is checked, and shown with its diff. */
  isReviewed: boolean;
  /** It is about a branch: that branch's changes pick its roots, a push outdates it, and GitHub is told of it. */
  followsBranch: boolean;
  /** Nobody waits for it. Its rule may approve it, and it passes over roots that are held. */
  isUnattended: boolean;
  /** It runs in each workspace of a root, and not once for all that have the same files and checks. */
  perWorkspace: boolean;
  /** A step follows its last root. */
  concludes: boolean;
  /** It changes the state, and no infrastructure. */
  onlyState: boolean;
  /** Dependents go first, and the root loses its credit for promotion. */
  destroys: boolean;
  /** It leaves no part of the root out, so that afterwards the state matches its commit. */
  coversRoot: boolean;
  /** On the default branch, its apply or a clean result ends a branch's hold. */
  endsHold: boolean;
  earnsPromotion: boolean;
  countsForStatus: boolean;
  /** Its apply retires the root. */
  retires: boolean;
  /** It would make a retired root again, or call it drifted, so it passes over one that nobody singled out. */
  skipsRetired: boolean;
  /** In the queue for workers. Unset: with people's other runs. Higher goes later. */
  priority?: number;
}

const PARTIAL = {
  kind: "plan",
  applies: true,
  isReviewed: true,
  followsBranch: true,
  isUnattended: false,
  perWorkspace: true,
  concludes: false,
  onlyState: false,
  destroys: false,
  coversRoot: false,
  endsHold: false,
  earnsPromotion: false,
  countsForStatus: false,
  retires: false,
  skipsRetired: true,
} satisfies Operation;

const FULL = { ...PARTIAL, coversRoot: true, endsHold: true, earnsPromotion: true, countsForStatus: true };
const REPORT = {
  applies: false,
  isReviewed: false,
  followsBranch: false,
  concludes: true,
  countsForStatus: false,
};

export const OPERATIONS = {
  "full plan": FULL,
  "targeted plan": PARTIAL,
  replace: { ...PARTIAL, coversRoot: true },
  destroy: { ...PARTIAL, destroys: true, coversRoot: true, retires: true, skipsRetired: false },
  "targeted destroy": { ...PARTIAL, destroys: true, skipsRetired: false },
  refresh: { ...PARTIAL, onlyState: true },
  "state rm": { ...PARTIAL, onlyState: true, destroys: true, skipsRetired: false },
  untaint: { ...PARTIAL, onlyState: true },
  converge: {
    ...FULL,
    kind: "converge",
    followsBranch: false,
    isUnattended: true,
    countsForStatus: false,
    priority: 4,
  },
  /** Of code that is on no branch of the remote. */
  preview: { ...PARTIAL, applies: false, followsBranch: false, coversRoot: true },
  "drift check": { ...FULL, ...REPORT, kind: "drift", priority: 5 },
  lint: { ...PARTIAL, ...REPORT, kind: "lint", perWorkspace: false, skipsRetired: false },
} satisfies Record<string, Operation>;

export type OperationName = keyof typeof OPERATIONS;

export interface PlanOptions {
  targets: string[];
  replace: string[];
  destroy: boolean;
  refreshOnly?: boolean;
  stateEdit?: StateEdit;
}

export const FULL_PLAN: PlanOptions = { targets: [], replace: [], destroy: false };

export function operationOf({ operation }: { operation: OperationName }): Operation {
  return OPERATIONS[operation];
}

export function operationFor(
  kind: Operation["kind"],
  { targets, replace, destroy, refreshOnly, stateEdit }: PlanOptions,
): OperationName {
  if (kind !== "plan") return kind === "drift" ? "drift check" : kind;
  if (stateEdit) return stateEdit.action === "rm" ? "state rm" : "untaint";
  if (refreshOnly) return "refresh";
  if (targets.length > 0) return destroy ? "targeted destroy" : "targeted plan";
  return destroy ? "destroy" : replace.length > 0 ? "replace" : "full plan";
}
