import type { Octokit } from "@octokit/rest";
import pRetry from "p-retry";
import type { Environment } from "../config/environment.ts";
import { githubRepositoryIn, webOriginOf } from "../config/github-url.ts";
import type { RepoConfig } from "../config/schema.ts";
import type { GitCredentials } from "../git/credentials.ts";
import type { Redactor } from "../support/redact.ts";
import type { OwnContext } from "./checks.ts";
import { Connection, type Repo } from "./connection.ts";
import { OwnComments } from "./own-comments.ts";
import { pullRequestSchema, type PullRequest } from "./pull-request.ts";
import { PATIENCE, type Patience } from "./transport.ts";
import { GitHubUnavailable, statusOf } from "./unavailable.ts";

export type { PullRequest } from "./pull-request.ts";
export { GitHubUnavailable } from "./unavailable.ts";

export interface CommitStatus {
  context: OwnContext;
  state: "pending" | "success" | "failure" | "error";
  description: string;
  url?: string;
}

const LONGEST_DESCRIPTION = 140;
const LAG_RETRIES = 2;
/** Another merge came between, which says nothing against this one. */
const MERGE_RACE = /Base branch was modified|Merge already in progress/i;

/** `slug` is owner/name throughout. Every failure is a GitHubUnavailable. */
export class GitHub {
  readonly connection: Connection;
  /** Where this GitHub serves git, such as https://github.com. */
  readonly origin: string;
  readonly #redactor: Redactor;
  readonly #comments: OwnComments;

  static from(
    settings: Environment["github"],
    redactor: Redactor,
    patience: Partial<Patience> = {},
  ): GitHub | undefined {
    if (!settings.token && !settings.app) return undefined;
    return new GitHub(new Connection(settings, redactor, { ...PATIENCE, ...patience }), redactor);
  }

  private constructor(connection: Connection, redactor: Redactor) {
    this.connection = connection;
    this.#redactor = redactor;
    this.#comments = new OwnComments(connection);
    this.origin = webOriginOf(connection.apiUrl);
  }

  /** Undefined for a repository that is not on GitHub. */
  slugOf({ github, url }: Pick<RepoConfig, "github" | "url">): string | undefined {
    return github ?? githubRepositoryIn(url, this.connection.apiUrl);
  }

  /** Only an App's tokens can be narrowed: a plain token is the same, and may write, whatever `access` says. */
  get hasReadOnlyTokens(): boolean {
    return this.connection.isApp;
  }

  async gitCredentials(
    slug: string,
    url: string,
    access: "read" | "write",
  ): Promise<GitCredentials | undefined> {
    if (!URL.canParse(url) || new URL(url).origin !== this.origin) return undefined;
    return { origin: this.origin, token: await this.connection.gitToken(slug, access) };
  }

