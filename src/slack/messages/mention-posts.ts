import { ruleQuorums, standingOf } from "../../runs/approvals-needed.ts";
import { isApprovable } from "../../runs/blockers.ts";
import { convergeRule } from "../../runs/converge.ts";
import { operationOf } from "../../runs/operations.ts";
import type { Order } from "../../runs/order.ts";
import { listOf, person, say, type Phrase } from "../../runs/phrase.ts";
import { changeToken } from "../../runs/plan.ts";
import type { RootView } from "../../runs/policy-context.ts";
import { ownersOf, requestersOf } from "../../runs/requesters.ts";
import { currentApprovals, whyUnproven, type RunRoot } from "../../runs/root.ts";
import { describeStop, stoppedBy } from "../../runs/stopping.ts";
import { applyFailed, hasFailed, isBusy, isFinal, isPlanning } from "../../runs/transitions.ts";
import { hashOf } from "../../support/hash.ts";
import { joined, sentence, type Message } from "./blocks.ts";
import type { OneOff, Outbox } from "./posts.ts";
import { failureMessage, readyMessage } from "./replies.ts";
import { tally } from "./root-lines.ts";
import { rootName } from "./words.ts";

/** Approvers hear once of each change, the requester once of the end, and `notify` of each failure of converge. */
export function mentionPosts(outbox: Outbox, order: Order): OneOff[] {
  const urgent = [...stopReasons(outbox), ...ofFailedApplies(outbox, order)];
  if (outbox.view.roots.some(({ root }) => isPlanning(root) || order.needsReplan(root))) return urgent;
  return [...urgent, ...toApprovers(outbox), ...toNotified(outbox, order), ...toRequester(outbox, order)];
}

/** One message for all the items whose keys have not been told yet. */
function once<T>({ wasSent }: Outbox, keyed: [string, T][], draw: (items: T[]) => Message): OneOff[] {
  const unsent = keyed.filter(([key]) => !wasSent(key));
  const covers = unsent.map(([key]) => key);
  return covers[0]
    ? [{ key: covers[0], covers, contents: () => [draw(unsent.map(([, item]) => item))] }]
    : [];
}

/** One reply for each reason, however many roots it was given for. */
function stopReasons(outbox: Outbox): OneOff[] {
  const byReason = new Map<string, Phrase>();
  for (const view of outbox.view.roots) {
    const words = view.root.stopReason && describeStop(view.root);
    if (!words) continue;
    const requesters = requestersOf(view);
    const owners = requesters.length > 0 ? requesters : ownersOf(view).slice(0, 1);
    const others = owners.filter((user) => user !== stoppedBy(view.root));
    const told = listOf((others.length > 0 ? others : owners).map(person));
    byReason.set(`stopped:${hashOf(words).slice(0, 12)}`, joined([told, words], " "));
  }
  return [...byReason].flatMap(([key, words]) => once(outbox, [[key, words]], () => sentence(words)));
}

function toApprovers(outbox: Outbox): OneOff[] {
  const keyOf = ({ root }: RootView) => `ready:${root.index}:${root.plan ? changeToken(root.plan) : ""}`;
  const ready = outbox.view.roots.filter((view) => isApprovable(view) && !convergeRule(view));
  // A reload can bring a rule, or new approvers for one, to a change that has been announced.
  const keysOf = (view: RootView) => [
    keyOf(view),
    ...ruleQuorums(view)
      .filter((quorum) => standingOf(view, quorum).missing > 0)
      .map(({ rule }) => `${keyOf(view)}:${hashOf(rule.approvers).slice(0, 12)}`),
  ];
  return once(
    outbox,
    ready.flatMap((view) => keysOf(view).map((key): [string, RootView] => [key, view])),
    (views) => readyMessage([...new Set(views)]),
  );
}

function toNotified(outbox: Outbox, order: Order): OneOff[] {
  const { run, roots } = outbox.view;
  if (!operationOf(run).isUnattended || roots.some(({ root }) => isBusy(root))) return [];
  const draw = (failed: RunRoot[]) => failureMessage(outbox.repo.notify, failed);
  if (run.refusal) return once(outbox, [["failed", run]], () => draw([]));
  const failed = roots.map(({ root }) => root).filter((root) => hasFailed(root) && order.isSettled(root));
  return once(
    outbox,
    failed.map((root) => [`failed:${root.index}:${root.since}`, root]),
    draw,
  );
}

/** The run's end may be days away, or have nobody to hear of it. The first failure is told at once, and others at a pause. */
function ofFailedApplies(outbox: Outbox, order: Order): OneOff[] {
  const { run, roots } = outbox.view;
  const keyOf = ({ root }: RootView) => `apply-failed:${root.index}`;
  const failed = roots.filter(({ root }) => applyFailed(root.status));
  const isOpen = roots.some(({ root }) => !isFinal(root) && !order.whySkipped(root));
  if (operationOf(run).isUnattended || (run.requester && !isOpen)) return [];
  if (failed.some((view) => outbox.wasSent(keyOf(view))) && roots.some(({ root }) => isBusy(root))) return [];
  const draw = (views: RootView[]) => {
    const people = run.requester
      ? [run.requester]
      : views.flatMap(({ root, policy }) => policy.author ?? currentApprovals(root).map(({ by }) => by));
    const endings = views.map(({ root }) => say`${rootName(root)} ended as "${root.status}"`);
    const rest = isOpen ? " Other roots are still open." : "";
    return sentence(
      joined(
        [
          listOf([...new Set(people)].map(person)),
          say`${listOf(endings)}.${rest} The card says what is next.`,
        ],
        " ",
      ),
    );
  };
  return once(
    outbox,
    failed.map((view) => [keyOf(view), view]),
    draw,
  );
}

function toRequester(outbox: Outbox, order: Order): OneOff[] {
  const { run, roots } = outbox.view;
  const ended = operationOf(run).concludes
    ? run.conclusion !== undefined
    : run.source !== undefined && roots.every(({ root }) => order.isSettled(root));
  const [only] = roots.length === 1 ? roots : [];
  const told =
    only?.root.notes.some((note) => note.isResult) === true ||
    (roots.length > 0 && roots.every(({ root }) => root.status === "superseded"));
  if (!run.requester || told || !(ended || run.refusal)) return [];

  const outcome =
    only && operationOf(run).applies && !whyUnproven(only.root) && !run.request.refreshOnly
      ? say`${rootName(only.root)} ended as "${only.root.status}"`
      : say`The run has ended${roots.length > 0 ? `: ${tally(roots, order)}` : ""}`;
  const news = run.refusal ?? say`${outcome}. The card says what is next.`;
  const words = say`${person(run.requester)} ${news}`;
  return once(outbox, [["ended", run]], () => sentence(words));
}
