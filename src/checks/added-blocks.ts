import { posix } from "node:path";
import { SYMLINK, type Tree } from "../git/tree.ts";

/** Adds to the file at `path`. Where that would conflict, be ignored or do damage, the blocks get a new file. */
export async function withBlocks(
  branch: Tree,
  merged: Tree,
  path: string,
  blocks: string,
  { edited = {}, isTaken = false }: { edited?: Record<string, string>; isTaken?: boolean } = {},
): Promise<Record<string, string>> {
  const { dir, name, ext } = posix.parse(path);
  const entry = branch.entries.get(path);
  const texts = await branch.read([path, posix.join(dir, `main${ext}`)]);
  const existing = (edited[path] ?? texts.get(path))?.trimEnd() ?? "";
  const [sample = ""] = texts.values();
  const ended = (text: string) => (sample.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text);
  const usable =
    !isTaken &&
    entry?.mode !== SYMLINK &&
    !entry?.lfs &&
    entry?.oid === merged.entries.get(path)?.oid &&
    (ext === ".tofu" || !merged.entries.has(posix.join(dir, `${name}.tofu`))) &&
    !existing.includes("\uFFFD");
  if (!usable) return { [posix.join(dir, `${name}-${branch.commit.slice(0, 7)}${ext}`)]: ended(blocks) };
  return { [path]: existing + ended(existing === "" ? blocks : `\n\n${blocks}`) };
}
