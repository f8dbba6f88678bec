import type { BranchRecord } from "../runs/branch.ts";
import type { ReportAttempt } from "../runs/report-pace.ts";
import { HOUR_MS } from "../support/time.ts";
import { indexes, keys, parseStored } from "./keys.ts";
import { JOBS, type Jobs } from "./queues.ts";
import type { Store } from "./store.ts";
import { type Reader } from "./store.ts";
import type { Transaction } from "./transaction.ts";

const BRANCH_LIFE_MS = 90 * 24 * HOUR_MS;

type Branch = Jobs["report"];

export function findBranchRecord(
  reader: Reader,
  { repo, branch }: Branch,
): Promise<BranchRecord | undefined> {
  return reader.read(keys.branch(repo, branch));
}

export function saveBranchRecord(tx: Transaction, { repo, branch }: Branch, record: BranchRecord): void {
  tx.write(keys.branch(repo, branch), record, BRANCH_LIFE_MS);
}

/** Whether GitHub has been told where the branch stands. */
export async function markReported(
  { redis }: Store,
  { repo, branch }: Branch,
  isReported: boolean,
): Promise<void> {
  await redis[isReported ? "srem" : "sadd"](indexes.unreported, JSON.stringify({ repo, branch }));
}

export async function unreportedBranches({ redis }: Store): Promise<Branch[]> {
  const key = { name: indexes.unreported, schema: JOBS.report.data };
  return (await redis.smembers(key.name)).map((member) => parseStored(key, member));
}

/** By the name of each thing that GitHub is told. */
export interface Reports {
  /** A hash of what GitHub is known to have. */
  sent: Record<string, string>;
  attempts: Record<string, ReportAttempt>;
}

export async function readReports(reader: Reader, { repo, branch }: Branch): Promise<Reports> {
  const [sent = {}, attempts = {}] = await Promise.all([
    reader.read(keys.reported(repo, branch)),
    reader.read(keys.reportAttempts(repo, branch)),
  ]);
  return { sent, attempts };
}

export function saveReports(
  store: Store,
  { repo, branch }: Branch,
  { sent, attempts }: Reports,
): Promise<void> {
  return store.transact((tx) => {
    tx.write(keys.reported(repo, branch), sent, store.retentionMs);
    tx.write(keys.reportAttempts(repo, branch), attempts, store.retentionMs);
  });
}

/** Spares the repositories that have no merge queue the regular look at it. */
export async function usesMergeQueue(reader: Reader, repo: string): Promise<boolean> {
  return (await reader.read(keys.once("merge-queue", repo))) !== undefined;
}

export function noteMergeQueue(store: Store, repo: string): Promise<void> {
  return store.transact((tx) => tx.write(keys.once("merge-queue", repo), 1, BRANCH_LIFE_MS));
}
