// Searches the audit log itself, so that no index can lack what an earlier release wrote.
import {
  addressPattern,
  withoutKeys,
  wordsRequiredBy,
  type AddressWords,
} from "../review/address-pattern.ts";
import { blockAddress } from "../review/address.ts";
import {
  ANY_KEY,
  concerns,
  IN_PLACE,
  linkedAddresses,
  Repeats,
  trace,
  type AddressQuery,
  type Applied,
  type RecordedChange,
  type TracedChange,
} from "../runs/history.ts";
import type { RootName } from "../runs/names.ts";
import { MASK } from "../support/redact.ts";
import { HOUR_MS } from "../support/time.ts";
import { unpack } from "./audit-changes.ts";
import { APPLY_EVENTS, auditEntrySchema, HISTORY_EVENTS, readMoves, type AuditEntry } from "./audit.ts";
import { indexes, parseStored } from "./keys.ts";
import type { Store } from "./store.ts";

/** Redis does nothing else during a page, which takes some milliseconds. */
const PAGE = 1000;
/** An entry's ID is from the server's clock, and its time from the writer's. */
const CLOCK_SLACK_MS = 24 * HOUR_MS;
const MOST_NEEDLES = 20;
const ANYTHING: AddressWords = { names: [], keys: [] };

/**
 * Sifts one page, newest first. A quote within a JSON string is escaped, so `"name":` can only be a field's name.
 * The values stay JSON, and the rows go back as one JSON text, which is far faster to read than nested replies.
 * It runs for every entry of the log, so it spares calls, those of `ipairs` too.
 */
const SIFT = String.raw`
local sieve = cjson.decode(ARGV[4])
local needles, needless, states = sieve.needles, sieve.needless, sieve.states
local find, match, sub = string.find, string.match, string.sub
local function field(entry, name)
  local _, last = find(entry, name, 1, true)
  if not last then return "null" end
  local plain = match(entry, '^"[^"\\]*"', last + 1)
  if plain then return plain end
  local unescaped = string.gsub(sub(entry, last + 1), "\\.", "__")
  return sub(entry, last + 1, last + #match(unescaped, '^"[^"]*"'))
end
local function hasAll(text, words)
  for at = #words, 1, -1 do
    if not find(text, words[at], 1, true) then return false end
  end
  return true
end
local function has(text, lacksKeys)
  for at = 1, #needles do
    local needle = needles[at]
    if hasAll(text, needle.names) and (lacksKeys or hasAll(text, needle.keys)
      or find(text, "${MASK}", 1, true) or find(text, "${ANY_KEY}", 1, true)) then
      return true
    end
  end
  return false
end
local function isOutside(text, word, parts)
  local at = find(text, word, 1, true)
  while at do
    local after
    for index = 1, #parts do
      local first, last = find(text, parts[index], 1, true)
      if first and first <= at and at <= last then after = last break end
    end
    if not after then return true end
    at = find(text, word, after + 1, true)
  end
  return false
end
local function hasOutside(text, parts)
  for at = 1, #needles do
    local names = needles[at].names
    local left = #names
    while left > 0 and isOutside(text, names[left], parts) do left = left - 1 end
    if left == 0 then return true end
  end
  return false
end
local page = redis.call("XREVRANGE", KEYS[1], ARGV[1], ARGV[2], "COUNT", ARGV[3])
local rows = {}
for index = 1, #page do
  local list, changes, names, repo, lists = page[index][2]
  local entry = list[2]
  for at = 3, #list, 2 do
    local name, value = list[at], list[at + 1]
    if name == "changes" then changes = value
    elseif name == "names" then names = value
    elseif name == "repo" then repo = value end
  end
  if not needles then
    lists = sieve.events[field(entry, '"event":')] and "null"
  elseif changes then
    if sub(changes, 1, 1) == "{" then lists = has(changes) and changes
    else lists = (not names or has(names, true)) and '"' .. changes .. '"' end
  elseif sieve.events[field(entry, '"event":')] then
    lists = find(entry, '"created":["', 1, true) and has(entry) and entry or "null"
  end
  if lists then
    local root = field(entry, '"dir":') .. "," .. field(entry, '"workspace":')
    local state = states[root]
    local parts = lists == changes and needless[state]
    if (not parts or hasOutside(changes, parts))
      and (repo == sieve.repo or not repo and field(entry, '"repo":') == sieve.name) then
      -- This entry may begin an object, and the older changes are then another's.
      if state then needless[state] = nil elseif state == nil then needless = {} end
      rows[#rows + 1] = '["' .. page[index][1] .. '",' .. field(entry, '"at":') .. "," .. root .. ","
        .. field(entry, '"run":') .. "," .. lists .. "]"
    end
  end
end
return { #page == tonumber(ARGV[3]) and page[#page][1] or "", "[" .. table.concat(rows, ",") .. "]" }`;

