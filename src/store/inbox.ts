// What people have asked in Slack, from before its acknowledgement until it is answered.
import { nanoid } from "nanoid";
import { z } from "zod";
import { phraseSchema } from "../runs/phrase.ts";
import { Refusal } from "../support/errors.ts";
import { HOUR_MS, MINUTE_MS } from "../support/time.ts";
import { key, keyName } from "./keys.ts";
import type { Store } from "./store.ts";
import type { Transaction } from "./transaction.ts";

/** Slack repeats an event for six minutes, and a signed request stays valid for five. */
const REMEMBERED_MS = HOUR_MS;
/** Whoever asked has moved on by then, and must not be surprised by an approval or a lock. */
export const REQUEST_LIFE_MS = 15 * MINUTE_MS;
/** Longer than a double click, shorter than a second thought. */
const DOUBLE_CLICK_MS = 2000;

const text = z.string();

/** Who typed or pressed, and where. */
const callerSchema = z.object({
  user: text,
  /** The workspace or organisation that Slack gives as the user's. */
  team: text.optional(),
  channel: text,
  thread: text.optional(),
  responseUrl: text.optional(),
  triggerId: text.optional(),
});
export type Caller = z.output<typeof callerSchema>;

const askedSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("command"), text }),
  z.object({
    kind: z.literal("click"),
    action: text,
    value: text,
    ts: text,
    isPrivate: z.boolean(),
    /** Whether the message, as Slack gives it, has a button with that value. */
    isOnMessage: z.boolean().optional(),
    /** The ID in the message's metadata. */
    post: text.optional(),
  }),
  z.object({ kind: z.literal("form"), view: z.unknown() }),
]);
export type Asked = z.output<typeof askedSchema>;

const outcomeSchema = z.object({
  refused: phraseSchema.optional(),
  done: phraseSchema.optional(),
  broadcast: z.boolean().optional(),
});
export type Outcome = z.output<typeof outcomeSchema>;

const entrySchema = z.object({
  caller: callerSchema,
  asked: askedSchema,
  receivedAt: z.number(),
  attempts: z.number(),
  /** The token of the one claim that may act on it. */
  owner: text,
  /** Once this is set, only the answer is left to give. */
  outcome: outcomeSchema.optional(),
});
export type Entry = z.output<typeof entrySchema>;

const INBOX = keyName("inbox");
const entryKey = (id: string) =>
  key(z.union([entrySchema, z.enum(["answered", "withdrawn"])]), "request", id);
/** Exists while the owner's process lives. */
const heartbeatKey = (id: string) => key(z.literal(1), "request-heartbeat", id);
const lastClickKey = (parts: string[]) => key(z.object({ id: text, at: z.number() }), "click", ...parts);

export const SOCKET_NOTED_MS = 4000;
/** Exists while some process is connected in Socket Mode. */
export const socketKey = key(z.literal(1), "socket");

export async function noteSocket({ redis }: Store): Promise<void> {
  await redis.set(socketKey.name, 1, "PX", SOCKET_NOTED_MS);
}

/** Another process has taken the request over, and answers it. */
export class ClaimLost extends Error {}

/** One process's right to act on one request. Every write depends on it, so a request takes effect once. */
export class Claim {
  readonly id: string;
  readonly entry: Entry;
  /** False for as long as Redis cannot have been sent the request. */
  mayBeStored = false;
  #isGivenUp = false;
  readonly #store: Store;
  readonly #lifeMs: number;

  constructor(store: Store, id: string, entry: Omit<Entry, "owner">, lifeMs: number) {
    this.#store = store;
    this.id = id;
    this.entry = { ...entry, owner: nanoid() };
    this.#lifeMs = lifeMs;
  }

  /** Takes over each request whose process has died or let go of it, oldest first. */
  static async abandoned(store: Store, lifeMs: number, isOwn: (id: string) => boolean): Promise<Claim[]> {
    const ids = (await store.redis.smembers(INBOX)).filter((id) => !isOwn(id));
    const taken = await Promise.allSettled(
      ids.map((id) =>
        store.transact(async (tx) => {
          if (await tx.read(heartbeatKey(id))) return undefined;
          const entry = await tx.read(entryKey(id));
          if (typeof entry !== "object") {
            tx.command("SREM", INBOX, id);
            return undefined;
          }
          const claim = new Claim(store, id, { ...entry, attempts: entry.attempts + 1 }, lifeMs);
          claim.#write(tx);
          return claim;
        }),
      ),
    );
    return taken
      .flatMap((one) => (one.status === "fulfilled" && one.value) || [])
      .toSorted((a, b) => a.entry.receivedAt - b.entry.receivedAt);
  }

