import type { Server } from "node:http";
import { closeServer, freePort, listenOnLoopback } from "../loopback.ts";
import type { Faults } from "./faults.ts";
import { deliverOverHttp } from "./http-mode.ts";
import { People, type Ack } from "./people.ts";
import { transcript } from "./reading.ts";
import { SocketMode, type PayloadKind } from "./socket-mode.ts";
import { newId, type Args } from "./validation.ts";
import { WebApi } from "./web-api.ts";
import { TEAM, Workspace, type Channel, type Message, type User } from "./workspace.ts";

/** Slack allows three seconds. Latency is reported instead, so that a busy machine fails nothing. */
const ACK_TIMEOUT_MS = 30_000;

export interface StandInOptions {
  users?: Record<string, Partial<User>>;
  groups?: Record<string, string[]>;
  /** The bot is a member unless told otherwise. */
  channels?: Record<string, Partial<Channel>>;
  /** Makes the workspace part of this Enterprise Grid organisation. */
  enterprise?: string;
  keepRequests?: boolean;
  triggerLifetimeMs?: number;
}

/** A Slack workspace on loopback that unmodified Bolt can connect to, in Socket Mode or over HTTP. */
export class SlackStandIn extends People {
  readonly workspace = new Workspace();
  readonly api: WebApi;
  readonly sockets: SocketMode;
  readonly faults: Faults;
  readonly origin: string;
  /** Every body that the app sent, acknowledgements included. Forms are decoded, so a secret reads as itself. */
  readonly requests: { method: string; body: string }[] = [];
  readonly #server: Server;
  readonly #signingSecret = newId("signing-");
  readonly #keepRequests: boolean;
  #appPort: number;
  #mode: "socket" | "http" = "socket";

  static async start(options: StandInOptions = {}): Promise<SlackStandIn> {
    const { server, origin } = await listenOnLoopback();
    return new SlackStandIn(server, origin, await freePort(), options);
  }

  private constructor(server: Server, origin: string, appPort: number, options: StandInOptions) {
    super();
    this.origin = origin;
    this.workspace.enterprise = options.enterprise;
    this.#server = server;
    this.#appPort = appPort;
    this.#keepRequests = options.keepRequests ?? true;
    this.sockets = new SocketMode(server, {
      onChange: () => this.workspace.emit("change"),
      onFrame: (text) => this.#record("ack", text),
    });
    this.api = new WebApi({
      workspace: this.workspace,
      origin,
      newSocketUrl: () => origin.replace("http", "ws") + this.sockets.newTicket(),
      onRequest: (method, body) => this.#record(method, body),
    });
    this.faults = this.api.faults;
    if (options.triggerLifetimeMs !== undefined) this.api.views.triggerLifetimeMs = options.triggerLifetimeMs;
    server.on("request", this.api.app);
    for (const [id, user] of Object.entries(options.users ?? {})) this.setUser(id, user);
    for (const [id, members] of Object.entries(options.groups ?? {})) this.setGroup(id, members);
    for (const [id, channel] of Object.entries(options.channels ?? {})) this.setChannel(id, channel);
  }

  /** The app's variables. From now on, payloads are delivered in this mode. */
  env(mode: "socket" | "http" = "socket", port = this.#appPort): Record<string, string> {
    this.#mode = mode;
    this.#appPort = port;
    const shared = { SLACK_BOT_TOKEN: this.api.botToken, SLACK_API_URL: `${this.origin}/api/` };
    if (mode === "socket") return { ...shared, SLACK_APP_TOKEN: this.api.appToken };
    return { ...shared, SLACK_SIGNING_SECRET: this.#signingSecret, HOST: "127.0.0.1", PORT: String(port) };
  }

  setUser(id: string, user: Partial<User> = {}): void {
    const { enterprise } = this.workspace;
    this.workspace.users.set(id, { name: id.toLowerCase(), team: TEAM.id, enterprise, ...user });
  }

  setGroup(id: string, members: string[]): void {
    this.workspace.groups.set(id, members);
  }

  setChannel(id: string, channel: Partial<Channel> = {}): void {
    this.workspace.channels.set(id, {
      name: id.toLowerCase(),
      botIsMember: true,
      private: false,
      ...channel,
    });
  }

  /** What everyone sees in a channel (or a user's direct messages, or anywhere), without threads. */
  messages(channel?: string): Message[] {
    const id = channel && this.workspace.channelId(channel);
    return this.workspace.messages.filter((m) => !m.threadTs && !m.visibleTo && (!id || m.channel === id));
  }

  /** The replies that everyone sees, shared files included. */
  thread(parent: Message): Message[] {
    return this.workspace.messages.filter((m) => m.threadTs === parent.ts && !m.visibleTo);
  }

  privateReplies(user: string): Message[] {
    return this.workspace.messages.filter((message) => message.visibleTo === user);
  }

  files(parent?: Message) {
    return (parent ? this.thread(parent) : this.workspace.messages).flatMap((message) => message.file ?? []);
  }

  modal(user: string) {
    return this.workspace.modals.get(user);
  }

  home(user: string) {
    return this.workspace.homes.get(user);
  }

  deleteMessage(message: Message): void {
    this.workspace.remove(message);
  }

  /** Resolves with the predicate's first truthy value; it is asked again whenever anything changes. */
  async waitFor<T>(predicate: () => T, o: { timeoutMs?: number; signal?: AbortSignal } = {}) {
    let check = () => {};
    let timer: NodeJS.Timeout | undefined;
    // Made here, so that its stack names the caller.
    const timeout = new Error(`Timed out waiting for ${String(predicate)}`);
    try {
      return await new Promise<Exclude<NonNullable<T>, false>>((resolve, reject) => {
        check = () => {
          try {
            o.signal?.throwIfAborted();
            const value = predicate();
            if (value) resolve(value as Exclude<NonNullable<T>, false>);
          } catch (error) {
            reject(error as Error);
          }
        };
        timer = setTimeout(() => {
          timeout.message += `\n\n${this.transcript()}`;
          reject(timeout);
        }, o.timeoutMs ?? 60_000);
        this.workspace.on("change", check);
        o.signal?.addEventListener("abort", check);
        check();
      });
    } finally {
      clearTimeout(timer);
      this.workspace.off("change", check);
      o.signal?.removeEventListener("abort", check);
    }
  }

  /** The whole conversation, then the calls that were refused. */
  transcript(): string {
    const refused = this.api.rejections.map((r) => `Slack refused ${r.method}: ${r.error} ${r.detail}`);
    return [transcript(this.workspace.messages), ...refused].join("\n\n");
  }

  async stop(): Promise<void> {
    this.sockets.dropConnections();
    await closeServer(this.#server);
  }

  protected async deliver(kind: PayloadKind, payload: object, retry = 0): Promise<Ack> {
    const started = performance.now();
    const signal = AbortSignal.timeout(ACK_TIMEOUT_MS);
    const http = { port: this.#appPort, signingSecret: this.#signingSecret, kind, payload, retry, signal };
    const overHttp = this.#mode === "http";
    const answer = await (overHttp
      ? deliverOverHttp(http)
      : this.sockets.deliver(kind, payload, retry, signal));
    const latencyMs = performance.now() - started;
    if (overHttp) this.#record("ack", JSON.stringify(answer));
    const body = typeof answer === "string" && answer !== "" ? { text: answer } : answer || {};
    return { body: body as Args, latencyMs };
  }

  #record(method: string, body: string): void {
    if (!this.#keepRequests) return;
    this.requests.push({ method, body });
    this.workspace.emit("change");
  }
}
