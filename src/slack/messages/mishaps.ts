// What is said when a message does not reach Slack as it should.
import type { KnownBlock } from "@slack/types";
import type { Setback } from "../../runs/delivery.ts";
import { code, inChannel, listOf, say, thread, type Phrase, type RunLink } from "../../runs/phrase.ts";
import { hashOf } from "../../support/hash.ts";
import { context, flatten, joined, sentence, type Message } from "./blocks.ts";
import type { Document } from "./documents.ts";

/** So many from each end: the first have the diffs, and the last have the results. */
const EARLIER_THREADS_SHOWN = 10;

/** Equal for two drawings that differ only in details and counts. */
export function gistOf({ text, blocks }: Message): string {
  return hashOf([text.replaceAll(/\d+/g, ""), blocks.filter(({ type }) => type === "actions")]).slice(0, 16);
}

function withFootnote(message: Message, note: Phrase): Message {
  return { ...message, blocks: flatten([message.blocks, context(note)]) };
}

export function withEarlierThreads(message: Message, urls: string[]): Message {
  if (urls.length === 0) return message;
  const links = urls
    .map((url, index) => ({ url, label: `thread ${index + 1}` }))
    .filter((_, index) => index < EARLIER_THREADS_SHOWN || index >= urls.length - EARLIER_THREADS_SHOWN);
  return withFootnote(
    message,
    say`Slack refused an edit, so this was posted anew. Earlier replies: ${listOf(links, links.length)}`,
  );
}

export function outOfThread(message: Message, run: RunLink): Message {
  return withFootnote(message, say`From ${thread(run)}, whose thread takes no replies.`);
}

/** The preformatted text of a message whose blocks were refused. */
export function asDocument({ blocks }: Message): Document | undefined {
  const texts = blocks
    .flatMap((block) => (block.type === "rich_text" ? block.elements : []))
    .flatMap((part) => (part.type === "rich_text_preformatted" ? part.elements : []))
    .map(({ text }) => text);
  if (texts.length === 0) return undefined;
  return { comment: say`The rest of that message:`, name: "message.txt", body: texts.join("\n\n") };
}

export function retired(run: RunLink): Message {
  return sentence(say`This copy is no longer kept up to date. Go on at ${thread(run)}.`);
}

function remedyFor({ kind, code: error }: Setback, botName: string): Phrase {
  if (["not_in_channel", "channel_not_found", "no_permission"].includes(error))
    return say`Invite me with ${code(`/invite @${botName}`)}`;
  if (error === "is_archived" || error === "is_inactive") return say`Unarchive the channel`;
  if (error === "restricted_action_thread_only_channel")
    return say`Mention me in a thread, or use another channel`;
  if (error.startsWith("restricted_action"))
    return say`Ask whoever manages the channel to add me to its posting permissions`;
  if (kind === "channel" || error === "message_limit_exceeded") return say`Ask a Slack admin to let me post`;
  return say`Ask whoever runs tfchat to read its log and run ${code("tfchat doctor")}`;
}

export function whyNothingPlanned(setback: Setback, botName: string): Phrase {
  return say`I cannot post in this channel (${code(setback.code)}), so the run is cancelled and nothing was applied. ${remedyFor(setback, botName)}, then send the command again.`;
}

export function undeliveredMessage(run: RunLink, setback: Setback, botName: string, card?: Message): Message {
  const { kind, channel, code: error } = setback;
  const what = kind === "channel" || kind === "app" ? say`I cannot post` : say`Slack has not taken a message`;
  const words = joined(
    [
      say`${what} in ${inChannel(channel)} (${code(error)}), so what it shows of ${thread(run)} may be missing or out of date.`,
      say`The run is not stopped, and I keep trying for a week. ${remedyFor(setback, botName)}.`,
      say`${code(`/tf status ${run.id}`)} says where it stands.`,
    ],
    " ",
  );
  const now: KnownBlock | undefined = card && {
    type: "section",
    text: { type: "mrkdwn", text: `Now: ${card.text}`, verbatim: true },
  };
  return sentence(words, now);
}
