// The secret key of a bot that runs alone, in its data folder.
import { createHmac, randomBytes } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { readUnlessBlank, writeWhole } from "../support/whole-file.ts";

export const KEY_FILE = "secret-key";
/** Beside the embedded store's files, so that `doctor` can check a key while that store is stopped. */
const CHECK_FILE = "store/key-check";

export function keptSecretKey(dataDir: string): Promise<string | undefined> {
  return readUnlessBlank(join(dataDir, KEY_FILE));
}

/** Makes it on first use. The caller holds the data folder's lock. */
export async function localSecretKey(dataDir: string): Promise<string> {
  const kept = await keptSecretKey(dataDir);
  if (kept) return kept;
  const made = randomBytes(32).toString("hex");
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  await writeWhole(join(dataDir, KEY_FILE), made);
  return made;
}

export async function noteKey(dataDir: string, key: string): Promise<void> {
  const path = join(dataDir, CHECK_FILE);
  if ((await readUnlessBlank(path)) !== checkOf(key)) await writeWhole(path, checkOf(key));
}

/** Undefined if no key was noted. */
export async function notedOtherKey(dataDir: string, key: string | undefined): Promise<boolean | undefined> {
  const noted = await readUnlessBlank(join(dataDir, CHECK_FILE));
  return noted === undefined ? undefined : key === undefined || noted !== checkOf(key);
}

function checkOf(key: string): string {
  return createHmac("sha256", key).update("tfchat key check").digest("hex");
}
