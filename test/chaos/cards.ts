import type { SlackStandIn } from "../../src/demo/slack/stand-in.ts";
import type { Message } from "../../src/demo/slack/workspace.ts";
import { labelsOf, textOf } from "../support/team.ts";
import type { Card } from "./records.ts";

export interface ShownCard extends Card {
  /** A copy, which later edits leave as it was. */
  message: Message;
  text: string;
  /** Several, if the roots of one run were planned on different commits. */
  bases: string[];
}

/** A message's blocks are replaced at each edit, so they key what was read from them. */
const readings = new WeakMap<object, ShownCard | undefined>();

/** Every card, in the channel or in a thread. Of the copies of one card, the newest is the live one. */
export function readCards(slack: SlackStandIn) {
  const all = slack.workspace.messages.flatMap((message) => {
    if (!readings.has(message.blocks)) readings.set(message.blocks, read(message));
    return readings.get(message.blocks) ?? [];
  });
  const withSeveralRoots = new Set(
    all.filter(({ text }) => /^.* · \d+ roots/.test(text)).map(({ run }) => run),
  );
  const live = new Set(
    new Map(all.map((card) => [card.run + (withSeveralRoots.has(card.run) ? card.root : ""), card])).values(),
  );
  return { live: [...live], dead: all.filter((card) => !live.has(card)) };
}

function read(message: Message): ShownCard | undefined {
  const text = textOf(message);
  const [, status, branch, root] = /^\S+ (.+?) · \w+@(\S+)(?: (\w+)(?:\n|$))?/.exec(text) ?? [];
  const [, run] = /· run (\w+)$/m.exec(text) ?? [];
  const [, requester] = /Requested by <@(\w+)>/.exec(text) ?? [];
  const [, head = "", bases = ""] = /head (\w+) · base (.+?) \(/.exec(text) ?? [];
  if (!status || !branch || !run || message.visibleTo) return undefined;
  const copy = { ...message, history: [...message.history] };
  return {
    run,
    branch,
    root,
    requester,
    status,
    buttons: labelsOf(message),
    message: copy,
    text,
    head,
    bases: bases.split(", "),
  };
}
