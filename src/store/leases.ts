import { nanoid } from "nanoid";
import { rootKey, type RootId } from "../runs/names.ts";
import { isIn, type RootIn, type RunRoot, type Status } from "../runs/root.ts";
import { isFinal } from "../runs/transitions.ts";
import type { Log } from "../support/log.ts";
import { keys } from "./keys.ts";
import { poolChannel } from "./queues.ts";
import { readRoot, saveRoot, STOP_CHANNEL } from "./runs.ts";
import type { Reader, Store } from "./store.ts";

const RENEW = `
local holder = redis.call("GET", KEYS[1])
if holder == ARGV[1] or (not holder and ARGV[3] == "reclaim") then return redis.call("SET", KEYS[1], ARGV[1], "PX", ARGV[2]) end`;
const RELEASE = `if redis.call("GET", KEYS[1]) == ARGV[1] then redis.call("DEL", KEYS[1]) end`;

/** The job has no business with the root any more: it was stopped, or another job has it. */
export class Abandoned extends Error {}
export class ShuttingDown extends Abandoned {}

/** One job's claim on one root. It lapses when its worker dies, which is how others learn of that. */
export class Lease {
  readonly root: RootId;
  readonly token = nanoid();
  /** Ends any work short of a running apply. */
  readonly abandon = new AbortController();
  /** Interrupts a running apply. */
  readonly cancel = new AbortController();
  /** While Terraform applies here, the lease only shows that somebody is watching it, and may be taken back. */
  reclaims = false;

  constructor(root: RootId) {
    this.root = { run: root.run, index: root.index };
  }

  /** Inside a transaction, makes its commit depend on the lease. */
  async assertOwned(reader: Reader): Promise<void> {
    if ((await reader.read(keys.lease(this.root))) !== this.token)
      throw new Abandoned("The lease on the root was lost");
  }
}

export async function isLeased(reader: Reader, root: RootId): Promise<boolean> {
  return (await reader.read(keys.lease(root))) !== undefined;
}

export class Leases {
  readonly #store: Store;
  readonly #lifeMs: number;
  readonly #log: Log;
  readonly #owned = new Set<Lease>();
  #closed = false;

  constructor(store: Store, lifeMs: number, log: Log) {
    this.#store = store;
    this.#lifeMs = Math.ceil(lifeMs);
    this.#log = log;
  }

  /** Does nothing when another job has the root, unless `seize` says that this one has its Terraform. */
  async during(root: RootId, work: (lease: Lease) => Promise<void>, { seize = false } = {}): Promise<void> {
    const { redis } = this.#store;
    const lease = new Lease(root);
    const [key, value] = [keys.lease(root).name, JSON.stringify(lease.token)];
    lease.reclaims = seize;
    if (seize) await redis.set(key, value, "PX", this.#lifeMs);
    else if (this.#closed || !(await redis.set(key, value, "PX", this.#lifeMs, "NX"))) return;

    this.#owned.add(lease);
    if (this.#closed) lease.abandon.abort(new ShuttingDown());
    const heartbeat = setInterval(() => void this.#renew(lease), this.#lifeMs / 4);
    try {
      await work(lease);
    } catch (error) {
      if (!(error instanceof Abandoned)) throw error;
      this.#log.info(lease.root, "a job gave up its root");
    } finally {
      clearInterval(heartbeat);
      this.#owned.delete(lease);
      await redis.eval(RELEASE, 1, key, value).catch((error: unknown) => this.#warn(lease, error));
    }
  }

  /**
   * Looks at once at a root that someone has stopped; the heartbeat would find it later. The same connection shows
   * `doctor` that this worker serves `pools`. Resolves to its own end.
   */
  async watchForStops(pools: string[]): Promise<() => void> {
    const stops = await this.#store.connections.patient();
    stops.on("message", (_channel, key) => {
      for (const lease of this.#owned) if (rootKey(lease.root) === key) void this.#renew(lease);
    });
    await stops.subscribe(STOP_CHANNEL, ...pools.map((pool) => poolChannel(stops, pool)));
    return () => stops.disconnect();
  }

  close(): void {
    this.#closed = true;
    for (const lease of this.#owned) lease.abandon.abort(new ShuttingDown());
  }

  async #renew(lease: Lease): Promise<void> {
    try {
      const mode = lease.reclaims ? "reclaim" : "keep";
      const [renewed, root] = await Promise.all([
        this.#store.redis.eval(
          RENEW,
          1,
          keys.lease(lease.root).name,
          JSON.stringify(lease.token),
          this.#lifeMs,
          mode,
        ),
        this.#store.read(keys.root(lease.root)),
      ]);
      if (root?.apply?.cancelledBy) lease.cancel.abort();
      if (!renewed || !root || isFinal(root)) lease.abandon.abort(new Abandoned());
    } catch (error) {
      this.#warn(lease, error);
    }
  }

  #warn(lease: Lease, error: unknown): void {
    this.#log.warn({ run: lease.root.run, err: error }, "could not reach the lease");
  }
}

/** Changes a root only if this job still has it, in the status that it left it in. */
export async function whileLeased<S extends Status>(
  store: Store,
  lease: Lease,
  status: S,
  change: (root: RootIn<S>, now: number) => RunRoot,
): Promise<void> {
  await store.transact(async (tx) => {
    const [{ root }] = await Promise.all([readRoot(tx, lease.root), lease.assertOwned(tx)]);
    if (!isIn(root, status)) throw new Abandoned();
    await saveRoot(tx, change(root, tx.now));
  });
}
