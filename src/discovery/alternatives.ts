import { evaluate, evaluateSyntax, member, writtenAs, type Scope } from "./expression.ts";
import { isBody, parseTemplate } from "./hcl.ts";
import { keysOf, type Syntax } from "./syntax.ts";
import { isKnown, textOf, UNKNOWN } from "./values.ts";

const MOST_ALTERNATIVES = 64;
/** Also ends a circle of locals. */
const MAX_DEPTH = 12;

/** Every text that an attribute may turn out to be, or hold in its list. Each may still have unknown parts. */
export async function alternativesOf(raw: unknown, scope: Scope, depth = 0): Promise<string[]> {
  if (Array.isArray(raw)) return ofEach(raw, (item) => alternativesOf(item, scope, depth));
  const value = await evaluate(raw, scope);
  const texts = value === null ? [] : [value].flat().map(textOf);
  if (texts.every(isKnown) || typeof raw !== "string") return texts;
  const parts = await parseTemplate(raw);
  if (parts.length === 0) return texts;
  return (await joinings(parts, scope, depth)).map((text) => text.replace(/\n$/, ""));
}

/** As `alternativesOf`, for a part of an expression. Null, which names nothing, is left out. */
export async function alternativesAt(node: Syntax | undefined, scope: Scope, depth = 0): Promise<string[]> {
  const value = await evaluateSyntax(node, scope);
  const texts = value === null ? [] : [value].flat().map(textOf);
  if (!node || texts.every(isKnown) || depth > MAX_DEPTH) return texts;
  const among = (nodes: Syntax[]) => ofEach(nodes, (inner) => alternativesAt(inner, scope, depth + 1));
  const [first, ...rest] = node.children ?? [];
  const members = async () => {
    const holder = await evaluateSyntax(first, scope);
    if (!isBody(holder) && !Array.isArray(holder)) return [UNKNOWN];
    return ofEach(Object.keys(holder), async (key) => [await member(holder, key)].flat().map(textOf));
  };
  switch (node.type) {
    case "template":
      return joinings(node.children, scope, depth + 1);
    case "":
    case "templateWrap":
    case "tuple":
      return among(node.children);
    case "conditional": {
      const condition = await evaluateSyntax(first, scope);
      return among(rest.filter((_, index) => condition !== (index === 1)));
    }
    case "index":
      return members();
    case "function":
      if (node.meta.name === "lookup") return [...(await members()), ...(await among(rest.slice(1)))];
      return ["try", "coalesce", "concat"].includes(node.meta.name) ? among(node.children) : texts;
    case "scopeTraversal":
      break;
    default:
      return texts;
  }
  const keys = keysOf(node.meta);
  let holder: unknown = scope.names;
  for (const key of keys.slice(0, -1)) holder = await member(holder, key);
  const written = isBody(holder) ? writtenAs(holder[keys.at(-1) ?? ""]) : undefined;
  return written ? alternativesOf(written.raw, written.scope, depth + 1) : texts;
}

async function ofEach<T>(items: T[], compute: (item: T) => Promise<string[]>): Promise<string[]> {
  const found = new Set<string>();
  for (const item of items) for (const text of await compute(item)) found.add(text);
  return found.size > MOST_ALTERNATIVES ? [UNKNOWN] : [...found];
}

async function joinings(parts: Syntax[], scope: Scope, depth: number): Promise<string[]> {
  let texts = [""];
  for (const part of parts) {
    const ends = await alternativesAt(part, scope, depth);
    const kept = texts.length * ends.length > MOST_ALTERNATIVES ? [UNKNOWN] : ends;
    texts = texts.flatMap((start) => kept.map((end) => start + end));
  }
  return texts;
}
