import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import prettyMs from "pretty-ms";
import { messageOf } from "../support/errors.ts";
import { GitHubUnavailable } from "./unavailable.ts";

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
}

export const PATIENCE: Patience = { request: 8000, call: 20_000, backoff: 400, rateLimit: 5000 };

const RETRIES = 2;
/** GitHub's advice for a secondary limit that names no time. */
const UNSTATED_LIMIT_MS = 60_000;
/** Writes that do no harm twice. A comment or merge whose answer was lost may have happened. */
const REPEATABLE_POST = /\/(?:statuses\/\w+|access_tokens|graphql)$/;

/**
 * Octokit's `fetch` for one rate-limit budget. Its retry and throttling plugins would space writes by
 * seconds and cannot be given a deadline, while our callers may be holding a lock.
 */
export class Transport {
  readonly #patience: Patience;
  #limitedUntil = 0;

  constructor(patience: Patience) {
    this.#patience = patience;
  }

  fetchUntil(deadline: number): (url: string, init: RequestInit) => Promise<Response> {
    return (url, init) =>
      pRetry(() => this.#attempt(url, init, deadline), {
        retries: init.method === "GET" || REPEATABLE_POST.test(url) ? RETRIES : 0,
        minTimeout: this.#patience.backoff,
        shouldRetry: () => this.#canWait(deadline),
      });
  }

  #canWait(deadline: number): boolean {
    const now = Date.now();
    return now < deadline && this.#limitedUntil < Math.min(deadline, now + this.#patience.rateLimit);
  }

  async #attempt(url: string, init: RequestInit, deadline: number): Promise<Response> {
    if (this.#limitedUntil > Date.now()) {
      if (!this.#canWait(deadline)) throw this.#rateLimited();
      await sleep(this.#limitedUntil - Date.now());
    }
    const timeout = Math.max(0, Math.min(this.#patience.request, deadline - Date.now()));
    const { response, body } = await download(url, { ...init, signal: AbortSignal.timeout(timeout) });
    const limitEnds = endOfRateLimit(response, body);
    if (limitEnds !== undefined) {
      this.#limitedUntil = limitEnds;
      throw this.#rateLimited();
    }
    if (response.status >= 500) {
      throw new GitHubUnavailable(`GitHub answered ${response.status}. Try again later.`, true);
    }
    if (response.ok && body !== "" && !response.headers.get("content-type")?.includes("json")) {
      throw new GitHubUnavailable("the answer did not come from GitHub's API. Check GITHUB_API_URL.", false);
    }
    return response;
  }

  #rateLimited(): GitHubUnavailable {
    const wait = prettyMs(Math.max(1000, this.#limitedUntil - Date.now()), { compact: true, verbose: true });
    return new GitHubUnavailable(`GitHub's rate limit is used up. Try again in about ${wait}.`, true);
  }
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
