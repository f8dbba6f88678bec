import { withMergeAttributes } from "./attributes.ts";
import type { CommitFiles } from "./commit-files.ts";
import type { LocalGit } from "./local.ts";
import { commitTree } from "./merge.ts";
import type { Mirror } from "./mirror.ts";

interface Commit {
  id: string;
  tree: string;
}

/**
 * Whether `head` has reached the default branch, whose tip is `base`, by a merge, a squash or a
 * rebase. The last two leave no ancestry, so this looks for the commit at which the default branch
 * came to contain the work. The tip alone cannot tell, as the same lines may have changed since.
 */
export async function hasLanded(mirror: Mirror, head: string, base: string): Promise<boolean> {
  return (await mirror.isAncestor(head, base)) || (await copiedAt(mirror, head, base)) !== undefined;
}

/** The commit at which the default branch came to contain `head`, in any of those ways. */
export async function landedAt(mirror: Mirror, head: string, base: string): Promise<string | undefined> {
  if (!(await mirror.isAncestor(head, base))) return copiedAt(mirror, head, base);
  if (await isOnMainline(mirror, head, base)) return head;
  const { git } = mirror;
  const descendants = new Set(await git.list(["rev-list", "--ancestry-path", base, `^${head}`]));
  return (await git.list(["rev-list", "--first-parent", base, `^${head}`])).findLast((id) =>
    descendants.has(id),
  );
}

async function copiedAt(mirror: Mirror, head: string, base: string): Promise<string | undefined> {
  const { git } = mirror;
  const since = await log(git, ["--first-parent", "--reverse", base, `^${head}`]);
  if (!since[0]) return undefined;
  const fork = await log(git, ["--first-parent", "--skip=1", "--max-count=1", since[0].id]);
  const mainline = [...fork, ...since];
  const tip = await mirror.files(base);
  const merged = await mergedTrees(
    tip,
    mainline.map(({ id }) => [id, head]),
  );

  let containedBefore = true;
  for (const [index, commit] of mainline.entries()) {
    const contained = merged[index] === commit.tree && !(await keepsWhatWasUndone(tip, commit, head));
    if (contained && !containedBefore) return commit.id;
    containedBefore = contained;
  }
  return undefined;
}

/** Whether the default branch itself was once at `commit`, as opposed to having merged it. */
export async function isOnMainline(mirror: Mirror, commit: string, base: string): Promise<boolean> {
  if (commit === base) return true;
  if (!(await mirror.isAncestor(commit, base))) return false;
  const [oldest] = await mirror.git.list([
    "log",
    "--first-parent",
    "--reverse",
    "--format=%P",
    base,
    `^${commit}`,
  ]);
  return oldest?.startsWith(commit) === true;
}

/**
 * A branch that removes part of the branch it is stacked on merges as a no-op once that one is
 * squashed, although its removal never landed. So from each earlier step of the branch that
 * `commit` contains, the rest of the branch must be a no-op too.
 */
async function keepsWhatWasUndone(tip: CommitFiles, commit: Commit, head: string): Promise<boolean> {
  const { git } = tip;
  const steps = await log(git, [`${head}^@`, `^${commit.id}`]);
  const merged = await mergedTrees(
    tip,
    steps.map(({ id }) => [commit.id, id]),
  );
  const pairs: [string, string][] = [];
  for (const [index, step] of steps.entries()) {
    if (merged[index] === commit.tree) pairs.push([await commitTree(git, commit.tree, [step.id]), head]);
  }
  return (await mergedTrees(tip, pairs)).some((tree) => tree !== commit.tree);
}

async function log(git: LocalGit, args: string[]): Promise<Commit[]> {
  const lines = await git.list(["log", "--format=%H %T", ...args]);
  return lines.map((line) => ({ id: line.slice(0, 40), tree: line.slice(41) }));
}

/** Each pair's merged tree, or undefined for a conflict, from one process. */
async function mergedTrees(tip: CommitFiles, pairs: [string, string][]): Promise<(string | undefined)[]> {
  if (pairs.length === 0) return [];
  const args = ["merge-tree", "--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories"];
  const input = pairs.map((pair) => `${pair.join(" ")}\n`).join("");
  const output = await withMergeAttributes(tip, (options) => tip.git.text(args, { ...options, input }));
  return output.split("\0\0", pairs.length).map((record) => {
    const [clean, tree] = record.split("\0");
    return clean === "1" ? tree : undefined;
  });
}
