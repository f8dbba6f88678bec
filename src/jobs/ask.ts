import { QueueEvents } from "bullmq";
import { Redis } from "ioredis";
import { PATIENT } from "../store/connection.ts";
import { QUEUE_PREFIX, queueName } from "../store/queues.ts";
import type { Store } from "../store/store.ts";
import { Refusal } from "../support/errors.ts";
import type { Answer, Question, QuestionName, Reply } from "./questions.ts";

/** For a question whose answer may need a first clone. */
export const GIT_WAIT_MS = 120_000;
const KEEP_REPLY = { age: 60 };

/** Puts questions to whichever worker is free, and waits for the answers. */
export class Asker {
  readonly #store: Store;
  readonly #events = new Map<string, QueueEvents>();
  readonly #connection: Redis;

  constructor(store: Store) {
    this.#store = store;
    // Only a template: each listener makes its own connection from it.
    this.#connection = new Redis(store.address, { ...PATIENT, lazyConnect: true });
  }

  async ask<Name extends QuestionName>(
    name: Name,
    question: Question<Name>,
    { waitMs, pool }: { waitMs: number; pool?: string },
  ): Promise<Answer<Name>> {
    const queue = queueName("ask", pool);
    const events = this.#eventsOf(queue);
    const job = await this.#store.queues
      .named(queue)
      .add(name, question, { removeOnComplete: KEEP_REPLY, removeOnFail: KEEP_REPLY });
    const reply = (await job.waitUntilFinished(events, waitMs).catch(async () => {
      await job.remove().catch(() => {});
      throw new Refusal(
        `No worker${pool ? ` of the pool ${pool}` : ""} answered. Try again, or have an operator run tfchat doctor.`,
      );
    })) as Reply<Answer<Name>>;
    if ("refusal" in reply) throw new Refusal(reply.refusal);
    return reply.answer;
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#events.values()].map((events) => events.close()));
  }

  #eventsOf(queue: string): QueueEvents {
    let events = this.#events.get(queue);
    if (!events) {
      // From the start of the short stream, or an answer given while this connects would be missed.
      events = new QueueEvents(queue, {
        connection: this.#connection,
        prefix: QUEUE_PREFIX,
        lastEventId: "0-0",
      });
      this.#events.set(
        queue,
        events.setMaxListeners(0).on("error", () => {}),
      );
    }
    return events;
  }
}
