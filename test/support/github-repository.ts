import { createHash } from "node:crypto";
import type { components } from "@octokit/openapi-types";
import type { Repository } from "./repository.ts";

export type Schemas = components["schemas"];
export type MergeMethod = "merge" | "squash" | "rebase";

export interface Pull {
  number: number;
  branch: string;
  base: string;
  title: string;
  author: string;
  /** With a git repository, it follows the branch while the pull request is open. */
  head: string;
  /** What a read that lags behind a push still shows. */
  previousHead?: string;
  /** Those before the head; read from git when there is a repository. */
  commits: string[];
  state: "open" | "closed" | "merged";
  draft: boolean;
  fork: boolean | "deleted";
  /** Forces `mergeable_state`, which is otherwise worked out. */
  mergeState?: string;
  /** How many more reads answer `mergeable: null`. */
  computing: number;
  openThreads: number;
  reviews: { login: string; state: string; commit: string }[];
}

export interface MergeGroup {
  ref: string;
  head: string;
  parent: string;
  base: string;
}

export interface Status {
  sha: string;
  context: string;
  state: string;
  description?: string;
  url?: string;
}

export interface CheckRun {
  sha: string;
  name: string;
  conclusion?: Schemas["check-run"]["conclusion"];
  /** The ID of the Actions workflow that made it. */
  workflow?: number;
  /** Each start of a workflow has a check suite of its own, which its re-runs share. By default a new one. */
  suite?: number;
  app?: number;
}

/** What GitHub knows of one repository. Tests arrange it and read it directly. */
export class HostedRepository {
  readonly id: number;
  slug: string;
  /** GitHub redirects from these. */
  readonly formerSlugs: string[] = [];
  /** By pull request, the head of its merge group. */
  readonly queued = new Map<number, string>();
  readonly mergeMethods = new Set<MergeMethod>(["merge", "squash", "rebase"]);
  readonly git: Repository | undefined;
  readonly defaultBranch: string;
  appInstalled = true;
  /** Everyone else may only read. */
  readonly writers = new Set(["author", "reviewer", "maintainer"]);
  /** Of the default branch; set by a ruleset, or else by classic branch protection. */
  readonly protection = { checks: [] as string[], approvals: 0, resolvedThreads: false, ruleset: false };
  readonly comments: { id: number; pull: number; login: string; body: string }[] = [];
  /** Logins by commit. GitHub knows no account for any other. */
  readonly commitAuthors = new Map<string, string>();
  /** Oldest first. */
  readonly statuses: Status[] = [];
  /** Without a conclusion, a run is in progress. */
  readonly checkRuns: CheckRun[] = [];
  readonly merges: { pull: number; sha: string; method: MergeMethod }[] = [];
  readonly #pulls: Pull[] = [];

  constructor(id: number, slug: string, git?: Repository) {
    this.id = id;
    this.slug = slug;
    this.git = git;
    this.defaultBranch = git?.defaultBranch ?? "main";
  }

  get pulls(): Pull[] {
    for (const pull of this.#pulls) this.#follow(pull);
    return this.#pulls;
  }

  openPull(branch: string, overrides: Partial<Pull> = {}): Pull {
    const number = overrides.number ?? this.#pulls.length + 1;
    const pull: Pull = {
      number,
      branch,
      base: this.defaultBranch,
      title: `Change ${branch}`,
      author: "author",
      head: createHash("sha1").update(`${this.slug}#${number}`).digest("hex"),
      commits: [],
      state: "open",
      draft: false,
      fork: false,
      computing: 0,
      openThreads: 0,
      reviews: [],
      ...overrides,
    };
    // A symbolic ref follows pushes that the API never hears of.
    this.git?.git("symbolic-ref", `refs/pull/${number}/head`, `refs/heads/${branch}`);
    this.#follow(pull);
    pull.previousHead = undefined;
    this.#pulls.push(pull);
    return pull;
  }

  review(pull: Pull, login = "reviewer", state = "APPROVED"): void {
    this.#follow(pull);
    pull.reviews.push({ login, state, commit: pull.head });
  }

  closePull(pull: Pull): void {
    this.#follow(pull);
    this.#end(pull, "closed");
  }

  mergePull(pull: Pull, method: MergeMethod = "merge"): void {
    this.#follow(pull);
    this.git?.[method](pull.branch, pull.base);
    this.#end(pull, "merged");
    this.merges.push({ pull: pull.number, sha: pull.head, method });
  }

  /** Also stands for a transfer, if the owner differs. */
  rename(slug: string): void {
    this.formerSlugs.push(this.slug);
    this.slug = slug;
  }

  /** Makes the merge queue's branch for a pull request, on top of the group ahead of it. */
  enqueue(pull: Pull, ahead?: MergeGroup): MergeGroup {
    const git = this.git!;
    const parent = ahead?.head ?? git.head(pull.base);
    const tree = git.git("merge-tree", "--write-tree", parent, pull.head);
    const head = git.git("commit-tree", tree, "-p", parent, "-m", pull.title);
    const ref = `refs/heads/gh-readonly-queue/${pull.base}/pr-${pull.number}-${parent}`;
    git.git("update-ref", ref, head);
    this.queued.set(pull.number, head);
    return { ref, head, parent, base: pull.base };
  }

  status(sha: string, context: string): Status | undefined {
    return this.statuses.findLast((status) => status.sha === sha && status.context === context);
  }

  mergeState(pull: Pull): string {
    if (pull.mergeState) return pull.mergeState;
    if (this.#conflicts(pull)) return "dirty";
    if (pull.draft) return "draft";
    const { checks, resolvedThreads } = this.protection;
    const isBlocked =
      checks.some((name) => !this.#passed(pull.head, name)) ||
      this.lacksReviews(pull) ||
      (resolvedThreads && pull.openThreads > 0);
    return isBlocked && pull.base === this.defaultBranch ? "blocked" : "clean";
  }

  lacksReviews(pull: Pull): boolean {
    const verdicts = pull.reviews.filter(
      ({ login, state }) => this.writers.has(login) && state !== "COMMENTED",
    );
    const last = [...new Map(verdicts.map(({ login, state }) => [login, state])).values()];
    return last.filter((state) => state === "APPROVED").length < this.protection.approvals;
  }

  #passed(sha: string, name: string): boolean {
    const run = this.checkRuns.findLast((one) => one.sha === sha && one.name === name);
    return (this.status(sha, name)?.state ?? run?.conclusion) === "success";
  }

  #conflicts(pull: Pull): boolean {
    try {
      this.git?.git("merge-tree", "--write-tree", `refs/heads/${pull.base}`, pull.head);
      return false;
    } catch {
      return true;
    }
  }

  #follow(pull: Pull): void {
    if (!this.git || pull.state !== "open") return;
    const head = this.git.git("for-each-ref", "--format=%(objectname)", `refs/heads/${pull.branch}`);
    if (head === "") return this.#end(pull, "closed");
    if (head === pull.head) return;
    pull.previousHead = pull.head;
    pull.head = head;
    pull.commits = this.git
      .git("rev-list", "--reverse", head, `^refs/heads/${pull.base}`)
      .split("\n")
      .slice(0, -1);
  }

  #end(pull: Pull, state: "closed" | "merged"): void {
    pull.state = state;
    this.git?.git("update-ref", "--no-deref", `refs/pull/${pull.number}/head`, pull.head);
  }
}
