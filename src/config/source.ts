import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
} from "yaml";
import type { Pair, YAMLError, YAMLMap } from "yaml";
import { messageOf, Refusal } from "../support/errors.ts";

/** `message` continues a sentence that starts with the key. */
export interface Mistake {
  path: PropertyKey[];
  message: string;
}

const ODD_SPACE = /^[ -]*(?:[\w-]+: *)?[\u00A0\u3000]/m;

/** A YAML file that remembers where each key was written. Scalars stay text, exactly as written. */
export class Source {
  readonly #file: string;
  readonly #lines = new LineCounter();
  readonly #document: Document;

  constructor(text: string, file: string) {
    this.#file = file;
    this.#document = parseDocument(text.replace(/^\uFEFF/, ""), {
      schema: "failsafe",
      customTags: ["null"],
      merge: true,
      uniqueKeys: false,
      prettyErrors: false,
      lineCounter: this.#lines,
    });
    const pasted = ODD_SPACE.exec(text);
    if (pasted)
      throw this.#refusalAt(
        pasted.index + 1,
        "a no-break or full-width space stands for a plain one. Retype it.",
      );
    const [error] = [...this.#document.errors, ...this.#document.warnings];
    if (error) throw this.#refusalAt(error.pos[0], syntaxAdvice(error));
    this.#refuseLostValues();
  }

  /** A key of `mayBeBlank` that has nothing under it is left out. */
  read(mayBeBlank: readonly unknown[]): unknown {
    const reviver = (key: unknown, value: unknown) =>
      value === null && mayBeBlank.includes(key) ? undefined : value;
    try {
      return this.#document.toJS({ maxAliasCount: 10_000, reviver });
    } catch (error) {
      throw new Refusal(`${this.#file}: ${messageOf(error)}`);
    }
  }

  refusal(mistakes: Mistake[]): Refusal {
    const sentences = mistakes
      .map(({ path, message }) => ({ ...this.#locate(path), message }))
      .toSorted((a, b) => a.offset - b.offset)
      .map(({ offset, key, message }) => this.#sentence(offset, `${key || "the file"} ${message}`));
    return new Refusal(sentences.join("\n"));
  }

  #refusalAt(offset: number, message: string): Refusal {
    return new Refusal(this.#sentence(offset, message));
  }

  #sentence(offset: number, message: string): string {
    return `${this.#file}, line ${this.#line(offset)}: ${message}${/[.?]$/.test(message) ? "" : "."}`;
  }

  #line(offset: number): number {
    return Math.max(1, this.#lines.linePos(offset).line);
  }

  /** The library reports a duplicate without its name, and an unknown alias without its line. */
  #refuseLostValues(): void {
    visit(this.#document, {
      Alias: (_, alias) => {
        if (alias.resolve(this.#document)) return;
        const message = `*${alias.source} names no anchor. Put a glob or cron expression in quotes.`;
        throw this.#refusalAt(offsetOf(alias), message);
      },
      Map: (_, map) => {
        const seen = new Map<string, number>();
        for (const pair of map.items.filter((item) => keyOf(item) !== "<<")) {
          const first = seen.get(keyOf(pair));
          if (first !== undefined) {
            const message = `${keyOf(pair)} is already set on line ${this.#line(first)}. Keep one of them.`;
            throw this.#refusalAt(offsetOf(pair.key), message);
          }
          seen.set(keyOf(pair), offsetOf(pair.key));
        }
      },
    });
  }

  /** The place of the key, or of its nearest parent if it is missing. */
  #locate(path: PropertyKey[]): { key: string; offset: number } {
    let node: unknown = this.#document.contents;
    let offset = offsetOf(node);
    let key = "";
    for (const step of path) {
      node = this.#resolve(node);
      if (typeof step === "number") {
        // One value may stand for a list of one.
        if (!isSeq(node)) continue;
        node = node.items[step];
        offset = offsetOf(node);
        key += `[${step}]`;
      } else {
        const pair = isMap(node) ? this.#pairIn(node, String(step)) : undefined;
        node = pair?.value;
        offset = pair ? offsetOf(pair.key) : offset;
        key += `${key && "."}${String(step)}`;
      }
    }
    return { key, offset };
  }

  #pairIn(map: YAMLMap, key: string): Pair | undefined {
    const own = map.items.find((pair) => keyOf(pair) === key);
    if (own) return own;
    return map.items
      .filter((pair) => keyOf(pair) === "<<")
      .map((pair) => this.#resolve(pair.value))
      .flatMap((merged) => (isSeq(merged) ? merged.items.map((item) => this.#resolve(item)) : [merged]))
      .map((merged) => (isMap(merged) ? this.#pairIn(merged, key) : undefined))
      .find((pair) => pair !== undefined);
  }

  #resolve(node: unknown): unknown {
    return isAlias(node) ? node.resolve(this.#document) : node;
  }
}

function keyOf({ key }: Pair): string {
  return isScalar(key) ? (key.source ?? "") : JSON.stringify(key);
}

function offsetOf(node: unknown): number {
  return (isNode(node) && node.range?.[0]) || 0;
}

function syntaxAdvice(error: YAMLError): string {
  if (error.code === "MULTIPLE_DOCS") return "a second YAML document starts here. Remove the --- line.";
  if (error.code === "TAB_AS_INDENT") return "YAML is indented with spaces, not tabs.";
  return `${error.message}. Check the indentation, and put quotes around a value that holds any of * ! { } @ # :`;
}
