// HashiCorp's parser, as WebAssembly, reads under a megabyte a second. This reads the HCL that most files keep to
// over ten times as fast, and gives the same result. It never judges a file: whatever is rare or wrong is left to
// that parser. `bench/discovery.ts --compare` compares the two on a repository.
import type { Body } from "./hcl.ts";
import type { Syntax } from "./syntax.ts";

class NotPlain extends Error {}

export interface Expression {
  /** As an attribute's value, and as a part of a string. Both are its source in "${…}" unless set. */
  value?: unknown;
  part?: () => string;
  /** A bare name, which is a string as the key of an object. */
  isName?: boolean;
  /** Unset for a heredoc. A template's children include its texts as written, and an operation's are all its terms. */
  type?: Syntax["type"];
  children?: (string | Expression)[];
  start: number;
  end: number;
}

const MAX_DEPTH = 100;
const SPACE = /(?:[ \t]+|\/\*[^]*?\*\/|(?:#|\/\/)[^\r\n]*)*/y;
const SPACE_AND_LINES = /(?:[ \t\n]+|\r\n|\/\*[^]*?\*\/|(?:#|\/\/)[^\r\n]*)*/y;
const LINE_END = /\r?\n|$/y;
const NAME = /[A-Za-z_][\w-]*/y;
const LABEL = /[A-Za-z_][\w-]*|"[ !#&-[\]-~]*"/y;
const NUMBER = /(?:\d{1,9}\.\d{1,6}|\d{1,15})(?![\w.])/y;
const CALL = /[A-Za-z_][\w-]*(?:::[A-Za-z_][\w-]*)*\(/y;
const STEP = /\.(?:[A-Za-z_][\w-]*|\d+(?![\w]|\.\d)|\*(?!.*\.\*))|\[\*\]/y;
const OPERATOR = /&&|\|\||[=!<>]=|<(?!<)|[>+*/%-]/y;
const EQUALS = /=(?![=>])/y;
const KEYWORD = { for: /for(?![\w-])/y, in: /in(?![\w-])/y, if: /if(?![\w-])/y };
const HEREDOC = /<<(-?)([A-Za-z_][\w-]*)\r?\n/y;
const QUOTED_TEXT = /(?:[^"\\$%\r\n]+|\\[nrt"\\]|\$\$\{|\$(?!\$*\{)|%(?!%*\{))*/y;
const HEREDOC_TEXT = /(?:[^$%\r\n]+|\$\$\{|[$%](?![$%]{0,2}\{))*(?:\r?\n)?/y;
/** Go and JavaScript disagree on whether these belong to the space around a line. */
const ODD_SPACE = /[\u0085\p{Cf}]|\s[\p{M}\p{Emoji_Modifier}]/u;
const ESCAPED: Record<string, string> = { n: "\n", r: "\r", t: "\t" };
const CONSTANTS = new Map<string, unknown>([
  ["true", true],
  ["false", false],
  ["null", null],
]);

export function giveUp(): never {
  throw new NotPlain();
}

function withoutBackslashes(text: string): string {
  return text.includes("\\") ? text.replaceAll(/\\(.)/g, (_, letter) => ESCAPED[letter] ?? letter) : text;
}

/** The other parser's keys come sorted. Without a prototype, any key is safe, and V8 makes no class for each shape. */
function objectOf(entries: Map<string, unknown>): Body {
  const body: Body = Object.create(null);
  for (const key of [...entries.keys()].toSorted()) {
    const value = entries.get(key);
    body[key] = value instanceof Map ? objectOf(value) : value;
  }
  return body;
}

class Parser {
  readonly #text: string;
  #at = 0;
  #depth = 0;
  /** Line ends mean nothing inside brackets. */
  #space = SPACE;

  constructor(text: string) {
    this.#text = text;
  }

  file(): Body {
    const body = this.#body();
    return this.#at === this.#text.length ? body : giveUp();
  }

  /** The parts of a text that is one heredoc. */
  heredoc(): (string | Expression)[] {
    const parts = this.#heredoc();
    return this.#at === this.#text.length - 1 ? parts : giveUp();
  }

  #match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    if (!pattern.test(this.#text)) return undefined;
    const start = this.#at;
    this.#at = pattern.lastIndex;
    return this.#text.slice(start, this.#at);
  }

  #skip(space: RegExp): void {
    // Most tokens follow nothing or a space, and a regular expression is slow to start.
    while (this.#text[this.#at] === " ") this.#at++;
    const next = this.#text[this.#at];
    if (next === "\n" ? space === SPACE : next !== "#" && next !== "/" && next !== "\t" && next !== "\r")
      return;
    space.lastIndex = this.#at;
    space.test(this.#text);
    this.#at = space.lastIndex;
  }

  /** Takes the next token if it is this one. */
  #take(token: string | RegExp): string | undefined {
    const before = this.#at;
    this.#skip(this.#space);
    if (typeof token !== "string") {
      const found = this.#match(token);
      if (found !== undefined) return found;
    } else if (this.#text.startsWith(token, this.#at)) {
      this.#at += token.length;
      return token;
    }
    this.#at = before;
    return undefined;
  }

  /** Saves trying each token that could continue an expression. */
  #atClosing(): boolean {
    const next = this.#text[this.#at];
    return next === "\n"
      ? this.#space === SPACE
      : next === "," || next === "}" || next === ")" || next === "]";
  }

  #expect(token: string | RegExp): string {
    return this.#take(token) ?? giveUp();
  }

  #within<T>(space: RegExp, read: () => T): T {
    const outer = this.#space;
    if (++this.#depth > MAX_DEPTH) giveUp();
    this.#space = space;
    const result = read();
    this.#space = outer;
    this.#depth--;
    return result;
  }

  #body(): Body {
    const entries = new Map<string, unknown>();
    const attributes = new Set<string>();
    for (;;) {
      this.#skip(SPACE_AND_LINES);
      const name = this.#match(NAME);
      if (name === undefined) return objectOf(entries);
      if (attributes.has(name)) giveUp();
      if (this.#take(EQUALS)) {
        if (entries.has(name)) giveUp();
        attributes.add(name);
        entries.set(name, this.#valueOf(this.#expression()));
      } else this.#block(entries, name);
      this.#expect(LINE_END);
    }
  }

  #block(entries: Map<string, unknown>, type: string): void {
    let [parent, key] = [entries, type];
    for (let label = this.#take(LABEL); label !== undefined; label = this.#take(LABEL)) {
      const inner = parent.get(key) ?? new Map();
      if (!(inner instanceof Map)) giveUp();
      parent.set(key, inner);
      [parent, key] = [inner, label.replaceAll('"', "")];
    }
    const bodies = parent.get(key) ?? [];
    if (!Array.isArray(bodies)) giveUp();
    parent.set(key, bodies);
    this.#expect("{");
    if (this.#take(LINE_END) === undefined) {
      // A block on one line has at most one attribute.
      const name = this.#take(NAME);
      bodies.push(name && this.#expect(EQUALS) ? { [name]: this.#valueOf(this.#expression()) } : {});
    } else bodies.push(this.#within(SPACE, () => this.#body()));
    this.#expect("}");
  }

  #source({ start, end }: Expression): string {
    return this.#text.slice(start, end);
  }

  #valueOf(expression: Expression): unknown {
    return expression.value === undefined ? `\${${this.#source(expression)}}` : expression.value;
  }

  #partOf(expression: Expression): string {
    return expression.part?.() ?? `\${${this.#source(expression)}}`;
  }

  #expression(): Expression {
    let left = this.#term();
    if (this.#atClosing()) return left;
    const { start } = left;
    const terms = [left];
    while (this.#take(OPERATOR)) terms.push(this.#term());
    if (terms.length > 1) left = { start, end: this.#at, type: "binaryOp", children: terms };
    if (!this.#take("?")) return left;
    const branch = () => this.#within(this.#space, () => this.#expression());
    const [yes, , no] = [branch(), this.#expect(":"), branch()];
    const part = () => {
      const otherwise = this.#partOf(no);
      return `%{if ${this.#source(left)}}${this.#partOf(yes)}${otherwise && `%{else}${otherwise}`}%{endif}`;
    };
    return { start, end: no.end, part, type: "conditional", children: [left, yes, no] };
  }

  #term(): Expression {
    this.#skip(this.#space);
    const start = this.#at;
    const sign = this.#take("-") ?? this.#take("!");
    if (sign) {
      const operand = this.#within(this.#space, () => this.#term());
      const signed: Expression = { start, end: operand.end, type: "unaryOp", children: [operand] };
      if (operand.value === undefined) return signed;
      const isNumber = sign === "-" && typeof operand.value === "number" && operand.value > 0;
      return isNumber ? { ...signed, value: -Number(operand.value) } : giveUp();
    }
    const { value, part, isName, type, children } = this.#primary();
    let term: Expression = { start, end: this.#at, value, part, isName, type, children };
    while (!this.#atClosing()) {
      if (this.#take(STEP)) term = { start, end: this.#at, type: "relativeTraversal", children: [term] };
      else if (this.#take("[")) {
        const key = this.#closedBy("]");
        term = { start, end: this.#at, type: "index", children: [term, key] };
      } else break;
    }
    return term;
  }

  #closedBy(bracket: string): Expression {
    return this.#within(SPACE_AND_LINES, () => {
      const inner = this.#expression();
      this.#expect(bracket);
      return inner;
    });
  }

  #primary(): Partial<Expression> {
    const opening = this.#text[this.#at];
    if (opening === '"') return this.#quoted();
    if (opening === "<") return { ...this.#template(this.#heredoc()), type: undefined };
    if (this.#take("[")) return this.#within(SPACE_AND_LINES, () => this.#for("]") ?? this.#tuple());
    if (this.#take("{"))
      return this.#within(SPACE_AND_LINES, () => this.#for("}")) ?? this.#within(SPACE, () => this.#object());
    if (this.#take("(")) return { type: "", children: [this.#closedBy(")")] };
    if (this.#match(CALL)) return this.#within(SPACE_AND_LINES, () => this.#arguments());
    const number = this.#match(NUMBER);
    if (number !== undefined)
      return { value: Number(number), part: () => String(Number(number)), type: "literalValue" };
    const name = this.#match(NAME) ?? giveUp();
    if (!CONSTANTS.has(name)) return { isName: true, type: "scopeTraversal" };
    return {
      value: CONSTANTS.get(name),
      part: () => (name === "null" ? giveUp() : name),
      type: "literalValue",
    };
  }

  #arguments(): Partial<Expression> {
    const children: Expression[] = [];
    while (!this.#take(")")) {
      children.push(this.#expression());
      if (!this.#take("...") && this.#take(",")) continue;
      this.#expect(")");
      break;
    }
    return { type: "function", children };
  }

  #tuple(): Partial<Expression> {
    const children: Expression[] = [];
    while (!this.#take("]")) {
      children.push(this.#expression());
      if (this.#take(",")) continue;
      this.#expect("]");
      break;
    }
    return { value: children.map((item) => this.#valueOf(item)), type: "tuple", children };
  }

  #object(): Partial<Expression> {
    const entries = new Map<string, unknown>();
    const children: Expression[] = [];
    for (this.#skip(SPACE_AND_LINES); !this.#take("}"); this.#skip(SPACE_AND_LINES)) {
      const key = this.#expression();
      const source = this.#source(key);
      // A key such as a.b is taken as written, unless it has an index that is no constant.
      const isName = key.isName || /^[A-Za-z_][\w-]*(\.[A-Za-z_][\w-]*)+$/.test(source);
      if (!isName && !/^(["(\d]|[\w.-]+(\(|\[[A-Za-z_][\w-]*\.))/.test(source)) giveUp();
      if (!this.#take(EQUALS)) this.#expect(":");
      const item = this.#expression();
      children.push(key, item);
      entries.set(isName ? source : this.#partOf(key), this.#valueOf(item));
      if (this.#take(",") ?? this.#take(/\r?\n/y)) continue;
      this.#expect("}");
      break;
    }
    return { value: objectOf(entries), type: "object", children };
  }

  #for(closing: "]" | "}"): Partial<Expression> | undefined {
    if (!this.#take(KEYWORD.for)) return undefined;
    this.#expect(NAME);
    if (this.#take(",")) this.#expect(NAME);
    this.#expect(KEYWORD.in);
    const children = [this.#expression()];
    this.#expect(":");
    children.push(this.#expression());
    if (closing === "}") {
      this.#expect("=>");
      children.push(this.#expression());
      this.#take("...");
    }
    if (this.#take(KEYWORD.if)) children.push(this.#expression());
    this.#expect(closing);
    return { type: "for", children };
  }

  #interpolation(): Expression {
    if (!this.#text.startsWith("${", this.#at)) giveUp();
    this.#at += 2;
    return this.#closedBy("}");
  }

  #template(children: (string | Expression)[], unescape = (text: string) => text): Partial<Expression> {
    let value = "";
    for (const part of children)
      value += typeof part === "string" ? unescape(part).normalize() : this.#partOf(part);
    return { value, part: () => value, type: "template", children };
  }

  #quoted(): Partial<Expression> {
    const parts: (string | Expression)[] = [];
    for (this.#at++; this.#text[this.#at] !== '"';)
      parts.push(this.#match(QUOTED_TEXT) || this.#interpolation());
    this.#at++;
    const [only] = parts;
    if (parts.length > 1 || typeof only !== "object") return this.#template(parts, withoutBackslashes);
    return {
      value: this.#valueOf(only),
      part: () => this.#partOf(only),
      type: "templateWrap",
      children: parts,
    };
  }

  #heredoc(): (string | Expression)[] {
    HEREDOC.lastIndex = this.#at;
    const [opening = "", flush, marker] = HEREDOC.exec(this.#text) ?? giveUp();
    this.#at += opening.length;
    const parts: (string | Expression)[] = [];
    const lineStarts: number[] = [];
    for (let startsLine = true; ;) {
      const text = this.#match(HEREDOC_TEXT) ?? "";
      if (ODD_SPACE.test(text)) giveUp();
      const endsLine = text.endsWith("\n");
      if (startsLine && endsLine && text.trim() === marker) {
        this.#at -= text.endsWith("\r\n") ? 2 : 1;
        break;
      }
      if (startsLine && !(endsLine && text.trim() === "")) lineStarts.push(parts.length);
      parts.push(text || this.#interpolation());
      startsLine = endsLine;
    }
    if (!flush) return parts;
    const indentOf = (part: unknown) =>
      typeof part === "string" ? part.length - part.trimStart().length : 0;
    const indent = lineStarts.reduce((least, at) => Math.min(least, indentOf(parts[at])), Infinity);
    for (const at of lineStarts) {
      const part = parts[at];
      if (typeof part === "string") parts[at] = part.slice(indent);
    }
    return parts;
  }
}

/** Undefined for a file that needs the full parser. */
export function parsePlainHcl(text: string): Body | undefined {
  return readPlainly(text, (parser) => parser.file());
}

export function readPlainly<T>(text: string, read: (parser: Parser) => T): T | undefined {
  try {
    return read(new Parser(text));
  } catch (error) {
    if (error instanceof NotPlain || error instanceof RangeError) return undefined;
    throw error;
  }
}
