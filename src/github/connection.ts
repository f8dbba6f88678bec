import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/rest";
import { LRUCache } from "lru-cache";
import type { Environment } from "../config/environment.ts";
import type { Redactor } from "../support/redact.ts";
import { Transport, type Patience } from "./transport.ts";
import { explainFailure, GitHubUnavailable, statusOf, undefinedIfMissing } from "./unavailable.ts";

export type Repo = { owner: string; repo: string };
type Purpose = "api" | "read" | "write";
type Auth = NonNullable<ConstructorParameters<typeof Octokit>[0]>;

const API_VERSION = "2022-11-28";
/** Half of a token's hour, so that one handed to git or `init` outlasts the work. */
const TOKEN_REUSE_MS = 30 * 60_000;
/** Octokit would print failed requests to the console, past the redactor. */
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/** Signs in to one GitHub, with a token or as an App, and bounds and explains every call. */
export class Connection {
  readonly apiUrl: string;
  readonly patience: Patience;
  readonly #settings: Environment["github"];
  readonly #redactor: Redactor;
  readonly #transports = new Map<string, Transport>();
  readonly #tokens = new LRUCache<string, Promise<string>>({ max: 1000, ttl: TOKEN_REUSE_MS });

  constructor(settings: Environment["github"], redactor: Redactor, patience: Patience) {
    this.apiUrl = (settings.apiUrl ?? "https://api.github.com").replace(/\/+$/, "");
    this.#settings = settings;
    this.#redactor = redactor;
    this.patience = patience;
    if (settings.token) this.#conceal(settings.token);
  }

  get isApp(): boolean {
    return this.#settings.app !== undefined;
  }

  /** `action` completes "Could not …". */
  async call<T>(slug: string, action: string, ask: (octokit: Octokit, repo: Repo) => Promise<T>): Promise<T> {
    const deadline = Date.now() + this.patience.call;
    const repo = repoOf(slug);
    // Each installation, which is to say each owner, has a rate limit of its own.
    const budget = this.isApp ? repo.owner : "";
    const attempt = async () =>
      ask(this.#client({ auth: await this.#token(slug, "api") }, budget, deadline), repo);
    return this.#explained(action, () =>
      attempt().catch((error: unknown) => {
        // An installation's token is revoked when the App is suspended or installed again.
        if (statusOf(error) !== 401 || !this.#tokens.has(`api ${slug}`)) throw error;
        this.#tokens.clear();
        return attempt();
      }),
    );
  }

  gitToken(slug: string, access: "read" | "write"): Promise<string> {
    return this.#explained(`get a token for ${slug}`, () => this.#token(slug, access));
  }

  /** The login that the App writes under. */
  appLogin(): Promise<string> {
    return this.#explained("identify the GitHub App", async () => {
      const { data } = await this.#appClient().rest.apps.getAuthenticated();
      return `${data?.slug}[bot]`;
    });
  }

  async #explained<T>(action: string, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      const { message, transient } = explainFailure(error, action);
      throw new GitHubUnavailable(this.#redactor.scrub(message), transient);
    }
  }

  async #token(slug: string, purpose: Purpose): Promise<string> {
    if (!this.isApp && this.#settings.token) return this.#settings.token;
    const key = `${purpose} ${slug}`;
    let token = this.#tokens.get(key);
    if (!token) {
      token = this.#newToken(slug, purpose);
      this.#tokens.set(key, token);
      token.catch(() => this.#tokens.delete(key));
    }
    return token;
  }

  async #newToken(slug: string, purpose: Purpose): Promise<string> {
    const repo = repoOf(slug);
    const { apps } = this.#appClient().rest;
    const installation = await apps.getRepoInstallation(repo).catch(undefinedIfMissing);
    if (!installation) {
      throw new GitHubUnavailable(`The GitHub App is not installed on ${slug}. Install it there.`, false);
    }
    const { data } = await apps.createInstallationAccessToken({
      installation_id: installation.data.id,
      // A read token spans the installation, since `init` fetches modules from its other repositories.
      ...(purpose !== "read" && { repositories: [repo.repo] }),
      ...(purpose !== "api" && { permissions: { contents: purpose } }),
    });
    this.#conceal(data.token);
    return data.token;
  }

  #conceal(token: string): void {
    // The second form is what git sends, in base64, which the redactor derives.
    this.#redactor.add([token, `x-access-token:${token}`]);
  }

  #appClient(): Octokit {
    const auth = { appId: this.#settings.app?.id, privateKey: this.#settings.app?.privateKey };
    return this.#client({ authStrategy: createAppAuth, auth }, "", Date.now() + this.patience.call);
  }

  #client(auth: Auth, budget: string, deadline: number): Octokit {
    const transport = this.#transports.get(budget) ?? new Transport(this.patience);
    this.#transports.set(budget, transport);
    const request = { fetch: transport.fetchUntil(deadline), log: SILENT };
    const octokit = new Octokit({ ...auth, baseUrl: this.apiUrl, userAgent: "tfchat", log: SILENT, request });
    octokit.hook.before("request", ({ headers }) => {
      headers["x-github-api-version"] = API_VERSION;
    });
    return octokit;
  }
}

function repoOf(slug: string): Repo {
  const [owner = "", repo = ""] = slug.split("/");
  return { owner, repo };
}
