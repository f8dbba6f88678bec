import type { Step } from "../address.ts";
import type { Configuration } from "../configuration.ts";
import { child, textsIn } from "../values.ts";
import type { Items } from "./items.ts";

const LIKELY_KEYS = [
  /^name$/,
  /^(key|id|user_?name)$/,
  /name$/,
  /^(email|user|domain|path|cidr|cidr_block)$/,
  /_id$/,
];
const ATTRIBUTE = /^[A-Za-z_][\w-]*$/;
/** People do not always mark these as sensitive. */
const SOUNDS_SECRET = /pass(word|phrase)|secret(?!_?name)|token|private|(api|access)_?key|^value$/i;
const MOST_ATTRIBUTES = 12;

/** How to turn an item into its `for_each` key, and that rule in words. */
export interface Keying {
  keyOf: (item: string) => string;
  description: string;
  /** The variable whose own strings are the keys. */
  list?: string;
}

/**
 * `for_each = toset(var.names)` is keyed by the list's own strings, while the plan shows values such as
 * `/app/${name}`. Where `count` reads a variable, its value shows what surrounds the key.
 */
export function keyingOf(items: Items, block: Step[], configuration: Configuration): Keying {
  const count = configuration.block(block)?.count_expression;
  const lists = configuration.variableValues(block.slice(0, -1), count);
  const read = textsIn(child(count, "references"));
  for (const list of lists) {
    const keyOf = Array.isArray(list) && unwrapper(items, list);
    if (keyOf)
      return { keyOf, description: "the items of the list", list: read.length === 1 ? read[0] : undefined };
  }
  const attributes = items.paths.map((path) => path.join("."));
  return { keyOf: (item) => item, description: `the value of ${attributes.join(' + "-" + ')}` };
}

/** How to get from a value such as `/app/DB` back to its item, if each new value holds the item at its position. */
export function unwrapper({ before, after }: Items, list: unknown[]): Keying["keyOf"] | undefined {
  const pairs = Array.from(after, ([slot, item]) => ({ item, key: list[Number(slot.key.slice(1, -1))] }));
  const [first] = pairs;
  if (typeof first?.key !== "string" || first.key === "") return undefined;
  for (let at = first.item.indexOf(first.key); at >= 0; at = first.item.indexOf(first.key, at + 1)) {
    const [prefix, suffix] = [first.item.slice(0, at), first.item.slice(at + first.key.length)];
    const fits =
      pairs.every(({ item, key }) => typeof key === "string" && item === prefix + key + suffix) &&
      [...before.values()].every(
        (item) => item.startsWith(prefix) && item.slice(prefix.length).endsWith(suffix),
      );
    if (fits) return (item) => item.slice(prefix.length, item.length - suffix.length);
  }
  return undefined;
}

/** The attributes of an object that may serve as its key, the likeliest first. */
export function keyAttributes(attributes: Record<string, string>): string[] {
  const rank = (name: string) => [...LIKELY_KEYS, /^/].findIndex((pattern) => pattern.test(name));
  const isNumeric = (name: string) => Number(/^\d+$/.test(attributes[name] ?? ""));
  return Object.keys(attributes)
    .filter((name) => ATTRIBUTE.test(name) && !SOUNDS_SECRET.test(name))
    .toSorted((a, b) => rank(a) - rank(b) || isNumeric(a) - isNumeric(b))
    .slice(0, MOST_ATTRIBUTES);
}
