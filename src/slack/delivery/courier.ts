import { randomUUID } from "node:crypto";
import { WebAPIRateLimitedError } from "@slack/web-api";
import type { Posted, Unconfirmed } from "../../runs/delivery.ts";
import { saveText } from "../../store/plans.ts";
import { hashOf } from "../../support/hash.ts";
import { MINUTE_MS } from "../../support/time.ts";
import { failureOf, isLasting, mayPass } from "../errors.ts";
import { sendFitted, type Body } from "../fitted.ts";
import { mrkdwn, type Message } from "../messages/blocks.ts";
import { isDocument, page, pagesOf, type Document } from "../messages/documents.ts";
import { CARD, type Living, type OneOff } from "../messages/posts.ts";
import { asDocument, gistOf, outOfThread, withEarlierThreads } from "../messages/mishaps.ts";
import type { SlackServices } from "../services.ts";
import type { Ledger, Place } from "./ledger.ts";
import { metadataOf } from "./unconfirmed.ts";
import { uploadFile, wholeBody } from "./upload.ts";

const UPLOAD_TRIES = 3;
/** Where nothing can be edited, a message is posted anew at most this often for a change of its details. */
const REPOST_MS = MINUTE_MS;

/** "redraw": a message may have been deleted, so what is to be posted must be worked out again. */
export type Outcome = "sent" | "later" | "redraw";

type Purpose = Pick<Unconfirmed, "key" | "covers" | "replaces">;

/** Makes one try to send a post, and records what arrives. */
export class Courier {
  readonly #slack: SlackServices;
  readonly #ledger: Ledger;
  /** This one included. */
  readonly #tries: number;

  constructor(slack: SlackServices, ledger: Ledger, tries: number) {
    this.#slack = slack;
    this.#ledger = ledger;
    this.#tries = tries;
  }

  send(post: Living | OneOff, place: Place): Promise<Outcome> {
    return "message" in post ? this.#keepCurrent(post, place) : this.#sendOnce(post, place);
  }