  /** False if Slack has sent this request before. */
  async store(): Promise<boolean> {
    try {
      return await this.#store.transact(async (tx) => {
        const found = await tx.read(entryKey(this.id));
        if (found) return this.#owns(found);
        if (this.#isGivenUp) return false;
        this.mayBeStored = true;
        this.#write(tx);
        return true;
      });
    } catch (error) {
      // A Redis that is full or read-only refuses before it writes.
      if (error instanceof Error && error.name === "ReplyError") this.mayBeStored = false;
      throw error;
    }
  }

  /** Keeps a `store` that has not yet sent its write from sending it. */
  giveUp(): void {
    this.#isGivenUp = true;
  }

  /** Undoes a `store`, also one that is still on its way. False if another process has the request by now. */
  withdraw(): Promise<boolean> {
    return this.#store.transact(async (tx) => {
      const found = await tx.read(entryKey(this.id));
      if (found && !this.#owns(found)) return found === "withdrawn";
      this.#close(tx, "withdrawn");
      return true;
    });
  }

  async renew(): Promise<void> {
    await this.#store.redis.set(heartbeatKey(this.id).name, 1, "PX", this.#lifeMs);
  }

  assertTimely(): void {
    if (Date.now() - this.entry.receivedAt > REQUEST_LIFE_MS)
      throw new Refusal(
        "tfchat was interrupted, and your request has waited too long, so nothing was done. Send it again if you still want it.",
      );
  }

  /** Makes `tx` the request's one effect: whoever takes the request over afterwards only answers it. */
  async enact(tx: Transaction, outcome: Outcome): Promise<void> {
    const entry = await this.#read(tx);
    if (entry.outcome) throw new Error("The request has taken effect already");
    this.assertTimely();
    tx.write(entryKey(this.id), { ...entry, outcome });
  }

  /** Fixes a refusal before it is given, so that a later attempt cannot do what was refused. Resolves to what stands. */
  settle(refused: Outcome["refused"]): Promise<Outcome | undefined> {
    return this.#store.transact(async (tx) => {
      const entry = await this.#read(tx);
      if (entry.outcome || !refused) return entry.outcome;
      tx.write(entryKey(this.id), { ...entry, outcome: { refused } });
      return { refused };
    });
  }

  finish(): Promise<void> {
    return this.#store.transact(async (tx) => {
      if (this.#owns(await tx.read(entryKey(this.id)))) this.#close(tx, "answered");
    });
  }

  /** Whether another request for the same thing came at nearly the same moment, and is served instead. */
  isDoubleClick(...thing: string[]): Promise<boolean> {
    const { id, entry } = this;
    return this.#store.transact(async (tx) => {
      const last = await tx.read(lastClickKey(thing));
      if (last && Math.abs(entry.receivedAt - last.at) < DOUBLE_CLICK_MS) return last.id !== id;
      tx.write(lastClickKey(thing), { id, at: entry.receivedAt }, REMEMBERED_MS);
      return false;
    });
  }

  #owns(found: Entry | string | undefined): found is Entry {
    return typeof found === "object" && found.owner === this.entry.owner;
  }

  async #read(tx: Transaction): Promise<Entry> {
    const found = await tx.read(entryKey(this.id));
    if (!this.#owns(found)) throw new ClaimLost();
    return found;
  }

  #write(tx: Transaction): void {
    tx.write(entryKey(this.id), this.entry);
    tx.write(heartbeatKey(this.id), 1, this.#lifeMs);
    tx.command("SADD", INBOX, this.id);
  }

  #close(tx: Transaction, how: "answered" | "withdrawn"): void {
    tx.write(entryKey(this.id), how, REMEMBERED_MS);
    tx.remove(heartbeatKey(this.id));
    tx.command("SREM", INBOX, this.id);
  }
}
