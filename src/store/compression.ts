import { pipeline } from "node:stream";
import { promisify } from "node:util";
import {
  brotliCompress,
  brotliDecompress,
  constants,
  createBrotliCompress,
  createBrotliDecompress,
} from "node:zlib";

/** No UTF-8 text has this byte, so what format version 1 stored is told apart. */
const MARK = 0xff;
/** The default quality takes half a minute for a large diff. */
const params = { [constants.BROTLI_PARAM_QUALITY]: 4 };

const CHUNK = 256 * 1024;

export async function compress(text: string): Promise<Buffer> {
  return Buffer.concat([Buffer.of(MARK), await promisify(brotliCompress)(text, { params })]);
}

export async function* compressPieces(pieces: AsyncIterable<string>): AsyncIterable<Buffer> {
  yield Buffer.of(MARK);
  // The reader gets any error. With `compose`, a reader that stops early can cause an uncaught one.
  yield* pipeline(pieces, createBrotliCompress({ params, chunkSize: CHUNK }), () => {});
}

export function decompressInPieces(stored: Buffer): AsyncIterable<string> {
  return createBrotliDecompress({ chunkSize: CHUNK }).end(stored.subarray(1)).setEncoding("utf8");
}

export async function decompress(stored: Buffer): Promise<string> {
  return (stored[0] === MARK ? await promisify(brotliDecompress)(stored.subarray(1)) : stored).toString();
}
