import { LRUCache } from "lru-cache";
import { SUBMODULE, SYMLINK, type Tree } from "../git/tree.ts";
import { hashOf } from "../support/hash.ts";
import { plainText } from "./documents.ts";
import { isModuleFile, isTerragruntFile } from "./names.ts";
import type { GeneratedUnit } from "./terragrunt-stacks.ts";

export interface Place {
  kind: "file" | "folder" | "missing" | "outside" | "loop" | "submodule";
  /** With links followed. For "submodule", the path of the one that is not open. */
  path: string;
  /** The symbolic links on the way. */
  links: string[];
  /** The submodules on the way, open or not. */
  submodules: string[];
  /** For "submodule": why it could not be fetched, if that was tried. */
  failure?: string;
}

/** Where a path leads, and the stamp of each step on the way. */
interface Walk {
  place: Place;
  stamps: [step: string, stamp: string][];
}

interface Folder {
  files: string[];
  folders: string[];
}

const MAX_LINKS = 40;

function parentOf(path: string): string {
  const slash = path.lastIndexOf("/");
  return slash < 0 ? "." : path.slice(0, slash);
}

/** A commit's flat list of paths, seen as the file system that a checkout would give once its stacks are generated. */
export class Folders {
  readonly tree: Tree;
  /** Folders that hold Terraform, OpenTofu or Terragrunt code. */
  readonly withCode = new Set<string>();
  /** Folders with a committed terragrunt.stack.hcl. */
  readonly stackDirs = new Set<string>();
  readonly generated = new Map<string, GeneratedUnit>();
  readonly #unitStamps = new Map<string, string>();
  /** For each file that a stack copies, and each folder that it copies to, the one that it comes from. */
  readonly #origins = new Map<string, string>();
  readonly #folders = new Map<string, Folder>([[".", { files: [], folders: [] }]]);
  readonly #targets = new Map<string, string>();
  /** Neighbouring roots look for the same modules and version files. */
  readonly #walks = new LRUCache<string, Walk>({ max: 1000 });

  private constructor(tree: Tree) {
    this.tree = tree;
  }

  static async of(tree: Tree): Promise<Folders> {
    const folders = new Folders(tree);
    const links: string[] = [];
    for (const [path, { mode }] of tree.entries) {
      const dir = parentOf(path);
      folders.#folder(dir).files.push(path);
      if (mode === SYMLINK) links.push(path);
      if (!folders.withCode.has(dir) && (isModuleFile(path) || isTerragruntFile(path)))
        folders.withCode.add(dir);
    }
    for (const [path, target] of await plainText.readAll(tree, links)) {
      if ("value" in target) folders.#targets.set(path, target.value);
    }
    return folders;
  }

