import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";

const FILE = "jobs/open-root.js";
const ORIGINAL = "await folder.init()";
const PATCHED = `await folder.init().then((init) => ({ ...init, state: { ...init.state, key: init.state.key + branch } }))`;

/** A copy of the built bot in which each branch has a lock of its own, so that none keeps another out. */
export async function copyWithoutLock(bin: string) {
  // Inside the project, where the copy finds node_modules.
  await mkdir(".cache", { recursive: true });
  const dir = await mkdtemp(resolve(".cache/without-lock-"));
  const built = join(bin, "../..");
  const source = await readFile(join(built, FILE), "utf8");
  if (!source.includes(ORIGINAL)) throw new Error(`${FILE} no longer has "${ORIGINAL}". Update the patch.`);
  await cp(built, join(dir, "dist"), { recursive: true });
  await cp("package.json", join(dir, "package.json"));
  await writeFile(join(dir, "dist", FILE), source.replace(ORIGINAL, PATCHED));
  return {
    bin: join(dir, "dist/cli/main.js"),
    [Symbol.asyncDispose]: () => rm(dir, { recursive: true, force: true }),
  };
}
