import { setTimeout as sleep } from "node:timers/promises";
import { Worker, type Job, type WorkerOptions } from "bullmq";
import type { Redis } from "ioredis";
import type { Log } from "../support/log.ts";
import type { Redactor } from "../support/redact.ts";
import { JOBS, QUEUE_PREFIX, type Jobs } from "./queues.ts";
import type { Store } from "./store.ts";

/** For BullMQ to note the last jobs as done. It would wait for ever on a Redis that is away. */
const CLOSING_MS = 2000;

export type Handlers = { [Name in keyof Jobs]?: (data: Jobs[Name], jobId: string) => Promise<unknown> };

interface Services {
  config: { lease_seconds: number };
  store: Store;
  redactor: Redactor;
  log: Log;
}

/** The BullMQ workers of one process. */
export class Consumers {
  readonly #services: Services;
  readonly #connection: Redis;
  readonly #workers: Worker[] = [];
  readonly #underWay = new Set<Promise<unknown>>();

  private constructor(services: Services, connection: Redis) {
    this.#services = services;
    this.#connection = connection;
  }

  static async open(services: Services): Promise<Consumers> {
    return new Consumers(services, await services.store.connections.patient());
  }

  serve(queue: string, concurrency: number, handlers: Handlers): void {
    this.consume(queue, concurrency, async (job) => {
      const handler = handlers[job.name as keyof Jobs] as
        | ((data: unknown, jobId: string) => Promise<unknown>)
        | undefined;
      if (!handler) throw new Error(`No handler for the job ${job.name}`);
      await handler(JOBS[job.name as keyof Jobs].data.parse(job.data), job.id ?? "");
    });
  }

  consume(
    queue: string,
    concurrency: number,
    process: (job: { name: string; data: unknown; id?: string }) => Promise<unknown>,
  ): void {
    const { config, store, log, redactor } = this.#services;
    const leaseMs = Math.ceil(config.lease_seconds * 1000);
    const options: WorkerOptions = {
      connection: this.#connection,
      prefix: QUEUE_PREFIX,
      concurrency,
      // BullMQ would run a crashed job again. Here only the sweep does, from stored state, and never for an apply.
      maxStalledCount: 0,
      lockDuration: leaseMs,
      stalledInterval: Math.ceil(leaseMs / 2),
      runRetryDelay: 500,
      drainDelay: store.connections.blockMs / 1000,
    };
    const logged = (job: Job) => {
      const work = process(job).finally(() => this.#underWay.delete(work));
      this.#underWay.add(work);
      return work.catch((error: unknown) => {
        log.error({ job: job.name, ...(job.data as object), err: error }, "a job failed");
        // BullMQ stores the message.
        throw new Error(redactor.scrub(String(error)));
      });
    };
    const worker = new Worker(queue, logged, options);
    this.#workers.push(
      worker.on("error", (error) => log.debug({ queue, err: error }, "a queue worker had an error")),
    );
  }

  setConcurrency(queue: string, concurrency: number): void {
    for (const worker of this.#workers) if (worker.name === queue) worker.concurrency = concurrency;
  }

  /** Takes no new jobs, and resolves when those under way have ended. */
  async close(): Promise<void> {
    const closed = Promise.allSettled(this.#workers.map((worker) => worker.close()));
    do {
      await Promise.allSettled(this.#underWay);
      await Promise.race([closed, sleep(CLOSING_MS)]);
    } while (this.#underWay.size > 0);
    this.#connection.disconnect();
  }
}
