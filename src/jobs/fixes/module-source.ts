import { posix } from "node:path";
import { variantIn, type Layout } from "../../discovery/layout.ts";
import { isLocalSource } from "../../discovery/module-source.ts";
import { isModuleFile } from "../../discovery/names.ts";
import { SYMLINK, type Tree } from "../../git/tree.ts";
import { stepsOf } from "../../review/address.ts";
import { SourceFile } from "../../review/source/source-file.ts";
import type { RootName } from "../../runs/names.ts";
import { Refusal } from "../../support/errors.ts";

const MOST_LINKS = 10;

export interface ModuleSource {
  /** By their own paths, and not those of links to them. */
  files: SourceFile[];
  /** The text of its files that tfchat cannot edit, such as JSON. */
  fixed: Map<string, string>;
}

/** The files of the module that declares a block of this root, as `branch` has them. */
export async function moduleSourceOf(
  branch: Tree,
  layout: Layout,
  root: RootName,
  block: string,
): Promise<ModuleSource> {
  const variant = variantIn(layout, root);
  const engine = variant?.definition.engine ?? "terraform";
  // A Terragrunt unit's source comes first among what it wraps.
  const [wrapped] = variant?.candidate.wraps ?? [];
  let dir = wrapped !== undefined && filesIn(branch, wrapped, engine).length > 0 ? wrapped : root.dir;
  const own = filesIn(branch, root.dir, engine);
  const isReplaced = (path: string) => own.includes(posix.join(root.dir, posix.basename(path)));
  let module = await read(branch, [
    ...filesIn(branch, dir, engine).filter((path) => !isReplaced(path)),
    ...own,
  ]);

  for (const { name } of stepsOf(block).slice(0, -1)) {
    const call = module.files.flatMap((file) => file.blocks).find(({ address }) => address === name);
    const value = call?.attributes.find((attribute) => attribute.name === "source")?.value;
    const source = (value && /^"([^"$]*)"$/.exec(call.file.source(value))?.[1]) ?? "";
    if (!isLocalSource(source))
      throw new Refusal(
        `${block} is in a module whose source is not a path in this repository. Change it there.`,
      );
    dir = await followed(branch, posix.join(dir, source).replace(/\/$/, ""));
    module = await read(branch, filesIn(branch, dir, engine));
  }
  return module;
}

function filesIn(tree: Tree, dir: string, engine: string): string[] {
  const paths = [...tree.entries.keys()].filter((path) => isModuleFile(path) && posix.dirname(path) === dir);
  if (engine !== "opentofu") return paths.filter((path) => /\.tf(\.json)?$/.test(path));
  return paths.filter(
    (path) => !/\.tf(\.json)?$/.test(path) || !paths.includes(path.replace(/\.tf(?=(\.json)?$)/, ".tofu")),
  );
}

/** The path without links in it. */
export async function followed(tree: Tree, start: string): Promise<string> {
  let path = start;
  for (let count = 0; count < MOST_LINKS; count++) {
    const parts = path.split("/");
    const link = parts
      .map((_, depth) => parts.slice(0, depth + 1).join("/"))
      .find((above) => tree.entries.get(above)?.mode === SYMLINK);
    if (link === undefined) break;
    const target = (await tree.read([link])).get(link) ?? "";
    path = posix.join(posix.dirname(link), target, path.slice(link.length)).replace(/\/$/, "");
  }
  return path;
}

async function read(tree: Tree, paths: string[]): Promise<ModuleSource> {
  const module: ModuleSource = { files: [], fixed: new Map() };
  const real = await Promise.all(paths.map((path) => followed(tree, path)));
  for (const [path, text] of await tree.read([...new Set(real)])) {
    // Bytes that are not UTF-8 were replaced on reading, and writing the text back would destroy them.
    const isEditable =
      !path.endsWith(".json") &&
      !text.includes("\uFFFD") &&
      !tree.entries.get(path)?.lfs &&
      tree.partOf(path) === tree.top;
    const file = isEditable ? SourceFile.parse(path, text) : undefined;
    if (file) module.files.push(file);
    else module.fixed.set(path, text);
  }
  return module;
}
