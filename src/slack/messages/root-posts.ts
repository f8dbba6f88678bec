import { operationOf } from "../../runs/operations.ts";
import type { Order } from "../../runs/order.ts";
import { say } from "../../runs/phrase.ts";
import type { RootView } from "../../runs/policy-context.ts";
import type { Note } from "../../runs/root.ts";
import { isBusy, isPlanning } from "../../runs/transitions.ts";
import { joined, lines } from "./blocks.ts";
import { documentOf, inlineOrFile } from "./documents.ts";
import type { Living, OneOff, Outbox } from "./posts.ts";
import { longDiffOf, noteContents, noteText, progressMessage } from "./replies.ts";
import { rootCard } from "./root-card.ts";
import { rootLine, tally } from "./root-lines.ts";
import { MOST_ROOT_CARDS } from "./run-card.ts";

const MOST_SEPARATE_NOTES = 5;

const ERROR_ON_CARD = 300;

interface KeyedNote {
  key: string;
  view: RootView;
  note: Note;
}

export function rootPosts(outbox: Outbox, view: RootView, order: Order): (Living | OneOff)[] {
  const { run, root } = view;
  const cardKey = `root:${root.index}`;
  const noteworthy = !isPlanning(root) && root.status !== "no changes";
  const hasCard =
    run.rootCount > 1 &&
    operationOf(run).isReviewed &&
    (noteworthy || root.opened || outbox.wasSent(cardKey));
  const notes = notesOf(view, order).map((keyed) => ({
    ...keyed,
    key: root.opened ? `${keyed.key}:opened` : keyed.key,
  }));
  const lastResult = notes.findLastIndex(({ note }) => note.isResult);
  const posts: (Living | OneOff)[] = notes.map((keyed) => notePost(outbox, keyed));
  const earlierResults = root.notes.filter((note) => note.isResult).length - (root.apply?.recorded ? 1 : 0);
  // One message for each result, so that an attempt which Terraform called stale leaves none behind.
  const progressKey = `progress:${root.index}:${earlierResults}`;
  if (root.apply || outbox.wasSent(progressKey))
    posts.splice(lastResult < 0 ? posts.length : lastResult, 0, {
      key: progressKey,
      message: progressMessage(view),
    });
  return hasCard ? [{ key: cardKey, message: rootCard(view, order) }, ...posts] : posts;
}

/** A large run says its piece when it comes to rest, so that its thread is not a flood. */
export function batchPosts(outbox: Outbox, order: Order): OneOff[] {
  const { view, wasSent, enclosures } = outbox;
  const unsent = view.roots
    .filter(({ root }) => !root.opened)
    .flatMap((root) => notesOf(root, order))
    .filter(({ key }) => !wasSent(key));
  const standsAlone = ({ note }: KeyedNote) => note.broadcast || note.file !== undefined;
  const urgent = unsent.filter(standsAlone).map((keyed) => notePost(outbox, keyed));
  const rest = unsent.filter((keyed) => !standsAlone(keyed));
  const [first] = rest;
  if (!first || view.roots.some(({ root }) => isBusy(root) || order.isAboutToMove(root))) return urgent;
  if (rest.length <= MOST_SEPARATE_NOTES) return unsent.map((keyed) => notePost(outbox, keyed));

  const contents = async () => {
    const summary = lines(view.roots.map((root) => rootLine(root, order)));
    const notes = await Promise.all(rest.map(async (it) => ({ ...it, enclosed: await enclosures(it.note) })));
    const texts = notes.map(({ view: root, note, enclosed }) => noteText(root, note, enclosed));
    const diffs = notes.flatMap(({ note, enclosed }) => longDiffOf(note, enclosed));
    const comment = say`Every root, with its diff or result: ${tally(view.roots, order)}. Read it, then go on at the card.`;
    const document = documentOf(comment, `run-${view.run.id}.diff`, joined([summary, ...texts], "\n\n"));
    return [inlineOrFile({ ...document, diffs })];
  };
  return [...urgent, { key: first.key, covers: rest.map(({ key }) => key), contents }];
}

function notesOf(view: RootView, order: Order): KeyedNote[] {
  const { run, root } = view;
  const notes = root.notes.map((note, index) => ({
    // Roots that share a module have the same patch, which is posted once.
    key: note.file ? `file:${note.attachment}` : `note:${root.index}:${index}`,
    view,
    note,
  }));
  const error = root.error ?? "";
  const cardless = run.rootCount > MOST_ROOT_CARDS && !root.opened;
  const errorIsOnCard = error.length <= ERROR_ON_CARD && !cardless;
  if (root.status !== "plan failed" || !order.isSettled(root) || errorIsOnCard) return notes;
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
