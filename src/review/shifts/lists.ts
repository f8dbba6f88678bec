import { isNumber } from "../../support/json.ts";
import { addressOf, stepsOf } from "../address.ts";
import { type Change, listChanges, managedResources, movedFrom } from "../changes.ts";
import { append, groupBy } from "../groups.ts";
import type { PlanJson, ResourceChange } from "../plan-json.ts";
import { secretsOf } from "../secrets.ts";
import { child, hasMark, isObject, keysOf, marksAt, textsIn } from "../values.ts";
import type { Family } from "./counted-blocks.ts";
import { pinnedTo } from "./dependents.ts";
import { type Items, positionOf, readingsOf, shiftedRepeats, type Slot } from "./items.ts";
import { keyAttributes, unwrapper } from "./keys.ts";

/** A list to look into, by the name of its probe, and the blocks that go over it. */
export interface Probe {
  name: string;
  members: string[];
  /** The blocks that have an instance for each item too, and keep their `count`. */
  bystanders: string[];
}

/** An item as far as it could be a key. What is sensitive or not known yet is left out, and never leaves this file. */
export type Item =
  | { kind: "string" | "number"; text: string }
  | { kind: "object"; attributes: Record<string, string> }
  | { kind: "sensitive" | "unknown" | "other" };

/** One list in one instance of its module. */
export interface PlannedList {
  probe: string;
  /** Like `module.app["eu"].`, or empty for the root module. */
  module: string;
  items: Item[];
  /** The instances that exist, as addresses, with their old positions. */
  instances: { block: string; address: string; index: number }[];
  /** For each old position, its item's new one. An item that was removed has none. */
  positions: Map<number, number>;
  /** The items that were removed, by old position, as far as the plan shows them. */
  removed: Map<number, Item>;
  /** What is outside the list's blocks, and belongs to an item that stays. */
  dependents: string[];
  isShifted: boolean;
  /** What seems to be one item removed and one added may be one item edited. */
  isDoubtful: boolean;
}

export interface PlannedLists {
  lists: PlannedList[];
  changes: Change[];
  secrets: string[];
}

/** Plan JSON has no locals and no expressions. With this in a scratch copy, the engine itself says what a list holds. */
export function probeBlock(name: string, { list, members }: Family): string {
  const items = `[for item in ${list} : item]`;
  // Under a condition the list may be null. But `try` hides every item as soon as one value in it is unknown.
  const input = [...members.values()].every(({ condition }) => condition) ? `try(${items}, [])` : items;
  return `\nresource "terraform_data" "${name}" {\n  input = ${input}\n}\n`;
}

/** Reads a plan of the unfixed code with the probes in it. */
export function plannedLists(plan: PlanJson, probes: Probe[]): PlannedLists {
  const resources = managedResources(plan).filter(({ deposed }) => !deposed);
  const slotsByBlock = new Map<string, Slot[]>();
  for (const resource of resources) {
    const steps = stepsOf(resource.address);
    for (const [depth, { name, key }] of steps.entries()) {
      if (/^\[\d+\]$/.test(key))
        append(slotsByBlock, addressOf([...steps.slice(0, depth), { name, key: "" }]), { key, resource });
    }
  }
  const lists = probes.flatMap(({ name, members, bystanders }) =>
    resources
      .filter(({ address }) => stepsOf(address).at(-1)?.name === `terraform_data.${name}`)
      .map((probe) => {
        const module = probe.address.slice(0, -`terraform_data.${name}`.length);
        const slotsOf = (blocks: string[]) =>
          new Map(blocks.map((block) => [module + block, slotsByBlock.get(module + block) ?? []]));
        const slots = slotsOf(members);
        const items = itemsOf(probe);
        const paired = pairing(slots, items);
        const numbered = instancesIn(slotsOf(bystanders)).filter(({ index }) => paired.positions.has(index));
        const dependents = paired.isShifted
          ? [
              ...numbered.map(({ address }) => address),
              ...pinnedTo([...slots.values()].flat(), paired.positions, resources),
            ]
          : [];
        return { probe: name, module, items, instances: instancesIn(slots), dependents, ...paired };
      }),
  );
  return { lists, changes: listChanges(resources), secrets: secretsOf(plan) };
}

