import { groupBy } from "../../review/groups.ts";
import { ownQuorum, standingOf } from "../../runs/approvals-needed.ts";
import { blockersOf, describeBlocker, isApprovable } from "../../runs/blockers.ts";
import { destroysAnothers } from "../../runs/cross-root.ts";
import { rootLabel } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import type { Order } from "../../runs/order.ts";
import { bold, code, listOf, plainText, say, type Phrase } from "../../runs/phrase.ts";
import { describeCounts } from "../../runs/plan.ts";
import type { RootView } from "../../runs/policy-context.ts";
import { countsOf, removesAny, whyUnproven } from "../../runs/root.ts";
import { ruleReports } from "../../runs/rule-words.ts";
import { isPickedByChange } from "../../runs/run.ts";
import { isPlanning, isWaiting } from "../../runs/transitions.ts";
import { clip, joined } from "./blocks.ts";
import { riskNote } from "./change-blocks.ts";
import { stateLines } from "./plan-blocks.ts";
import { headline, queueLine } from "./root-status.ts";
import { stepSummaries } from "./step-lines.ts";
import { rootName, unmatchedLines, UNPROVEN, unusedVarFilesLine } from "./words.ts";

export function tally(roots: RootView[], order: Order): string {
  const totals = new Map<string, number>();
  for (const view of roots) {
    const { root } = view;
    let words: string = root.status === "no changes" ? "unchanged" : root.status;
    if (root.status === "no changes" && root.plan?.checkBlocks?.failed)
      words = "unchanged with failing checks";
    if (root.status === "no changes" && view.run.request.refreshOnly) words = "with nothing to refresh";
    if (root.status === "applied" && view.run.request.refreshOnly) words = "refreshed";
    const unproven = whyUnproven(root);
    if (unproven) words = UNPROVEN[unproven].tally;
    if (root.status === "checked" && view.run.source.unpushed) words = "previewed";
    if (root.retired) words = "retired";
    if (order.mayReopen(root)) words = "waiting for upstream";
    else if (root.status === "awaiting approval" && !isApprovable(view)) words = "blocked";
    totals.set(words, (totals.get(words) ?? 0) + 1);
  }
  return [...totals].map(([words, count]) => `${count} ${words}`).join(", ");
}

/** Fewer roots than this are easier to find on lines of their own. */
const FEWEST_ON_ONE_LINE = 6;
const CHARACTERS_FOR_NAMES = 300;

/** Roots that have the same changes, and of which all else is the same too, share a line. */
export function sharedRootLines(views: RootView[], order: Order): { views: RootView[]; line: Phrase }[] {
  const likes = groupBy(views, (view) => {
    const { plan, index } = view.root;
    return plan?.changed && plan.groupsDigest
      ? plan.groupsDigest + plainText(rootLine(view, order, []))
      : index;
  });
  return [...likes.values()].flatMap((like) => {
    if (like.length < FEWEST_ON_ONE_LINE)
      return like.map((view) => ({ views: [view], line: rootLine(view, order) }));
    let used = 0;
    const named = like.filter(({ root }) => (used += rootLabel(root).length + 2) <= CHARACTERS_FOR_NAMES);
    const names = listOf(
      like.map(({ root }) => rootName(root)),
      Math.max(1, named.length),
    );
    return { views: like, line: rootLine(like[0]!, order, say`${names}, each`) };
  });
}

export function rootLine(view: RootView, order: Order, name = rootName(view.root)): Phrase {
  const { run, root } = view;
  const plan = isPlanning(root) ? undefined : root.plan;
  const changed = plan?.changed;
  const upstream = order.isSettled(root) ? [] : order.pendingUpstream(root);
  const failing = root.apply
    ? []
    : (plan?.checkBlocks?.shown ?? []).filter(({ status }) => status === "failed");
  const own = ownQuorum(view);
  const notes = joined([
    isPickedByChange(run) && [clip(root.reason, 120)],
    changed && Object.keys(plan.totals).join() === "output" && ["only outputs change"],
    root.lastCommit !== undefined && [`orphaned, code from ${root.lastCommit.slice(0, 7)}`],
    isWaiting(root) &&
      view.policy.state?.retired &&
      !operationOf(run).onlyState &&
      !operationOf(run).destroys && ["⚠️ retired: this makes it again"],
    changed && riskNote(plan),
    changed && plan.findingCount > 0 && [`💡 ${plan.findingKinds.join(", ")}`],
    ...unmatchedLines(root).slice(0, 2),
    isWaiting(root) && destroysAnothers(root) && ["left out of Approve all"],
    changed && plan.unusedVarFiles && unusedVarFilesLine(plan, 2),
    failing.length > 0 &&
      say`⚠️ failing: ${listOf(
        failing.map(({ address }) => code(address)),
        3,
      )}`,
    upstream.length > 0 &&
      say`after ${listOf(
        upstream.map((pending) => code(rootLabel(pending))),
        3,
      )}`,
    ...(isWaiting(root)
      ? blockersOf(view).map((blocker) =>
          blocker.kind === "freeze" ? ["❄️ frozen"] : describeBlocker(blocker),
        )
      : []),
    isApprovable(view) &&
      own.needed > 1 && [`${standingOf(view, own).given.length} of ${own.needed} approvals`],
    ruleReports(view).some(({ isOpen }) => isOpen) && ["🔒 waits for an approval rule"],
    root.status === "waiting for lock" && queueLine(view),
    ["skipped", "stale", "awaiting approval", "not applied"].includes(root.status) && root.why,
    root.apply?.warning,
    ...stepSummaries(root),
    ...(plan && (isWaiting(root) || !changed) ? stateLines(root, plan) : []),
  ]);
  const counts = changed
    ? describeCounts(countsOf(root) ?? plan.counts, root.status === "applied" ? "past" : "future")
    : root.earlyCounts && describeCounts(root.earlyCounts);
  const line = joined([
    say`${headline(view, order)} ${name}`,
    counts ? (removesAny(root) ? say`⚠️ ${bold(counts)}` : [counts]) : undefined,
  ]);
  return notes.length > 0 ? say`${line}\n        ${notes}` : line;
}
