import { approve, shownToken, takeOverToken, whyNotOpen, type Refused } from "../runs/approvals.ts";
import { blockersOf, opposingHold } from "../runs/blockers.ts";
import { canCommitFix } from "../runs/fixes.ts";
import { isAmong, type Groups } from "../runs/people.ts";
import { listOf, person, say, type Phrase } from "../runs/phrase.ts";
import { withNote, type RootId, type RunRoot } from "../runs/root.ts";
import { onDefaultBranch } from "../runs/run.ts";
import type { RootView } from "../runs/standing.ts";
import { isFinal, isWaiting, stop } from "../runs/transitions.ts";
import { saveRoot, type Deed } from "../store/runs.ts";
import { readRootView } from "../store/views.ts";
import type { Services } from "./services.ts";

/** One person's decision on one root. */
export interface Decision {
  root: RootId;
  user: string;
  groups: Groups;
  /** What the card showed, for decisions about a particular plan. */
  shown?: string;
  reason?: string;
}

/** Resolves to the reason for a refusal, or to nothing when the decision was stored. */
export type Decide = (services: Services, decision: Decision) => Promise<Phrase | undefined>;

export const PLAN_CHANGED = say`The plan has changed since that card was drawn. Read it again, then decide.`;

function deciding(
  event: string | undefined,
  change: (view: RootView, decision: Decision) => RunRoot | Refused,
): Decide {
  return ({ store, config }, decision) =>
    store.transact(async (tx) => {
      const view = await readRootView(tx, config, decision.root);
      if (
        decision.shown !== undefined &&
        isWaiting(view.root) &&
        !decision.shown.startsWith(shownToken([view.root]))
      )
        return PLAN_CHANGED;
      const next = change(view, decision);
      if ("refused" in next) return next.refused;
      const deed: Deed = {
        event,
        by: decision.user,
        ...(decision.reason ? { reason: decision.reason } : {}),
      };
      await saveRoot(tx, next, deed);
      return undefined;
    });
}

function isAdmin({ standing }: RootView, { user, groups }: Decision): boolean {
  return isAmong(user, standing.admins, groups);
}

function onlyAdmins({ standing }: RootView, deed: string): Refused {
  return { refused: say`Only an admin (${listOf(standing.admins.map(person))}) may ${deed}.` };
}

/** Saying no is safe, so it takes no more than a part in the run. */
function mayStop(view: RootView, decision: Decision): boolean {
  const { user, groups } = decision;
  return (
    user === view.run.requester ||
    isAdmin(view, decision) ||
    view.standing.rules.some((rules) => isAmong(user, rules.approvers, groups))
  );
}

export const approveRoot = deciding("approval", (view, { user, groups }) =>
  approve(view, { by: user, how: "button" }, groups),
);

export const breakGlass = deciding("break-glass", (view, { user, groups, reason }) => {
  if (!reason) return { refused: say`Breaking glass needs a reason.` };
  const next = approve(view, { by: user, how: "break-glass" }, groups);
  const approvers = listOf(view.standing.rules[0].approvers.map(person));
  return "refused" in next
    ? next
    : withNote(next, {
        text: say`Break glass: ${person(user)} is applying this alone, without ${approvers}. Reason: ${reason}`,
        broadcast: true,
      });
});

export const rejectRoot = deciding(undefined, (view, decision) => {
  const refused = isWaiting(view.root) ? undefined : whyNotOpen(view);
  if (refused) return { refused };
  if (!mayStop(view, decision))
    return { refused: say`Only the requester, an approver or an admin may reject this.` };
  return {
    ...stop(view.root, "rejected", say`Rejected by ${person(decision.user)}.`),
    rejectedBy: decision.user,
  };
});

/** Adds the reason to a rejection that has already taken effect. */
export const explainRejection = deciding("rejection explained", ({ root }, { user, reason = "" }) => {
  if (root.rejectedBy !== user) return { refused: say`You did not reject this plan.` };
  const why = say`Rejected by ${person(user)}: ${reason}`;
  return withNote({ ...root, why }, { text: why });
});

export const cancelRoot = deciding("cancel requested", (view, decision) => {
  const { root } = view;
  if (isFinal(root))
    return { refused: say`There is nothing to cancel: it has already ended as "${root.status}".` };
  if (!mayStop(view, decision))
    return { refused: say`Only the requester, an approver or an admin may cancel this.` };
  if (root.status !== "applying") return stop(root, "cancelled", say`Cancelled by ${person(decision.user)}.`);
  if (root.cancelledBy)
    return { refused: say`Terraform is already stopping. A second interrupt could lose state.` };
  return {
    ...root,
    cancelledBy: decision.user,
    why: say`${person(decision.user)} cancelled. Terraform is stopping and saving its state.`,
  };
});

export const takeOver = deciding("hold given up", (view, decision) => {
  const hold = opposingHold(view);
  const refused = whyNotOpen(view);
  if (refused) return { refused };
  if (!hold) return { refused: say`The root is no longer held against this plan.` };
  if (decision.shown !== takeOverToken(view))
    return { refused: say`The hold has moved since that card was drawn. Read it again, then decide.` };
  if (decision.user !== hold.user && !isAdmin(view, decision)) {
    const holder = hold.user ? say`the holder, ${person(hold.user)}, or ` : [];
    return {
      refused: say`Only ${holder}an admin (${listOf(view.standing.admins.map(person))}) may give up this hold.`,
    };
  }
  const deed = onDefaultBranch(view.run.source) ? "roll the root back" : "take the root over";
  const text = say`${person(decision.user)} allowed this plan to ${deed}. It now needs its ordinary approvals.`;
  return withNote({ ...view.root, takesOver: hold.id, approvals: [], why: text }, { text });
});

export const skipPromotion = deciding("promotion skipped", (view, decision) => {
  if (!isAdmin(view, decision)) return onlyAdmins(view, "skip the wait");
  if (!decision.reason) return { refused: say`Skipping the wait needs a reason.` };
  const waits = blockersOf(view).some(({ kind }) => kind === "promotion");
  const refused = whyNotOpen(view) ?? (waits ? undefined : say`This plan waits for no other root.`);
  if (refused) return { refused };
  return withNote(
    { ...view.root, skipsPromotion: true },
    { text: say`${person(decision.user)} skipped the wait for promotion: ${decision.reason}` },
  );
});

export const requestForceUnlock = deciding("force-unlock requested", (view, decision) => {
  if (!isAdmin(view, decision)) return onlyAdmins(view, "force-unlock a state");
  if (!view.root.stateLock) return { refused: say`That state lock is already gone.` };
  return { ...view.root, forceUnlockBy: decision.user };
});

export const requestFix = deciding("fix requested", (view, decision) => {
  const refused =
    whyNotOpen(view) ??
    (canCommitFix(view) ? undefined : say`There is no verified fix that may be pushed to this branch.`);
  if (refused) return { refused };
  if (!mayStop(view, decision))
    return { refused: say`Only the requester, an approver or an admin may push the fix.` };
  return { ...view.root, fixBy: view.root.fixBy ?? decision.user };
});

export const openRoot = deciding(undefined, ({ root }) => ({ ...root, opened: true }));
