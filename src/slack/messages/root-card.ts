import type { Button } from "@slack/types";
import { approvalsNeeded, currentApprovals, eligibleApprovers, shownToken } from "../../runs/approvals.ts";
import { blockersOf, type Blocker } from "../../runs/blockers.ts";
import { revertsAcknowledged, whyConvergeAsks } from "../../runs/converge.ts";
import { canCommitFix } from "../../runs/fixes.ts";
import { describeActor, liveApply } from "../../runs/holds.ts";
import type { Order } from "../../runs/order.ts";
import { bold, code, counted, listOf, person, say, type Phrase } from "../../runs/phrase.ts";
import { describeCounts, hasChanges } from "../../runs/plan.ts";
import { rootKey } from "../../runs/root.ts";
import { onDefaultBranch, rootLabel } from "../../runs/run.ts";
import type { RootView } from "../../runs/standing.ts";
import { isFinal, isPlanning, isWaiting } from "../../runs/transitions.ts";
import {
  actions,
  clip,
  context,
  joined,
  lines,
  message,
  preformatted,
  section,
  type Message,
} from "./blocks.ts";
import { control } from "./controls.ts";
import { changeBlocks, checkLines, findingBlocks } from "./plan-blocks.ts";
import { flagLines, leftBehindLines, provenance, rootName, statusWords, target } from "./words.ts";

/** One root in full. It is the card of a run with one root, and a reply in the thread of a run with several. */
export function rootCard(view: RootView, order: Order): Message {
  const { run, root } = view;
  const plan = isPlanning(root) ? undefined : root.plan;
  const counts = plan && hasChanges(plan) ? plan.counts : root.earlyCounts;
  const blockers = isWaiting(root) ? blockersOf(view) : [];
  const tense = root.status === "applied" ? "past" : "future";
  const heading = joined([headline(view, order), say`${target(run)} ${rootName(root)}`]);
  const notification = joined([heading, counts && [describeCounts(counts, tense)]]);

  return message(notification, (room) => [
    section(lines([heading, flagLines(run, room), run.rootCount === 1 && leftBehindLines(run, room)])),
    plan && hasChanges(plan)
      ? [changeBlocks(plan, room, tense), findingBlocks(root, plan, room)]
      : counts && section([bold(describeCounts(counts))]),
    preformatted(root.error && clip(root.error, room * 70)),
    context(
      lines([
        plan && checkLines(plan.checks, room),
        ...(plan?.warnings ?? []).map((warning) => [`⚠️ ${clip(warning, 200)}`]),
      ]),
    ),
    context(lines([provenance(run, plan), whereabouts(view)])),
    section(lines([approvalLine(view), ...standingLines(view, order, blockers)])),
    actions(buttons(view, blockers)),
  ]);
}

/** The stored status, in the words that are true of it just now. */
export function headline(view: RootView, order: Order): Phrase {
  const { root, standing } = view;
  if (root.status === "awaiting approval" && blockersOf(view).length > 0)
    return say`⛔ ${bold("Planned, but blocked")}`;
  if (isFinal(root) && !order.isSettled(root)) return say`⏳ ${bold("Waiting for upstream")}`;
  const first = standing.state?.queue[0];
  if (root.status === "waiting for lock" && first && rootKey(first) === rootKey(root))
    return say`⏳ ${bold("Checking before the apply")}`;
  return statusWords(root.status);
}

function whereabouts({ run, root }: RootView): Phrase {
  const picked =
    run.request.dirs.length === 0 &&
    run.kind === "plan" &&
    !run.request.roots &&
    !run.request.all &&
    !onDefaultBranch(run.source);
  const shared = (root.plan?.sharedWith ?? []).map(({ dir }) => code(dir));
  return joined([
    picked && [`Picked: ${root.reason}`],
    root.state?.local && ["Local state, kept in tfchat's data folder"],
    shared.length > 0 && say`Shares its state with ${listOf(shared)}, whose rules also apply`,
  ]);
}

function approvalLine(view: RootView): Phrase {
  const { root } = view;
  const given = currentApprovals(root).map(({ by, how }) =>
    how === "converge" ? say`the rule ${code(by)}` : [person(by)],
  );
  const approvedBy = given.length > 0 && say`Approved by ${listOf(given)}.`;
  if (root.status !== "awaiting approval") return approvedBy || [];
  const needed = approvalsNeeded(view);
  const eligible = eligibleApprovers(view);
  if (eligible.some((approvers) => approvers.length === 0))
    return say`Nobody else may approve this. An operator can add approvers, or set ${code("self_approval")}.`;
  const lists = new Map(eligible.map((approvers) => [approvers.join(), listOf(approvers.map(person))]));
  // A plan that was sent back keeps its approvals, and has not simply been waiting for more.
  const soFar = given.length > 0 && given.length < needed ? ` (${given.length} of ${needed} so far)` : "";
  return joined(
    [
      say`Needs ${counted(needed, "approval")} from ${joined([...lists.values()], ", who is also among ")}${soFar}.`,
      approvedBy,
    ],
    " ",
  );
}

