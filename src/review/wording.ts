import { cut, describeAttribute } from "./attributes.ts";
import type { ChangeGroup } from "./change-groups.ts";
import type { Action } from "./changes.ts";
import { groupBy } from "./groups.ts";
import type { Loss } from "./losses.ts";
import type { Risk } from "./risks/risk.ts";

/** A sentence that the card, the pull request's comment and the terminal each set in their own markup. */
export type Words = (string | { code: string })[];

export const MOST_NAMED = 3;
export const LONGEST_ADDRESS = 160;

export function isLosing(action: Action): boolean {
  return action === "destroy" || action === "replace" || action === "forget";
}

export function wordsAsText(words: Words): string {
  return words.map((part) => (typeof part === "string" ? part : part.code)).join("");
}

/** "a", "a and b", "a, b, c and 7 more". */
function namesOf(names: string[], count = names.length, rest = `${count - MOST_NAMED} more`): Words {
  const parts: Words = names.slice(0, MOST_NAMED).map((name) => ({ code: cut(name, LONGEST_ADDRESS) }));
  if (count > parts.length) parts.push(rest);
  return parts.flatMap((part, index) =>
    index === 0 ? [part] : [index === parts.length - 1 ? " and " : ", ", part],
  );
}

const PLURALS: [string, string][] = [
  [
    "it is the old object of an unfinished replacement",
    "they are the old objects of unfinished replacements",
  ],
  ["it is", "they are"],
  ["its key was", "their keys were"],
  ["its ", "their "],
  ["for it", "for them"],
];

export function describeLoss(loss: Loss, tense: "future" | "past" = "future"): Words {
  const { fate, count, addresses, holdsData, forcedBy, shift } = loss;
  const [one, past] = [count === 1, tense === "past"];
  const is = one ? (past ? "was" : "is") : past ? "were" : "are";
  const its = one ? "its" : "their";
  const happens = {
    destroyed: `destroyed${holdsData ? `, with ${its} contents` : ""}`,
    replaced: `destroyed and made again${holdsData ? ", empty" : ""}`,
    restored: `destroyed, with ${its} contents, and made again from a snapshot or another source`,
    overwritten: `destroyed, and ${its} settings ${past ? "went" : "go"} to ${one ? "a neighbour" : "neighbours"}`,
    forgotten: "no longer managed, but not destroyed",
    gone: `dropped from the state, because the provider ${past ? "did" : "does"} not find ${one ? "it" : "them"}`,
    "left behind": `made again, with the old ${one ? "object" : "objects"} left unmanaged`,
  }[fate];
  const start = [...namesOf(shift?.names ?? addresses, count), ` ${is} ${happens}`];
  const forces = ["a change to ", ...namesOf(forcedBy), past ? " forced" : " forces"];
  if (shift) {
    const { removed, removedCount, block } = shift;
    const meant = removedCount > 0 ? ["only ", ...namesOf(removed, removedCount)] : ["nothing"];
    return [
      ...start,
      "; ",
      ...meant,
      ` ${removedCount > 1 ? "were" : "was"} removed from the list. Items of `,
      ...namesOf([block]),
      ` ${past ? "changed" : "change"} places`,
      ...(forcedBy.length > 0 ? [", and ", ...forces, " replacement."] : ["."]),
    ];
  }
  if (forcedBy.length > 0) return [...start, ": ", ...forces, " it."];
  const because = one
    ? loss.because
    : PLURALS.reduce((clause, [single, plural]) => clause?.replace(single, plural), loss.because);
  return [...start, because ? `: ${because}.` : "."];
}

/** Like risks are one sentence. Where `risks` are not all, there is no telling how many share it. */
export function describeRisks(
  risks: Risk[],
  areAll = true,
): (Pick<Risk, "kind" | "message"> & { names: Words })[] {
  const likes = [...groupBy(risks, ({ kind, message }) => `${kind} ${message}`).values()];
  // One of each kind first, in case the list is cut.
  const firsts = [...groupBy(likes, (like) => like[0]!.kind).values()].map((ofKind) => ofKind[0]!);
  return [...new Set([...firsts, ...likes])].map((like) => {
    const { kind, message } = like[0]!;
    const addresses = like.map(({ address }) => address);
    return { kind, message, names: namesOf(addresses, like.length, areAll ? undefined : "others") };
  });
}

export interface GroupRoom {
  addresses: number;
  attributes: number;
}

/** Without the action. A few resources that show no attributes get a line each. */
export function describeGroup(group: ChangeGroup, room: GroupRoom): { text: string; count: number }[] {
  const { action, type, count, addresses, from, note, standsOut } = group;
  const remark = note ? ` (${note})` : "";
  const nameOf = (address: string, index: number) =>
    cut(address, LONGEST_ADDRESS) +
    (from?.[index] ? ` (moved from ${cut(from[index], LONGEST_ADDRESS)})` : "");
  const shown = group.attributes.slice(0, room.attributes).map(describeAttribute);
  const more = group.attributeCount - shown.length;
  const edits = shown.length > 0 ? `: ${shown.join("; ")}${more > 0 ? `; and ${more} more` : ""}` : "";
  if (count === 1 || (count <= Math.min(MOST_NAMED, room.addresses) && !edits))
    return addresses.map((address, index) => ({ text: nameOf(address, index) + remark + edits, count: 1 }));

  const start = `${count} × ${type}${remark}${edits}`;
  const isLost = isLosing(action);
  const most = Math.min(isLost || standsOut ? Infinity : MOST_NAMED, room.addresses);
  // The attributes say what happens to a crowd better than three of its names would.
  if (edits && !isLost && !standsOut && count > MOST_NAMED) return [{ text: start, count }];
  const names = addresses.slice(0, most).map(nameOf);
  const rest = count > names.length ? ` and ${count - names.length} more` : "";
  return [{ text: `${start}${edits ? ", in" : ":"} ${names.join(", ")}${rest}`, count }];
}
