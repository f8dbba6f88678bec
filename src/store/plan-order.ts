// The roots of a run that have yet to be planned, so that finding the next does not take reading them all.
import type { RootId } from "../runs/names.ts";
import type { RunRoot } from "../runs/root.ts";
import { isPlanning } from "../runs/transitions.ts";
import { indexes } from "./keys.ts";
import type { Store } from "./store.ts";
import type { Transaction } from "./transaction.ts";

const UNDER_WAY = -1;

export function keepPlanOrder(tx: Transaction, root: RunRoot): void {
  const key = indexes.unplanned(root.run);
  if (isPlanning(root))
    tx.command("ZADD", key, root.status === "queued" ? root.index : UNDER_WAY, root.index);
  else tx.command("ZREM", key, root.index);
}

/** Those that are being planned, and then the queued ones in their order. */
export async function firstUnplanned(store: Store, run: string, most: number): Promise<RootId[]> {
  const members = await store.redis.zrangebyscore(indexes.unplanned(run), "-inf", "+inf", "LIMIT", 0, most);
  return members.map((index) => ({ run, index: Number(index) }));
}

export function countUnplanned(store: Store, run: string): Promise<number> {
  return store.redis.zcard(indexes.unplanned(run));
}
