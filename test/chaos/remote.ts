import type { Repository } from "../support/repository.ts";
import { DEFAULT_BRANCH, merged, type Code, type Push } from "./records.ts";

/** Pushes and merges, and a log of the code that each left on the remote. */
export class Remote {
  readonly pushes: Push[] = [];
  readonly #repository: Repository;

  constructor(repository: Repository) {
    this.#repository = repository;
  }

  /** Returns the branch's new stamp. */
  push(root: string, branch: string, { force = false } = {}) {
    const stamp = `${branch}.${this.pushes.filter((push) => push.branch === branch).length + 1}`;
    const files = { [`${root}/${branch}.stamp`]: stamp };
    const commit = force ? this.#repository.forcePush(branch, files) : this.#repository.commit(branch, files);
    this.pushes.push({ at: Date.now(), branch, commit, root, code: [stamp] });
    return stamp;
  }

  merge(root: string, branch: string, how: "merge" | "squash") {
    const commit = this.#repository[how](branch);
    const code = merged(this.#latest(root, DEFAULT_BRANCH), this.#latest(root, branch));
    this.pushes.push({ at: Date.now(), branch: DEFAULT_BRANCH, commit, root, code });
  }

  /** The root's code in `head` merged onto `base`, as a card abbreviates them. */
  codeOf(root: string, head: string, base: string): Code {
    const upTo = (commit: string) =>
      this.pushes.slice(0, this.pushes.findIndex((push) => push.commit.startsWith(commit)) + 1);
    return merged(this.#latest(root, DEFAULT_BRANCH, upTo(base)), upTo(head).at(-1)?.code ?? []);
  }

  #latest(root: string, branch: string, pushes = this.pushes): Code {
    return pushes.findLast((push) => push.root === root && push.branch === branch)?.code ?? [];
  }
}
