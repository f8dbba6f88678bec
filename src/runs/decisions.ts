import { moveTo } from "./transitions.ts";
import { triggeredRules } from "./approvals-needed.ts";
import { approve, notOpen, shownToken, takeOverToken, unmetRules, type Refused } from "./approvals.ts";
import { blockersOf, opposingHold } from "./blockers.ts";
import { APPROVE_ALONE, destroysAnothers } from "./cross-root.ts";
import { canCommitFix } from "./fixes.ts";
import { freezesInForce, freezeToken, nameFreezes, passedFreezesOf } from "./freezes.ts";
import { isAmong, type Groups } from "./people.ts";
import { listOf, person, say } from "./phrase.ts";
import { isViewIn, type RootView } from "./policy-context.ts";
import { requestersOf } from "./requesters.ts";
import { withNote, type RootIn, type RunRoot } from "./root.ts";
import { describePassed } from "./rule-words.ts";
import { onDefaultBranch } from "./run.ts";
import { cancelled, stoppedBy, stopWords, withStopReason } from "./stopping.ts";
import type { Task } from "./tasks.ts";
import { isFinal, isWaiting } from "./transitions.ts";

/** One person's word on one root. */
export interface Decision {
  user: string;
  groups: Groups;
  /** What the card showed, for decisions about a particular plan. */
  shown?: string;
  reason?: string;
  /** Given on the run's card, for many roots at once. */
  forAll?: boolean;
}

export type Decided = RunRoot | Refused | { task: Task["job"] };

type Open = RootView<RootIn<"awaiting approval">>;

export const PLAN_CHANGED = say`The plan has changed since that card was drawn. Read it again, then decide.`;

/** `event` is for the audit log, which also notes any change of status. */
export const DECISIONS = {
  approve: {
    event: "approval",
    take: (view, { user, groups, forAll }) =>
      forAll && destroysAnothers(view.root)
        ? { refused: APPROVE_ALONE }
        : approve(view, { by: user, how: "button" }, groups),
  },
  "break-glass": { event: "break-glass", take: breakGlass },
  reject: { event: undefined, take: reject },
  "explain-rejection": { event: "rejection explained", take: explainStop },
  cancel: { event: "cancel requested", take: cancel },
  "explain-cancel": { event: "cancel explained", take: explainStop },
  "take-over": { event: "hold given up", take: whileOpen(takeOver) },
  "skip-promotion": { event: "promotion skipped", take: whileOpen(skipPromotion) },
  "force-unlock": { event: "force-unlock requested", take: forceUnlock },
  "commit-fix": { event: "fix requested", take: whileOpen(commitFix) },
  "open-root": { event: undefined, take: ({ root }) => ({ ...root, opened: true }) },
} satisfies Record<
  string,
  { event: string | undefined; take: (view: RootView, decision: Decision) => Decided }
>;

export type DecisionName = keyof typeof DECISIONS;

export function decide(name: DecisionName, view: RootView, decision: Decision): Decided {
  const isOutdated = isWaiting(view.root) && decision.shown?.startsWith(shownToken([view.root])) === false;
  return isOutdated ? { refused: PLAN_CHANGED } : DECISIONS[name].take(view, decision);
}

/** Saying no is safe, so it takes no more than a part in the run. `entitled` are requesters, approvers and admins. */
export function whyNotStop(
  entitled: string[],
  { user, groups }: Decision,
  what: string,
): Refused | undefined {
  if (isAmong(user, entitled, groups)) return undefined;
  return { refused: say`Only the requester, an approver or an admin may ${what}.` };
}

function whyNotStopRoot(view: RootView, decision: Decision, what: string): Refused | undefined {
  const { policy } = view;
  const approvers = [...policy.rules, ...triggeredRules(view).map(({ rule }) => rule)].flatMap(
    (rules) => rules.approvers,
  );
  return whyNotStop([...requestersOf(view), ...policy.admins, ...approvers], decision, what);
}

function whyNotAdmin({ policy }: RootView, { user, groups }: Decision, what: string): Refused | undefined {
  if (isAmong(user, policy.admins, groups)) return undefined;
  return { refused: say`Only an admin (${listOf(policy.admins.map(person))}) may ${what}.` };
}

