import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { nanoid } from "nanoid";
import pRetry from "p-retry";
import type { Latest } from "../requests/services.ts";
import { code, say, type Phrase } from "../runs/phrase.ts";
import { Claim, ClaimLost, REQUEST_LIFE_MS, type Asked, type Caller } from "../store/inbox.ts";
import { Refusal } from "../support/errors.ts";
import { repeat } from "../support/repeat.ts";
import { failureOf, mayPass } from "./errors.ts";
import { Denied, reply } from "./listeners/caller.ts";
import { whyOutsider } from "./listeners/members.ts";
import { sentence, type Message } from "./messages/blocks.ts";
import type { Serving, SlackServices } from "./services.ts";

export const TIMES = {
  /** Slack waits three seconds for an acknowledgement, and that includes the way there and back. */
  storeMs: 2000,
  /** How long the requests of a dead process wait. A claim that lapses too early costs only repeated reading. */
  claimMs: 5000,
};
/** A form can be opened for three seconds after its request. */
const LONGEST_BURST_MS = 2000;
const WAIT_STEPS = 4;
const RENEWALS_PER_CLAIM = 5;
const MOST_ATTEMPTS_TO_ACT = 3;
const MOST_ATTEMPTS_TO_ANSWER = 50;

const NOT_STORED = say`tfchat cannot reach its store (Redis), so nothing was done. Try again in a minute.`;
const UNCONFIRMED = say`tfchat cannot reach its store (Redis), and does not know whether your request was saved. It will try to withdraw it, and tell you. If you hear nothing, check ${code("/tf status")} before you try again.`;
const MAYBE_SERVED = say`tfchat cannot reach its store (Redis), and does not know whether it has served your request. Check ${code("/tf status")} before you try again.`;
const WITHDRAWN = say`The request that tfchat could not confirm has been withdrawn, so nothing was done. You can send it again.`;
const FAILED = say`Something went wrong in tfchat, so nothing was done. Its log says why.`;

export interface Result {
  answer?: Message;
  refused?: Phrase;
}

/** What each kind of request does, and how its result is shown. */
export interface Handlers {
  perform: (slack: Serving, caller: Caller, asked: Asked) => Promise<Message | undefined>;
  tell: (slack: SlackServices, caller: Caller, asked: Asked, result: Result) => Promise<void>;
}

export interface Arrival {
  /** The same each time that Slack sends this request. */
  id: string | undefined;
  caller: Caller;
  asked: Asked;
  /** Slack has sent it before, so it may have been served whatever happens to this copy. */
  isRepeat?: boolean;
  /** Acknowledges it. `refused` must reach the caller. A form may wait a moment for `result`. */
  acknowledge: (news: { refused?: Phrase; result?: Promise<Result | undefined> }) => Promise<unknown>;
  /** For a request whose acknowledgement may have shown the result already. */
  tell?: (result: Result) => Promise<void>;
}

/** Stores each request before it is acknowledged, and sees it through to its answer, whichever process took it. */
export class Intake {
  readonly #latest: Latest<SlackServices>;
  readonly #handlers: Handlers;
  readonly #times: typeof TIMES;
  readonly #claims = new Set<Claim>();
  readonly #underWay = new Set<Promise<unknown>>();
  readonly #unacknowledged = new Set<Promise<unknown>>();
  readonly #storing = new Set<Promise<unknown>>();
  #nextLull: Promise<void> | undefined;
  readonly #closed = new AbortController();
  #takesOver = true;

