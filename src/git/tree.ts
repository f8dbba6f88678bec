import { assertCommitIds, type LocalGit } from "./local.ts";

export interface TreeEntry {
  mode: "100644" | "100755" | "120000" | "160000";
  oid: string;
}

export const SYMLINK = "120000";
export const SUBMODULE = "160000";

/** A commit's files, readable without a checkout. */
export class Tree {
  readonly commit: string;
  /** Every file, symlink and submodule by its path. */
  readonly entries: ReadonlyMap<string, TreeEntry>;
  readonly #git: LocalGit;

  private constructor(git: LocalGit, commit: string, entries: Map<string, TreeEntry>) {
    this.#git = git;
    this.commit = commit;
    this.entries = entries;
  }

  static async load(git: LocalGit, commit: string): Promise<Tree> {
    assertCommitIds(commit);
    const entries = new Map<string, TreeEntry>();
    for (const record of await git.list(["ls-tree", "-r", "-z", commit])) {
      // MODE TYPE OID<tab>PATH
      const tab = record.indexOf("\t");
      const mode = record.slice(0, 6) as TreeEntry["mode"];
      entries.set(record.slice(tab + 1), { mode, oid: record.slice(tab - 40, tab) });
    }
    return new Tree(git, commit, entries);
  }

  /** One process for all. A symlink gives its target; missing paths and submodules are left out. */
  async read(paths: string[]): Promise<Map<string, string>> {
    const blobs = paths.flatMap((path) => {
      const entry = this.entries.get(path);
      return entry && entry.mode !== SUBMODULE ? [{ path, oid: entry.oid }] : [];
    });
    const contents = new Map<string, string>();
    if (blobs.length === 0) return contents;
    const input = blobs.map(({ oid }) => `${oid}\n`).join("");
    const { stdout } = await this.#git.run(["cat-file", "--batch=%(objectsize)", "--buffer"], { input });
    let at = 0;
    for (const { path } of blobs) {
      const start = stdout.indexOf("\n", at) + 1;
      const size = Number(stdout.toString("utf8", at, start));
      if (Number.isNaN(size)) throw new Error(`The mirror has lost ${path} of commit ${this.commit}.`);
      contents.set(path, stdout.toString("utf8", start, start + size));
      at = start + size + 1;
    }
    return contents;
  }
}
