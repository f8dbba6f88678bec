import { join } from "node:path";
import { Refusal } from "../support/errors.ts";
import { IDENTITY } from "./local.ts";
import type { Mirror } from "./mirror.ts";
import { findBranch, RemoteUnreachable } from "./remote.ts";
import { SUBMODULE, SYMLINK } from "./tree.ts";

interface Edit {
  parent: string;
  /** New contents by repository path. */
  files: Record<string, string>;
  message: string;
  /** The commit's time, if not now. With it, the same edit gives the same commit. */
  at?: number;
}

/** The remote answers, and would not take the commit. */
export class PushRejected extends Refusal {}

/** The branch is not where the commit takes it to be. */
export class BranchChanged extends Refusal {}

/**
 * Brings a branch from `parent` to `commit`, or creates it if there is no `parent`. It does nothing if the branch has
 * the commit already, so it is safe to repeat. Never to the default branch, and never by force.
 */
export async function pushOnce(
  mirror: Mirror,
  { branch, commit, parent }: { branch: string; commit: string; parent?: string },
): Promise<void> {
  /** The remote's spelling of the branch, unless it has the commit. */
  const stillToPush = async () => {
    const { branches, defaultBranch } = await mirror.remote.list();
    const { name = branch, commit: head } = findBranch(branches, branch) ?? {};
    if (head && (await mirror.ensure([head])) && (await mirror.isAncestor(commit, head))) return undefined;
    if (name === defaultBranch) throw new PushRejected("tfchat never pushes to the default branch.");
    if (head === parent) return name;
    const what = !head ? "no longer exists" : parent ? "has moved since the request" : "exists already";
    throw new BranchChanged(`The branch ${branch} ${what}, so nothing was pushed.`);
  };
  const name = await stillToPush();
  if (name === undefined) return;
  try {
    await mirror.remote.push(commit, name, parent);
  } catch (error) {
    if (!(error instanceof RemoteUnreachable)) throw error;
    // Only the answer may have been lost.
    if ((await stillToPush()) !== undefined) throw new PushRejected(error.message);
  }
}

/** A commit in the mirror that no branch has. It is `parent` itself if the files are already so. */
export async function commitFiles(mirror: Mirror, { parent, files, message, at }: Edit): Promise<string> {
  const { git } = mirror;
  const { entries } = await mirror.files(parent);
  const updates: string[] = [];
  for (const [path, content] of Object.entries(files)) {
    const { mode, oid: current, lfs } = entries.get(path) ?? { mode: "100644" };
    if (mode === SYMLINK || mode === SUBMODULE) {
      throw new Refusal(`${path} is a link or a submodule, so nothing was pushed. Make this change by hand.`);
    }
    if (lfs) throw new Refusal(`${path} is in Git LFS, so nothing was pushed. Make this change by hand.`);
    const oid = await git.text(["hash-object", "-w", "--stdin"], { input: content });
    if (oid !== current) updates.push("--cacheinfo", `${mode},${oid},${path}`);
  }
  if (updates.length === 0) return parent;

  return git.withScratch(async (scratch) => {
    const date = `${Math.floor((at ?? Date.now()) / 1000)} +0000`;
    const env = {
      ...IDENTITY,
      GIT_AUTHOR_DATE: date,
      GIT_COMMITTER_DATE: date,
      GIT_INDEX_FILE: join(scratch, "index"),
    };
    await git.run(["read-tree", parent], { env });
    await git.run(["update-index", "--add", ...updates], { env });
    const tree = await git.text(["write-tree"], { env });
    return git.text(["commit-tree", "-p", parent, tree], { env, input: `${message.trimEnd()}\n` });
  });
}

/** What `git apply` takes to get from one commit to the other. */
export async function patchBetween(mirror: Mirror, from: string, to: string, context = 3): Promise<string> {
  const { stdout } = await mirror.git.run([
    "diff-tree",
    "--patch",
    "--text",
    `--unified=${context}`,
    from,
    to,
  ]);
  return stdout.toString();
}
