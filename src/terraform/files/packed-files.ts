import { readlink } from "node:fs/promises";
import { basename, join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { create, extract } from "tar";
import { Refusal } from "../../support/errors.ts";
import { entryAt, leavesBase, linkAt, makeFolderAt, namesAt, removeAt } from "./job-files.ts";
import { noteGarbage } from "../../support/garbage.ts";
import { MEGABYTE, pastLimit } from "../size-limits.ts";

/** Links travel beside the archive and are made last, so that nothing is unpacked through one. */
export interface PackedFiles {
  archive: Uint8Array;
  links: Record<string, string>;
  /** Files that the folder must lose first. */
  removed?: string[];
}

/** Packs files and folders below `base`, without git's own folders and without following a link. */
export async function packFiles(
  base: string,
  paths: string[],
  o: { megabytes: number; skip?: (path: string) => boolean },
): Promise<PackedFiles> {
  const entries: string[] = [];
  const links: Record<string, string> = {};
  let bytes = 0;
  const visit = async (path: string): Promise<void> => {
    const entry = basename(path) === ".git" || o.skip?.(path) ? undefined : await entryAt(base, path);
    if (entry?.isSymbolicLink()) links[path] = await readlink(join(base, path));
    // To tar, a leading @ names another archive.
    if (entry?.isFile() || entry?.isDirectory()) entries.push(`./${path}`);
    bytes += entry?.isFile() ? entry.size : 0;
    if (bytes > o.megabytes * MEGABYTE) throw pastLimit({ megabytes: o.megabytes, key: "plan_megabytes" });
    if (entry?.isDirectory()) for (const name of await namesAt(base, path)) await visit(join(path, name));
  };
  for (const path of new Set(paths)) await visit(path);
  if (entries.length === 0) return { archive: new Uint8Array(), links };
  const archive = await create({ cwd: base, gzip: { level: 1 }, noDirRecurse: true }, entries).concat();
  return { archive, links };
}

/** Whether any of the files, or the target of a link, has this text in it. */
export async function packHolds({ archive, links }: PackedFiles, text: string): Promise<boolean> {
  if (Object.values(links).some((target) => target.includes(text))) return true;
  return archive.length > 0 && streamHolds(createGunzip({ chunkSize: MEGABYTE }).end(archive), text);
}

export async function streamHolds(chunks: AsyncIterable<Buffer>, text: string): Promise<boolean> {
  let tail = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const joined = Buffer.concat([tail, chunk]);
    if (joined.includes(text)) return true;
    tail = joined.subarray(-text.length);
    noteGarbage(2 * chunk.length);
  }
  return false;
}

/** Removes the files that `packFiles` would take from a folder, so that an archive of it leaves no others. */
export async function removeFiles(base: string, dir: string, skip: (path: string) => boolean): Promise<void> {
  for (const name of await namesAt(base, dir)) {
    const path = join(dir, name);
    if (name === ".git" || skip(path)) continue;
    if ((await entryAt(base, path))?.isDirectory()) await removeFiles(base, path, skip);
    else await removeAt(base, path);
  }
}

export async function unpackFiles(
  base: string,
  dir: string,
  { archive, links, removed = [] }: PackedFiles,
): Promise<void> {
  await makeFolderAt(base, dir);
  const cwd = join(base, dir);
  try {
    for (const path of removed) await removeAt(cwd, path);
    if (archive.length > 0) {
      const unpack = extract({
        cwd,
        strict: true,
        preserveOwner: false,
        // Replaces a file instead of writing into it, in case it is a hard link.
        unlink: true,
        filter: (_path, entry) => !("type" in entry) || entry.type !== "SymbolicLink",
      });
      await pipeline(Readable.from([Buffer.from(archive)]), unpack);
    }
    for (const [path, target] of Object.entries(links)) {
      if (leavesBase(join(path))) throw new Error(`${path} is outside the folder`);
      await linkAt(cwd, path, target);
    }
  } catch (cause) {
    throw new Refusal(`The files saved with the plan cannot be unpacked: ${String(cause)}. Plan again.`);
  }
}
