import { posix } from "node:path";
import { SUBMODULE, SYMLINK, type Tree } from "../git/tree.ts";
import { Refusal } from "../support/errors.ts";

const MOST_LINKS = 8;

/**
 * The wanted files at or under a path, with links followed. One that cannot be read is an error:
 * leaving it out would drop a rule in silence.
 */
export async function readRules(
  tree: Tree,
  path: string,
  wanted: (file: string) => boolean,
): Promise<Map<string, string>> {
  const sources = [...(await locate(tree, path, 0))].filter(([name]) => wanted(name));
  const contents = await tree.read(sources.map(([, source]) => source));
  return new Map(sources.map(([name, source]) => [name, contents.get(source) ?? ""]));
}

/** From each file's name under `path` to the file that holds its content. */
async function locate(tree: Tree, path: string, links: number): Promise<Map<string, string>> {
  const found = new Map<string, string>();
  for (const [name, { mode }] of tree.entries) {
    if (path !== "." && name !== path && !name.startsWith(`${path}/`)) continue;
    if (mode === SUBMODULE) {
      throw new Refusal(`${name} on the default branch is a submodule, which tfchat does not read.`);
    }
    if (mode !== SYMLINK) {
      found.set(name, name);
      continue;
    }
    const link = (await tree.read([name])).get(name) ?? "";
    const target = posix.join(posix.dirname(name), link, ".");
    const linked =
      posix.isAbsolute(link) || links === MOST_LINKS ? undefined : await locate(tree, target, links + 1);
    if (!linked?.size) throw new Refusal(`${name} on the default branch links to nothing in the repository.`);
    for (const [inner, source] of linked) found.set(posix.join(name, posix.relative(target, inner)), source);
  }
  return found;
}
