import { realigned } from "../source/align.ts";
import type { Block, SourceFile, Span } from "../source/source-file.ts";
import { type Counted, type Family, listName } from "./counted-blocks.ts";

/** What an item is keyed by: itself, or attributes of it, joined by "-". */
export type ItemKey = "string" | "number" | string[];

export interface Conversion {
  family: Family;
  key: ItemKey;
}

export interface Rewritten {
  /** New contents by path. */
  files: Record<string, string>;
  /** The same without lining up the neighbours of the changed lines. */
  unaligned: Record<string, string>;
  /** What stands in the way, each with the member or the reader that has it. */
  obstacles: { family: Family; block: Block; text: string }[];
  /** References such as `x[0]`. They are certain only if that position keeps its item. */
  positions: { family: Family; index: number; text: string }[];
  /** The members that read their list or another member by position, or that one reads so. */
  bound: Set<string>;
}

/** These name addresses, and do not read values. */
const ABOUT_ADDRESSES = ["moved", "removed"];
const STATIC_LISTS = ["depends_on", "replace_triggered_by"];
const ITEM_NAMES = ["item", "entry", "list_item"];

/** Changes a module's blocks from `count` to `for_each`, so that every expression keeps its value, order included. */
export function withForEach(files: SourceFile[], conversions: Conversion[]): Rewritten {
  const result: Rewritten = { files: {}, unaligned: {}, obstacles: [], positions: [], bound: new Set() };
  for (const file of files) {
    let [text, at] = ["", 0];
    for (const block of file.blocks) {
      const [from, to] = block.body;
      if (from >= to || ABOUT_ADDRESSES.includes(block.type)) continue;
      text += file.text.slice(at, file.tokens[from]?.start);
      text += new BlockEditor(block, conversions, result).render(block.body);
      at = file.tokens[to - 1]?.end ?? at;
    }
    text += file.text.slice(at);
    if (text === file.text) continue;
    result.unaligned[file.path] = text;
    result.files[file.path] = realigned(file.text, text);
  }
  return result;
}

/** The family without the members that only share the list's length, and use `count.index` for their own ends. */
export function withoutBystanders(files: SourceFile[], family: Family, shifted: string): Family {
  const { obstacles, bound } = withForEach(files, [{ family, key: "string" }]);
  const isBystander = (address: string) =>
    address !== shifted && !bound.has(address) && obstacles.some(({ block }) => block.address === address);
  return { ...family, members: new Map([...family.members].filter(([address]) => !isBystander(address))) };
}

interface Replacement {
  text: string;
  /** The token after what it replaces. */
  end: number;
}

interface Reference extends Conversion {
  member: Counted;
  /** The token after the block's address. */
  end: number;
}

class BlockEditor {
  readonly #block: Block;
  readonly #file: SourceFile;
  readonly #conversions: Conversion[];
  readonly #result: Rewritten;
  /** Set if this block is one that changes to `for_each`. */
  readonly #own: (Conversion & { member: Counted }) | undefined;
  #inStaticList: string | undefined;

  constructor(block: Block, conversions: Conversion[], result: Rewritten) {
    this.#block = block;
    this.#file = block.file;
    this.#conversions = conversions;
    this.#result = result;
    this.#own = this.#memberAt(block.address);
  }

  render([from, to]: Span): string {
    const { tokens, text: source } = this.#file;
    let text = "";
    for (let at = from; at < to;) {
      if (at > from) text += source.slice(tokens[at - 1]?.end, tokens[at]?.start);
      const starts = tokens[at]?.kind === "name" && !this.#file.has(at - 1, ".");
      const replacement = starts ? this.#replace(at) : undefined;
      text += replacement?.text ?? tokens[at]?.text;
      at = replacement?.end ?? at + 1;
    }
    return text;
  }

