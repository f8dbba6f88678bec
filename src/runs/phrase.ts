import { z } from "zod";

/** A run, with the link to its thread once it has one. */
export const runLinkSchema = z.object({ id: z.string(), link: z.string().optional() });
export type RunLink = z.output<typeof runLinkSchema>;

/** A sentence kept apart from any markup, so that users' text in it stays text wherever it is shown. */
export const phraseSchema = z.array(
  z.union([
    z.string(),
    z.object({ person: z.string() }),
    z.object({ channel: z.string() }),
    z.object({ code: z.string() }),
    z.object({ bold: z.string() }),
    z.object({ url: z.string(), label: z.string() }),
    z.object({ thread: runLinkSchema }),
    z.object({ since: z.number() }),
    z.object({ moment: z.number() }),
  ]),
);
export type Phrase = z.output<typeof phraseSchema>;
export type PhrasePart = Phrase[number];

export function say(words: TemplateStringsArray, ...parts: (PhrasePart | Phrase | number)[]): Phrase {
  return words
    .flatMap((word, index) => {
      const part = parts[index] ?? "";
      return [word, typeof part === "number" ? String(part) : part].flat();
    })
    .filter((part) => part !== "");
}

export const person = (id: string): PhrasePart => ({ person: id });
export const inChannel = (id: string): PhrasePart => ({ channel: id });
export const code = (text: string): PhrasePart => ({ code: text });
export const bold = (text: string): PhrasePart => ({ bold: text });
export const sha = (commit: string): PhrasePart => code(commit.slice(0, 7));
export const since = (time: number): PhrasePart => ({ since: time });
/** A date and time, which Slack shows in each reader's own zone. */
export const moment = (time: number): PhrasePart => ({ moment: time });
export const thread = ({ id, link }: RunLink): PhrasePart => ({ thread: { id, link } });

/** A command keeps a mention that Slack sent without a name as @ and the ID. */
const UNNAMED_MENTION = /(?<![<\w])@([UWS](?=[A-Z]*\d)[A-Z\d]{4,})\b/;

/** What a person typed in a command, with the people whom they mentioned. */
export function typed(text: string): Phrase {
  return text
    .split(UNNAMED_MENTION)
    .flatMap((piece, index) => (index % 2 === 1 ? person(piece) : piece || []));
}

/** What is in backticks, or else a word that could begin or end bold, italic or struck text. */
const MARKED = /`([^`]+)`|((?<!\S)(?:[^\s`]*?(?:[*~]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}]))|`)\S*)/gu;

/** Slack has no escape for its marks of style, but reads none inside code. */
export function inert(part: PhrasePart): Phrase {
  if (typeof part !== "string") return [part];
  return part.split(MARKED).flatMap((piece, at) => (!piece ? [] : at % 3 === 0 ? piece : code(piece)));
}

/** Names the first few, and counts the rest. */
export function listOf(parts: (PhrasePart | Phrase)[], most = 10): Phrase {
  const named = parts.slice(0, most).flatMap((part, index) => (index === 0 ? [part] : [", ", part]).flat());
  return parts.length > most ? say`${named} and ${parts.length - most} more` : named;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function plainText(phrase: Phrase): string {
  return phrase
    .map((part) => {
      if (typeof part === "string") return part;
      if ("person" in part) return part.person;
      if ("channel" in part) return part.channel;
      if ("code" in part) return part.code;
      if ("bold" in part) return part.bold;
      if ("url" in part) return part.label;
      if ("moment" in part) return new Date(part.moment).toISOString();
      return "thread" in part ? `run ${part.thread.id}` : `since ${new Date(part.since).toISOString()}`;
    })
    .join("");
}
