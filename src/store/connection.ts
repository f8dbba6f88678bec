import { once } from "node:events";
import { Redis, type RedisOptions } from "ioredis";
import { messageOf, Refusal } from "../support/errors.ts";
import type { Log } from "../support/log.ts";

const CONNECT_MS = 15_000;
const COMMAND_MS = 10_000;
const RECONNECT_MS = 250;

/** Fails at once while Redis is down, so that nobody waits for an answer that cannot come. */
export const IMPATIENT: RedisOptions = {
  enableOfflineQueue: false,
  commandTimeout: COMMAND_MS,
  maxRetriesPerRequest: 0,
};

/** Waits for Redis to come back, as BullMQ's workers need. */
export const PATIENT: RedisOptions = { maxRetriesPerRequest: null };

/** `address` is a redis:// or rediss:// URL, or the path of a socket. */
export async function connect(address: string, options: RedisOptions, log: Log): Promise<Redis> {
  const redis = new Redis(address, {
    ...options,
    retryStrategy: () => RECONNECT_MS,
    // After a failover, an open connection leads to what is now a replica.
    reconnectOnError: (error) => error.message.includes("READONLY"),
  });
  let lastError = "";
  redis.on("ready", () => (lastError = ""));
  redis.on("error", (error) => {
    if (messageOf(error) !== lastError) log.warn({ err: error }, "Redis is not reachable");
    lastError = messageOf(error);
  });
  try {
    await once(redis, "ready", { signal: AbortSignal.timeout(CONNECT_MS) });
    return redis;
  } catch (error) {
    redis.disconnect();
    throw new Refusal(
      `Cannot connect to Redis: ${messageOf(error)}. Check REDIS_URL and that the server is running.`,
    );
  }
}

/** An evicted `applying` record would let two applies overlap. */
export async function refuseEviction(redis: Redis): Promise<void> {
  const policy = /^maxmemory_policy:(\S+)/m.exec(await redis.info("memory"))?.[1] ?? "unknown";
  if (policy !== "noeviction") {
    throw new Refusal(
      `This Redis may evict keys (maxmemory-policy is ${policy}). Set maxmemory-policy to noeviction.`,
    );
  }
}
