import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { nanoid } from "nanoid";
import type { Config } from "../config/schema.ts";
import type { Log } from "../support/log.ts";
import { repeat } from "../support/repeat.ts";
import { HOUR_MS } from "../support/time.ts";
import { Connections } from "./connection.ts";
import { refuseEviction, refuseUnfit, tryWriting } from "./fitness.ts";
import { refuseOtherFormat } from "./format.ts";
import { keys, type Key } from "./keys.ts";
import { Witness } from "./loss.ts";
import { migrate } from "./migrations/migrate.ts";
import { Queues } from "./queues.ts";
import { Transaction } from "./transaction.ts";
import { Vault } from "./vault.ts";

const MOST_CONFLICTS = 200;
/** Ends the reservation of a process that has died. */
const RESERVATION_MS = 10_000;
const RESERVED_PAUSE_MS = 100;
const ANSWER_MS = 2000;
const WITNESS_MS = 1000;
const FENCE_LIFE_MS = 24 * HOUR_MS;

export type Reader = Pick<Transaction, "read" | "now">;

export interface StoreOptions {
  address: string;
  secretKey: string;
  retentionMs: number;
  log: Log;
  /** How long an answer may take before its connection is made again. */
  silenceMs?: number;
}

/** Outside this folder, it is only handed to the folder's functions. */
export class Store implements Reader {
  readonly connections: Connections;
  readonly redis: Redis;
  readonly queues: Queues;
  readonly vault: Vault;
  retentionMs: number;
  witness: Witness | undefined;
  readonly #repoNames = new Map<string, string>();
  readonly #log: Log;
  readonly #queueConnection: Redis;
  readonly #closing = new AbortController();
  readonly #laterWakes = new Map<string, NodeJS.Timeout>();
  readonly #fence = keys.fence(nanoid());
  /** Commits that got no answer, and how many of them can no longer take effect. */
  readonly #unanswered = { sent: 0, fenced: 0 };

  private constructor(
    connections: Connections,
    [redis, forQueues]: [Redis, Redis],
    { secretKey, retentionMs, log }: StoreOptions,
  ) {
    this.connections = connections;
    this.#queueConnection = forQueues;
    this.redis = redis;
    this.queues = new Queues(forQueues);
    this.vault = new Vault(redis, secretKey);
    this.retentionMs = retentionMs;
    this.#log = log;
  }

  static async open(options: StoreOptions): Promise<Store> {
    const connections = new Connections(options.address, options.log, options.silenceMs);
    const redis = await connections.impatient();
    try {
      await refuseUnfit(redis);
      await refuseEviction(redis);
      // Managed servers often have no such file, so this only warns.
      if (!/^aof_enabled:1/m.test(await redis.info("persistence")))
        options.log.warn(
          "Redis has no append-only file, so a crash of it can lose locks, holds and audit entries. Set appendonly yes and appendfsync always.",
        );
      await migrate(redis, options.log);
      return new Store(connections, [redis, await connections.impatient()], options);
    } catch (error) {
      redis.disconnect();
      throw error;
    }
  }