export interface Scope {
  /** Its ID. */
  repo: string;
  covers(this: void, root: Partial<RootName>): boolean;
  /** The same for roots that have one state, as a folder has before and after it is moved. */
  stateOf(this: void, root: Partial<RootName>): string;
}

interface Sieve {
  events: Iterable<string>;
  /** Lets the changes of an apply through if they have all the words of one of these. */
  needles?: () => AddressWords[];
  /** By state, the addresses whose changes in place need not be let through. */
  needless?: () => [string, string[]][];
  since?: number;
}

interface Row {
  id: string;
  at: number;
  state: string;
  /** The same for an apply's late result. */
  apply: string;
  /** An entry that has no changes may still say what was created. */
  lists: { changes?: RecordedChange[]; created?: string[] } | string | null;
}
type Sifted = [string, string, string | null, string | null, string | null, Row["lists"]];

async function* sift({ redis }: Store, scope: Scope, sieve: Sieve): AsyncGenerator<Row[]> {
  const { repo, covers, stateOf } = scope;
  const events = Object.fromEntries([...sieve.events].map((event) => [JSON.stringify(event), true]));
  const oldest = sieve.since === undefined ? "-" : Math.max(0, Math.floor(sieve.since - CLOCK_SLACK_MS));
  // By folder and workspace as JSON. False for a root that is not covered.
  const states = new Map<string, string | false>();
  for (let before = "+"; before !== "(";) {
    const needles = sieve.needles?.();
    if (needles?.length === 0) return;
    const needless = (sieve.needless?.() ?? []).map(([state, addresses]) => [
      state,
      addresses.flatMap((address) => IN_PLACE.map((action) => JSON.stringify({ action, address }))),
    ]);
    const asked = JSON.stringify({
      repo,
      name: JSON.stringify(repo),
      events,
      needles,
      needless: Object.fromEntries(needless),
      states: Object.fromEntries(needless.length > 0 ? states : []),
    });
    const [last, found] = (await redis.eval(SIFT, 1, indexes.audit, before, oldest, PAGE, asked)) as [
      string,
      string,
    ];
    before = `(${last}`;
    yield (JSON.parse(found) as Sifted[]).flatMap(([id, at, dir, workspace, run, lists]) => {
      const root = `${JSON.stringify(dir)},${JSON.stringify(workspace)}`;
      if (!states.has(root)) {
        const name = { dir: dir ?? undefined, workspace: workspace ?? undefined };
        states.set(root, covers(name) && stateOf(name));
      }
      const state = states.get(root);
      return state ? { id, at: Date.parse(at), state, apply: `${run ?? id}\n${root}`, lists } : [];
    });
  }
}

async function entryAt({ redis }: Store, { id }: { id: string }): Promise<AuditEntry> {
  const [found] = await redis.xrange(indexes.audit, id, id);
  return parseStored({ name: indexes.audit, schema: auditEntrySchema }, found?.[1][1] ?? "{}");
}

