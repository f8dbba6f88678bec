import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Refusal } from "../support/errors.ts";
import { didYouMean } from "../support/nearest.ts";
import { obstacleAt } from "./folders.ts";
import type { Layout, RootDefinition } from "./layout.ts";
import { covers, isCode, isDocumentation, isSettingsFile, isWithin, tidy, upwardsFrom } from "./names.ts";
import { isExact, labelOf, type StateAddress } from "./state.ts";

export interface Picked {
  dir: string;
  reason: string;
}

export interface OrphanedRoot {
  dir: string;
  state: string;
}

export interface Affected {
  picked: Picked[];
  orphanedRoots: OrphanedRoot[];
  /** The changed files that no root reads, those most likely to matter first. */
  unclaimed: string[];
  /** Those of them that select every root. */
  selectAll: string[];
}

const NOT_DEPLOYED = /(^|\/)(_?examples?|tests?|(test[-_])?fixtures?|testdata|docs?|modules?|node_modules)$/;

function listed(paths: string[]): string {
  if (paths.length <= 2) return paths.join(" and ");
  return `${paths[0]} and ${paths.length - 1} other files`;
}

/** Whether a file is known to be for no root: ignored, or part of an example, a test or an unused module or unit. */
export function isSetAside(layout: Layout, path: string): boolean {
  if (covers(layout.ignored, path)) return true;
  const { withCode, stackDirs } = layout.folders;
  const home = posix.dirname(path);
  const isRootless = (folder: string) => !layout.roots.some(({ dir }) => isWithin(dir, folder));
  if (isCode(path) && (withCode.has(home) || stackDirs.has(home))) return isRootless(home);
  // "test" is as often an environment, with only its variables in the folder.
  const isOwnKind = (dir: string) =>
    !dir.endsWith("test") || withCode.has(dir) || withCode.has(posix.dirname(dir));
  return upwardsFrom(home).some((dir) => NOT_DEPLOYED.test(dir) && isOwnKind(dir) && isRootless(dir));
}

function ownReason(
  root: RootDefinition,
  earlier: RootDefinition | undefined,
  changed: Set<string>,
): string | undefined {
  const touched = [...new Set(root.files.concat(earlier?.files ?? []).filter((path) => changed.has(path)))];
  if (touched.length > 0) return earlier ? `${listed(touched)} changed` : "new root";
  return earlier && root.error !== undefined && root.error !== earlier.error
    ? "the change breaks it"
    : undefined;
}

function guessedReason(
  root: RootDefinition,
  earlier: RootDefinition | undefined,
  changed: string[],
): string | undefined {
  const why = (root.unknownInputs ?? earlier?.unknownInputs)?.why;
  const touched = why
    ? changed.filter((path) => [root, earlier].some((one) => one?.unknownInputs?.files.has(path)))
    : [];
  return touched.length > 0 ? `${listed(touched)} changed, and the root ${why}` : undefined;
}

function isIndependent(layout: Layout, dir: string, of: string): boolean {
  return (layout.variants.get(dir) ?? []).every(({ candidate }) =>
    covers(candidate.rules.independent_of, of),
  );
}

/** The states that no root has once the folder `dir` is gone. */
export function statesLeftBy(dir: string, before: Layout, after: Layout): string[] {
  // A root that moved and kept its backend leaves nothing behind.
  const takenOver = (state: StateAddress) =>
    state.type !== "local" &&
    isExact(state) &&
    [...after.variants.values()].flat().some(({ candidate }) => isDeepStrictEqual(candidate.state, state));
  const variants = after.variants.has(dir) ? [] : (before.variants.get(dir) ?? []);
  const states = variants.map(({ candidate }) => candidate.state);
  return [...new Set(states.filter((state) => !takenOver(state)).map(labelOf))];
}

function orphanedBy(before: Layout, after: Layout): OrphanedRoot[] {
  return [...before.variants.keys()].flatMap((dir) =>
    statesLeftBy(dir, before, after).map((state) => ({ dir, state })),
  );
}

