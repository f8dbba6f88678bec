import type { Redis } from "ioredis";
import type { Config } from "../config/schema.ts";
import type { Log } from "../support/log.ts";
import { auditLines } from "./audit.ts";
import { Connections } from "./connection.ts";
import { refuseEviction, refuseUnfit } from "./fitness.ts";
import { readFormat } from "./format.ts";
import { hasOtherKey } from "./key-change.ts";
import { socketKey } from "./inbox.ts";
import { keys, workerSchema, type Loss } from "./keys.ts";
import { openLoss } from "./loss.ts";
import { poolChannel } from "./queues.ts";
import { findIdentities, type Histories } from "./repositories.ts";
import { loadStateCopy } from "./state-copies.ts";
import { Transaction } from "./transaction.ts";
import { Vault } from "./vault.ts";

/** Reads a store that may be of an older format, and needs a key only for what is sealed. It writes nothing. */
export class Inspection {
  readonly #redis: Redis;

  private constructor(redis: Redis) {
    this.#redis = redis;
  }

  static async of<T>(address: string, log: Log, look: (store: Inspection) => Promise<T>): Promise<T> {
    const redis = await new Connections(address, log).brief();
    try {
      return await look(new Inspection(redis));
    } finally {
      redis.disconnect();
    }
  }

  refuseUnfit(): Promise<void> {
    return refuseUnfit(this.#redis);
  }

  refuseEviction(): Promise<void> {
    return refuseEviction(this.#redis);
  }

  /** Refuses one that is newer than this release. */
  format(): Promise<number> {
    return readFormat(new Transaction(this.#redis));
  }

  loss(): Promise<Loss | undefined> {
    return openLoss(new Transaction(this.#redis));
  }

  /** Whether the store was last used with another secret key than this one, and when its key last changed. */
  async key(secretKey: string): Promise<{ isOther: boolean; changedAt: number | undefined }> {
    const redis = this.#redis;
    return {
      isOther: await hasOtherKey({ redis, vault: new Vault(redis, secretKey) }),
      changedAt: await new Transaction(redis).read(keys.keyChangedAt),
    };
  }

  stateCopy(run: string, secretKey: string): ReturnType<typeof loadStateCopy> {
    return loadStateCopy(new Vault(this.#redis, secretKey), run);
  }

  async hasSlackSocket(): Promise<boolean> {
    return (await this.#redis.exists(socketKey.name)) > 0;
  }

  auditLines(): AsyncGenerator<string> {
    return auditLines(this.#redis);
  }

  async server(): Promise<{ version: string | undefined; mayLoseWrites: boolean }> {
    const info = await this.#redis.info();
    return { version: /^redis_version:(\S+)/m.exec(info)?.[1], mayLoseWrites: /^aof_enabled:0/m.test(info) };
  }

  /** The digest of the config in force, and the running workers that have another. */
  async configs(): Promise<{ inForce: string | undefined; differing: string[] }> {
    const reader = new Transaction(this.#redis);
    const inForce = await reader.read(keys.configDigest);
    const differing = new Set<string>();
    for await (const found of this.#redis.scanStream({ match: `${keys.worker("").name}*`, count: 1000 })) {
      for (const name of found as string[]) {
        const worker = await reader.read({ name, schema: workerSchema });
        if (inForce && worker && worker.configDigest !== inForce) differing.add(worker.name);
      }
    }
    return { inForce, differing: [...differing].toSorted() };
  }

  /** Refuses a config whose repositories a start or a reload could not tell apart from earlier ones. */
  async refuseUnidentified(config: Config, git: Histories): Promise<void> {
    await findIdentities(this.#redis, new Transaction(this.#redis), config, git);
  }

  /** Not by CLIENT LIST, which managed servers often lack. */
  workersOf(pool: string): Promise<number> {
    return this.#redis.publish(poolChannel(this.#redis, pool), "");
  }
}
