import prettyMs from "pretty-ms";
import { describeCheckBlock } from "../../review/check-blocks.ts";
import { groupBy } from "../../review/groups.ts";
import {
  countsForDrift,
  isAcknowledgeable,
  isMendable,
  isOnlyChecks,
  isReconcilable,
  isSilenced,
} from "../../runs/drift.ts";
import { describeActor } from "../../runs/holds.ts";
import { rootLabel } from "../../runs/names.ts";
import { bold, code, counted, listOf, person, plainText, say, type Phrase } from "../../runs/phrase.ts";
import { describeOrphan } from "../../runs/retirement.ts";
import type { Acknowledgement, DriftEntry, DriftKind } from "../../runs/root-record.ts";
import type { RunRoot } from "../../runs/root.ts";
import type { Run } from "../../runs/run.ts";
import type { RunView } from "../../runs/policy-context.ts";
import { isFinal } from "../../runs/transitions.ts";
import {
  actions,
  clip,
  context,
  joined,
  lines,
  message,
  section,
  sections,
  utcTime,
  type Message,
} from "./blocks.ts";
import { control } from "./controls.ts";
import { provenance, target } from "./words.ts";

export const DRIFT_WORDS: Record<DriftKind, string> = {
  outside: "Changed outside Terraform",
  unapplied: "Merged but never applied",
  edited: "Differs after a refresh or state edit",
  ahead: "Ahead of the default branch",
  unmerged: "Applied from an unmerged branch",
  checks: "Check blocks do not pass",
  failed: "Could not be checked",
  orphaned: "Orphaned",
};

const NEWS_ORDER: DriftEntry["news"][] = [
  "new",
  "changed",
  "reminder",
  "resolved",
  "persists",
  "acknowledged",
];
/** A report never lists fewer entries than this and still fits. Longer ones are also sent whole, as a file. */
export const ENTRIES_ALWAYS_SHOWN = 3;

export function driftProgress(view: RunView): Message {
  const { run, roots } = view;
  const done = roots.filter(({ root }) => isFinal(root)).length;
  const heading = joined([say`⏳ ${bold("Checking for drift")}`, target(view)]);
  // In tenths, so that a large check does not use up Slack's rate limit on this card.
  const tenths = Math.floor((done / roots.length) * 10);
  return message(heading, () => [
    section(
      lines([
        heading,
        [`${tenths * 10}% of ${counted(roots.length, "root")} done. This card will become the report.`],
      ]),
    ),
    context(provenance(run)),
    actions([control("Cancel", "cancel", { run: run.id })]),
  ]);
}

function titleOf(open: number, checked: number, roots: RunRoot[]): Phrase {
  const cancelled = roots.filter(({ status }) => status === "cancelled").length;
  if (cancelled > 0) return say`🚫 ${bold(`Cancelled: ${cancelled} not checked`)}`;
  if (open > 0) return say`⚠️ ${bold("Drift report")}`;
  if (checked === 0) return say`⏭️ ${bold("Nothing was checked")}`;
  return checked < roots.length ? say`⏭️ ${bold("Partly checked")}` : say`✅ ${bold("No drift")}`;
}

/** One line for each reason. */
function uncheckedLines(roots: RunRoot[], room: number): Phrase[] {
  const unchecked = roots.filter((root) => !countsForDrift(root));
  const groups = groupBy(unchecked, ({ excluded, why = [] }) => (excluded ? "" : plainText(why)));
  return [...groups.values()].slice(0, Math.ceil(room / 4)).map((group) => {
    const names = listOf(
      group.map((root) => code(rootLabel(root))),
      Math.min(room, 10),
    );
    return group[0]?.excluded
      ? say`Not checked, because Terragrunt excludes them: ${names}.`
      : say`Not checked: ${names}. ${group[0]?.why ?? []}`;
  });
}

function scopeLine({ request: { dirs, workspace } }: Run): Phrase | undefined {
  const asked = [...dirs, ...(workspace ? [`-w ${workspace}`] : [])];
  return asked.length > 0 ? say`Only ${listOf(asked.map(code), 5)} was checked.` : undefined;
}

