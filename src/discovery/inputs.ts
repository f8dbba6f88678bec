import { inputRules, rulesFor } from "../config/rules.ts";
import type { RepoConfig } from "../config/schema.ts";
import type { RootName } from "../runs/names.ts";
import { hashOf } from "../support/hash.ts";
import { rootIn, type Layout } from "./layout.ts";

/** The root's files, without those that only its other workspaces read. */
export function inputFilesOf(layout: Layout, { dir, workspace }: RootName): string[] {
  const named = (layout.variants.get(dir) ?? []).map(({ candidate }) => candidate.workspaceFiles);
  const isAnothers = (path: string) =>
    named.some((files) => files.has(path)) && !named.some((files) => files.get(path)?.has(workspace));
  return (rootIn(layout, { dir, workspace })?.files ?? []).filter((path) => !isAnothers(path));
}

/** A hash of what the root is made from in one workspace. `${NAME}` values count by name, so it is the same on every worker. */
export function inputsOf(layout: Layout, repo: RepoConfig, { dir, workspace }: RootName): string {
  const root = rootIn(layout, { dir, workspace });
  const files = inputFilesOf(layout, { dir, workspace });
  return hashOf({
    dir,
    workspace,
    files: files.map((path) => [path, layout.folders.stamp(path)]),
    ...(root?.unknownInputs && { possible: root.unknownInputs.digest }),
    rules: { ...inputRules(rulesFor(repo, { dir, workspace })), engine: root?.engine },
  });
}
