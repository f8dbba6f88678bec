// How the addresses of an apply are kept in its audit entry, which never expires.
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { stepsOf } from "../review/address.ts";
import { ANY_KEY, type RecordedChange } from "../runs/history.ts";

const LONGEST_PLAIN = 2048;
const LONGEST_PACKED = 256 * 1024;
const LONGEST_NAMES = 16 * 1024;

interface Lists {
  changes: RecordedChange[];
  created?: string[];
}

/** `fields` follow `entry` in the stream, and a search reads `names` in Redis. `moves` is absent if there are none. */
export function storedChanges(
  changes: RecordedChange[],
  created: string[] | undefined,
): { fields: Record<string, string>; moves?: string } {
  let [kept, stored] = [changes, pack({ changes, created })];
  if (stored.length > LONGEST_PACKED && pack({ changes }).length > LONGEST_PACKED) {
    kept = byBlock(changes);
    stored = pack({ changes: kept, created });
  }
  const moved = kept.filter(({ from }) => from);
  const moves = moved.length > 0 ? pack({ changes: moved }) : undefined;
  if (stored.startsWith("{")) return { fields: { changes: stored }, moves };
  const steps = changes.flatMap(({ address, from = "" }) => [...stepsOf(address), ...stepsOf(from)]);
  const names = [...new Set(steps.flatMap(({ name }) => name.split(".")))].join(" ");
  return { fields: { changes: stored, ...(names.length <= LONGEST_NAMES && { names }) }, moves };
}

/** Not parsed with its schema, which would take most of a search's time. */
export function unpack(stored: string): Lists {
  const json = stored.startsWith("{")
    ? stored
    : brotliDecompressSync(Buffer.from(stored, "base64")).toString();
  return JSON.parse(json) as Lists;
}

/** As text, since a commit goes to Redis as JSON. */
function pack(lists: Lists): string {
  const json = JSON.stringify(lists);
  if (json.length <= LONGEST_PLAIN) return json;
  return brotliCompressSync(json, { params: { [constants.BROTLI_PARAM_QUALITY]: 4 } }).toString("base64");
}

/** One change for all of a block's instances that had the same. */
function byBlock(changes: RecordedChange[]): RecordedChange[] {
  const keyless = changes.map((change) => ({
    ...change,
    address: withAnyKey(change.address),
    from: change.from && withAnyKey(change.from),
  }));
  return [...new Map(keyless.map((change) => [JSON.stringify(change), change])).values()];
}

function withAnyKey(address: string): string {
  return stepsOf(address)
    .map(({ name, key }) => name + (key && ANY_KEY))
    .join(".");
}
