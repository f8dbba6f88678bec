import { z } from "zod";
import { blockAddress, stepsOf } from "./address.ts";
import { type AttributeChange, attributeChangeSchema, AttributeReader, UNKNOWN } from "./attributes.ts";
import { type Action, actionSchema, type Change, listChanges } from "./changes.ts";
import type { Configuration } from "./configuration.ts";
import { append, groupBy } from "./groups.ts";
import type { ResourceChange } from "./plan-json.ts";
import { child, hasMark, keysOf, marksAt } from "./values.ts";

/** Resources of one type to which the same thing happens. */
export const changeGroupSchema = z.object({
  action: actionSchema,
  type: z.string(),
  count: z.number(),
  addresses: z.array(z.string()),
  /** Where each address moves from. */
  from: z.array(z.string()).optional(),
  note: z.string().optional(),
  /** What forces a replacement comes first, then what sets the group apart from the others of its type. */
  attributes: z.array(attributeChangeSchema),
  attributeCount: z.number(),
  /** It has a risk, or differs from many others of its type. */
  standsOut: z.enum(["risk", "odd"]).optional(),
});
export type ChangeGroup = z.output<typeof changeGroupSchema>;

export const MOST_DANGEROUS_FIRST: Action[] = [
  "unknown",
  "destroy",
  "replace",
  "forget",
  "update",
  "refresh",
  "untaint",
  "create",
  "import",
  "move",
];

export const VARIOUS = "(various)";
const MOST_ATTRIBUTES = 12;
/** More values than this for one attribute are each resource's own, such as its name. */
const MOST_VARIANTS = 5;
/** A group is odd beside one that is this many times its size. */
const ODDS = 4;

interface Member extends Change {
  resource: ResourceChange;
  attributes: AttributeChange[];
  isRisky: boolean;
}

interface Context {
  configuration: Configuration;
  isSecret: (text: string) => boolean;
  risky: Set<string>;
  /** Before Terraform 0.15, a plan does not say which values are sensitive. */
  mayLackMarks: boolean;
}

/** Every change of the plan is in one group. The groups are in the order in which to read them. */
export function groupChanges(resources: ResourceChange[], context: Context): ChangeGroup[] {
  const reader = new AttributeReader(context.isSecret);
  const showable = ({ change }: ResourceChange, attribute: AttributeChange): AttributeChange =>
    context.mayLackMarks && change.after_sensitive === undefined
      ? { path: topName(attribute.path), forcesReplacement: attribute.forcesReplacement }
      : attribute;
  const members = resources.flatMap((resource) =>
    listChanges([resource]).map((change): Member => {
      const edits = ["update", "replace", "refresh"].includes(change.action);
      const attributes = edits ? telling(reader.changesIn(resource.change), change, resource, context) : [];
      return { ...change, resource, attributes, isRisky: context.risky.has(change.address) };
    }),
  );
  const creates = members.filter(({ action }) => action === "create");
  for (const siblings of groupBy(creates, ({ address }) => blockAddress(address)).values())
    noteOddSettings(siblings, reader);
  for (const member of members)
    member.attributes = member.attributes.map((attribute) => showable(member.resource, attribute));

  const groups = [...groupBy(members, ({ resource }) => resource.type)].flatMap(([type, ofType]) =>
    groupsOfType(type, ofType),
  );
  const rank = ({ action }: ChangeGroup) => MOST_DANGEROUS_FIRST.indexOf(action);
  const notice = ({ standsOut }: ChangeGroup) => ["risk", "odd", undefined].indexOf(standsOut);
  return groups.toSorted(
    (a, b) =>
      rank(a) - rank(b) || notice(a) - notice(b) || (a.standsOut ? a.count - b.count : b.count - a.count),
  );
}

/** Leaves out what the provider only works out again, such as an ARN or a version number. */
function telling(
  attributes: AttributeChange[],
  { action, address }: Change,
  { type, change }: ResourceChange,
  { configuration }: Context,
): AttributeChange[] {
  const isOpen = ({ after, forcesReplacement }: AttributeChange) => after === UNKNOWN && !forcesReplacement;
  // A new object lacks the defaults that the provider gave the old one.
  if (action === "replace")
    return attributes.filter(
      ({ after, forcesReplacement }) => forcesReplacement || (after && after !== UNKNOWN),
    );
  if (!attributes.some(isOpen)) return attributes;
  const written = configuration.resource(stepsOf(address))?.expressions;
  const isComputed = (name: string) =>
    (type === "terraform_data" && name === "output") ||
    // The plan's configuration lacks dynamic blocks.
    (written && !(name in written) && !Array.isArray(child(change.before, name)) && /^\w+$/.test(name));
  const kept = attributes.filter((attribute) => !isOpen(attribute) || !isComputed(attribute.path));
  return kept.length > 0 ? kept : attributes;
}

