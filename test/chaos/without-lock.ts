import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";

const FILE = "jobs/open-root.js";
const ORIGINAL = "await open.folder.init()";
const PATCHED = `${ORIGINAL}.then((init) => ({ ...init, state: { ...init.state, key: init.state.key + code.branch } }))`;

/** Gives each branch a lock of its own in this build, so that none keeps another out. Returns its program. */
export async function removeLock(dist: string) {
  const source = await readFile(join(dist, FILE), "utf8");
  if (!source.includes(ORIGINAL)) throw new Error(`${FILE} no longer has "${ORIGINAL}". Update the patch.`);
  await writeFile(join(dist, FILE), source.replace(ORIGINAL, PATCHED));
  return join(dist, "cli/main.js");
}
