import type { Counts } from "../review/changes.ts";
import { type CheckBlock, describeCheckBlock } from "../review/check-blocks.ts";
import { withoutUser, type Finding } from "../review/findings.ts";
import { plainText, type Phrase } from "../runs/phrase.ts";
import type { StepResult } from "../runs/steps.ts";
import { isShortFix } from "../runs/summary.ts";
import { changeItems, type ChangingRoot, lossItems, riskItems } from "./change-sections.ts";
import { code, codeBlock, folded, link, phrase, prose } from "./markdown.ts";
import { stepItems } from "./step-items.ts";

export interface CommentRoot extends ChangingRoot {
  status: string;
  counts?: Counts;
  /** The address of its state, if that has no resources. */
  emptyState?: string;
  findings: Finding[];
  /** How far the fix of its shifts and moves has come, and the whole change once that is verified. */
  fix?: { status: Phrase; patch?: string };
  checkBlocks?: CheckBlock[];
  /** Its approval rules, and who is still needed for each. */
  rules?: Phrase[];
  steps?: StepResult[];
  diff?: string;
  /** Of the whole diff, if `diff` is only its ends. */
  diffLines?: number;
}

/** In characters. The whole stays short of GitHub's 65,536, since redaction can lengthen it. */
const ROOM = {
  whole: 62_000,
  lists: 52_000,
  note: 1000,
  path: 300,
  summary: 20_000,
  losses: 5000,
  risks: 5000,
  changes: 10_000,
  findings: 16_000,
  rules: 6000,
  checkBlocks: 8000,
  steps: 6000,
  checkMessage: 1000,
  smallestDiff: 1000,
  notice: 100,
};
const COUNTED = ["destroy", "add", "change", "move", "import", "forget", "refresh", "untaint"] as const;

/** The pull request's comment: a line for each root, what the card says in the card's order, then each diff, folded. */
export function pullComment(o: {
  head: string;
  threadUrl?: string;
  note?: string;
  why?: Phrase[];
  versions?: Phrase[];
  /** About the changed files that no root reads. */
  unclaimed?: Phrase;
  roots: CommentRoot[];
}): string {
  // What destroys or has a risk comes first, and so is the last to be left out.
  const roots = o.roots.toSorted((a, b) => Number(isDangerous(b)) - Number(isDangerous(a)));
  const findings = roots.flatMap((root) => [
    ...root.findings.map((finding) => findingText(root, withoutUser(finding))),
    ...fixTexts(root),
  ]);
  const checks = roots.flatMap((root) => (root.checkBlocks ?? []).map((block) => checkText(root, block)));
  const rules = roots.flatMap((root) =>
    (root.rules ?? []).map((rule) => `- ${code(root.label)}: ${markdown(rule)}`),
  );
  const steps = stepItems(roots);
  // The sections' rooms add up to more than the whole, so each takes its share of what is left.
  let left = ROOM.lists;
  const list = (items: string[], room: number, glue: string, noun: string) => {
    const text = listWithin(items, Math.min(room, Math.max(left / 2, ROOM.note)), glue, noun);
    left -= text.length;
    return text;
  };
  const titled = (title: string, items: string[], room: number, glue: string, noun: string) =>
    items.length > 0 && `#### ${title}\n\n${list(items, room, glue, noun)}`;
  const top = [
    `### Terraform plan for ${code(o.head.slice(0, 7))}`,
    o.threadUrl && link("Open the thread in Slack", o.threadUrl),
    o.why?.map(phrase).join("\n"),
    o.note && prose(o.note.slice(0, ROOM.note)),
    list(roots.map(summaryLine), ROOM.summary, "\n", "roots"),
    o.unclaimed && markdown(o.unclaimed),
    titled("What is lost", lossItems(roots), ROOM.losses, "\n", "losses"),
    titled("Risks", riskItems(roots), ROOM.risks, "\n", "risks"),
    titled("Changes", changeItems(roots), ROOM.changes, "\n\n", "lists of changes"),
    titled("Findings", findings, ROOM.findings, "\n\n", "findings"),
    o.versions?.length && `#### Versions\n\n${o.versions.map((line) => `- ${phrase(line)}`).join("\n")}`,
    titled("Steps", steps, ROOM.steps, "\n", "steps"),
    titled("Check blocks in the plan", checks, ROOM.checkBlocks, "\n", "check blocks"),
    titled("Approval rules", rules, ROOM.rules, "\n", "rules"),
  ]
    .filter(Boolean)
    .join("\n\n");
  return [top, ...diffsWithin(roots, ROOM.whole - top.length)].join("\n\n");
}

