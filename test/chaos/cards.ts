import type { SlackStandIn } from "../../src/demo/slack/stand-in.ts";
import type { Message } from "../../src/demo/slack/workspace.ts";
import { CHANNEL, labelsOf, textOf } from "../support/team.ts";
import type { Card } from "./records.ts";

export interface ShownCard extends Card {
  /** A copy, which later edits leave as it was. */
  message: Message;
  text: string;
  head: string;
  base: string;
}

/** A message's blocks are replaced at each edit, so they key what was read from them. */
const readings = new WeakMap<object, ShownCard | undefined>();

/** Every card in the channel, oldest first. */
export function allCards(slack: SlackStandIn): ShownCard[] {
  return slack.messages(CHANNEL).flatMap((message) => {
    if (!readings.has(message.blocks)) readings.set(message.blocks, read(message));
    return readings.get(message.blocks) ?? [];
  });
}

/** One for each run. A post that Slack took but reported as failed is made again, and the later one is kept up. */
export function liveCards(slack: SlackStandIn): ShownCard[] {
  return [...new Map(allCards(slack).map((card) => [card.run, card])).values()];
}

function read(message: Message): ShownCard | undefined {
  const text = textOf(message);
  const [, status, branch] = /^\S+ (.+?) · infra@(\S+)/.exec(text) ?? [];
  const [, run] = /· run (\w+)$/m.exec(text) ?? [];
  const [, head = "", base = ""] = /head (\w+) · base (\w+)/.exec(text) ?? [];
  return status && branch && run
    ? {
        run,
        branch,
        status,
        buttons: labelsOf(message),
        message: { ...message, history: [...message.history] },
        text,
        head,
        base,
      }
    : undefined;
}
