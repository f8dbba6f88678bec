import type {
  ActionsBlockElement,
  Button,
  KnownBlock,
  MrkdwnElement,
  PlainTextElement,
  PlainTextOption,
} from "@slack/types";
import { isGroup } from "../../runs/people.ts";
import type { Phrase, PhrasePart } from "../../runs/phrase.ts";

/** Slack's limit for all of a message's blocks is undocumented. Messages of this size have not been refused. */
const BUDGET_BYTES = 10_000;
const MOST_BLOCKS = 50;
const LONGEST_TEXT = 2900;
const LONGEST_CODE = 200;
const ROOMS = [40, 20, 10, 5, 3, 1];

export interface Message {
  /** Shown in notifications, and wherever blocks are not. */
  text: string;
  blocks: KnownBlock[];
  broadcast?: boolean;
}

export type Blocks = (KnownBlock | false | undefined | Blocks)[];

export function clip(text: string, most: number): string {
  return text.length <= most ? text : `${text.slice(0, most - 1).replace(/[\uD800-\uDBFF]$/, "")}…`;
}

export function utcTime(time: number): string {
  return `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

function escape(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function link(url: string, label: string): string {
  return `<${escape(url).replaceAll("|", "%7C")}|${escape(label)}>`;
}

function markup(part: PhrasePart): string {
  if (typeof part === "string") return escape(part);
  if ("person" in part)
    return isGroup(part.person) ? `<!subteam^${escape(part.person)}>` : `<@${escape(part.person)}>`;
  if ("channel" in part) return `<#${escape(part.channel)}>`;
  // A backtick has no escape, so a look-alike stands in for it.
  if ("code" in part)
    return `\`${escape(clip(part.code, LONGEST_CODE).replaceAll("`", "ˋ").replaceAll("\n", " "))}\``;
  if ("bold" in part) return `*${escape(part.bold)}*`;
  if ("url" in part) return link(part.url, part.label);
  if ("thread" in part)
    return part.thread.link
      ? link(part.thread.link, `run ${part.thread.id}`)
      : `run \`${escape(part.thread.id)}\``;
  if ("moment" in part)
    return `<!date^${Math.floor(part.moment / 1000)}^{date_short_pretty} at {time}|${utcTime(part.moment)}>`;

  return `<!date^${Math.floor(part.since / 1000)}^{ago}|since ${utcTime(part.since)}>`;
}

/** The only way text gets into mrkdwn. It is measured after escaping, and never cut inside markup. */
export function mrkdwn(phrase: Phrase, most = LONGEST_TEXT): string {
  let text = "";
  for (const part of phrase) {
    const next = markup(part);
    if (text.length + next.length > most) {
      return typeof part === "string" ? clip(text + next, most).replace(/&\w{0,3}…$/, "…") : `${text}…`;
    }
    text += next;
  }
  return text;
}

export function lines(phrases: (Phrase | false | undefined)[]): Phrase {
  return joined(phrases, "\n");
}

export function joined(phrases: (Phrase | false | undefined)[], separator = " · "): Phrase {
  return phrases
    .filter((phrase): phrase is Phrase => Array.isArray(phrase) && phrase.length > 0)
    .flatMap((phrase, index) => (index === 0 ? phrase : [separator, ...phrase]));
}

function marked(phrase: Phrase, most?: number): MrkdwnElement {
  return { type: "mrkdwn", text: mrkdwn(phrase, most), verbatim: true };
}

export function plain(text: string, most = 75): PlainTextElement {
  return { type: "plain_text", text: clip(text, most), emoji: false };
}

export function option(label: string, value = label): PlainTextOption {
  return { text: plain(label), value };
}

export function section(phrase: Phrase, most?: number): KnownBlock | undefined {
  return phrase.length > 0 ? { type: "section", text: marked(phrase, most) } : undefined;
}

/** As many sections as the lines need. */
export function sections(phrases: Phrase[]): Blocks {
  const groups: Phrase[] = [];
  for (const phrase of phrases) {
    const grown = lines([groups.at(-1), phrase]);
    if (groups.length > 0 && mrkdwn(grown, Infinity).length <= LONGEST_TEXT)
      groups[groups.length - 1] = grown;
    else groups.push(phrase);
  }
  return groups.map((group) => section(group));
}

export function context(phrase: Phrase): KnownBlock | undefined {
  return phrase.length > 0 ? { type: "context", elements: [marked(phrase)] } : undefined;
}

/** Slack parses nothing in here, so it needs no escaping. */
export function preformatted(text: string | undefined): KnownBlock | undefined {
  if (!text) return undefined;
  return {
    type: "rich_text",
    elements: [{ type: "rich_text_preformatted", elements: [{ type: "text", text }] }],
  };
}

export interface ButtonOptions {
  style?: "primary" | "danger";
  confirm?: { title: string; text: string; danger?: boolean };
}

export function button(
  label: string,
  action: string,
  value: string,
  { style, confirm }: ButtonOptions = {},
): Button {
  return {
    type: "button",
    text: plain(label),
    action_id: action,
    value,
    style,
    confirm: confirm && {
      title: plain(confirm.title, 100),
      text: plain(confirm.text, 300),
      confirm: plain(label, 30),
      deny: plain("Back"),
      style: confirm.danger ? "danger" : "primary",
    },
  };
}

export function actions(elements: (ActionsBlockElement | false | undefined)[]): KnownBlock | undefined {
  const present = elements.filter((element) => typeof element === "object");
  return present.length > 0 ? { type: "actions", elements: present } : undefined;
}

export function flatten(blocks: Blocks): KnownBlock[] {
  return blocks.flatMap((block) => (Array.isArray(block) ? flatten(block) : block || []));
}

export function fits(blocks: KnownBlock[]): boolean {
  return blocks.length <= MOST_BLOCKS && Buffer.byteLength(JSON.stringify(blocks)) <= BUDGET_BYTES;
}

/** Draws with ever shorter lists until the message fits. `room` is how many items a list may show. */
export function message(notification: Phrase, draw: (room: number) => Blocks): Message {
  const text = mrkdwn(notification, 1000);
  let blocks: KnownBlock[] = [];
  for (const room of ROOMS) {
    blocks = flatten(draw(room));
    if (fits(blocks)) return { text, blocks };
  }
  return shortened({ text, blocks });
}

export function shortened({ text, blocks }: Message): Message {
  const summary: KnownBlock = { type: "section", text: { type: "mrkdwn", text, verbatim: true } };
  const controls = blocks.filter((block) => block.type === "actions");
  return {
    text,
    blocks: flatten([
      summary,
      context(["The rest is too long for one message. Read it in the thread."]),
      controls,
    ]),
  };
}

export function sentence(phrase: Phrase, ...more: Blocks): Message {
  return message(phrase, () => [section(phrase), more]);
}
