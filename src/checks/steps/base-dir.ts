import { rmdir } from "node:fs/promises";
import { join } from "node:path";
import { checkout } from "../../git/checkout.ts";
import type { Mirror } from "../../git/mirror.ts";
import { SUBMODULE, type Tree } from "../../git/tree.ts";
import { unlessMissing } from "../../terraform/files/job-files.ts";
import type { WorkFolder } from "../../terraform/files/work-folders.ts";

/** Puts the default branch beside a job's clone, out of its reach. Only what differs from last time is written. */
export async function checkOutBase(mirror: Mirror, commit: string, folder: WorkFolder): Promise<string> {
  const dir = join(folder.dir, "base");
  const tree = await withSubmodules(await mirror.tree(commit, commit));
  const submodules = [...tree.submodules.values()];
  await checkout(mirror, { commit, dir, indexFile: `${dir}-index`, spare: [], submodules });
  // A scanner would take an empty folder for one without rules, and pass.
  for (const path of tree.unavailable.keys()) await unlessMissing(rmdir(join(dir, path)));
  return dir;
}

async function withSubmodules(tree: Tree): Promise<Tree> {
  const closed = [tree.top, ...tree.submodules.values()]
    .flatMap((part) => part.downloads)
    .filter((path) => tree.entries.get(path)?.mode === SUBMODULE)
    .filter((path) => !tree.submodules.has(path) && !tree.unavailable.has(path));
  return closed.length === 0 ? tree : withSubmodules(await tree.open(closed));
}
