import type { Delivery, Posted, Unconfirmed } from "../../runs/delivery.ts";
import type { Run } from "../../runs/run.ts";
import { saveDelivery, saveRunInThread } from "../../store/deliveries.ts";
import { saveRunLink } from "../../store/replacements.ts";
import { CARD } from "../messages/posts.ts";
import type { SlackServices } from "../services.ts";

export type Place = Pick<Posted, "channel" | "thread">;

/** What is not told again under the successor of a deleted card. */
const OUTLIVES_CARD = /^(ready|report|former):/;

/** Keeps the record of where one run's messages are. */
export class Ledger {
  readonly run: Run;
  readonly record: Delivery;
  readonly #slack: SlackServices;
  readonly #doubted = new Set<string>();
  #link: string | undefined;

  constructor(slack: SlackServices, run: Run, record: Delivery) {
    this.#slack = slack;
    this.run = run;
    this.record = record;
    this.#link = run.link;
  }

  /** To the run's latest card. */
  get link(): string | undefined {
    return this.#link;
  }

  get hasShownCard(): boolean {
    return this.#link !== undefined || CARD in this.record.messages;
  }

  /** Undefined until that message has been posted. */
  threadOf(key: string): Required<Place> | undefined {
    const parent = this.record.messages[key];
    const asked = key === CARD ? this.run.thread : undefined;
    return parent && { channel: parent.channel, thread: (parent.thread ?? asked) || parent.ts };
  }

  linkTo(channel: string, ts: string): string {
    return `${this.#slack.workspace.url}archives/${channel}/p${ts.replace(".", "")}`;
  }

  /** The threads to which a successor of this message has to point. */
  threadsLeftBy(key: string): string[] {
    const { messages } = this.record;
    const { ts, earlier = [] } = messages[key] ?? {};
    const hasReplies = Object.entries(messages).some(([other, { thread }]) =>
      thread === undefined
        ? other.includes("#") && (key === CARD || other.startsWith(`${key}:`))
        : thread === ts,
    );
    return ts && hasReplies ? [...earlier, ts] : earlier;
  }

  /** Takes note of a post that has arrived. If another has taken its place meanwhile, it is one too many. */
  confirm(post: Unconfirmed, arrived: Omit<Posted, "channel">): void {
    const { messages } = this.record;
    const { key, channel, covers = [] } = post;
    this.forget(post);
    const known = messages[key];
    if (known?.ts !== post.replaces) return this.#retire({ channel, ts: arrived.ts });
    const earlier = known && this.threadsLeftBy(key);
    if (known) this.#retire(known);
    messages[key] = { channel, ...arrived, earlier };
    this.markTold(covers, channel);
  }

  forget({ id }: Unconfirmed): void {
    this.record.unconfirmed = this.record.unconfirmed.filter((post) => post.id !== id);
  }

  markTold(keys: string[], channel: string): void {
    for (const key of keys) this.record.messages[key] = { channel, ts: "", hash: "" };
  }

  /**
   * Slack puts a reply to a deleted message in the channel, and an edit will tell whether the parent is gone.
   * False the second time, since a moderation app may delete every successor as well.
   */
  doubt(parent: string): boolean {
    const posted = this.record.messages[parent];
    if (!posted || this.#doubted.has(parent)) return false;
    this.#doubted.add(parent);
    posted.hash = "";
    return true;
  }

  /** Someone deleted a message. If it began a thread, that is posted anew, so that the diff stays within reach. */
  noteDeleted(key: string): void {
    const { messages } = this.record;
    const beganThread = this.threadOf(key)?.thread === messages[key]?.ts;
    delete messages[key];
    if (!beganThread) return;
    for (const [other, posted] of Object.entries(messages)) {
      if (key === CARD ? OUTLIVES_CARD.test(other) : !other.startsWith(`${key}:`)) continue;
      delete messages[other];
      if (!posted.ts) continue;
      // A reply that is sent once stays true, and its buttons go on working, unless it fell into the channel.
      if (other.includes("#") && posted.thread !== "") messages[`former:${posted.ts}`] = posted;
      else this.#retire(posted);
    }
  }

  async save(): Promise<void> {
    const { store } = this.#slack;
    const { id } = this.run;
    const card = this.record.messages[CARD];
    const thread = this.threadOf(CARD)?.thread;
    const link =
      card && this.linkTo(card.channel, card.ts) + (thread === card.ts ? "" : `?thread_ts=${thread}`);
    await saveDelivery(store, id, this.record, async (tx) => {
      if (!link || !thread || link === this.#link) return;
      await saveRunLink(tx, id, link);
      saveRunInThread(tx, { channel: card.channel, ts: thread }, id, store.retentionMs);
    });
    this.#link = link ?? this.#link;
  }

  #retire({ channel, ts }: Pick<Posted, "channel" | "ts">): void {
    this.record.obsolete.push({ channel, ts, tries: 0 });
  }
}
