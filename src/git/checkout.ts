import { existsSync, lstatSync, type Stats } from "node:fs";
import { mkdir, readdir, rm, rmdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { LRUCache } from "lru-cache";
import { allOf } from "../support/all-of.ts";
import { sha256 } from "../support/hash.ts";
import { SUBMODULE, type TreeEntry } from "./commit-files.ts";
import type { Mirror } from "./mirror.ts";
import { isEqual, isUntouched, readStamps, stampOf, versionOf, writeStamps, type Stamp } from "./stamps.ts";
import type { TreePart } from "./tree-part.ts";
import { walk } from "./walk.ts";
import { makeRealFolder, writeFromGit, writeFromLfs, writeIndex } from "./write-files.ts";

interface WorkFolder {
  dir: string;
  /** Outside `dir`, and out of a job's reach. Files whose names start with it are kept beside it. */
  indexFile: string;
  /** Names of folders, at any depth, that are left alone. */
  spare: string[];
}

interface Contents {
  commit: string;
  /** Parents first. Other submodules are empty folders. */
  submodules?: TreePart[];
  /** By path, the file with its content. Other LFS files are left out: a pointer is never written. */
  lfs?: Map<string, string>;
}

const foldersOfEntries = new WeakMap<Map<string, TreeEntry>, Set<string>>();
/** By index file: what this process last checked out there. */
const latest = new LRUCache<string, { commit: string; stamps: Map<string, Stamp> }>({
  max: 4,
  ttl: 60_000,
  ttlAutopurge: true,
  updateAgeOnGet: true,
});

/** Where a checkout keeps the index of the repository at `dir`. */
export function indexOf(indexFile: string, dir: string): string {
  return dir === "." ? indexFile : `${indexFile}.${sha256(dir).slice(0, 16)}`;
}

/**
 * Makes `dir` equal to the commit, but for spared folders, and with no .git. Only what differs is written,
 * and a folder that is already right costs no process.
 */
export async function checkout(mirror: Mirror, o: WorkFolder & Contents): Promise<void> {
  latest.delete(o.indexFile);
  await mkdir(o.dir, { recursive: true });
  const [{ top }, before] = await Promise.all([mirror.tree(o.commit), readStamps(o.indexFile)]);
  const parts = [top, ...(o.submodules ?? [])];
  const wanted = top.downloads.length === 0 ? top.files.entries : entriesOf(parts, o.lfs);
  const isBehind = (part: TreePart) =>
    before.commits.get(part.dir) !== part.files.commit || !existsSync(indexOf(o.indexFile, part.dir));
  // Both take long in a large repository, and neither needs the other.
  const early = isBehind(top) ? top : undefined;
  const [{ stamps, folders }] = await allOf([
    removeWrong(o, wanted, before.files),
    early && writeIndex(early.files, o.indexFile),
  ]);

  let changed = stamps.size !== before.files.size || parts.length !== before.commits.size;
  for (const part of parts) {
    const missing = (stamps.size === wanted.size ? [] : [...part.files.entries.keys()]).filter((own) => {
      const mode = wanted.get(part.outer(own))?.mode;
      return mode && !(mode === SUBMODULE ? folders : stamps).has(part.outer(own));
    });
    const paths = missing.filter((own) => !part.files.entries.get(own)?.lfs);
    if (paths.length > 0 || part === early || isBehind(part)) {
      const indexFile = indexOf(o.indexFile, part.dir);
      if (part !== early) await writeIndex(part.files, indexFile);
      await writeFromGit(part.files, { dir: makeRealFolder(o.dir, part.dir), indexFile, paths });
      changed = true;
    }
    for (const path of missing.map((own) => part.outer(own))) {
      const [entry, content, file] = [wanted.get(path)!, o.lfs?.get(path), join(o.dir, path)];
      if (content) await writeFromLfs(o.dir, path, entry, content);
      const stats = lstatSync(file, { throwIfNoEntry: false });
      if (stats && entry.mode !== SUBMODULE) stamps.set(path, await stampOf(entry, file, stats));
      changed = true;
    }
  }
  const commits = new Map(parts.map(({ dir, files }) => [dir, files.commit]));
  if (changed) await writeStamps(o.indexFile, { commits, files: stamps });
  latest.set(o.indexFile, { commit: o.commit, stamps });
}

function entriesOf(parts: TreePart[], lfs: Contents["lfs"]): Map<string, TreeEntry> {
  const entries = new Map<string, TreeEntry>();
  for (const part of parts) {
    for (const [own, entry] of part.files.entries) {
      if (!entry.lfs || lfs?.has(part.outer(own))) entries.set(part.outer(own), entry);
    }
  }
  return entries;
}

/** Returns the stamps of the files that stay, and the folders that were there. */
async function removeWrong(o: WorkFolder, wanted: Map<string, TreeEntry>, before: Map<string, Stamp>) {
  const stamps = new Map<string, Stamp>();
  const wrong: string[] = [];
  const found = await walk(o.dir, o.spare, (path, stats) => {
    const [stamp, entry] = [before.get(path), wanted.get(path)];
    const isRight =
      stamp && isUntouched(stamp, stats) && entry?.mode === stamp[0] && versionOf(entry) === stamp[1];
    if (isRight) stamps.set(path, stamp);
    else wrong.push(join(o.dir, path));
  });
  for (const path of [...wrong, ...found.unnameable]) await rm(path, { recursive: true });
  const present = new Set(found.folders);
  for (const path of stamps.size === before.size ? [] : before.keys()) {
    // The walk does not see a file that an earlier commit had in a spared folder.
    const isHidden = path
      .split("/")
      .slice(0, -1)
      .some((name) => o.spare.includes(name));
    if (isHidden && !wanted.has(path) && existsSync(join(o.dir, path))) {
      await rm(join(makeRealFolder(o.dir, posix.dirname(path)), posix.basename(path)), { recursive: true });
    }
  }

  const folders = foldersOf(wanted);
  for (const path of found.folders.filter((folder) => !folders.has(folder)).reverse()) {
    // What is left in it can only be a spared folder.
    if ((await readdir(join(o.dir, path))).length === 0) await rmdir(join(o.dir, path));
  }
  return { stamps, folders: present };
}

/**
 * Whether `dir` was just checked out at this commit, and still has these files untouched with nothing added
 * beside them. It costs as much as their folders hold, where `checkout` costs as much as the repository does.
 */
export async function isStillRight(o: WorkFolder & { commit: string; files: string[] }): Promise<boolean> {
  const known = latest.get(o.indexFile);
  if (known?.commit !== o.commit) return false;
  let right = true;
  const check = (path: string, stats: Stats | undefined) => {
    const stamp = known.stamps.get(path);
    right &&= stamp !== undefined && stats !== undefined && isUntouched(stamp, stats);
  };
  for (const path of o.files) check(path, lstatSync(join(o.dir, path), { throwIfNoEntry: false }));
  for (const folder of new Set(o.files.map((path) => posix.dirname(path)))) {
    // A version file at the top does not make the whole repository part of a root.
    if (!right || folder === ".") continue;
    await walk(join(o.dir, folder), o.spare, (path, stats) => check(posix.join(folder, path), stats));
  }
  return right;
}

/** Files added, modified or removed since the checkout, whatever .gitignore says. */
export async function strayFiles(o: WorkFolder): Promise<string[]> {
  const { commits, files: stamps } = await readStamps(o.indexFile);
  const belongsToGit = (path: string) =>
    path.startsWith(".git/") || (path.endsWith("/.git") && commits.has(posix.dirname(path)));
  const touched = new Map<string, Stats>();
  const unseen = new Set(stamps.keys());
  await walk(o.dir, o.spare, (path, stats) => {
    const stamp = stamps.get(path);
    unseen.delete(path);
    if (stamp ? isUntouched(stamp, stats) : belongsToGit(path)) return;
    if (stats.isFile() || stats.isSymbolicLink()) touched.set(path, stats);
  });
  const strays = [...unseen].filter((path) => !path.split("/").some((name) => o.spare.includes(name)));
  for (const [path, stats] of touched) {
    const stamp = stamps.get(path);
    if (!stamp || !(await isEqual(stamp, join(o.dir, path), stats))) strays.push(path);
  }
  return strays.sort();
}

function foldersOf(entries: Map<string, TreeEntry>): Set<string> {
  let folders = foldersOfEntries.get(entries);
  if (folders) return folders;
  folders = new Set(["."]);
  foldersOfEntries.set(entries, folders);
  for (const [path, { mode }] of entries) {
    let folder = mode === SUBMODULE ? path : posix.dirname(path);
    for (; !folders.has(folder); folder = posix.dirname(folder)) folders.add(folder);
  }
  return folders;
}
