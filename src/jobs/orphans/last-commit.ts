import { posix } from "node:path";
import type { RepoConfig } from "../../config/schema.ts";
import type { Layout } from "../../discovery/layout.ts";
import { isCode, upwardsFrom } from "../../discovery/names.ts";
import type { Mirror } from "../../git/mirror.ts";
import type { RootRecord } from "../../runs/root-record.ts";
import type { StateRecord } from "../../runs/state.ts";
import type { WorkerServices } from "../services.ts";

/** A folder may be taken apart in several commits. */
const MOST_COMMITS_TRIED = 20;

/**
 * The default branch as it last was with a root in `dir`, local modules and all. A commit in which the root was
 * already broken counts only if no earlier one is better. `known` is for a history that has been rewritten.
 */
export async function lastLayoutWith(
  { repositories }: Pick<WorkerServices, "repositories">,
  repo: RepoConfig,
  { dir, base, known = [] }: { dir: string; base: string; known?: string[] },
): Promise<Layout | undefined> {
  const mirror = repositories.mirror(repo);
  // A unit that a Terragrunt stack generates has no folder in git.
  const stacks = upwardsFrom(dir).map((above) => posix.join(above, "terragrunt.stack.hcl"));
  const log = ["log", "--first-parent", `--max-count=${MOST_COMMITS_TRIED}`, "--format=%P"];
  const changes = (await mirror.git.text([...log, base, "--", dir, ...stacks])).split("\n").filter(Boolean);
  let broken: Layout | undefined;
  for (const commit of [...changes.map((parents) => parents.split(" ")[0]!), ...known]) {
    if (!(await mirror.ensure([commit])) || !(await hasCode(mirror, commit, [`${dir}/`, ...stacks])))
      continue;
    const layout = await repositories.layout(repo, commit);
    const root = layout.roots.find((found) => found.dir === dir);
    if (root && !root.error) return layout;
    if (root) broken ??= layout;
  }
  return broken;
}

/** Far cheaper than finding the commit's roots. */
async function hasCode({ git }: Mirror, commit: string, paths: string[]): Promise<boolean> {
  return (await git.list(["ls-tree", "-z", "--name-only", commit, "--", ...paths])).some(isCode);
}

/** Commits of the default branch that had the root, and that the mirror keeps. */
export function knownCommits({ repo, orphan }: RootRecord, state: StateRecord | undefined): string[] {
  const { matchesCommit: made } = state ?? {};
  const applied = made?.repo === repo && made.base === made.head ? made.head : undefined;
  return [orphan?.commit, applied].filter((commit) => commit !== undefined);
}
