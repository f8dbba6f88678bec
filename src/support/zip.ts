import { inflateRawSync } from "node:zlib";
import { fromBufferPromise, type Entry } from "yauzl";
import { SMALL_FILE_BYTES } from "./whole-file.ts";

/** A file of a zip archive, which is not unpacked until it is read. */
export interface ZipEntry {
  /** Unpacked. */
  size: number;
  chunks: () => AsyncIterable<Buffer>;
}

/** By name. Throws if it is no zip archive. */
export async function zipEntries(archive: Uint8Array): Promise<Map<string, ZipEntry>> {
  const bytes = Buffer.from(archive.buffer, archive.byteOffset, archive.length);
  const zip = await fromBufferPromise(bytes);
  async function* chunksOf(entry: Entry): AsyncIterable<Buffer> {
    if (!entry.canDecodeFileData()) throw new Error(`Cannot unpack ${entry.fileName}.`);
    if (entry.isCompressed() && entry.uncompressedSize > SMALL_FILE_BYTES)
      return yield* await zip.openReadStreamPromise(entry);
    // A stream would copy a large file that is only stored, and send a small one to another thread.
    const { fileDataStart } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
    const packed = bytes.subarray(fileDataStart, fileDataStart + entry.compressedSize);
    // Callers keep their limits by the size that the archive states.
    const maxOutputLength = Math.max(entry.uncompressedSize, 1);
    yield entry.isCompressed() ? inflateRawSync(packed, { maxOutputLength }) : packed;
  }
  const entries = new Map<string, ZipEntry>();
  for await (const entry of zip.eachEntry())
    entries.set(entry.fileName, { size: entry.uncompressedSize, chunks: () => chunksOf(entry) });
  return entries;
}

/** `stream/consumers` would hold two more copies of a large file. */
export async function bytesOf(entry: ZipEntry): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of entry.chunks()) chunks.push(chunk);
  return chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks);
}

/** The first lines. */
export async function startOf(entry: ZipEntry): Promise<string> {
  for await (const chunk of entry.chunks()) return chunk.toString("utf8", 0, 1000);
  return "";
}
