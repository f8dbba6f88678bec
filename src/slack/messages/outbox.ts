import type { RepoConfig } from "../../config/schema.ts";
import { rulesFor } from "../../config/rules.ts";
import { isApprovable } from "../../runs/blockers.ts";
import { convergeRule } from "../../runs/converge.ts";
import { isNews } from "../../runs/drift.ts";
import type { Order } from "../../runs/order.ts";
import { counted, person, plainText, say } from "../../runs/phrase.ts";
import { changeToken, hasChanges } from "../../runs/plan.ts";
import type { Note } from "../../runs/root.ts";
import type { RootView, RunView } from "../../runs/standing.ts";
import { hasFailed, isBusy, isPlanning } from "../../runs/transitions.ts";
import { sentence, type Message } from "./blocks.ts";
import { inlineOrFile, type Content } from "./documents.ts";
import { driftProgress, driftReport, ENTRIES_ALWAYS_SHOWN, entryLines } from "./drift-report.ts";
import { lintCard } from "./lint-card.ts";
import {
  failureMessage,
  noteContents,
  noteText,
  progressMessage,
  readyMessage,
  type Enclosures,
} from "./replies.ts";
import { rootCard } from "./root-card.ts";
import { MOST_ROOT_CARDS, orderOf, rootlessCard, rootLine, runCard, tally } from "./run-card.ts";
import { rootName } from "./words.ts";

export const CARD = "card";
const MOST_SEPARATE_NOTES = 5;
const ERROR_ON_CARD = 300;

/** A message that is kept equal to the state. Without a channel, it is in the card's thread. */
export interface Living {
  key: string;
  channel?: string;
  message: Message;
}

/** Replies that are sent once. `covers` names all that they tell. */
export interface OneOff {
  key: string;
  covers?: string[];
  under?: string;
  contents: () => Promise<Content[]> | Content[];
}

export interface Outbox {
  view: RunView;
  repo: RepoConfig;
  wasSent: (key: string) => boolean;
  enclosures: (note: Note) => Promise<Enclosures>;
}

/** All that Slack should show of a run, in order. */
export function postsOf(outbox: Outbox): (Living | OneOff)[] {
  const { view, wasSent } = outbox;
  const { run, roots } = view;
  if (run.kind === "drift") return driftPosts(outbox);
  const order = orderOf(view);
  if (run.trigger !== "person" && !wasSent(CARD) && !isWorthTelling(view, order)) return [];

  const card = {
    key: CARD,
    channel: run.channel,
    message: run.kind === "lint" && roots.length > 0 ? lintCard(view) : runCard(view),
  };
  const large = roots.length > MOST_ROOT_CARDS;
  const detailed = roots.filter(({ root }) => !large || root.opened);
  return [
    card,
    ...detailed.flatMap((root) => rootPosts(outbox, root, order)),
    ...(large ? batchPosts(outbox, order) : []),
    ...mentionPosts(outbox, order),
  ].filter((post) => "message" in post || !wasSent(post.key));
}

/** An automatic run stays quiet until it has a change or a failure to show. */
function isWorthTelling({ run, roots }: RunView, order: Order): boolean {
  const tells = ({ root }: RootView) =>
    (hasFailed(root) && order.isSettled(root)) || (root.plan !== undefined && hasChanges(root.plan));
  return run.refusal !== undefined || run.leftBehind.length > 0 || roots.some(tells);
}

interface KeyedNote {
  key: string;
  view: RootView;
  note: Note;
}

function notesOf(view: RootView, order: Order): KeyedNote[] {
  const { run, root } = view;
  const notes = root.notes.map((note, index) => ({ key: `note:${root.index}:${index}`, view, note }));
  const error = root.error ?? "";
  const cardless = run.rootCount > MOST_ROOT_CARDS && !root.opened;
  if (root.status !== "plan failed" || !order.isSettled(root) || (error.length <= ERROR_ON_CARD && !cardless))
    return notes;
  return [
    ...notes,
    {
      key: `error:${root.index}:${root.since}`,
      view,
      note: { text: say`The plan failed. ${root.why ?? []}`, detail: root.error },
    },
  ];
}

function notePost({ enclosures }: Outbox, { key, view, note }: KeyedNote): OneOff {
  return { key, contents: async () => noteContents(view, note, await enclosures(note)) };
}

function rootPosts(outbox: Outbox, view: RootView, order: Order): (Living | OneOff)[] {
  const { run, root } = view;
  const cardKey = `root:${root.index}`;
  const noteworthy = !isPlanning(root) && root.status !== "no changes";
  const hasCard =
    run.rootCount > 1 && run.kind !== "lint" && (noteworthy || root.opened || outbox.wasSent(cardKey));
  const notes = notesOf(view, order).map((keyed) => ({
    ...keyed,
    key: root.opened ? `${keyed.key}:opened` : keyed.key,
  }));
  const firstResult = notes.findLastIndex(({ note }) => note.isResult);
  const posts: (Living | OneOff)[] = notes.map((keyed) => notePost(outbox, keyed));
  // One message for each result, so that an attempt which Terraform called stale leaves none behind.
  const progressKey = `progress:${root.index}:${root.notes.filter((note) => note.isResult).length - (root.apply?.recorded ? 1 : 0)}`;
  if (root.apply || outbox.wasSent(progressKey))
    posts.splice(firstResult < 0 ? posts.length : firstResult, 0, {
      key: progressKey,
      message: progressMessage(view),
    });
  return hasCard ? [{ key: cardKey, message: rootCard(view, order) }, ...posts] : posts;
}

