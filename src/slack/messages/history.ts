import type { Action } from "../../review/changes.ts";
import { nameFreezes } from "../../runs/freezes.ts";
import type { TracedChange } from "../../runs/history.ts";
import { DEFAULT_WORKSPACE, rootLabel } from "../../runs/names.ts";
import {
  bold,
  code,
  inert,
  listOf,
  moment,
  person,
  say,
  sha,
  since,
  thread,
  typed,
  type Phrase,
} from "../../runs/phrase.ts";
import { describeCounts } from "../../runs/plan.ts";
import { ruleName } from "../../runs/rule-words.ts";
import type { AuditEntry } from "../../store/audit.ts";
import type { AddressHistory } from "../../store/history-search.ts";
import {
  clip,
  context,
  joined,
  lines,
  message,
  section,
  sections,
  sentence,
  type Message,
} from "./blocks.ts";

/** As many as a message shows at best. */
export const MOST_ENTRIES = 40;
export const EXPORT_HINT = say`An operator can export the whole log with ${code("tfchat audit")}.`;
const CHANGES_SHOWN = 4;
const LONGEST_WHY = 200;

const DONE: Record<Action, string> = {
  create: "created",
  update: "updated",
  replace: "replaced",
  destroy: "destroyed",
  move: "moved",
  import: "imported",
  forget: "forgot",
  refresh: "refreshed",
  untaint: "untainted",
  unknown: "acted on",
};

export function historyLine(entry: AuditEntry): Phrase {
  const { event, dir = "**", workspace = DEFAULT_WORKSPACE, by, requester, brokeGlass } = entry;
  const approvers = (entry.approvers ?? []).filter((id) => id !== brokeGlass);
  const { branch, head, counts, run, link, reason, requestReason, title } = entry;
  const named = (id: string) => (id.includes(" ") ? code(id) : person(id));
  const why = requestReason
    ? typed(clip(requestReason, LONGEST_WHY))
    : title && [`“${clip(title, LONGEST_WHY)}”`];
  const { passedRules = [], passedFreezes = [] } = entry;
  const passed = joined(
    [...passedRules.map(({ rule }) => say`the approval rule ${ruleName(rule)}`), nameFreezes(passedFreezes)],
    ", ",
  );
  return joined([
    [since(Date.parse(entry.at))],
    say`${code(rootLabel({ dir, workspace }))} ${bold(event)}${entry.operation ? ` (${entry.operation})` : ""}${by ? say` by ${named(by)}` : []}`,
    branch ? say`${code(branch)}${head ? say` at ${sha(head)}` : []}` : undefined,
    counts && (event === "applied" || entry.counted === "apply") && [describeCounts(counts, "past")],
    requester ? say`requested by ${person(requester)}` : undefined,
    approvers.length > 0 && say`approved by ${listOf(approvers.map(named))}`,
    brokeGlass
      ? say`Break glass by ${person(brokeGlass)}${passed.length > 0 ? say`, which passed ${passed}` : []}`
      : undefined,
    why ? say`why: ${why.flatMap(inert)}` : undefined,
    run ? [thread({ id: run, link })] : reason ? typed(reason).flatMap(inert) : undefined,
  ]);
}

function changeLine({ action, address, from, outcome, deposed, nowAt, isDoubtful }: TracedChange): Phrase {
  const verb = action === "unknown" ? "act on" : action;
  const did = outcome === "failed" ? `failed to ${verb}` : outcome ? `was to ${verb}` : DONE[action];
  const what = say`${deposed ? "a deposed object of " : ""}${from ? say`${code(from)} to ` : []}${code(address)}`;
  const notes = joined(
    [
      outcome === "unknown" && ["outcome unknown"],
      nowAt !== undefined && say`an earlier object at this address, which went to ${code(nowAt)}`,
      isDoubtful && ["its key is not kept, so it may be another instance"],
    ],
    "; ",
  );
  return say`        ${did} ${what}${notes.length > 0 ? say` (${notes})` : []}`;
}

function destroys({ action }: TracedChange): boolean {
  return action === "destroy" || action === "replace";
}

/** `place` names the roots and the period. */
export function addressHistory(
  address: string,
  place: Phrase,
  { applies, hasMore, unrecorded }: AddressHistory,
  { hint, next }: { hint: Phrase; next: Phrase },
): Message {
  const gap =
    unrecorded &&
    say`${unrecorded.count === 1 ? "1 apply, of" : `${unrecorded.count} applies, the latest of`} ${moment(unrecorded.latest)}, recorded no addresses except of what was created. Other changes made then are missing here.`;
  if (applies.length === 0) {
    const isAnchored = hint.length === 0 && !/^(?:\*|module\.)/.test(address);
    const wider = address.includes(".") ? `*.${address}` : `*${address}*`;
    const inModules = isAnchored
      ? say` To look inside modules too, write ${code(`--address ${wider}`)}.`
      : [];
    return sentence(
      lines([say`No change to ${code(address)} in ${place} is on record.${hint}${inModules}`, gap]),
    );
  }
  const title = say`${bold("History")} of ${code(address)} in ${place}, newest first`;
  const items = applies.map(({ entry, changes }) => {
    const rest = changes.length - CHANGES_SHOWN;
    const shown = rest > 0 ? changes.toSorted((a, b) => Number(destroys(b)) - Number(destroys(a))) : changes;
    // The counts are of the whole apply, and would pass for those of the address.
    return lines([
      historyLine({ ...entry, counts: undefined }),
      ...shown.slice(0, CHANGES_SHOWN).map(changeLine),
      rest > 0 && say`        … and ${rest} more`,
    ]);
  });
  return message(title, (room) => {
    const isCut = hasMore || items.length > room;
    return [
      section(title),
      sections(items.slice(0, room)),
      context(joined([isCut && say`There are older changes too.`, !hasMore && gap, next], " ")),
    ];
  });
}
