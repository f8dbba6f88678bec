import picomatch from "picomatch";
import type { FreezeScope } from "../runs/freezes.ts";
import type { RootName } from "../runs/names.ts";
import { matchesDir } from "./rules.ts";

/** By name, so that it holds for a root that did not exist when the freeze began. */
export function scopeCovers({ dir, workspace }: FreezeScope, root: RootName): boolean {
  return (
    (dir === undefined || isAtOrBeneath(root.dir, folderOf(dir))) &&
    (workspace ?? root.workspace) === root.workspace
  );
}

export function isGlob(dir: string): boolean {
  return picomatch.scan(dir).isGlob;
}

/** Whether `outer` is known to cover all that `inner` does. Two different globs are not compared. */
export function scopeContains(outer: FreezeScope, inner: FreezeScope): boolean {
  if (outer.workspace !== undefined && outer.workspace !== inner.workspace) return false;
  if (outer.dir === undefined || inner.dir === undefined) return outer.dir === undefined;
  const [wide, narrow] = [folderOf(outer.dir), folderOf(inner.dir)];
  if (wide === narrow) return true;
  return isGlob(wide) ? !isGlob(narrow) && isAtOrBeneath(narrow, wide) : narrow.startsWith(`${wide}/`);
}

/** As in a plan command, a glob also stands for the roots beneath the folders that it matches. */
function isAtOrBeneath(dir: string, pattern: string): boolean {
  return dir.split("/").some((_, at, all) => matchesDir(all.slice(0, at + 1).join("/"), [pattern]));
}

/** What is beneath counts anyway, and after a wildcard picomatch takes the ending to leave the folder itself out. */
function folderOf(dir: string): string {
  return dir.replace(/(?:\/\*\*)+$/, "");
}
