import { instanceKey } from "../address.ts";
import type { Change } from "../changes.ts";
import type { Move } from "../findings.ts";
import type { ItemKey } from "./for-each.ts";
import { keyAttributes } from "./keys.ts";
import type { Item, PlannedList } from "./lists.ts";

/** A key that tells the items apart in each of these lists, or why there is none. No reason quotes an item. */
export function keyFor(lists: PlannedList[], isSecret: (text: string) => boolean): { key: ItemKey } | string {
  const items = lists.flatMap((list) => list.items);
  const kinds = new Set(items.map(({ kind }) => kind));
  if (kinds.has("sensitive") || items.some((item) => "text" in item && isSecret(item.text)))
    return "holds sensitive values, which must not become keys. Give each item a name that is not sensitive.";
  if (kinds.has("unknown"))
    return "is not known until the apply, and for_each needs its keys before. Go over a list of names.";
  if (kinds.has("other") || (kinds.has("object") && kinds.size > 1))
    return "has items that cannot be keys. Give each item a name.";
  if (lists.some(({ isDoubtful }) => isDoubtful))
    return "may have an item that was edited as well as shifted. Make those two changes one after the other.";

  const isUnique = (key: ItemKey) =>
    lists.every((list) => {
      const keys = list.items.map((item) => textOf(item, key));
      return (
        keys.every((text) => text !== undefined && !isSecret(text)) && new Set(keys).size === keys.length
      );
    });
  const [first] = items;
  if (first?.kind !== "object") {
    const key = kinds.has("number") ? "number" : "string";
    return isUnique(key)
      ? { key }
      : "has an item twice, and for_each would make one of the two. Make each item unique.";
  }
  const names = keyAttributes(first.attributes);
  const pairs = names.flatMap((name, at) => names.slice(at + 1).map((other) => [name, other]));
  const key = [...names.map((name) => [name]), ...pairs].find(isUnique);
  return key
    ? { key }
    : "has no attribute that tells its items apart and is not sensitive. Give each item a name.";
}

function textOf(item: Item | undefined, key: ItemKey): string | undefined {
  if (!Array.isArray(key)) return item && "text" in item ? item.text : undefined;
  const parts = key.map((name) => (item?.kind === "object" ? item.attributes[name] : undefined));
  return parts.includes(undefined) ? undefined : parts.join("-");
}

/** A removed item gets its block too where its key is known, so that the next plan destroys it by name. */
export function movesOf(list: PlannedList, key: ItemKey, isSecret: (text: string) => boolean): Move[] {
  const present = new Set(list.items.map((item) => textOf(item, key)));
  return list.instances.flatMap(({ block, address, index }) => {
    const removed = textOf(list.removed.get(index), key);
    const text =
      textOf(list.items[list.positions.get(index) ?? -1], key) ??
      (removed && !present.has(removed) && !isSecret(removed) ? removed : undefined);
    return text === undefined ? [] : { from: address, to: block + instanceKey(text) };
  });
}

/** The blocks that serve all workspaces of a folder, which share its code. Undefined if they contradict each other. */
export function sharedMoves(moves: Move[]): Move[] | undefined {
  const distinct = [...new Map(moves.map((move) => [`${move.from}\n${move.to}`, move])).values()];
  const isOneToOne = (["from", "to"] as const).every(
    (end) => new Set(distinct.map((move) => move[end])).size === distinct.length,
  );
  return isOneToOne ? distinct : undefined;
}

export function isLoss({ action }: Change): boolean {
  return action === "destroy" || action === "replace" || action === "forget";
}

/**
 * What the fixed code loses and should not: an item that stays in a shifted list, what belongs to one, or anything
 * that the unfixed code keeps. Only an item that left its list may go.
 */
export function wrongLosses(lists: PlannedList[], unfixed: Change[], fixed: Change[]): Change[] {
  const lostAnyway = new Set(
    unfixed.filter(isLoss).flatMap(({ address, from }) => [address, from ?? address]),
  );
  const stays = new Map(lists.flatMap(({ dependents }) => dependents.map((address) => [address, true])));
  for (const { instances, positions } of lists.filter(({ isShifted }) => isShifted))
    for (const { address, index } of instances) stays.set(address, positions.has(index));
  // The branch may have moved blocks of its own, and the lists go by the addresses after those.
  const renamed = new Map(unfixed.map(({ address, from }) => [from, address]));
  return fixed.filter(isLoss).filter((change) => {
    const origin = change.from ?? change.address;
    const within = [origin, renamed.get(origin) ?? origin].flatMap((address) => [
      address,
      ...Array.from(address.matchAll(/\]\./g), ({ index }) => address.slice(0, index + 1)),
    ]);
    const verdicts = within.flatMap((address) => stays.get(address) ?? []);
    return verdicts.length > 0 ? !verdicts.includes(false) : !lostAnyway.has(origin);
  });
}
