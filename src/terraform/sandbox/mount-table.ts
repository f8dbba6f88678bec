import { lstatSync, readlinkSync, type Stats } from "node:fs";
import { dirname, resolve } from "node:path";

const MOST_LINKS = 40;

/** A writable folder that the sandbox shows at another path. */
export interface Moved {
  dir: string;
  seenAt: string;
}

export interface MountRequest {
  writable: string[];
  moved?: Moved;
  /** Read-only, even inside a hidden folder. */
  named: string[];
  /** Read-only, unless hidden. */
  implied: string[];
  /** The same, but traced beforehand. */
  system: Trace[];
  /** Empty, writable and forgotten afterwards. */
  scratch: string[];
  hidden: string[];
}

type Kind = "write" | "read" | "scratch" | "hidden";

export interface Trace {
  real: string;
  /** Undefined when nothing is there. */
  stats: Stats | undefined;
  links: { path: string; target: string }[];
}

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);
}

/**
 * bubblewrap's arguments for a file system that holds only what was asked for. All but the moved folder is
 * mounted at its real path, with the links that lead there, so no second name gets around a hidden path.
 */
export function mountArguments(request: MountRequest): string[] {
  const trace = tracer();
  const { moved } = request;
  const inPlace = request.writable.map(trace);
  const writable = moved ? [...inPlace, trace(moved.dir)] : inPlace;
  const scratch = request.scratch.map(trace);
  const hidden = request.hidden.map(trace).filter(({ stats }) => stats);
  const kinds = new Map<string, Kind>();
  const links = new Map<string, string>();
  const add = (traces: Trace[], kind: Kind) => {
    for (const found of traces) {
      // The job can plant links in its own folder. They must not choose what is mounted.
      if (found.links.some((link) => writable.some(({ real }) => isWithin(link.path, real)))) continue;
      // Settings often name /dev/null. The sandbox has its own, which a mount would make unusable.
      if (kind === "read" && (!found.stats || found.stats.isCharacterDevice())) continue;
      kinds.set(found.real, kind);
      for (const { path, target } of found.links) links.set(path, target);
    }
  };
  const outside = (folders: Trace[]) => (found: Trace) =>
    !folders.some(({ real }) => isWithin(found.real, real));

  add(scratch, "scratch");
  add([...request.system, ...request.implied.map(trace)].filter(outside([...hidden, ...writable])), "read");
  add(request.named.map(trace), "read");
  add(inPlace, "write");
  if (moved) kinds.set(moved.seenAt, "write");
  for (const { real } of hidden)
    kinds.set(real, scratch.some((found) => found.real === real) ? "scratch" : "hidden");

  const mounted = new Map<string, Kind>();
  const showsHost = (path: string) => ["read", "write"].includes(enclosing(mounted, path) ?? "");
  const args: string[] = [];
  const sealed: string[] = [];
  for (const [path, kind] of [...kinds].sort(([a], [b]) => a.length - b.length)) {
    if (kind === "hidden") {
      if (!showsHost(path)) continue;
      const isFolder = statsOf(path)?.isDirectory();
      args.push(...(isFolder ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path]));
      if (isFolder) sealed.push("--remount-ro", path);
    } else if (kind === "scratch") {
      if (enclosing(mounted, path) === "write" || (showsHost(path) && !statsOf(path))) continue;
      args.push("--tmpfs", path);
    } else if (path === moved?.seenAt) {
      args.push("--bind", moved.dir, path);
    } else if (enclosing(mounted, path) !== kind) {
      args.push(kind === "write" ? "--bind" : "--ro-bind-try", path, path);
    }
    mounted.set(path, kind);
  }
  for (const [path, target] of links) if (!showsHost(path)) args.push("--symlink", target, path);
  return [...args, ...sealed];
}

/** Those that exist. */
export function traceAll(paths: string[]): Trace[] {
  return paths.map(tracer()).filter(({ stats }) => stats);
}

/** Most paths start alike, so it looks at each folder once. */
function tracer(): (path: string) => Trace {
  const seen = new Map<string, Stats | undefined>();
  const look = (path: string) => (seen.has(path) ? seen : seen.set(path, statsOf(path))).get(path);
  return (path) => follow(path, look);
}

export function realPathOf(path: string): string {
  return follow(path, statsOf).real;
}

function enclosing(mounted: Map<string, Kind>, path: string): Kind | undefined {
  if (path === "/") return undefined;
  return mounted.get(dirname(path)) ?? enclosing(mounted, dirname(path));
}

/** Resolves a path as the kernel does, noting each link on the way. */
function follow(path: string, look: typeof statsOf): Trace {
  const links: Trace["links"] = [];
  const ahead = resolve(path).split("/");
  let real = "/";
  while (ahead.length > 0) {
    const name = ahead.shift()!;
    if (name === "" || name === ".") continue;
    const next = name === ".." ? dirname(real) : `${real === "/" ? "" : real}/${name}`;
    if (!look(next)?.isSymbolicLink()) {
      real = next;
      continue;
    }
    if (links.length === MOST_LINKS) return { real: next, stats: undefined, links: [] };
    const target = readlinkSync(next);
    links.push({ path: next, target });
    ahead.unshift(...target.split("/"));
    if (target.startsWith("/")) real = "/";
  }
  return { real, stats: look(real), links };
}

/** What the bot cannot reach, the job does not get either. */
function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}
