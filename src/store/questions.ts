import { z } from "zod";
import { QueueEvents } from "bullmq";
import type { Redis } from "ioredis";
import { realObjectSchema } from "../review/objects.ts";
import { rootNameSchema } from "../runs/names.ts";
import { sharerSchema } from "../runs/state.ts";
import { Refusal } from "../support/errors.ts";
import { QUEUE_PREFIX, queueName } from "./queues.ts";
import type { Store } from "./store.ts";

/** For a question whose answer may need a first clone. */
export const GIT_WAIT_MS = 120_000;
const KEEP_REPLY = { age: 60 };

const repo = z.object({ repo: z.string() });
const listedRoot = rootNameSchema.extend({
  engine: z.string(),
  version: z.string(),
  error: z.string().optional(),
});
const replySchema = z.union([z.object({ refusal: z.string() }), z.object({ answer: z.unknown() })]);

/** What the Slack role asks a worker, because the answer needs git or Terraform. None changes infrastructure. */
export const QUESTIONS = {
  branches: { question: repo, answer: z.array(z.string()) },
  holds: { question: repo, answer: z.null() },
  deletedRoots: { question: repo, answer: z.boolean() },
  roots: {
    question: repo.extend({ branch: z.string().optional(), pull: z.number().optional() }),
    answer: z.object({
      roots: z.array(listedRoot),
      skipped: z.array(z.object({ dir: z.string(), why: z.string() })),
    }),
  },
  outputs: {
    question: repo.extend({ ...rootNameSchema.shape, name: z.string().optional() }),
    answer: z.string(),
  },
  stateView: {
    question: repo.extend({
      ...rootNameSchema.shape,
      address: z.string().optional(),
      withValues: z.boolean(),
    }),
    answer: z.object({
      /** The other roots whose rules hold for the state. Only with values. */
      sharers: z.array(sharerSchema),
      /** The one that was asked for, masked. */
      address: z.string().optional(),
      label: z.string(),
      /** Absent where there is no state yet. */
      serial: z.number().optional(),
      isRetired: z.boolean(),
      isApplying: z.boolean(),
      /** Where its code is from, if the default branch does not have the root. */
      lastCommit: z.string().optional(),
      heldBy: z.string().optional(),
      found: z.union([
        z.object({ problem: z.string() }),
        /** `text` is the ID of a stored one, since a reply is not encrypted. */
        z.object({ text: z.string(), count: z.number(), leftOut: z.array(z.string()).optional() }),
      ]),
    }),
  },
  /** A worker asks this too, of a pool that it is not in. Null: the state could not be read. */
  state: {
    question: repo.extend({
      ...rootNameSchema.shape,
      code: z.object({ branch: z.string(), base: z.string(), head: z.string() }),
      withObjects: z.boolean().optional(),
    }),
    answer: z
      .object({
        stateKey: z.string(),
        lineage: z.string().optional(),
        serial: z.number(),
        digest: z.string(),
        isEmpty: z.boolean(),
        /** Their identities and scopes are blinded. */
        objects: z.array(realObjectSchema).optional(),
      })
      .nullable(),
  },
};

export type ListedRoot = z.output<typeof listedRoot>;
export type QuestionName = keyof typeof QUESTIONS;
export type Question<Name extends QuestionName> = z.output<(typeof QUESTIONS)[Name]["question"]>;
export type Answer<Name extends QuestionName> = z.output<(typeof QUESTIONS)[Name]["answer"]>;
export type Reply = z.output<typeof replySchema>;

/** Puts questions to whichever worker is free, and waits for the answers. */
export class Asker {
  readonly #store: Store;
  readonly #events = new Map<string, QueueEvents>();
  readonly #connection: Redis;

  constructor(store: Store) {
    this.#store = store;
    this.#connection = store.connections.template();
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
    const json: unknown = await job.waitUntilFinished(events, waitMs).catch(async () => {
      await job.remove().catch(() => {});
      throw new Refusal(
        `No worker${pool ? ` of the pool ${pool}` : ""} answered. Try again, or have an operator run tfchat doctor.`,
      );
    });
    const reply = replySchema.parse(json);
    if ("refusal" in reply) throw new Refusal(reply.refusal);
    return QUESTIONS[name].answer.parse(reply.answer) as Answer<Name>;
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
        blockingTimeout: this.#store.connections.blockMs,
      });
      this.#events.set(
        queue,
        events.setMaxListeners(0).on("error", () => {}),
      );
    }
    return events;
  }
}
