import { createHash } from "node:crypto";
import type { Redis } from "ioredis";
import type { Log } from "../support/log.ts";
import { indexes, keys, type Key } from "./keys.ts";

const COMMIT = `
for _, read in ipairs(cjson.decode(ARGV[1])) do
  if redis.sha1hex(redis.call("GET", read[1]) or "") ~= read[2] then return 0 end
end
for _, command in ipairs(cjson.decode(ARGV[2])) do redis.call(unpack(command)) end
return 1`;

/** Reads, then writes that take effect together and only if nothing that was read has changed. */
export class Transaction {
  readonly now = Date.now();
  readonly touchedRuns = new Set<string>();
  readonly afterCommit: ((log: Log) => void)[] = [];
  readonly #redis: Redis;
  readonly #seen = new Map<string, Promise<string | null>>();
  readonly #written = new Map<string, string | null>();
  readonly #commands: string[][] = [];

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async read<T>(key: Key<T>): Promise<T | undefined> {
    let text = this.#written.get(key);
    if (text === undefined) {
      if (!this.#seen.has(key)) this.#seen.set(key, this.#redis.get(key));
      text = await this.#seen.get(key);
    }
    return text ? (JSON.parse(text) as T) : undefined;
  }

  write<T>(key: Key<T>, value: NoInfer<T>, lifeMs?: number): void {
    const text = JSON.stringify(value);
    this.#written.set(key, text);
    this.command("SET", key, text, ...(lifeMs ? ["PX", Math.ceil(lifeMs)] : []));
  }

  remove(key: string): void {
    this.#written.set(key, null);
    this.command("DEL", key);
  }

  command(...words: (string | number)[]): void {
    this.#commands.push(words.map(String));
  }

  /** Puts the run where the sweep will find it, in case the jobs that follow this commit are lost. */
  touch(run: string): void {
    if (this.touchedRuns.has(run)) return;
    this.touchedRuns.add(run);
    this.command("INCR", keys.revision(run));
    this.command("SADD", indexes.unfinished, run);
    this.command("SADD", indexes.undelivered, run);
  }

  get hasWrites(): boolean {
    return this.#commands.length > 0;
  }

  async commit(): Promise<boolean> {
    const reads = await Promise.all(
      [...this.#seen].map(async ([key, text]) => [
        key,
        createHash("sha1")
          .update((await text) ?? "")
          .digest("hex"),
      ]),
    );
    return (await this.#redis.eval(COMMIT, 0, JSON.stringify(reads), JSON.stringify(this.#commands))) === 1;
  }
}
