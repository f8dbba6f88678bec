import { Refusal } from "../../support/errors.ts";
import { DOUBLE_QUOTES, echo, plainName, SINGLE_QUOTES } from "./typography.ts";

export interface Word {
  /** Without its enclosing quotes and backticks. */
  text: string;
  /** As typed. */
  raw: string;
  quoting: "none" | "closed" | "unclosed";
}

const QUOTE = `[${DOUBLE_QUOTES}${SINGLE_QUOTES}]`;
/** An instance key such as ["a b"]. Group 1 is its content when escaped for a shell, group 2 otherwise. */
export const STRING_KEY = String.raw`[\[［](?:\\${QUOTE}(.*?)\\${QUOTE}|${QUOTE}((?:\\.|[^\\])*?)${QUOTE})[\]］]`;
/** A key is read whole, and all else one character at a time. */
const PIECE = new RegExp(`${STRING_KEY}|[^]`, "gu");

/** Splits at white space, except inside quotes and instance keys. Never fails, since a reason is free text. */
export function splitWords(text: string): Word[] {
  const pieces = text.match(PIECE) ?? [];
  const words: Word[] = [];
  for (let start = 0; start < pieces.length; start++) {
    if (isGap(pieces[start])) continue;
    const { word, end } = readWord(pieces, start);
    if (word.text !== "" || word.quoting !== "none") words.push(word);
    start = end;
  }
  return words;
}

function readWord(pieces: string[], start: number): { word: Word; end: number } {
  let text = "";
  let quoting: Word["quoting"] = "none";
  let end = start;
  for (; !isGap(pieces[end]); end++) {
    const piece = pieces[end] ?? "";
    if (piece === "`") continue;
    const quotes = [DOUBLE_QUOTES, SINGLE_QUOTES].find((family) => family.includes(piece));
    if (quotes && quoting === "none" && /^$|[=＝@＠]$/.test(text)) {
      const close = closingQuote(pieces, end, quotes);
      quoting = close === -1 ? "unclosed" : "closed";
      if (close !== -1) {
        text += pieces.slice(end + 1, close).join("");
        end = close;
        continue;
      }
    }
    text += piece;
  }
  return { word: { text, raw: pieces.slice(start, end).join(""), quoting }, end };
}

/** Only a quote that ends a word closes, so that an apostrophe inside one does not. */
function closingQuote(pieces: string[], open: number, quotes: string): number {
  for (let at = open + 1; at < pieces.length; at++) {
    const next = pieces[at + 1];
    if (quotes.includes(pieces[at] ?? "") && (isGap(next) || next === "`" || next === ",")) return at;
  }
  return -1;
}

function isGap(piece: string | undefined): boolean {
  return piece === undefined || /^\s$/.test(piece);
}

/** The text of a word that stands for a value. */
export function textOf({ text, raw, quoting }: Word): string {
  if (quoting === "unclosed") throw new Refusal(`The quote in ${echo(raw)} is never closed.`);
  if (/\p{Cc}/u.test(text)) throw new Refusal(`${echo(text)} has a line break or control character in it.`);
  return text;
}

/** Quotes keep a name that really is full-width as it is. */
export function nameOf(word: Word): string {
  return word.quoting === "closed" ? textOf(word) : plainName(textOf(word));
}
