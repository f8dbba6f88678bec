import { closeSync, constants, openSync, readFileSync, statSync } from "node:fs";
import { open, readFile, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import writeFileAtomic from "write-file-atomic";

export const SMALL_FILE_BYTES = 1_000_000;

/**
 * Leaves the old file or the new one, whenever the disk fills or the process is killed. Without `flush`, a power
 * cut can still leave it blank.
 */
export async function writeWhole(
  path: string,
  content: string | Uint8Array | AsyncIterable<Buffer>,
  { flush = true } = {},
): Promise<void> {
  // The library writes with one call and ignores its count, so on a filling disk it would rename half a file.
  const fill = (draft: string) => writeFile(draft, content);
  // oxlint-disable-next-line typescript/no-misused-promises -- It is awaited, though the types do not say so.
  await writeFileAtomic(path, "", { mode: 0o600, fsync: flush, tmpfileCreated: fill });
  if (!flush) return;
  // The library flushes the content, but not its name. Some file systems cannot flush a folder.
  const folder = await open(dirname(path));
  await folder.sync().catch(() => {});
  await folder.close();
}

/** Handing a small read to another thread takes many times as long as making it. */
export async function readWhole(path: string, flag = constants.O_RDONLY): Promise<Buffer> {
  if (statSync(path).size > SMALL_FILE_BYTES) return readFile(path, { flag });
  const fd = openSync(path, flag);
  try {
    return readFileSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** Undefined if the file is missing, or as a full disk or a power cut leaves one: empty, or all zeros. */
export async function readUnlessBlank(path: string): Promise<string | undefined> {
  const text = await readWhole(path).then(String, (error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT" && error.code !== "ENOTDIR") throw error;
    return "";
  });
  return text.replaceAll("\0", "").trim() === "" ? undefined : text;
}
