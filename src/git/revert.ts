// What `git revert` does, without a work tree.
import { withMergeAttributes } from "./attributes.ts";
import { hasLanded, landedAt } from "./landed.ts";
import { assertCommitIds, IDENTITY } from "./local.ts";
import { commitTree } from "./merge.ts";
import type { Mirror } from "./mirror.ts";

export interface Revertible {
  id: string;
  parents: string[];
  /** The index of the parent that a revert goes back to, if that is not the first. */
  side?: number;
  subject: string;
}

type WithFiles = Revertible & { files: string[] };

export type Reverted =
  /** `commits` leaves out those whose change is gone already. With none left, `tree` is that of the base. */
  { tree: string; commits: Revertible[] } | { conflicts: string[] };

/** The default branch's own commits up to `head`, newest first. A merge counts as one. `paths` narrows them. */
export async function mainlineCommits(
  mirror: Mirror,
  { head, since, paths = [], most = -1 }: { head: string; since?: string; paths?: string[]; most?: number },
): Promise<WithFiles[]> {
  assertCommitIds(head, since ?? head);
  const names = paths.filter((path) => !path.includes("\n"));
  const input = [head, ...(since ? [`^${since}`] : []), "--", ...names, ""].join("\n");
  const diffs = ["--diff-merges=first-parent", "--name-only", "--no-renames"];
  const args = [
    "log",
    "-z",
    "--first-parent",
    `--max-count=${most}`,
    ...diffs,
    "--format=/%H %P%n%s",
    "--stdin",
  ];
  const commits: WithFiles[] = [];
  // No path begins with a slash.
  for (const field of await mirror.git.list(args, { input })) {
    if (field.startsWith("/")) commits.push({ ...revertible(field.slice(1)), files: [] });
    else commits.at(-1)?.files.push(field.replace(/^\n/, ""));
  }
  return commits;
}

/**
 * The commits that lead from `since` to `head`, newest first, if any do. Where somebody pushed the merge that
 * `git pull` made, the default branch's earlier work is that merge's second parent.
 */
export async function commitsSince(
  mirror: Mirror,
  head: string,
  since: string,
): Promise<WithFiles[] | undefined> {
  if (!(await mirror.isAncestor(since, head))) return undefined;
  const later = new Set([
    since,
    ...(await mirror.git.list(["rev-list", "--ancestry-path", head, `^${since}`])),
  ]);
  const commits: WithFiles[] = [];
  let tip = head;
  while (tip !== since) {
    for (const commit of await mainlineCommits(mirror, { head: tip, since })) {
      const side = commit.parents.findIndex((id) => later.has(id));
      tip = commit.parents[side] ?? since;
      commits.push(side > 0 ? { ...commit, side, files: await mirror.changedFiles(tip, commit.id) } : commit);
      if (side > 0) break;
    }
  }
  return commits;
}

/** The newest of a branch's `commits` that the default branch had before it got `head`. */
export async function landedEarlier(
  mirror: Mirror,
  { commits, head, base }: { commits: string[]; head: string; base: string },
): Promise<string | undefined> {
  const landing = commits.length > 0 && (await landedAt(mirror, head, base));
  const [before] = landing ? ((await log(mirror, ["--max-count=1", landing]))[0]?.parents ?? []) : [];
  for (const id of commits) if (before && (await hasLanded(mirror, id, before))) return id;
  return undefined;
}

/**
 * The commits by which a branch's work reached the default branch, whose tip is `base`, newest first. That work is
 * what `head` has and none of `without` has. They are the merge, the squash or the rebased copies if those bring
 * exactly that work, and otherwise the branch's own.
 */
export async function landedCommits(
  mirror: Mirror,
  { head, without, base }: { head: string; without: string[]; base: string },
): Promise<Revertible[]> {
  assertCommitIds(head, base, ...without);
  const own = await branchCommits(mirror, head, without);
  const before = own.length > 0 && (await mergeAll(mirror, without));
  const after = before && (await mergeAll(mirror, [before, head]));
  if (!before || !after) return own;

  const landing = await landedAt(mirror, head, base);
  if (landing) {
    const undone = await mergeTrees(mirror, base, { from: after, to: before, onto: landing });
    const range = ["--first-parent", `--max-count=${own.length + 1}`, landing];
    const count = (await mirror.git.list(["log", "--format=%T", ...range])).indexOf(undone.tree);
    if (count > 0) return (await log(mirror, range)).slice(0, count);
  }
  // Its oldest commits may be those of a branch below it, which had been squashed already.
  const goal = await treeOf(mirror, before);
  let tree = await treeOf(mirror, after);
  for (const [index, commit] of own.entries()) {
    if (tree === goal) return own.slice(0, index);
    ({ tree } = await revertOne(mirror, base, commit, tree));
  }
  return own;
}

/** Those that `head` has and none of `without` has, newest first and without merges. */
export function branchCommits(mirror: Mirror, head: string, without: string[]): Promise<Revertible[]> {
  assertCommitIds(head, ...without);
  return log(mirror, ["--no-merges", "--topo-order", head, ...without.map((id) => `^${id}`)]);
}

