import { join } from "node:path";
import { z } from "zod";
import { checkout, indexOf, isStillRight, strayFiles } from "../../git/checkout.ts";
import { lfsPathOf } from "../../git/lfs.ts";
import type { Mirror } from "../../git/mirror.ts";
import type { TreePart } from "../../git/tree-part.ts";
import type { Tree } from "../../git/tree.ts";
import { writeFromLfs } from "../../git/write-files.ts";
import { clonesItself } from "../../discovery/downloads.ts";
import type { RootDefinition } from "../../discovery/layout.ts";
import { CACHE } from "../terragrunt/invocation.ts";
import { atHeads, packRefs, restoreRefs } from "./clone-refs.ts";
import { download } from "./downloads.ts";
import { hasGitFolder, objectsOf, writeGitFolder } from "./git-folder.ts";
import { removeAt } from "./job-files.ts";
import type { WorkFolder } from "./work-folders.ts";

/** Folders that a checkout leaves alone. */
const SPARED = [".terraform", CACHE];

export interface CloneRequest {
  mirror: Mirror;
  commit: string;
  /** The commit's tree as discovery left it, with its submodules open. */
  tree?: Tree;
  /** Also the trust boundary of warm folders. */
  branch: string;
  /** The two heads that `commit` is the merge of. Default: as the remote has them. */
  base?: string;
  head?: string;
  /** When the run read the remote. The clone's branches and tags are no older. */
  fetchedAt?: number;
  root: RootDefinition;
  /** Its plan only reports, so it is enough that the root's own files are as the commit has them. */
  neverApplied?: boolean;
}

/** What a saved plan keeps of its clone, so that its apply gets the same one. */
export const savedCloneSchema = z.object({
  /** Packed, by the folder of their repository. */
  refs: z.record(z.string(), z.string()),
  leftOut: z.array(z.string()),
});
export type SavedClone = z.output<typeof savedCloneSchema>;

/** A work folder with the code in it. */
export interface Clone {
  tree: Tree;
  /** What git needs to read outside the folder. */
  readable: string[];
  /** Submodules and LFS files that the root is not known to read, and that could not be fetched. */
  leftOut: string[];
  saved: SavedClone;
  /** Files added, modified or removed since. */
  strays(): Promise<string[]>;
}

export async function makeClone(job: CloneRequest, folder: WorkFolder, saved?: SavedClone): Promise<Clone> {
  const { mirror, commit, root, fetchedAt } = job;
  const tree = job.tree ?? (await mirror.tree(commit, job.base));
  const needed = root.downloads?.needed ?? [];
  const refsOf = (part: TreePart) => {
    const seen = saved?.refs[part.dir];
    return seen ? restoreRefs(part.mirror, seen) : part.mirror.refs(fetchedAt);
  };
  const { branch, refs } = atHeads(await refsOf(tree.top), job);
  const { submodules, lfs, leftOut } = await download({
    tree,
    root,
    fetchedAt,
    refsOf,
    leftOutOfPlan: saved?.leftOut,
  });
  const parts = [...submodules.keys()];

  const place = { commit, dir: folder.tree, indexFile: folder.index, spare: SPARED };
  const alone = root.kind === "terraform" && root.dir !== "." && root.reads.length === 0;
  const quick = job.neverApplied && alone && parts.length + lfs.size === 0;
  const isRight = quick && (await isStillRight({ ...place, files: root.files }).catch(() => false));
  if (!isRight) {
    await removeAt(folder.tree, ".git");
    await checkout(mirror, { ...place, submodules: parts, lfs });
  }

  const repositories = [[tree.top, refs] as const, ...submodules];
  for (const [part, refs] of repositories) {
    const gitFolder = {
      index: indexOf(folder.index, part.dir),
      refs,
      branch: part.parent ? undefined : branch,
      submodules: parts.filter(({ parent }) => parent === part),
    };
    if (isRight && (await hasGitFolder(folder.tree, part, gitFolder).catch(() => false))) continue;
    await writeGitFolder(folder.tree, part, gitFolder);
  }
  if (clonesItself(root)) {
    // That clone's git-lfs looks for the contents here.
    for (const [path, content] of lfs) {
      const entry = tree.top.files.entries.get(path);
      if (entry?.lfs) await writeFromLfs(folder.tree, join(".git", lfsPathOf(entry.lfs.oid)), entry, content);
    }
  }
  return {
    tree: await tree.open(needed.filter((path) => !lfs.has(path))),
    readable: repositories.map(([part]) => objectsOf(part)),
    leftOut,
    get saved() {
      return {
        refs: Object.fromEntries(repositories.map(([{ dir }, refs]) => [dir, packRefs(refs)])),
        leftOut,
      };
    },
    strays: () => strayFiles(place),
  };
}
