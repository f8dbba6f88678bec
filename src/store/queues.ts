import { Queue, type JobsOptions } from "bullmq";
import type { Redis } from "ioredis";
import type { RootId } from "../runs/root.ts";
import { hashOf } from "../support/hash.ts";

/** Jobs carry only IDs: each reads what to do from stored state, so a lost or repeated one does no harm. */
export interface Jobs {
  advance: { run: string };
  deliver: { run: string };
  start: { run: string };
  conclude: { run: string };
  "commit-fix": RootId;
  "settle-holds": { repo: string };
  "review-branch": { repo: string; branch: string };
  "pull-closed": { repo: string; pull: number };
  autoplan: { repo: string; pull: number };
  report: { repo: string; branch: string };
  converge: { repo: string };
  drift: { repo: string; schedule: string };
  plan: RootId;
  "verify-moves": RootId;
  apply: RootId;
  "force-unlock": RootId;
}

type JobName = keyof Jobs;

const QUEUE_OF: Record<JobName, string> = {
  advance: "advance",
  deliver: "deliver",
  start: "start",
  conclude: "repo",
  "commit-fix": "repo",
  "settle-holds": "repo",
  "review-branch": "repo",
  "pull-closed": "repo",
  autoplan: "repo",
  converge: "repo",
  drift: "repo",
  report: "report",
  plan: "plan",
  "verify-moves": "plan",
  apply: "apply",
  "force-unlock": "apply",
};

export const QUEUE_PREFIX = "tfchat:queue";

export function queueName(kind: string, pool?: string): string {
  return pool ? `${kind}-${pool}` : kind;
}

export class Queues {
  readonly #connection: Redis;
  readonly #queues = new Map<string, Queue>();

  constructor(connection: Redis) {
    this.#connection = connection.setMaxListeners(0);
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
    await this.named(queueName(QUEUE_OF[name], pool)).add(name, data, { ...options, deduplication });
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#queues.values()].map((queue) => queue.close()));
    this.#connection.disconnect();
  }
}
