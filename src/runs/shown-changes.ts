import { cut } from "../review/attributes.ts";
import { type ChangeGroup, MOST_DANGEROUS_FIRST, VARIOUS } from "../review/change-groups.ts";
import type { Action } from "../review/changes.ts";
import type { Loss } from "../review/losses.ts";
import type { Review } from "../review/review.ts";
import { describeGroup, isLosing, LONGEST_ADDRESS, MOST_NAMED } from "../review/wording.ts";
import { hashOf } from "../support/hash.ts";
import { MASK } from "../support/redact.ts";
import { counted } from "./phrase.ts";
import type { Plan } from "./plan.ts";

/** The most that a list on a card may show. */
export const FULL_ROOM = 40;
const MOST_LOSSES = 6;
const MOST_ATTRIBUTES = 4;

const SIGNS: Record<Action, string> = {
  destroy: "-",
  replace: "±",
  create: "+",
  update: "~",
  move: ">",
  import: "<",
  forget: ".",
  refresh: "~",
  untaint: "~",
  unknown: "?",
};

/** What a card can use of a masked review's groups and losses. */
export function shortChanges(review: Review): Pick<Plan, "groups" | "groupsDigest" | "losses" | "lossCount"> {
  const { groups, losses, outputs } = review;
  const chosen = chooseGroups(groups, FULL_ROOM);
  const first = (names: string[], most = MOST_NAMED) =>
    names.slice(0, most).map((name) => cut(name, LONGEST_ADDRESS));
  const share = Math.min(FULL_ROOM, Math.max(MOST_NAMED, Math.floor((4 * FULL_ROOM) / chosen.length)));
  const shortLoss = ({ shift, ...loss }: Loss): Loss => ({
    ...loss,
    addresses: first(loss.addresses),
    forcedBy: first(loss.forcedBy, FULL_ROOM),
    ...(shift && { shift: { ...shift, names: first(shift.names), removed: first(shift.removed) } }),
  });
  return {
    groups: chosen.map((group) => {
      const most = isPinned(group) ? share : MOST_NAMED;
      return {
        ...group,
        addresses: first(group.addresses, most),
        from: group.from && first(group.from, most),
        attributes: group.attributes.slice(0, MOST_ATTRIBUTES),
      };
    }),
    groupsDigest: hashOf([groups, outputs]).slice(0, 20),
    losses: losses.slice(0, MOST_LOSSES).map(shortLoss),
    lossCount: losses.length,
  };
}

function isPinned({ action, standsOut }: ChangeGroup): boolean {
  return standsOut !== undefined || isLosing(action) || action === "unknown";
}

/** What is lost, risky or odd has room of its own, so that no number of other changes pushes it out. */
function chooseGroups(groups: ChangeGroup[], room: number): ChangeGroup[] {
  const taken = new Map<string, number>();
  const place = (list: string) => taken.set(list, (taken.get(list) ?? 0) + 1).get(list) ?? 0;
  return groups.filter((group) => {
    const own = place(`${group.action} ${group.standsOut}`);
    if (isPinned(group)) return own <= room;
    if (group.action === "update" || group.action === "refresh") return own <= Math.ceil(room / 2);
    return place("others") <= Math.ceil(room / 4) || own === 1;
  });
}

/** Whether two plans with these groups could still set different values. */
export function hidesValues({ groups = [] }: Plan): boolean {
  return groups.some(
    ({ action, attributes }) =>
      action === "create" ||
      attributes.some(({ after = "" }) => [MASK, VARIOUS].some((sign) => after.includes(sign))),
  );
}

/** A plan of version 0.1 has only its first addresses. */
function groupsOf({ groups, changes }: Plan): ChangeGroup[] {
  return (
    groups ??
    changes.map(({ address, action, from, note }) => ({
      action,
      type: "",
      count: 1,
      addresses: [address],
      from: from === undefined ? undefined : [from],
      note,
      attributes: [],
      attributeCount: 0,
    }))
  );
}

/** A plan's changes as lines of plain text, the most dangerous first. What has no line is counted. */
export function changeLines(plan: Plan, room: number): string[] {
  const chosen = chooseGroups(groupsOf(plan), room);
  const within = { addresses: room, attributes: Math.min(MOST_ATTRIBUTES, Math.ceil(room / 3)) };
  const resources = MOST_DANGEROUS_FIRST.flatMap((action) => {
    const shown = chosen
      .filter((group) => group.action === action)
      .flatMap((it) => describeGroup(it, within));
    const left = shown.reduce((rest, { count }) => rest - count, plan.totals[action] ?? 0);
    return [
      ...shown.map(({ text }) => `${SIGNS[action]} ${action.padEnd(7)} ${text}`),
      ...(left > 0 ? [`… and ${left} more to ${action}, listed in the thread`] : []),
    ];
  });
  const outputs = plan.outputs
    .slice(0, Math.ceil(room / 8))
    .map(({ name, action }) => `${SIGNS[action]} output  ${cut(name, LONGEST_ADDRESS)}`);
  const left = (plan.totals.output ?? 0) - outputs.length;
  return [
    ...resources,
    ...outputs,
    ...(left > 0 ? [`… and ${counted(left, "more output")}, listed in the thread`] : []),
  ];
}
