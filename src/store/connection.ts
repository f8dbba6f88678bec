import { once } from "node:events";
import { Redis, type RedisOptions } from "ioredis";
import { messageOf, Refusal } from "../support/errors.ts";
import type { Log } from "../support/log.ts";
import { IS_CLUSTER, tryWriting } from "./fitness.ts";

const CONNECT_MS = 15_000;
const SILENCE_MS = 10_000;
const RECONNECT_MS = 250;
/** BullMQ blocks for this long when a queue has a delayed job. */
const LONGEST_BLOCK_MS = 10_000;

/**
 * A failover may close no socket. So each connection keeps asking, and is made again when it gets no answer or
 * finds a replica. BullMQ makes its blocking connections with `duplicate`.
 */
class Connection extends Redis {
  readonly #owner: Connections;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(owner: Connections, options: RedisOptions) {
    super(owner.address, { ...options, replyMapping: "legacy" });
    this.#owner = owner;
    // BullMQ listens once for each queue. It adds to the limit, so 0 would not stay unlimited.
    this.setMaxListeners(Infinity);
    this.on("ready", () => this.#beatLater()).on("close", () => clearTimeout(this.#heartbeat));
  }

  override duplicate = ((override?: RedisOptions) => {
    const socketTimeout = this.#owner.silenceMs + LONGEST_BLOCK_MS;
    return new Connection(this.#owner, { ...this.options, socketTimeout, ...override });
  }) as Redis["duplicate"];

  override sendCommand(...[command, stream]: Parameters<Redis["sendCommand"]>): unknown {
    // Commands that are given together go out in one write, which the server answers after one flush of its file.
    const socket = this.stream;
    if (this.status === "ready" && !socket.writableCorked) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    const reply = super.sendCommand(command, stream) as Promise<unknown>;
    // BullMQ's event listener would end for good where an ACL forbids it to name its connection.
    return command.name === "client" ? reply.catch(() => undefined) : reply;
  }

  #beatLater(): void {
    clearTimeout(this.#heartbeat);
    this.#heartbeat = setTimeout(() => void this.#beat(), this.#owner.blockMs).unref();
  }

  async #beat(): Promise<void> {
    // A subscriber may send nothing else to a server that lacks RESP3.
    await (this.mode === "subscriber" ? this.ping() : tryWriting(this)).catch(() => {});
    if (this.status === "ready") this.#beatLater();
  }
}

/** Makes the connections to one server. */
export class Connections {
  /** A redis:// or rediss:// URL, or the path of a socket. */
  readonly address: string;
  /** How long an answer may take before its connection counts as dead. */
  readonly silenceMs: number;
  readonly #log: Log;

  constructor(address: string, log: Log, silenceMs = SILENCE_MS) {
    this.address = address;
    this.silenceMs = silenceMs;
    this.#log = log;
  }

  /** For how long an idle connection is left alone. */
  get blockMs(): number {
    return this.silenceMs / 2;
  }

  /** Fails at once while Redis is down, so that nobody waits for an answer that cannot come. Sends nothing twice. */
  impatient(): Promise<Redis> {
    return this.#ready(new Connection(this, this.#impatient));
  }

  /** For a short command, which may well read a replica. */
  brief(): Promise<Redis> {
    return this.#ready(new Redis(this.address, this.#impatient));
  }

  /** Waits for Redis to come back, and sends again what had no answer, as BullMQ's workers need. */
  patient(): Promise<Redis> {
    return this.#ready(new Connection(this, this.#patient));
  }

  /** Never connected itself: BullMQ makes patient connections from it. */
  template(): Redis {
    return new Connection(this, { ...this.#patient, lazyConnect: true });
  }

  get #patient(): RedisOptions {
    return {
      maxRetriesPerRequest: null,
      socketTimeout: this.silenceMs,
      connectTimeout: this.silenceMs,
      disconnectTimeout: this.silenceMs / 5,
      retryStrategy: () => RECONNECT_MS,
      // After a failover, an open connection leads to what is now a replica.
      reconnectOnError: (error) => /READONLY|MASTERDOWN/.test(error.message),
    };
  }

  get #impatient(): RedisOptions {
    return {
      ...this.#patient,
      maxRetriesPerRequest: 0,
      commandTimeout: this.silenceMs,
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
    };
  }

  async #ready(redis: Redis): Promise<Redis> {
    let lastError = "";
    redis.on("ready", () => (lastError = ""));
    redis.on("error", (error) => {
      if (messageOf(error) !== lastError) this.#log.warn({ err: error }, "Redis is not reachable");
      lastError = messageOf(error);
    });
    try {
      await once(redis, "ready", { signal: AbortSignal.timeout(CONNECT_MS) });
      return redis;
    } catch (error) {
      redis.disconnect();
      if (/cluster mode/.test(messageOf(error))) throw new Refusal(IS_CLUSTER);
      throw new Refusal(
        `Cannot connect to Redis: ${messageOf(error)}. Check REDIS_URL and that the server is running.`,
      );
    }
  }
}