function itemsOf({ change }: ResourceChange): Item[] {
  const list = child(change.after, "input");
  const hidden = (...path: (string | number)[]) => {
    if (marksAt(change.after_sensitive, ["input", ...path]) === true) return "sensitive";
    return marksAt(change.after_unknown, ["input", ...path]) === true ? "unknown" : undefined;
  };
  const isKey = (value: unknown) => typeof value === "string" || isNumber(value);
  if (!Array.isArray(list)) return [{ kind: hidden() ?? "other" }];
  return list.map((item: unknown, index): Item => {
    const kind = hidden(index);
    if (kind) return { kind };
    if (isKey(item)) return { kind: typeof item === "string" ? "string" : "number", text: String(item) };
    if (!isObject(item)) return { kind: "other" };
    const usable = keysOf(item).filter((name) => isKey(item[name]) && !hidden(index, name));
    if (usable.length === 0 && hasMark(marksAt(change.after_sensitive, ["input", index])))
      return { kind: "sensitive" };
    return {
      kind: "object",
      attributes: Object.fromEntries(usable.map((name) => [name, String(item[name])])),
    };
  });
}

function instancesIn(slots: Map<string, Slot[]>): PlannedList["instances"] {
  const found = [...slots].flatMap(([block, ofBlock]) =>
    ofBlock
      .filter(({ resource }) => resource.change.before)
      .map((slot) => ({
        block,
        // When count is new, the object is still at the address without [0].
        address: movedFrom(slot.resource) === block ? block : block + slot.key,
        index: positionOf(slot),
      }))
      .toSorted((a, b) => a.index - b.index),
  );
  return [...new Map(found.map((instance) => [instance.address, instance])).values()];
}

type Pairing = Pick<PlannedList, "positions" | "removed" | "isShifted" | "isDoubtful">;

/** All blocks over a list move alike, so the one that shows its items best speaks for those that show none. */
function pairing(slots: Map<string, Slot[]>, items: Item[]): Pairing {
  const columns = [...slots].flatMap(([block, ofBlock]) => [
    ...groupBy(ofBlock, (slot) => slot.resource.address.slice(block.length + slot.key.length)).values(),
  ]);
  const readings = columns.flatMap(readingsOf);
  const [first] = items;
  // Values that hold each item, or its name, show what the list was before.
  for (const name of first?.kind === "object" ? keyAttributes(first.attributes).slice(0, 1) : [""]) {
    const texts = items.map((item) => ("text" in item ? item.text : child(child(item, "attributes"), name)));
    for (const reading of readings.filter(({ sensitive }) => !sensitive)) {
      const unwrap = unwrapper(reading, texts);
      const itemOf = (text: string): Item =>
        name ? { kind: "object", attributes: { [name]: text } } : { kind: "string", text };
      if (unwrap) return pairingBy(reading, items, (value) => itemOf(unwrap(value)));
    }
  }
  const reading = readings[0] ?? columns.flatMap((column) => shiftedRepeats(column) ?? [])[0];
  if (reading) return pairingBy(reading, items);
  const positions = new Map(items.map((_, index) => [index, index]));
  return { positions, removed: new Map(), isShifted: false, isDoubtful: false };
}

function pairingBy({ before, after }: Items, items: Item[], itemOf?: (value: string) => Item): Pairing {
  const places = new Map(Array.from(after, ([slot, value]) => [value, positionOf(slot)]));
  const positions = new Map<number, number>();
  const gone = new Map<Slot, string>();
  for (const [slot, value] of before) {
    const place = places.get(value);
    if (place === undefined) gone.set(slot, value);
    else positions.set(positionOf(slot), place);
  }
  const kept = new Set(positions.values());
  const values = new Map(Array.from(after, ([slot, value]) => [positionOf(slot), value]));
  const added = items.flatMap((item, index) =>
    kept.has(index) ? [] : { name: nameOf(item), value: values.get(index) ?? "" },
  );
  const goneTexts = textsIn([...gone.keys()].map(({ resource }) => resource.change.before));
  const removed = new Map(
    itemOf ? Array.from(gone, ([slot, value]) => [positionOf(slot), itemOf(value)]) : [],
  );
  const removedNames = new Set(Array.from(removed.values(), nameOf));
  // A value that is not made from the item's name, or is not known yet, may be new although the item is not.
  const mayBeOld = ({ name, value }: (typeof added)[number]) =>
    itemOf
      ? removedNames.has(name)
      : !lettersOf(value).includes(lettersOf(name)) || goneTexts.some((text) => text.includes(name));
  return { positions, removed, isShifted: true, isDoubtful: gone.size > 0 && added.some(mayBeOld) };
}

function nameOf(item: Item): string {
  if (item.kind === "object") return item.attributes[keyAttributes(item.attributes)[0] ?? ""] ?? "";
  return "text" in item ? item.text : "";
}

function lettersOf(text: string): string {
  return text.toLowerCase().replaceAll(/[^\p{L}\p{N}]/gu, "");
}