/** The newest `most` entries, and how many there are. */
export async function historySince(
  store: Store,
  scope: Scope,
  since: number,
  most: number,
): Promise<{ entries: AuditEntry[]; total: number }> {
  const newest: Row[] = [];
  let total = 0;
  for await (const rows of sift(store, scope, { events: HISTORY_EVENTS, since })) {
    for (const row of rows) if (row.at >= since && ++total <= most) newest.push(row);
  }
  return { entries: await Promise.all(newest.map((row) => entryAt(store, row))), total };
}

export interface AddressHistory {
  /** Newest first. */
  applies: { entry: AuditEntry; changes: TracedChange[] }[];
  hasMore: boolean;
  /** The applies that have no addresses but of what they created, and when the latest was. */
  unrecorded?: { count: number; latest: number };
}

/** `address` is a pattern that `addressPattern` takes. */
export async function historyOfAddress(
  store: Store,
  scope: Scope,
  { address, since = -Infinity, most }: { address: string; since?: number; most: number },
): Promise<AddressHistory> {
  const [exact, block] = [addressPattern(address), addressPattern(withoutKeys(address))];
  const query: AddressQuery = {
    matches: (other) => exact?.test(other) ?? false,
    matchesBlock: (other) => block?.test(other) ?? false,
  };
  const moves = await readMoves(store, scope.repo, scope.covers);
  const linked = linkedAddresses(
    query,
    moves.map(({ changes, ...root }) => ({ state: scope.stateOf(root), changes })),
  );
  const others = needlesFor([...linked.values()].flatMap((addresses) => [...addresses]));

  const applies: (Applied & { id: string; at: number })[] = [];
  const seen = new Set<string>();
  let unrecorded: AddressHistory["unrecorded"];
  let own = 0;
  const repeats = new Repeats(most + 1);
  // Once the answer is full, older entries only tell whose the changes at other addresses are.
  const needles = () => (own > most ? others : [wordsRequiredBy(address), ...others]);
  const needless = () => repeats.full(MOST_NEEDLES);
  for await (const rows of sift(store, scope, { events: APPLY_EVENTS, needles, needless })) {
    for (const row of rows) {
      const { id, at, state, apply } = row;
      // A late result replaces "outcome unknown".
      if (seen.has(apply)) continue;
      seen.add(apply);
      if (own > most && !linked.has(state)) continue;
      const { changes: all, isWhole } = changesIn(row);
      if (!isWhole && at >= since) (unrecorded ??= { count: 0, latest: at }).count++;
      const aliases = linked.get(state);
      const changes = all.filter(
        (change) =>
          aliases?.has(change.address) ||
          aliases?.has(change.from ?? "") ||
          (own <= most && concerns(query, change)),
      );
      if (changes.length > 0 && repeats.add({ state, changes })) applies.push({ id, at, state, changes });
      if (own <= most && changes.some((change) => concerns(query, change))) own++;
    }
  }
  const found = [...trace(query, applies.toReversed())].filter(([{ at }]) => at >= since).toReversed();
  const newest = found
    .slice(0, most)
    .map(async ([apply, changes]) => ({ entry: await entryAt(store, apply), changes }));
  return { applies: await Promise.all(newest), hasMore: found.length > most, unrecorded };
}

/** Without those that never began. */
function changesIn({ lists }: Row): { changes: RecordedChange[]; isWhole: boolean } {
  const { changes, created = [] } = (typeof lists === "string" ? unpack(lists) : lists) ?? {};
  return changes
    ? { changes: changes.filter(({ outcome }) => outcome !== "not started"), isWhole: true }
    : { changes: created.map((address) => ({ action: "create", address })), isWhole: false };
}

/** Past a number, looking for each costs more than letting everything through. */
function needlesFor(addresses: string[]): AddressWords[] {
  const few = [new Set(addresses), new Set(addresses.map(blockAddress))].find(
    ({ size }) => size <= MOST_NEEDLES,
  );
  return few ? [...few].map(wordsRequiredBy) : [ANYTHING];
}
