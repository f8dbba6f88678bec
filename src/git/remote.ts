import { unescape } from "node:querystring";
import { GitPluginError, simpleGit } from "simple-git";
import { messageOf, Refusal } from "../support/errors.ts";
import { Redactor } from "../support/redact.ts";
import { despiteCollection } from "./collection-race.ts";
import {
  basicAuthSetting,
  settingsEnv,
  tokenSetting,
  type GitCredentials,
  type Setting,
} from "./credentials.ts";
import { MIRROR_SETTINGS } from "./local.ts";
import { ANONYMOUS_PROTOCOLS, isListed, isSameRepository, needsNoIdentity, splitLogin } from "./urls.ts";

export class RemoteUnreachable extends Refusal {
  override name = "RemoteUnreachable";
}

/** The remote answered, but will not hand out a commit. */
export class NoSuchCommit extends RemoteUnreachable {}

interface Login {
  origin: string;
  user: string;
  password: string;
}

export interface RemoteOptions {
  /** The bare repository. */
  dir: string;
  url: string;
  /** Default: the remote's HEAD. */
  defaultBranch?: string;
  /** The bot's environment; git gets only what it needs to reach a remote. */
  env: Record<string, string>;
  credentials?: (access: "read" | "write", url: string) => Promise<GitCredentials | undefined>;
  /** Where else the operator lets a branch send the worker's access. */
  trustedUrls?: string[];
  /** Nothing of the worker's is used: no credential, key, git configuration or local path. */
  anonymous?: boolean;
  /** For a URL that has none of its own. */
  login?: Login;
  /** How long the remote may stay silent. */
  timeoutSeconds?: number;
}

export interface Listing {
  defaultBranch: string;
  base: string;
  /** Commits by branch name. */
  branches: Map<string, string>;
  /** Commits by full ref name. */
  refs: Map<string, string>;
}

/** What a clone would get. */
export interface Refs {
  defaultBranch?: string;
  /** Each branch and tag by its full name, with its commit or tag object. */
  targets: [ref: string, object: string][];
}

const CLONED_REF = /^refs\/(heads|tags)\/[^^]+$/;
const PASSED_ON =
  /^(PATH|HOME|USER|LOGNAME|TMPDIR|XDG_CONFIG_HOME|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|CURL_CA_BUNDLE|(HTTPS?|ALL|NO)_PROXY|GIT_(ASKPASS|EXEC_PATH|SSH\w*|SSL_\w+|PROXY_\w+|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)))$/i;
const PASSED_ON_ANONYMOUSLY =
  /^(PATH|TMPDIR|SSL_CERT_(FILE|DIR)|CURL_CA_BUNDLE|(HTTPS?|ALL|NO)_PROXY|GIT_(EXEC_PATH|SSL_CA\w+))$/i;
const UNTRUSTED =
  "The default branch does not use this URL, so it gets none of the worker's credentials, keys or files. An operator can list it under trusted_urls in tfchat.yml.";
const SILENCE_SECONDS = 30;
const LONGEST_CALL_MS = 15 * 60_000;
const NO_SUCH_COMMIT = /not our ref|unadvertised object|couldn't find remote ref|no such remote ref/;
const PROGRESS =
  /^(remote: )?(\w+ing (objects|deltas)|Total \d|Delta compression|fetch: |Fetching reference|Downloading LFS)/i;

/** Every call that leaves the machine. The operator's git configuration applies: helpers, proxies, ssh. */
export class Remote {
  /** Without credentials, so safe to show. */
  readonly url: string;
  lastAnswer: { askedAt: number; refs: Refs } | undefined;
  readonly #options: RemoteOptions;
  readonly #login: Login | undefined;

  constructor(options: RemoteOptions) {
    this.#options = options;
    const { url, user, password } = splitLogin(options.url);
    this.url = url;
    if (/^https?:/i.test(this.url) && !URL.canParse(this.url)) {
      throw new Refusal("The repository's url is not valid. Write a / in its password as %2F.");
    }
    this.#login =
      user === undefined
        ? options.login
        : { origin: new URL(url).origin, user: unescape(user), password: unescape(password) };
  }

