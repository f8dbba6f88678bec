import { listOf, person, plainText, say, type Phrase } from "../../runs/phrase.ts";
import {
  actions,
  button,
  context,
  fits,
  flatten,
  message,
  preformatted,
  section,
  sentence,
  type Message,
} from "./blocks.ts";

/** Even at four bytes a character, or six when escaped, a page fits in a message. */
const PAGE_BYTES = 6000;
const LONGEST_INLINE = 2900;

export const PAGE_ACTION = "page";

/** Text that may be of any length, under a sentence that says what it is. */
export interface Document {
  comment: Phrase;
  name: string;
  body: string;
  /** The long diffs of which the body has only the ends, in their order. The file that is sent has them whole. */
  diffs?: { plan: string; ends: string }[];
}

export type Content = Message | Document;

export function isDocument(content: Content): content is Document {
  return "body" in content;
}

/** Inline when small, as a file when not. */
export function inlineOrFile(document: Document): Content {
  const { comment, body } = document;
  const small = body.length <= LONGEST_INLINE && fits(flatten([section(comment), preformatted(body)]));
  return small ? sentence(comment, preformatted(body)) : document;
}

/** A file cannot mention anybody. So its text numbers the people, and the comment above it says who they are. */
export function documentOf(comment: Phrase, name: string, body: Phrase): Document {
  const idIn = (part: Phrase[number]) =>
    typeof part !== "string" && "person" in part ? part.person : undefined;
  const people = [...new Set(body.flatMap((part) => idIn(part) ?? []))];
  const label = (id: string) => `[person ${people.indexOf(id) + 1}]`;
  const legend = people.map((id) => say`${label(id)} is ${person(id)}`);
  const numbered = body.map((part) => {
    const id = idIn(part);
    return id ? label(id) : part;
  });
  return {
    comment: people.length > 0 ? say`${comment} In it, ${listOf(legend, 50)}.` : comment,
    name,
    body: plainText(numbered),
  };
}

export function pagesOf(body: string): string[] {
  const pages = [""];
  let bytes = 0;
  for (const piece of body.match(/[^\n]{1,500}\n?|\n/gu) ?? []) {
    const size = Buffer.byteLength(JSON.stringify(piece));
    if (bytes + size > PAGE_BYTES || (pages.at(-1)?.length ?? 0) + piece.length > LONGEST_INLINE) {
      pages.push("");
      bytes = 0;
    }
    pages[pages.length - 1] += piece;
    bytes += size;
  }
  return pages;
}

/** One page of a stored text, for where a file cannot go: a private reply, or a workspace without uploads. */
export function page(comment: Phrase, textId: string, pages: string[], index: number): Message {
  const turn = (label: string, to: number) =>
    to in pages && button(label, `${PAGE_ACTION}-${to < index ? "back" : "on"}`, `${textId}:${to}`);
  return message(comment, () => [
    section(comment, 1500),
    preformatted(pages[index]),
    pages.length > 1 &&
      context(say`Page ${index + 1} of ${pages.length}. Further pages are shown only to you.`),
    actions([turn("Previous page", index - 1), turn("Next page", index + 1)]),
  ]);
}
