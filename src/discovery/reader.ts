import { Refusal } from "../support/errors.ts";
import type { Format } from "./documents.ts";
import { obstacleAt, type Folders, type Place } from "./folders.ts";
import type { GeneratedUnit } from "./terragrunt-stacks.ts";

/** Files that are taken by the folder, which is done afresh for each commit. */
export interface Spread {
  dir: string;
  /**
   * "all": everything below. "loose": but for incidental files and folders with code of their own.
   * "shared": but for incidental files and roots.
   * "possible": no inputs, but a program or an unknown path may read them, so a job wants their real contents.
   */
  take: "all" | "loose" | "shared" | "possible";
  /** Of paths relative to `dir`. */
  pattern?: RegExp;
}

/** All that was looked at, present or not: what was concluded holds for any commit that looks the same. */
export interface Trace {
  stamps: Map<string, string>;
  /** A folder's files, and under its path with a slash, its subfolders. */
  listings: Map<string, readonly string[]>;
  /** A submodule or an LFS file was not there to look at, and may be next time. */
  incomplete?: boolean;
}

export function stillHolds({ stamps, listings, incomplete }: Trace, folders: Folders): boolean {
  if (incomplete) return false;
  for (const [path, stamp] of stamps) if (folders.stamp(path) !== stamp) return false;
  for (const [dir, before] of listings) {
    const now = dir.endsWith("/") ? folders.foldersIn(dir.slice(0, -1)) : folders.filesIn(dir);
    if (now.length !== before.length || now.some((path, index) => path !== before[index])) return false;
  }
  return true;
}

/** Reads a commit on behalf of one folder, and notes what it needs and what is wrong with it. */
export class Reader {
  readonly files = new Set<string>();
  readonly spreads: Spread[] = [];
  readonly errors = new Set<string>();
  readonly trace: Trace = { stamps: new Map(), listings: new Map() };
  /** Folders that a source may turn out to name. They may be partly unknown. */
  readonly possibleSources = new Set<string>();
  /** Sources that are fetched. One may be this repository's own. */
  readonly remoteSources = new Set<string>();
  /** Why the code does not show all that it reads. It completes "the root …". */
  mayReadAnything: string | undefined;
  /** It reads a file whose path starts in a known folder, and has an unknown part. */
  hasOpenPath = false;
  readonly #folders: Folders;

  constructor(folders: Folders) {
    this.#folders = folders;
  }

  list(dir: string): readonly string[] {
    const files = this.#folders.filesIn(dir);
    this.trace.listings.set(dir, files);
    return files;
  }

  /** The files at any depth whose paths from `dir` match. */
  below(dir: string, pattern: RegExp): string[] {
    const { path: top, kind } = this.peek(dir);
    const dirs = kind === "folder" ? [top] : [];
    for (const folder of dirs) dirs.push(...this.subfolders(folder));
    const start = top === "." ? 0 : top.length + 1;
    return dirs.flatMap((folder) => this.list(folder)).filter((path) => pattern.test(path.slice(start)));
  }

  subfolders(dir: string): readonly string[] {
    const folders = this.#folders.foldersIn(dir);
    this.trace.listings.set(`${dir}/`, folders);
    return folders;
  }

  /** Takes over what has been read for it elsewhere. */
  adopt(o: {
    files: Iterable<string>;
    spreads: Spread[];
    errors: Iterable<string>;
    mayReadAnything?: string;
  }): void {
    for (const path of o.files) this.files.add(path);
    for (const error of o.errors) this.errors.add(error);
    this.spreads.push(...o.spreads);
    this.mayReadAnything ??= o.mayReadAnything;
  }

  /** What a stack says of the unit that it generates in a folder. */
  generated(dir: string): GeneratedUnit | undefined {
    this.trace.stamps.set(dir, this.#folders.stamp(dir));
    return this.#folders.generated.get(dir);
  }

  /** Looks, without making the path an input. */
  peek(path: string): Place {
    const { place, stamps } = this.#folders.walk(path);
    for (const [step, stamp] of stamps) if (!this.trace.stamps.has(step)) this.trace.stamps.set(step, stamp);
    if (place.kind === "submodule") this.trace.incomplete = true;
    return place;
  }

  /** Makes a file, and the links and submodules on the way to a file or folder, inputs. */
  need(path: string): Place {
    const place = this.peek(path);
    for (const step of [...place.links, ...place.submodules]) this.files.add(step);
    if (place.kind === "file") this.files.add(place.path);
    const obstacle = obstacleAt(place);
    if (obstacle) this.errors.add(obstacle);
    return place;
  }

  /** Identifies the content at a path; empty when there is none. */
  stamp(path: string): string {
    return this.#folders.stamp(this.peek(path).path);
  }

  /** Reads a file without making it an input. Undefined if it is missing, in Git LFS or does not parse. */
  async glance<T>(path: string, format: Format<T>): Promise<T | undefined> {
    return this.peek(path).kind === "file" ? (await this.glanceAll([path], format))[0] : undefined;
  }

  /** As `glance`, with one git process for all. */
  async glanceAll<T>(paths: string[], format: Format<T>): Promise<(T | undefined)[]> {
    const { tree } = this.#folders;
    const files = paths
      .map((path) => this.peek(path))
      .map(({ kind, path }) => (kind === "file" && !tree.entries.get(path)?.lfs ? path : undefined));
    const found = await format.readAll(
      tree,
      files.filter((path) => path !== undefined),
    );
    return files.map((path) => {
      const parsed = path === undefined ? undefined : found.get(path);
      return parsed && "value" in parsed ? parsed.value : undefined;
    });
  }

  /** Undefined for a missing file, and for one that does not parse, which is an error. */
  async read<T>(path: string, format: Format<T>): Promise<T | undefined> {
    const place = this.need(path);
    if (place.kind !== "file") return undefined;
    try {
      const parsed = await format.read(this.#folders.tree, place.path);
      if ("value" in parsed) return parsed.value;
      this.errors.add(`${place.path} does not parse: ${parsed.error}`);
    } catch (error) {
      if (!(error instanceof Refusal) || !this.#folders.tree.entries.get(place.path)?.lfs) throw error;
      this.errors.add(error.message);
      this.trace.incomplete = true;
    }
    return undefined;
  }
}
