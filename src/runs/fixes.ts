import type { Finding } from "../review/findings.ts";
import type { Review } from "../review/review.ts";
import { withoutRemedy } from "../review/shifts/index-shifts.ts";
import { code, counted, listOf, say, type Phrase } from "./phrase.ts";
import type { PlanDetail } from "./plan.ts";
import type { Note, RunRoot, Verification } from "./root.ts";
import { onDefaultBranch } from "./run.ts";
import type { RootView } from "./policy-context.ts";

export function verificationOf(root: RunRoot): Verification | undefined {
  return root.verification?.plan === root.plan?.id ? root.verification : undefined;
}

/**
 * Fewer destroys are not proof: after a wrong move, the object is replaced, or left behind and created again.
 * Both plans' addresses are masked.
 */
export function keepsMovedObjects(first: Pick<PlanDetail, "findings">, second: Review): boolean {
  const moved = new Set(first.findings.find(({ kind, fix }) => kind === "missing-move" && fix)?.addresses);
  const lost = second.changes.some(
    ({ address, action }) => moved.has(address) && action !== "move" && action !== "update",
  );
  return !lost && second.moves.length === 0;
}

function hasShift({ plan }: RunRoot): boolean {
  return plan?.findingKinds.includes("index-shift") ?? false;
}

export function hasUncheckedMoves(root: RunRoot): boolean {
  return (
    root.status === "awaiting approval" &&
    (root.plan.moveCount > 0 || hasShift(root)) &&
    !verificationOf(root)
  );
}

export function hasVerifiedMoves(root: RunRoot): boolean {
  return verificationOf(root)?.verified === true;
}

export function canCommitFix({ run, root, policy }: RootView): boolean {
  const pushable = policy.rules[0].push_fixes && !onDefaultBranch(run.source) && !run.source.pull?.fork;
  return pushable && hasVerifiedMoves(root);
}

/** Once the thread has the change for every shift, it stands in for what those findings advise. */
export function besideFix(root: RunRoot, finding: Finding): Finding {
  const { patch, obstacles = [] } = verificationOf(root) ?? {};
  return patch && obstacles.length === 0 ? withoutRemedy(finding) : finding;
}

/** How far the fix of a root's shifts and missing moves has come. */
export function fixStatus(root: RunRoot): Phrase | false {
  const verification = verificationOf(root);
  if (!verification) {
    const subject = hasShift(root) ? "the change to for_each" : "the moved blocks";
    return hasUncheckedMoves(root) && [`A second plan is checking ${subject}.`];
  }
  const { error, obstacles = [] } = verification;
  if (error !== undefined) return say`The fix is not verified, since it could not be checked: ${error}`;
  const tried = describeTrial(verification);
  if (obstacles.length === 0) return tried;
  const heading = tried
    ? say`${tried}\nThat leaves a shift unfixed.`
    : say`tfchat cannot write the change to for_each.`;
  return say`${heading} Edit this first:${obstacles.map((text) => `\n• ${text}`).join("")}`;
}

function describeTrial(verification: Verification): Phrase | false {
  const {
    blocks,
    destroy,
    verified,
    doubt,
    patch,
    lost = [],
    edited = [],
    others = 0,
    obstacles = [],
  } = verification;
  if (destroy === undefined) return false;
  const these = blocks === 1 ? "this 1 block" : `these ${counted(blocks, "block")}`;
  const fix =
    edited.length > 0
      ? say`for_each in ${listOf(edited.map(code), 3)} and ${counted(blocks, "moved block")}`
      : [these];
  const which =
    lost.length > 0
      ? say` (${listOf(lost.map(code), 3)}${destroy > lost.length ? ", among others" : ""})`
      : [];
  const result = say`by a second plan, with ${fix}: ${destroy} to destroy`;
  if (!verified)
    return say`Not verified ${result}. ${doubt ?? "An object would still be replaced or created again."}`;
  const elsewhere =
    others > 0
      ? ` ${others === 1 ? "The other root with this code loses" : `The ${others} other roots with this code lose`} nothing by it.`
      : "";
  const where = patch ? " The patch is in the thread." : " There is no patch, since it would show a secret.";
  const verdict = obstacles.length > 0 ? "Only partly verified" : "Verified";
  return say`${verdict} ${result}${which}.${elsewhere}${edited.length > 0 ? where : ""}`;
}

export function patchNote(
  attachment: string,
  how: { command: string; branch: string; needsFmt: boolean; isWhole: boolean },
): Note {
  const format = how.needsFmt ? say`run ${code("fmt")}, ` : [];
  const text = say`${how.isWhole ? "The whole fix" : "A part of the fix"}: ${code("for_each")}, ${code("each.value")} and the moved blocks. Run ${code(how.command)} on this patch at the top of a checkout of ${code(how.branch)}. Then ${format}commit, push and plan again.`;
  return { text, attachment, file: "-fix.patch" };
}
