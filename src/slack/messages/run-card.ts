import type { Button } from "@slack/types";
import { approvalsNeeded, currentApprovals, shownToken } from "../../runs/approvals.ts";
import { blockersOf, isApprovable } from "../../runs/blockers.ts";
import { Order } from "../../runs/order.ts";
import { bold, code, counted, listOf, person, say, type Phrase } from "../../runs/phrase.ts";
import { describeCounts, hasChanges } from "../../runs/plan.ts";
import type { RunRoot } from "../../runs/root.ts";
import { rootLabel, type Run } from "../../runs/run.ts";
import type { RootView, RunView } from "../../runs/standing.ts";
import { hasFailed, isFinal, isPlanning, isWaiting } from "../../runs/transitions.ts";
import { actions, clip, context, joined, lines, message, section, sections, type Message } from "./blocks.ts";
import { control } from "./controls.ts";
import { headline, queueLine, rootCard } from "./root-card.ts";
import { flagLines, leftBehindLines, provenance, rootName, statusWords, target } from "./words.ts";

/** Above this, the thread gets one file for many roots in place of messages for each. */
export const MOST_ROOT_CARDS = 10;

export function orderOf({ roots }: RunView): Order {
  return new Order(roots.map(({ root }) => root));
}

export function runCard(view: RunView): Message {
  const [only, ...others] = view.roots;
  if (!only) return rootlessCard(view.run);
  return others.length === 0 ? rootCard(only, orderOf(view)) : manyRootsCard(view);
}

/** A run that is still starting, was refused, or found nothing to work on. */
export function rootlessCard(run: Run): Message {
  const subject = joined([target(run), listOf(run.request.dirs.map(code), 5)], " ");
  const [title, body]: Phrase[] = run.refusal
    ? [
        say`❌ ${bold(run.kind === "plan" || run.kind === "converge" ? "Could not plan" : "Could not check")}`,
        run.refusal,
      ]
    : run.source
      ? [
          statusWords("no changes"),
          say`No root is affected. To plan anyway, name a directory or add ${code("--all")}.`,
        ]
      : [statusWords("queued"), say`Fetching the code. This card will update.`];
  const heading = joined([title, subject]);
  return message(joined([heading, run.refusal], ": "), (room) => [
    section(lines([heading, flagLines(run, room), leftBehindLines(run, room)])),
    context(provenance(run)),
    section(body ?? []),
    actions([
      !run.source && !run.refusal && control("Cancel", "cancel", { run: run.id }),
      run.refusal !== undefined && run.kind === "plan" && control("Re-plan", "replan", { run: run.id }),
    ]),
  ]);
}

function destroysOf(root: RunRoot): number {
  return root.plan?.counts.destroy ?? 0;
}

function urgency({ root }: RootView): number {
  if (destroysOf(root) > 0) return isFinal(root) ? 1 : 0;
  if (hasFailed(root)) return 2;
  return isPlanning(root) ? 5 : isFinal(root) ? 4 : 3;
}

export function tally(roots: RootView[], order: Order): string {
  const totals = new Map<string, number>();
  for (const view of roots) {
    const { root } = view;
    let words: string = root.status === "no changes" ? "unchanged" : root.status;
    if (isFinal(root) && !order.isSettled(root)) words = "waiting for upstream";
    else if (root.status === "awaiting approval" && !isApprovable(view)) words = "blocked";
    totals.set(words, (totals.get(words) ?? 0) + 1);
  }
  return [...totals].map(([words, count]) => `${count} ${words}`).join(", ");
}

function overall({ roots }: RunView, order: Order): Phrase {
  const some = (test: (root: RunRoot) => boolean) => roots.some(({ root }) => test(root));
  if (some((root) => root.status === "applying" || root.status === "waiting for lock"))
    return statusWords("applying");
  if (some((root) => isPlanning(root) || order.needsReplan(root))) return statusWords("planning");
  if (roots.some(isApprovable)) return statusWords("awaiting approval");
  if (some((root) => root.status === "awaiting approval")) return say`⛔ ${bold("Planned, but blocked")}`;
  if (some(isWaiting)) return statusWords("approved");
  if (some(hasFailed)) return say`❌ ${bold("Ended with failures")}`;
  const statuses = [
    ...new Set(roots.map(({ root }) => root.status).filter((status) => status !== "no changes")),
  ];
  return statuses.length > 1 ? say`🏁 ${bold("Ended")}` : statusWords(statuses[0] ?? "no changes");
}

