import { constants, createInflateRaw, inflateRawSync } from "node:zlib";

const END_OF_DIRECTORY = Buffer.from("PK\x05\x06", "latin1");
const DIRECTORY_ENTRY = 0x02014b50;
const CHUNK_BYTES = 256 * 1024;
/** Deflate needs less than this for its tables and the first lines. */
const START_BYTES = 4096;

/** One file of a zip archive. Unlike the library's, it is neither copied nor unpacked until it is read. */
export class ZipEntry {
  /** Unpacked. */
  readonly size: number;
  readonly #bytes: Buffer;
  readonly #isDeflated: boolean;

  constructor(bytes: Buffer, isDeflated: boolean, size: number) {
    this.size = size;
    this.#bytes = bytes;
    this.#isDeflated = isDeflated;
  }

  whole(): Buffer {
    return this.#isDeflated ? inflateRawSync(this.#bytes) : this.#bytes;
  }

  start(length: number): string {
    const start = this.#bytes.subarray(0, START_BYTES);
    const bytes = this.#isDeflated ? inflateRawSync(start, { finishFlush: constants.Z_SYNC_FLUSH }) : start;
    return bytes.toString("utf8", 0, length);
  }

  async *chunks(): AsyncIterable<Buffer> {
    yield* this.#isDeflated ? createInflateRaw({ chunkSize: CHUNK_BYTES }).end(this.#bytes) : [this.#bytes];
  }
}

/** By name. Throws if it is no zip archive. */
export function zipEntries(archive: Uint8Array): Map<string, ZipEntry> {
  const zip = Buffer.from(archive.buffer, archive.byteOffset, archive.length);
  const end = zip.lastIndexOf(END_OF_DIRECTORY);
  if (end < 0) throw new Error("This is no zip archive.");
  const entries = new Map<string, ZipEntry>();
  let at = zip.readUInt32LE(end + 16);
  if (zip.readUInt32LE(at) !== DIRECTORY_ENTRY) throw new Error("The zip archive has no directory.");
  while (zip.readUInt32LE(at) === DIRECTORY_ENTRY) {
    const [method, size, header] = [
      zip.readUInt16LE(at + 10),
      zip.readUInt32LE(at + 20),
      zip.readUInt32LE(at + 42),
    ];
    const nameEnd = at + 46 + zip.readUInt16LE(at + 28);
    const start = header + 30 + zip.readUInt16LE(header + 26) + zip.readUInt16LE(header + 28);
    entries.set(
      zip.toString("utf8", at + 46, nameEnd),
      new ZipEntry(zip.subarray(start, start + size), method !== 0, zip.readUInt32LE(at + 24)),
    );
    at = nameEnd + zip.readUInt16LE(at + 30) + zip.readUInt16LE(at + 32);
  }
  return entries;
}
