import { deliverySchema, type Delivery } from "../runs/delivery.ts";
import { indexes, keys } from "./keys.ts";
import type { Store } from "./store.ts";
import { type Reader } from "./store.ts";
import type { Transaction } from "./transaction.ts";

export async function readDelivery(reader: Reader, run: string): Promise<Delivery> {
  const stored = await reader.read(keys.delivery(run));
  return stored ?? deliverySchema.parse({ messages: {}, failures: 0, notBefore: 0 });
}

/** Another job has saved the record since this one read it. That takes a job which outlived its lock. */
export class Overtaken extends Error {}

/** `more` is part of the same transaction. */
export async function saveDelivery(
  store: Store,
  run: string,
  delivery: Delivery,
  more: (tx: Transaction) => Promise<void> | void,
): Promise<void> {
  await store.transact(async (tx) => {
    if ((await readDelivery(tx, run)).saves !== delivery.saves) throw new Overtaken();
    tx.write(keys.delivery(run), { ...delivery, saves: delivery.saves + 1 });
    await more(tx);
  });
  delivery.saves++;
}

/** An overtaken job may have posted a copy, or drawn over a newer card. So the next one checks them all. */
export async function doubtDelivery(store: Store, run: string): Promise<void> {
  await store.transact(async (tx) => {
    const delivery = await tx.read(keys.delivery(run));
    if (!delivery) return;
    for (const [key, posted] of Object.entries(delivery.messages)) if (!key.includes("#")) posted.hash = "";
    for (const post of delivery.unconfirmed) post.searchAt = 0;
    tx.write(keys.delivery(run), { ...delivery, saves: delivery.saves + 1 });
    markDelivered(tx, run, false);
  });
  await store.wake([run]);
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
