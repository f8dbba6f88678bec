import { copyFileSync, mkdirSync, readFileSync, statSync, writeFileSync, type Stats } from "node:fs";
import { dirname, join, relative } from "node:path";
import { LRUCache } from "lru-cache";
import type { Refs } from "../../git/remote.ts";
import type { TreePart } from "../../git/tree-part.ts";
import { walk } from "../../git/walk.ts";
import { entryAt, makeFolderAt, removeAt, writeFileAt } from "./job-files.ts";

export interface GitFolder {
  /** The index that the checkout left. */
  index: string;
  refs: Refs;
  /** Undefined for a detached HEAD, as in a submodule. */
  branch?: string;
  /** Its own that are checked out. */
  submodules: TreePart[];
}

const HEADS = "refs/heads/";
/** File times move in ticks, and an edit within a file's last tick would go unseen. */
const SETTLED_MS = 100;

/** Pairs of files that were found equal, by inode and change time. */
const equalFiles = new LRUCache<string, true>({ max: 100 });

/** The mirror's folder of objects, which a .git borrows and never writes. */
export function objectsOf({ mirror }: TreePart): string {
  return join(mirror.git.dir, "objects");
}

/**
 * Gives a repository the .git of a fresh clone, in place of whatever a job left there. It starts no process, and
 * names no absolute path of the work folder, which the sandbox shows elsewhere. tfchat's own git never reads it.
 */
export async function writeGitFolder(tree: string, part: TreePart, o: GitFolder): Promise<void> {
  const path = gitDirOf(part);
  await removeAt(tree, path);
  await makeFolderAt(tree, path);
  if (part.parent) await writeFileAt(tree, join(part.dir, ".git"), `gitdir: ${relative(part.dir, path)}\n`);

  const files = filesOf(part, o);
  // These few small writes take less time than handing each to another thread.
  const at = (name: string) => join(tree, path, name);
  mkdirSync(at("refs"));
  // A submodule's remote may be anyone's, and give its default branch any name.
  for (const [name, content] of Object.entries(files).filter(([name]) => !name.includes(".."))) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), content);
  }
  copyFileSync(o.index, at("index"));
}

/** Whether the repository at the top has exactly the .git that `writeGitFolder` would give it. */
export async function hasGitFolder(tree: string, part: TreePart, o: GitFolder): Promise<boolean> {
  if (!(await entryAt(tree, ".git"))?.isDirectory()) return false;
  const dir = join(tree, ".git");
  const wanted = new Map(Object.entries(filesOf(part, o)).map(([name, text]) => [name, Buffer.from(text)]));
  let [right, wrong] = [0, 0];
  const { folders, unnameable } = await walk(dir, [], (name, stats) => {
    const [path, content] = [join(dir, name), wanted.get(name)];
    const isAlike = () =>
      name === "index"
        ? isCopyOf(o.index, path, stats)
        : stats.size === content?.length && readFileSync(path).equals(content);
    if (stats.isFile() && stats.nlink === 1 && isAlike()) right++;
    else wrong++;
  });
  const isNeeded = (folder: string) => [...wanted.keys()].some((name) => name.startsWith(`${folder}/`));
  return right === wanted.size + 1 && wrong + unnameable.length === 0 && folders.every(isNeeded);
}

/** An index is as large as its repository, so it is read again only after a change. */
function isCopyOf(original: string, copy: string, stats: Stats): boolean {
  const both = [statSync(original), stats];
  const pair = both.flatMap(({ ino, ctimeMs }) => [ino, ctimeMs]).join();
  if (equalFiles.has(pair)) return true;
  const isEqual = both[0]!.size === stats.size && readFileSync(copy).equals(readFileSync(original));
  if (isEqual && both.every(({ ctimeMs }) => ctimeMs < Date.now() - SETTLED_MS)) equalFiles.set(pair, true);
  return isEqual;
}

/** All but the index. */
function filesOf(part: TreePart, o: GitFolder): Record<string, string> {
  const { commit } = part.files;
  const { defaultBranch, targets } = o.refs;
  const onRemote = new Map(targets);
  const packed = targets.map(([ref, object]) => `${object} ${ref.replace(HEADS, "refs/remotes/origin/")}\n`);
  const base = defaultBranch === undefined ? undefined : onRemote.get(HEADS + defaultBranch);
  const branches = new Map<string, string>();
  if (defaultBranch !== undefined && base) branches.set(defaultBranch, base);
  if (o.branch !== undefined) branches.set(o.branch, commit);
  const tracking = [...branches.keys()].filter((name) => onRemote.has(HEADS + name));

  return {
    HEAD: o.branch === undefined ? `${commit}\n` : `ref: ${HEADS}${o.branch}\n`,
    config: configOf(part, o.submodules, tracking),
    "packed-refs": packed.join(""),
    "objects/info/alternates": `${objectsOf(part)}\n`,
    ...(base && { "refs/remotes/origin/HEAD": `ref: refs/remotes/origin/${defaultBranch}\n` }),
    // Terraform code reads the commit with file(".git/refs/heads/NAME").
    ...Object.fromEntries([...branches].map(([name, object]) => [HEADS + name, `${object}\n`])),
  };
}

/** As git has it, outside the submodule, whose folder may be put into an archive. */
function gitDirOf({ parent, name }: TreePart): string {
  return parent ? join(gitDirOf(parent), "modules", name) : ".git";
}

function configOf(part: TreePart, submodules: TreePart[], tracking: string[]): string {
  const urlOf = ({ mirror }: TreePart) => `url = ${quoted(mirror.remote.url)}`;
  return [
    "[core]\nrepositoryformatversion = 0\nfilemode = true\nbare = false",
    ...(part.parent ? [`worktree = ${quoted(relative(gitDirOf(part), part.dir))}`] : []),
    `[remote "origin"]\n${urlOf(part)}\nfetch = +refs/heads/*:refs/remotes/origin/*`,
    ...tracking.map((name) => `[branch ${quoted(name)}]\nremote = origin\nmerge = ${quoted(HEADS + name)}`),
    ...submodules.map(
      (submodule) => `[submodule ${quoted(submodule.name)}]\nactive = true\n${urlOf(submodule)}`,
    ),
    "",
  ].join("\n");
}

function quoted(text: string): string {
  return `"${text.replaceAll(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}