  async #keepCurrent({ key, channel, message }: Living, place: Place): Promise<Outcome> {
    const ledger = this.#ledger;
    const known = ledger.record.messages[key];
    const shown = { hash: hashOf(message).slice(0, 16), gist: gistOf(message) };
    if (known?.hash === shown.hash) return "sent";
    const linked = (threads: string[] = []) =>
      withEarlierThreads(
        message,
        threads.map((ts) => ledger.linkTo(place.channel, ts)),
      );
    if (known) {
      const edit = await this.#edit(known, linked(known.earlier));
      if (edit !== "refused") {
        if (edit === "gone") ledger.noteDeleted(key);
        else Object.assign(known, shown);
        await ledger.save();
        return edit === "gone" ? "redraw" : "sent";
      }
      if (known.gist === shown.gist && Date.now() < Number(known.ts) * 1000 + REPOST_MS) return "later";
    }
    const purpose = { key, replaces: known?.ts };
    const { isStray } = await this.#post(purpose, place, linked(ledger.threadsLeftBy(key)), shown);
    return isStray && !channel && ledger.doubt(CARD) ? "redraw" : "sent";
  }

  async #edit(known: Posted, message: Message): Promise<"edited" | "gone" | "refused"> {
    const { client, log } = this.#slack;
    const { channel, ts } = known;
    // An update that fails may have arrived all the same, so the old hash no longer says what Slack shows.
    known.hash = "";
    try {
      const update = (body: Body) => client.chat.update({ channel, ts, ...body, parse: "none" });
      await sendFitted(this.#slack, message, update, this.#tries);
      return "edited";
    } catch (error) {
      const { kind, code } = failureOf(error);
      if (code === "message_not_found") return "gone";
      if (error instanceof WebAPIRateLimitedError || !isLasting(kind, this.#tries)) throw error;
      log.warn({ run: this.#ledger.run.id, channel, code }, "Slack refused an edit");
      return "refused";
    }
  }

  async #sendOnce({ key, covers = [], under = CARD, contents }: OneOff, place: Place): Promise<Outcome> {
    const { messages } = this.#ledger.record;
    const parts = await contents();
    for (const [index, content] of parts.entries()) {
      const part = `${key}#${index}`;
      if (isDocument(content)) {
        await this.#upload(part, place, content);
        continue;
      }
      if (!messages[part]) {
        // A later try may cover more than this one says, so what this one covers goes with it.
        const purpose = { key: part, covers: parts.length === 1 ? covers : [] };
        const { isStray } = await this.#post(purpose, place, content);
        if (isStray && this.#ledger.doubt(under)) return "redraw";
      }
      const rest = messages[part]?.hash === "cut" && asDocument(content);
      if (rest) await this.#upload(`${part}:rest`, place, rest);
    }
    this.#ledger.markTold([key, ...covers], place.channel);
    await this.#ledger.save();
    return "sent";
  }

  async #post(
    purpose: Purpose,
    place: Place,
    message: Message,
    shown?: Pick<Posted, "hash" | "gist">,
  ): Promise<{ isStray: boolean }> {
    const ledger = this.#ledger;
    let isStray = false;
    const send = async (body: Body) => {
      const post = { ...purpose, ...place, id: randomUUID(), sentAt: Date.now(), searches: 0, searchAt: 0 };
      const arrived = await this.#postMessage(post, body, message.broadcast);
      ledger.confirm({ ...post, covers: [] }, { ...arrived, hash: "", ...shown });
      isStray = place.thread !== undefined && arrived.thread === "";
    };
    try {
      const fit = await sendFitted(this.#slack, message, send, this.#tries);
      const posted = ledger.record.messages[purpose.key];
      if (posted && !shown && fit === "cut") posted.hash = "cut";
    } catch (error) {
      if (!place.thread || failureOf(error).kind !== "thread") throw error;
      const labelled = purpose.key === CARD ? message : outOfThread(message, ledger.run);
      return this.#post(purpose, { channel: place.channel }, labelled, shown);
    }
    await ledger.save();
    return { isStray };
  }

  async #postMessage(post: Unconfirmed, body: Body, broadcast = false) {
    const { client } = this.#slack;
    const { channel, thread: thread_ts } = post;
    const place = thread_ts ? (broadcast ? { thread_ts, reply_broadcast: true } : { thread_ts }) : {};
    const args = { channel, unfurl_links: false, unfurl_media: false, ...place, ...body };
    this.#ledger.record.unconfirmed.push(post);
    await this.#ledger.save();
    try {
      const { ts = "", message } = await client.chat
        .postMessage({ ...args, metadata: metadataOf(this.#ledger.run, post) })
        .catch((error: unknown) => {
          if (failureOf(error).kind !== "metadata") throw error;
          return client.chat.postMessage(args);
        });
      return { ts, thread: message?.thread_ts ?? "" };
    } catch (error) {
      if (error instanceof WebAPIRateLimitedError || !mayPass(failureOf(error).kind))
        this.#ledger.forget(post);
      throw error;
    }
  }

  async #upload(key: string, place: Place, document: Document): Promise<void> {
    const { client, redactor, store, log } = this.#slack;
    const { messages } = this.#ledger.record;
    if (messages[key]) return;
    const { comment, name } = redactor.scrubAll({ comment: document.comment, name: document.name });
    const content: Buffer[] = [];
    for await (const piece of redactor.scrubInPieces(wholeBody(store, document)))
      content.push(Buffer.from(piece));
    try {
      await uploadFile(client, place, { name, comment: mrkdwn(comment), content });
    } catch (error) {
      if (mayPass(failureOf(error).kind) && this.#tries < UPLOAD_TRIES) throw error;
      log.warn({ run: this.#ledger.run.id, err: error }, "Slack took no file, so it is shown in pages");
      const body = content.join("");
      // The post may be refused for a week, and every try must use the same copy.
      const text = await saveText(store, body, hashOf([this.#ledger.run.id, body]).slice(0, 32));
      await this.#post({ key }, place, page(comment, text, pagesOf(body), 0));
      return;
    }
    messages[key] = { ...place, ts: "", hash: "" };
    await this.#ledger.save();
  }
}