  /** Whether the URL is this repository's own, or one that the operator lists. */
  vouchesFor(url: string): boolean {
    return isSameRepository(url, this.url) || isListed(url, this.#options.trustedUrls ?? []);
  }

  /** How to reach a URL that the repository's files name. */
  other(url: string, trusted: boolean): Omit<RemoteOptions, "dir"> {
    const { env, credentials, timeoutSeconds } = this.#options;
    if (!trusted) {
      if (needsNoIdentity(url)) return { url, env, timeoutSeconds, anonymous: true };
      throw new Refusal(`Its URL is ${url}. ${UNTRUSTED}`);
    }
    const isElsewhere = /^https?:/i.test(url) && !splitLogin(url).url.startsWith(`${this.#login?.origin}/`);
    return { url, env, timeoutSeconds, credentials, login: isElsewhere ? undefined : this.#login };
  }

  /** One answer from the remote, so that all heads are from the same moment. */
  async list(o: { pulls: boolean } = { pulls: false }): Promise<Listing> {
    const configured = this.#options.defaultBranch;
    const { refs, branches, found } = await this.#ask(o);
    if (branches.size === 0) throw new Refusal(`${this.url} has no branches yet. Push one first.`);
    if (found) return { defaultBranch: found.name, base: found.commit, branches, refs };
    throw new Refusal(
      configured
        ? `${this.url} has no branch ${configured}. Correct default_branch in tfchat.yml.`
        : `${this.url} does not say which branch is its default. Set default_branch in tfchat.yml.`,
    );
  }

  async refs(): Promise<Refs> {
    return (await this.#ask({ pulls: false })).cloned;
  }

  async fetch(refspecs: string[]): Promise<void> {
    // Progress output tells a long download from a dead one.
    const flags = ["--progress", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-gc"];
    const args = ["fetch", ...flags, "--no-recurse-submodules", "--", this.url, ...refspecs];
    await despiteCollection(() => this.#call("read", args));
  }

  /** Downloads the contents of a commit's LFS pointers. */
  async fetchLfs(commit: string, o: { isEndpoint: boolean }): Promise<void> {
    const settings: Setting[] = [
      ["remote.origin.url", this.url],
      // Relative, so that it also holds for a local repository that git-lfs copies from.
      ["lfs.storage", "lfs"],
      ["lfs.forceprogress", "true"],
      ["lfs.fetchrecentalways", "false"],
      ["lfs.transfer.maxretries", "2"],
    ];
    if (o.isEndpoint) settings.push(["lfs.url", this.url]);
    await this.#call("read", ["lfs", "fetch", "--include=", "--exclude=", "origin", commit], settings).catch(
      (error: Error) => {
        if (!error.message.includes("'lfs' is not a git command")) throw error;
        throw new Refusal("This worker has no git-lfs. Install it on the bot's PATH.");
      },
    );
  }

  /**
   * Only while the branch is at the commit's parent. A plain push would also undo a reset or a deletion.
   * Without `parent`, only while there is no such branch.
   */
  async push(commit: string, branch: string, parent = ""): Promise<void> {
    const ref = `refs/heads/${branch}`;
    const flags = ["--progress", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"];
    await this.#call("write", [
      "push",
      ...flags,
      `--force-with-lease=${ref}:${parent}`,
      "--",
      this.url,
      `${commit}:${ref}`,
    ]);
  }

  async #ask(o: { pulls: boolean }) {
    const askedAt = Date.now();
    const configured = this.#options.defaultBranch;
    const scope = configured && !o.pulls ? ["--heads", "--tags"] : ["--symref"];
    const output = await this.#call("read", ["ls-remote", ...scope, "--", this.url]);
    const refs = new Map<string, string>();
    const branches = new Map<string, string>();
    for (const [, commit = "", ref = ""] of output.matchAll(/^([0-9a-f]+)\t([^\n]+)/gm)) {
      refs.set(ref, commit);
      if (ref.startsWith("refs/heads/")) branches.set(ref.slice("refs/heads/".length), commit);
    }
    const wanted = configured ?? /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(output)?.[1];
    const found = wanted === undefined ? undefined : findBranch(branches, wanted);
    const cloned = { defaultBranch: found?.name, targets: [...refs].filter(([ref]) => CLONED_REF.test(ref)) };
    if (askedAt >= (this.lastAnswer?.askedAt ?? 0)) this.lastAnswer = { askedAt, refs: cloned };
    return { refs, branches, found, cloned };
  }

  async #call(access: "read" | "write", args: string[], settings: Setting[] = []): Promise<string> {
    const seconds = this.#options.timeoutSeconds ?? SILENCE_SECONDS;
    const redactor = new Redactor().add([this.#login?.user, this.#login?.password]);
    try {
      const env = this.#env([...settings, ...(await this.#authentication(access, redactor))], seconds);
      const git = simpleGit({
        baseDir: this.#options.dir,
        allowEnvironment: Object.keys(env),
        allowConfig: ["*"],
        timeout: { block: seconds * 1000 },
        abort: AbortSignal.timeout(LONGEST_CALL_MS),
        // Left alone, simple-git takes a silent or killed git for a success.
        errors: (error, { exitCode, stdErr }) => {
          if (error instanceof GitPluginError) return error;
          return exitCode === 0 ? undefined : Buffer.concat([...stdErr, Buffer.from("\n")]);
        },
      });
      return await git.env(env).raw(args);
    } catch (error) {
      const timedOut = error instanceof GitPluginError && ["timeout", "abort"].includes(error.plugin ?? "");
      const reason = timedOut
        ? "it did not answer in time"
        : redactor.scrub(withoutProgress(messageOf(error)));
      const message = `Could not ${access === "read" ? "read from" : "push to"} ${this.url}: ${reason}${this.#options.anonymous ? `\n${UNTRUSTED}` : ""}`;
      throw NO_SUCH_COMMIT.test(reason) ? new NoSuchCommit(message) : new RemoteUnreachable(message);
    }
  }

  async #authentication(access: "read" | "write", redactor: Redactor): Promise<Setting[]> {
    const login = this.#login;
    if (login?.password) return [basicAuthSetting(login.origin, login.user, login.password)];
    const credentials = await this.#options.credentials?.(access, this.url);
    redactor.add([credentials?.token]);
    if (credentials) return [tokenSetting(credentials)];
    if (!login) return [];
    // A lone name is either a user whose password the operator's helper knows, or a token.
    return [
      [`credential.${login.origin}.username`, login.user],
      [`credential.${login.origin}.helper`, "!echo password= #"],
    ];
  }

  #env(settings: Setting[], seconds: number): Record<string, string> {
    const { dir, anonymous } = this.#options;
    const passedOn = anonymous ? PASSED_ON_ANONYMOUSLY : PASSED_ON;
    const env = Object.fromEntries(Object.entries(this.#options.env).filter(([name]) => passedOn.test(name)));
    return {
      ...env,
      ...settingsEnv([...MIRROR_SETTINGS, ...settings], Number(env.GIT_CONFIG_COUNT ?? 0)),
      // Without a HOME, curl would look up the user's, and read its .netrc.
      ...(anonymous && {
        HOME: dir,
        GIT_CONFIG_NOSYSTEM: "1",
        GIT_ALLOW_PROTOCOL: ANONYMOUS_PROTOCOLS.join(":"),
      }),
      LC_ALL: "C",
      GIT_DIR: dir,
      GIT_TERMINAL_PROMPT: "0",
      // The time-out stops git but not its HTTP helper, which has to give up by itself.
      GIT_HTTP_LOW_SPEED_LIMIT: "1",
      GIT_HTTP_LOW_SPEED_TIME: String(Math.ceil(seconds) + 1),
    };
  }
}

/** The exact name, or else one that looks the same: macOS and Slack compose characters differently. */
export function findBranch(
  branches: Map<string, string>,
  typed: string,
): { name: string; commit: string } | undefined {
  const name = branches.has(typed)
    ? typed
    : [...branches.keys()].find((candidate) => candidate.normalize() === typed.normalize());
  const commit = name === undefined ? undefined : branches.get(name);
  return name === undefined || commit === undefined ? undefined : { name, commit };
}

function withoutProgress(output: string): string {
  const lines = output.split(/[\r\n]+/).filter((line) => line.trim() && !PROGRESS.test(line));
  return lines.join("\n") || "git stopped without saying why";
}
