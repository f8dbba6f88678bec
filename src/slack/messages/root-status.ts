import { DEFAULT_POOL } from "../../config/rules.ts";
import { barredFromApproving, ownQuorum, standingOf } from "../../runs/approvals-needed.ts";
import { countingApprovals, eligibleApprovers, isApproved } from "../../runs/approvals.ts";
import { blockersAtApply, blockersOf, describeBlocker, wayPast, type Blocker } from "../../runs/blockers.ts";
import { replacementOf } from "../../runs/branch.ts";
import { revertsAcknowledged, whyConvergeAsks } from "../../runs/converge.ts";
import { nameFreezes, passedFreezesOf } from "../../runs/freezes.ts";
import { describeActor, liveApply, placeInQueue } from "../../runs/holds.ts";
import { rootLabel } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import type { Order } from "../../runs/order.ts";
import { bold, code, counted, listOf, person, say, sha, type Phrase } from "../../runs/phrase.ts";
import type { RootView } from "../../runs/policy-context.ts";
import { currentApprovals, isIn, whyUnproven, type Approval } from "../../runs/root.ts";
import { onDefaultBranch } from "../../runs/run.ts";
import { upgradeOffer } from "../../runs/stale-lock-file.ts";
import { describeStop } from "../../runs/stopping.ts";
import { isWaiting } from "../../runs/transitions.ts";
import { joined } from "./blocks.ts";
import { BLOCKED, PREVIEW, replacedLine, statusIn, unmatchedLines, UNPROVEN } from "./words.ts";

/** The stored status, in the words that are true of it just now. */
export function headline(view: RootView, order: Order): Phrase {
  const { root, policy } = view;
  if (root.status === "awaiting approval" && blockersOf(view).length > 0) return BLOCKED;
  if (root.status === "checked" && view.run.source.unpushed) return PREVIEW;
  if (order.mayReopen(root)) return say`⏳ ${bold("Waiting for upstream")}`;
  if (root.status === "waiting for lock" && root.declinedBy) return say`⏳ ${bold("Waiting for a worker")}`;
  if (root.status === "waiting for lock" && placeInQueue(policy.state, root) === 0)
    return say`⏳ ${bold("Checking before the apply")}`;
  const unproven = whyUnproven(root);
  return unproven ? say`⚠️ ${bold(UNPROVEN[unproven].title)}` : statusIn(view.run, root.status);
}

export function approvalLine(view: RootView): Phrase {
  const { root, policy } = view;
  const all = currentApprovals(root);
  const given = isWaiting(root) ? countingApprovals(view, policy.groups) : all;
  const names = (approvals: Approval[]) =>
    listOf(approvals.map(({ by, how }) => (how === "converge" ? say`the rule ${code(by)}` : [person(by)])));
  const lapsed = all.filter((approval) => !given.includes(approval));
  const passed = passedFreezesOf(root);
  const approvedBy = joined(
    [
      given.length > 0 && say`Approved by ${names(given)}.`,
      passed &&
        given.some(({ passedFreezes }) => passedFreezes) &&
        say`Break glass passed ${nameFreezes(passed)}.`,
      lapsed.length > 0 && say`The approval by ${names(lapsed)} no longer counts under the present rules.`,
    ],
    " ",
  );
  if (root.status !== "awaiting approval") return approvedBy;
  const own = ownQuorum(view);
  const { needed } = own;
  const { missing } = standingOf(view, own);
  const eligible = eligibleApprovers(view);
  if (eligible.some((approvers) => approvers.length === 0))
    return say`Nobody else may approve this. An operator can add approvers, or set ${code("self_approval")}.`;
  const lists = new Map(eligible.map((approvers) => [approvers.join(), listOf(approvers.map(person))]));
  const barred = barredFromApproving(view).filter((user) => user !== view.run.requester);
  // A plan that was sent back keeps its approvals, and has not simply been waiting for more.
  const soFar = missing > 0 && missing < needed ? ` (${needed - missing} of ${needed} so far)` : "";
  return joined(
    [
      missing === 0 && !isApproved(view, policy.groups)
        ? say`The root has its own approvals, and waits for an approval rule.`
        : say`Needs ${counted(needed, "approval")} from ${joined([...lists.values()], ", who is also among ")}${soFar}.`,
      approvedBy,
      barred.length > 0 &&
        say`It is also the change of ${listOf(barred.map(person))}, who cannot approve it.`,
    ],
    " ",
  );
}

