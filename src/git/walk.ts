import { isUtf8 } from "node:buffer";
import { chmodSync, lstatSync, readdirSync, type Stats } from "node:fs";
import { setImmediate } from "node:timers/promises";

export interface Contents {
  /** Parents before their children; spared ones are left out. */
  folders: string[];
  /** Absolute paths whose names are not UTF-8, and so have no string that opens them. */
  unnameable: Buffer[];
}

const ENTRIES_PER_TURN = 100;

/**
 * Visits all but folders, without following links. Unlike git, it sees empty folders, stray .git folders
 * and the inside of submodules. Its calls are synchronous, for speed, so it pauses for other work.
 */
export async function walk(
  dir: string,
  spare: string[],
  visit: (path: string, stats: Stats) => void,
): Promise<Contents> {
  const contents: Contents = { folders: [], unnameable: [] };
  const pending = [""];
  let seen = 0;
  for (const prefix of pending) {
    const folder = `${dir}/${prefix}`;
    let incomplete = false;
    for (const name of readdirSync(folder)) {
      if (++seen % ENTRIES_PER_TURN === 0) await setImmediate();
      const stats = lstatSync(folder + name, { throwIfNoEntry: false });
      if (!stats) incomplete = true;
      else if (!stats.isDirectory()) visit(prefix + name, stats);
      else if (!spare.includes(name)) {
        // Some tools leave read-only folders, which could not be emptied.
        if ((stats.mode & 0o700) !== 0o700) chmodSync(folder + name, 0o755);
        contents.folders.push(prefix + name);
        pending.push(`${prefix}${name}/`);
      }
    }
    if (incomplete) contents.unnameable.push(...unnameableIn(folder));
  }
  return contents;
}

function unnameableIn(folder: string): Buffer[] {
  return readdirSync(folder, "buffer")
    .filter((name) => !isUtf8(name))
    .map((name) => Buffer.concat([Buffer.from(folder), name]));
}