/** The roots that a change may affect, each with the reason, and those that it deletes. */
export function selectAffected(before: Layout, after: Layout, changedFiles: string[]): Affected {
  const changed = new Set(changedFiles);
  const earlier = new Map(before.roots.map((root) => [root.dir, root]));
  const reasons = new Map<string, string>();
  for (const root of after.roots) {
    const was = earlier.get(root.dir);
    const reason = ownReason(root, was, changed) ?? guessedReason(root, was, changedFiles);
    if (reason) reasons.set(root.dir, reason);
  }
  // The loop also reaches the roots that it adds.
  for (const dir of reasons.keys()) {
    for (const root of after.roots) {
      if (reasons.has(root.dir)) continue;
      if (root.dependsOn.includes(dir)) reasons.set(root.dir, `depends on ${dir}`);
      else if (root.mayDependOn?.includes(dir) && !isIndependent(after, root.dir, dir))
        reasons.set(root.dir, `may depend on ${dir}`);
    }
  }
  const unread = new Set(changed);
  for (const root of [...before.roots, ...after.roots]) for (const path of root.files) unread.delete(path);
  const selectAll = [...unread].filter(
    (path) => isSettingsFile(path) && !isSetAside(after.tree.entries.has(path) ? after : before, path),
  );
  const guessed = [before, after].map(
    ({ roots }) => roots.find((root) => root.unknownInputs)?.unknownInputs?.files,
  );
  const others = [...unread].filter(
    (path) => !selectAll.includes(path) && !guessed.some((files) => files?.has(path)),
  );
  const isMinor = (path: string) => Number(isDocumentation(path));
  const widened =
    selectAll.length > 0
      ? `${listed(selectAll)} changed, and nothing says which root such a file is for`
      : undefined;
  const picked = after.roots.flatMap(({ dir }) => {
    const reason = reasons.get(dir) ?? widened;
    return reason ? [{ dir, reason }] : [];
  });
  const unclaimed = [...selectAll, ...others.toSorted((a, b) => isMinor(a) - isMinor(b))];
  return { picked, orphanedRoots: orphanedBy(before, after), unclaimed, selectAll };
}

function matching(layout: Layout, typed: string, suggests: boolean): Picked[] {
  const dirs = layout.roots.map((root) => root.dir);
  const place = layout.folders.locate(tidy(typed));
  const obstacle = obstacleAt(place);
  if (obstacle) throw new Refusal(obstacle);
  if (place.kind === "outside") {
    throw new Refusal(
      `${typed} is outside the repository. Give a directory from the top of the repository${suggests ? `, such as ${dirs[0] ?? "aws/dev"}` : ""}.`,
    );
  }
  if (dirs.includes(place.path)) return [{ dir: place.path, reason: "named in the command" }];
  const isFolder = place.kind === "folder";
  const found = dirs.filter((dir) => (isFolder ? isWithin(dir, place.path) : covers([place.path], dir)));
  if (found.length > 0)
    return found.map((dir) => ({ dir, reason: `${isFolder ? "under" : "matches"} ${tidy(typed)}` }));
  const skipped = layout.skipped.find(({ dir }) => dir === place.path);
  const problem = skipped
    ? `${typed} is not a root (${skipped.why}). If it is one, list it under roots.add in tfchat.yml.`
    : `No root matches ${typed}.`;
  if (!suggests) throw new Refusal(`${problem} /tf roots lists the roots and the orphans.`);
  throw new Refusal(problem + (didYouMean(typed, dirs) || " This commit has no roots."));
}

/** The roots that directories, parent directories and globs name. A directory that is a root means that root alone. */
export function selectNamed(layout: Layout, patterns: string[], { suggests = true } = {}): Picked[] {
  const picked = new Map<string, Picked>();
  for (const pick of patterns.flatMap((pattern) => matching(layout, pattern, suggests))) {
    if (!picked.has(pick.dir)) picked.set(pick.dir, pick);
  }
  return [...picked.values()];
}
