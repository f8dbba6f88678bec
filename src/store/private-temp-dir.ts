import { lstat, mkdir } from "node:fs/promises";
import { Refusal } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";

/** A short path that is the same for every process that asks for `owner`, whatever its TMPDIR. */
export async function privateTempDir(owner: string): Promise<string> {
  const dir = `/tmp/tfchat-${sha256(owner).slice(0, 24)}`;
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const found = await lstat(dir);
  if (!found.isDirectory() || found.uid !== process.getuid?.() || (found.mode & 0o077) !== 0) {
    throw new Refusal(`${dir} is not private to this user. Remove it, or choose a shorter TFCHAT_DATA_DIR.`);
  }
  return dir;
}