function manyRootsCard(view: RunView): Message {
  const { run, roots } = view;
  const order = orderOf(view);
  const heading = joined([overall(view, order), target(run), [counted(roots.length, "root")]]);
  const listed = roots
    .filter(({ root }) => root.status !== "no changes" || !order.isSettled(root))
    .toSorted((a, b) => urgency(a) - urgency(b));
  const planned = roots.flatMap(({ root }) => (root.plan && !isPlanning(root) ? [root.plan.counts] : []));
  const sum = (name: "add" | "change" | "destroy") =>
    planned.reduce((total, counts) => total + counts[name], 0);
  const counts = describeCounts({ add: sum("add"), change: sum("change"), destroy: sum("destroy") });
  const approvers = [
    ...new Set(roots.filter(isApprovable).flatMap(({ standing }) => standing.rules[0].approvers)),
  ];
  const details =
    roots.length > MOST_ROOT_CARDS
      ? "Open a root to read or approve it alone."
      : "Each root's diff and buttons are in the thread.";

  return message(joined([heading, [tally(roots, order)]]), (room) => [
    section(
      lines([
        heading,
        flagLines(run, room),
        leftBehindLines(run, room),
        planned.length > 0 && [bold(counts), ` in all · ${tally(roots, order)}`],
      ]),
    ),
    sections(listed.slice(0, room).map((root) => rootLine(root, order))),
    context(
      lines([
        listed.length > room && [
          `… and ${counted(listed.length - room, "more root")} (${tally(listed.slice(room), order)}; ${listed.slice(room).reduce((total, { root }) => total + destroysOf(root), 0)} to destroy), listed in the thread.`,
        ],
        listed.length < roots.length && [`${counted(roots.length - listed.length, "root")} unchanged.`],
        provenance(run),
      ]),
    ),
    listed.length > 0 &&
      section(
        approvers.length > 0 ? say`${listOf(approvers.map(person))} may approve. ${details}` : [details],
      ),
    actions(buttons(view)),
  ]);
}

export function rootLine(view: RootView, order: Order): Phrase {
  const { run, root } = view;
  const plan = isPlanning(root) ? undefined : root.plan;
  const changed = plan !== undefined && hasChanges(plan);
  const upstream = isFinal(root) && order.isSettled(root) ? [] : order.pendingUpstream(root);
  const notes = joined([
    run.kind === "plan" && run.request.dirs.length === 0 && !run.request.all && [clip(root.reason, 120)],
    changed && plan.findingCount > 0 && [`💡 ${plan.findingKinds.join(", ")}`],
    upstream.length > 0 &&
      say`after ${listOf(
        upstream.map((pending) => code(rootLabel(pending))),
        3,
      )}`,
    ...(isWaiting(root) ? blockersOf(view).map(({ text }) => text) : []),
    isApprovable(view) &&
      approvalsNeeded(view) > 1 && [`${currentApprovals(root).length} of ${approvalsNeeded(view)} approvals`],
    root.status === "waiting for lock" && queueLine(view),
    ["skipped", "stale", "awaiting approval"].includes(root.status) && root.why,
  ]);
  const counts = changed
    ? describeCounts(plan.counts, root.status === "applied" ? "past" : "future")
    : root.earlyCounts && describeCounts(root.earlyCounts);
  const line = joined([
    say`${headline(view, order)} ${rootName(root)}`,
    counts ? (destroysOf(root) > 0 ? say`⚠️ ${bold(counts)}` : [counts]) : undefined,
  ]);
  return notes.length > 0 ? say`${line}\n        ${notes}` : line;
}

function buttons({ run, roots }: RunView): (Button | false)[] {
  const subject = { run: run.id, shown: shownToken(roots.map(({ root }) => root)) };
  const approvable = roots.filter(isApprovable).map(({ root }) => root);
  const destroy = approvable.reduce((total, root) => total + destroysOf(root), 0);
  const planning = roots.some(({ root }) => isPlanning(root));
  const text = `It will destroy ${counted(destroy, "resource")}. Of ${counted(approvable.length, "root")}, you approve those that you are entitled to: ${approvable.map(rootLabel).join(", ")}`;
  const live = roots.some(({ root }) => !isFinal(root));
  const settled = roots.every(({ root }) => ["applied", "no changes", "superseded"].includes(root.status));
  return [
    approvable.length > 0 &&
      !planning &&
      control("Approve all", "approve", subject, {
        style: "primary",
        confirm: { title: "Approve these plans?", text, danger: destroy > 0 },
      }),
    roots.length > MOST_ROOT_CARDS && control("Open a root", "open-root", subject),
    roots.some(({ root }) => root.status === "awaiting approval") &&
      !planning &&
      control("Reject all", "reject", subject, { style: "danger" }),
    !live && !settled && control("Re-plan", "replan", subject),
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
