import { mkdir, writeFile } from "node:fs/promises";
import { devNull } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { stringify } from "yaml";
import { ALICE, BOB, INFRA, SETUP } from "./cast.ts";
import { FIRST_FILES, STORIES } from "./stories.ts";

const MAIN = "main";

/** The user's own git settings (signing, hooks, templates) stay out of the sample. */
const GIT_ENV = {
  GIT_CONFIG_GLOBAL: devNull,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "Alice",
  GIT_AUTHOR_EMAIL: "demo@example.com",
  GIT_COMMITTER_NAME: "tfchat demo",
  GIT_COMMITTER_EMAIL: "demo@example.com",
};

/** A git repository with a branch for each story, and the tfchat.yml that serves it as `infra`. */
export class SampleRepository {
  readonly dir: string;
  readonly configPath: string;

  private constructor(folder: string) {
    this.dir = join(folder, "infra");
    this.configPath = join(folder, "tfchat.yml");
  }

  static async create(folder: string, engine: "terraform" | "opentofu"): Promise<SampleRepository> {
    const sample = new SampleRepository(folder);
    await mkdir(sample.dir, { recursive: true });
    await sample.#git("init", `--initial-branch=${MAIN}`);
    await sample.#commit("Describe dev, prod and DNS", FIRST_FILES);
    for (const story of Object.values(STORIES)) {
      await sample.#git("switch", "--create", story.branch, MAIN);
      await sample.#commit(story.commit, story.files);
    }
    await sample.#git("switch", MAIN);
    const infra = { url: sample.dir, channels: [INFRA, SETUP], approvers: [ALICE, BOB], engine };
    // The demo has no real token to protect, and must run on any machine.
    await writeFile(sample.configPath, stringify({ isolation: "auto", repos: { infra } }));
    return sample;
  }

  /** What merging its pull request would do. */
  async merge(branch: string): Promise<void> {
    await this.#git("switch", MAIN);
    await this.#git("merge", "--no-ff", "--no-edit", `refs/heads/${branch}`);
  }

  async unmergedBranches(): Promise<string[]> {
    const { stdout } = await this.#git("branch", "--no-merged", MAIN, "--format=%(refname:short)");
    return stdout.split("\n").filter(Boolean);
  }

  async #commit(message: string, files: Record<string, string>): Promise<void> {
    for (const [path, content] of Object.entries(files)) {
      await mkdir(dirname(join(this.dir, path)), { recursive: true });
      await writeFile(join(this.dir, path), content);
    }
    await this.#git("add", "--all");
    await this.#git("commit", "--message", message);
  }

  #git(...args: string[]) {
    return execa("git", args, {
      cwd: this.dir,
      extendEnv: false,
      env: { ...GIT_ENV, PATH: process.env.PATH },
    });
  }
}
