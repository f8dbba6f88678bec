import { finished } from "../runs/progress.ts";
import type { Step } from "../runs/root.ts";
import { sourceOf, type Run } from "../runs/run.ts";
import { indexes } from "./keys.ts";
import type { Store } from "./store.ts";
import { Transaction } from "./transaction.ts";

type Creators = Record<string, { branch: string; user: string }>;

/** An index over the audit log's `created` lists. */
export async function creatorsOf(store: Store, stateKey: string): Promise<Creators> {
  const entries = Object.entries(await store.redis.hgetall(indexes.creators(stateKey)));
  return Object.fromEntries(
    entries.map(([address, creator]) => [address, JSON.parse(creator) as Creators[string]]),
  );
}

/** Follows the steps that an apply finished. What a run without a requester creates has no creator. */
export function saveCreators(tx: Transaction, stateKey: string, run: Run, steps: Step[]): void {
  const index = indexes.creators(stateKey);
  for (const address of [...finished(steps, "destroy"), ...finished(steps, "create")])
    tx.command("HDEL", index, address);
  if (!run.requester) return;
  const creator = JSON.stringify({ branch: sourceOf(run).branch, user: run.requester });
  for (const address of finished(steps, "create")) tx.command("HSET", index, address, creator);
}
