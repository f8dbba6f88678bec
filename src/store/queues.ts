import { z } from "zod";
import { Queue, type JobsOptions } from "bullmq";
import type { Redis } from "ioredis";
import { rootIdSchema } from "../runs/names.ts";
import { hashOf } from "../support/hash.ts";
import { keyName } from "./keys.ts";

const run = z.object({ run: z.string() });
const repo = z.object({ repo: z.string() });
const branch = repo.extend({ branch: z.string() });
/** `expected` is a digest of the pull request as the webhook had it. */
const pull = repo.extend({ pull: z.number(), expected: z.string().optional() });
/** Where a webhook says to look. */
const notice = z.discriminatedUnion("kind", [
  z.object({ kind: z.enum(["push", "review"]), branch: z.string() }),
  z.object({
    kind: z.enum(["opened", "updated", "closed", "merged"]),
    branch: z.string(),
    pull: z.number(),
    expected: z.string(),
  }),
  z.object({ kind: z.literal("merge group"), head: z.string() }),
]);

/** Jobs carry only IDs: each reads what to do from stored state, so a lost or repeated one does no harm. */
export const JOBS = {
  advance: { queue: "advance", data: run },
  deliver: { queue: "deliver", data: run },
  start: { queue: "start", data: run },
  conclude: { queue: "repo", data: run },
  "commit-fix": { queue: "repo", data: rootIdSchema },
  "settle-holds": { queue: "repo", data: repo },
  "review-branch": { queue: "repo", data: branch },
  "pull-closed": { queue: "repo", data: pull },
  autoplan: { queue: "repo", data: pull },
  converge: { queue: "repo", data: repo },
  drift: { queue: "repo", data: repo.extend({ schedule: z.string() }) },
  "drop-deleted-roots": { queue: "repo", data: repo },
  webhook: { queue: "repo", data: z.object({ gitHubId: z.number().optional(), slug: z.string(), notice }) },
  report: { queue: "report", data: branch },
  "merge-queue": { queue: "report", data: repo },
  edit: { queue: "plan", data: run },
  plan: { queue: "plan", data: rootIdSchema },
  "verify-moves": { queue: "plan", data: rootIdSchema },
  apply: { queue: "apply", data: rootIdSchema },
  "force-unlock": { queue: "apply", data: rootIdSchema },
};

/** The queues whose jobs run an engine, and so need a worker of the root's pool. */
const BY_POOL = ["plan", "apply"];

type JobName = keyof typeof JOBS;
export type Jobs = { [Name in JobName]: z.output<(typeof JOBS)[Name]["data"]> };

export interface Schedule {
  cron: string;
  timezone: string;
  data: Jobs["drift"];
}

export const QUEUE_PREFIX = "tfchat:queue";

export function queueName(kind: string, pool?: string): string {
  return pool ? `${kind}-${pool}` : kind;
}

/** A pool's workers listen here, only so that they can be counted. Channels are shared by a server's databases. */
export function poolChannel({ options }: Redis, pool: string): string {
  return keyName("pool", String(options.db), pool);
}

export class Queues {
  readonly #connection: Redis;
  readonly #queues = new Map<string, Queue>();

  constructor(connection: Redis) {
    this.#connection = connection;
  }

  named(name: string): Queue {
    let queue = this.#queues.get(name);
    if (!queue) {
      queue = new Queue(name, {
        connection: this.#connection,
        prefix: QUEUE_PREFIX,
        // The store has checked the server. Checking again here would fail for good if Redis is down just now.
        skipVersionCheck: true,
        defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
        streams: { events: { maxLen: 1000 } },
      });
      // The connection logs its own errors.
      this.#queues.set(
        name,
        queue.on("error", () => {}),
      );
    }
    return queue;
  }

  /** Coalesces: of equal jobs at most one runs and one waits. */
  async add<Name extends JobName>(
    name: Name,
    data: Jobs[Name],
    { pool, ...options }: Pick<JobsOptions, "priority" | "delay"> & { pool?: string } = {},
  ): Promise<void> {
    const deduplication = {
      id: hashOf([name, data, options.delay !== undefined]).slice(0, 32),
      keepLastIfActive: true,
    };
    const { queue } = JOBS[name];
    await this.named(queueName(queue, BY_POOL.includes(queue) ? pool : undefined)).add(name, data, {
      ...options,
      deduplication,
    });
  }

  count(queue: string, ...states: ("waiting" | "prioritized" | "active")[]): Promise<number> {
    return this.named(queue).getJobCountByTypes(...states);
  }

  /** Makes these the drift schedules. One that exists is left alone: upserting drops its catch-up run. */
  async schedule(schedules: Schedule[]): Promise<void> {
    const queue = this.named(JOBS.drift.queue);
    const stale = new Set((await queue.getJobSchedulers()).map((scheduler) => scheduler.key));
    for (const { cron, timezone, data } of schedules) {
      if (stale.delete(data.schedule)) continue;
      const job = { name: "drift", data, opts: { removeOnComplete: true, removeOnFail: true } };
      await queue.upsertJobScheduler(data.schedule, { pattern: cron, tz: timezone }, job);
    }
    for (const id of stale) await queue.removeJobScheduler(id);
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#queues.values()].map((queue) => queue.close()));
    this.#connection.disconnect();
  }
}
