import type { Readable } from "node:stream";
import { fromBufferPromise } from "yauzl";

/** A file of a zip archive, which is not unpacked until it is read. */
export interface ZipEntry {
  /** Unpacked. */
  size: number;
  open: () => Promise<Readable>;
}

/** By name. Throws if it is no zip archive. */
export async function zipEntries(archive: Uint8Array): Promise<Map<string, ZipEntry>> {
  const zip = await fromBufferPromise(Buffer.from(archive.buffer, archive.byteOffset, archive.length));
  const entries = new Map<string, ZipEntry>();
  for await (const entry of zip.eachEntry())
    entries.set(entry.fileName, {
      size: entry.uncompressedSize,
      open: () => zip.openReadStreamPromise(entry),
    });
  return entries;
}

/** `stream/consumers` would hold two more copies of a large file. */
export async function bytesOf(entry: ZipEntry): Promise<Buffer> {
  return Buffer.concat(await (await entry.open()).toArray());
}

/** The first lines. */
export async function startOf(entry: ZipEntry): Promise<string> {
  for await (const chunk of await entry.open()) return (chunk as Buffer).toString("utf8", 0, 1000);
  return "";
}
