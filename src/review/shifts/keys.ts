import type { Step } from "../address.ts";
import type { Configuration } from "../configuration.ts";
import type { Items } from "./items.ts";

/** How to turn an item into its `for_each` key, and that rule in words. */
export interface Keying {
  keyOf: (item: string) => string;
  description: string;
}

/**
 * `for_each = toset(var.names)` is keyed by the list's own strings, while the plan shows values such as
 * `/app/${name}`. Where `count` reads a variable, its value shows what surrounds the key.
 */
export function keyingOf(items: Items, block: Step[], configuration: Configuration): Keying {
  const lists = configuration.variableValues(
    block.slice(0, -1),
    configuration.block(block)?.count_expression,
  );
  for (const list of lists) {
    const keyOf = Array.isArray(list) && unwrapper(items, list);
    if (keyOf) return { keyOf, description: "the items of the list" };
  }
  const attributes = items.paths.map((path) => path.join("."));
  return { keyOf: (item) => item, description: `the value of ${attributes.join(' + "-" + ')}` };
}

function unwrapper({ before, after }: Items, list: unknown[]): Keying["keyOf"] | undefined {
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
