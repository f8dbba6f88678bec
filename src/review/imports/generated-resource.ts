import { likelySecretsIn } from "../likely-secrets.ts";
import { SourceFile, type Span } from "../source/source-file.ts";
import { dataOf, literalAt, rewritten, sourceOf, unquoted, type Literal } from "./literals.ts";
import type { PlannedImport } from "./planned-import.ts";

/** Too short for the redactor, which would otherwise learn it as the value of a sensitive argument. */
export const PLACEHOLDER = '"ignored"';

interface Argument {
  name: string;
  /** Undefined while it is left out. */
  value: Literal | undefined;
  /** For a secret: what to write if the provider insists on a value. */
  standIn?: Literal;
}
interface NestedBlock {
  name: string;
  items: Item[];
}
type Item = Argument | NestedBlock;
/** From the resource's own body down to an item. */
type Trail = Item[];

/** An engine's error about the code. */
export interface Complaint {
  /** In `text()`, from 1. */
  line: number;
  message: string;
}

const NOTHING = /^(?:""|0|false|null|\[\]|\{\})$/;
const CONFLICT = /conflicts with|cannot be specified when|only one of|cannot be configured together/i;
const ONE_OF = /(?:^|: )one of `([^`]+)` must be specified/m;
const MISSING = /required|must be (?:specified|configured)/i;

/**
 * What -generate-config-out wrote for one resource. That is a dump of the object, which providers often reject as
 * code: it sets arguments that exclude each other, and has a zero for what is not set.
 */
export class GeneratedResource {
  /** The paths for ignore_changes. */
  readonly ignored = new Set<string>();
  /** The arguments that had a real value, and were dropped because the provider rejected them. */
  readonly dropped: string[] = [];
  readonly #header: string;
  readonly #items: Item[];
  readonly #count: string | undefined;
  #trails: Trail[] = [];

  private constructor(address: string, items: Item[], count: string | undefined) {
    this.#header = `resource "${address.replace(".", '" "')}" {`;
    // The AWS provider works tags_all out from tags.
    this.#items = items.filter(({ name }) => name !== "tags_all" || !items.some((it) => it.name === "tags"));
    this.#count = count;
  }

  static parse(text: string, address: string, count?: string): GeneratedResource | undefined {
    const block = SourceFile.parse("", text)?.blocks.find((it) => it.address === address);
    return block && new GeneratedResource(address, itemsIn(block.file, block.body), count);
  }

  get likelySecrets(): string[] {
    return likelySecretsIn(dataIn(this.#items));
  }

  get hasPlaceholder(): boolean {
    return this.text().includes(PLACEHOLDER);
  }

  /** Not yet formatted. */
  text(): string {
    const lines: string[] = [];
    this.#trails = [];
    const add = (text: string, trail: Trail = []) => {
      for (const line of text.split("\n")) this.#trails[lines.push(line)] = trail;
    };
    const addAll = (items: Item[], above: Trail) => {
      for (const item of items) {
        const trail = [...above, item];
        if (isBlock(item)) {
          add(`${lines.at(-1)?.endsWith("{") ? "" : "\n"}${item.name} {`, trail);
          addAll(item.items, trail);
          add("}", trail);
        } else if (item.value) add(`${item.name} = ${sourceOf(item.value)}`, trail);
      }
    };
    add(this.#header);
    if (this.#count) add(`count = ${this.#count}\n`);
    addAll(this.#items, []);
    if (this.ignored.size > 0) {
      add("\nlifecycle {\n# Their real values are not in this code, and a replacement would not have them.");
      add(`ignore_changes = [${[...this.ignored].join(", ")}]\n}`);
    }
    return `${lines.join("\n")}\n}\n`;
  }

  /** Leaves out what holds a secret, and has Terraform leave it alone. Says whether anything did. */
  withhold(isSecret: (text: string) => boolean): boolean {
    const holds = (source: string) => !/^(?:true|false|null)$/.test(source) && isSecret(unquoted(source));
    const cleaned = (value: Literal) =>
      rewritten(
        value,
        (source) => (holds(source) ? PLACEHOLDER : source),
        (key) => !holds(key),
      );
    const isClean = (value: Literal) => sourceOf(cleaned(value)) === sourceOf(value);
    const before = this.text();
    for (const { argument, top } of argumentsIn(this.#items)) {
      const { value } = argument;
      if (!value || isClean(value)) continue;
      if (value.kind === "map") {
        const secret = value.entries.filter(([key, entry]) => holds(key) || !isClean(entry));
        argument.value = { kind: "map", entries: value.entries.filter((entry) => !secret.includes(entry)) };
        // Within a block there may be no path to it: a set has no indexes.
        if (top !== argument || secret.some(([key]) => holds(key))) this.ignored.add(top.name);
        else for (const [key] of secret) this.ignored.add(`${top.name}["${key.replaceAll(/^"|"$/g, "")}"]`);
      } else {
        Object.assign(argument, { value: undefined, standIn: cleaned(value) });
        this.ignored.add(top.name);
      }
    }
    return this.text() !== before;
  }

  /** Answers the changes that a plan of this code would make to the object, and says whether it could. */
  reconcile({ changed, sensitive }: Pick<PlannedImport, "changed" | "sensitive">): boolean {
    const before = this.text();
    for (const item of this.#items.filter(({ name }) => changed.includes(name))) {
      // Left out, its value would be cleared.
      if (sensitive.includes(item.name)) this.ignored.add(item.name);
      // The provider would fill it with defaults.
      else if (isBlock(item) && argumentsIn([item]).every(({ argument }) => !argument.value))
        this.#drop([item]);
    }
    return this.text() !== before;
  }

  /** Answers the errors about the last `text()`, and says whether it could. Only a plan tells if that did harm. */
  mend(complaints: Complaint[]): boolean {
    const before = this.text();
    const placed = complaints.map(({ line, message }) => ({ trail: this.#trails[line] ?? [], message }));
    // A zero may be the cause of the other errors, so real values go only when no zero is left to blame.
    for (const { trail, message } of placed) this.#dropUnset(trail, message);
    if (this.text() !== before) return true;
    for (const { trail, message } of placed) {
      if (CONFLICT.test(message)) this.#settleConflict(trail, message);
      else if (MISSING.test(message)) this.#supply(trail, message);
      else this.#drop(trail);
    }
    return this.text() !== before;
  }

  #dropUnset(trail: Trail, message: string): void {
    const item = trail.at(-1);
    if (!item) return;
    const rivals = CONFLICT.test(message) ? namedIn(message, this.#bodyOf(trail.slice(0, -1))) : [];
    const unset = [item, ...rivals].filter(isUnset);
    for (const one of unset) this.#drop([...trail.slice(0, -1), one]);
    // In a list of objects, such as a table's routes, every attribute must be written.
    if (unset.length === 0 && !isBlock(item) && item.value?.kind === "list" && /""|got\s*$/m.test(message))
      item.value = rewritten(item.value, (source) => (source === '""' ? "null" : source));
  }

  /** Two ways to say one thing, such as a zone's name and its ID. The first stays. */
  #settleConflict(trail: Trail, message: string): void {
    const above = trail.slice(0, -1);
    const rivals = namedIn(message, this.#bodyOf(above)).filter((item) => isBlock(item) || item.value);
    for (const rival of rivals.slice(1)) this.#drop([...above, rival]);
  }

  #supply(trail: Trail, message: string): void {
    const choices = ONE_OF.exec(message)?.[1];
    const around = argumentsIn(trail.slice(0, 1).filter(isBlock)).map(({ argument }) => argument);
    const named = namedIn(choices ?? message, around.length > 0 ? around : this.#items).filter(
      (item): item is Argument => !isBlock(item),
    );
    if (choices && named.some(({ value }) => value)) return;
    const absent = named.filter(({ name, value }) => !value && !name.endsWith("_wo"));
    // No API gives back a function's zip file, and yet one source of its code must be named.
    const chosen = absent.find(({ standIn }) => standIn) ?? (choices ? absent[0] : undefined);
    if (!chosen) return;
    chosen.value = chosen.standIn ?? { kind: "scalar", source: PLACEHOLDER };
    this.ignored.add((around.length > 0 ? trail[0]! : chosen).name);
  }

  #drop(trail: Trail): void {
    const item = trail.at(-1);
    const body = this.#bodyOf(trail.slice(0, -1));
    if (!item || !body.includes(item) || (!isBlock(item) && !item.value)) return;
    if (!isUnset(item)) this.dropped.push(trail.map(({ name }) => name).join("."));
    if (isBlock(item)) body.splice(body.indexOf(item), 1);
    else item.value = undefined;
  }

  #bodyOf(trail: Trail): Item[] {
    return trail.findLast(isBlock)?.items ?? this.#items;
  }
}

/** Those of an engine's errors that point into the file. */
export function complaintsIn(errors: string, file: string): Complaint[] {
  return errors.split(/^ *Error: /m).flatMap((error) => {
    const line = new RegExp(`^ +on ${file} line (\\d+)`, "m").exec(error)?.[1];
    // Without the place and the quoted code, which name other arguments.
    const message = error.replaceAll(/^ +(?:with |on |\d+:).*\n/gm, "").replace(/^ *Warning: [^]*/m, "");
    return line
      ? [{ line: Number(line), message: message.trim().replaceAll(/(?<=\S) *\n(?=\S)/g, " ") }]
      : [];
  });
}

function isBlock(item: Item): item is NestedBlock {
  return "items" in item;
}

function isUnset(item: Item): boolean {
  if (!isBlock(item)) return item.value !== undefined && NOTHING.test(sourceOf(item.value));
  return item.items.every((inner) => (isBlock(inner) || inner.value ? isUnset(inner) : !inner.standIn));
}

function namedIn(message: string, items: Item[]): Item[] {
  const words = new Set(message.split(/\W+/));
  return items.filter(({ name }) => words.has(name));
}

function argumentsIn(items: Item[], above?: Item): { argument: Argument; top: Item }[] {
  return items.flatMap((item) =>
    isBlock(item) ? argumentsIn(item.items, above ?? item) : [{ argument: item, top: above ?? item }],
  );
}

function dataIn(items: Item[]): unknown {
  const own = items.flatMap((item) =>
    !isBlock(item) && item.value ? [[item.name, dataOf(item.value)]] : [],
  );
  return [Object.fromEntries(own), ...items.filter(isBlock).map((block) => dataIn(block.items))];
}

function itemsIn(file: SourceFile, body: Span): Item[] {
  return file.items(body).flatMap(([at, end]): Item[] => {
    const name = file.word(at);
    if (!file.has(at + 1, "=")) return [{ name, items: itemsIn(file, file.inside(at + 1)) }];
    if (!file.has(at + 2, "null")) return [{ name, value: literalAt(file, [at + 2, end]) }];
    const after = file.tokens[at + 2]!.end;
    const isSensitive = /^ *# sensitive/.test(file.text.slice(after, after + 200));
    return [
      { name, value: undefined, standIn: isSensitive ? { kind: "scalar", source: PLACEHOLDER } : undefined },
    ];
  });
}
