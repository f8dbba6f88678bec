import { EventEmitter } from "node:events";
import type { Block, Option, ViewContent } from "./block-kit.ts";
import { SlackError } from "./validation.ts";

export const TEAM = { id: "T0ACME", domain: "acme" };
export const BOT = { appId: "A0TFCHAT", botId: "B0TFCHAT", userId: "U0TFCHAT", name: "tfchat" };

export interface User {
  name: string;
  team: string;
  /** The Enterprise Grid organisation of that workspace. */
  enterprise?: string;
}

export interface Channel {
  name: string;
  botIsMember: boolean;
  private: boolean;
  /** Default: everybody. */
  members?: string[];
  archived?: boolean;
}

export interface Content {
  text: string;
  blocks: Block[];
}

export interface SharedFile {
  id: string;
  name: string;
  title: string;
  content: string;
  snippetType: string | undefined;
}

/** Edited in place, so a reference stays current; copy one to keep what a person saw earlier. */
export interface Message extends Content {
  channel: string;
  ts: string;
  user: string;
  threadTs?: string | undefined;
  /** Set on a private reply. */
  visibleTo?: string | undefined;
  file?: SharedFile;
  metadata?: { event_type: string; event_payload: Record<string, unknown> } | undefined;
  /** What it said before each edit, oldest first. */
  history: Content[];
}

export type FieldValue = string | Option[];

/** A modal or a Home tab, edited in place like a message. */
export type View = ViewContent & {
  id: string;
  hash: string;
  user: string;
  /** What the person has entered, by block ID. */
  entered: Record<string, FieldValue>;
};

/** Everything that people in the workspace can see. Emits "change". */
export class Workspace extends EventEmitter<{ change: [] }> {
  readonly users = new Map<string, User>();
  readonly groups = new Map<string, string[]>();
  readonly channels = new Map<string, Channel>();
  readonly messages: Message[] = [];
  /** Open modals and published Home tabs, by user. */
  readonly modals = new Map<string, View>();
  readonly homes = new Map<string, View>();
  /** Whether the app has a Messages tab, without which it can send no direct message. */
  hasMessagesTab = true;
  /** The Enterprise Grid organisation that the workspace is part of. */
  enterprise: string | undefined;
  /** How often anything has changed. */
  revision = 0;
  #lastMicroseconds = 0;

  constructor() {
    super();
    this.setMaxListeners(0);
    this.on("change", () => this.revision++);
  }

  nextTs(): string {
    this.#lastMicroseconds = Math.max(this.#lastMicroseconds + 1, Date.now() * 1000);
    return String(this.#lastMicroseconds).replace(/\d{6}$/, ".$&");
  }

  nameOf(id: string): string {
    return id === BOT.userId ? BOT.name : ((this.users.get(id) ?? this.channels.get(id))?.name ?? id);
  }

  /** A user ID stands for that person's direct messages with the bot. */
  channelId(channelOrUser: string): string {
    if (!this.users.has(channelOrUser)) return channelOrUser;
    const id = `D${channelOrUser.slice(1)}`;
    this.channels.set(id, { name: "directmessage", botIsMember: true, private: true });
    return id;
  }

  visibleChannel(id: string): Channel {
    const channel = this.channels.get(id);
    if (!channel || (channel.private && !channel.botIsMember)) throw new SlackError("channel_not_found");
    return channel;
  }

  requireMembership(id: string): void {
    if (!this.visibleChannel(id).botIsMember) throw new SlackError("not_in_channel");
  }

  requireWritable(id: string): void {
    if (this.visibleChannel(id).archived) throw new SlackError("is_archived");
    if (id.startsWith("D") && !this.hasMessagesTab) throw new SlackError("messages_tab_disabled");
    this.requireMembership(id);
  }

  find(channel: string, ts: string | undefined): Message | undefined {
    return this.messages.findLast((message) => message.ts === ts && message.channel === channel);
  }

  /** A reply to a message that is gone lands in the channel. */
  post(draft: Omit<Message, "ts" | "history">): Message {
    const parent = draft.threadTs === undefined ? undefined : this.find(draft.channel, draft.threadTs);
    const message = { ...draft, threadTs: parent?.threadTs ?? parent?.ts, ts: this.nextTs(), history: [] };
    this.messages.push(message);
    this.emit("change");
    return message;
  }

  edit(message: Message, content: Content): void {
    message.history.push({ text: message.text, blocks: message.blocks });
    Object.assign(message, content);
    this.emit("change");
  }

  remove({ channel, ts }: Message): void {
    const message = this.find(channel, ts);
    if (message) this.messages.splice(this.messages.indexOf(message), 1);
    this.emit("change");
  }

  closeModal(user: string): void {
    this.modals.delete(user);
    this.emit("change");
  }
}
