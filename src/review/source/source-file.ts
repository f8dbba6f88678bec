import { type Token, tokensOf } from "./tokens.ts";

/** Tokens from the first index up to, and without, the second. */
export type Span = [from: number, to: number];

interface Attribute {
  name: string;
  /** The token of its name. */
  at: number;
  value: Span;
}

export interface Block {
  file: SourceFile;
  type: string;
  /** As references write it: `aws_vpc.main`, `data.aws_ami.base`, `module.net`. */
  address: string;
  body: Span;
  attributes: Attribute[];
}

/** A file of HCL's native syntax, with look-ups that pass over comments and line ends. */
export class SourceFile {
  readonly path: string;
  readonly text: string;
  readonly tokens: Token[];
  readonly blocks: Block[] = [];
  /** The tokens that follow a line end. */
  readonly #startsLine = new Set<number>();

  private constructor(path: string, text: string, all: Token[]) {
    this.path = path;
    this.text = text;
    const places = new Map<number, number>();
    const kept: Token[] = [];
    for (const [index, token] of all.entries()) {
      if (token.kind === "line") this.#startsLine.add(kept.length);
      else if (token.kind !== "comment") places.set(index, kept.push(token) - 1);
    }
    this.tokens = kept.map((token) => ({ ...token, closedAt: places.get(token.closedAt ?? -1) }));
    for (const [from, to] of this.items([0, kept.length])) {
      const [type = 0, ...labels] = this.outermost([from, to]);
      const opening = labels.pop() ?? type;
      const names = labels.map((at) => this.source([at, this.after(at)]).replaceAll('"', ""));
      const body: Span = [opening + 1, to - 1];
      this.blocks.push({
        file: this,
        type: this.word(type),
        address: (this.word(type) === "resource" ? names : [this.word(type), ...names]).join("."),
        body,
        attributes: this.items(body)
          .filter(([at]) => this.word(at + 1) === "=")
          .map(([at, end]) => ({ name: this.word(at), at, value: [at + 2, end] })),
      });
    }
  }

  static parse(path: string, text: string): SourceFile | undefined {
    const tokens = tokensOf(text);
    return tokens && new SourceFile(path, text, tokens);
  }

  /** Empty for a string's own text, which must not be taken for code. */
  word(at: number): string {
    const token = this.tokens[at];
    return token && token.kind !== "text" ? token.text : "";
  }

  has(at: number, ...words: string[]): boolean {
    return words.every((word, offset) => this.word(at + offset) === word);
  }

  /** The token after this one, or after all that it opens. */
  after(at: number): number {
    return (this.tokens[at]?.closedAt ?? at) + 1;
  }

  /** What the bracket at this token holds. */
  inside(at: number): Span {
    return [at + 1, this.after(at) - 1];
  }

  outermost([from, to]: Span): number[] {
    const found = [];
    for (let at = from; at < to; at = this.after(at)) found.push(at);
    return found;
  }

  /** The arguments of the call that is all of the span, if it is one of this function. */
  call([from, to]: Span, name: string): Span[] | undefined {
    if (!this.has(from, name, "(") || this.after(from + 1) !== to) return undefined;
    const commas = this.outermost(this.inside(from + 1)).filter((at) => this.word(at) === ",");
    return [from + 1, ...commas]
      .map((before, index): Span => [before + 1, commas[index] ?? to - 1])
      .filter(([start, end]) => start < end);
  }

  /** Without parentheses around it, or the "${…}" of Terraform 0.11. */
  bare([from, to]: Span): Span {
    if (this.after(from) !== to) return [from, to];
    if (this.has(from, "(")) return this.bare(this.inside(from));
    const isWrapped = this.has(from, '"', "${") && this.after(from + 1) === to - 1;
    return isWrapped ? this.bare(this.inside(from + 1)) : [from, to];
  }

  source([from, to]: Span): string {
    return from < to ? this.text.slice(this.tokens[from]?.start, this.tokens[to - 1]?.end) : "";
  }

  /** The same for two spans that differ only in layout and comments. */
  compact([from, to]: Span): string {
    return this.tokens
      .slice(from, to)
      .map(({ text }) => text)
      .join("");
  }

  place(at: number): string {
    return `${this.path}:${this.text.slice(0, this.tokens[at]?.start).split("\n").length}`;
  }

  /** A body's attributes and blocks. Each begins a line. */
  items([from, to]: Span): Span[] {
    const starts = this.outermost([from, to]).filter((at) => at === from || this.#startsLine.has(at));
    return starts.map((start, index) => [start, starts[index + 1] ?? to]);
  }
}
