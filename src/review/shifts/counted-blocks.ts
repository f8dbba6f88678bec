import { shortened } from "../findings.ts";
import type { Block, SourceFile, Span } from "../source/source-file.ts";

/** A block with `count = length(LIST)`, which may be under a condition. */
export interface Counted {
  block: Block;
  /** The token of `count`, and its expression. */
  at: number;
  value: Span;
  list: Span;
  /** From `WHEN ? length(LIST) : 0`, or with `negated` from `WHEN ? 0 : length(LIST)`. */
  condition?: { source: string; negated: boolean };
}

/** The blocks of one module that go over one list. They read each other by position, so they change together. */
export interface Family {
  /** The list's expression. */
  list: string;
  /** What `listName` gives for it. */
  name: string;
  members: Map<string, Counted>;
}

function countedBlock(block: Block): Counted | undefined {
  const { file } = block;
  const count = block.attributes.find(({ name }) => name === "count");
  if (!count) return undefined;
  const found = { block, at: count.at, value: count.value };
  const lengthOf = (span: Span) => file.call(file.bare(span), "length")?.[0];
  const [from, to] = file.bare(count.value);
  const plain = lengthOf([from, to]);
  if (plain) return { ...found, list: plain };

  const signs = file.outermost([from, to]).filter((at) => file.has(at, "?") || file.has(at, ":"));
  const [question, colon] = signs;
  if (question === undefined || colon === undefined || signs.length > 2) return undefined;
  const [yes, no]: [Span, Span] = [
    [question + 1, colon],
    [colon + 1, to],
  ];
  const negated = file.compact(yes) === "0";
  const list = negated ? lengthOf(no) : file.compact(no) === "0" && lengthOf(yes);
  return list ? { ...found, list, condition: { source: file.source([from, question]), negated } } : undefined;
}

/** The same for every way to write one list. A set is counted as it is, and read through `tolist`. */
export function listName(file: SourceFile, span: Span): string {
  const bare = file.bare(span);
  return file.compact(file.call(bare, "tolist")?.[0] ?? bare);
}

/** The block at this address with all others over its list, or why it does not have the usual form. */
export function familyOf(files: SourceFile[], address: string): Family | string {
  const blocks = files.flatMap((file) => file.blocks);
  const [block, override] = blocks.filter((each) => each.address === address);
  if (!block) return `${shortened(address)} is not declared in a .tf file of this branch.`;
  const all = blocks.flatMap((each) => countedBlock(each) ?? []);
  const own = all.find((counted) => counted.block === block);
  if (override) return `${override.file.place(override.body[0] - 1)} declares ${address} a second time.`;
  if (!own) return `${block.file.place(block.body[0] - 1)} has no count = length(LIST).`;

  // count = length(aws_iam_user.all) goes over the list that aws_iam_user.all goes over.
  const traced = (counted: Counted, depth = 0): { counted: Counted; origin: Counted } => {
    const counts = listName(counted.block.file, counted.list).replace(/(\[\*\]|\.\*)[\w.-]*$/, "");
    const parent = all.find((other) => other.block.address === counts);
    if (!parent || depth > all.length) return { counted, origin: counted };
    const above = traced(parent, depth + 1);
    if (counted.condition && above.counted.condition) return { counted, origin: counted };
    const condition = counted.condition ?? above.counted.condition;
    return { counted: { ...counted, condition }, origin: above.origin };
  };
  const nameOf = (counted: Counted) => listName(counted.block.file, counted.list);
  const { origin } = traced(own);
  const members = all.map((counted) => traced(counted)).filter((it) => nameOf(it.origin) === nameOf(origin));
  const name = nameOf(origin);
  const list = origin.block.file.source(origin.list);
  const isSet = members.some(({ counted }) =>
    counted.block.file.compact(counted.block.body).includes(`tolist(${name})`),
  );
  return {
    list: isSet && !list.startsWith("tolist(") ? `tolist(${list})` : list,
    name,
    members: new Map(members.map(({ counted }) => [counted.block.address, counted])),
  };
}
