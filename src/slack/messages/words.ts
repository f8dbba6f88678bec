import { describeUnmatched } from "../../review/unmatched.ts";
import { rootLabel } from "../../runs/names.ts";
import {
  bold,
  code,
  listOf,
  person,
  say,
  sha,
  thread,
  type Phrase,
  type RunLink,
} from "../../runs/phrase.ts";
import type { Plan } from "../../runs/plan.ts";
import type { RunView } from "../../runs/policy-context.ts";
import type { RunRoot, Status } from "../../runs/root.ts";
import { isPickedByChange, targetOf, type Run } from "../../runs/run.ts";
import { describeUnclaimed } from "../../runs/unclaimed.ts";
import { clip, joined, lines } from "./blocks.ts";

/** Each status has words beside its sign, so nothing depends on colour. */
const STATUS: Record<Status, [sign: string, words: string]> = {
  queued: ["⏳", "Queued"],
  planning: ["⏳", "Planning"],
  "no changes": ["✅", "No changes"],
  "plan failed": ["❌", "Plan failed"],
  checked: ["🔎", "Checked"],
  "awaiting approval": ["📋", "Awaiting approval"],
  approved: ["👍", "Approved"],
  "waiting for lock": ["⏳", "Waiting for lock"],
  applying: ["⚙️", "Applying"],
  applied: ["✅", "Applied"],
  "apply failed": ["❌", "Apply failed"],
  interrupted: ["⚠️", "Interrupted"],
  "not applied": ["❌", "Not applied"],
  rejected: ["🚫", "Rejected"],
  cancelled: ["🚫", "Cancelled"],
  stale: ["⌛", "Stale"],
  superseded: ["⌛", "Superseded"],
  expired: ["⌛", "Expired"],
  skipped: ["⏭️", "Skipped"],
};

export const PREVIEW = say`👀 ${bold("Preview")}`;
export const BLOCKED = say`⛔ ${bold("Planned, but blocked")}`;

/** For a plan without changes that is no evidence. */
export const UNPROVEN = {
  "mock outputs": { title: "Planned on mock outputs", tally: "planned on mock outputs" },
  "no match": { title: "An address matches nothing", tally: "without a match" },
};

export function unmatchedLines({ plan }: RunRoot): Phrase[] {
  return (plan?.unmatched ?? [])
    .slice(0, MOST_FLAG_ADDRESSES)
    .map((one) => [`⚠️ ${clip(describeUnmatched(one), 500)}`]);
}

export function statusWords(status: Status): Phrase {
  const [sign, words] = STATUS[status];
  return say`${sign} ${bold(words)}`;
}

/** A refresh that finds nothing has not compared the root with its code, so it is not green. */
export function statusIn({ request }: Run, status: Status): Phrase {
  return status === "no changes" && request.refreshOnly
    ? say`🔄 ${bold("Nothing to refresh")}`
    : statusWords(status);
}

export function target(view: Pick<RunView, "run" | "repoName">): Phrase {
  return [code(targetOf(view.run, view.repoName))];
}

export function rootName(root: RunRoot): Phrase {
  return [code(rootLabel(root))];
}

export function replacedLine(newer: RunLink[]): Phrase {
  return say`A newer plan replaces this one: ${listOf(newer.map(thread))}.`;
}

/** Few enough that every flag fits in the heading, however long its addresses are. */
const MOST_FLAG_ADDRESSES = 5;

/** The flags that make a plan something other than the whole of its code. */
export function flagLines({ request, source, edit, revert }: Run, room: number): Phrase {
  const addresses = (list: string[]) => listOf(list.map(code), Math.min(room, MOST_FLAG_ADDRESSES));
  return lines([
    source?.unpushed &&
      say`This previews a change that is not pushed, so it cannot be approved. The thread has the change.`,
    edit && "caution" in edit && edit.caution,
    revert?.caution,
    request.stateEdit &&
      say`✂️ ${bold(request.stateEdit.action === "rm" ? "state rm" : "untaint")} ${addresses(request.stateEdit.addresses)}: this changes only the state`,
    request.destroy &&
      say`🔥 ${bold("--destroy")}: this plan destroys ${request.targets.length > 0 ? "its targets" : "everything in the root"}`,
    request.refreshOnly &&
      say`🔄 ${bold("--refresh-only")}: this plan only updates the state to what exists. It does not compare that with the code.`,
    request.targets.length > 0 &&
      say`🎯 ${bold("--target")} ${addresses(request.targets)}: the rest of the root is left out`,
    request.replace.length > 0 && say`♻️ ${bold("--replace")} ${addresses(request.replace)}`,
  ]);
}

const ASKED_BY: Record<Run["trigger"], string> = {
  person: "Requested",
  "pull request": "Planned for a pull request",
  schedule: "Scheduled check",
  merge: "Planned because the default branch moved",
};

/** Roots are planned again one by one when the default branch moves, so their plans may have several bases. */
export function provenance(run: Run, plans: Plan[] = []): Phrase {
  const { source } = run;
  const commits = plans.length > 0 || !source ? plans : [source];
  const shas = (which: "head" | "base") => listOf([...new Set(commits.map((of) => of[which]))].map(sha), 3);
  const engines = plans.map(
    ({ engine }) => `${engine.name === "opentofu" ? "OpenTofu" : "Terraform"} ${engine.version}`,
  );
  return joined([
    run.requester ? say`Requested by ${person(run.requester)}` : [ASKED_BY[run.trigger]],
    source && say`head ${shas("head")}`,
    source && say`base ${shas("base")} (${code(source.defaultBranch)})`,
    listOf([...new Set(engines)], 3),
    source?.pull && [{ url: source.pull.url, label: `pull request #${source.pull.number}` }],
    say`run ${code(run.id)}`,
  ]);
}

const MOST_FILES = 8;

export function unclaimedLine({ run, repoName }: Pick<RunView, "run" | "repoName">, room: number): Phrase {
  if (!run.unclaimed || !isPickedByChange(run)) return [];
  return say`ℹ️ ${describeUnclaimed(run.unclaimed, targetOf(run, repoName), Math.min(room, MOST_FILES))}`;
}

export function unusedVarFilesLine({ unusedVarFiles }: Plan, most: number): Phrase {
  return unusedVarFiles
    ? say`⚠️ ${bold("Planned without")} ${listOf(unusedVarFiles.map(code), Math.min(most, MOST_FILES))}`
    : [];
}

export function orphanedLines({ orphanedRoots }: Run, room: number): Phrase {
  if (orphanedRoots.length === 0) return [];
  const roots = listOf(
    orphanedRoots.map(({ dir, state }) => say`${code(dir)} (state: ${code(state)})`),
    room,
  );
  return say`⚠️ ${bold("Orphaned")}: ${roots}. The code is deleted, but its resources and state are left behind. To remove them, plan the root with ${code("--destroy")} on the default branch, before or after you merge.`;
}