/** Each once, and before those that it follows. */
export async function newestFirst({ git }: Mirror, commits: Revertible[]): Promise<Revertible[]> {
  const byId = new Map(commits.map((commit) => [commit.id, commit]));
  if (byId.size < 2) return [...byId.values()];
  const order = await git.list(["rev-list", "--topo-order", "--stdin"], {
    input: `${[...byId.keys()].join("\n")}\n`,
  });
  return order.flatMap((id) => byId.get(id) ?? []);
}

/** Reverts each in turn on top of `base`. It goes on after a conflict, so as to name every file that has one. */
export async function revertCommits(mirror: Mirror, base: string, commits: Revertible[]): Promise<Reverted> {
  const reverted = await revertEach(mirror, base, commits);
  const [newest] = commits;
  if (!("conflicts" in reverted) || !newest) return reverted;
  // Commits that change one line in turn conflict with their own earlier revert.
  const net = await revertEach(mirror, newest.id, commits);
  if ("conflicts" in net) return reverted;
  const again = await mergeTrees(mirror, base, { from: newest.id, to: net.tree, onto: base });
  const isGone = again.conflicts.length === 0 && again.tree === (await treeOf(mirror, base));
  return isGone ? { tree: again.tree, commits: [] } : reverted;
}

export function commitRevert(mirror: Mirror, base: string, tree: string, message: string): Promise<string> {
  return mirror.git.text(["commit-tree", "-p", base, tree], {
    env: IDENTITY,
    input: `${message.trimEnd()}\n`,
  });
}

/** Makes the same tree in a clone. `unlisted` are commits that the default branch lacks, and so a clone may. */
export function revertCommands(o: {
  branch: string;
  defaultBranch: string;
  commits: Revertible[];
  unlisted: string[];
}): string {
  const tips = o.unlisted.filter((id) => !o.commits.some(({ parents }) => parents.includes(id)));
  const batches: Revertible[][] = [];
  for (const [index, commit] of o.commits.entries()) {
    if (index === 0 || commit.side !== o.commits[index - 1]?.side) batches.push([]);
    batches.at(-1)?.push(commit);
  }
  const reverts = batches.map((commits) => {
    const merge = commits.find(({ parents }) => parents.length > 1);
    const mainline = merge ? ` -m ${(merge.side ?? 0) + 1}` : "";
    return `git revert --no-edit${mainline} ${commits.map(({ id }) => id.slice(0, 12)).join(" ")}`;
  });
  return [
    "git fetch origin",
    ...(tips.length > 0 ? [`git fetch origin ${tips.join(" ")}`] : []),
    `git switch --no-track -c ${o.branch} ${quoted(`origin/${o.defaultBranch}`)}`,
    ...reverts,
    `git push -u origin ${o.branch}`,
  ].join(" &&\n");
}

async function revertEach(mirror: Mirror, base: string, commits: Revertible[]): Promise<Reverted> {
  let tree = await treeOf(mirror, base);
  const effective: Revertible[] = [];
  const conflicts = new Set<string>();
  for (const commit of commits) {
    const merged = await revertOne(mirror, base, commit, tree);
    for (const path of merged.conflicts) conflicts.add(path);
    if (merged.tree !== tree) effective.push(commit);
    tree = merged.tree;
  }
  return conflicts.size > 0 ? { conflicts: [...conflicts].toSorted() } : { tree, commits: effective };
}

async function revertOne(mirror: Mirror, base: string, { id, parents, side = 0 }: Revertible, onto: string) {
  const to = parents[side] ?? (await mirror.git.text(["mktree"], { input: "" }));
  return mergeTrees(mirror, base, { from: id, to, onto });
}

/**
 * Makes on `onto` the change that leads from the commit `from` to `to`, by the attributes of `base`.
 * Git 2.39 cannot be told a merge's base, so both sides become children of it.
 */
async function mergeTrees(
  mirror: Mirror,
  base: string,
  { from, to, onto }: { from: string; to: string; onto: string },
): Promise<{ tree: string; conflicts: string[] }> {
  const { git } = mirror;
  const sides = await Promise.all([onto, to].map((side) => commitTree(git, `${side}^{tree}`, [from])));
  const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ...sides];
  const { ok, stdout } = await withMergeAttributes(await mirror.files(base), (options) =>
    git.run(args, { ...options, mayDecline: true }),
  );
  const [tree, ...conflicts] = stdout.toString().split("\0").filter(Boolean);
  if (!tree) throw new Error(`git could not revert ${from}.`);
  // A conflict between renamed folders names no file.
  return { tree, conflicts: ok || conflicts.length > 0 ? conflicts : ["a renamed folder"] };
}

async function mergeAll(mirror: Mirror, [first, second, ...rest]: string[]): Promise<string | undefined> {
  if (!first || !second) return first;
  const merged = await mirror.merge(first, second);
  return "commit" in merged ? mergeAll(mirror, [merged.commit, ...rest]) : undefined;
}

function treeOf({ git }: Mirror, commit: string): Promise<string> {
  return git.text(["rev-parse", `${commit}^{tree}`]);
}

async function log({ git }: Mirror, args: string[]): Promise<Revertible[]> {
  return (await git.list(["log", "-z", "--format=%H %P%n%s", ...args])).map(revertible);
}

function revertible(record: string): Revertible {
  const [ids = "", subject = ""] = record.split("\n");
  const [id = "", ...parents] = ids.trim().split(" ");
  return { id, parents, subject };
}

/** A branch's name may have characters that a shell acts on. */
function quoted(word: string): string {
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
