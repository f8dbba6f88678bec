import { createAppAuth } from "@octokit/auth-app";
import { throttling } from "@octokit/plugin-throttling";
import { Octokit } from "@octokit/rest";
import { LRUCache } from "lru-cache";
import pRetry from "p-retry";
import type { Environment } from "../config/environment.ts";
import type { Redactor } from "../support/redact.ts";
import { MINUTE_MS } from "../support/time.ts";
import { MOVED, Transport, type Patience } from "./transport.ts";
import { explainFailure, GitHubUnavailable, statusOf, undefinedIfMissing } from "./unavailable.ts";

export type Repo = { owner: string; repo: string };
export type Ask<T> = (octokit: Octokit, repo: Repo) => Promise<T>;
type Auth = Pick<NonNullable<ConstructorParameters<typeof Octokit>[0]>, "auth" | "authStrategy">;

interface Manner {
  deadline: number;
  writes?: boolean;
  followsRedirects?: boolean;
}

/** A repository's ID, which outlasts a rename or a transfer, and its present owner/name. */
export interface Whereabouts {
  id: number;
  slug: string;
}

const API_VERSION = "2022-11-28";
/** Half of a token's hour, so that one handed to git or `init` outlasts the work. */
const TOKEN_REUSE_MS = 30 * MINUTE_MS;
/** Short, since a former name may be given to another repository. */
const NAME_REUSE_MS = 10 * MINUTE_MS;
const NEW_TOKEN_RETRIES = 4;
/** Octokit would print failed requests to the console, past the redactor. */
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };
const ThrottledOctokit = Octokit.plugin(throttling);

/** Signs in to one GitHub, with a token or as an App, and bounds and explains every call. */
export class Connection {
  readonly apiUrl: string;
  readonly patience: Patience;
  readonly #settings: Environment["github"];
  readonly #redactor: Redactor;
  readonly #transports = new Map<number | undefined, Transport>();
  /** Filled by @octokit/auth-app. */
  readonly #tokens = new LRUCache<string, string>({ max: 1000, ttl: TOKEN_REUSE_MS });
  readonly #acceptedTokens = new LRUCache<string, true>({ max: 1000 });
  readonly #installations = new LRUCache<string, number>({ max: 1000, ttl: TOKEN_REUSE_MS });
  readonly #whereabouts = new LRUCache<string, Whereabouts>({ max: 1000, ttl: NAME_REUSE_MS });

  constructor(settings: Environment["github"], redactor: Redactor, patience: Patience) {
    this.apiUrl = (settings.apiUrl ?? "https://api.github.com").replace(/\/+$/, "");
    this.#settings = settings;
    this.#redactor = redactor;
    // Enterprise Server has no rate limits unless its administrator turns them on.
    this.patience = { spacesWrites: !this.apiUrl.endsWith("/api/v3"), ...patience };
    if (settings.token) this.#conceal(settings.token);
  }

  get isApp(): boolean {
    return this.#settings.app !== undefined;
  }

  /** For reading. `action` completes "Could not …", and `ask` may be run again. */
  call<T>(slug: string, action: string, ask: Ask<T>): Promise<T> {
    return this.#explained(action, () => this.#following(slug, ask, { deadline: this.#deadline() }));
  }

