import { z } from "zod";
import { hashOf } from "../support/hash.ts";
import { isAmong } from "./people.ts";
import { code, listOf, moment, person, say, typed, type Phrase } from "./phrase.ts";
import type { RootView } from "./policy-context.ts";
import { currentApprovals, isIn, type Approval, type PassedFreeze, type RunRoot } from "./root.ts";

export const freezeSchema = z.object({
  id: z.string(),
  repo: z.string(),
  /** A folder or a glob. Absent: the whole repository. */
  dir: z.string().optional(),
  /** Absent: every workspace. */
  workspace: z.string().optional(),
  user: z.string(),
  reason: z.string(),
  since: z.number(),
  /** Lifting brings it forward. */
  until: z.number(),
  /** Its end is in the audit log. It is kept for a while, so that what it stopped does not start by itself. */
  ended: z.boolean().optional(),
});
export type StoredFreeze = z.output<typeof freezeSchema>;
export type FreezeScope = Pick<StoredFreeze, "dir" | "workspace">;

/** As of the moment when it was read: `ended` is set once its time is up. */
export interface Freeze extends StoredFreeze {
  repoName: string;
}

export function isInForce({ ended, until }: StoredFreeze, now: number): boolean {
  return !ended && now < until;
}

/** As a command names it. */
export function freezeLabel({ repoName, dir, workspace }: FreezeScope & { repoName: string }): string {
  return [repoName, dir?.includes(" ") ? `"${dir}"` : dir, workspace && `-w ${workspace}`]
    .filter(Boolean)
    .join(" ");
}

export function describeFreeze(freeze: Freeze): Phrase {
  return say`${code(freezeLabel(freeze))} is frozen by ${person(freeze.user)} until ${moment(freeze.until)}: ${typed(freeze.reason)}`;
}

export function unfreezeCommand(freeze: Freeze): Phrase {
  return [code(`/tf unfreeze ${freezeLabel(freeze)}`)];
}

export function freezesInForce({ policy }: Pick<RootView, "policy">): Freeze[] {
  return (policy.freezes ?? []).filter(({ ended }) => !ended);
}

/** Those in force that no Break glass has passed. One that was given before a freeze began does not pass it. */
export function opposingFreezes(view: RootView): Freeze[] {
  const { rules, groups } = view.policy;
  const passed = currentApprovals(view.root)
    .filter(
      ({ how, by }) => how === "break-glass" && rules.every((one) => isAmong(by, one.break_glass, groups)),
    )
    .flatMap(({ freezes = [] }) => freezes);
  return freezesInForce(view).filter(({ id }) => !passed.includes(id));
}

/** What an approval that is given now notes: the freezes that have ended and, for Break glass, those in force. */
export function freezesAnswered(
  view: RootView,
  how: Approval["how"],
): Pick<Approval, "freezes" | "passedFreezes"> {
  const answered = (view.policy.freezes ?? []).filter(({ ended }) => ended || how === "break-glass");
  const passed = answered
    .filter(({ ended }) => !ended)
    .map((freeze) => ({ scope: freezeLabel(freeze), by: freeze.user, reason: freeze.reason }));
  return {
    ...(answered.length > 0 && { freezes: answered.map(({ id }) => id) }),
    ...(passed.length > 0 && { passedFreezes: passed }),
  };
}

/** Binds the form of Break glass to the freezes that it named. Empty without any. */
export function freezeToken(view: RootView): string {
  const ids = freezesInForce(view).map(({ id }) => id);
  return ids.length > 0 ? hashOf(ids).slice(0, 20) : "";
}

export function passedFreezesOf(root: RunRoot): PassedFreeze[] | undefined {
  return currentApprovals(root).findLast(({ passedFreezes }) => passedFreezes)?.passedFreezes;
}

export function nameFreezes(passed: PassedFreeze[]): Phrase {
  return listOf(
    passed.map(({ scope, by }) => say`the freeze of ${code(scope)} by ${person(by)}`),
    3,
  );
}

/** A freeze has come and gone since its last approval. This needs nobody to have been running meanwhile. */
export function wasApprovedBeforeFreeze({ root, policy }: RootView): boolean {
  const approvals = currentApprovals(root);
  const answered = approvals.flatMap(({ freezes = [] }) => freezes);
  return (
    approvals.length > 0 && (policy.freezes ?? []).some(({ id, ended }) => ended && !answered.includes(id))
  );
}

/** Whether converge would be applying a change that waited, or may have, for a freeze to end. */
export function waitedForFreeze({ run, root, policy }: RootView): boolean {
  const endedSince = ({ ended, until }: Freeze) => ended && until > (run.mergedAfter ?? run.source.fetchedAt);
  const isUntouched = root.plan !== undefined && root.plan.inputs === root.frozenInputs;
  return run.afterFreeze === true || isUntouched || (policy.freezes ?? []).some(endedSince);
}

/** Converge skipped it, and each freeze for which it did so has ended. */
export function isThawed(root: RunRoot, inForce: StoredFreeze[]): boolean {
  return (
    isIn(root, "skipped") && root.frozenBy?.every((id) => !inForce.some((one) => one.id === id)) === true
  );
}
