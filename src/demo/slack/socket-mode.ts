import { randomUUID } from "node:crypto";
import type { Server } from "node:http";
import type { Socket } from "node:net";
import { WebSocketServer, type WebSocket } from "ws";
import { z } from "zod";
import { BOT } from "./workspace.ts";

const PING_INTERVAL_MS = 5000;
const MAX_CONNECTIONS = 10;
const ackSchema = z.object({ envelope_id: z.string(), payload: z.unknown().optional() });

export type PayloadKind = "slash_commands" | "interactive" | "events_api";

/** Socket Mode: each payload goes to one of the open connections, in turn. */
export class SocketMode {
  /** What becomes of a new WebSocket: a proxy may refuse it, or never pass it on. */
  handshake: "accepted" | "refused" | "silent" = "accepted";
  /** How many have been asked for. */
  handshakes = 0;
  readonly #sockets: WebSocketServer;
  readonly #tickets = new Set<string>();
  readonly #awaitingAck = new Map<string, (payload: unknown) => void>();
  readonly #unanswered = new Set<Socket>();
  #sent = 0;

  constructor(server: Server, hooks: { onChange(): void; onFrame(text: string): void }) {
    this.#sockets = new WebSocketServer({
      server,
      verifyClient: ({ req }, answer) => {
        this.handshakes++;
        hooks.onChange();
        if (this.handshake === "silent") this.#unanswered.add(req.socket.on("error", () => {}));
        else if (this.handshake === "refused") answer(false, 403);
        else answer(this.#tickets.delete(req.url ?? "") && this.connections < MAX_CONNECTIONS);
      },
    });
    this.#sockets.on("connection", (socket) => {
      socket.setMaxListeners(0);
      const pings = setInterval(() => socket.ping(), PING_INTERVAL_MS);
      socket.on("error", () => socket.terminate());
      socket.on("close", () => {
        clearInterval(pings);
        hooks.onChange();
      });
      socket.on("message", (frame: Buffer) => {
        hooks.onFrame(frame.toString());
        const ack = ackSchema.parse(JSON.parse(frame.toString()));
        this.#awaitingAck.get(ack.envelope_id)?.(ack.payload);
      });
      const hello = { num_connections: this.connections, connection_info: { app_id: BOT.appId } };
      socket.send(JSON.stringify({ type: "hello", ...hello }));
      hooks.onChange();
    });
  }

  get connections(): number {
    return this.#open().length;
  }

  /** A path that admits one connection. */
  newTicket(): string {
    const path = `/link/?ticket=${randomUUID()}`;
    this.#tickets.add(path);
    return path;
  }

  async deliver(type: PayloadKind, payload: object, retry: number, signal: AbortSignal): Promise<unknown> {
    const socket = this.#open()[this.#sent++ % this.connections];
    if (!socket) throw new Error("The app is not connected");
    const id = randomUUID();
    const extras =
      type === "events_api"
        ? { accepts_response_payload: false, retry_attempt: retry, retry_reason: retry > 0 ? "timeout" : "" }
        : { accepts_response_payload: true };
    let giveUp = () => {};
    return new Promise((resolve, reject) => {
      giveUp = () => reject(new Error("The app did not acknowledge"));
      this.#awaitingAck.set(id, resolve);
      signal.addEventListener("abort", giveUp);
      socket.once("close", giveUp);
      socket.send(JSON.stringify({ envelope_id: id, type, payload, ...extras }));
    }).finally(() => {
      this.#awaitingAck.delete(id);
      socket.off("close", giveUp);
    });
  }

  /** Slack says this some seconds before it closes a connection. */
  warn(reason: "warning" | "refresh_requested" | "link_disabled"): void {
    for (const socket of this.#open()) socket.send(JSON.stringify({ type: "disconnect", reason }));
  }

  dropConnections(): void {
    for (const socket of this.#unanswered) socket.destroy();
    for (const socket of this.#sockets.clients) socket.terminate();
  }

  #open(): WebSocket[] {
    return [...this.#sockets.clients].filter((socket) => socket.readyState === socket.OPEN);
  }
}
