import { coversDir, matchesWorkspace, rootsAt, type RootRules } from "../config/rules.ts";
import type { RepoConfig } from "../config/schema.ts";
import { DEFAULT_WORKSPACE, type RootName } from "../runs/names.ts";
import { Refusal } from "../support/errors.ts";
import { wayBetween } from "./dependencies.ts";
import type { Layout } from "./layout.ts";

function awaitedBy(layout: Layout, dir: string, workspace: string): string[] {
  const variants = layout.variants.get(dir) ?? [];
  const own = variants.filter(({ candidate }) => candidate.rules.workspaces.includes(workspace));
  return (own.length > 0 ? own : variants).flatMap(({ definition: { dependsOn, circular } }) =>
    dependsOn.filter((other) => !circular.includes(other)),
  );
}

/**
 * For each of `dirs`, the others that it waits for in a workspace: directly, or through roots that are not among them.
 * Refused if one of them is part of a cycle.
 */
export function upstreamOf(
  layout: Layout,
  dirs: string[],
  workspace = DEFAULT_WORKSPACE,
): Map<string, string[]> {
  const direct = new Map<string, string[]>();
  const next = (dir: string) => {
    const found = direct.get(dir) ?? awaitedBy(layout, dir, workspace);
    direct.set(dir, found);
    return found;
  };
  const chosen = new Set(dirs);

  function nearest(dir: string): string[] {
    const cycle = wayBetween(dir, dir, next);
    if (cycle) {
      throw new Refusal(
        `These roots depend on each other in a cycle: ${cycle.join(" → ")}. Remove one of the dependencies.`,
      );
    }
    const reached = new Set(next(dir));
    for (const other of reached)
      if (!chosen.has(other)) for (const beyond of next(other)) reached.add(beyond);
    return [...reached].filter((other) => chosen.has(other)).toSorted();
  }

  return new Map(dirs.map((dir) => [dir, nearest(dir)]));
}

/** A promotion rule that matches nothing would protect nothing. */
export function refuseUnmatched(repo: RepoConfig, { dir }: RootName, rules: RootRules, layout: Layout): void {
  const folder = rules.after.find((glob) => !layout.roots.some((root) => coversDir(root.dir, [glob])));
  if (folder) throw new Refusal(`The rule "after: ${folder}" matches no root. Correct it in tfchat.yml.`);
  const workspaces = rootsAt(repo, dir).map(({ workspace }) => workspace);
  const workspace = rules.after_workspace.find(
    (glob) => !workspaces.some((name) => matchesWorkspace(name, [glob])),
  );
  if (workspace) {
    throw new Refusal(
      `The rule "after_workspace: ${workspace}" matches no workspace of ${dir}, which has ${workspaces.join(", ")}. Correct it in tfchat.yml, or set after_workspace: [] for this folder.`,
    );
  }
}
