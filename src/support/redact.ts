import { noteGarbage } from "./garbage.ts";
import { isNumber, parseJson, stringifyJson } from "./json.ts";
import { slicesOf } from "./slices.ts";

const SHORTEST_SECRET = 8;
/** As printed. Shorter items, such as 1 and 80, are in too many other lists. */
const SHORTEST_ITEM = 4;
/** In place of a field's name. */
const LIST_ITEM = "";
export const MASK = "(sensitive)";

/** Up to the closing quote, or else the end of the line. Lazy, so that megabytes of escapes need no stack. */
const QUOTED = String.raw`"[^\n]*?(?:(?<!\\)(?:\\\\)*"|(?![^\n]))`;
const INSTANCE_KEY = new RegExp(String.raw`\[(?:${QUOTED}|[^\]]*)\]`, "g");

/** Between two resources of a diff, or before its outputs. Values are indented further. */
const BLOCK_START = /\n\n(?: {2}# |Changes to Outputs:)/;
const PIECE = 256 * 1024;
const OPENINGS = 4096;

/** Scrubs known secrets from text by value. Everything that leaves the bot passes through one. */
export class Redactor {
  readonly #parent: Redactor | undefined;
  readonly #secrets = new Set<string>();
  /** Spellings by their first characters, so that scrubbing is one pass however many are known. */
  readonly #spellings = new Map<string, Set<string>>();
  /** Marks the `openingOf` each spelling, to pass quickly over most places in a text. */
  readonly #openings = new Uint8Array(OPENINGS);
  /** Of the spellings with a space, which alone can run over a line's end. */
  #longestWrapping = 0;
  /** The values in JSON secrets that are too short to mask everywhere, as printed, by the name of their field. */
  readonly #shortFields = new Map<string, Set<string>>();
  /** `TYPE.NAME`, `module.NAME` and the like. */
  readonly #names = new Set<string>();

  constructor(parent?: Redactor) {
    this.#parent = parent;
  }

  /** A redactor for one job: it knows this one's secrets, and its own end with it. */
  child(): Redactor {
    return new Redactor(this);
  }

  /** The parts of a secret that is JSON are secret too, since Terraform prints them one by one. */
  add(secrets: Iterable<string | undefined>): this {
    for (const secret of secrets) {
      if (secret === undefined || secret.length < SHORTEST_SECRET || this.#secrets.has(secret)) continue;
      this.#secrets.add(secret);
      for (const { field, value } of partsOf(secret)) {
        for (const spelling of spellingsOf(String(value))) {
          addTo(this.#spellings, spelling.slice(0, SHORTEST_SECRET), spelling);
          this.#openings[openingOf(spelling, 0)] = 1;
          if (spelling.includes(" "))
            this.#longestWrapping = Math.max(this.#longestWrapping, spelling.length);
        }
        if (field === undefined || String(value).length >= SHORTEST_SECRET) continue;
        const printed = stringifyJson(value);
        if (field !== LIST_ITEM || printed.length >= SHORTEST_ITEM) addTo(this.#shortFields, field, printed);
      }
    }
    return this;
  }

  /**
   * From now on, `scrub` leaves the modules, types and blocks of these addresses readable where a text names
   * them. The same word as a value or an instance key stays masked.
   */
  spare(addresses: Iterable<string>): this {
    for (const address of addresses) {
      for (const name of namesIn(address.replaceAll(INSTANCE_KEY, ""))) this.#names.add(name.text);
    }
    return this;
  }

  /** This redactor's own secrets, without its parent's. */
  get secrets(): string[] {
    return [...this.#secrets];
  }

  scrub(text: string): string {
    return this.#scrub(text, 0);
  }

  /** `scrub` for a diff that is too long to hold. It is cut only between lines, and never within a secret. */
  async *scrubInPieces(chunks: AsyncIterable<string> | Iterable<string>): AsyncIterable<string> {
    let held = "";
    let isFirst = true;
    // A piece may begin within a value, where what looks like a name is none.
    const scrubbed = () => {
      const [text, namesFrom] = [held, isFirst ? 0 : held.search(BLOCK_START)];
      [held, isFirst] = ["", false];
      noteGarbage(2 * text.length);
      const result = this.#scrub(text, namesFrom);
      noteGarbage(2 * text.length);
      return slicesOf(result);
    };
    for await (const piece of wholeLines(chunks, PIECE + 4 * this.#reach())) {
      if (held !== "" && !this.#mayRunOn(held, piece)) yield* scrubbed();
      held += piece;
    }
    yield* scrubbed();
  }

  /** Names are spared from `namesFrom` on, or nowhere if that is -1. */
  #scrub(text: string, namesFrom: number): string {
    let scrubbed = "";
    let hiddenUntil = 0;
    let names: Uint8Array | undefined;
    let [start, startInLine] = [0, 0];
    const line = onOneLine(text);
    for (let at = this.#nextFrom(line, 0); at >= 0; at = this.#nextFrom(line, at + 1)) {
      [start, startInLine] = [placeAfter(text, start, at - startInLine), at];
      const end = placeAfter(text, start, this.#longestAt(line, at));
      if (namesFrom >= 0 && start >= namesFrom) {
        names ??= namedCharacters(text.slice(namesFrom), (name) => this.#spares(name));
        if (names.subarray(start - namesFrom, end - namesFrom).every(Boolean)) continue;
      }
      if (start >= hiddenUntil) scrubbed += text.slice(hiddenUntil, start) + MASK;
      hiddenUntil = Math.max(hiddenUntil, end);
    }
    return this.#scrubShortFields(scrubbed + text.slice(hiddenUntil));
  }

  /** For a string that is one address and nothing else: only its instance keys can hold a value. */
  scrubAddress(address: string): string {
    return address.replaceAll(INSTANCE_KEY, (key) => this.scrub(key));
  }

  /** A copy of a JSON value with every string scrubbed. */
  scrubAll<T>(value: T): T {
    if (value === undefined) return value;
    const scrubStrings = (_key: string, item: unknown) =>
      typeof item === "string" ? this.scrub(item) : item;
    return JSON.parse(JSON.stringify(value, scrubStrings)) as T;
  }

  #spares(name: string): boolean {
    return this.#names.has(name) || (this.#parent !== undefined && this.#parent.#spares(name));
  }

  #reach(): number {
    return Math.max(this.#longestWrapping, this.#parent ? this.#parent.#reach() : 0);
  }

  /** Whether a secret may begin in one text and end in the next, which starts with a newline. */
  #mayRunOn(text: string, next: string): boolean {
    const reach = this.#reach();
    if (reach === 0) return false;
    const before = enoughOf(text, reach, (size) => text.slice(-size).trimStart());
    const after = enoughOf(next, reach, (size) => next.slice(0, size));
    if (after.length < reach) return true;
    const line = before + after;
    for (let at = 0; at < before.length; at++)
      if (at + this.#longestAt(line, at) > before.length) return true;
    return false;
  }

  /** The next place at which a secret begins, or -1. */
  #nextFrom(line: string, from: number): number {
    for (let at = from; at + SHORTEST_SECRET <= line.length; at++)
      if (this.#knows(openingOf(line, at)) && this.#longestAt(line, at) > 0) return at;
    return -1;
  }

  #knows(opening: number): boolean {
    return this.#openings[opening] === 1 || (this.#parent !== undefined && this.#parent.#knows(opening));
  }

  #longestAt(text: string, at: number): number {
    let longest = this.#parent ? this.#parent.#longestAt(text, at) : 0;
    if (this.#spellings.size === 0) return longest;
    for (const spelling of this.#spellings.get(text.slice(at, at + SHORTEST_SECRET)) ?? []) {
      if (spelling.length > longest && text.startsWith(spelling, at)) longest = spelling.length;
    }
    return longest;
  }

  #scrubShortFields(unscrubbed: string): string {
    const text = this.#parent ? this.#parent.#scrubShortFields(unscrubbed) : unscrubbed;
    if (this.#shortFields.size === 0) return text;
    return text.replaceAll(FIELD, (whole, start: string, field: string = LIST_ITEM, values: string) => {
      const secret = this.#shortFields.get(field.replaceAll(/^"|"$/g, ""));
      return secret
        ? start + values.replaceAll(SCALARS, (value) => (secret.has(value) ? MASK : value))
        : whole;
    });
  }
}

function addTo(sets: Map<string, Set<string>>, key: string, item: string): void {
  sets.set(key, (sets.get(key) ?? new Set<string>()).add(item));
}

/** Terraform wraps errors at any space, and it and Terragrunt indent lines, so secrets are sought without either. */
function onOneLine(text: string): string {
  return text.replaceAll(/\n */g, " ");
}

/** The place in the text that is `count` characters of `onOneLine(text)` after `from`. */
function placeAfter(text: string, from: number, count: number): number {
  let at = from;
  for (let left = count; left > 0; left--) if (text[at++] === "\n") while (text[at] === " ") at++;
  return at;
}

/** A part of the text on one line, with at least so many characters unless it is all of it. */
function enoughOf(text: string, least: number, partOf: (size: number) => string): string {
  for (let size = 2 * least; size < text.length; size *= 2) {
    const line = onOneLine(partOf(size));
    if (line.length >= least) return line;
  }
  return onOneLine(text);
}

/** A small hash of the first characters from `at`. */
function openingOf(text: string, at: number): number {
  return ((text.charCodeAt(at) * 31 + text.charCodeAt(at + 4)) * 31 + text.charCodeAt(at + 7)) % OPENINGS;
}

/** The text in pieces, each cut before a newline, and between two blocks where it can be. */
async function* wholeLines(
  chunks: AsyncIterable<string> | Iterable<string>,
  least: number,
): AsyncIterable<string> {
  let pending = "";
  for await (const chunk of chunks) {
    const block = chunk.search(BLOCK_START);
    const cut = pending.length < least ? -1 : block < 0 ? chunk.indexOf("\n") : block;
    if (cut >= 0) yield pending + chunk.slice(0, cut);
    pending = cut < 0 ? pending + chunk : chunk.slice(cut);
  }
  yield pending;
}

/** Terraform quotes strings and prints long ones line by line; URLs and headers encode them. */
function spellingsOf(secret: string): string[] {
  if (secret.length < SHORTEST_SECRET) return [];
  const bytes = Buffer.from(secret);
  const quoted = JSON.stringify(secret).slice(1, -1);
  const inJson = quoted.replaceAll(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  return [
    onOneLine(secret).trim(),
    quoted,
    quoted.replaceAll(/[$%]\{/g, (opening) => opening.charAt(0) + opening),
    inJson,
    // A string of JSON that is itself shown in quotes.
    ...[quoted, inJson].map((spelling) => JSON.stringify(spelling).slice(1, -1)),
    goQuoted(secret),
    encodeURIComponent(bytes.toString()),
    bytes.toString("base64"),
    ...withinBase64(bytes),
    ...secret.split("\n").map((line) => line.trim()),
  ].filter((spelling) => spelling.length >= SHORTEST_SECRET);
}

/** Inside a longer text, such as user data, the spelling depends on where in a group of three bytes it starts. */
function withinBase64(bytes: Buffer): string[] {
  return [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString("base64")
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
}

/** A diff quotes strings with Go's `%q`, which escapes more than JSON does. */
function goQuoted(text: string): string {
  return text.replaceAll(/["\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu, (character) => {
    const letter = '"\\abfnrtv'['"\\\x07\b\f\n\r\t\v'.indexOf(character)];
    const point = character.codePointAt(0) ?? 0;
    const [prefix, width] = point < 0x80 ? ["x", 2] : point < 0x10000 ? ["u", 4] : ["U", 8];
    return `\\${letter ?? prefix + point.toString(16).padStart(width, "0")}`;
  });
}

const SCALARS = new RegExp(String.raw`${QUOTED}|-?\d[\d.]*`, "g");
/** `pin = 4471`, `pin = 4471 -> 9012`, `"pin":4471`, and an item on a line of its own: `+ 4471,`. */
const FIELD = new RegExp(
  String.raw`((?<![\p{L}\w"\\-])("[^"\n]{1,100}"|[\p{L}\w-]+) *[=:] *|^ +(?! )(?:[-+~] )?(?=.*,$))((?:${SCALARS.source})(?: -> (?:${SCALARS.source}))?)`,
  "gmu",
);

/** Nothing, the version of a policy's language, or a cloud region: masking one would hide where a change happens. */
const COMMONPLACE =
  /^(?:|20(?:08|12)-10-17|(?:[a-z]{2}|asia|europe|australia|(?:north|south)america)(?:-gov)?-(?:north|south|east|west|central){1,2}-?\d[a-z]?)$/;

/** A secret and, if it is JSON, its strings and numbers at any depth, through JSON within its strings. */
function partsOf(secret: string): { field?: string; value: unknown }[] {
  const parts: { field?: string; value: unknown }[] = [{ value: secret }];
  for (const { field, value } of parts) {
    if (typeof value === "string") {
      parts.push({ field, value: decoded(value) });
    } else if (isNumber(value)) {
      // Some versions of the engines round the numbers in JSON when they print it.
      if (typeof value !== "number") parts.push({ value: Number(String(value)) });
    } else if (Array.isArray(value)) {
      for (const item of value) parts.push({ field: LIST_ITEM, value: item });
    } else if (typeof value === "object" && value !== null) {
      for (const [key, item] of Object.entries(value)) {
        parts.push({ field: key, value: item });
        if (!isFieldName(key)) parts.push({ value: key });
      }
    }
  }
  return parts.filter(({ value }) =>
    typeof value === "string" ? value === secret || !COMMONPLACE.test(value) : isNumber(value),
  );
}

function decoded(text: string): unknown {
  if (!/^\s*["[{]/.test(text)) return undefined;
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** Masking `password` or `Statement` would make every diff unreadable, but a key can also be a token. */
function isFieldName(key: string): boolean {
  return key.length <= 32 && key.replaceAll(/\D/g, "").length <= 3;
}

/** Each step at the start of a dotted path: `module.db`, then `aws_db_instance.main`, then perhaps attributes. */
function namesIn(path: string): { text: string; end: number }[] {
  const steps = path.matchAll(/\.?((?:data\.|ephemeral\.|action\.)?[^.]+\.[^.]+)/gy);
  return Array.from(steps, (step) => ({ text: step[1] ?? "", end: step.index + step[0].length }));
}

const LABEL = String.raw`[\p{L}\p{N}_-]+`;
const NAME_OR_VALUE = new RegExp(
  [
    String.raw`\b(?<keyword>resource|data|ephemeral|action|module|check|output|variable)(?<labels>(?:\s"${LABEL}"){1,2})`,
    String.raw`^ {2}[-+~] (?<output>${LABEL})(?= += )`,
    String.raw`^ +(?:[-+~] )?(?<nested>[a-z][a-z\d_]*)(?= \{$)`,
    // What is quoted is a value or an instance key, and what is in a heredoc or a URL is a value.
    QUOTED,
    String.raw`<<-EOT\n[^]*?(?:^ *EOT\b|(?![^]))`,
    String.raw`://\S*`,
    String.raw`(?<path>${LABEL}(?:\.${LABEL})*)`,
  ].join("|"),
  "gmu",
);
const PREFIXES: Record<string, string> = { resource: "", variable: "var." };

const INTERPOLATED = new RegExp(String.raw`(?<=\$\{)${LABEL}(?:\.${LABEL})+`, "gu");

/** Marks where a text names a known block: in an address, in a block's first line, or among a diff's outputs. */
function namedCharacters(text: string, isKnown: (name: string) => boolean): Uint8Array {
  const marks = new Uint8Array(text.length);
  const markPath = (path: string, start: number) => {
    for (const name of namesIn(path)) {
      if (!isKnown(name.text)) return;
      marks.fill(1, start, start + name.end);
    }
  };
  // Only the body of a known resource has nested blocks.
  let inKnownBlock = false;
  for (const { 0: found, index, groups } of text.matchAll(NAME_OR_VALUE)) {
    const { keyword = "", labels, output, nested, path } = groups ?? {};
    if (labels) {
      const name = (PREFIXES[keyword] ?? `${keyword}.`) + labels.slice(2, -1).replace(/"\s"/, ".");
      inKnownBlock = isKnown(name);
    }
    if (((labels || nested) && inKnownBlock) || (output && isKnown(`output.${output}`)))
      marks.fill(1, index, index + found.length);
    else if (path?.includes(".")) markPath(path, index);
    else if (found.includes("${"))
      for (const reference of found.matchAll(INTERPOLATED)) markPath(reference[0], index + reference.index);
  }
  return marks;
}