/** `all` are the roots that the report speaks for. */
export function driftReport(view: RunView, entries: DriftEntry[], all: RunRoot[]): Message {
  const { run } = view;
  const roots = all.filter((root) => !root.retired);
  const retired = all.filter((root) => root.retired).map((root) => code(rootLabel(root)));
  const checked = roots.filter(countsForDrift).length;
  const open = entries.filter(({ news }) => news !== "resolved");
  const failed = open.filter(({ kinds }) => kinds.includes("failed")).length;
  const onlyChecks = open.filter(isOnlyChecks).length;
  const orphaned = open.filter(({ kinds }) => kinds.includes("orphaned")).length;
  const totals = [
    [open.length - failed - onlyChecks - orphaned, "drifted"],
    [onlyChecks, "with check blocks that do not pass"],
    [failed, "could not be checked"],
    [orphaned, "orphaned"],
    [entries.length - open.length, "resolved"],
    [checked - entries.length + orphaned, "clean"],
    [retired.length, "retired"],
    [roots.filter(({ status }) => status === "skipped").length, "skipped"],
  ].flatMap(([count, words]) => (count ? [`${count} ${words}`] : []));
  const title = titleOf(open.length, checked, roots);
  const heading = joined([title, target(view), totals.length > 0 && [totals.join(", ")]]);
  const sorted = entries.toSorted((a, b) => NEWS_ORDER.indexOf(a.news) - NEWS_ORDER.indexOf(b.news));
  const reconcilable = entries.some(isReconcilable);
  const unacknowledged = entries.some(isAcknowledgeable);
  const next = lines([
    reconcilable && say`Reconcile plans the default branch, for approval as usual.`,
    unacknowledged && say`Acknowledge silences drift that is meant to stay for now.`,
    checked < roots.length && say`Roots that were not checked may have drifted.`,
    all.length === 0 && entries.length === 0 && say`The default branch has no root.`,
  ]);

  return message(heading, (room) => [
    section(heading),
    sections(sorted.slice(0, room).map((entry) => entryLines(view, entry, Math.min(room, 10)))),
    context(
      lines([
        sorted.length > room && [
          `… and ${counted(sorted.length - room, "more root")}, listed in the thread.`,
        ],
        ...uncheckedLines(roots, room),
        retired.length > 0 && say`Retired, and so not checked: ${listOf(retired, Math.min(room, 10))}.`,
        checked === roots.length && scopeLine(run),
        provenance(run),
      ]),
    ),
    section(next.length > 0 ? next : say`There is nothing to do.`),
    actions([
      reconcilable && control("Reconcile", "reconcile", { run: run.id }, { style: "primary" }),
      unacknowledged && control("Acknowledge", "acknowledge", { run: run.id }),
    ]),
  ]);
}

function byWhom({ by, until, reason }: Acknowledgement): Phrase {
  return say`by ${person(by)} until ${utcTime(until)}: ${clip(reason, 200)}`;
}

/** Goes below the line of a root's drift. */
export function acknowledgementLine(
  drift: Pick<DriftEntry, "digest" | "acknowledgement">,
): Phrase | undefined {
  const when = isSilenced(drift) ? "" : " before it changed,";
  return drift.acknowledgement && say`        🔕 Acknowledged${when} ${byWhom(drift.acknowledgement)}`;
}

export function entryLines({ run, repoName }: RunView, entry: DriftEntry, room: number): Phrase {
  const { news, kinds, outside, unapplied, checkBlocks, hold, destroys, error, acknowledgement } = entry;
  const name = code(rootLabel(entry));
  const age = prettyMs(Math.max(1000, (entry.resolvedAt ?? run.createdAt) - entry.since), {
    verbose: true,
    unitCount: 1,
    secondsDecimalDigits: 0,
  });
  if (news === "resolved") {
    const how = isOnlyChecks(entry) ? "its check blocks pass" : "it matches the default branch";
    return say`✅ ${bold("Resolved")} ${name}: ${how} again, after ${age}.`;
  }
  if (acknowledgement && isSilenced(entry))
    return say`🔕 ${bold("Acknowledged")} ${name} ${byWhom(acknowledgement)}`;

  const some = (parts: Phrase[], total: number) => {
    const shown = parts.slice(0, room);
    const left = total - shown.length;
    return say`${listOf(shown, room)}${left > 0 ? ` and ${left} more` : ""}`;
  };
  const resources = (outside?.resources ?? []).map(
    ({ address, action, attributes }) =>
      say`${code(address)} (${action === "delete" ? "deleted" : clip(attributes.join(", "), 120)})`,
  );
  const addressesIn = (list: DriftEntry["unapplied"]) =>
    some(
      (list?.addresses ?? []).map((address) => [code(address)]),
      list?.total ?? 0,
    );
  const addresses = addressesIn(unapplied);
  const checks = (checkBlocks?.shown ?? []).map(
    (block) => say`${code(block.address)} (${clip(describeCheckBlock(block), Math.max(room * 30, 100))})`,
  );
  const details: Record<DriftKind, Phrase> = {
    outside: some(resources, outside?.total ?? 0),
    unapplied: addresses,
    edited: entry.editedBy
      ? say`by ${describeActor(entry.editedBy)}. Unless the code is changed to match, reconciling may undo that. It differs in ${addresses}`
      : [],
    ahead: hold ? say`held by ${describeActor(hold)}` : addresses,
    unmerged: hold
      ? say`${describeActor(hold)}, and then unlocked. Reconciling undoes that work. It differs in ${addresses}`
      : [],
    checks: some(checks, (checkBlocks?.failed ?? 0) + (checkBlocks?.unknown ?? 0)),
    orphaned: entry.orphan ? describeOrphan(repoName, entry, entry.orphan) : [],
    failed: [clip((error ?? "").replaceAll(/\s+/g, " "), room * 50)],
  };
  const lead =
    { new: "New in", changed: `Changed, ${isOnlyChecks(entry) ? "reported" : "drifting"} for ${age}` }[
      news as string
    ] ?? `Still there after ${age}`;
  return lines([
    say`${bold(lead)} ${name}`,
    ...kinds.map((kind) => say`        ${joined([[DRIFT_WORDS[kind]], details[kind]], ": ")}`),
    isMendable(entry) &&
      destroys !== undefined &&
      destroys.total > 0 &&
      say`        ⚠️ ${bold(`Reconciling destroys ${counted(destroys.total, "resource")}`)}: ${addressesIn(destroys)}`,
    acknowledgementLine(entry),
  ]);
}
