import { z } from "zod";
import { hashOf } from "../support/hash.ts";
import { isNumber, parseJson, stringifyJson } from "../support/json.ts";
import { MASK, type Redactor } from "../support/redact.ts";
import type { ValueChange } from "./plan-json.ts";
import { agree, child, hasMark, isObject, keysOf, overlap, type Path } from "./values.ts";

/** Values are text for people. With only `after` it is added, with only `before` removed, and with neither not shown. */
export const attributeChangeSchema = z.object({
  path: z.string(),
  before: z.string().optional(),
  after: z.string().optional(),
  forcesReplacement: z.boolean().optional(),
});
export type AttributeChange = z.output<typeof attributeChangeSchema>;

export const UNKNOWN = "(known after apply)";
const REORDERED = "(reordered)";
const REFORMATTED = "(formatting only)";

/** Half a secret would not be masked, so a value stays whole until it is. A longer one is not shown at all. */
const LONGEST_KEPT = 500;
const LONGEST_SHOWN = { text: 40, structure: 110, path: 70 };
/** Shorter texts, such as 1 and on, equal a secret by chance. */
export const SHORTEST_COPY = 4;
const DEEPEST = 20;
/** A text with more changed lines than this is one change. */
const MOST_LINES = 40;

/** Attributes that only repeat another. */
export const MIRRORS = new Map([
  ["tags_all", "tags"],
  ["effective_labels", "labels"],
  ["terraform_labels", "labels"],
  ["effective_annotations", "annotations"],
]);

/** A value with the marks that lie on it. */
interface Marked {
  value: unknown;
  sensitive?: unknown;
  unknown?: unknown;
}

interface Found {
  /** As Terraform's `replace_paths` have it. */
  steps: Path;
  /** Without the index of a block that there is only one of. */
  named: Path;
}

type Difference = Found & Pick<AttributeChange, "before" | "after">;

/** Says how attributes change, looking into blocks, lists, JSON strings and the lines of a text. */
export class AttributeReader {
  readonly #isSecret: (text: string) => boolean;
  readonly #verdicts = new Map<string, boolean>();

  constructor(isSecret: (text: string) => boolean) {
    this.#isSecret = isSecret;
  }

  /** The result is for `maskAttribute`, and not yet for people. */
  changesIn(change: ValueChange): AttributeChange[] {
    const before = { value: change.before, sensitive: change.before_sensitive };
    const after = { value: change.after, sensitive: change.after_sensitive, unknown: change.after_unknown };
    const found = this.#within(before, after, { steps: [], named: [] });
    const paths = new Set(found.map(({ named }) => pathText(named)));
    const isMirror = ([first, ...rest]: Path) => {
      const source = MIRRORS.get(String(first));
      if (!source) return false;
      return rest.length > 0
        ? paths.has(pathText([source, ...rest]))
        : found.some(({ named }) => named[0] === source);
    };
    return found
      .filter(({ named }) => !isMirror(named))
      .map(({ steps, named, ...values }) => ({
        path: pathText(named),
        ...values,
        ...(change.replace_paths?.some((forcing) => overlap(steps, forcing)) && { forcesReplacement: true }),
      }));
  }

  /** What one attribute of a new resource is set to. */
  settingOf(change: ValueChange, name: string): AttributeChange {
    const after = { value: change.after, sensitive: change.after_sensitive, unknown: change.after_unknown };
    return { path: name, after: this.#shown(part(after, name)) };
  }

  #within(before: Marked, after: Marked, { steps, named }: Found): Difference[] {
    const keys = new Set([...keysOf(before.value), ...keysOf(after.value), ...keysOf(after.unknown)]);
    return [...keys].flatMap((key) =>
      this.#compare(part(before, key), part(after, key), { steps: [...steps, key], named: [...named, key] }),
    );
  }

  #compare(before: Marked, after: Marked, at: Found): Difference[] {
    const [was, is] = [before.value, after.value];
    if (!hasMark(after.unknown) && isSame(was, is)) return [];
    const whole = (shown: (side: Marked) => string) => [
      {
        ...at,
        ...(!isAbsent(was) && { before: shown(before) }),
        ...((!isAbsent(is) || hasMark(after.unknown)) && { after: shown(after) }),
      },
    ];
    const hidden = () => whole(({ unknown }) => (unknown === true ? UNKNOWN : MASK));
    // What is secret on one side says much about the other.
    if (this.#hides(before) || this.#hides(after)) return hidden();
    if (after.unknown === true) return [{ ...at, after: UNKNOWN }];
    const both = (test: (value: unknown) => boolean) =>
      at.steps.length < DEEPEST && [was, is].every((value) => isAbsent(value) || test(value));

    if (both(Array.isArray) && !isObject(after.unknown)) return this.#items(before, after, at);
    if (both(isObject)) return this.#within(before, after, at);
    if (hasMark(before.sensitive) || hasMark(after.sensitive)) return hidden();
    if (typeof was === "string" && typeof is === "string") {
      const [from, to] = [documentIn(was), documentIn(is)];
      if (from && to) {
        const inner = this.#compare({ value: from }, { value: to }, at);
        return inner.length > 0 ? inner : [{ ...at, after: REFORMATTED }];
      }
      if (was.includes("\n") || is.includes("\n")) return this.#lines(was, is, at);
    }
    return whole((side) => this.#shown(side));
  }

  /** Lines that change places are no mere reordering: in YAML, they may be two settings that swap values. */
  #lines(was: string, is: string, at: Found): Difference[] {
    const linesOf = (whole: string) => whole.split("\n").map((text) => ({ text }));
    const { olds, news, removed, added, isReordered } = matched(linesOf(was), linesOf(is));
    const texts = (lines: Item[]) => lines.map(({ text }) => text);
    if (!isReordered && removed.length + added.length <= MOST_LINES)
      return this.#items({ value: texts(removed) }, { value: texts(added) }, at);
    const [before, after] = [olds, news].map((lines) =>
      lines.length > 0 ? this.#shown({ value: texts(lines).join("\n") }) : undefined,
    );
    return [{ ...at, before, after }];
  }

