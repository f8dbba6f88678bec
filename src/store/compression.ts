import { promisify } from "node:util";
import { brotliCompress, brotliDecompress, constants } from "node:zlib";

/** No UTF-8 text has this byte, so what format version 1 stored is told apart. */
const MARK = 0xff;
/** The default quality takes half a minute for a large diff. */
const params = { [constants.BROTLI_PARAM_QUALITY]: 4 };

export async function compress(text: string): Promise<Buffer> {
  return Buffer.concat([Buffer.of(MARK), await promisify(brotliCompress)(text, { params })]);
}

export async function decompress(stored: Buffer): Promise<string> {
  return (stored[0] === MARK ? await promisify(brotliDecompress)(stored.subarray(1)) : stored).toString();
}
