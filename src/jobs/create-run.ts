import { customAlphabet } from "nanoid";
import { ORDINARY, type Request, type Run } from "../runs/run.ts";
import { audit } from "../store/audit.ts";
import { indexes } from "../store/keys.ts";
import { saveRun } from "../store/runs.ts";
import type { Transaction } from "../store/transaction.ts";
import { Refusal } from "../support/errors.ts";
import type { Services } from "./services.ts";

/** People type these, so they have one case and no look-alike characters. */
const newRunId = customAlphabet("abcdefghjkmnpqrstuvwxyz23456789", 8);
const RUNS_REMEMBERED_PER_USER = 50;

export type RunFields = Pick<
  Run,
  "kind" | "trigger" | "repo" | "channel" | "thread" | "requester" | "responseUrl" | "schedule"
> & {
  request: Partial<Request>;
};

export function newRun(fields: RunFields): Run {
  const request = { ...ORDINARY, dirs: [], all: false, ...fields.request };
  return {
    ...fields,
    request,
    id: newRunId(),
    createdAt: Date.now(),
    startAttempts: 0,
    rootCount: 0,
    leftBehind: [],
  };
}

export function addRun(tx: Transaction, run: Run): void {
  saveRun(tx, run);
  tx.command("ZADD", indexes.runsByAge, run.createdAt, run.id);
  audit(tx, {
    event: `${run.kind} requested`,
    by: run.requester ?? run.trigger,
    repo: run.repo,
    run: run.id,
    branch: run.request.branch,
  });
  if (!run.requester) return;
  tx.command("SADD", indexes.queuedBy(run.requester), run.id);
  tx.command("LPUSH", indexes.runsOf(run.requester), run.id);
  tx.command("LTRIM", indexes.runsOf(run.requester), 0, RUNS_REMEMBERED_PER_USER - 1);
}

export async function createRun({ store, config, log }: Services, fields: RunFields): Promise<Run> {
  const limit = config.limits.queued_runs_per_user;
  if (fields.requester && (await store.redis.scard(indexes.queuedBy(fields.requester))) >= limit) {
    throw new Refusal(
      `You have reached the limit of ${limit} queued runs. Wait for one, or cancel one: /tf status lists them.`,
    );
  }
  const run = newRun(fields);
  await store.transact((tx) => addRun(tx, run));
  log.info({ run: run.id, kind: run.kind, repo: run.repo, requester: run.requester }, "run requested");
  return run;
}
