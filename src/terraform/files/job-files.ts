// A job can leave anything in its folder: links to the bot's files, pipes, folders it has locked.
// These functions take a base that no job can replace, and follow no link below it.
// Small calls are synchronous: handing one to another thread takes many times as long as making it.
import {
  constants,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  rmdirSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
  type Stats,
} from "node:fs";
import { lstat, open, readdir, rm, type FileHandle } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { execa } from "execa";
import { readWhole, SMALL_FILE_BYTES } from "../../support/whole-file.ts";

const READ = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
/** Larger files and fuller folders are left to another thread. */
const SMALL = { bytes: SMALL_FILE_BYTES, entries: 50 };

export async function unlessMissing<T>(attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt;
  } catch (error) {
    return asMissing(error);
  }
}

function ifPresent<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    return asMissing(error);
  }
}

function asMissing(error: unknown): undefined {
  const { code } = error as NodeJS.ErrnoException;
  if (code === "ENOENT" || code === "ENOTDIR") return undefined;
  throw error;
}

function statsOf(path: string): Stats | undefined {
  return ifPresent(() => lstatSync(path, { throwIfNoEntry: false }));
}

export function leavesBase(relativePath: string): boolean {
  return relativePath === ".." || relativePath.startsWith("../") || relativePath.startsWith("/");
}

function stepsTo(base: string, path: string): string[] {
  const normal = join(path);
  if (leavesBase(normal)) throw new Error(`${path} is outside ${base}`);
  const names = normal.split("/").filter((name) => name !== "." && name !== "");
  return names.map((_name, index) => join(base, ...names.slice(0, index + 1)));
}

/** What is at the path, provided that real folders lead to it. */
export async function entryAt(base: string, path: string): Promise<Stats | undefined> {
  let entry = statsOf(base);
  for (const step of stepsTo(base, path)) {
    if (!entry?.isDirectory()) return undefined;
    entry = statsOf(step);
  }
  return entry;
}

/** Opens a regular file; anything else counts as missing. */
export async function openFileAt(base: string, path: string): Promise<FileHandle | undefined> {
  if (!(await entryAt(base, path))?.isFile()) return undefined;
  return open(join(base, path), READ);
}

export async function readBytesAt(base: string, path: string): Promise<Buffer | undefined> {
  return (await entryAt(base, path))?.isFile() ? readWhole(join(base, path), READ) : undefined;
}

export async function readTextAt(base: string, path: string): Promise<string | undefined> {
  return (await readBytesAt(base, path))?.toString();
}

/** For files that a repository may share by symlink: follows links as long as they end below the base. */
export async function readLinkedTextAt(base: string, path: string): Promise<string | undefined> {
  const target = statsOf(join(base, path)) && ifPresent(() => realpathSync.native(join(base, path)));
  const inside = target && relative(realpathSync.native(base), target);
  return inside && !leavesBase(inside) ? readTextAt(base, inside) : undefined;
}

export async function namesAt(base: string, path: string): Promise<string[]> {
  return (await entryAt(base, path))?.isDirectory() ? readdir(join(base, path)) : [];
}

export async function makeFolderAt(base: string, path: string): Promise<void> {
  for (const step of stepsTo(base, path)) {
    const entry = statsOf(step);
    if (entry?.isDirectory()) continue;
    if (entry) unlinkSync(step);
    mkdirSync(step, { recursive: true });
  }
}

export async function removeAt(base: string, path: string): Promise<void> {
  if (await entryAt(base, path)) await removeTree(join(base, path));
}

export async function writeFileAt(base: string, path: string, content: string): Promise<void> {
  await makeFolderAt(base, dirname(path));
  await removeTree(join(base, path));
  writeFileSync(join(base, path), content, { flag: "wx" });
}

export async function linkAt(base: string, path: string, target: string): Promise<void> {
  await makeFolderAt(base, dirname(path));
  await removeTree(join(base, path));
  symlinkSync(target, join(base, path));
}

export async function removeTree(path: string): Promise<void> {
  if (removeIfSmall(path)) return;
  try {
    await rm(path, { recursive: true, force: true });
  } catch (error) {
    if (!(await lstat(path)).isDirectory()) throw error;
    // Build tools leave read-only folders behind. chmod -R does not follow the links it meets.
    await execa("chmod", ["-R", "u+rwX", path], { reject: false });
    await rm(path, { recursive: true, force: true });
  }
}

/** False if anything is left, whatever the reason. */
function removeIfSmall(top: string): boolean {
  let room = SMALL.entries;
  const remove = (path: string): boolean => {
    const entry = lstatSync(path, { throwIfNoEntry: false });
    if (!entry) return true;
    if (--room < 0 || entry.size > SMALL.bytes) return false;
    if (!entry.isDirectory()) unlinkSync(path);
    else if (readdirSync(path).every((name) => remove(`${path}/${name}`))) rmdirSync(path);
    else return false;
    return true;
  };
  try {
    return remove(top);
  } catch {
    return false;
  }
}