  constructor(latest: Latest<SlackServices>, handlers: Handlers, times = TIMES) {
    this.#latest = latest;
    this.#handlers = handlers;
    this.#times = times;
    const pauseMs = times.claimMs / RENEWALS_PER_CLAIM;
    // An outage of Redis is logged by its connection.
    void repeat("watching the inbox", pauseMs, { signal: this.#closed.signal, log: latest().log }, () =>
      this.#watch().catch((error: unknown) => latest().log.debug({ err: error }, "could not read the inbox")),
    );
  }

  async receive(arrival: Arrival): Promise<void> {
    const { store, log } = this.#latest();
    const { id = nanoid(), caller, asked } = arrival;
    const entry = { caller, asked, receivedAt: Date.now(), attempts: 1 };
    const claim = new Claim(store, id, entry, this.#times.claimMs);
    const stored = tracked(this.#storing, this.#store(claim));
    const working = stored.then((isNew) =>
      isNew ? this.#lull().then(() => this.#resultOf(claim)) : undefined,
    );
    const result = working.catch(() => undefined);
    const acknowledge = async () => {
      const isNew = await stored;
      if (isNew !== undefined) return arrival.acknowledge(isNew ? { result } : {});
      const unsent = arrival.isRepeat ? MAYBE_SERVED : NOT_STORED;
      return arrival.acknowledge({ refused: claim.mayBeStored ? UNCONFIRMED : unsent });
    };

    await this.#during(claim, async () => {
      // A stored request stands, even if its acknowledgement is lost.
      await tracked(this.#unacknowledged, acknowledge()).catch((error: unknown) =>
        log.warn({ err: error }, "could not acknowledge a request"),
      );
      if ((await stored) === undefined && claim.mayBeStored) await this.#withdraw(claim);
      const ended = await working;
      if (ended) await this.#answer(claim, ended, arrival.tell);
    });
  }

  /** Resolves when all that has arrived is acknowledged. What other processes leave is no longer taken. */
  async pause(): Promise<void> {
    this.#takesOver = false;
    await Promise.allSettled(this.#unacknowledged);
  }

  /** Resolves when the requests under way have been answered. */
  async close(): Promise<void> {
    this.#takesOver = false;
    await Promise.allSettled(this.#underWay);
    this.#closed.abort();
  }

  async #watch(): Promise<void> {
    await Promise.all([...this.#claims].map((claim) => claim.renew()));
    if (!this.#takesOver) return;
    const { store, log } = this.#latest();
    const own = new Set([...this.#claims].map(({ id }) => id));
    for (const claim of await Claim.abandoned(store, this.#times.claimMs, (id) => own.has(id))) {
      log.info({ user: claim.entry.caller.user }, "taking up an unanswered request");
      void this.#during(claim, async () => this.#answer(claim, await this.#resultOf(claim)));
    }
  }

  /** If `work` fails, the claim lapses, and this or another process takes the request up again. */
  async #during(claim: Claim, work: () => Promise<unknown>): Promise<void> {
    this.#claims.add(claim);
    try {
      await tracked(this.#underWay, work());
    } catch (error) {
      if (!(error instanceof ClaimLost))
        this.#latest().log.warn({ user: claim.entry.caller.user, err: error }, "a request was interrupted");
    } finally {
      this.#claims.delete(claim);
    }
  }

  /** Whether the request is new. Undefined if Redis has not said in time. */
  async #store(claim: Claim): Promise<boolean | undefined> {
    const stored = claim.store().catch((error: unknown) => {
      this.#latest().log.warn({ err: error }, "could not store a request");
      return undefined;
    });
    const late = async () => {
      // In steps, so that a stall of this process is not taken for Redis's silence.
      for (let step = 0; step < WAIT_STEPS; step++)
        await sleep(this.#times.storeMs / WAIT_STEPS, undefined, { ref: false });
      return undefined;
    };
    return Promise.race([stored, late()]).finally(() => claim.giveUp());
  }

  /** Lets a burst be acknowledged before its work begins. Node takes one new connection in each turn of its loop. */
  #lull(): Promise<void> {
    const wait = async () => {
      const deadline = Date.now() + LONGEST_BURST_MS;
      do {
        if (this.#storing.size > 0) await Promise.race(this.#storing);
        await setImmediate();
      } while (this.#storing.size > 0 && Date.now() < deadline);
    };
    return (this.#nextLull ??= wait().finally(() => (this.#nextLull = undefined)));
  }

  async #withdraw(claim: Claim): Promise<void> {
    const pauseMs = this.#times.claimMs / RENEWALS_PER_CLAIM;
    const patience = { forever: true, minTimeout: pauseMs, factor: 1, maxRetryTime: REQUEST_LIFE_MS };
    if (await pRetry(() => claim.withdraw(), { ...patience, unref: true }))
      await reply(this.#latest(), claim.entry.caller, sentence(WITHDRAWN));
  }

  async #resultOf(claim: Claim): Promise<Result> {
    const slack = { ...this.#latest(), claim };
    const tried = claim.entry.outcome ? {} : await this.#attempt(slack);
    const stands = await claim.settle(tried.refused && slack.redactor.scrubAll(tried.refused));
    if (stands?.refused) return { refused: stands.refused };
    const done = stands?.done && { ...sentence(stands.done), broadcast: stands.broadcast };
    return { answer: tried.answer ?? done };
  }

  async #attempt(slack: Serving): Promise<Result> {
    const { caller, asked, attempts } = slack.claim.entry;
    try {
      slack.claim.assertTimely();
      const outside = await whyOutsider(slack, caller);
      if (outside) return { refused: [outside] };
      return { answer: await this.#handlers.perform(slack, caller, asked) };
    } catch (error) {
      if (error instanceof Refusal)
        return { refused: error instanceof Denied ? error.phrase : [error.message] };
      if (error instanceof ClaimLost || attempts < MOST_ATTEMPTS_TO_ACT) throw error;
      slack.log.error({ user: caller.user, err: error }, "a request failed");
      return { refused: FAILED };
    }
  }

  async #answer(claim: Claim, result: Result, tell?: Arrival["tell"]): Promise<void> {
    const slack = this.#latest();
    const { caller, asked, attempts } = claim.entry;
    try {
      await (tell ? tell(result) : this.#handlers.tell(slack, caller, asked, result));
    } catch (error) {
      const causes: unknown[] = error instanceof AggregateError ? error.errors : [error];
      if (attempts < MOST_ATTEMPTS_TO_ANSWER && causes.some((cause) => mayPass(failureOf(cause).kind)))
        throw error;
      slack.log.error({ user: caller.user, err: error }, "gave up answering a request");
    }
    await claim.finish();
  }
}

function tracked<T>(set: Set<Promise<unknown>>, work: Promise<T>): Promise<T> {
  set.add(work);
  return work.finally(() => set.delete(work));
}
