import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { nanoid } from "nanoid";
import { z } from "zod";
import { rootRecordSchema } from "../../runs/root-record.ts";
import { rootSchema } from "../../runs/root.ts";
import { runSchema } from "../../runs/run.ts";
import { stateRecordSchema } from "../../runs/state.ts";
import { messageOf, Refusal } from "../../support/errors.ts";
import type { Log } from "../../support/log.ts";
import { FORMAT_VERSION, readFormat } from "../format.ts";
import { indexes, keyName, keys, parseStored, type Key } from "../keys.ts";
import { Transaction } from "../transaction.ts";
import { FROM_VERSION_1 } from "./from-version-1.ts";
import type { Migration, Stored } from "./migration.ts";

/** By the version that each starts from. */
const MIGRATIONS: Record<number, Migration> = { 1: FROM_VERSION_1 };
const SCHEMAS = { run: runSchema, root: rootSchema, state: stateRecordSchema, record: rootRecordSchema };
type Family = keyof typeof SCHEMAS;

const LOCK_MS = 10_000;
const POLL_MS = 100;
const BATCH = 200;
const anyShape = z.record(z.string(), z.unknown());

class LockLost extends Error {}

/** Resolves when the data has this release's format, whichever process brought it there. */
export async function migrate(redis: Redis, log: Log, { lockMs = LOCK_MS } = {}): Promise<void> {
  await redis.set(keys.format.name, FORMAT_VERSION, "NX");
  const lock = { token: nanoid(), ms: lockMs };
  while ((await nextVersion(new Transaction(redis))) !== undefined) {
    if (!(await redis.set(keys.migrator.name, JSON.stringify(lock.token), "PX", lock.ms, "NX")))
      await sleep(POLL_MS);
    else {
      await new Migrator(redis, lock, log).step().catch((error: unknown) => {
        if (!(error instanceof LockLost)) throw error;
      });
    }
  }
}

/** The version to migrate from. The format is read first, as the two change together. */
async function nextVersion(tx: Transaction): Promise<number | undefined> {
  const format = await readFormat(tx);
  return (await tx.read(keys.migratingFrom)) ?? (format < FORMAT_VERSION ? format : undefined);
}

/** Takes the data one version on. Every write depends on the lock, so a process that has lost it changes nothing. */
class Migrator {
  readonly #redis: Redis;
  readonly #lock: { token: string; ms: number };
  readonly #log: Log;

  constructor(redis: Redis, lock: { token: string; ms: number }, log: Log) {
    this.#redis = redis;
    this.#lock = lock;
    this.#log = log;
  }

  async step(): Promise<void> {
    const from = await nextVersion(new Transaction(this.#redis));
    if (from !== undefined) await this.#migrate(from);
    await this.#commit((tx) => {
      tx.remove(keys.migratingFrom);
      tx.remove(keys.migrator);
      tx.command("DEL", indexes.migrated);
    });
  }

  async #migrate(from: number): Promise<void> {
    const migration = MIGRATIONS[from];
    if (!migration)
      throw new Refusal(`No release of tfchat wrote the stored data's format version, ${from}.`);
    this.#log.info({ from, to: from + 1 }, "migrating the stored data");
    // A trial first: after the next step, the older release can no longer be started on this data.
    if (from + 1 === FORMAT_VERSION) {
      await this.#eachValue(migration, (_tx, { name }, family, old) => {
        try {
          parseStored(
            { name, schema: SCHEMAS[family] as z.ZodType },
            JSON.stringify(migration.convert[family]?.(old)),
          );
        } catch (error) {
          throw new Refusal(`${name} cannot be migrated, so the migration has stopped. ${messageOf(error)}`);
        }
      });
    }
    // Older processes check the format in each transaction, so from here on they write nothing.
    await this.#commit((tx) => {
      tx.write(keys.format, from + 1);
      tx.write(keys.migratingFrom, from);
    });
    await this.#eachValue(migration, async (tx, key, family, old) => {
      tx.write(key, migration.convert[family]?.(old) ?? old, "unchanged");
      tx.command("SADD", indexes.migrated, key.name);
      await migration.move?.[family]?.(tx, old);
    });
  }

  /** Visits the values that are not converted yet, with a transaction for each batch. */
  async #eachValue(
    { convert }: Migration,
    visit: (tx: Transaction, key: Key<Stored>, family: Family, old: Stored) => Promise<void> | void,
  ): Promise<void> {
    for (const family of Object.keys(convert) as Family[]) {
      for await (const found of this.#redis.scanStream({ match: `${keyName(family)}:*`, count: BATCH })) {
        const names = [...new Set(found as string[])];
        await this.#commit(async (tx) => {
          const converted = names.length > 0 ? await this.#redis.smismember(indexes.migrated, names) : [];
          const left = names
            .filter((_name, at) => !converted[at])
            .map((name) => ({ name, schema: anyShape }));
          const values = await Promise.all(left.map((key) => tx.read(key)));
          for (const [at, key] of left.entries()) if (values[at]) await visit(tx, key, family, values[at]);
        });
      }
    }
  }

  async #commit(work: (tx: Transaction) => Promise<void> | void): Promise<void> {
    for (;;) {
      const tx = new Transaction(this.#redis);
      if ((await tx.read(keys.migrator)) !== this.#lock.token) throw new LockLost();
      tx.write(keys.migrator, this.#lock.token, this.#lock.ms);
      await work(tx);
      if ((await tx.commit()) === "committed") return;
    }
  }
}
