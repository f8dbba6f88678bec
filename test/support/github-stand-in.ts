import { createHmac, randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { APP, appKeys, checkAccess, checkAppJwt, newToken, type Grant } from "./github-auth.ts";
import { reviewGateJson, userJson, type Some, type Webhook } from "./github-payloads.ts";
import { HostedRepository, type Schemas } from "./github-repository.ts";
import { found, Rejection, REPOSITORY_ROUTES, type Call } from "./github-routes.ts";
import type { Repository } from "./repository.ts";

export { WRITES } from "./github-routes.ts";

export interface Fault {
  /**
   * "drop" and "hang" do nothing; "lose-reply" does the work first; "cut-body" stops after the headers.
   * The last three wait for a request that they can befall: "new-token" is 401 for an App's token in its first
   * seconds, "stale" shows a pull request as before its last push or not at all, and "base-modified" is for a merge.
   */
  reply:
    | number
    | "rate-limit"
    | "secondary-limit"
    | "drop"
    | "hang"
    | "lose-reply"
    | "cut-body"
    | "html"
    | "new-token"
    | "stale"
    | "base-modified";
  /** Tested against "METHOD /path". */
  on?: RegExp;
  times?: number;
  /** Until a rate limit ends. */
  seconds?: number;
}

const NEW_TOKEN_MS = 5000;
const JSON_TYPE = { "content-type": "application/json; charset=utf-8" };

/** GitHub's API on loopback, laid out as Enterprise Server's. */
export class GitHubStandIn {
  readonly token = newToken("ghp");
  readonly webhookSecret = newToken("hook");
  /** Every valid token. */
  readonly grants = new Map<string, Grant>([[this.token, { login: "tfchat-user" }]]);
  /** "METHOD /path" of every request, faulted ones included. */
  readonly requests: string[] = [];
  readonly #repositories: HostedRepository[] = [];
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #server = createServer((request, response) => void this.#serve(request, response));
  readonly #issuedAt = new Map<string, number>();
  #faults: Required<Fault>[] = [];
  /** What the App was granted. By default, everything. */
  appPermissions: Record<string, string> | undefined;
  origin = "";

  static async start(): Promise<GitHubStandIn> {
    const standIn = new GitHubStandIn();
    await once(standIn.#server.listen(0, "127.0.0.1"), "listening");
    standIn.origin = `http://127.0.0.1:${(standIn.#server.address() as AddressInfo).port}`;
    return standIn;
  }

  get apiUrl(): string {
    return `${this.origin}/api/v3`;
  }

  get app(): { id: string; privateKey: string } {
    return { id: APP.id, privateKey: appKeys().privateKey };
  }

  /** The bot's variables for this GitHub. */
  env(auth: "token" | "app" = "token"): Record<string, string> {
    const common = { GITHUB_API_URL: this.apiUrl, GITHUB_WEBHOOK_SECRET: this.webhookSecret };
    if (auth === "token") return { ...common, GITHUB_TOKEN: this.token };
    return { ...common, GITHUB_APP_ID: this.app.id, GITHUB_APP_PRIVATE_KEY: this.app.privateKey };
  }

  addRepository(slug: string, git?: Repository): HostedRepository {
    const repo = new HostedRepository(this.#repositories.length + 1, slug, git);
    this.#repositories.push(repo);
    return repo;
  }

  /** By default the next request fails; `times: Infinity` is an outage, until `recover`. */
  fail(fault: Fault): void {
    this.#faults.push({ on: /./, times: 1, seconds: 0, ...fault });
  }

  recover(): void {
    this.#faults = [];
  }

  /** Resolves with the first truthy result, looking again after each request. */
  async until<T>(look: () => T): Promise<NonNullable<T>> {
    for (;;) {
      const result = look();
      if (result) return result;
      await once(this.#events, "served");
    }
  }

  sign(body: string): string {
    return `sha256=${createHmac("sha256", this.webhookSecret).update(body).digest("hex")}`;
  }

  /** Give the same `delivery` again to replay one. */
  sendWebhook(url: string, { event, payload }: Webhook, delivery: string = randomUUID()): Promise<Response> {
    const body = JSON.stringify(payload);
    const headers = { "x-github-event": event, "x-github-delivery": delivery, ...JSON_TYPE };
    return fetch(url, {
      method: "POST",
      body,
      headers: { ...headers, "x-hub-signature-256": this.sign(body) },
    });
  }

  async stop(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(request.url ?? "/", this.origin);
    const line = `${request.method} ${url.pathname.replace(/^\/api\/v3\//, "/")}`;
    this.requests.push(line);
    const fault = this.#faults.find(
      ({ on, times, reply }) => times > 0 && on.test(line) && this.#canBefall(reply, line, request),
    );
    if (fault) fault.times--;
    try {
      const body = JSON.parse((await text(request)) || "{}");
      if (fault?.reply === "lose-reply") this.#answer(line, url, body, response);
      if (fault && fault.reply !== "stale") misbehave(fault, response);
      else {
        const json = this.#answer(line, url, body, response, fault !== undefined);
        const status = request.method === "POST" && line !== "POST /api/graphql" ? 201 : 200;
        response.writeHead(json === undefined ? 204 : status, JSON_TYPE).end(JSON.stringify(json));
      }
    } catch (error) {
      if (error instanceof Rejection) reject(response, error.status, error.message, error.headers);
      else reject(response, 500, (error as Error).message);
    }
    this.#events.emit("served");
  }

  #canBefall(reply: Fault["reply"], line: string, request: IncomingMessage): boolean {
    if (reply === "stale") return /^GET .*\/pulls\/\d+$/.test(line);
    if (reply === "base-modified") return /^PUT .*\/merge$/.test(line);
    return (
      reply !== "new-token" || Date.now() - (this.#issuedAt.get(credentialOf(request)) ?? 0) < NEW_TOKEN_MS
    );
  }

  /** A former name leads to the repository's ID, and that stands for its present name. */
  #located(line: string, url: URL): string {
    const [, method, slug = "", rest] = /^(\w+) \/repos\/([^/]+\/[^/]+)(.*)/.exec(line) ?? [];
    const moved = this.#repositories.find(({ formerSlugs }) => formerSlugs.includes(slug));
    if (moved && !this.#repositories.some((repo) => repo.slug === slug)) {
      const location = `${this.apiUrl}/repositories/${moved.id}${rest}${url.search}`;
      throw new Rejection(method === "GET" ? 301 : 307, "Moved Permanently", { location });
    }
    return line.replace(/ \/repositories\/(\d+)/, (_, id) => ` /repos/${this.#repositories[id - 1]?.slug}`);
  }

  #answer(
    asked: string,
    url: URL,
    body: Record<string, any>,
    response: ServerResponse,
    isStale = false,
  ): unknown {
    const line = this.#located(asked, url);
    const { headers } = response.req;
    // Stricter than GitHub, where a request without it drifts to whatever version is the default.
    if (headers["x-github-api-version"] !== "2022-11-28") throw new Rejection(400, "Unsupported API version");
    const credential = credentialOf(response.req);
    if (/^\w+ \/app\b|\/installation$/.test(line)) return this.#answerApp(line, credential, body);

    const grant = this.grants.get(credential);
    if (!grant) throw new Rejection(401, "Bad credentials");
    if (line === "GET /user") {
      if (grant.owner) throw new Rejection(403, "Resource not accessible by integration");
      return userJson(grant.login);
    }
    const open = (names: Record<string, string>) => {
      const repo = this.#repository(names);
      checkAccess(grant, repo.slug, line);
      return repo;
    };
    if (line === "POST /api/graphql") {
      const repo = open(body.variables);
      const pull = found(repo.pulls.find(({ number }) => number === body.variables.number));
      const oid = repo.queued.get(pull.number);
      const pullRequest = {
        ...reviewGateJson(repo, pull),
        mergeQueueEntry: oid ? { headCommit: { oid } } : null,
      };
      return { data: { repository: { pullRequest } } };
    }
    const [route, handle] = found(Object.entries(REPOSITORY_ROUTES).find(([one]) => match(one, line)));
    const params = found(match(route, line));
    const page: Call["page"] = (items) => pageOf(items, url, response);
    const repo = open(params);
    const json: any = handle({ repo, login: grant.login, params, query: url.searchParams, body, page });
    if (!isStale) return json;
    const sha = found(repo.pulls.find(({ number }) => number === json.number)?.previousHead);
    return { ...json, head: { ...json.head, sha } };
  }

  /** An installation has the ID of its owner's first repository. */
  #answerApp(line: string, jwt: string, { repositories, permissions }: Partial<Grant>): unknown {
    checkAppJwt(jwt);
    if (line === "GET /app") return { slug: APP.slug } satisfies Some<Schemas["integration"]>;
    const names = match("GET /repos/{owner}/{repo}/installation", line);
    if (names) {
      if (!this.#repository(names).appInstalled) throw new Rejection(404, "Not Found");
      const first = this.#repositories.find(({ slug }) => slug.startsWith(`${names.owner}/`));
      return { id: first?.id } satisfies Some<Schemas["installation"]>;
    }
    const { id } = found(match("POST /app/installations/{id}/access_tokens", line));
    const [owner] = found(this.#repositories[Number(id) - 1]).slug.split("/");
    if (repositories?.some((name) => !this.#repositories.some(({ slug }) => slug === `${owner}/${name}`)))
      throw new Rejection(422, "There is at least one repository that does not exist or is not accessible");
    const token = newToken(`ghs_${APP.id}`);
    this.grants.set(token, {
      login: `${APP.slug}[bot]`,
      owner,
      repositories,
      permissions: permissions ?? this.appPermissions,
    });
    this.#issuedAt.set(token, Date.now());
    const expiry = new Date(Date.now() + 3_600_000).toISOString();
    return { token, expires_at: expiry } satisfies Some<Schemas["installation-token"]>;
  }

  #repository({ owner, repo }: Record<string, string>): HostedRepository {
    return found(this.#repositories.find(({ slug }) => slug === `${owner}/${repo}`));
  }
}

function credentialOf({ headers }: IncomingMessage): string {
  return headers.authorization?.replace(/^(?:token|bearer) /i, "") ?? "";
}

function match(route: string, line: string): Record<string, string> | undefined {
  const groups = new RegExp(`^${route.replaceAll(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`).exec(line)?.groups;
  return (
    groups && Object.fromEntries(Object.entries(groups).map(([name, v]) => [name, decodeURIComponent(v)]))
  );
}

function pageOf<T>(items: T[], url: URL, response: ServerResponse): T[] {
  const size = Math.min(100, Number(url.searchParams.get("per_page") ?? 30));
  const page = Number(url.searchParams.get("page") ?? 1);
  if (page * size < items.length) {
    const next = new URL(url);
    next.searchParams.set("page", String(page + 1));
    response.setHeader("link", `<${next.href}>; rel="next"`);
  }
  return items.slice((page - 1) * size, page * size);
}

function reject(response: ServerResponse, status: number, message: string, headers = {}): void {
  const error = {
    message,
    documentation_url: "https://docs.github.com/rest",
  } satisfies Schemas["basic-error"];
  response.writeHead(status, { ...JSON_TYPE, ...headers }).end(JSON.stringify(error));
}

function misbehave({ reply, seconds }: Required<Fault>, response: ServerResponse): void {
  if (typeof reply === "number") reject(response, reply, "Injected failure");
  else if (reply === "new-token") reject(response, 401, "Bad credentials");
  else if (reply === "base-modified")
    reject(response, 405, "Base branch was modified. Review and try the merge again.");
  else if (reply === "rate-limit") {
    const reset = Math.floor(Date.now() / 1000) + seconds;
    reject(response, 403, "API rate limit exceeded", {
      "x-ratelimit-remaining": 0,
      "x-ratelimit-reset": reset,
    });
  } else if (reply === "secondary-limit") {
    reject(response, 429, "You have exceeded a secondary rate limit", { "retry-after": seconds });
  } else if (reply === "cut-body") response.writeHead(200, JSON_TYPE).write("[", () => response.destroy());
  else if (reply === "html") response.writeHead(200, { "content-type": "text/html" }).end("<p>Sign in</p>");
  else if (reply !== "hang") response.destroy();
}
