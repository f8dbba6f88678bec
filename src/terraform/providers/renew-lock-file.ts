import { join } from "node:path";
import { LOCK_FILE } from "../../discovery/names.ts";
import { EngineFailure } from "../engine-failure.ts";
import { readLinkedTextAt, writeFileAt } from "../files/job-files.ts";
import type { RootFolder } from "../root-folder.ts";
import { formatLockFile, parseLockFile, type LockedProvider } from "./lock-file.ts";
import { lockProviders } from "./lock-providers.ts";

const ARCHITECTURES: Record<string, string> = { x64: "amd64", ia32: "386" };
const OWN_PLATFORM = `${process.platform}_${ARCHITECTURES[process.arch] ?? process.arch}`;

/**
 * The lock file as `init -upgrade` and then `providers lock` leave it, or undefined for a root without providers.
 * The folder must have been initialised with `upgradesSince`.
 */
export async function renewLockFile(
  folder: RootFolder,
  committed: LockedProvider[],
  platforms: string[],
): Promise<string | undefined> {
  const { tree, workingDir } = folder.codePlace;
  const path = join(workingDir, LOCK_FILE);
  const newest = await parseLockFile(await readLinkedTextAt(tree, path));
  if (newest.length === 0) return undefined;
  // A provider that stays at its version keeps the checksums that other machines have added.
  const chosen = newest.map(
    (one) =>
      committed.find(({ address, version }) => address === one.address && version === one.version) ?? one,
  );
  await writeFileAt(tree, path, formatLockFile(chosen));
  const result = await lockProviders(folder, [...new Set([...platforms, OWN_PLATFORM])]);
  if (result.code !== 0) throw new EngineFailure(result);
  return readLinkedTextAt(tree, path);
}
