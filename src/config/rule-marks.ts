// Deleting a root's rule together with its folder must not make its destroy easier to get approved.
import type { RootName } from "../runs/names.ts";
import type { RuleMark } from "../runs/plan.ts";
import { hashOf } from "../support/hash.ts";
import { coversDir, matchingRules } from "./rules.ts";
import type { RepoConfig } from "./schema.ts";

/** How the rules that match a root can be known again after tfchat.yml has changed. */
export function marksOf(repo: RepoConfig, root: RootName): RuleMark[] {
  return matchingRules(repo, root).map(({ match, workspace, ...settings }) => {
    const globs = match.filter((glob) => coversDir(root.dir, [glob])).toSorted();
    return {
      name: `match: ${globs.join(", ")}${workspace ? `; workspace: ${workspace.join(", ")}` : ""}`,
      settings: hashOf(settings).slice(0, 16),
    };
  });
}

/** The names of the marked rules that no longer match the root. One whose settings or globs alone changed still does. */
export function goneRules(repo: RepoConfig, root: RootName, marks: RuleMark[] = []): string[] {
  const unclaimed = marksOf(repo, root);
  let missing = marks;
  for (const keys of [["name", "settings"], ["settings"], ["name"]] as const) {
    missing = missing.filter((mark) => {
      const at = unclaimed.findIndex((rule) => keys.every((key) => rule[key] === mark[key]));
      if (at >= 0) unclaimed.splice(at, 1);
      return at < 0;
    });
  }
  return missing.map(({ name }) => name);
}
