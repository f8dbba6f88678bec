import { rm } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import type { RepoConfig } from "../config/schema.ts";
import { credentialEnv, type GitCredentials } from "../git/credentials.ts";
import { Mirror, type Heads } from "../git/mirror.ts";
import type { GitHub } from "../github/github.ts";
import type { Source } from "../runs/run.ts";
import { Refusal } from "../support/errors.ts";
import { hashOf, sha256 } from "../support/hash.ts";
import { discoverRoots, type Layout, type RootDefinition } from "../discovery/layout.ts";

const FRESH_MS = 5000;
const NAMED_CONFLICTS = 30;

export class CommitGone extends Refusal {}

/** A fork's branch may have any name, so its runs go by one that no branch can have. */
export function forkBranch(pull: number): string {
  return `fork:${pull}`;
}

/** A worker's mirrors, and the merged code that it has read from them. */
export class Repositories {
  readonly #options: { dataDir: string; botEnv: Record<string, string>; github: GitHub | undefined };
  readonly #mirrors = new Map<string, Mirror>();
  readonly #layouts = new LRUCache<string, Layout>({ max: 16, ttl: 300_000 });
  readonly #bases = new LRUCache<string, string>({ max: 100, ttl: FRESH_MS });

  constructor(options: { dataDir: string; botEnv: Record<string, string>; github: GitHub | undefined }) {
    this.#options = options;
  }

  mirror(repo: RepoConfig): Mirror {
    const key = hashOf([repo.id, repo.url, repo.default_branch, repo.trusted_urls, repo.github]);
    const mirror = this.#mirrors.get(key) ?? this.#mirrorAt(this.#dirOf(repo.id), repo);
    this.#mirrors.set(key, mirror);
    return mirror;
  }

  /** Of what this worker has fetched for a repository, which may have left tfchat.yml. */
  firstCommitsOf(id: string): Promise<string[]> {
    const dir = this.#dirOf(id);
    return new Mirror({ dir, url: dir, env: this.#options.botEnv }).firstCommits();
  }

  /** Through a mirror that is thrown away, since it is not yet known which repository this is. */
  async firstCommitsAt(repo: RepoConfig): Promise<string[]> {
    const scratch = join(this.#options.dataDir, "unidentified");
    await rm(scratch, { recursive: true, force: true });
    try {
      const mirror = this.#mirrorAt(join(scratch, "mirror.git"), repo);
      return await mirror.firstCommits((await mirror.fetch()).base);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }

  /** Credentials for `init`, which may fetch modules from other private repositories. */
  async moduleEnv(
    repo: RepoConfig,
    { kind, modules }: RootDefinition,
  ): Promise<Record<string, string> | undefined> {
    if (kind !== "terragrunt" && modules.length === 0) return undefined;
    const credentials = await this.#credentials(repo, "read");
    return credentials && credentialEnv(credentials);
  }

  /** Both heads of a run, as the remote has them now. */
  heads(repo: RepoConfig, { branch, defaultBranch, pull }: Source): Promise<Heads> {
    if (pull?.fork) return this.mirror(repo).fetch({ pull: pull.number });
    return this.mirror(repo).fetch(branch === defaultBranch ? undefined : { branch });
  }

  /** Good enough to plan on, and spares the remote a fetch for each root. An apply always asks again. */
  async recentBase(repo: RepoConfig, source: Source): Promise<string> {
    if (Date.now() - source.fetchedAt < FRESH_MS) return source.base;
    const cacheKey = keyOf(repo, source.fetchedAt);
    const cached = this.#bases.get(cacheKey);
    if (cached) return cached;
    const { base } = await this.mirror(repo).fetch();
    this.#bases.set(cacheKey, base);
    return base;
  }

  /** The roots of `head` merged onto `base`. */
  async layout(repo: RepoConfig, base: string, head = base): Promise<Layout> {
    const cacheKey = keyOf(repo, base, head);
    const cached = this.#layouts.get(cacheKey);
    if (cached) return cached;

    const mirror = this.mirror(repo);
    if (!(await mirror.ensure([base, head])))
      throw new CommitGone("The remote no longer has the commit that this run is for.");
    const merged = base === head ? { commit: base } : await mirror.merge(base, head);
    if ("conflicts" in merged) throw new Refusal(describeConflicts(merged.conflicts));
    const layout = await discoverRoots(await mirror.tree(merged.commit, base), repo);
    this.#layouts.set(cacheKey, layout);
    return layout;
  }

  /** As `layout`, but tries again to fetch what could not be had, if the root at `dir` may need it. */
  async layoutFor(dir: string, repo: RepoConfig, base: string, head: string): Promise<Layout> {
    const cacheKey = keyOf(repo, base, head);
    const { incomplete, roots, tree } = this.#layouts.get(cacheKey) ?? {};
    const root = incomplete ? roots?.find((found) => found.dir === dir) : undefined;
    if (root?.error || root?.downloads?.needed.some((path) => tree?.unavailable.has(path)))
      this.#layouts.delete(cacheKey);
    return this.layout(repo, base, head);
  }

  #dirOf(id: string): string {
    return join(this.#options.dataDir, "mirrors", `${sha256(id).slice(0, 16)}.git`);
  }

  #mirrorAt(dir: string, repo: RepoConfig): Mirror {
    return new Mirror({
      dir,
      url: repo.url,
      defaultBranch: repo.default_branch,
      env: this.#options.botEnv,
      trustedUrls: repo.trusted_urls,
      // The operator's insteadOf may turn a submodule's URL into one on the repository's own host.
      credentials: async (access, url) =>
        (await this.#credentials(repo, access, url)) ?? this.#credentials(repo, access),
    });
  }

  async #credentials(
    repo: RepoConfig,
    access: "read" | "write",
    url = repo.url,
  ): Promise<GitCredentials | undefined> {
    const { github } = this.#options;
    const slug = github?.slugOf(repo);
    return slug ? github?.gitCredentials(slug, url, access) : undefined;
  }
}

/** A repository may have hundreds of rules, and each root of a run asks several times. */
const digests = new WeakMap<RepoConfig, string>();

function keyOf(repo: RepoConfig, ...more: (string | number)[]): string {
  if (!digests.has(repo)) digests.set(repo, hashOf(repo));
  return [digests.get(repo), ...more].join();
}

function describeConflicts(files: string[]): string {
  const more = files.length > NAMED_CONFLICTS ? ` and ${files.length - NAMED_CONFLICTS} more` : "";
  return `The branch conflicts with the default branch in ${files.slice(0, NAMED_CONFLICTS).join(", ")}${more}. Merge or rebase it, resolve the conflict, push, and plan again.`;
}
