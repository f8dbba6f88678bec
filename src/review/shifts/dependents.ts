import { actionOf } from "../changes.ts";
import { groupBy } from "../groups.ts";
import type { ResourceChange } from "../plan-json.ts";
import { textsIn, valueAt } from "../values.ts";
import { positionOf, type Slot } from "./items.ts";

/**
 * What is replaced because the item that it read has moved on, as with `module.net.ids[1]`. Plan JSON cannot follow
 * a reference through locals, so this goes by the values. What read a removed item, or all of them, changes rightly.
 */
export function pinnedTo(
  slots: Slot[],
  positions: Map<number, number>,
  resources: ResourceChange[],
): string[] {
  const values = slots.flatMap((slot) =>
    textsIn(slot.resource.change.before).map((text) => ({ text, index: positionOf(slot) })),
  );
  const holders = groupBy(values, ({ text }) => text);
  const itemWith = (text: string) => {
    const [first, ...rest] = holders.get(text) ?? [];
    return first && rest.every(({ index }) => index === first.index) ? first.index : [];
  };
  const length = new Set(values.map(({ index }) => index)).size;
  const members = new Set(slots.map(({ resource }) => resource));
  return resources
    .filter((resource) => !members.has(resource) && actionOf(resource) === "replace")
    .filter(({ change }) => {
      const forcing = textsIn(change.replace_paths?.map((path) => valueAt(change.before, path)));
      const read = [
        ...new Set(forcing.flatMap((text) => [text, ...text.split(/[^\w.-]+/)]).flatMap(itemWith)),
      ];
      return (
        read.length < length &&
        read.every((index) => positions.has(index)) &&
        read.some((index) => positions.get(index) !== index)
      );
    })
    .map(({ address }) => address);
}
