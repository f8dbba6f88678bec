import { constants, lstatSync, mkdirSync } from "node:fs";
import { chmod, copyFile, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join, posix, resolve } from "node:path";
import type { CommitFiles, TreeEntry } from "./commit-files.ts";

/** Brings a repository's index to its commit. Git is not shown the folder, which may still be as a job left it. */
export async function writeIndex({ git, commit }: CommitFiles, indexFile: string): Promise<void> {
  await mkdir(dirname(indexFile), { recursive: true });
  // A folder serves one job at a time, so a lock can only be left from a crash.
  await rm(`${indexFile}.lock`, { force: true });
  const env = { GIT_INDEX_FILE: resolve(indexFile) };
  const readTree = () => git.run(["read-tree", "--reset", "-i", commit], { env });
  await readTree().catch(async () => {
    // The index only saves time; a crash may have damaged it.
    await rm(indexFile, { force: true });
    await readTree();
  });
}

/** Has git write these paths of the index, converted as their attributes say. */
export async function writeFromGit(
  { git, entries, downloads }: CommitFiles,
  o: { dir: string; indexFile: string; paths: string[] },
): Promise<void> {
  const env = { GIT_INDEX_FILE: resolve(o.indexFile), GIT_WORK_TREE: resolve(o.dir) };
  const runOn = async (paths: string[], args: string[]) => {
    if (paths.length === 0) return;
    let input: string | Buffer = paths.join("\0");
    if (input.includes("\uFFFD")) {
      // A name that is not UTF-8 lost its bytes on the way into a string.
      const wanted = new Set(paths);
      const names = (await git.run(["ls-files", "-z"], { env })).stdout.toString("latin1").split("\0");
      const raw = names.filter((name) => wanted.has(Buffer.from(name, "latin1").toString()));
      input = Buffer.from(raw.join("\0"), "latin1");
    }
    await git.run([...args, "-z", "--stdin"], { env, input });
  };
  await runOn(o.paths, ["checkout-index", "--force", "--index"]);
  // Without the LFS filter, a job's git would take these for modified or deleted.
  const inLfs = downloads.filter((path) => entries.get(path)?.lfs);
  await runOn(inLfs, ["update-index", "--assume-unchanged"]);
}

/** A copy, since a job could write to the store through a link. */
export async function writeFromLfs(
  base: string,
  path: string,
  { mode }: TreeEntry,
  content: string,
): Promise<void> {
  const file = join(makeRealFolder(base, posix.dirname(path)), posix.basename(path));
  await rm(file, { recursive: true, force: true });
  if (content === "/dev/null") await writeFile(file, "");
  else await copyFile(content, file, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
  await chmod(file, mode === "100755" ? 0o755 : 0o644);
}

/** Follows no link: where names ignore case, a commit can have both a link and a folder at one path. */
export function makeRealFolder(base: string, path: string): string {
  let folder = base;
  for (const name of path.split("/")) {
    folder = join(folder, name);
    const stats = lstatSync(folder, { throwIfNoEntry: false });
    if (!stats) mkdirSync(folder);
    else if (!stats.isDirectory() || name === "..")
      throw new Error(`${path} is not a folder of the checkout.`);
  }
  return folder;
}