/** A new resource shows only the settings in which it differs from nearly all instances of its block. */
function noteOddSettings(siblings: Member[], reader: AttributeReader): void {
  if (siblings.length <= ODDS) return;
  for (const name of new Set(siblings.flatMap(({ resource }) => keysOf(resource.change.after)))) {
    const byValue = new Map<string, Member[]>();
    for (const member of siblings) {
      const { after, after_sensitive } = member.resource.change;
      const isHidden = hasMark(marksAt(after_sensitive, [name]));
      append(byValue, isHidden ? "" : JSON.stringify(child(after, name) ?? null), member);
      if (byValue.size > MOST_VARIANTS + 1) break;
    }
    const [usual = [], ...others] = [...byValue.values()].toSorted((a, b) => b.length - a.length);
    if (others.length > MOST_VARIANTS || (siblings.length - usual.length) * ODDS > usual.length) continue;
    for (const odd of others.flat()) odd.attributes.push(reader.settingOf(odd.resource.change, name));
  }
}

function groupsOfType(type: string, members: Member[]): ChangeGroup[] {
  const shapes = groupBy(members, ({ action, note, from, isRisky, attributes }) =>
    JSON.stringify([
      action,
      note,
      from === undefined,
      isRisky,
      attributes.map(({ path, before, after, forcesReplacement }) => [
        path,
        !before,
        !after,
        forcesReplacement,
      ]),
    ]),
  );
  const likes = [...shapes.values()].flatMap((shape) => {
    blurOwnValues(shape);
    return [...groupBy(shape, ({ attributes }) => JSON.stringify(attributes)).values()];
  });
  const largest = likes.reduce((most, { length }) => Math.max(most, length), 0);
  // Where each changes a tag of its own, there are no like changes, and yet one may change more than its tags.
  const kins = [...groupBy(members, kinOf).values()];
  const largestKin = kins.reduce((most, { length }) => Math.max(most, length), 0);
  const strangers = new Set(kins.filter(({ length }) => length * ODDS <= largestKin).flat());
  const having = new Map<string, number>();
  for (const like of likes)
    for (const key of new Set(like[0]!.attributes.flatMap((it) => [keyOf(it), topName(it.path)])))
      having.set(key, (having.get(key) ?? 0) + like.length);

  return likes.map((like) => {
    const { action, note, from, isRisky, attributes } = like[0]!;
    const ranked = attributes.map((attribute) => ({
      attribute,
      rank: attribute.forcesReplacement ? 0 : (having.get(keyOf(attribute)) ?? 0),
      spread: having.get(topName(attribute.path)) ?? 0,
    }));
    const isOdd = like.length * ODDS <= largest || strangers.has(like[0]!);
    const standsOut = isRisky ? "risk" : isOdd ? "odd" : undefined;
    return {
      action,
      type,
      count: like.length,
      addresses: like.map(({ address }) => address),
      ...(from && { from: like.map((member) => member.from ?? "") }),
      ...(note && { note }),
      attributes: ranked
        .toSorted(
          (a, b) =>
            a.rank - b.rank || a.spread - b.spread || Number(!a.attribute.after) - Number(!b.attribute.after),
        )
        .slice(0, MOST_ATTRIBUTES)
        .map(({ attribute }) => attribute),
      attributeCount: attributes.length,
      ...(standsOut && { standsOut }),
    };
  });
}

function kinOf({ action, attributes }: Member): string {
  return [action, ...new Set(attributes.map(({ path }) => topName(path)))].join();
}

function topName(path: string): string {
  return path.replace(/[.[].*/s, "");
}

function keyOf({ path, before, after }: AttributeChange): string {
  return `${path}\0${before}\0${after}`;
}

/** Where each resource has a value of its own, the values do not keep them apart. A few exceptions still do. */
function blurOwnValues(shape: Member[]): void {
  if (shape.length <= MOST_VARIANTS) return;
  for (const place of shape[0]!.attributes.keys()) {
    const column = shape.map(({ attributes }) => attributes[place]!);
    for (const side of ["before", "after"] as const) {
      const rare = [...groupBy(column, (attribute) => attribute[side]).values()].filter(
        ({ length }) => length * MOST_VARIANTS < shape.length,
      );
      // Beside a value that most have, any other is an exception.
      const isUsualValue = rare.reduce((sum, { length }) => sum + length, 0) * (ODDS + 1) <= shape.length;
      if (rare.length <= MOST_VARIANTS || isUsualValue) continue;
      const shared = rare.filter(({ length }) => length > 1);
      const blurred = rare.length - shared.length > MOST_VARIANTS ? rare : shared;
      for (const attribute of blurred.flat()) attribute[side] = VARIOUS;
    }
  }
}
