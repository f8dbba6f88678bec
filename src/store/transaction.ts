import { createHash } from "node:crypto";
import type { Redis } from "ioredis";
import type { Log } from "../support/log.ts";
import { indexes, keys, parseStored, type Key } from "./keys.ts";

const COMMIT = `
for _, reservation in ipairs(cjson.decode(ARGV[3])) do
  if redis.call("EXISTS", reservation) == 1 then return -1 end
end
for _, bound in ipairs(cjson.decode(ARGV[4])) do
  if redis.call("SCARD", bound[1]) >= bound[2] then return 0 end
end
for _, read in ipairs(cjson.decode(ARGV[1])) do
  if redis.sha1hex(redis.call("GET", read[1]) or "") ~= read[2] then return 0 end
end
local entry = ""
for _, command in ipairs(cjson.decode(ARGV[2])) do
  local reply = redis.call(unpack(command))
  if command[1] == "XADD" then entry = reply end
end
return entry`;

/** Reads, then writes that take effect together and only if nothing that was read has changed. */
export class Transaction {
  readonly now = Date.now();
  /** Each with the time for which its jobs may wait. */
  readonly touchedRuns = new Map<string, number>();
  readonly afterCommit: ((log: Log) => void)[] = [];
  /** After the commit, the ID of the last audit entry that it wrote. */
  auditEntry: string | undefined;
  readonly #redis: Redis;
  readonly #repoNames: ReadonlyMap<string, string>;
  readonly #seen = new Map<string, Promise<string | null>>();
  readonly #written = new Map<string, string | null>();
  readonly #parsed = new Map<string, { text: string; schema: unknown; value: unknown }>();
  readonly #commands: string[][] = [];
  readonly #bounds: [string, number][] = [];

  constructor(redis: Redis, repoNames: ReadonlyMap<string, string> = new Map()) {
    this.#redis = redis;
    this.#repoNames = repoNames;
  }

  /** For what is written for people to read. */
  repoName(id: string): string {
    return this.#repoNames.get(id) ?? id;
  }

  async read<T>(key: Key<T>): Promise<T | undefined> {
    const { name } = key;
    let text = this.#written.get(name);
    if (text === undefined) {
      if (!this.#seen.has(name)) this.#seen.set(name, this.#redis.get(name));
      text = await this.#seen.get(name);
    }
    return text ? this.#parse(key, text) : undefined;
  }

  /** Work on all roots of a run reads that run once for each of them. Readers share the value, so none may alter it. */
  #parse<T>(key: Key<T>, text: string): T {
    const known = this.#parsed.get(key.name);
    if (known?.text === text && known.schema === key.schema) return known.value as T;
    const value = parseStored(key, text);
    this.#parsed.set(key.name, { text, schema: key.schema, value });
    return value;
  }

  /** A yes still holds at the commit. Others may change the set meanwhile without a conflict. */
  async hasFewer(set: string, limit: number): Promise<boolean> {
    if ((await this.#redis.scard(set)) >= limit) return false;
    this.#bounds.push([set, limit]);
    return true;
  }

  write<T>(key: Key<T>, value: NoInfer<T>, life?: number | "unchanged"): void {
    const { name } = key;
    const text = JSON.stringify(value);
    // What could not be read again must not be stored.
    this.#parse(key, text);
    this.#written.set(name, text);
    this.command(
      "SET",
      name,
      text,
      ...(life === "unchanged" ? ["KEEPTTL"] : life ? ["PX", Math.ceil(life)] : []),
    );
  }

  remove({ name }: Key<unknown>): void {
    this.#written.set(name, null);
    this.command("DEL", name);
  }

  command(...words: (string | number)[]): void {
    this.#commands.push(words.map(String));
  }

  /** Puts the run where the sweep will find it, in case the jobs that follow this commit are lost. */
  touch(run: string, mayWaitMs = 0): void {
    const earlier = this.touchedRuns.get(run);
    this.touchedRuns.set(run, Math.min(earlier ?? Infinity, mayWaitMs));
    if (earlier !== undefined) return;
    this.command("INCR", keys.revision(run).name);
    this.command("SADD", indexes.unfinished, run);
    this.command("SADD", indexes.undelivered, run);
  }

  get hasWrites(): boolean {
    return this.#commands.length > 0;
  }

  /** `own` is a run whose reservation does not hold this transaction back. */
  async commit(own?: string): Promise<"committed" | "conflict" | "reserved"> {
    const reads = await Promise.all(
      [...this.#seen].map(async ([key, text]) => [
        key,
        createHash("sha1")
          .update((await text) ?? "")
          .digest("hex"),
      ]),
    );
    const reservations = [...this.touchedRuns.keys()].flatMap((run) =>
      run === own ? [] : keys.reservation(run).name,
    );
    const parts = [reads, this.#commands, reservations, this.#bounds].map((part) => JSON.stringify(part));
    const answer = await this.#redis.eval(COMMIT, 0, ...parts);
    if (typeof answer !== "string") return answer === 0 ? "conflict" : "reserved";
    this.auditEntry = answer || undefined;
    return "committed";
  }
}