  /** The plan does not tell a list from a set, so items are matched by their values. */
  #items(before: Marked, after: Marked, at: Found): Difference[] {
    const itemsOf = (list: Marked) =>
      keysOf(list.value).map((key) => {
        const item = part(list, key);
        const text = stringifyJson(withoutAbsent(item.value));
        return { ...item, index: Number(key), text: hasMark(item.unknown) ? `?${text}` : text };
      });
    const { removed, added, isReordered } = matched(itemsOf(before), itemsOf(after));
    const changed = [...removed, ...added];
    // In a set, an item's mark may be at another place on the other side.
    const hidesAll = changed.some((item) => this.#hides(item));
    const sensitive = hidesAll || union(changed.map((item) => item.sensitive).filter(hasMark));
    const isIndexed = keysOf(after.value).length > 1;
    const differences =
      removed.length === added.length && !hidesAll
        ? added.flatMap((item, place) =>
            this.#compare(
              { ...removed[place]!, sensitive },
              { ...item, sensitive },
              {
                steps: [...at.steps, item.index],
                named: isIndexed && isObject(item.value) ? [...at.named, item.index] : at.named,
              },
            ),
          )
        : [
            ...added.map((item) => ({ ...at, after: this.#shown({ ...item, sensitive }) })),
            ...removed.map((item) => ({ ...at, before: this.#shown({ ...item, sensitive }) })),
          ];
    return isReordered ? [...differences, { ...at, after: REORDERED }] : differences;
  }

  /** A copy of a sensitive value can lose its mark. */
  #hides({ value, sensitive }: Marked): boolean {
    if (sensitive === true) return true;
    if (typeof value !== "string" && !isNumber(value)) return false;
    const text = String(value);
    if (text.length < SHORTEST_COPY) return false;
    if (!this.#verdicts.has(text)) this.#verdicts.set(text, this.#isSecret(text));
    return this.#verdicts.get(text) === true;
  }

  #shown(marked: Marked): string {
    const text = this.#literal(marked, 0);
    // The mark tells two long values apart, and is too short to test a guess against.
    return text.length <= LONGEST_KEPT ? text : `(long value ${hashOf(text).slice(0, 4)})`;
  }

  #literal(marked: Marked, depth: number): string {
    const { value, unknown } = marked;
    if (unknown === true) return UNKNOWN;
    if (this.#hides(marked)) return MASK;
    if (!Array.isArray(value) && !isObject(value)) return stringifyJson(value ?? null);
    if (depth > DEEPEST) return "…";
    const inner = (key: string) => this.#literal(part(marked, key), depth + 1);
    if (Array.isArray(value)) return `[${keysOf(value).map(inner).join(", ")}]`;
    const set = Object.keys(value).filter((key) => !isAbsent(value[key]));
    const fields = set.map((key) => `${pathText([key])} = ${inner(key)}`);
    // The end is cut off, and a description should not take the place of a port.
    const isLong = (field: string) => Number(field.length > LONGEST_SHOWN.text);
    return `{${fields.toSorted((a, b) => isLong(a) - isLong(b)).join(", ")}}`;
  }
}

function part({ value, sensitive, unknown }: Marked, key: string): Marked {
  return {
    value: child(value, key),
    sensitive: sensitive === true || child(sensitive, key),
    unknown: unknown === true || child(unknown, key),
  };
}

function union(marks: unknown[]): unknown {
  if (marks.includes(true)) return true;
  const keys = [...new Set(marks.flatMap(keysOf))];
  return Object.fromEntries(keys.map((key) => [key, union(marks.map((one) => child(one, key)))]));
}

function isAbsent(value: unknown): boolean {
  if (Array.isArray(value) || isObject(value)) return keysOf(value).length === 0;
  return value === undefined || value === null || value === "";
}

/** Providers store an unset attribute as false or 0 too. But setting either can be the whole change. */
function isSame(was: unknown, is: unknown): boolean {
  if (was === is || (isAbsent(was) && isAbsent(is))) return true;
  if (isNumber(was) && isNumber(is)) return String(was) === String(is);
  return isAbsent(is) && agree(was, is);
}

function withoutAbsent(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutAbsent);
  if (!isObject(value)) return value;
  const keys = Object.keys(value).filter((key) => !isAbsent(value[key]));
  return Object.fromEntries(keys.toSorted().map((key) => [key, withoutAbsent(value[key])]));
}

interface Item {
  text: string;
}

/** `olds` and `news` are the two lists without what both start and end with. */
function matched<T extends Item>(before: T[], after: T[]) {
  const shorter = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shorter && before[start]!.text === after[start]!.text) start++;
  while (start + end < shorter && before.at(-1 - end)!.text === after.at(-1 - end)!.text) end++;
  const [olds, news] = [before.slice(start, before.length - end), after.slice(start, after.length - end)];
  const [removed, added] = [lacking(olds, news), lacking(news, olds)];
  const changed = new Set([...removed, ...added]);
  const kept = (items: T[]) => items.filter((item) => !changed.has(item));
  const order = kept(news);
  const isReordered = kept(olds).some(({ text }, place) => text !== order[place]?.text);
  return { olds, news, removed, added, isReordered };
}

/** The items that `others` has no equal for, counting each once. */
function lacking<T extends Item>(items: T[], others: T[]): T[] {
  const left = new Map<string, number>();
  for (const { text } of others) left.set(text, (left.get(text) ?? 0) + 1);
  return items.filter(({ text }) => {
    const count = left.get(text) ?? 0;
    left.set(text, count - 1);
    return count <= 0;
  });
}

export function documentIn(text: string): unknown {
  if (!/^\s*[[{]/.test(text)) return undefined;
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

function pathText(path: Path): string {
  const steps = path.map((step) =>
    typeof step === "string" && /^[\p{L}\w-]+$/u.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`,
  );
  return steps.join("").replace(/^\./, "");
}

/** Masks first, and only then shortens. */
export function maskAttribute(attribute: AttributeChange, redactor: Redactor): AttributeChange {
  // The short values of a JSON secret are known only beside their field's name.
  const field = `${/[\p{L}\w-]*$/u.exec(attribute.path.slice(-100))?.[0]} = `;
  const masked = (value: string) => {
    const scrubbed = redactor.scrub(value);
    return printable(redactor.scrub(field + scrubbed).endsWith(scrubbed) ? scrubbed : MASK);
  };
  const [before, after] = [attribute.before, attribute.after].map((value) => value && masked(value));
  const shared = before && after ? sharedStart(before, after) : 0;
  const onlyQuotesDiffer = before === `"${after}"` || after === `"${before}"`;
  const shown = (value: string) => (onlyQuotesDiffer ? cut(value, LONGEST_SHOWN.text) : short(value, shared));
  return {
    ...attribute,
    path: maskPath(attribute.path, redactor),
    ...(before && { before: shown(before) }),
    ...(after && { after: shown(after) }),
  };
}

/** Its first step is a name from the provider's schema. The rest may be the keys of maps. */
export function maskPath(path: string, redactor: Redactor): string {
  const masked = path.replace(/[.[].*/s, (keys) => redactor.scrub(keys));
  return cut(printable(masked), LONGEST_SHOWN.path);
}

/** Invisible characters and those that turn the text round could make a value read as another. */
export function printable(text: string): string {
  return text.replaceAll(
    /[\p{C}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u${character.codePointAt(0)?.toString(16).padStart(4, "0")}`,
  );
}

/** How much to drop from the start of two long values, so that what is shown of them differs. */
function sharedStart(one: string, other: string): number {
  const longest = Math.max(one.length, other.length);
  if (one === other || longest <= LONGEST_SHOWN.text) return 0;
  let same = 0;
  while (one[same] === other[same]) same++;
  return same < LONGEST_SHOWN.text / 2 ? 0 : same - LONGEST_SHOWN.text / 4;
}

function short(value: string, dropped: number): string {
  const most = /^[[{]/.test(value) ? LONGEST_SHOWN.structure : LONGEST_SHOWN.text;
  if (dropped > 0) return cut(`…${value.slice(dropped).replace(/^[\uDC00-\uDFFF]|"$/g, "")}`, most);
  const bare = value.replace(/^"([\p{L}\w./:@*][\p{L}\w./:@*-]*|\(sensitive\))"$/u, "$1");
  return cut(bare, most);
}

export function cut(text: string, most: number): string {
  return text.length <= most ? text : `${text.slice(0, most - 1).replace(/[\uD800-\uDBFF]$/, "")}…`;
}

export function describeAttribute({ path, before, after }: AttributeChange): string {
  if (before !== undefined && after !== undefined) return `${path} ${before} → ${after}`;
  if (after === REORDERED || after === REFORMATTED) return `${path} ${after}`;
  if (after !== undefined) return `${path} ${after === UNKNOWN ? "→" : "+"} ${after}`;
  return before === undefined ? path : `${path} − ${before}`;
}
