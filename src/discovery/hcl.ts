import { setImmediate } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { askParser, type Parsed } from "./parser-process.ts";
import { parsePlainHcl } from "./plain-hcl.ts";
import { fullParts, plainParts, type Syntax } from "./syntax.ts";

/** A file's attributes and blocks in the shape of Terraform's JSON syntax: expressions are "${…}" strings. */
export type Body = Record<string, unknown>;

/** A longer text would hold up everything else, so it goes to the parser's own process. */
const LONGEST_PLAIN = 500_000;
const SLICE_MS = 10;
let sliceStart = 0;

export function parseHcl(text: string): Promise<Parsed<Body>> {
  return extractFromHcl(text, (body) => body);
}

/** Parses a file, and gives what `extract` takes from it. */
export async function extractFromHcl<T>(text: string, extract: (body: Body) => T): Promise<Parsed<T>> {
  if (performance.now() - sliceStart > SLICE_MS) {
    await setImmediate();
    sliceStart = performance.now();
  }
  const plain = text.length <= LONGEST_PLAIN && parsePlainHcl(text);
  // The copy has ordinary objects, and no slices of the text, which would keep all of it in memory.
  if (plain) return { value: JSON.parse(JSON.stringify(extract(plain))) };
  const parsed = await askParser<Body>("parse", text);
  if ("value" in parsed) return { value: extract(parsed.value) };
  const [, line, problem] =
    /^parse config: \[:(\d+),[\d,-]+: (.*?)(?: :\d+,[\d,-]+: [A-Z].*)?\]$/s.exec(parsed.error) ?? [];
  return {
    error: problem ? `line ${line}: ${problem.replaceAll(/ :(\d+),[\d,-]*\d/g, " line $1")}` : parsed.error,
  };
}

const templates = new LRUCache<string, Syntax[]>({
  maxSize: 300_000,
  sizeCalculation: (_, text) => text.length,
});

/** The parts of one of a body's strings, and last a literal that ends in an added newline. Empty if it does not parse. */
export async function parseTemplate(text: string): Promise<Syntax[]> {
  const known = templates.get(text);
  if (known) return known;
  const parts = (text.length <= LONGEST_PLAIN && plainParts(text)) || (await fullParts(text));
  templates.set(text, parts);
  return parts;
}

/** The parser leaves the escapes $${ and %%{ in a string. */
export function unescaped(text: string): string {
  return text.replaceAll(/([$%])\1\{/g, "$1{");
}

export function isBody(value: unknown): value is Body {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The bodies of a block without labels. The JSON syntax allows one object or a list of them. */
export function bodiesOf(value: unknown): Body[] {
  return Array.isArray(value) ? value.filter(isBody) : isBody(value) ? [value] : [];
}

/** Each block's first label, and what is under it. "//" is the JSON syntax's comment. */
export function entriesOf(value: unknown): [string, unknown][] {
  const entries: [string, unknown][] = [];
  for (const body of bodiesOf(value))
    for (const key of Object.keys(body)) if (key !== "//") entries.push([key, body[key]]);
  return entries;
}

export function labelled(value: unknown): [string, Body][] {
  return entriesOf(value).flatMap(([label, inner]) =>
    bodiesOf(inner).map((body): [string, Body] => [label, body]),
  );
}

/** Every string in a value, with the name of the attribute that holds it. */
export function stringsIn(top: unknown, name = ""): { attribute: string; text: string }[] {
  const strings: { attribute: string; text: string }[] = [];
  const visit = (value: unknown, attribute: string) => {
    if (typeof value === "string") strings.push({ attribute, text: value });
    else if (Array.isArray(value)) for (const item of value) visit(item, attribute);
    else for (const [key, inner] of entriesOf(value)) visit(inner, key);
  };
  visit(top, name);
  return strings;
}
