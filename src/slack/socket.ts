// Socket Mode's client serves one connection here. Left to reconnect by itself, it never reports a first
// WebSocket that fails, waits on a silent one for ever, and rejects where nobody can catch it.
import { setTimeout as sleep } from "node:timers/promises";
import { SocketModeReceiver, type App, type Receiver } from "@slack/bolt";
import { WebAPIRateLimitedError } from "@slack/web-api";
import pRetry from "p-retry";
import { getGlobalDispatcher } from "undici";
import { messageOf, Refusal } from "../support/errors.ts";
import type { Log } from "../support/log.ts";
import { explainTokenFailure, slackLogger } from "./client.ts";
import { failureOf, mayPass } from "./errors.ts";

const HANDSHAKE_MS = 10_000;
/** The client's own five seconds close a sound connection whenever this process stalls for four. */
const PONG_MS = 20_000;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 10_000;
/** For the acknowledgements that a replaced connection still owes. */
const RETIREMENT_MS = 3000;

interface Settings {
  appToken: string;
  apiUrl: string | undefined;
  log: Log;
  handshakeMs?: number;
}

interface Connection {
  isActive: () => boolean;
  /** Resolves when it has closed, or Slack has said that it will. */
  ending: Promise<void>;
  close: () => Promise<void>;
}

export function unreachableSocket(url: string | undefined, cause: string): Refusal {
  return new Refusal(
    `Slack accepted SLACK_APP_TOKEN, but no WebSocket to ${URL.canParse(url ?? "") ? new URL(url ?? "").host : "it"} could be opened: ${cause}. Have the proxy (HTTPS_PROXY) and the firewall allow WebSockets to Slack, or use HTTP mode.`,
  );
}

export function explainSocketFailure(error: unknown): string {
  return error instanceof Refusal ? error.message : explainTokenFailure("SLACK_APP_TOKEN", error);
}

/** Resolves once Slack has said hello. Without `app`, nothing that arrives is acknowledged. */
export async function openConnection(
  { appToken, apiUrl, log, handshakeMs = HANDSHAKE_MS }: Settings,
  app?: App,
  signal?: AbortSignal,
): Promise<Connection> {
  const receiver = new SocketModeReceiver({
    appToken,
    logger: slackLogger(log),
    dispatcher: getGlobalDispatcher(),
    autoReconnectEnabled: false,
    clientPingTimeout: PONG_MS,
    installerOptions: {
      clientOptions: { slackApiUrl: apiUrl, retryConfig: { retries: 0 }, rejectRateLimitedCalls: true },
    },
  });
  if (app) receiver.init(app);
  const { client } = receiver;
  let url: string | undefined;
  client.on("authenticated", (answer: { url?: string }) => (url = answer.url));

  const ending = new Promise<void>((resolve) => {
    client.once("disconnected", () => resolve());
    // The client would close at Slack's first warning, before there is a replacement.
    const [handle] = client.listeners("ws_message");
    client.removeAllListeners("ws_message").on("ws_message", (frame: unknown, ...rest: unknown[]) => {
      if (isWarning(frame)) resolve();
      else handle?.(frame, ...rest);
    });
  });

  const started = new AbortController();
  const late = sleep(handshakeMs, undefined, {
    signal: AbortSignal.any([started.signal, signal ?? []].flat()),
  });
  try {
    await Promise.race([client.start(), late.then(() => Promise.reject(new Error("no answer in time")))]);
  } catch (error) {
    void client.disconnect();
    // A WebSocket does not say why it failed.
    throw url ? unreachableSocket(url, error ? messageOf(error) : "it was refused") : error;
  } finally {
    started.abort();
  }
  return { isActive: () => client.websocket?.isActive() === true, ending, close: () => client.disconnect() };
}

function isWarning(frame: unknown): boolean {
  if (typeof frame !== "string" || !frame.includes("disconnect")) return false;
  try {
    const { type, reason } = JSON.parse(frame) as { type?: string; reason?: string };
    return type === "disconnect" && (reason === "warning" || reason === "refresh_requested");
  } catch {
    return false;
  }
}

/** Keeps one connection open until it is stopped, whatever becomes of each. */
export class Socket implements Receiver {
  readonly #settings: Settings;
  readonly #stopped = new AbortController();
  #app: App | undefined;
  #connection: Connection | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  init(app: App): void {
    this.#app = app;
  }

  get isConnected(): boolean {
    return this.#connection?.isActive() === true;
  }

  /** Refuses after three attempts. Resolves without a connection if `signal` aborts. */
  async start(signal?: AbortSignal): Promise<void> {
    try {
      this.#connection = await pRetry(() => openConnection(this.#settings, this.#app, signal), {
        retries: 2,
        minTimeout: FIRST_PAUSE_MS,
        signal,
        shouldRetry: (error) => mayPass(failureOf(error).kind),
      });
      void this.#keepOpen(this.#connection);
    } catch (error) {
      if (!signal?.aborted) throw new Refusal(explainSocketFailure(error));
    }
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await this.#connection?.close();
  }

  async #keepOpen(first: Connection): Promise<void> {
    const { log } = this.#settings;
    const { signal } = this.#stopped;
    let pauseMs = 0;
    const longer = () => Math.min(pauseMs * 2 || FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    for (let current = first, since = Date.now(); !signal.aborted;) {
      await current.ending;
      // One that ends at once, as when Socket Mode is switched off, counts as a failure.
      if (Date.now() - since > LONGEST_PAUSE_MS) pauseMs = 0;
      try {
        await sleep(pauseMs, undefined, { signal });
        pauseMs = longer();
        const old = current;
        this.#connection = current = await openConnection(this.#settings, this.#app, signal);
        since = Date.now();
        log.info("connected to Slack again");
        setTimeout(() => void old.close(), RETIREMENT_MS).unref();
      } catch (error) {
        if (signal.aborted) return;
        since = Date.now();
        if (error instanceof WebAPIRateLimitedError) pauseMs = error.retryAfter * 1000;
        log.error({ problem: explainSocketFailure(error) }, "could not connect to Slack; trying again");
      }
    }
  }
}