/** Why the root stands where it does, ending with what to do next. */
export function statusLines(
  view: RootView,
  order: Order,
  blockers: Blocker[],
): (Phrase | false | undefined)[] {
  const { root, policy } = view;
  const upstream = order.pendingUpstream(root).map((pending) => code(rootLabel(pending)));
  const acknowledged = isWaiting(root) && revertsAcknowledged(view) && policy.acknowledgement;
  const asks = root.status === "awaiting approval" && whyConvergeAsks(view);
  const unsettled = order.mayReopen(root);
  const newer = replacementOf(view);
  return [
    !unsettled && !(newer && root.status === "superseded") && root.why,
    root.stopReason !== undefined && !isIn(root, "rejected", "cancelled") && describeStop(root),
    root.lastCommit !== undefined &&
      say`This root is orphaned. Its code is from ${sha(root.lastCommit)}, the last commit that had it.`,
    isWaiting(root) &&
      policy.state?.retired &&
      !operationOf(view.run).destroys &&
      !operationOf(view.run).onlyState &&
      say`⚠️ This root is retired: destroyed by ${describeActor(policy.state.retired)}. This plan makes it again.`,
    root.status === "applied" &&
      operationOf(view.run).retires &&
      !root.lastCommit &&
      say`This retired the root. Drift checks and converge leave it alone until a person applies it again.`,
    view.run.request.refreshOnly && refreshLine(view),
    ...unmatchedLines(root),
    stateEditLine(view),
    ...blockers.map((blocker) => say`⛔ ${describeBlocker(blocker)}`),
    !unsettled && upgradeOffer(view),
    asks ? [`Converge asks because ${asks}.`] : undefined,
    acknowledged &&
      say`⚠️ This reverts drift that ${person(acknowledged.by)} acknowledged: ${acknowledged.reason}`,
    ...(root.status === "awaiting approval" ? blockersAtApply(view) : []).map(
      (blocker) => blocker.onlyAtApply && say`Before it can be applied: ${describeBlocker(blocker)}`,
    ),
    upstream.length > 0 &&
      (unsettled || isWaiting(root)) &&
      say`It follows ${listOf(upstream)}, and is planned again after that.`,
    !unsettled && (newer ? replacedLine([newer]) : nextStep(view, blockers)),
  ];
}

function refreshLine({ root }: RootView): Phrase | false {
  if (root.status === "applied")
    return say`Only the state was updated. Where the code differs from it, the next plan undoes the difference.`;
  return (
    isWaiting(root) &&
    root.plan.counts.forget > 0 &&
    say`⚠️ An object also looks gone to a provider that has the wrong account or region. Make sure of those first.`
  );
}

function stateEditLine({ run, root }: RootView): Phrase | undefined {
  const serial = root.plan?.serial;
  if (serial === undefined) return undefined;
  if (isWaiting(root))
    return say`An approval holds only while the state has serial ${serial}. An encrypted copy is kept before the edit.`;
  return (
    root.apply &&
    say`An operator gets the state from before this edit with ${code(`tfchat state-copy ${run.id} FILE`)}, for as long as this run is kept.`
  );
}

function nextStep(view: RootView, blockers: Blocker[]): Phrase | undefined {
  const { root, policy } = view;
  const applying = liveApply(policy.state);
  switch (root.status) {
    case "queued":
      return applying
        ? say`Waiting for the apply by ${describeActor(applying)} to end.`
        : say`Waiting for a worker${policy.pool === DEFAULT_POOL ? "" : ` of the pool ${policy.pool}`}.`;
    case "planning":
      return root.earlyCounts
        ? say`Reviewing the plan. This card will update.`
        : say`This card will update when the plan is ready.`;
    case "awaiting approval":
      if (blockers.length > 0) return joined(blockers.map(wayPast), " ");
      return isApproved(view, policy.groups) && blockersAtApply(view).length === 0
        ? say`It has the approvals that it needs, so one more press of Approve applies it.`
        : say`Read the diff in the thread, then approve or reject.`;
    case "waiting for lock":
      return queueLine(view);
    case "applying":
      return root.apply.cancelledBy
        ? undefined
        : say`${counted(root.apply.progress.done, "resource")} done. Follow it in the thread.`;
    case "no changes":
      return describeUnchanged(view);
    case "apply failed":
      return say`The thread has the error and what completed. Fix the cause, then press Re-plan.`;
    case "not applied":
      return say`Fix the cause, then press Re-plan.`;
    case "stale":
    case "expired":
    case "cancelled":
    case "rejected":
      return say`Press Re-plan to start again.`;
    default:
      return undefined;
  }
}

function describeUnchanged({ run, root }: RootView): Phrase {
  const unproven = whyUnproven(root);
  if (unproven === "no match")
    return say`Nothing else that was asked for changes here. If the address was meant for this root, correct it.`;
  if (unproven)
    return say`With mock outputs nothing would change, but the real ones may differ. Apply its upstream, then plan again.`;
  if (run.request.refreshOnly)
    return say`The state${run.request.targets.length > 0 ? " of the targets" : ""} is up to date with what exists. Only a full plan tells whether the code has changes.`;
  const what = operationOf(run).coversRoot ? "this code" : "the code of the targets";
  const merged = onDefaultBranch(run.source) ? [] : say`, merged onto ${code(run.source.defaultBranch)}`;
  return operationOf(run).destroys
    ? say`There is nothing to destroy.`
    : say`The infrastructure already matches ${what}${merged}. There is nothing to approve.`;
}

export function queueLine({ root, policy }: RootView): Phrase | undefined {
  if (root.declinedBy)
    return say`Not started: the ${code("tfchat.yml")} of the worker ${code(root.declinedBy)} differs from the config in force. It goes on once an operator has given that worker the same file and reloaded it.`;
  const place = placeInQueue(policy.state, root);
  const holder = policy.state?.queue[0];
  if (!holder || place <= 0) return say`It has the lock, and is applied once both branches are confirmed.`;
  return say`Waiting for ${describeActor(holder)}, with ${counted(place, "run")} ahead of this one.`;
}
