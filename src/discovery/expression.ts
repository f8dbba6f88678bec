import { PURE_FUNCTIONS, type Functions } from "./functions.ts";
import { isBody, parseTemplate, unescaped, type Body } from "./hcl.ts";
import { keysOf, type Syntax } from "./syntax.ts";
import { isKnown, textOf, UNKNOWN } from "./values.ts";

/** What names and functions mean in one place. A name may hold a function that gives its value when first used. */
export interface Scope {
  names: Body;
  functions: Functions;
  /** Evaluates some forms in its own way, and gives undefined for the others. */
  forms?: (node: Syntax, scope: Scope) => Promise<unknown> | undefined;
}

/** Longer than any path or generated file; locals that double each other would otherwise fill the memory. */
const MAX_TEXT = 100_000;

/** Computes once. Asked again while it is computing, as in a circle of locals, it is unknown. */
export function lazy(compute: () => Promise<unknown>): () => Promise<unknown> {
  let state: { value: unknown } | undefined;
  return async () => {
    if (!state) {
      state = { value: UNKNOWN };
      state.value = await compute();
    }
    return state.value;
  };
}

interface Written {
  raw: unknown;
  scope: Scope;
}

export function lazily(attributes: Body, scope: Scope): Body {
  const later = (raw: unknown) =>
    Object.assign(
      lazy(() => evaluate(raw, scope)),
      { written: { raw, scope } },
    );
  return Object.fromEntries(Object.entries(attributes).map(([name, raw]) => [name, later(raw)]));
}

/** The expression behind a member that `lazily` made. */
export function writtenAs(value: unknown): Written | undefined {
  return typeof value === "function" ? (value as { written?: Written }).written : undefined;
}

export async function member(value: unknown, key: string): Promise<unknown> {
  if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return UNKNOWN;
  const found: unknown = Reflect.get(value, key);
  return typeof found === "function" ? found() : found;
}

// One after another, since `lazy` takes a second request for a circle.
async function inTurn<T>(items: T[], compute: (item: T) => Promise<unknown>): Promise<unknown[]> {
  const values = [];
  for (const item of items) values.push(await compute(item));
  return values;
}

/** As much of an attribute's value as the repository alone can tell. */
export async function evaluate(raw: unknown, scope: Scope): Promise<unknown> {
  if (Array.isArray(raw)) return inTurn(raw, (item) => evaluate(item, scope));
  if (isBody(raw)) return lazily(raw, scope);
  if (typeof raw !== "string" || !/[$%]\{/.test(raw)) return raw;
  const values = await inTurn(await parseTemplate(raw), (part) => evaluateSyntax(part, scope));
  if (values.length === 0) return UNKNOWN;
  return values.length === 2 && values[1] === "\n" ? values[0] : joined(values).replace(/\n$/, "");
}

function joined(values: unknown[]): string {
  const text = values.map(textOf).join("");
  return text.length > MAX_TEXT ? UNKNOWN : text;
}

async function traverse(start: unknown, keys: string[]): Promise<unknown> {
  let value = start;
  for (const key of keys) value = await member(value, key);
  return value;
}

export async function evaluateSyntax(node: Syntax | undefined, scope: Scope): Promise<unknown> {
  if (!node) return UNKNOWN;
  const own = scope.forms?.(node, scope);
  if (own) return own;
  const child = (index: number) => evaluateSyntax(node.children[index], scope);
  const children = () => inTurn(node.children, (part) => evaluateSyntax(part, scope));
  switch (node.type) {
    case "literalValue":
      if (node.meta.type === "bool") return node.meta.value === "true";
      return node.meta.type === "string" || node.meta.type === "number" ? unescaped(node.meta.value) : null;
    case "template":
      return joined(await children());
    case "tuple":
      return children();
    case "":
    case "templateWrap":
      return child(0);
    case "scopeTraversal":
      return traverse(scope.names, keysOf(node.meta));
    case "relativeTraversal":
      return traverse(await child(0), keysOf(node.meta));
    case "index":
      return member(await child(0), textOf(await child(1)));
    case "object": {
      // Keys and values alternate among the children, but only `items` has the keys' names.
      const keyOf = (value: Syntax) =>
        Object.entries(node.meta.items).filter(([, text]) => text === value.meta?.value);
      const values = node.children.filter((_, index) => index % 2 === 1);
      return Object.fromEntries(
        values.flatMap((value) =>
          keyOf(value).map(([key]) => [
            key.replace(/^"(.*)"$/, "$1"),
            lazy(() => evaluateSyntax(value, scope)),
          ]),
        ),
      );
    }
    case "conditional": {
      const condition = await child(0);
      return typeof condition === "boolean" ? child(condition ? 1 : 2) : UNKNOWN;
    }
    case "binaryOp": {
      const [left = UNKNOWN, right = UNKNOWN] = (await children()).map(textOf);
      if (!isKnown(left + right) || !["equal", "notEqual"].includes(node.meta.operator)) return UNKNOWN;
      return (left === right) === (node.meta.operator === "equal");
    }
    case "function": {
      const { name } = node.meta;
      const owner = [scope.functions, PURE_FUNCTIONS].find((functions) => Object.hasOwn(functions, name));
      return (await owner?.[name]?.(...(await children()))) ?? UNKNOWN;
    }
    default:
      return UNKNOWN;
  }
}

/** A value with nothing lazy left in it, as plain data. */
export async function settled(value: unknown, depth = 0): Promise<unknown> {
  // A local may hold itself.
  if (depth > 6) return UNKNOWN;
  if (Array.isArray(value)) return inTurn(value, (item) => settled(item, depth + 1));
  if (!isBody(value)) return value;
  const plain = new Map<string, unknown>();
  for (const key of Object.keys(value)) plain.set(key, await settled(await member(value, key), depth + 1));
  return Object.fromEntries(plain);
}
