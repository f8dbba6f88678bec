import { createHash } from "node:crypto";
import { createReadStream, type Stats } from "node:fs";
import { readFile, readlink, rename, stat, writeFile } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import { z } from "zod";
import { SYMLINK, type TreeEntry } from "./commit-files.ts";

const stampsSchema = z.object({
  commits: z.array(z.tuple([z.string(), z.string()])),
  // Checking thousands of them would take longer than reading them, and a wrong one matches no file.
  files: z.custom<[string, Stamp][]>(
    (files) => Array.isArray(files) && files.every((file) => Array.isArray(file?.[1])),
  ),
});

/** How a file was left. No program can write to a file and keep both its inode and its change time. */
export type Stamp = [
  mode: string,
  version: string,
  inode: number,
  changedAt: number,
  /** Of a file that is not its blob. */
  sha256?: string,
];

/** What a checkout left in a folder. */
export interface Stamps {
  /** The commit in each repository's index, by its folder. */
  commits: Map<string, string>;
  files: Map<string, Stamp>;
}

/** Differs when the blob does, or the way it is written. */
export function versionOf({ oid, conversion, lfs }: TreeEntry): string {
  return lfs ? `${oid} lfs` : conversion ? `${oid} ${conversion}` : oid;
}

export async function stampOf(entry: TreeEntry, file: string, stats: Stats): Promise<Stamp> {
  const stamp: Stamp = [entry.mode, versionOf(entry), stats.ino, stats.ctimeMs];
  if (entry.lfs || entry.conversion) stamp.push(entry.lfs?.oid ?? (await sha256Of(file)));
  return stamp;
}

export function isUntouched([, , inode, changedAt]: Stamp, stats: Stats): boolean {
  return stats.ino === inode && stats.ctimeMs === changedAt;
}

export async function isEqual(
  [mode, version, , , sha256]: Stamp,
  file: string,
  stats: Stats,
): Promise<boolean> {
  const fileMode = stats.mode & 0o100 ? "100755" : "100644";
  if (mode !== (stats.isSymbolicLink() ? SYMLINK : fileMode)) return false;
  if (sha256) return sha256 === (await sha256Of(file));
  const content = mode === SYMLINK ? await readlink(file, "buffer") : await readFile(file);
  return createHash("sha1").update(`blob ${content.length}\0`).update(content).digest("hex") === version;
}

/** Without stamps no file is trusted, which is slow but right. */
export async function readStamps(indexFile: string): Promise<Stamps> {
  try {
    const { commits, files } = stampsSchema.parse(JSON.parse(await readFile(`${indexFile}.stamps`, "utf8")));
    return { commits: new Map(commits), files: new Map(files) };
  } catch {
    return { commits: new Map(), files: new Map() };
  }
}

export async function writeStamps(indexFile: string, { commits, files }: Stamps): Promise<void> {
  const draft = `${indexFile}.stamps.new`;
  const text = JSON.stringify({ commits: [...commits], files: [...files] });
  const newest = [...files.values()].reduce((latest, stamp) => Math.max(latest, stamp[3]), 0);
  await writeFile(draft, text);
  // File times move in ticks, and an edit within the last file's tick would go unseen.
  while ((await stat(draft)).ctimeMs === newest) {
    await setTimeout(1);
    await writeFile(draft, text);
  }
  await rename(draft, `${indexFile}.stamps`);
}

async function sha256Of(file: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file)) hash.update(chunk as Buffer);
  return hash.digest("hex");
}
