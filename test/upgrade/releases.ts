import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { vi } from "vitest";

/** By version of the stored format, the last release that wrote it. */
export const RELEASES = [{ format: 1, commit: "09812e066b6af5c07f3397a10cd249f27ba2bf2e" }];

const PROJECT = fileURLToPath(new URL("../..", import.meta.url));
const CACHE = join(PROJECT, ".cache/releases");

/** Resolves with the command line of that commit, which is built once, with its own packages. */
export async function buildRelease(commit: string): Promise<string> {
  const dir = join(CACHE, commit);
  if (!existsSync(dir)) await buildInto(dir, commit);
  const manifest = JSON.parse(await readFile(join(dir, "package.json"), "utf8"));
  return join(dir, manifest.bin.tfchat);
}

/** Runs that command line for whatever `start` spawns before its first await. */
export function asRelease<T>(bin: string, start: () => T): T {
  const today = process.env.TFCHAT_BIN;
  vi.stubEnv("TFCHAT_BIN", bin);
  try {
    return start();
  } finally {
    vi.stubEnv("TFCHAT_BIN", today);
  }
}

/** The folder gets its name last, so that a build that was cut short is never taken for a whole one. */
async function buildInto(dir: string, commit: string) {
  await requireInHistory(commit);
  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(join(CACHE, "draft-"));
  const inDraft = execa({ cwd: draft });
  try {
    await execa("git", ["archive", "--output", join(draft, "source.tar"), commit], { cwd: PROJECT });
    await inDraft("tar", ["-xf", "source.tar"]);
    await inDraft("npm", ["ci", "--prefix", draft, "--ignore-scripts", "--include=dev", "--no-audit"]);
    await inDraft(join(draft, "node_modules/.bin/tsc"), ["--noCheck"]);
    await rename(draft, dir).catch((error: unknown) => {
      // Another test run may have finished first.
      if (!existsSync(dir)) throw error;
    });
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function requireInHistory(commit: string) {
  const found = await execa("git", ["cat-file", "-e", `${commit}^{commit}`], { cwd: PROJECT, reject: false });
  if (found.failed)
    throw new Error(
      `The upgrade test builds the release ${commit} from git history, and this copy lacks that commit. ` +
        "Use a full clone, or run `git fetch --unshallow` in a shallow one.",
    );
}
