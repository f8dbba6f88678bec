// The addresses in a state, chosen and ordered as `terraform state list` has them.
import { addressOf, blockAddress, stepsOf, type Step } from "./address.ts";
import { groupBy } from "./groups.ts";
import { contains } from "./unmatched.ts";

/** One object of a resource or a data source. */
export interface StateEntry {
  address: string;
  tainted?: boolean | null;
  /** Its key, if a replacement left it behind. */
  deposed?: string | null;
}

/** Those in a module, or of a resource. Only an address's last step may leave out its key. */
export function entriesAt<T extends StateEntry>(entries: T[], address: string | undefined): T[] {
  const wanted = stepsOf(address ?? "");
  return entries
    .map((entry) => ({ entry, steps: stepsOf(entry.address) }))
    .filter(({ steps }) => contains(wanted, steps))
    .toSorted(
      (a, b) => compareAddresses(a.steps, b.steps) || Number(!b.entry.deposed) - Number(!a.entry.deposed),
    )
    .map(({ entry }) => entry);
}

function compareAddresses(one: Step[], other: Step[]): number {
  if (one.length !== other.length) return one.length - other.length;
  for (const [depth, step] of one.entries()) {
    const [mine, theirs] = [sortKeyOf(step), sortKeyOf(other[depth]!)];
    const at = mine.findIndex((part, index) => part !== theirs[index]);
    if (at >= 0) return mine[at]! < theirs[at]! ? -1 : 1;
  }
  return 0;
}

function sortKeyOf({ name, key }: Step): (string | number)[] {
  const isText = key.startsWith('["');
  const index = isText ? key.slice(2, -2) : key === "" ? -1 : Number(key.slice(1, -1));
  return [Number(!name.startsWith("data.")), name, Number(isText), index];
}

/** One line for each instance, which begins with its address. */
export function listLines(entries: StateEntry[]): string[] {
  return Array.from(
    groupBy(entries, ({ address }) => address),
    ([address, objects]) => {
      const deposed = objects.flatMap((object) => object.deposed ?? []);
      const notes = [
        objects.some((object) => object.tainted && !object.deposed) && "tainted",
        deposed.length > 0 &&
          `${deposed.length === objects.length ? "only " : ""}deposed: ${deposed.join(", ")}`,
      ].filter(Boolean);
      return notes.length > 0 ? `${address} (${notes.join("; ")})` : address;
    },
  );
}

/** What a listing under `address` can be narrowed to, with the number of instances, the largest first. */
export function partsOf(entries: StateEntry[], address: string | undefined): [string, number][] {
  const depth = stepsOf(address ?? "").length;
  const partOf = (entry: StateEntry) => {
    const steps = stepsOf(entry.address);
    return [addressOf(steps.slice(0, depth)), steps[depth]?.name].filter(Boolean).join(".");
  };
  return Array.from(groupBy(entries, partOf), ([part, { length }]): [string, number] => [
    part,
    length,
  ]).toSorted((a, b) => b[1] - a[1]);
}

/** What a mistyped address may have meant. One that lacks only its modules or their keys comes before any other. */
export function candidatesFor(address: string, entries: StateEntry[]): string[] {
  const block = blockAddress(address);
  const addresses = entries.map((entry) => entry.address);
  const alike = addresses.filter((known) => `.${blockAddress(known)}`.endsWith(`.${block}`));
  if (alike.length > 0) return alike;
  const isModule = stepsOf(address).at(-1)?.name.startsWith("module.");
  const modules = isModule
    ? addresses.map((known) => addressOf(stepsOf(known).slice(0, -1))).filter(Boolean)
    : [];
  return modules.length > 0 ? [...new Set(modules)] : addresses;
}
