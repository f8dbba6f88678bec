import { askParser } from "./parser-process.ts";
import { giveUp, readPlainly, type Expression } from "./plain-hcl.ts";
import { UNKNOWN } from "./values.ts";

interface Node<Type extends string, Meta = unknown> {
  type: Type;
  children: Syntax[];
  /** `value` is the source. */
  meta: { value: string } & Meta;
}

interface Steps {
  /** A key that is true, false or null has no segment. */
  traversal: { segment?: string }[];
}

/** What discovery uses of the syntax tree of @cdktn/hcl2json. The type "" is for parentheses and an object's keys. */
export type Syntax =
  | Node<"literalValue", { type: string }>
  | Node<"scopeTraversal" | "relativeTraversal", Steps>
  | Node<"function", { name: string }>
  | Node<"object", { items: Record<string, string> }>
  | Node<"binaryOp", { operator: string }>
  | Node<"template" | "templateWrap" | "tuple" | "index" | "conditional" | "for" | "splat" | "unaryOp">
  | { type: ""; children: Syntax[]; meta?: undefined };

/** Those that bind least come first. Arithmetic is left to the full parser. */
const OPERATORS = [{ "||": "logicalOr" }, { "&&": "logicalAnd" }, { "==": "equal", "!=": "notEqual" }].map(
  (names) => new Map(Object.entries(names)),
);
/** Not a splat. */
const PLAIN_STEP = /^\.([A-Za-z_][\w-]*)$/;
/** An index that is a step of a traversal, and is spelt there as it is written. */
const PLAIN_KEY = /^(0|[1-9]\d{0,8}|"[\w ./:-]*")$/;

export function keysOf({ traversal }: Steps): string[] {
  return traversal.map(({ segment = UNKNOWN }) => segment.replace(/^"(.*)"$/, "$1"));
}

/** Like a body's strings, and unlike quoted ones, a heredoc has no backslash escapes. */
function heredocOf(text: string): string {
  return `<<TFCHAT_TEMPLATE\n${text}\nTFCHAT_TEMPLATE\n`;
}

function literal(value: string, type = "string"): Syntax {
  return { type: "literalValue", children: [], meta: { type, value } };
}

function stepped(from: Syntax, segment: string, value: string): Syntax {
  return from.type === "scopeTraversal" || from.type === "relativeTraversal"
    ? { ...from, meta: { value, traversal: [...from.meta.traversal, { segment }] } }
    : { type: "relativeTraversal", children: [from], meta: { value, traversal: [{ segment }] } };
}

function operationOf(terms: Expression[], text: string): Syntax {
  const [only = giveUp()] = terms;
  if (terms.length === 1) return syntaxOf(only, text);
  const signs = terms.slice(1).map(({ start }, at) => text.slice(terms[at]?.end, start).trim());
  if (!signs.every((sign) => OPERATORS.some((names) => names.has(sign)))) giveUp();
  const weakest = OPERATORS.find((names) => signs.some((sign) => names.has(sign))) ?? giveUp();
  const at = signs.findLastIndex((sign) => weakest.has(sign));
  return {
    type: "binaryOp",
    children: [terms.slice(0, at + 1), terms.slice(at + 1)].map((side) => operationOf(side, text)),
    meta: { value: text.slice(only.start, terms.at(-1)?.end), operator: weakest.get(signs[at] ?? "") ?? "" },
  };
}

/** Texts that follow each other, as a heredoc's lines do, are one literal. */
function nodesOf(parts: (string | Expression)[], text: string): Syntax[] {
  const nodes: Syntax[] = [];
  for (const [at, part] of parts.entries()) {
    if (typeof part !== "string") nodes.push(syntaxOf(part, text));
    else nodes.push(literal(typeof parts[at - 1] === "string" ? nodes.pop()?.meta?.value + part : part));
  }
  return nodes;
}

function syntaxOf(expression: Expression, text: string): Syntax {
  const { type = giveUp(), children: parts = [] } = expression;
  const inner = parts.filter((part) => typeof part !== "string");
  if (type === "binaryOp") return operationOf(inner, text);
  const sourceOf = (part?: Expression) => text.slice(part?.start, part?.end);
  const value = sourceOf(expression);
  const children = nodesOf(parts, text);
  const [first = literal(""), second] = children;
  switch (type) {
    case "":
      return { type, children };
    case "literalValue":
      return literal(value, value === "null" ? "dynamic" : /^\d/.test(value) ? "number" : "bool");
    case "template":
      return { type, children: children.length > 0 ? children : [first], meta: { value } };
    case "scopeTraversal":
      return { type, children, meta: { value, traversal: [{ segment: value }] } };
    case "relativeTraversal":
      return stepped(
        first,
        PLAIN_STEP.exec(text.slice(inner[0]?.end, expression.end))?.[1] ?? giveUp(),
        value,
      );
    case "index": {
      if (PLAIN_KEY.test(sourceOf(inner[1]))) return stepped(first, sourceOf(inner[1]), value);
      const isConstant =
        second?.type === "literalValue" || (second?.type === "template" && second.children.length === 1);
      return isConstant ? giveUp() : { type, children, meta: { value } };
    }
    case "function":
      return { type, children, meta: { value, name: value.slice(0, value.indexOf("(")) } };
    case "object": {
      const items = new Map<string, string>();
      for (let at = 0; at < inner.length; at += 2) {
        items.set(sourceOf(inner[at]), sourceOf(inner[at + 1]));
        children[at] = { type: "", children: inner[at]?.isName ? [] : children.slice(at, at + 1) };
      }
      const sorted = [...items].toSorted(([a], [b]) => (a < b ? -1 : 1));
      return { type, children, meta: { value, items: Object.fromEntries(sorted) } };
    }
    default:
      return { type, children, meta: { value } };
  }
}

/** The parts of a template as the full parser gives them. Undefined for one that needs that parser. */
export function plainParts(template: string): Syntax[] | undefined {
  const text = heredocOf(template);
  return readPlainly(text, (parser) => nodesOf(parser.heredoc(), text));
}

/** Empty if the template does not parse. */
export async function fullParts(template: string): Promise<Syntax[]> {
  const parsed = await askParser<Syntax | null>("getExpressionAst", heredocOf(template));
  return "value" in parsed ? (parsed.value?.children ?? []) : [];
}