  /** Looks for lost data now, and from now on. With a data folder, also for what was lost while nothing ran. */
  async watchForLoss(dataDir: string | undefined): Promise<void> {
    const witness = (this.witness = await Witness.open(this.redis, this.#log, dataDir));
    const until = { signal: this.#closing.signal, log: this.#log };
    void repeat("looking for lost data", WITNESS_MS, until, () => witness.checkIfAble());
  }

  /** Takes from a config how long runs are kept, and what the audit log calls each repository. */
  follow({ limits, repos }: Config): void {
    this.retentionMs = limits.run_days * 24 * HOUR_MS;
    for (const { id, name } of Object.values(repos)) this.#repoNames.set(id, name);
  }

  get now(): number {
    return Date.now();
  }

  async read<T>(key: Key<T>): Promise<T | undefined> {
    return this.reader().read(key);
  }

  /** For reading alone: it fetches each key once. */
  reader(): Reader {
    return new Transaction(this.redis);
  }

  /**
   * Runs `work` again until it commits on unchanged reads, so `work` may have no effect but on `tx`.
   * Work on all roots of a busy run would never win that race: after a conflict, others wait for the run in `reserve`.
   */
  async transact<T>(
    work: (tx: Transaction) => Promise<T> | T,
    { reserve }: { reserve?: string } = {},
  ): Promise<T> {
    const reservation = reserve && keys.reservation(reserve).name;
    let conflicts = 0;
    try {
      while (conflicts < MOST_CONFLICTS) {
        if (this.#unanswered.fenced < this.#unanswered.sent) await this.#raiseFence();
        const tx = new Transaction(this.redis, this.#repoNames);
        const [, , result] = await Promise.all([
          refuseOtherFormat(tx),
          tx.read(this.#fence),
          (async () => work(tx))(),
        ]);
        if (!tx.hasWrites) return result;
        const outcome = await this.#commit(tx, reserve);
        if (outcome === "committed") {
          if (tx.auditEntry) this.witness?.saw(tx.auditEntry);
          for (const action of tx.afterCommit) action(this.#log);
          for (const [run, mayWaitMs] of tx.touchedRuns) this.#wakeWithin(run, mayWaitMs);
          return result;
        }
        if (outcome === "reserved") await sleep(RESERVED_PAUSE_MS);
        else await sleep(Math.random() * Math.min(conflicts++ * 2, 50));
        if (reservation && conflicts > 0) await this.redis.set(reservation, 1, "PX", RESERVATION_MS);
      }
      throw new Error("The store is too contended to commit");
    } finally {
      if (reservation && conflicts > 0) await this.redis.del(reservation).catch(() => {});
    }
  }

  async #commit(tx: Transaction, own: string | undefined): ReturnType<Transaction["commit"]> {
    try {
      return await tx.commit(own);
    } catch (error) {
      this.#unanswered.sent++;
      throw error;
    }
  }

  /** A commit on an abandoned connection may yet arrive. After this it has happened, or never will. */
  async #raiseFence(): Promise<void> {
    const { sent } = this.#unanswered;
    await this.redis.set(this.#fence.name, JSON.stringify(nanoid()), "PX", FENCE_LIFE_MS);
    this.#unanswered.fenced = sent;
  }

  /** Has each run's next steps taken and its messages redrawn. The sweep makes up for a failure here. */
  async wake(runs: string[]): Promise<void> {
    for (const run of runs) {
      clearTimeout(this.#laterWakes.get(run));
      this.#laterWakes.delete(run);
    }
    const jobs = runs.flatMap((run) => [
      this.queues.add("advance", { run }),
      this.queues.add("deliver", { run }),
    ]);
    await Promise.all(jobs).catch((error: unknown) =>
      this.#log.warn({ err: error }, "could not queue a job"),
    );
  }

  #wakeWithin(run: string, ms: number): void {
    if (ms === 0) return void this.wake([run]);
    if (!this.#laterWakes.has(run))
      this.#laterWakes.set(
        run,
        setTimeout(() => void this.wake([run]), ms),
      );
  }

  /** True for the first caller only, until `lifeMs` has passed. */
  async isFirst(name: string[], lifeMs: number): Promise<boolean> {
    return (await this.redis.set(keys.once(...name).name, 1, "PX", Math.ceil(lifeMs), "NX")) === "OK";
  }

  /** Whether a change could be stored, and its jobs queued, just now. */
  async isAnswering(): Promise<boolean> {
    const answered = Promise.all([this.redis, this.#queueConnection].map(tryWriting)).then(
      () => true,
      () => false,
    );
    return Promise.race([answered, sleep(ANSWER_MS, false, { ref: false })]);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.wake([...this.#laterWakes.keys()]), this.witness?.checkIfAble()]);
    await this.queues.close();
    this.redis.disconnect();
  }
}