/** Why the root stands where it does, ending with what to do next. */
function standingLines(view: RootView, order: Order, blockers: Blocker[]): (Phrase | false | undefined)[] {
  const { root, standing } = view;
  const upstream = order.pendingUpstream(root).map((pending) => code(rootLabel(pending)));
  const acknowledged = isWaiting(root) && revertsAcknowledged(view) && standing.acknowledgement;
  const asks = root.status === "awaiting approval" && whyConvergeAsks(view);
  const unsettled = isFinal(root) && !order.isSettled(root);
  return [
    !unsettled && root.why,
    ...blockers.map(({ text }) => say`⛔ ${text}`),
    asks ? [`Converge asks because ${asks}.`] : undefined,
    acknowledged &&
      say`⚠️ This reverts drift that ${person(acknowledged.by)} acknowledged: ${acknowledged.reason}`,
    root.status === "awaiting approval" &&
      root.unmet.length > 0 && [`Before it can be applied: ${root.unmet.join(" ")}`],
    upstream.length > 0 &&
      (unsettled || isWaiting(root)) &&
      say`It follows ${listOf(upstream)}, and is planned again after that.`,
    !unsettled && nextStep(view, blockers),
  ];
}

function nextStep(view: RootView, blockers: Blocker[]): Phrase | undefined {
  const { run, root, standing } = view;
  const applying = liveApply(standing.state);
  switch (root.status) {
    case "queued":
      return applying
        ? say`Waiting for the apply by ${describeActor(applying)} to end.`
        : say`Waiting for a worker${root.pool === "default" ? "" : ` of the pool ${root.pool}`}.`;
    case "planning":
      return root.earlyCounts
        ? say`Reviewing the plan. This card will update.`
        : say`This card will update when the plan is ready.`;
    case "awaiting approval":
      if (blockers.length === 0) return say`Read the diff in the thread, then approve or reject.`;
      return blockers.some(({ kind }) => kind === "branch-hold")
        ? say`Wait for that merge, or have the holder or an admin press ${takeOverLabel(view)}.`
        : undefined;
    case "waiting for lock":
      return queueLine(view);
    case "applying":
      return root.cancelledBy
        ? undefined
        : say`${counted(root.apply?.progress.done ?? 0, "resource")} done. Follow it in the thread.`;
    case "no changes":
      return say`The infrastructure already matches ${run.request.targets.length > 0 ? "the code of the targets" : "this code"}. There is nothing to approve.`;
    case "apply failed":
      return say`The thread has the error and what completed. Fix the cause, then press Re-plan.`;
    case "stale":
    case "expired":
    case "cancelled":
    case "rejected":
      return say`Press Re-plan to start again.`;
    default:
      return undefined;
  }
}

export function queueLine({ root, standing }: RootView): Phrase | undefined {
  const queue = standing.state?.queue ?? [];
  const place = queue.findIndex((waiter) => rootKey(waiter) === rootKey(root));
  const [holder] = queue;
  if (!holder || place <= 0) return say`It has the lock, and is applied once both branches are confirmed.`;
  return say`Waiting for ${describeActor(holder)}, with ${counted(place, "run")} ahead of this one.`;
}

function takeOverLabel({ run }: RootView): string {
  return onDefaultBranch(run.source) ? "Roll back" : "Take over";
}

function buttons(view: RootView, blockers: Blocker[]): (Button | false)[] {
  const { run, root, standing } = view;
  const subject = { run: run.id, index: root.index, shown: shownToken([root]) };
  const name = clip(`${run.repo} ${rootLabel(root)}`, 150);
  const destroy = root.plan?.counts.destroy ?? 0;
  const open = root.status === "awaiting approval";
  const clear = open && blockers.length === 0;
  const blockedBy = (kind: Blocker["kind"]) => open && blockers.some((blocker) => blocker.kind === kind);
  const warning = (title: string, text: string) =>
    ({ style: "danger", confirm: { title, text, danger: true } }) as const;
  const replannable =
    (isFinal(root) && !["applied", "no changes", "superseded"].includes(root.status)) || (open && !clear);
  return [
    clear &&
      control("Approve", "approve", subject, {
        style: "primary",
        confirm: {
          title: "Approve this plan?",
          text: `Apply ${name}. It will destroy ${counted(destroy, "resource")}.`,
          danger: destroy > 0,
        },
      }),
    blockedBy("branch-hold") &&
      control(
        takeOverLabel(view),
        "take-over",
        subject,
        warning(
          "Give up the hold?",
          `Applying this to ${name} may undo what the holding branch applied. It still needs approval.`,
        ),
      ),
    blockedBy("promotion") && control("Skip wait", "skip-promotion", subject),
    open && canCommitFix(view) && !root.fixBy && control("Commit fix", "commit-fix", subject),
    clear &&
      standing.rules.every((rules) => rules.break_glass.length > 0) &&
      control("Break glass", "break-glass", subject),
    open && control("Reject", "reject", subject, { style: "danger" }),
    root.stateLock !== undefined &&
      !root.forceUnlockBy &&
      control(
        "Force-unlock",
        "force-unlock",
        subject,
        warning(
          "Clear the state lock?",
          `Clear lock ${root.stateLock.id}. Do so only if that Terraform is no longer running.`,
        ),
      ),
    replannable && control("Re-plan", "replan", subject),
    !isFinal(root) &&
      !open &&
      !root.cancelledBy &&
      control(
        "Cancel",
        "cancel",
        subject,
        root.status === "applying"
          ? warning("Interrupt the apply?", `Terraform stops part-way through ${name}, and the root is held.`)
          : {},
      ),
  ];
}
