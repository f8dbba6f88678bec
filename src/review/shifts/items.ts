import { isNumber } from "../../support/json.ts";
import { actionOf } from "../changes.ts";
import { LABEL_PATHS, namePaths } from "../names.ts";
import type { ResourceChange } from "../plan-json.ts";
import { differingPaths, forEachScalar, hasMark, marksAt, overlap, type Path, valueAt } from "../values.ts";

/** One position of a list: a resource instance, and the key (`[2]`) that it or its module has. */
export interface Slot {
  key: string;
  resource: ResourceChange;
}

/** Which item each position held and will hold, going by the values at `paths`. */
export interface Items {
  paths: Path[];
  before: Map<Slot, string>;
  after: Map<Slot, string>;
  shifted: { item: string; from: Slot; to: Slot }[];
  sensitive: boolean;
}

/** Bounds the work on resources with very many changed attributes. */
const MOST_PATHS = 24;

/** The best evidence that items changed places, if there is any. */
export function shiftedItems(slots: Slot[]): Items | undefined {
  return readingsOf(slots)[0];
}

/** Each way to tell the items apart by which some changed places, the best first. */
export function readingsOf(slots: Slot[]): Items[] {
  const paths = tellingPaths(slots);
  // Items such as { user, role } may be unique only in all their values together.
  return shiftedFirst(
    [...paths.map((path) => [path]), ...(paths.length > 1 ? [paths] : [])].map((some) =>
      itemsBy(some, slots),
    ),
  );
}

/**
 * For a list that has an item twice. Repeated values trade places in many an edit, so this takes only a list that
 * is the other with items put in. Its items are positions in the longer list, and make no keys.
 */
export function shiftedRepeats(slots: Slot[]): Items | undefined {
  const paths = tellingPaths(slots);
  const [before, after] = [column(paths, slots, "before"), column(paths, slots, "after")];
  if (paths.length === 0 || !before || !after || before.size === after.size) return undefined;
  const inOrder = (items: Map<Slot, string>) =>
    [...items].toSorted(([a], [b]) => positionOf(a) - positionOf(b));
  const [long, short] = before.size > after.size ? [before, after] : [after, before];
  const whole = inOrder(long);
  const part = new Map<Slot, string>();
  let at = 0;
  for (const [slot, item] of inOrder(short)) {
    while (at < whole.length && whole[at]?.[1] !== item) at++;
    if (at === whole.length) return undefined;
    part.set(slot, String(at++));
  }
  const all = new Map(whole.map(([slot], index) => [slot, String(index)]));
  return shiftedFirst([
    long === before ? compared(paths, slots, all, part) : compared(paths, slots, part, all),
  ])[0];
}

export function positionOf({ key }: Slot): number {
  return Number(key.replaceAll(/\D/g, ""));
}

function shiftedFirst(readings: (Items | undefined)[]): Items[] {
  return readings
    .flatMap((items) => (items?.shifted.length ? items : []))
    .toSorted((a, b) => Number(a.sensitive) - Number(b.sensitive));
}

function tellingPaths(slots: Slot[]): Path[] {
  const rewritten = slots.filter(({ resource }) => ["replace", "update"].includes(actionOf(resource) ?? ""));
  const sample = rewritten[0]?.resource;
  if (!sample) return [];

  const names = namePaths(sample.type, sample.change.after);
  const changed = changedTextPaths(rewritten);
  const forcesReplacement = (path: Path) =>
    rewritten.some(({ resource }) =>
      resource.change.replace_paths?.some((forcing) => overlap(path, forcing)),
    );
  const among = (paths: Path[], path: Path) => paths.some((other) => overlap(path, other));
  // Where each position keeps its own name, values that trade places in an update are only edits.
  const keepsNames = [...names, ...LABEL_PATHS].some(
    (name) => !among(changed, name) && itemsBy([name], slots),
  );
  const rank = (path: Path) =>
    among(names, path) ? 0 : forcesReplacement(path) ? 1 : among(LABEL_PATHS, path) ? 2 : 3;
  return changed
    .filter((path) => !keepsNames || forcesReplacement(path))
    .toSorted((a, b) => rank(a) - rank(b));
}

function changedTextPaths(slots: Slot[]): Path[] {
  const paths = new Map<string, Path>();
  for (const { before, after, after_unknown } of slots.map(({ resource }) => resource.change)) {
    for (const changed of differingPaths(before, after, after_unknown)) {
      forEachScalar(
        valueAt(after, changed),
        (value, path) => {
          if (typeof value !== "boolean" && value !== valueAt(before, path)) paths.set(path.join("\0"), path);
        },
        changed,
      );
    }
    if (paths.size >= MOST_PATHS) break;
  }
  return [...paths.values()].slice(0, MOST_PATHS);
}

/** Undefined unless the values tell all the positions apart, both before and after. */
function itemsBy(paths: Path[], slots: Slot[]): Items | undefined {
  const [before, after] = [column(paths, slots, "before"), column(paths, slots, "after")];
  const isUnique = (items: Map<Slot, string>) => new Set(items.values()).size === items.size;
  return before && after && isUnique(before) && isUnique(after)
    ? compared(paths, slots, before, after)
    : undefined;
}

function compared(paths: Path[], slots: Slot[], before: Items["before"], after: Items["after"]): Items {
  const origins = new Map(Array.from(before, ([slot, item]) => [item, slot]));
  const shifted = [...after].flatMap(([to, item]) => {
    const from = origins.get(item);
    return from && from !== to ? { item, from, to } : [];
  });
  const sensitive = slots.some(({ resource: { change } }) =>
    paths.some(
      (path) =>
        hasMark(marksAt(change.before_sensitive, path)) || hasMark(marksAt(change.after_sensitive, path)),
    ),
  );
  return { paths, before, after, shifted, sensitive };
}

function column(paths: Path[], slots: Slot[], side: "before" | "after"): Map<Slot, string> | undefined {
  const items = new Map<Slot, string>();
  for (const slot of slots) {
    const values = slot.resource.change[side];
    if (!values) continue;
    const parts = paths.map((path) => valueAt(values, path));
    if (parts.every((part) => typeof part === "string" || isNumber(part))) items.set(slot, parts.join("-"));
    // A new item's value may be unknown as yet; an existing one without a value has no key.
    else if (side === "before") return undefined;
  }
  return items;
}