/** A large run says its piece when it comes to rest, so that its thread is not a flood. */
function batchPosts(outbox: Outbox, order: Order): OneOff[] {
  const { view, wasSent, enclosures } = outbox;
  const unsent = view.roots
    .filter(({ root }) => !root.opened)
    .flatMap((root) => notesOf(root, order))
    .filter(({ key }) => !wasSent(key));
  const urgent = unsent.filter(({ note }) => note.broadcast).map((keyed) => notePost(outbox, keyed));
  const rest = unsent.filter(({ note }) => !note.broadcast);
  const [first] = rest;
  if (!first || view.roots.some(({ root }) => isBusy(root) || order.isAboutToMove(root))) return urgent;
  if (rest.length <= MOST_SEPARATE_NOTES) return unsent.map((keyed) => notePost(outbox, keyed));

  const contents = async () => {
    const summary = view.roots.map((root) => plainText(rootLine(root, order))).join("\n");
    const texts = await Promise.all(
      rest.map(async ({ view: root, note }) => noteText(root, note, await enclosures(note))),
    );
    const comment = say`Every root, with its diff or result: ${tally(view.roots, order)}. Read it, then go on at the card.`;
    return [
      inlineOrFile({ comment, name: `run-${view.run.id}.diff`, body: [summary, ...texts].join("\n\n") }),
    ];
  };
  return [...urgent, { key: first.key, covers: rest.map(({ key }) => key), contents }];
}

/** Approvers hear once of each change, the requester once of the end, and `notify` of each failure of converge. */
function mentionPosts({ view, repo, wasSent }: Outbox, order: Order): OneOff[] {
  const { run, roots } = view;
  if (roots.some(({ root }) => isPlanning(root) || order.needsReplan(root))) return [];
  const posts: OneOff[] = [];
  const once = <T>(keyed: [string, T][], draw: (items: T[]) => Message) => {
    const unsent = keyed.filter(([key]) => !wasSent(key));
    const covers = unsent.map(([key]) => key);
    if (covers[0])
      posts.push({ key: covers[0], covers, contents: () => [draw(unsent.map(([, item]) => item))] });
  };

  const ready = roots.filter((root) => isApprovable(root) && !convergeRule(root));
  once(
    ready.map((root) => [
      `ready:${root.root.index}:${root.root.plan ? changeToken(root.root.plan) : ""}`,
      root,
    ]),
    readyMessage,
  );

  if (run.kind === "converge" && !roots.some(({ root }) => isBusy(root))) {
    const failed = roots.map(({ root }) => root).filter((root) => hasFailed(root) && order.isSettled(root));
    once(
      failed.map((root) => [`failed:${root.index}:${root.since}`, root]),
      (items) => failureMessage(repo.notify, items),
    );
    if (run.refusal) once([["failed", run]], () => failureMessage(repo.notify, []));
  }

  const ended =
    run.kind === "lint"
      ? run.conclusion !== undefined
      : run.source !== undefined && roots.every(({ root }) => order.isSettled(root));
  const [only] = roots.length === 1 ? roots : [];
  const told =
    only?.root.notes.some((note) => note.isResult) === true ||
    (roots.length > 0 && roots.every(({ root }) => root.status === "superseded"));
  if (run.requester && (ended || run.refusal) && !told) {
    const outcome =
      only && run.kind !== "lint"
        ? say`${rootName(only.root)} ended as "${only.root.status}"`
        : say`The run has ended${roots.length > 0 ? `: ${tally(roots, order)}` : ""}`;
    const greeting = person(run.requester);
    once([["ended", run]], () =>
      sentence(
        run.refusal
          ? say`${greeting} ${run.refusal}`
          : say`${greeting} ${outcome}. The card says what is next.`,
      ),
    );
  }
  return posts;
}

function driftPosts({ view, repo, wasSent }: Outbox): (Living | OneOff)[] {
  const { run, roots } = view;
  const asked = run.trigger === "person";
  if (run.refusal || (asked && !run.source))
    return [{ key: CARD, channel: run.channel, message: rootlessCard(run) }];
  const all = run.conclusion?.drift;
  if (!all)
    return asked && roots.length > 0
      ? [{ key: CARD, channel: run.channel, message: driftProgress(view) }]
      : [];

  const checked = roots.filter(({ root }) => root.status !== "cancelled" && root.status !== "skipped");
  return [...new Set([run.channel, ...all.map(({ channel }) => channel)])].flatMap((channel) => {
    const everything = asked && channel === run.channel;
    const entries = all.filter((entry) => everything || entry.channel === channel);
    if (!everything && !entries.some(isNews)) return [];
    const count = checked.filter(
      ({ root }) => everything || (rulesFor(repo, root.dir).drift_channel ?? run.channel) === channel,
    ).length;
    const key = channel === run.channel ? CARD : `report:${channel}`;
    const report = { key, channel, message: driftReport(run, entries, count) };
    if (entries.length <= ENTRIES_ALWAYS_SHOWN || wasSent(`${key}:whole`)) return [report];
    const body = entries.map((entry) => plainText(entryLines(run, entry, 100))).join("\n\n");
    const comment = say`All ${counted(entries.length, "root")} of this report. Act on them at the report.`;
    return [
      report,
      {
        key: `${key}:whole`,
        under: key,
        contents: () => [inlineOrFile({ comment, name: `drift-${run.id}.txt`, body })],
      },
    ];
  });
}
