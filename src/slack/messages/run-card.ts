import type { Button } from "@slack/types";
import { whomToAsk } from "../../runs/approvals-needed.ts";
import { shownToken } from "../../runs/approvals.ts";
import { blockersOf, describeBlocker, isApprovable } from "../../runs/blockers.ts";
import { awaitsReplan, replacementOf } from "../../runs/branch.ts";
import { destroysAnothers } from "../../runs/cross-root.ts";
import { rootLabel } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import { orderOf, type Order } from "../../runs/order.ts";
import {
  bold,
  code,
  counted,
  listOf,
  person,
  plainText,
  say,
  thread,
  type Phrase,
} from "../../runs/phrase.ts";
import { describeCounts, type Plan } from "../../runs/plan.ts";
import type { RootView, RunView } from "../../runs/policy-context.ts";
import { removesAny, totalOf, whyUnproven, type RunRoot } from "../../runs/root.ts";
import { isPickedByChange, onDefaultBranch, type Run } from "../../runs/run.ts";
import { hasStaleLockFile } from "../../runs/stale-lock-file.ts";
import { describeStop } from "../../runs/stopping.ts";
import { applyFailed, hasFailed, isBusy, isFinal, isPlanning, isWaiting } from "../../runs/transitions.ts";
import { actions, context, joined, lines, message, section, sections, type Message } from "./blocks.ts";
import { control } from "./controls.ts";
import { removalWarning, revertButton } from "./root-buttons.ts";
import { rootCard } from "./root-card.ts";
import { sharedRootLines, tally } from "./root-lines.ts";
import { ruleBlocks } from "./rule-lines.ts";
import { runChangeBlocks } from "./run-changes.ts";
import { versionLines, whyBlock } from "./why.ts";
import {
  BLOCKED,
  flagLines,
  orphanedLines,
  PREVIEW,
  provenance,
  replacedLine,
  rootName,
  statusIn,
  statusWords,
  target,
  unclaimedLine,
} from "./words.ts";

/** Above this, the thread gets one file for many roots in place of messages for each. */
export const MOST_ROOT_CARDS = 10;

export function runCard(view: RunView): Message {
  const [only, ...others] = view.roots;
  if (!only) return rootlessCard(view);
  return others.length === 0 ? rootCard(only, orderOf(view)) : manyRootsCard(view);
}

/** A run that is still starting, was refused, or found nothing to work on. */
export function rootlessCard(view: RunView): Message {
  const { run } = view;
  const subject = joined([target(view), listOf(run.request.dirs.map(code), 5)], " ");
  const { title, body } = rootlessWords(run);
  const heading = joined([title, subject]);
  return message(joined([heading, run.refusal], ": "), (room) => [
    section(lines([heading, flagLines(run, room), orphanedLines(run, room)])),
    whyBlock(run, []),
    context(provenance(run)),
    section(lines([body, unclaimedLine(view, room), run.replacedBy && replacedLine(run.replacedBy)])),
    actions([
      !run.source && !run.refusal && control("Cancel", "cancel", { run: run.id }),
      run.refusal !== undefined &&
        !run.replacedBy &&
        run.edit?.stage !== "needless" &&
        (operationOf(run).followsBranch || run.edit !== undefined) &&
        control("Re-plan", "replan", { run: run.id }),
    ]),
  ]);
}

function rootlessWords(run: Run): { title: Phrase; body: Phrase } {
  if (run.refusal && run.cancelledBy) return { title: statusWords("cancelled"), body: run.refusal };
  if (run.refusal && run.edit?.stage === "needless")
    return { title: say`➖ ${bold("Nothing to change")}`, body: run.refusal };
  if (run.refusal && run.request.edit)
    return { title: say`❌ ${bold(`Could not ${run.request.edit.kind}`)}`, body: run.refusal };
  if (run.refusal) {
    const failure = operationOf(run).applies ? "Could not plan" : "Could not check";
    return { title: say`❌ ${bold(failure)}`, body: run.refusal };
  }
  if (!run.source && run.edit)
    return {
      title: say`⏳ ${bold(`Preparing the ${run.edit.request.kind}`)}`,
      body: say`This card will update.`,
    };
  if (!run.source)
    return { title: statusWords("queued"), body: say`Fetching the code. This card will update.` };
  if (run.revert)
    return { title: say`⚠️ ${bold("Nothing was planned")}`, body: say`The revert leaves no root to plan.` };
  const hasNoRoot = run.request.all || onDefaultBranch(run.source);
  const body = hasNoRoot
    ? say`There is no root to plan. An operator can add one under ${code("roots.add")} in tfchat.yml.`
    : say`No root is affected. To plan anyway, name a directory or add ${code("--all")}.`;
  if (!operationOf(run).applies) return { title: say`⚠️ ${bold("Nothing was checked")}`, body };
  // Nothing has shown that these files change nothing.
  if (run.unclaimed && isPickedByChange(run) && run.orphanedRoots.length === 0)
    return { title: say`➖ ${bold("Nothing was planned")}`, body: say`No root is affected.` };
  const isUnchanged = !hasNoRoot && run.orphanedRoots.length === 0;
  return {
    title:
      isUnchanged && !run.request.refreshOnly
        ? statusWords("no changes")
        : say`⚠️ ${bold("Nothing was planned")}`,
    body,
  };
}

