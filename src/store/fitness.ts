// Whether a server is one on which tfchat works, and works safely.
import { ReplyError, type Redis } from "ioredis";
import { messageOf, Refusal } from "../support/errors.ts";
import { keyName } from "./keys.ts";

export const IS_CLUSTER =
  "This Redis is in cluster mode, which tfchat cannot use: its transactions span many keys. Point REDIS_URL at a server with cluster mode off.";

/** Changes nothing, as the key never exists. A replica refuses it, and so does a server whose memory or disk is full. */
export function tryWriting(redis: Redis): Promise<unknown> {
  return redis.set(keyName("probe"), 1, "XX");
}

/** Refuses all but a single primary that takes scripts and writes. */
export async function refuseUnfit(redis: Redis): Promise<void> {
  const info = await redis.info();
  if (/^(cluster_enabled:1|(redis|server)_mode:cluster)/m.test(info)) throw new Refusal(IS_CLUSTER);
  if (/^(redis|server)_mode:sentinel/m.test(info))
    throw new Refusal("This is a Redis Sentinel. Point REDIS_URL at an address that follows the primary.");
  // A proxy in front of a cluster may call itself standalone. These two keys lie in different slots.
  await redis
    .eval("return 0", 2, keyName("probe"), keyName("format"))
    .then(() => tryWriting(redis))
    .catch((error: unknown) => {
      if (!(error instanceof ReplyError)) throw error;
      const answer = messageOf(error);
      if (/^(CROSSSLOT|MOVED|CLUSTERDOWN)/.test(answer)) throw new Refusal(IS_CLUSTER);
      throw new Refusal(
        answer.startsWith("READONLY")
          ? "This Redis is a replica, and takes no writes. Point REDIS_URL at the primary."
          : `This Redis refuses tfchat's scripts or writes: ${answer}`,
      );
    });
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
