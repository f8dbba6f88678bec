import { pullWebhook, type Webhook } from "../support/github-payloads.ts";
import type { HostedRepository, Pull } from "../support/github-repository.ts";
import type { Repository } from "../support/repository.ts";
import { DEFAULT_BRANCH, merged, type Code, type PullRequest, type Push } from "./records.ts";

/** Pushes, pull requests and merges, and a log of the code that each left on the remote. */
export class Remote {
  readonly pushes: Push[] = [];
  readonly #repository: Repository;
  readonly hosted: HostedRepository;

  constructor(repository: Repository, hosted: HostedRepository) {
    this.#repository = repository;
    this.hosted = hosted;
  }

  get url() {
    return this.#repository.url;
  }

  /** Returns the branch's new stamp. */
  push(roots: string[], branch: string, { force = false } = {}) {
    const stamp = `${branch}.${this.#pushesOf(branch).length / roots.length + 1}`;
    const files = Object.fromEntries(roots.map((root) => [`${root}/${branch}.stamp`, stamp]));
    const commit = force ? this.#repository.forcePush(branch, files) : this.#repository.commit(branch, files);
    for (const root of roots) this.pushes.push({ at: Date.now(), branch, commit, root, code: [stamp] });
    return stamp;
  }

  head(branch: string) {
    return this.#pushesOf(branch).at(-1)!.commit;
  }

  merge(roots: string[], branch: string, how: "merge" | "squash", pull?: Pull) {
    if (pull) this.hosted.mergePull(pull, how);
    const commit = pull ? this.#repository.head() : this.#repository[how](branch);
    for (const root of roots) {
      const code = merged(this.#latest(root, DEFAULT_BRANCH), this.#latest(root, branch));
      this.pushes.push({ at: Date.now(), branch: DEFAULT_BRANCH, commit, root, code });
    }
  }

  webhook(pull: Pull, action: string): Webhook {
    return pullWebhook(this.hosted, pull, action);
  }

  /** The root's code in `head` merged onto `base`, as a card abbreviates them. */
  codeOf(root: string, head: string, base: string): Code {
    const upTo = (commit: string) =>
      this.pushes.slice(0, this.pushes.findLastIndex((push) => push.commit.startsWith(commit)) + 1);
    const pushed = this.pushes.find((push) => push.root === root && push.commit.startsWith(head));
    return merged(this.#latest(root, DEFAULT_BRANCH, upTo(base)), pushed?.code ?? []);
  }

  get pullRequests(): PullRequest[] {
    const { pulls, statuses, comments } = this.hosted;
    return pulls.map(({ branch, head, number }) => {
      const commits = new Set(this.#pushesOf(branch).map(({ commit }) => commit));
      return {
        branch,
        head,
        statuses: statuses
          .filter(({ sha, context }) => context === "tfchat/apply" && commits.has(sha))
          .map(({ sha, state }) => ({ commit: sha, state })),
        comments: comments.filter(({ pull }) => pull === number).length,
      };
    });
  }

  #pushesOf(branch: string) {
    return this.pushes.filter((push) => push.branch === branch);
  }

  #latest(root: string, branch: string, pushes = this.pushes): Code {
    return pushes.findLast((push) => push.root === root && push.branch === branch)?.code ?? [];
  }
}
