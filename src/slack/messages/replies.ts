import { findingsAsHcl } from "../../review/findings.ts";
import { MOST_NAMED } from "../../review/wording.ts";
import { whomToAsk } from "../../runs/approvals-needed.ts";
import { rootLabel } from "../../runs/names.ts";
import { code, counted, listOf, person, say, type Phrase } from "../../runs/phrase.ts";
import { describeCounts, describeProblems, type PlanDetail } from "../../runs/plan.ts";
import { stepLine } from "../../runs/progress.ts";
import type { Note, RunRoot } from "../../runs/root.ts";
import type { RootView } from "../../runs/policy-context.ts";
import { actions, clip, joined, message, preformatted, section, sentence, type Message } from "./blocks.ts";
import { control } from "./controls.ts";
import { inlineOrFile, isDocument, type Content, type Document } from "./documents.ts";
import { rootName } from "./words.ts";

const EXCERPT = 1500;
const UNREADABLE = "cannot be shown: it has expired, or was saved with another secret key.";

/** What a note points to, read from the store. */
export interface Enclosures {
  detail?: PlanDetail;
  text?: string;
}

function textWithout({ attachment, detail }: Note): string | undefined {
  return detail ?? (attachment ? `The rest ${UNREADABLE}` : undefined);
}

function fileName(root: RunRoot, ending: string): string {
  const stem = rootLabel(root)
    .replaceAll(/[^\p{L}\p{N}]+/gu, "-")
    .replace(/^-+/, "");
  return `${stem || "root"}${ending}`;
}

function riskList({ risks = [] }: PlanDetail): string {
  return risks.map(({ kind, address, message }) => `${kind}: ${address}: ${message}`).join("\n");
}

export function longDiffOf({ plan }: Note, { detail }: Enclosures): NonNullable<Document["diffs"]> {
  return plan && detail?.diffLines ? [{ plan, ends: detail.diff }] : [];
}

export function noteContents(
  { run, root }: RootView,
  note: Note,
  { detail, text = textWithout(note) }: Enclosures,
): Content[] {
  const about = (phrase: Phrase) => (run.rootCount > 1 ? say`${rootName(root)}: ${phrase}` : phrase);
  if (note.plan) {
    const said = note.text.length > 0 ? [sentence(about(note.text))] : [];
    if (!detail) return [...said, sentence(say`The diff for ${rootName(root)} ${UNREADABLE}`)];
    const documents = [
      {
        comment: say`The diff for ${rootName(root)}. The card says what is next.`,
        name: fileName(root, ".diff"),
        body: detail.diff,
        diffs: longDiffOf(note, { detail }),
      },
      {
        comment: say`Every risk in ${rootName(root)}.`,
        name: fileName(root, "-risks.txt"),
        // The card names as many as this.
        body: (detail.risks?.length ?? 0) > MOST_NAMED ? riskList(detail) : "",
      },
      {
        comment: detail.findings.some(({ fix }) => fix)
          ? say`Findings for ${rootName(root)}. Paste any moved blocks into the root, after the edits named above them. Then push, and plan again.`
          : say`Findings for ${rootName(root)}.`,
        name: fileName(root, "-findings.tf"),
        body: findingsAsHcl(detail.findings),
      },
      {
        comment: detail.checks.some(({ blocks }) => blocks)
          ? say`What the checks found in ${rootName(root)}. Fix it, push, and plan again.`
          : say`What the checks found in ${rootName(root)}. These are only warnings.`,
        name: fileName(root, "-checks.txt"),
        body: describeProblems(detail.checks),
      },
      {
        comment: say`What the steps printed in ${rootName(root)}.`,
        name: fileName(root, "-steps.txt"),
        body: detail.stepOutput ?? "",
      },
    ];
    return [...said, ...documents.filter(({ body }) => body !== "").map(inlineOrFile)];
  }

  const greeting =
    note.isResult && run.rootCount === 1 && run.requester ? say`${person(run.requester)} ` : [];
  const words = say`${greeting}${about(note.text)}`;
  // Copied from a message, a patch would lose its tabs and line ends.
  if (note.file && text && text !== textWithout(note))
    return [{ comment: words, name: fileName(root, note.file), body: text }];
  const whole = text
    ? inlineOrFile({ comment: say`All of it:`, name: fileName(root, ".txt"), body: text })
    : undefined;
  const long = whole !== undefined && isDocument(whole);
  const offer =
    note.offer && control("Plan the default branch", "plan-default", { run: run.id, index: root.index });
  const said = message(words, (room) => [
    section(words),
    preformatted(text && clip(text, long || room < 40 ? EXCERPT : Infinity)),
    actions([offer]),
  ]);
  return [{ ...said, broadcast: note.broadcast }, ...(long ? [whole] : [])];
}

/** A note as part of one file for many roots. */
export function noteText(
  { root }: RootView,
  note: Note,
  { detail, text = textWithout(note) }: Enclosures,
): Phrase {
  const parts = detail
    ? [
        riskList(detail),
        findingsAsHcl(detail.findings),
        describeProblems(detail.checks),
        detail.stepOutput,
        detail.diff,
      ]
    : [note.plan ? `The diff ${UNREADABLE}` : text];
  const heading = say`==== ${rootLabel(root)} (${root.reason}) ====`;
  return joined([heading, note.text, ...parts.map((part) => say`${part ?? ""}`)], "\n\n");
}

export function progressMessage({ root }: RootView): Message {
  if (!root.apply)
    return sentence(say`This attempt to apply ${rootName(root)} is over. The card says what is next.`);
  const { steps, done, omitted } = root.apply.progress;
  const ended = root.status !== "applying";
  const words = ended
    ? say`Progress in ${rootName(root)}: ${counted(done, "resource")} done. The result follows.`
    : say`Applying ${rootName(root)}: ${counted(done, "resource")} done so far. This message will update.`;
  return message(words, (room) => {
    const left = omitted + Math.max(0, steps.length - room);
    const shown = steps.slice(0, room).map((step) => clip(stepLine(step, ended), 200));
    return [section(words), preformatted([...shown, ...(left > 0 ? [`… and ${left} more`] : [])].join("\n"))];
  });
}

export function readyMessage(ready: RootView[]): Message {
  const approvers = ready.flatMap(whomToAsk);
  const [only, ...others] = ready;
  const what =
    only?.root.plan && others.length === 0
      ? say`${rootName(only.root)} is ready (${describeCounts(only.root.plan.counts)})`
      : say`${counted(ready.length, "plan")} are ready`;
  return sentence(
    joined(
      [listOf([...new Set(approvers)].map(person), 50), say`${what}. Approve or reject on the card.`],
      " ",
    ),
  );
}

export function failureMessage(notify: string[], failed: RunRoot[]): Message {
  const where = failed.length > 0 ? say` in ${listOf(failed.map((root) => code(rootLabel(root))))}` : [];
  return sentence(
    joined(
      [
        listOf(notify.map(person), 50),
        say`Converge failed${where}. The default branch is not fully applied: read the error, fix it, and plan again.`,
      ],
      " ",
    ),
  );
}