function urgency({ root }: RootView): number {
  if (isPlanning(root)) return 5;
  if ((removesAny(root) || root.plan?.riskCount) && !isFinal(root)) return 0;
  if (hasFailed(root)) return 1;
  if (!isFinal(root)) return 2;
  return removesAny(root) ? 3 : 4;
}

/** A failed apply has left the infrastructure half changed, which matters more than what the other roots wait for. */
function failureWhileOpen(views: RootView[], order: Order): Phrase | undefined {
  const roots = views.map(({ root }) => root);
  const failed = roots.filter(({ status }) => applyFailed(status));
  if (failed.length === 0 || roots.every((root) => order.isSettled(root))) return undefined;
  const how = failed.every(({ status }) => status === "interrupted") ? "interrupted" : "apply failed";
  return say`${statusWords(how)} in ${listOf(failed.map(rootName), 3)}, with other roots still open`;
}

function overall({ run, roots }: RunView, order: Order): Phrase {
  const some = (test: (root: RunRoot) => boolean) => roots.some(({ root }) => test(root));
  if (some((root) => root.status === "applying" || root.status === "waiting for lock"))
    return statusWords("applying");
  if (some((root) => isPlanning(root) || order.needsReplan(root) || order.awaitsComparison(root)))
    return statusWords("planning");
  if (roots.some(isApprovable)) return statusWords("awaiting approval");
  if (some((root) => root.status === "awaiting approval")) return BLOCKED;
  if (some(isWaiting)) return statusWords("approved");
  if (some(hasFailed)) return say`❌ ${bold("Ended with failures")}`;
  if (!isProven(roots)) return say`⚠️ ${bold("Ended with warnings")}`;
  if (run.source?.unpushed && some((root) => root.status === "checked")) return PREVIEW;
  const statuses = [
    ...new Set(roots.map(({ root }) => root.status).filter((status) => status !== "no changes")),
  ];
  return statuses.length > 1 ? say`🏁 ${bold("Ended")}` : statusIn(run, statuses[0] ?? "no changes");
}

/** An address for several roots need only match in one of them. */
function isProven(views: RootView[]): boolean {
  const roots = views.map(({ root }) => root);
  const [first, ...others] = roots.map(({ plan }) => (plan?.unmatched ?? []).map(({ address }) => address));
  const matchesNowhere = first?.some((address) => others.every((missed) => missed.includes(address)));
  return !matchesNowhere && !roots.some((root) => whyUnproven(root) === "mock outputs");
}

/** What may yet be applied or, when nothing is left, what was. */
function totalCounts(views: RootView[]): Phrase | undefined {
  const roots = views.map(({ root }) => root);
  const ahead = roots.filter((root) => !isFinal(root) && !isPlanning(root));
  const summed = ahead.length > 0 ? ahead : roots.filter(({ status }) => status === "applied");
  if (summed.length === 0) return undefined;
  return [bold(describeCounts(totalOf(summed), ahead.length > 0 ? "future" : "past")), " in all"];
}

/** Those that may yet be applied or, once the run has ended, all. */
function plansInQuestion(views: RootView[]): Plan[] {
  const roots = views.map(({ root }) => root);
  const open = roots.filter((root) => !isFinal(root));
  return (open.length > 0 ? open : roots).flatMap((root) => (isPlanning(root) ? [] : (root.plan ?? [])));
}

function unlisted(hidden: RootView[], order: Order): Phrase {
  const { destroy, forget } = totalOf(hidden.map(({ root }) => root).filter((root) => !isFinal(root)));
  const removed = [destroy > 0 && `${destroy} to destroy`, forget > 0 && `${forget} to forget`].filter(
    Boolean,
  );
  return say`… and ${counted(hidden.length, "more root")}: ${tally(hidden, order)}${removed.length > 0 ? `, with ${removed.join(" and ")}` : ""}.`;
}

/** Who stopped which roots and why, and where they were planned again. Each is said once for all its roots. */
function endings(roots: RootView[], room: number): Phrase {
  const byText = new Map<string, { words: Phrase; names: Phrase }>();
  for (const view of roots) {
    const newer = replacementOf(view);
    for (const words of [describeStop(view.root), newer && say`Planned again in ${thread(newer)}.`]) {
      if (!words) continue;
      const ending = byText.get(plainText(words)) ?? { words, names: [] };
      ending.names.push(code(rootLabel(view.root)));
      byText.set(plainText(words), ending);
    }
  }
  return lines(
    [...byText.values()]
      .slice(0, room)
      .map(({ words, names }) =>
        names.length === roots.length ? words : say`${listOf(names, 3)}: ${words}`,
      ),
  );
}

