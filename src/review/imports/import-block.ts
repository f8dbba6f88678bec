import { blockAddress } from "../address.ts";
import type { Block, SourceFile } from "../source/source-file.ts";
import { literalAt, quoted, unquoted } from "./literals.ts";

/** Keeps code to one of the workspaces that share it. */
export interface Guard {
  /** Such as `terraform.workspace`. */
  expression: string;
  /** What that is in this workspace alone. */
  value: string;
}

export function importBlock(to: string, id: string, guard?: Guard): string {
  if (!guard) return `import {\n  to = ${to}\n  id = ${quoted(id)}\n}\n`;
  const ids = `{ ${entry(guard, id)} }`;
  const own = `{ for name, id in ${ids} : name => id if name == ${guard.expression} }`;
  return `import {\n  for_each = ${own}\n  to       = ${to}\n  id       = each.value\n}\n`;
}

export function guardedCount({ expression, value }: Guard): string {
  return `${expression} == ${quoted(value)} ? 1 : 0`;
}

function entry({ value }: Guard, id: string): string {
  return `${quoted(value)} = ${quoted(id)}`;
}

export interface WrittenImport {
  file: SourceFile;
  place: string;
  /** What it imports in this workspace, if the block says so plainly. */
  id?: string;
  /** For a block of `importBlock` that has only other workspaces: its file with this one too. */
  extended?: (id: string) => string;
}

/** The block that imports to this address. Engines allow only one, whatever its for_each. */
export function writtenImport(files: SourceFile[], to: string, guard?: Guard): WrittenImport | undefined {
  const block = importsIn(files).find((it) => targetOf(it) === to);
  if (!block) return undefined;
  const { file } = block;
  const found = { file, place: file.place(block.body[0] - 1) };
  const each = valueOf(block, "for_each");
  if (!each) {
    const source = file.source(valueOf(block, "id") ?? [0, 0]);
    return quoted(unquoted(source)) === source ? { ...found, id: unquoted(source) } : found;
  }
  const map = each[0] + 6;
  const isGuarded =
    guard &&
    file.has(each[0], "{", "for", "name", ",", "id", "in", "{") &&
    file.compact([file.after(map), each[1]]) === `:name=>idifname==${guard.expression}}`;
  const ids = isGuarded ? literalAt(file, [map, file.after(map)]) : undefined;
  if (!guard || ids?.kind !== "map" || ids.entries.length === 0) return found;
  const own = ids.entries.find(([key]) => unquoted(key) === guard.value)?.[1];
  if (own) return own.kind === "scalar" ? { ...found, id: unquoted(own.source) } : found;
  const { start } = file.tokens[map + 1]!;
  return {
    ...found,
    extended: (id) => `${file.text.slice(0, start)}${entry(guard, id)}, ${file.text.slice(start)}`,
  };
}

/** The resources whose import blocks have this ID. In another account or region, it names another object. */
export function importedWith(files: SourceFile[], id: string): string[] {
  return importsIn(files)
    .filter(({ file, body }) => file.source(body).includes(quoted(id)))
    .map((block) => blockAddress(targetOf(block)));
}

function importsIn(files: SourceFile[]): Block[] {
  return files.flatMap(({ blocks }) => blocks).filter(({ type }) => type === "import");
}

function targetOf(block: Block): string {
  return block.file.compact(valueOf(block, "to") ?? [0, 0]);
}

function valueOf(block: Block, name: string) {
  return block.attributes.find((it) => it.name === name)?.value;
}
