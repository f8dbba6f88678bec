// The expressions that the engines generate: constants, and jsonencode() of a constant.
import { instanceKey } from "../address.ts";
import type { SourceFile, Span } from "../source/source-file.ts";

export type Literal =
  | { kind: "scalar"; source: string }
  | { kind: "list"; items: Literal[] }
  | { kind: "map"; entries: [key: string, value: Literal][] }
  | { kind: "json"; of: Literal };

const LETTERS: Record<string, string> = { n: "\n", r: "\r", t: "\t" };

export function quoted(text: string): string {
  return instanceKey(text).slice(1, -1);
}

/** The text of a string in quotes. Anything else stays as it is written. */
export function unquoted(source: string): string {
  if (!source.startsWith('"')) return source;
  return source.slice(1, -1).replaceAll(/\\(?:u[\da-f]{4}|U[\da-f]{8}|.)|\$\$\{|%%\{/g, (escape) => {
    if (!escape.startsWith("\\")) return escape.slice(1);
    if (escape.length > 2) return String.fromCodePoint(Number.parseInt(escape.slice(2), 16));
    return LETTERS[escape.charAt(1)] ?? escape.charAt(1);
  });
}

export function literalAt(file: SourceFile, [from, to]: Span): Literal {
  const [encoded] = file.call([from, to], "jsonencode") ?? [];
  if (encoded) return { kind: "json", of: literalAt(file, encoded) };
  if (file.has(from, "["))
    return { kind: "list", items: piecesOf(file, file.inside(from)).map((item) => literalAt(file, item)) };
  if (!file.has(from, "{")) return { kind: "scalar", source: file.source([from, to]) };
  const entries = piecesOf(file, file.inside(from)).map(([key, end]): [string, Literal] => [
    file.source([key, file.after(key)]),
    literalAt(file, [file.after(key) + 1, end]),
  ]);
  return { kind: "map", entries };
}

function piecesOf(file: SourceFile, span: Span): Span[] {
  return file.items(span).flatMap(([from, to]) => {
    const commas = file.outermost([from, to]).filter((at) => file.has(at, ","));
    return [from - 1, ...commas]
      .map((before, index): Span => [before + 1, commas[index] ?? to])
      .filter(([start, end]) => start < end);
  });
}

/** `fmt` indents and aligns it. */
export function sourceOf(literal: Literal): string {
  if (literal.kind === "scalar") return literal.source;
  if (literal.kind === "json") return `jsonencode(${sourceOf(literal.of)})`;
  if (literal.kind === "list") return `[${literal.items.map(sourceOf).join(", ")}]`;
  const lines = literal.entries.map(([key, value]) => `${key} = ${sourceOf(value)}\n`);
  return lines.length > 0 ? `{\n${lines.join("")}}` : "{}";
}

/** As plain data, with every scalar as text. */
export function dataOf(literal: Literal): unknown {
  if (literal.kind === "scalar") return literal.source === "null" ? null : unquoted(literal.source);
  if (literal.kind === "json") return dataOf(literal.of);
  if (literal.kind === "list") return literal.items.map(dataOf);
  return Object.fromEntries(literal.entries.map(([key, value]) => [unquoted(key), dataOf(value)]));
}

/** A copy with other scalars, and without the entries whose key `keeps` rejects. */
export function rewritten(
  literal: Literal,
  change: (source: string) => string,
  keeps: (key: string) => boolean = () => true,
): Literal {
  const inner = (part: Literal) => rewritten(part, change, keeps);
  if (literal.kind === "scalar") return { kind: "scalar", source: change(literal.source) };
  if (literal.kind === "json") return { kind: "json", of: inner(literal.of) };
  if (literal.kind === "list") return { kind: "list", items: literal.items.map(inner) };
  const entries = literal.entries.filter(([key]) => keeps(key));
  return { kind: "map", entries: entries.map(([key, value]) => [key, inner(value)]) };
}