/** Each freeze once, however many roots it holds back. */
function freezeLines(roots: RootView[]): Phrase[] {
  const texts = roots
    .flatMap((view) => (isWaiting(view.root) ? blockersOf(view) : []))
    .filter(({ kind }) => kind === "freeze")
    .map((blocker) => say`⛔ ${describeBlocker(blocker)}`);
  return [...new Map(texts.map((text) => [plainText(text), text])).values()];
}

function manyRootsCard(view: RunView): Message {
  const { run, roots } = view;
  const bare = roots.map(({ root }) => root);
  const order = orderOf(view);
  const failure = failureWhileOpen(roots, order);
  const isMoving = roots.some(({ root }) => isBusy(root) || order.isAboutToMove(root));
  const heading = joined([failure ?? overall(view, order), target(view), [counted(roots.length, "root")]]);
  const listed = roots
    .filter(
      ({ root }) =>
        root.status !== "no changes" ||
        root.plan?.checkBlocks?.failed ||
        whyUnproven(root) ||
        (root.plan?.emptyState !== undefined && operationOf(run).destroys) ||
        !order.isSettled(root),
    )
    .toSorted((a, b) => urgency(a) - urgency(b));
  const rootLines = sharedRootLines(listed, order);
  const approvers = [...new Set(roots.filter(isApprovable).flatMap(whomToAsk))];
  const held =
    !onDefaultBranch(run.source) &&
    roots.every(({ root }) => isFinal(root)) &&
    roots.some(({ root }) => root.status === "applied");
  const details =
    roots.length > MOST_ROOT_CARDS
      ? "The thread gets every root's diff. Open a root to read or approve it alone."
      : "Each root's details are in the thread.";

  return message(joined([heading, [tally(roots, order)]]), (room) => [
    section(
      lines([
        heading,
        failure && isMoving && say`⏳ The other roots go on.`,
        flagLines(run, room),
        orphanedLines(run, room),
        joined([totalCounts(roots), [tally(roots, order)]]),
      ]),
    ),
    whyBlock(run, bare),
    runChangeBlocks(bare, room),
    sections(rootLines.slice(0, room).map(({ line }) => line)),
    section(versionLines(bare, room)),
    context(
      lines([
        rootLines.length > room &&
          unlisted(
            rootLines.slice(room).flatMap(({ views }) => views),
            order,
          ),
        listed.length < roots.length && [`${counted(roots.length - listed.length, "root")} unchanged.`],
        unclaimedLine(view, room),
        provenance(run, plansInQuestion(roots)),
      ]),
    ),
    ruleBlocks(roots, room),
    sections(freezeLines(roots).slice(0, room)),
    listed.length > 0 &&
      section(
        joined(
          [
            approvers.length > 0 && say`${listOf(approvers.map(person))} may approve.`,
            [details],
            held && say`Each apply placed a hold, which ends with the branch's merge.`,
          ],
          " ",
        ),
      ),
    section(endings(roots, room)),
    actions(buttons(view, order)),
  ]);
}

function buttons({ run, roots }: RunView, order: Order): (Button | false)[] {
  const subject = { run: run.id, shown: shownToken(roots.map(({ root }) => root)) };
  const open = roots.filter(isApprovable).map(({ root }) => root);
  const approvable = open.filter((root) => !destroysAnothers(root));
  const empty = approvable.filter(({ plan }) => plan?.findingKinds.includes("empty-state")).length;
  const risky = approvable.filter(({ plan }) => plan?.riskCount).length;
  const cautions = [
    risky > 0 && `It includes ${counted(risky, "root")} with a risk. `,
    open.length > approvable.length &&
      `It leaves out ${counted(open.length - approvable.length, "root")} with a cross-root-destroy finding. `,
    empty > 0 && `It includes ${counted(empty, "root")} with an empty-state finding. `,
  ]
    .filter(Boolean)
    .join("");
  const planning = roots.some(({ root }) => isPlanning(root) || order.awaitsComparison(root));
  const text = `${removalWarning(approvable)} ${cautions}You approve each of these that you are entitled to: ${approvable.map(rootLabel).join(", ")}`;
  const live = roots.some(({ root }) => !isFinal(root));
  return [
    approvable.length > 0 &&
      !planning &&
      control("Approve all", "approve", subject, {
        style: "primary",
        confirm: { title: "Approve these plans?", text, danger: risky > 0 || approvable.some(removesAny) },
      }),
    roots.length > MOST_ROOT_CARDS && control("Open a root", "open-root", subject),
    roots.some(({ root }) => root.status === "awaiting approval") &&
      !planning &&
      control("Reject all", "reject", subject, { style: "danger" }),
    !planning && roots.some(hasStaleLockFile) && control("Upgrade providers", "upgrade", subject),
    !live && roots.some(awaitsReplan) && control("Re-plan", "replan", subject),
    revertButton(
      run,
      roots.map(({ root }) => root),
    ),
    live &&
      control("Cancel", "cancel", subject, {
        confirm: {
          title: "Cancel this run?",
          text: "Roots that have not been applied are dropped, and running applies are interrupted.",
          danger: true,
        },
      }),
  ];
}
