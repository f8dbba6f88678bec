// What applies did to each address, and which of that is the history of one object.
import { z } from "zod";
import { blockAddress } from "../review/address.ts";
import { actionSchema } from "../review/changes.ts";
import { MASK } from "../support/redact.ts";

/** One action on one address. A change that also moves, imports or forgets is several of these. */
const recordedChangeSchema = z.object({
  action: actionSchema,
  address: z.string(),
  /** Where a move is from. */
  from: z.string().optional(),
  /** Absent when it is known to be done. */
  outcome: z.enum(["failed", "unknown", "not started"]).optional(),
  /** It is of an object that a replacement left behind, not of the one at the address. */
  deposed: z.literal(true).optional(),
});
export type RecordedChange = z.output<typeof recordedChangeSchema>;

/** Stands for the keys of an apply that was too large to keep them. */
export const ANY_KEY = "[*]";

export interface Applied {
  /** Addresses in different states have nothing to do with each other. */
  state: string;
  changes: RecordedChange[];
}

export interface TracedChange extends RecordedChange {
  /** Where its object went, if another object has had its address since. */
  nowAt?: string;
  /** Its key is hidden, so it may or may not be the instance that was asked for. */
  isDoubtful?: boolean;
}

export interface AddressQuery {
  matches(address: string): boolean;
  /** The same, whatever the keys. */
  matchesBlock(block: string): boolean;
}

function hidesKey(address: string): boolean {
  return address.includes(MASK) || address.includes(ANY_KEY);
}

function mayMatch(query: AddressQuery, address: string): boolean {
  return query.matches(address) || (hidesKey(address) && query.matchesBlock(blockAddress(address)));
}

export function concerns(query: AddressQuery, { address, from }: RecordedChange): boolean {
  return mayMatch(query, address) || (from !== undefined && mayMatch(query, from));
}

/** The addresses outside the query that any chain of moves links with it, by state. `trace` narrows them down. */
export function linkedAddresses(query: AddressQuery, applies: Applied[]): Map<string, Set<string>> {
  const links = new Map<string, Map<string, string[]>>();
  for (const { state, changes } of applies) {
    const ofState = entryOf(links, state, () => new Map<string, string[]>());
    for (const { address, from } of changes) {
      if (from === undefined) continue;
      entryOf(ofState, address, () => []).push(from);
      entryOf(ofState, from, () => []).push(address);
    }
  }
  const linked = new Map<string, Set<string>>();
  for (const [state, ofState] of links) {
    const own = [...ofState.keys()].filter((address) => query.matches(address));
    const reached = new Set(own);
    for (const address of reached) for (const other of ofState.get(address) ?? []) reached.add(other);
    for (const address of own) reached.delete(address);
    if (reached.size > 0) linked.set(state, reached);
  }
  return linked;
}

/** The actions that leave an object at its address. */
export const IN_PLACE: RecordedChange["action"][] = ["update", "replace"];

/**
 * Counts, newest first, the applies that changed an address in place, until one does anything else in that state.
 * `trace` treats all of those alike, so it needs no more than `enough` of them.
 */
export class Repeats {
  readonly #enough: number;
  readonly #states = new Map<string, Map<string, number>>();

  constructor(enough: number) {
    this.#enough = enough;
  }

  /** Returns whether the apply is needed. */
  add({ state, changes }: Applied): boolean {
    if (changes.some(({ action }) => !IN_PLACE.includes(action))) {
      this.#states.delete(state);
      return true;
    }
    const counts = entryOf(this.#states, state, () => new Map<string, number>());
    const short = changes.filter(({ address }) => (counts.get(address) ?? 0) < this.#enough);
    for (const address of new Set(short.map((change) => change.address)))
      counts.set(address, (counts.get(address) ?? 0) + 1);
    return short.length > 0;
  }

  /** By state, the addresses of which there are enough, unless the state has more than `most` addresses. */
  full(most: number): [string, string[]][] {
    return [...this.#states].flatMap(([state, counts]) => {
      if (counts.size > most) return [];
      const addresses = [...counts.keys()].filter((address) => counts.get(address) === this.#enough);
      return addresses.length > 0 ? [[state, addresses]] : [];
    });
  }
}

/** A real thing, from its creation to its end, under whichever addresses. */
interface Thing {
  address: string;
  changes: RecordedChange[];
  /** The last of its changes at an address of the query, if it has had one. */
  lastAsked?: number;
  /** Another object has had that address since. */
  isDisplaced?: boolean;
}

/**
 * The changes at the query's addresses, and those of the same objects under earlier and later ones. An object
 * is not followed away from an address that another has taken since. `applies` are oldest first.
 */
export function trace<T extends Applied>(query: AddressQuery, applies: T[]): Map<T, TracedChange[]> {
  const things = new Set<Thing>();
  const states = new Map<string, { at: Map<string, Thing>; left: Map<string, Thing> }>();
  for (const { state, changes } of applies) {
    const { at, left } = entryOf(states, state, () => ({ at: new Map(), left: new Map() }));
    const note = (thing: Thing, change: RecordedChange) => {
      things.add(thing);
      thing.changes.push(change);
      if (query.matches(change.address) || (change.from !== undefined && query.matches(change.from))) {
        thing.isDisplaced = false;
        thing.lastAsked = thing.changes.length - 1;
      }
    };
    const place = (thing: Thing, address: string) => {
      const former = left.get(address);
      if (former && former !== thing && !query.matches(former.address)) former.isDisplaced = true;
      left.delete(address);
      thing.address = address;
      at.set(address, thing);
    };
    // The moves of one apply happen at once, as when the items of a list each shift by one.
    const moves = changes.flatMap((change) => {
      const { from } = change;
      return from === undefined
        ? []
        : { change, from, thing: at.get(from) ?? { address: from, changes: [] } };
    });
    for (const { change, from, thing } of moves) {
      thing.address = change.address;
      if (change.outcome) at.set(from, thing);
      else at.delete(from);
      if (!change.outcome && !hidesKey(from) && query.matches(from)) left.set(from, thing);
      note(thing, change);
    }
    for (const { change, thing } of moves) place(thing, change.address);

    for (const change of changes.filter(({ from }) => from === undefined)) {
      const { address, action, outcome, deposed } = change;
      // Several instances can look alike behind a hidden key, so none of them begins or ends the others.
      const isOne = !hidesKey(address) && !deposed;
      const known = isOne && action === "create" ? undefined : at.get(address);
      const thing = known ?? { address, changes: [] };
      if (!known) place(thing, address);
      note(thing, change);
      if (isOne && !outcome && (action === "destroy" || action === "forget")) at.delete(address);
    }
  }

  const shown = new Map<RecordedChange, TracedChange>();
  for (const { changes, address, lastAsked = -1, isDisplaced } of things) {
    for (const change of isDisplaced ? changes.slice(0, lastAsked + 1) : changes) {
      if (lastAsked >= 0) shown.set(change, isDisplaced ? { ...change, nowAt: address } : change);
      else if (concerns(query, change)) shown.set(change, { ...change, isDoubtful: true });
    }
  }
  const traced = applies.map(
    (one) => [one, one.changes.flatMap((change) => shown.get(change) ?? [])] as const,
  );
  return new Map(traced.filter(([, changes]) => changes.length > 0));
}

function entryOf<Key, Value>(map: Map<Key, Value>, key: Key, make: () => Value): Value {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}
