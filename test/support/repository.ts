import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Mirror } from "../../src/git/mirror.ts";

/** By path: a file's content, or null to delete it. */
export type Files = Record<
  string,
  string | Uint8Array | null | { symlink: string } | { executable: string } | { submodule: string }
>;

const env = {
  PATH: process.env.PATH ?? "",
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

/** A real bare remote, and a teammate's clone that pushes to it. Changes return the new head. */
export class Repository {
  /** A temporary folder that holds the remote; `remove` deletes it with whatever a test put there. */
  readonly dir = mkdtempSync(join(tmpdir(), "tfchat-repo-"));
  readonly url = join(this.dir, "remote.git");
  readonly defaultBranch: string;
  readonly #clone = join(this.dir, "clone");
  #count = 0;

  constructor(files: Files = { "README.md": "Infrastructure\n" }, { defaultBranch = "main" } = {}) {
    this.defaultBranch = defaultBranch;
    run(this.dir, ["init", "--bare", "--template=", "-b", defaultBranch, this.url]);
    run(this.dir, ["init", "--template=", this.#clone]);
    // Borrowing the remote's objects lets the clone start from any of its commits without fetching.
    writeFileSync(join(this.#clone, ".git/objects/info/alternates"), join(this.url, "objects"));
    this.#commitFiles(files);
    this.#push(defaultBranch);
  }

  /** Runs git in the remote. */
  git(...args: string[]): string {
    return run(this.url, args).trimEnd();
  }

  head(branch = this.defaultBranch): string {
    return this.git("rev-parse", "--verify", `refs/heads/${branch}`);
  }

  read(branch: string, path: string): string {
    return run(this.url, ["cat-file", "blob", `refs/heads/${branch}:${path}`]);
  }

  /** A new branch starts at `from` (a branch or a commit), by default the default branch. */
  commit(
    branch: string,
    files: Files,
    { from = this.defaultBranch, message = "", author = "" } = {},
  ): string {
    this.#switchTo(this.#find(branch) ?? this.#find(from) ?? from);
    this.#commitFiles(files, message, author ? ["--author", `${author} <test@example.com>`] : []);
    return this.#push(branch);
  }

  /** Replaces the branch's last commit with one that also has these changes. */
  forcePush(branch: string, files: Files = {}): string {
    this.#switchTo(this.head(branch));
    this.#commitFiles(files, "", ["--amend"]);
    return this.#push(branch);
  }

  merge(branch: string, into = this.defaultBranch): string {
    this.#switchTo(this.head(into));
    run(this.#clone, ["merge", "--no-ff", "-m", `Merge ${branch}`, this.head(branch)]);
    return this.#push(into);
  }

  squash(branch: string, into = this.defaultBranch): string {
    this.#switchTo(this.head(into));
    run(this.#clone, ["merge", "--squash", this.head(branch)]);
    this.#commitFiles({}, `Squash ${branch}`);
    return this.#push(into);
  }

  /** As GitHub's "Rebase and merge": copies of the commits land, and the branch stays where it is. */
  rebase(branch: string, into = this.defaultBranch): string {
    this.#switchTo(this.head(branch));
    run(this.#clone, ["rebase", "--force-rebase", "--signoff", this.head(into)]);
    return this.#push(into);
  }

  deleteBranch(branch: string): void {
    this.git("update-ref", "-d", `refs/heads/${branch}`);
  }

  /** Publishes the branch's present head as GitHub does for a pull request. */
  openPull(number: number, branch: string): void {
    this.git("update-ref", `refs/pull/${number}/head`, this.head(branch));
  }

  /** A new, empty mirror of this remote. */
  mirror(options: Partial<ConstructorParameters<typeof Mirror>[0]> = {}): Mirror {
    const dir = join(this.dir, `mirror-${++this.#count}.git`);
    return new Mirror({ dir, url: this.url, env: { PATH: env.PATH }, ...options });
  }

  remove(): void {
    rmSync(this.dir, { recursive: true, force: true });
  }

  #find(branch: string): string | undefined {
    const ref = `refs/heads/${branch}`;
    const lines = this.git("for-each-ref", "--format=%(objectname) %(refname)", ref).split("\n");
    return lines.find((line) => line.slice(41) === ref)?.slice(0, 40);
  }

  #switchTo(commit: string): void {
    run(this.#clone, ["checkout", "--force", "--detach", commit]);
  }

  #commitFiles(files: Files, message = "", flags: string[] = []): void {
    for (const [path, content] of Object.entries(files)) {
      const file = join(this.#clone, path);
      rmSync(file, { recursive: true, force: true });
      if (content === null) continue;
      mkdirSync(dirname(file), { recursive: true });
      if (typeof content === "string" || content instanceof Uint8Array) writeFileSync(file, content);
      else if ("symlink" in content) symlinkSync(content.symlink, file);
      else if ("executable" in content) {
        writeFileSync(file, content.executable);
        chmodSync(file, 0o755);
      } else {
        mkdirSync(file);
        run(this.#clone, ["update-index", "--add", "--cacheinfo", `160000,${content.submodule},${path}`]);
      }
    }
    run(this.#clone, ["add", "--all", "--force"]);
    run(this.#clone, ["commit", "--allow-empty", ...flags, "-m", message || `Change ${++this.#count}`]);
  }

  #push(branch: string): string {
    run(this.#clone, ["push", "--force", this.url, `HEAD:refs/heads/${branch}`]);
    return this.head(branch);
  }
}

function run(cwd: string, args: string[]): string {
  return execFileSync("git", ["-c", "gc.auto=0", "-c", "maintenance.auto=false", ...args], {
    cwd,
    env,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "pipe"],
  });
}