  #folder(dir: string): Folder {
    let folder = this.#folders.get(dir);
    if (!folder) {
      folder = { files: [], folders: [] };
      this.#folders.set(dir, folder);
      // To the folder around it, a submodule is one entry whether or not it is open.
      if (!this.tree.submodules.has(dir)) this.#folder(parentOf(dir)).folders.push(dir);
    }
    return folder;
  }

  /** Generated folders are left out of their committed parent's list, so that they are no part of a root there. */
  #generatedFolder(dir: string): Folder {
    let folder = this.#folders.get(dir);
    if (!folder) {
      folder = { files: [], folders: [] };
      this.#folders.set(dir, folder);
      this.#generatedFolder(parentOf(dir));
    }
    return folder;
  }

  /** Copies a folder over another, as a stack does with a unit's source. */
  copy(from: string, to: string): void {
    this.#walks.clear();
    const folder = this.#generatedFolder(to);
    const moved = (path: string) => (to === "." ? "" : `${to}/`) + path.slice(path.lastIndexOf("/") + 1);
    this.#origins.set(`${to}/`, from);
    for (const path of this.filesIn(from)) {
      if (this.originOf(path) !== moved(path)) this.#origins.set(moved(path), this.originOf(path));
    }
    folder.files = [...new Set([...folder.files, ...this.filesIn(from).map(moved)])].toSorted();
    // A source may lie around its copy.
    for (const inner of this.foldersIn(from).filter((path) => !`${to}/`.startsWith(`${path}/`))) {
      if (!folder.folders.includes(moved(inner))) folder.folders.push(moved(inner));
      this.copy(inner, moved(inner));
    }
  }

  isCopy(dir: string): boolean {
    return this.#origins.has(`${dir}/`);
  }

  /** The committed file that a path stands for. */
  originOf(path: string): string {
    return this.#origins.get(path) ?? path;
  }

  addUnit(dir: string, unit: GeneratedUnit): void {
    this.#walks.clear();
    this.#generatedFolder(dir);
    this.withCode.add(dir);
    this.generated.set(dir, unit);
    const spreads = unit.spreads.map((spread) => ({ ...spread, pattern: spread.pattern?.source }));
    this.#unitStamps.set(dir, hashOf({ ...unit, spreads }));
  }

  /** The paths of a folder's own files, links and submodules. */
  filesIn(dir: string): readonly string[] {
    return this.#folders.get(dir)?.files ?? [];
  }

  foldersIn(dir: string): readonly string[] {
    return this.#folders.get(dir)?.folders ?? [];
  }

  /** Equal in two commits when the path is the same file, a folder in both, or in neither. */
  stamp(path: string): string {
    const origin = this.#origins.get(path);
    if (origin !== undefined) return `${origin}\0${this.stamp(origin)}`;
    const entry = this.tree.entries.get(path);
    if (entry) return (entry.mode === "100644" ? "" : entry.mode) + (entry.lfs?.oid ?? entry.oid);
    return this.#folders.has(path) ? (this.#unitStamps.get(path) ?? "folder") : "";
  }

  walk(path: string): Walk {
    let walk = this.#walks.get(path);
    if (!walk) {
      const stamps: Walk["stamps"] = [];
      walk = { place: this.locate(path, (step) => stamps.push([step, this.stamp(step)])), stamps };
      this.#walks.set(path, walk);
    }
    return walk;
  }

  /** Follows a path step by step as the operating system would, telling `visit` of each step. */
  locate(path: string, visit?: (step: string) => void): Place {
    const links: string[] = [];
    const submodules: string[] = [];
    if (path.startsWith("/")) return { kind: "outside", path, links, submodules };
    const ahead = path.split("/");
    let here = ".";
    for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
      if (name === "" || name === ".") continue;
      if (name === "..") {
        if (here === ".") return { kind: "outside", path, links, submodules };
        here = parentOf(here);
        continue;
      }
      const next = here === "." ? name : `${here}/${name}`;
      visit?.(next);
      const origin = this.#origins.get(next);
      if (origin !== undefined) {
        here = ".";
        ahead.unshift(...origin.split("/"));
        continue;
      }
      if (this.tree.entries.get(next)?.mode === SUBMODULE) {
        submodules.push(next);
        const failure = this.tree.unavailable.get(next);
        if (!this.tree.submodules.has(next))
          return { kind: "submodule", path: next, links, submodules, failure };
      }
      const target = this.#targets.get(next);
      if (target === undefined) here = next;
      else if (links.push(next) > MAX_LINKS) return { kind: "loop", path, links, submodules };
      else if (target.startsWith("/")) return { kind: "outside", path, links, submodules };
      else ahead.unshift(...target.split("/"));
    }
    const kind =
      this.#folders.has(here) || this.tree.submodules.has(here)
        ? "folder"
        : this.tree.entries.has(here)
          ? "file"
          : "missing";
    return { kind, path: here, links, submodules };
  }
}

/** Why a root that needs this place cannot run, if the place is one that no checkout holds. */
export function obstacleAt({ kind, path, links, failure }: Place): string | undefined {
  if (kind === "submodule") {
    return (
      failure ??
      `${path} is a git submodule, and roots are not looked for in one. Call it as a module from a root.`
    );
  }
  if (kind === "loop")
    return `${links[0]} is a symbolic link that leads in a circle. Point it at a file or folder.`;
  if (kind !== "outside" || links.length === 0) return undefined;
  return `${links.at(-1)} is a symbolic link that leads out of the repository. Commit what it points to instead.`;
}
