import { deliverySchema, type Delivery } from "../runs/delivery.ts";
import { indexes, keys } from "./keys.ts";
import type { Store } from "./store.ts";
import { type Reader } from "./store.ts";
import type { Transaction } from "./transaction.ts";

export async function readDelivery(reader: Reader, run: string): Promise<Delivery> {
  const stored = await reader.read(keys.delivery(run));
  return stored ?? deliverySchema.parse({ messages: {}, failures: 0, notBefore: 0 });
}

export function saveDelivery(tx: Transaction, run: string, delivery: Delivery): void {
  tx.write(keys.delivery(run), delivery);
}

export function markDelivered(tx: Transaction, run: string, isDelivered: boolean): void {
  tx.command(isDelivered ? "SREM" : "SADD", indexes.undelivered, run);
}

export function undeliveredRuns({ redis }: Store): Promise<string[]> {
  return redis.smembers(indexes.undelivered);
}

interface Thread {
  channel: string;
  ts: string;
}

export function saveRunInThread(tx: Transaction, { channel, ts }: Thread, run: string, lifeMs: number): void {
  tx.write(keys.runInThread(channel, ts), run, lifeMs);
}

/** The latest run whose card is in the thread, or began it. */
export function findRunInThread(reader: Reader, { channel, ts }: Thread): Promise<string | undefined> {
  return reader.read(keys.runInThread(channel, ts));
}
