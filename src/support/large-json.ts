import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { noteGarbage } from "./garbage.ts";
import { parseJson } from "./json.ts";

const [NEWLINE, QUOTE, BACKSLASH] = [0x0a, 0x22, 0x5c];
/** In bytes, with its quotes. */
const LONG_STRING = 128;
const CHUNK_BYTES = 256 * 1024;
/** How the stand-in for a string begins. A string that begins so itself is set aside too. */
const MARK = '"\\u0000';

/** A text with JSON in it, whose long strings have been set aside. */
export interface Skeleton {
  text: string;
  /** `parseJson` for the text or a part of it. The result has the long strings again. */
  parse: (json: string) => unknown;
}

/** Plans and states give each value up to six times. This holds it once, and never the whole text. */
export async function readSkeleton(source: string | AsyncIterable<Buffer>): Promise<Skeleton> {
  const chunks: AsyncIterable<Buffer> =
    typeof source === "string" ? createReadStream(source, { highWaterMark: CHUNK_BYTES }) : source;
  const reader = new SkeletonReader();
  for await (const chunk of chunks) {
    reader.read(chunk);
    noteGarbage(chunk.length);
  }
  return reader.end();
}

class SkeletonReader {
  readonly #decoder = new StringDecoder();
  readonly #strings: string[] = [];
  readonly #standIns = new Map<string, string>();
  #text = "";
  /** The string that the last chunk ended in. */
  #open: Buffer[] = [];
  #isEscaped = false;
  /** One that ends a chunk waits for the byte that tells whether it opens or closes. */
  #lastQuote: Buffer = Buffer.alloc(0);

  read(chunk: Buffer): void {
    const bytes = this.#lastQuote.length > 0 ? Buffer.concat([this.#lastQuote, chunk]) : chunk;
    const cut = bytes.length - Number(bytes.at(-1) === QUOTE);
    this.#lastQuote = bytes.subarray(cut);
    this.#read(bytes.subarray(0, cut));
  }

  #read(chunk: Buffer): void {
    let kept = 0;
    if (this.#open.length > 0) {
      const end = this.#endOfString(chunk, 0);
      this.#open.push(end < 0 ? chunk : chunk.subarray(0, end));
      if (end < 0) return;
      this.#setAside(this.#open.splice(0));
      kept = end;
    }
    this.#readFrom(chunk, kept);
  }

  end(): Skeleton {
    this.#read(this.#lastQuote);
    for (const part of this.#open) this.#keep(part);
    const strings = this.#strings;
    const parse = (json: string) =>
      strings.length > 0 ? restored(parseJson(json), strings) : parseJson(json);
    return { text: this.#text + this.#decoder.end(), parse };
  }

  #readFrom(chunk: Buffer, from: number): void {
    let kept = from;
    for (let start = from; start < chunk.length; start++) {
      if (chunk[start] !== QUOTE) continue;
      const end = this.#endOfString(chunk, start + 1);
      if (end < 0 || end - start >= LONG_STRING || chunk[start + 1] === BACKSLASH) {
        this.#keep(chunk.subarray(kept, start));
        if (end < 0) return void this.#open.push(chunk.subarray(start));
        this.#setAside([chunk.subarray(start, end)]);
        kept = end;
      }
      start = end - 1;
    }
    this.#keep(chunk.subarray(kept));
  }

  /**
   * Just past the closing quote, or -1. A hook may print a lone quote, so a string also ends with its line, or where
   * a document's first key opens: no letter follows a closing quote.
   */
  #endOfString(chunk: Buffer, from: number): number {
    let isEscaped = this.#isEscaped;
    this.#isEscaped = false;
    for (let at = from; at < chunk.length; at++) {
      const byte = chunk[at];
      if (byte === NEWLINE) return at + 1;
      if (byte === QUOTE && !isEscaped) return isLetter(chunk[at + 1]) ? at : at + 1;
      isEscaped = byte === BACKSLASH && !isEscaped;
    }
    this.#isEscaped = isEscaped;
    return -1;
  }

  #keep(bytes: Buffer): void {
    this.#text += this.#decoder.write(bytes);
  }

  #setAside(parts: Buffer[]): void {
    const size = parts.reduce((sum, { length }) => sum + length, 0);
    const isOrdinary = size < LONG_STRING && !Buffer.concat(parts).toString().startsWith(MARK);
    const standIn = isOrdinary ? undefined : this.#standInFor(parts);
    if (standIn) this.#text += this.#decoder.end() + standIn;
    else for (const part of parts) this.#keep(part);
  }

  #standInFor(parts: Buffer[]): string | undefined {
    const digest = parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest("binary");
    if (!this.#standIns.has(digest)) {
      const string = decoded(parts);
      if (string === undefined) return undefined;
      this.#standIns.set(digest, `${MARK}${this.#strings.push(string) - 1}"`);
    }
    return this.#standIns.get(digest);
  }
}

function isLetter(byte = 0): boolean {
  return byte >= 0x61 && byte <= 0x7a;
}

/** Undefined if it only looked like a string. */
function decoded(parts: Buffer[]): string | undefined {
  const decoder = new StringDecoder();
  const literal = parts.map((part) => decoder.write(part)).join("") + decoder.end();
  noteGarbage(2 * literal.length);
  try {
    // A slice is no copy.
    return literal.endsWith('"') && !/[\\\p{Cc}]/u.test(literal)
      ? literal.slice(1, -1)
      : (JSON.parse(literal) as string);
  } catch {
    return undefined;
  }
}

function restored(value: unknown, strings: string[]): unknown {
  if (typeof value === "string") return value[0] === "\0" ? strings[Number(value.slice(1))] : value;
  if (typeof value !== "object" || value === null) return value;
  const fields = value as Record<string, unknown>;
  const keys = Object.keys(fields);
  for (const key of keys) fields[key] = restored(fields[key], strings);
  if (!keys.some((key) => key[0] === "\0")) return value;
  return Object.fromEntries(keys.map((key) => [restored(key, strings), fields[key]]));
}