  pull(slug: string, number: number): Promise<PullRequest> {
    return this.connection.call(slug, `read ${slug}#${number}`, async (octokit, repo) => {
      const { data } = await this.#despiteLag(404, () =>
        octokit.rest.pulls.get({ ...repo, pull_number: number }),
      );
      return pullRequestSchema.parse(data);
    });
  }

  /** Of several, the one into the default branch. */
  openPullFor(slug: string, branch: string, defaultBranch?: string): Promise<PullRequest | undefined> {
    return this.connection.call(slug, `find the pull request of ${branch}`, async (octokit, repo) => {
      const pulls = await pullsOf(octokit, repo, branch, "open");
      const pull =
        pulls.find(({ base }) => base.ref === (defaultBranch ?? base.repo.default_branch)) ?? pulls[0];
      return pull && pullRequestSchema.parse(pull);
    });
  }

  /** Returns the branch's open pull request if it has one, so this may be repeated. */
  async openPull(
    slug: string,
    { branch, base, title, body }: { branch: string; base: string; title: string; body: string },
  ): Promise<PullRequest> {
    const open = await this.openPullFor(slug, branch, base);
    if (open) return open;
    const words = { title: this.#redactor.scrub(title), body: this.#redactor.scrub(body) };
    try {
      return await this.connection.write(slug, `open a pull request for ${branch}`, async (octokit, repo) =>
        pullRequestSchema.parse(
          (await octokit.rest.pulls.create({ ...repo, head: branch, base, ...words })).data,
        ),
      );
    } catch (error) {
      // Its answer may have been lost, or another worker may have been quicker.
      const made = await this.openPullFor(slug, branch, base).catch(() => undefined);
      if (!made) throw error;
      return made;
    }
  }

  /** Branch names are reused, so only a pull request that held one of `heads` counts. */
  hasMerged(slug: string, branch: string, heads: string[], defaultBranch?: string): Promise<boolean> {
    return this.connection.call(slug, `find out whether ${branch} was merged`, async (octokit, repo) => {
      for (const { number, head, base, merged_at } of await pullsOf(octokit, repo, branch, "closed")) {
        if (!merged_at || base.ref !== (defaultBranch ?? base.repo.default_branch)) continue;
        if (heads.includes(head.sha)) return true;
        const query = { ...repo, pull_number: number, per_page: 100 };
        const commits = await octokit.paginate(octokit.rest.pulls.listCommits, query);
        if (commits.some(({ sha }) => heads.includes(sha))) return true;
      }
      return false;
    });
  }

  /** The logins behind the commits that `head` adds to `base`, oldest first. Fails if GitHub lacks either. */
  commitAuthors(slug: string, { base, head }: { base: string; head: string }): Promise<string[]> {
    return this.connection.call(slug, "find out who wrote the branch's commits", async (octokit, repo) => {
      // A pull request's own list stops at 250, and leaves out the branch that it is stacked on.
      const commits = await commitsBetween(octokit, repo, `${base}...${head}`);
      return [...new Set(commits.flatMap(({ author }) => author?.login ?? []))];
    });
  }

  upsertComment(slug: string, number: number, body: string): Promise<void> {
    return this.#comments.upsert(slug, number, this.#redactor.scrub(body));
  }

  async setStatus(
    slug: string,
    sha: string,
    { context, state, description, url }: CommitStatus,
  ): Promise<void> {
    // GitHub refuses a description with characters beyond the basic plane, emoji among them.
    const text = this.#redactor.scrub(description).replaceAll(/[\u{10000}-\u{10ffff}]/gu, "\ufffd");
    const fitted = text.length > LONGEST_DESCRIPTION ? `${text.slice(0, LONGEST_DESCRIPTION - 1)}…` : text;
    await this.connection.write(slug, `set the ${context} status`, (octokit, repo) =>
      octokit.rest.repos.createCommitStatus({
        ...repo,
        sha,
        context,
        state,
        description: fitted,
        target_url: url,
      }),
    );
  }

  /** Merges only while `sha` is the head. It is no failure if that head has been merged already. */
  async merge(slug: string, number: number, sha: string, method: RepoConfig["merge_method"]): Promise<void> {
    try {
      await this.#despiteLag(405, () =>
        this.connection.write(slug, `merge ${slug}#${number}`, (octokit, repo) =>
          octokit.rest.pulls.merge({ ...repo, pull_number: number, sha, merge_method: method }),
        ),
      );
    } catch (error) {
      const pull = await this.pull(slug, number).catch(() => undefined);
      if (pull?.state === "merged" && pull.head === sha) return;
      const isRace = error instanceof GitHubUnavailable && MERGE_RACE.test(error.message);
      throw isRace ? new GitHubUnavailable(error.message, true) : error;
    }
  }

  /** For a moment, GitHub may not know of a new pull request, of a new status or of a move of the base. */
  #despiteLag<T>(status: number, work: () => Promise<T>): Promise<T> {
    const minTimeout = this.connection.patience.backoff;
    return pRetry(work, {
      retries: LAG_RETRIES,
      minTimeout,
      shouldRetry: (error) => statusOf(error) === status,
    });
  }
}

export async function commitsBetween(octokit: Octokit, repo: Repo, basehead: string) {
  const commits = [];
  for (let page = 1; ; page++) {
    const query = { ...repo, basehead, per_page: 100, page };
    const { data } = await octokit.rest.repos.compareCommitsWithBasehead(query);
    commits.push(...data.commits);
    if (data.commits.length === 0 || commits.length >= data.total_commits) return commits;
  }
}

async function pullsOf(octokit: Octokit, repo: Repo, branch: string, state: "open" | "closed") {
  const query = { ...repo, state, head: `${repo.owner}:${branch}`, per_page: 100 };
  const pulls = await octokit.paginate(octokit.rest.pulls.list, query);
  // GitHub ignores a filter that it does not understand, and an owner may have a fork of its own.
  return pulls.filter(({ head, base }) => head.ref === branch && head.repo?.id === base.repo.id);
}
