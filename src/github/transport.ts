import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import prettyMs from "pretty-ms";
import { messageOf } from "../support/errors.ts";
import { GitHubUnavailable, statusOf } from "./unavailable.ts";

/** In milliseconds. */
export interface Patience {
  /** For one HTTP request, its body included. */
  request: number;
  /** For all the requests, pages and retries of one call. */
  call: number;
  /** Before asking again; doubled each time. */
  backoff: number;
  /** The longest rate limit that is waited out instead of reported. */
  rateLimit: number;
  /** Whether writes keep the pauses that GitHub asks for. By default, all but Enterprise Server's do. */
  spacesWrites?: boolean;
}

export const PATIENCE: Patience = { request: 8000, call: 20_000, backoff: 400, rateLimit: 5000 };

const RETRIES = 2;
/** GitHub's advice for a secondary limit that names no time. */
const UNSTATED_LIMIT_MS = 60_000;
/** The one write that does no harm twice. A comment or merge whose answer was lost may have happened. */
const REPEATABLE_WRITE = /\/statuses\/\w+$/;
export const MOVED = 301;

type Lane = "read" | "graphql" | "write" | "token";

/**
 * Octokit's `fetch` for one rate-limit budget. Octokit's plugins cannot be given a deadline, while our callers
 * may be holding a lock, and they let other requests go on after one has met a limit.
 */
export class Transport {
  readonly #patience: Patience;
  readonly #limitedUntil = { read: 0, graphql: 0, write: 0, token: 0 };

  constructor(patience: Patience) {
    this.#patience = patience;
  }

  fetchUntil(
    deadline: number,
    followsRedirects: boolean,
  ): (url: string, init: RequestInit) => Promise<Response> {
    return (url, init) => {
      const lane = laneOf(url, init);
      // `fetch` follows a 301 with a GET, whose success would pass for that of the write.
      const redirect = followsRedirects && init.method === "GET" ? "follow" : "manual";
      return pRetry(() => this.#attempt(url, { ...init, redirect }, lane, deadline), {
        retries: lane !== "write" || REPEATABLE_WRITE.test(url) ? RETRIES : 0,
        minTimeout: this.#patience.backoff,
        shouldRetry: (error) => statusOf(error) !== MOVED && this.#canWait(lane, deadline),
      });
    };
  }

  /** Writes and GraphQL have limits of their own, so one that they have met says nothing about reads. */
  #freeAt(lane: Lane): number {
    // A token is asked for with the App's key, whose limit is not the installation's.
    return Math.max(lane === "token" ? 0 : this.#limitedUntil.read, this.#limitedUntil[lane]);
  }

  #canWait(lane: Lane, deadline: number): boolean {
    const now = Date.now();
    return now < deadline && this.#freeAt(lane) < Math.min(deadline, now + this.#patience.rateLimit);
  }

  async #attempt(url: string, init: RequestInit, lane: Lane, deadline: number): Promise<Response> {
    if (this.#freeAt(lane) > Date.now()) {
      if (!this.#canWait(lane, deadline)) throw this.#rateLimited(lane);
      await sleep(this.#freeAt(lane) - Date.now());
    }
    const timeout = Math.max(0, Math.min(this.#patience.request, deadline - Date.now()));
    const { response, body } = await download(url, { ...init, signal: AbortSignal.timeout(timeout) });
    const limitEnds = endOfRateLimit(response, body);
    if (limitEnds !== undefined) {
      this.#limitedUntil[lane] = limitEnds;
      throw this.#rateLimited(lane);
    }
    if (response.status >= 300 && response.status < 400) {
      throw new GitHubUnavailable("the request was redirected. Check GITHUB_API_URL.", false, MOVED);
    }
    if (response.status >= 500) {
      throw new GitHubUnavailable(`GitHub answered ${response.status}. Try again later.`, true);
    }
    if (response.ok && body !== "" && !response.headers.get("content-type")?.includes("json")) {
      throw new GitHubUnavailable("the answer did not come from GitHub's API. Check GITHUB_API_URL.", false);
    }
    return response;
  }

  #rateLimited(lane: Lane): GitHubUnavailable {
    const wait = prettyMs(Math.max(1000, this.#freeAt(lane) - Date.now()), { compact: true, verbose: true });
    return new GitHubUnavailable(`GitHub's rate limit is used up. Try again in about ${wait}.`, true);
  }
}

/** tfchat uses GraphQL only to read. */
function laneOf(url: string, { method }: RequestInit): Lane {
  if (method === "GET") return "read";
  if (url.endsWith("/access_tokens")) return "token";
  return url.endsWith("/graphql") ? "graphql" : "write";
}

/** Octokit takes a body that breaks off for an empty one, which would read as "no failing checks". */
async function download(url: string, init: RequestInit): Promise<{ response: Response; body: string }> {
  try {
    const response = await fetch(url, init);
    return { response, body: await response.clone().text() };
  } catch (error) {
    const reason = init.signal?.aborted ? "timed out" : messageOf((error as Error).cause ?? error);
    throw new GitHubUnavailable(`GitHub did not answer (${reason}). Try again later.`, true);
  }
}

function endOfRateLimit({ status, headers }: Response, body: string): number | undefined {
  if (status !== 403 && status !== 429) return undefined;
  const retryAfter = Number(headers.get("retry-after") ?? Number.NaN);
  if (retryAfter >= 0) return Date.now() + retryAfter * 1000;
  const reset = Number(headers.get("x-ratelimit-reset"));
  if (headers.get("x-ratelimit-remaining") === "0" && reset > 0) return reset * 1000;
  return status === 429 || /rate limit/i.test(body) ? Date.now() + UNSTATED_LIMIT_MS : undefined;
}