  #replace(at: number): Replacement | undefined {
    return (
      this.#count(at) ??
      this.#staticList(at) ??
      this.#element(at) ??
      this.#item(at) ??
      this.#length(at) ??
      this.#reference(at) ??
      this.#otherIndex(at)
    );
  }

  #memberAt(address: string) {
    return this.#conversions.flatMap((conversion) => {
      const member = conversion.family.members.get(address);
      return member ? { ...conversion, member } : [];
    })[0];
  }

  #referenceAt(at: number): Reference | undefined {
    const end = at + (["data", "ephemeral"].includes(this.#file.word(at)) ? 5 : 3);
    const found = this.#file.has(at + 1, ".") && this.#memberAt(this.#file.compact([at, end]));
    return found ? { ...found, end } : undefined;
  }

  #isOwnIndex(span: Span): boolean {
    return this.#own !== undefined && this.#file.compact(this.#file.bare(span)) === "count.index";
  }

  #refuse(family: Family, at: number, what: string): undefined {
    this.#result.obstacles.push({ family, block: this.#block, text: `${this.#file.place(at)} ${what}` });
    return undefined;
  }

  #bind(...others: Counted[]): void {
    for (const { address } of [this.#block, ...others.map(({ block }) => block)])
      this.#result.bound.add(address);
  }

  #count(at: number): Replacement | undefined {
    if (this.#own?.member.at !== at) return undefined;
    const { family, key, member } = this.#own;
    const item = itemName(family.list);
    const [all, none] =
      key === "string"
        ? [`toset(${family.list})`, "toset([])"]
        : [`{ for ${item} in ${family.list} : ${keyOf(item, key)} => ${item} }`, "{}"];
    const { condition } = member;
    const text = `for_each = ${condition ? guarded(condition, all, none) : all}`;
    const reads = this.#file.outermost(member.value).some((token) => this.#referenceAt(token));
    if (condition && reads) this.#refuse(family, at, "has a condition that reads another block of the list.");
    return { text, end: member.value[1] };
  }

  #staticList(at: number): Replacement | undefined {
    const name = this.#file.word(at);
    if (!STATIC_LISTS.includes(name) || !this.#file.has(at + 1, "=", "[") || this.#inStaticList)
      return undefined;
    const end = this.#file.after(at + 2);
    this.#inStaticList = name;
    const text = this.render([at, end]);
    this.#inStaticList = undefined;
    return { text, end };
  }

  /** `element(LIST, count.index)` and `element(x[*].id, count.index)` */
  #element(at: number): Replacement | undefined {
    const file = this.#file;
    const end = file.after(at + 1);
    const [list, index] = file.call([at, end], "element") ?? [];
    if (!this.#own || !list || !index || !this.#isOwnIndex(index)) return undefined;
    if (listName(file, list) === this.#own.family.name) {
      this.#bind();
      return { text: "each.value", end };
    }
    const reference = this.#referenceAt(list[0]);
    if (reference?.family !== this.#own.family) return undefined;
    const steps = this.#splatAt(reference.end) ?? [reference.end, reference.end];
    if (steps[1] !== list[1]) return undefined;
    this.#bind(reference.member);
    return { text: `${reference.member.block.address}[each.key]${this.render(steps)}`, end };
  }

  /** `LIST[count.index]` */
  #item(at: number): Replacement | undefined {
    const file = this.#file;
    if (!this.#own) return undefined;
    for (let end = at + 1; [".", "[", "("].includes(file.word(end));) {
      const isRead = file.has(end, "[") && this.#isOwnIndex(file.inside(end));
      if (isRead && listName(file, [at, end]) === this.#own.family.name) {
        this.#bind();
        return { text: "each.value", end: file.after(end) };
      }
      end = file.has(end, ".") ? end + 2 : file.after(end);
    }
    return undefined;
  }

  /** `length(x)` is the same for a map. */
  #length(at: number): Replacement | undefined {
    const reference = this.#file.has(at, "length", "(") ? this.#referenceAt(at + 2) : undefined;
    if (!reference || !this.#file.has(reference.end, ")")) return undefined;
    return { text: this.#file.source([at, reference.end + 1]), end: reference.end + 1 };
  }

  #reference(at: number): Replacement | undefined {
    const reference = this.#referenceAt(at);
    if (!reference) return undefined;
    const file = this.#file;
    const { family, key, member, end } = reference;
    const { address } = member.block;
    if (this.#block.type === "import")
      return this.#refuse(family, at, `imports to or reads ${address} by position.`);
    const splat = this.#splatAt(end);
    if (!splat && (file.has(end, "[") || (file.has(end, ".") && file.tokens[end + 1]?.kind === "number")))
      return this.#instance(at, reference);
    if (this.#inStaticList) return undefined;

    const last = splat?.[1] ?? end;
    const isRead = file.has(last, "[") && this.#isOwnIndex(file.inside(last));
    const steps = splat ? this.render(splat) : "";
    if (isRead && family === this.#own?.family) {
      this.#bind(member);
      return { text: `${address}[each.key]${steps}`, end: file.after(last) };
    }
    // values(x) would be in the order of the keys, and whatever reads the result by position would shift in turn.
    const { condition } = member;
    const item = itemName(`${family.list} ${steps}`);
    // An `if` would not do: the condition may be what keeps a null list from being read.
    const list = condition ? `(${guarded(condition, family.list, "[]")})` : family.list;
    return { text: `[for ${item} in ${list} : ${address}[${keyOf(item, key)}]${steps}]`, end: last };
  }

  /** `x[INDEX]`, or `x.0` */
  #instance(at: number, { family, key, member, end }: Reference): Replacement | undefined {
    const file = this.#file;
    const { address } = member.block;
    const [index, last]: [Span, number] = file.has(end, "[")
      ? [file.inside(end), file.after(end)]
      : [[end + 1, end + 2], end + 2];
    // Terraform takes an instance in depends_on for its whole block anyway.
    if (this.#inStaticList === "depends_on") return { text: address, end: last };
    if (this.#isOwnIndex(index) && family === this.#own?.family) {
      this.#bind(member);
      return { text: `${address}[each.key]`, end: last };
    }
    if (this.#inStaticList)
      return this.#refuse(family, at, `names ${address} by position in replace_triggered_by.`);
    const position = file.compact(index);
    if (/^\d+$/.test(position)) {
      const text = `${file.place(at)} reads ${address}[${position}], which is now another item. Say which item it means.`;
      this.#result.positions.push({ family, index: Number(position), text });
    }
    const list = /^[\w.-]+(\([^()]*\))?$/.test(family.list) ? family.list : `(${family.list})`;
    return { text: `${address}[${keyOf(`${list}[${this.render(index)}]`, key)}]`, end: last };
  }

  /** The steps that a splat at this token applies to each instance. Those of the old `.*` end before an index. */
  #splatAt(at: number): Span | undefined {
    const file = this.#file;
    const isFull = file.has(at, "[", "*", "]");
    if (!isFull && !file.has(at, ".", "*")) return undefined;
    const from = at + (isFull ? 3 : 2);
    let to = from;
    while (file.has(to, ".") || (isFull && file.has(to, "[")))
      to = file.has(to, ".") ? to + 2 : file.after(to);
    return [from, to];
  }

  #otherIndex(at: number): undefined {
    if (!this.#own || !this.#file.has(at, "count", ".", "index")) return undefined;
    const { family } = this.#own;
    const list = /^[\w.-]+$/.test(family.list) ? family.list : "its list";
    return this.#refuse(
      family,
      at,
      `uses count.index for something other than reading ${list}. Make that value part of each item.`,
    );
  }
}

function guarded({ source, negated }: NonNullable<Counted["condition"]>, all: string, none: string): string {
  return negated ? `${source} ? ${none} : ${all}` : `${source} ? ${all} : ${none}`;
}

function itemName(nearby: string): string {
  return ITEM_NAMES.find((name) => !new RegExp(`(?<![\\w.-])${name}(?![\\w-])`).test(nearby)) ?? "the_item";
}

function keyOf(item: string, key: ItemKey): string {
  if (!Array.isArray(key)) return item;
  const parts = key.map((attribute) => `${item}.${attribute}`);
  return parts.length > 1 ? `"${parts.map((part) => `\${${part}}`).join("-")}"` : parts.join();
}
