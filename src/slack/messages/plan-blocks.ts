import { describeCheckBlock } from "../../review/check-blocks.ts";
import type { Finding } from "../../review/findings.ts";
import { besideFix, fixStatus } from "../../runs/fixes.ts";
import { bold, code, counted, listOf, person, say, type Phrase } from "../../runs/phrase.ts";
import { describeProblem, type Check, type CheckBlocks, type Plan } from "../../runs/plan.ts";
import type { RunRoot } from "../../runs/root.ts";
import { isWaiting } from "../../runs/transitions.ts";
import { clip, context, lines, preformatted, section, type Blocks } from "./blocks.ts";

const LONGEST_LINE = 180;
const ROOM_FOR_FIXES = 5;

export function findingBlocks(root: RunRoot, plan: Plan, room: number): Blocks {
  const shown = plan.findings.slice(0, Math.ceil(room / 2));
  const lastTried = shown.findLast(
    ({ kind, fix }) => kind === "index-shift" || (kind === "missing-move" && fix !== undefined),
  );
  const left = plan.findingCount - shown.length;
  const drifted = plan.drift.resources.slice(0, room).map(({ address }) => code(address));
  const moreDrift = plan.drift.total - drifted.length;
  return [
    shown.map((finding) => {
      const told = besideFix(root, finding);
      const { fix } = told;
      const inline = room >= ROOM_FOR_FIXES && fix !== "";
      const words = say`💡 ${bold(finding.kind)}: ${findingWords(told)}`;
      // The loss itself is at the top of the card.
      if (finding.kind === "data-loss" && plan.losses) return context(words);
      return [
        section(words, 1200),
        inline && preformatted(fix),
        context(
          lines([
            !inline &&
              fix !== undefined && [
                `The ${finding.kind === "cross-root-destroy" ? "removed" : "moved"} blocks are in the thread.`,
              ],
            finding === lastTried && fixStatus(root),
          ]),
        ),
      ];
    }),
    context(
      lines([
        !lastTried && fixStatus(root),
        left > 0 && [`${counted(left, "more finding")} in the thread.`],
        drifted.length > 0 &&
          say`Changed outside Terraform, and reverted by this plan: ${listOf(drifted, room)}${moreDrift > 0 ? ` and ${moreDrift} more` : ""}.`,
      ]),
    ),
  ];
}

/** What an approver should know of the state that the plan was made on. */
export function stateLines(root: RunRoot, { emptyState, comparison }: Plan): (Phrase | false)[] {
  const without = isWaiting(root) ? (comparison?.without ?? []) : [];
  return [
    emptyState !== undefined &&
      !root.apply &&
      say`The state at ${code(clip(emptyState, LONGEST_LINE))} is empty.`,
    without.length > 0 &&
      say`⚠️ Without a plan of ${listOf(without.map(code), 3)}, it is not known whether another root has what this one destroys.`,
  ];
}

function findingWords({ message, user }: Finding): Phrase {
  const at = user ? message.lastIndexOf(user) : -1;
  return user && at >= 0 ? [message.slice(0, at), person(user), message.slice(at + user.length)] : [message];
}

/** What blocks comes first, in case the text is cut. */
export function checkLines(checks: Check[], room: number): Phrase {
  const passed = checks.filter((check) => check.status === "passed").map((check) => check.name);
  const most = Math.ceil(room / 10);
  const troubled = checks
    .filter((check) => check.status !== "passed")
    .toSorted((one, other) => Number(other.blocks) - Number(one.blocks))
    .map(({ name, status, blocks, problems }) => {
      const verdict = `${name} ${status === "error" ? "could not run" : blocks ? "blocks" : "warns"}`;
      const shown = problems
        .slice(0, most)
        .map((problem) => clip(describeProblem(problem), LONGEST_LINE * 2));
      // The list was cut when it was stored, so its length is not the count.
      if (problems.length > most) shown.push("… and more");
      return say`${blocks ? "⛔" : "⚠️"} ${bold(verdict)}: ${shown.join("\n")}`;
    });
  return lines([...troubled, passed.length > 0 && [`✓ Passed: ${passed.join(", ")}`]]);
}

/** The root's own `check` blocks. After the apply, what the plan did not know is settled, and its result says how. */
export function checkBlockLines(blocks: CheckBlocks, room: number, tense: "future" | "past"): Phrase {
  const past = tense === "past";
  const shown = blocks.shown.filter(({ status }) => status === "failed" || !past);
  const left = blocks.failed + (past ? 0 : blocks.unknown) - shown.length;
  return lines([
    ...shown.map((block) => {
      const said = clip(describeCheckBlock(block), Math.max(room * 30, 100));
      return block.status === "failed"
        ? say`⚠️ ${code(block.address)} ${bold(past ? "failed in the plan" : "fails")}: ${said}`
        : say`❔ ${code(block.address)}: ${said}`;
    }),
    left > 0 && [`… and ${counted(left, "more check block")}, listed in the thread.`],
  ]);
}