/** For a phrase that has users' text only in its code. */
function markdown(phrase: Phrase): string {
  return phrase
    .map((part) =>
      typeof part === "object" && "code" in part ? code(part.code.slice(0, ROOM.path)) : plainText([part]),
    )
    .join("");
}

function isDangerous({ counts, plan }: CommentRoot): boolean {
  return Boolean(counts?.destroy || plan?.riskCount);
}

function summaryLine({ label, status, counts, emptyState }: CommentRoot): string {
  const empty = emptyState === undefined ? "" : `. The state at ${code(emptyState)} is empty.`;
  const totals = COUNTED.filter((action) => counts?.[action]).map((action) => {
    const total = `${counts?.[action]} to ${action}`;
    return action === "destroy" ? `**${total}**` : total;
  });
  return `- ${code(label)}: ${prose(status)}${totals.length > 0 ? ` (${totals.join(", ")})` : ""}${empty}`;
}

function findingText({ label }: CommentRoot, { kind, message, fix }: Finding): string {
  const text = `**${kind}** in ${code(label)}: ${prose(message)}`;
  if (!fix) return text;
  return `${text}\n\n${isShortFix(fix) ? codeBlock(fix) : folded("The fix", codeBlock(fix))}`;
}

function fixTexts({ label, fix }: CommentRoot): string[] {
  if (!fix) return [];
  const status = `**Fix** for ${code(label)}: ${phrase(fix.status.map((part) => (typeof part === "string" ? part.replaceAll("\n", " ") : part)))}`;
  return fix.patch ? [status, folded("The whole fix", codeBlock(fix.patch))] : [status];
}

function checkText({ label }: CommentRoot, block: CheckBlock): string {
  const said = describeCheckBlock(block);
  const short = said.length > ROOM.checkMessage ? `${said.slice(0, ROOM.checkMessage)}…` : said;
  return `- ${block.status === "failed" ? "**Failed:** " : ""}${code(block.address)} in ${code(label)}: ${prose(short)}`;
}

function listWithin(items: string[], room: number, glue: string, noun: string): string {
  let left = room;
  const kept = items.filter((item) => {
    const fits = item.length + glue.length <= left;
    if (fits) left -= item.length + glue.length;
    return fits;
  });
  const omitted = items.length - kept.length;
  return kept.join(glue) + (omitted > 0 ? `\n\n${leftOut(omitted, items.length, noun)}` : "");
}

/** Short diffs are shown whole, and the long ones share what remains. */
function diffsWithin(roots: CommentRoot[], room: number): string[] {
  const diffs = roots.flatMap(({ label, diff, diffLines }) =>
    diff ? [{ label, diff, diffLines, block: "" }] : [],
  );
  let reserved = 0;
  const shown = diffs.filter(({ label, diff }) => {
    reserved += Math.min(ROOM.smallestDiff, diffBlock(label, diff).length + 2);
    return reserved <= room;
  });
  let left = room;
  for (const [index, one] of shown.toSorted((a, b) => a.diff.length - b.diff.length).entries()) {
    const whole = diffBlock(one.label, one.diff);
    const share = Math.min(left, Math.max(ROOM.smallestDiff, left / (shown.length - index)));
    const framing = whole.length - one.diff.trimEnd().length + ROOM.notice;
    const block =
      whole.length <= share
        ? whole
        : diffBlock(one.label, bothEnds(one.diff, share - framing, one.diffLines));
    if (block.length > share) continue;
    one.block = block;
    left -= block.length + 2;
  }
  const blocks = diffs.map(({ block }) => block).filter(Boolean);
  const omitted = diffs.length - blocks.length;
  return omitted > 0 ? [...blocks, leftOut(omitted, diffs.length, "diffs")] : blocks;
}

function diffBlock(label: string, diff: string): string {
  return folded(label, codeBlock(diff));
}

/** Terraform's totals and output changes are at the end. */
function bothEnds(text: string, room: number, wholeLines?: number): string {
  const lines = text.trimEnd().split("\n");
  const total = wholeLines ?? lines.length;
  const start = linesWithin(lines, room * 0.75);
  const end = linesWithin(lines.slice(start.length).toReversed(), room * 0.25).toReversed();
  const omitted = total - start.length - end.length;
  return [...start, `# ${leftOut(omitted, total, "lines")}`, ...end].join("\n");
}

function linesWithin(lines: string[], room: number): string[] {
  let used = 0;
  return lines.filter((line) => (used += line.length + 1) <= room);
}

function leftOut(count: number, total: number, noun: string): string {
  return `Left out here: ${count} of ${total} ${noun}. The Slack thread has them all.`;
}
