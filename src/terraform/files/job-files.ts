// A job can leave anything in its folder: links to the bot's files, pipes, folders it has locked.
// These functions take a base that no job can replace, and follow no link below it.
import { constants, type Stats } from "node:fs";
import {
  lstat,
  mkdir,
  open,
  readdir,
  realpath,
  rm,
  symlink,
  writeFile,
  type FileHandle,
} from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { execa } from "execa";

export async function unlessMissing<T>(attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw error;
  }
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
  let entry = await unlessMissing(lstat(base));
  for (const step of stepsTo(base, path)) {
    if (!entry?.isDirectory()) return undefined;
    entry = await unlessMissing(lstat(step));
  }
  return entry;
}

/** Opens a regular file; anything else counts as missing. */
export async function openFileAt(base: string, path: string): Promise<FileHandle | undefined> {
  if (!(await entryAt(base, path))?.isFile()) return undefined;
  return open(join(base, path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
}

export async function readTextAt(base: string, path: string): Promise<string | undefined> {
  const file = await openFileAt(base, path);
  try {
    return await file?.readFile("utf8");
  } finally {
    await file?.close();
  }
}

/** For files that a repository may share by symlink: follows links as long as they end below the base. */
export async function readLinkedTextAt(base: string, path: string): Promise<string | undefined> {
  const target = await unlessMissing(realpath(join(base, path)));
  const inside = target && relative(await realpath(base), target);
  return inside && !leavesBase(inside) ? readTextAt(base, inside) : undefined;
}

export async function namesAt(base: string, path: string): Promise<string[]> {
  return (await entryAt(base, path))?.isDirectory() ? readdir(join(base, path)) : [];
}

export async function makeFolderAt(base: string, path: string): Promise<void> {
  for (const step of stepsTo(base, path)) {
    const entry = await unlessMissing(lstat(step));
    if (entry?.isDirectory()) continue;
    if (entry) await rm(step);
    await mkdir(step, { recursive: true });
  }
}

export async function removeAt(base: string, path: string): Promise<void> {
  if (await entryAt(base, path)) await removeTree(join(base, path));
}

export async function writeFileAt(base: string, path: string, content: string): Promise<void> {
  await makeFolderAt(base, dirname(path));
  await removeTree(join(base, path));
  await writeFile(join(base, path), content, { flag: "wx" });
}

export async function linkAt(base: string, path: string, target: string): Promise<void> {
  await makeFolderAt(base, dirname(path));
  await removeTree(join(base, path));
  await symlink(target, join(base, path));
}

export async function removeTree(path: string): Promise<void> {
  try {
    await rm(path, { recursive: true, force: true });
  } catch (error) {
    if (!(await lstat(path)).isDirectory()) throw error;
    // Build tools leave read-only folders behind. chmod -R does not follow the links it meets.
    await execa("chmod", ["-R", "u+rwX", path], { reject: false });
    await rm(path, { recursive: true, force: true });
  }
}
