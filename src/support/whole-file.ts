import { writeFile } from "node:fs/promises";
import writeFileAtomic from "write-file-atomic";

/**
 * Leaves the old file or the new one, whenever the disk fills or the process is killed. Without `flush`, a power
 * cut can still leave it empty.
 */
export async function writeWhole(
  path: string,
  content: string | Uint8Array | AsyncIterable<Uint8Array>,
  { flush = true } = {},
): Promise<void> {
  // The library writes with one call and ignores its count, so on a filling disk it would rename half a file.
  const fill = (draft: string) => writeFile(draft, content);
  // oxlint-disable-next-line typescript/no-misused-promises -- It is awaited, though the types do not say so.
  await writeFileAtomic(path, "", { mode: 0o600, fsync: flush, tmpfileCreated: fill });
}
