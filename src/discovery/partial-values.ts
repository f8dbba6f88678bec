// Evaluation for after a plan, when most values are known: it keeps what is known of a value that is not.
import { evaluateSyntax, member, type Scope } from "./expression.ts";
import { PURE_FUNCTIONS, type Functions } from "./functions.ts";
import { isBody, type Body } from "./hcl.ts";
import { keysOf, type Syntax } from "./syntax.ts";
import { isKnown, textOf, UNKNOWN } from "./values.ts";

/** Deeper than any policy. A local may hold itself. */
const MAX_DEPTH = 20;
const FOR = /^[[{]\s*for\s+(?:([\w-]+)\s*,\s*)?([\w-]+)\s+in\b/;
const CHOICE = new RegExp(`^${UNKNOWN}\u0004(\\d+)\u0004$`);

const isOpen = (value: unknown): value is string => typeof value === "string" && !isKnown(value);
const isExact = (value: unknown): value is unknown[] => Array.isArray(value) && !value.some(isOpen);

/** The engine takes the texts "true" and "false" for switches, and variables from the environment are texts. */
function switchOf(value: unknown): boolean | undefined {
  const text = textOf(value);
  return text === "true" || text === "false" ? text === "true" : undefined;
}

/** The keys and values that `for` and `for_each` go through. Undefined where the keys are unknown. */
export async function entriesIn(collection: unknown): Promise<[string, unknown][] | undefined> {
  if (!Array.isArray(collection) && !isBody(collection)) return undefined;
  const entries: [string, unknown][] = [];
  for (const key of Object.keys(collection)) entries.push([key, await member(collection, key)]);
  return entries;
}

/** A list of unknown length is one with an UNKNOWN item, and a choice between values is a text that stands for all. */
export class PartialValues {
  readonly #choices: unknown[][] = [];

  readonly functions: Functions = {
    jsonencode: async (value) => JSON.stringify(await this.plain(value)),
    concat: (...lists) => lists.flatMap((list) => this.items(list)),
    flatten: (list) =>
      this.items(list)
        .flatMap((item) => this.options(item))
        .flat(MAX_DEPTH),
    compact: (list) => this.items(list).filter((item) => item !== null && item !== ""),
    distinct: (list) => [...new Set(this.items(list))],
    sort: (list) => list,
    nonsensitive: (value) => value,
    one: (list) => (Array.isArray(list) && list.length < 2 ? (list[0] ?? "") : this.either(this.items(list))),
    element: (list, index) =>
      isExact(list) && isKnown(textOf(index))
        ? list[Number(index) % list.length]
        : this.either(this.items(list)),
    coalesce: (...values) => {
      const set = values.filter((value) => value !== null && value !== "");
      return isOpen(set[0]) ? this.either(set) : set[0];
    },
    coalescelist: (...lists) => {
      const first = lists.find((list) => !Array.isArray(list) || list.length > 0);
      return Array.isArray(first) ? first : this.either(lists);
    },
    formatlist: (spec, ...args) => {
      const [list, ...more] = args.filter((arg) => Array.isArray(arg));
      const format = (item: unknown) =>
        PURE_FUNCTIONS.format?.(spec, ...args.map((arg) => (arg === list ? item : arg)));
      return more.length > 0 ? UNKNOWN : (list ?? [null]).map(format);
    },
    replace: (text, from, to) =>
      isOpen(from) || /^\/.+\/$/.test(textOf(from))
        ? UNKNOWN
        : this.either(this.options(text).map((one) => textOf(one).split(textOf(from)).join(textOf(to)))),
    length: (value) => (isExact(value) ? value.length : isBody(value) ? Object.keys(value).length : UNKNOWN),
    contains: (list, item) =>
      isExact(list) && !isOpen(item) ? list.map(textOf).includes(textOf(item)) : UNKNOWN,
    keys: (map) => (isBody(map) ? Object.keys(map).toSorted() : UNKNOWN),
    values: async (map) =>
      (await entriesIn(map))?.toSorted(([a], [b]) => (a < b ? -1 : 1)).map(([, value]) => value),
    merge: (...maps) =>
      maps.every((map) => map === null || isBody(map)) ? Object.assign({}, ...maps) : UNKNOWN,
  };

  /** The forms that discovery leaves unknown. For any other it gives undefined. */
  readonly forms = (node: Syntax, scope: Scope): Promise<unknown> | undefined => {
    switch (node.type) {
      case "conditional":
        return this.#conditional(node, scope);
      case "binaryOp":
        return this.#operation(node.meta.operator, node, scope);
      case "unaryOp":
        return evaluateSyntax(node.children[0], scope).then((value) =>
          switchOf(value) === undefined ? UNKNOWN : !switchOf(value),
        );
      case "for":
        return this.#for(node, scope);
      case "splat":
        return this.#splat(node, scope);
      case "object":
        return this.#object(node, node.meta.items, scope);
      case "function":
        if (/\.\.\.\s*\)$/.test(node.meta.value)) return Promise.resolve(UNKNOWN);
        if (node.meta.name === "lookup") return this.#lookup(node, scope);
        return node.meta.name === "try" ? this.#try(node, scope) : undefined;
      default:
        return undefined;
    }
  };

  either(values: unknown[]): unknown {
    return values.length === 1 ? values[0] : `${UNKNOWN}\u0004${this.#choices.push(values) - 1}\u0004`;
  }

  /** All that a value may turn out to be. */
  options(value: unknown): unknown[] {
    const index = typeof value === "string" ? CHOICE.exec(value)?.[1] : undefined;
    return index === undefined
      ? [value]
      : (this.#choices[Number(index)] ?? []).flatMap((one) => this.options(one));
  }

  /** All that may be in a list. */
  items(list: unknown): unknown[] {
    if (Array.isArray(list)) return list;
    return this.options(list).flatMap((one) =>
      Array.isArray(one) ? one.map((item) => this.either([item, null])) : (one ?? []),
    );
  }

  /** As data, in which a choice is the list of its options. */
  async plain(value: unknown, depth = 0): Promise<unknown> {
    const options = this.options(value);
    const whole = options.length === 1 ? options[0] : options;
    const entries = depth < MAX_DEPTH ? await entriesIn(whole) : undefined;
    if (!entries) return typeof whole === "object" && whole !== null ? UNKNOWN : whole;
    for (const entry of entries) entry[1] = await this.plain(entry[1], depth + 1);
    return Array.isArray(whole) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
  }

  async #conditional({ children: [condition, yes, no] }: Syntax, scope: Scope): Promise<unknown> {
    const answer = textOf(await evaluateSyntax(condition, scope));
    if (isKnown(answer)) return evaluateSyntax(answer === "true" ? yes : no, scope);
    return this.either([await evaluateSyntax(yes, scope), await evaluateSyntax(no, scope)]);
  }

  async #operation(operator: string, { children }: Syntax, scope: Scope): Promise<unknown> {
    const sides = [await evaluateSyntax(children[0], scope), await evaluateSyntax(children[1], scope)];
    const [left, right] = sides.map(textOf);
    if (operator === "logicalAnd" && sides.map(switchOf).includes(false)) return false;
    if (operator === "logicalOr" && sides.map(switchOf).includes(true)) return true;
    if (sides.some(isOpen)) return UNKNOWN;
    const isEqual = sides.includes(null)
      ? sides[0] === sides[1]
      : isKnown(`${left}${right}`)
        ? left === right
        : undefined;
    const answers: Record<string, boolean | undefined> = {
      equal: isEqual,
      notEqual: isEqual === undefined ? undefined : !isEqual,
      logicalAnd: left === "true" && right === "true",
      logicalOr: left === "true" || right === "true",
      greaterThan: Number(left) > Number(right),
      greaterThanOrEqual: Number(left) >= Number(right),
      lessThan: Number(left) < Number(right),
      lessThanOrEqual: Number(left) <= Number(right),
    };
    return answers[operator] ?? UNKNOWN;
  }

  async #for({ children: [collection, ...parts], meta }: Syntax, scope: Scope): Promise<unknown> {
    const source = meta?.value ?? "";
    const [, keyName = "", valueName] = FOR.exec(source) ?? [];
    const whole = await evaluateSyntax(collection, scope);
    const entries = await entriesIn(isOpen(whole) ? this.items(whole) : whole);
    if (!valueName || !entries || /\.\.\.\s*(if\b|\}$)/.test(source)) return UNKNOWN;
    const isMap = source.startsWith("{");
    const [keyPart, valuePart, filter] = isMap ? parts : [undefined, ...parts];
    const results: [string, unknown][] = [];
    for (const [key, item] of entries) {
      // A set's keys are its values, and nothing here tells a set from a list.
      const inner = {
        ...scope,
        names: { ...scope.names, [keyName]: isBody(whole) ? key : UNKNOWN, [valueName]: item },
      };
      const isKept = filter ? switchOf(await evaluateSyntax(filter, inner)) : true;
      if (isKept === false) continue;
      const value = await evaluateSyntax(valuePart, inner);
      results.push([
        isMap ? textOf(await evaluateSyntax(keyPart, inner)) : "",
        isKept === true ? value : this.either([value, null]),
      ]);
    }
    if (!isMap) return results.map(([, value]) => value);
    return results.every(([key]) => isKnown(key)) ? Object.fromEntries(results) : UNKNOWN;
  }

  async #splat({ children: [source, each] }: Syntax, scope: Scope): Promise<unknown> {
    if (each?.type !== "relativeTraversal" || each.children[0]?.type !== "") return UNKNOWN;
    const values = [];
    for (let value of this.items(await evaluateSyntax(source, scope))) {
      for (const key of keysOf(each.meta)) value = await member(value, key);
      values.push(value);
    }
    return values;
  }

  async #object({ children }: Syntax, items: Record<string, string>, scope: Scope): Promise<Body> {
    const entries = new Map<string, unknown>();
    for (let at = 0; at < children.length; at += 2) {
      const [key, item] = [children[at], children[at + 1]];
      // Only `items` has a bare key's name. It has the value's source, which parentheses lack.
      const bare = Object.keys(items).filter(
        (name) =>
          /^[\w-]+$/.test(name) &&
          (item?.meta ? items[name] === item.meta.value : items[name]?.startsWith("(")),
      );
      const keys = key?.children.length ? [textOf(await evaluateSyntax(key, scope))] : bare;
      const value = await evaluateSyntax(item, scope);
      for (const name of keys.length > 0 ? keys : [UNKNOWN])
        entries.set(name, entries.has(name) && !item?.meta ? this.either([entries.get(name), value]) : value);
    }
    return Object.fromEntries(entries);
  }

  async #lookup({ children: [from, name, fallback] }: Syntax, scope: Scope): Promise<unknown> {
    const [map, key] = [await evaluateSyntax(from, scope), textOf(await evaluateSyntax(name, scope))];
    if (!isBody(map) || !isKnown(key)) return UNKNOWN;
    return Object.hasOwn(map, key) ? member(map, key) : evaluateSyntax(fallback, scope);
  }

  async #try({ children }: Syntax, scope: Scope): Promise<unknown> {
    for (const attempt of children) if (!(await fails(attempt, scope))) return evaluateSyntax(attempt, scope);
    return UNKNOWN;
  }
}

/** Whether it surely reads what is not there. */
async function fails(node: Syntax, scope: Scope): Promise<boolean> {
  if (node.type !== "scopeTraversal") return false;
  let value: unknown = scope.names;
  for (const [depth, key] of keysOf(node.meta).entries()) {
    // What is missing at the start is only something that was not read.
    if (depth > 1 && (value === null || (typeof value === "object" && !Object.hasOwn(value, key))))
      return true;
    value = await member(value, key);
  }
  return false;
}