  /** As `call`, but it waits its turn behind other writes. No read ever waits there. */
  write<T>(slug: string, action: string, ask: Ask<T>): Promise<T> {
    return this.#explained(action, () =>
      this.#following(slug, ask, { deadline: this.#deadline(), writes: true }),
    );
  }

  async locate(slug: string): Promise<Whereabouts> {
    return (
      this.#whereabouts.get(slug) ??
      this.#explained(`look up ${slug}`, () => this.#lookUp(slug, this.#deadline()))
    );
  }

  /** As far as is known without asking. */
  presentName(slug: string): string {
    return this.#whereabouts.get(slug)?.slug ?? slug;
  }

  async gitToken(slug: string, access: "read" | "write"): Promise<string> {
    if (!this.isApp && this.#settings.token) return this.#settings.token;
    return this.#explained(`get a token for ${slug}`, async () => {
      const manner = { deadline: this.#deadline(), followsRedirects: true };
      // A token is narrowed by the present name. Without an answer, the last known one is tried.
      if (access === "write") await this.#lookUp(slug, manner.deadline).catch(() => {});
      // A read token spans the installation, since `init` fetches modules from its other repositories.
      const repositoryNames = access === "write" ? [repoOf(this.presentName(slug)).repo] : undefined;
      const narrowing = { permissions: { contents: access }, repositoryNames };
      const token = await this.#signedIn(slug, manner, (octokit) =>
        this.#installationToken(octokit, narrowing),
      );
      if (!this.#acceptedTokens.has(token)) await this.#awaitAcceptance(slug, token, manner);
      return token;
    });
  }

  /** The login that the App writes under. */
  appLogin(): Promise<string> {
    return this.#explained("identify the GitHub App", async () => {
      const { data } = await this.#appClient({ deadline: this.#deadline() }).rest.apps.getAuthenticated();
      return `${data?.slug}[bot]`;
    });
  }

  #deadline(): number {
    return Date.now() + this.patience.call;
  }

  async #explained<T>(action: string, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      const { message, transient, status } = explainFailure(error, action);
      throw new GitHubUnavailable(this.#redactor.scrub(message), transient, status);
    }
  }

  /** Following a redirect is not enough: filters and GraphQL queries name the repository too. */
  async #following<T>(slug: string, ask: Ask<T>, manner: Manner): Promise<T> {
    const attempt = (followsRedirects: boolean) =>
      this.#signedIn(slug, { ...manner, followsRedirects }, async (octokit) => {
        if (this.isApp) await this.#installationToken(octokit);
        return ask(octokit, repoOf(this.presentName(slug)));
      });
    return attempt(false).catch(async (error: unknown) => {
      if (statusOf(error) !== MOVED) throw error;
      await this.#lookUp(slug, manner.deadline);
      return attempt(true);
    });
  }

  async #lookUp(slug: string, deadline: number): Promise<Whereabouts> {
    const { data } = await this.#signedIn(slug, { deadline, followsRedirects: true }, (octokit) =>
      octokit.rest.repos.get(repoOf(slug)),
    );
    const found = { id: Number(data.id), slug: data.full_name };
    this.#whereabouts.set(slug, found);
    return found;
  }

  /** @octokit/auth-app makes an App's tokens, and asks again while GitHub does not know a new one yet. */
  async #signedIn<T>(slug: string, manner: Manner, work: (octokit: Octokit) => Promise<T>): Promise<T> {
    if (!this.isApp) return work(this.#client({ auth: this.#settings.token }, manner));
    const used = await this.#installation(slug, manner);
    try {
      return await work(this.#appClient(manner, used));
    } catch (error) {
      // The App may have been suspended or installed again, or the repository transferred.
      const status = statusOf(error);
      if (status !== 401 && status !== 404) throw error;
      this.#installations.delete(slug);
      const installation = await this.#installation(slug, manner);
      if (status === 404 && installation === used) throw error;
      this.#tokens.clear();
      return work(this.#appClient(manner, installation)).catch((again: unknown) => {
        throw statusOf(again) === 401 ? unknownToken() : again;
      });
    }
  }

  async #installation(slug: string, { deadline }: Manner): Promise<number> {
    const known = this.#installations.get(slug);
    if (known !== undefined) return known;
    const { apps } = this.#appClient({ deadline, followsRedirects: true }).rest;
    const found = await apps.getRepoInstallation(repoOf(slug)).catch(undefinedIfMissing);
    if (!found)
      throw new GitHubUnavailable(`The GitHub App is not installed on ${slug}. Install it there.`, false);
    this.#installations.set(slug, found.data.id);
    return found.data.id;
  }

  async #installationToken(octokit: Octokit, narrowing = {}): Promise<string> {
    const { token } = (await octokit.auth({ type: "installation", ...narrowing })) as { token: string };
    this.#conceal(token);
    return token;
  }

  /** Git and `init` do not ask again after a 401. Any other failure is no reason to keep the token from them. */
  async #awaitAcceptance(slug: string, token: string, manner: Manner): Promise<void> {
    const { repos } = this.#client({ auth: token }, manner, this.#installations.get(slug)).rest;
    await pRetry(() => repos.get(repoOf(slug)), {
      retries: NEW_TOKEN_RETRIES,
      minTimeout: this.patience.backoff,
      shouldRetry: (error) => statusOf(error) === 401,
    }).catch((error: unknown) => {
      if (statusOf(error) !== 401) return;
      this.#tokens.clear();
      throw unknownToken();
    });
    this.#acceptedTokens.set(token, true);
  }

  #conceal(token: string): void {
    // The second form is what git sends, in base64, which the redactor derives.
    this.#redactor.add([token, `x-access-token:${token}`]);
  }

  #appClient(manner: Manner, installationId?: number): Octokit {
    const { id: appId, privateKey } = this.#settings.app ?? {};
    const auth = { appId, privateKey, cache: this.#tokens, ...(installationId && { installationId }) };
    return this.#client({ authStrategy: createAppAuth, auth }, manner, installationId);
  }

  /** Each installation has a rate limit of its own. */
  #client(
    auth: Auth,
    { deadline, writes = false, followsRedirects = false }: Manner,
    installation?: number,
  ): Octokit {
    const transport = this.#transports.get(installation) ?? new Transport(this.patience);
    this.#transports.set(installation, transport);
    const octokit = new ThrottledOctokit({
      ...auth,
      baseUrl: this.apiUrl,
      userAgent: "tfchat",
      log: SILENT,
      request: { fetch: transport.fetchUntil(deadline, followsRedirects), log: SILENT },
      // The plugin would queue GraphQL reads among the writes. Limits that are met are the transport's part.
      throttle:
        writes && this.patience.spacesWrites
          ? {
              id: `${this.apiUrl} ${installation}`,
              onRateLimit: () => false,
              onSecondaryRateLimit: () => false,
            }
          : { enabled: false },
    });
    octokit.hook.before("request", ({ headers }) => {
      headers["x-github-api-version"] = API_VERSION;
    });
    return octokit;
  }
}

/** GitHub has just accepted the App's key, so no setting is wrong. */
function unknownToken(): GitHubUnavailable {
  return new GitHubUnavailable(
    "GitHub does not yet accept the token that it gave the App. Try again shortly.",
    true,
  );
}

function repoOf(slug: string): Repo {
  const [owner = "", repo = ""] = slug.split("/");
  return { owner, repo };
}
