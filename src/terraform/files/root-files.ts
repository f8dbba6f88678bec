import { isAbsolute, join, relative } from "node:path";
import type { RootFiles } from "../../discovery/planned-code.ts";
import { leavesBase, namesAt, readLinkedTextAt } from "./job-files.ts";

/** Where the engine runs for a root. It is plain data, for another thread. */
export interface CodePlace {
  tree: string;
  /** Relative to the tree. */
  workingDir: string;
  engine: string;
}

/** Nothing outside the tree is read. */
export function filesAt({ tree, workingDir, engine }: CodePlace): RootFiles {
  const inTree = (path: string) => (isAbsolute(path) ? relative(tree, path) : join(workingDir, path));
  return {
    engine,
    list: async (dir) => (leavesBase(inTree(dir)) ? [] : namesAt(tree, inTree(dir)).catch(() => [])),
    read: (path) => readLinkedTextAt(tree, inTree(path)).catch(() => undefined),
  };
}
