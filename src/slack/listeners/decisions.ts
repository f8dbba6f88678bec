import { adminsOf } from "../../config/people.ts";
import { cancelRun } from "../../requests/cancel.ts";
import { takeDecision, type Taken } from "../../requests/decide.ts";
import { decide, whyNotStop, type DecisionName } from "../../runs/decisions.ts";
import { counted, listOf, say, type Phrase } from "../../runs/phrase.ts";
import { peopleIn, type RootView } from "../../runs/policy-context.ts";
import type { RunRoot } from "../../runs/root.ts";
import { isStarting, type Run } from "../../runs/run.ts";
import { stoppedBy } from "../../runs/stopping.ts";
import { isFinal } from "../../runs/transitions.ts";
import { readRootView, readRunView, repoOf } from "../../store/views.ts";
import { lines, sentence, type Message } from "../messages/blocks.ts";
import type { Subject } from "../messages/controls.ts";
import { rootName } from "../messages/words.ts";
import type { SlackServices } from "../services.ts";
import { denial, Denied } from "./caller.ts";

export interface Deciding {
  run: Run;
  subject: Subject;
  user: string;
  reason?: string;
  /** What a command is answered with if nothing is refused. A button's card is answer enough. */
  done?: Phrase;
}

/** Takes a decision on the button's root, or on each root of its run that `concerns` picks. */
export async function decideOn(
  slack: SlackServices,
  { run, subject, user, reason, done }: Deciding,
  name: DecisionName,
  concerns: (root: RunRoot) => boolean = () => false,
): Promise<Message | undefined> {
  const { store, config, directory } = slack;
  const { index, shown } = subject;
  const views =
    index === undefined
      ? (await readRunView(store, config, run)).roots
      : [await readRootView(store.reader(), config, { run: run.id, index })];
  const membership = await directory.groupsAmong(views.flatMap(peopleIn));
  const decision = { user, reason, groups: membership.groups, shown };
  const asMember = {
    ...membership.groups,
    ...Object.fromEntries(membership.unread.map((id) => [id, [user]])),
  };
  /** Only a refusal that would stand for a member of the unread groups is known to be true. */
  const explain = (view: RootView, why: Phrase) => {
    if (membership.unread.length === 0) return why;
    const forAll = index === undefined;
    const atBest = decide(name, view, {
      ...decision,
      groups: asMember,
      forAll,
      shown: forAll ? undefined : shown,
    });
    return "refused" in atBest ? atBest.refused : denial(why, membership).phrase;
  };
  const summarise = (taken: Taken) => leftOut(taken, explain) ?? done;
  const taken = await takeDecision(slack, name, { run: run.id, index, concerns }, decision, summarise);
  if ("refused" in taken) throw new Denied(taken.refused);
  const [first] = taken.refusals;
  if (first && views.length === 1) throw new Denied(explain(...first));
  const summary = summarise(taken);
  // Only a refusal is final. A mere answer would be worked out again if it had to be sent again.
  if (summary && taken.refusals.length === taken.count) throw new Denied(summary);
  return summary && sentence(summary);
}

function leftOut(
  { count, refusals }: Taken,
  explain: (view: RootView, why: Phrase) => Phrase,
): Phrase | undefined {
  if (refusals.length === 0) return undefined;
  const reasons = refusals
    .slice(0, 10)
    .map(([view, why]) => say`${rootName(view.root)}: ${explain(view, why)}`);
  const left = refusals.map(([{ root }]) => rootName(root));
  const summary = say`Done for ${count - left.length} of ${counted(count, "root")}. Left as they are: ${listOf(left, 3)}.`;
  return lines([summary, ...reasons]);
}

/** Stopping is about the root, not about the plan that the card showed. */
export async function cancel(slack: SlackServices, deciding: Deciding): Promise<Message | undefined> {
  const { run, user, subject, reason, done } = deciding;
  if (!isStarting(run))
    return decideOn(
      slack,
      { ...deciding, subject: { ...subject, shown: undefined } },
      "cancel",
      (root) => !isFinal(root),
    );

  const repo = repoOf(slack.config, run.repo);
  const people = [...repo.approvers, ...adminsOf(slack.config, repo)];
  const membership = await slack.directory.groupsAmong(people);
  const barred = whyNotStop(
    [run.requester ?? [], people].flat(),
    { user, groups: membership.groups },
    "cancel this",
  );
  if (barred) throw denial(barred.refused, membership);
  await cancelRun(slack, run.id, { by: user, reason }, done);
  return done && sentence(done);
}

/** Adds the reason from a form to what its author has just rejected or cancelled. */
export async function explainStop(
  slack: SlackServices,
  deciding: Deciding,
  name: "explain-rejection" | "explain-cancel",
): Promise<Message | undefined> {
  const { run, user, subject, reason } = deciding;
  if (!reason) return undefined;
  if (run.cancelledBy === user) return cancelRun(slack, run.id, { by: user, reason }).then(() => undefined);
  const isMeant = (root: RunRoot) =>
    stoppedBy(root) === user &&
    root.stopReason === undefined &&
    (root.status === "rejected") === (name === "explain-rejection");
  return decideOn(slack, { ...deciding, subject: { ...subject, shown: undefined } }, name, isMeant);
}