function whileOpen(take: (view: Open, decision: Decision) => Decided) {
  return (view: RootView, decision: Decision) =>
    isViewIn(view, "awaiting approval") ? take(view, decision) : notOpen(view);
}

function breakGlass(view: RootView, { user, groups, reason, shown }: Decision): Decided {
  if (!reason) return { refused: say`Breaking glass needs a reason.` };
  const next = approve(view, { by: user, how: "break-glass" }, groups);
  if ("refused" in next) return next;
  if (freezesInForce(view).length > 0 && !shown?.endsWith(freezeToken(view)))
    return {
      refused: say`The root is frozen, and its freezes have changed since this form was opened. Press Break glass again to read them.`,
    };
  const frozen = passedFreezesOf(next);
  const approvers = listOf(view.policy.rules[0].approvers.map(person));
  const passed = unmetRules(view, groups);
  const text = say`Break glass: ${person(user)} is applying this alone, without ${approvers}.${passed ? say` ${describePassed(passed)}` : []}${frozen ? say` It passes ${nameFreezes(frozen)}.` : []} Reason: ${reason}`;
  return withNote(next, { text, broadcast: true });
}

function reject(view: RootView, decision: Decision): Decided {
  if (!isWaiting(view.root)) return notOpen(view);
  const { user } = decision;
  return (
    whyNotStopRoot(view, decision, "reject this") ??
    moveTo({ ...view.root, rejectedBy: user }, "rejected", stopWords("Rejected", user))
  );
}

function explainStop({ root }: RootView, { user, reason }: Decision): Decided {
  if (stoppedBy(root) !== user) return { refused: say`You did not reject or cancel this plan.` };
  return withStopReason(root, reason);
}

function cancel(view: RootView, decision: Decision): Decided {
  const { root } = view;
  const { user, reason } = decision;
  if (isFinal(root))
    return { refused: say`There is nothing to cancel: it has already ended as "${root.status}".` };
  const refused = whyNotStopRoot(view, decision, "cancel this");
  if (refused) return refused;
  if (root.status !== "applying") return cancelled(root, user, reason);
  if (root.apply.cancelledBy)
    return { refused: say`Terraform is already stopping. A second interrupt could lose state.` };
  const why = say`${person(user)} cancelled. Terraform is stopping and saving its state.`;
  return { ...root, why, stopReason: reason, apply: { ...root.apply, cancelledBy: user } };
}

function takeOver(view: Open, { user, groups, shown }: Decision): Decided {
  const hold = opposingHold(view);
  const { admins } = view.policy;
  if (!hold) return { refused: say`The root is no longer held against this plan.` };
  if (shown !== takeOverToken(view))
    return { refused: say`The hold has moved since that card was drawn. Read it again, then decide.` };
  if (user !== hold.user && !isAmong(user, admins, groups)) {
    const holder = hold.user ? say`the holder, ${person(hold.user)}, or ` : [];
    return { refused: say`Only ${holder}an admin (${listOf(admins.map(person))}) may give up this hold.` };
  }
  const what = onDefaultBranch(view.run.source) ? "roll the root back" : "take the root over";
  const text = say`${person(user)} allowed this plan to ${what}. It now needs its ordinary approvals.`;
  return withNote({ ...view.root, takesOver: hold.id, approvals: [], why: text }, { text });
}

function skipPromotion(view: Open, decision: Decision): Decided {
  const { user, reason } = decision;
  const refused = whyNotAdmin(view, decision, "skip the wait");
  if (refused) return refused;
  if (!reason) return { refused: say`Skipping the wait needs a reason.` };
  if (!blockersOf(view).some(({ button }) => button === "skip-promotion"))
    return { refused: say`This plan waits for no other root.` };
  const text = say`${person(user)} skipped the wait for promotion: ${reason}`;
  return withNote({ ...view.root, skipsPromotion: true }, { text });
}

function forceUnlock(view: RootView, decision: Decision): Decided {
  return (
    whyNotAdmin(view, decision, "force-unlock a state") ??
    (view.root.stateLock ? { task: "force-unlock" } : { refused: say`That state lock is already gone.` })
  );
}

function commitFix(view: Open, decision: Decision): Decided {
  if (!canCommitFix(view))
    return { refused: say`There is no verified fix that may be pushed to this branch.` };
  return whyNotStopRoot(view, decision, "push the fix") ?? { task: "commit-fix" };
}
