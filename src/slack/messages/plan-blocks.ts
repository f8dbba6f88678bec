import type { Action } from "../../review/changes.ts";
import { describeVerification, verificationOf } from "../../runs/fixes.ts";
import { bold, code, counted, listOf, say, type Phrase } from "../../runs/phrase.ts";
import { describeCounts, describeProblem, type Check, type Plan } from "../../runs/plan.ts";
import type { RunRoot } from "../../runs/root.ts";
import { clip, context, joined, lines, preformatted, section, type Blocks } from "./blocks.ts";

const SIGNS: Record<Action, string> = {
  destroy: "-",
  replace: "±",
  create: "+",
  update: "~",
  move: ">",
  import: "<",
  forget: ".",
  unknown: "?",
};
const DESTRUCTIVE: Action[] = ["destroy", "replace"];
const OTHERS: Action[] = ["create", "update", "move", "import", "forget", "unknown"];
const LONGEST_LINE = 180;
const ROOM_FOR_FIXES = 5;

function addressLines(plan: Plan, action: Action, room: number): string[] {
  const shown = plan.changes.filter((change) => change.action === action).slice(0, room);
  const left = (plan.totals[action] ?? 0) - shown.length;
  return [
    ...shown.map(({ address, from, note }) =>
      clip(
        `${SIGNS[action]} ${action.padEnd(7)} ${address}${from ? ` (moved from ${from})` : ""}${note ? ` (${note})` : ""}`,
        LONGEST_LINE,
      ),
    ),
    ...(left > 0 ? [`… and ${left} more to ${action}, listed in the thread`] : []),
  ];
}

function outputLines({ outputs, totals }: Plan, room: number): string[] {
  const shown = outputs
    .slice(0, room)
    .map(({ name, action }) => clip(`${SIGNS[action]} output  ${name}`, LONGEST_LINE));
  const left = (totals.output ?? 0) - shown.length;
  return left > 0 ? [...shown, `… and ${left} more outputs, listed in the thread`] : shown;
}

/** What a plan does, the most dangerous first. */
export function changeBlocks(plan: Plan, room: number): Blocks {
  const { destroy = 0, replace = 0, output = 0 } = plan.totals;
  const danger = [destroy > 0 && `destroys ${destroy}`, replace > 0 && `replaces ${replace}`]
    .filter(Boolean)
    .join(" and ");
  return [
    danger !== "" && section(say`⚠️ ${bold(`This plan ${danger}`)}`),
    preformatted(DESTRUCTIVE.flatMap((action) => addressLines(plan, action, room)).join("\n")),
    section(
      say`${bold(describeCounts(plan.counts))}${output > 0 ? `, ${counted(output, "output change")}` : ""}`,
    ),
    preformatted(
      [...OTHERS.flatMap((action) => addressLines(plan, action, room)), ...outputLines(plan, room)].join(
        "\n",
      ),
    ),
  ];
}

export function findingBlocks(root: RunRoot, plan: Plan, room: number): Blocks {
  const shown = plan.findings.slice(0, Math.ceil(room / 2));
  const verification = verificationOf(root);
  const left = plan.findingCount - shown.length;
  const drifted = plan.drift.resources.map(({ address }) => code(address));
  return [
    shown.map(({ kind, message, fix }) => [
      section(say`💡 ${bold(kind)}: ${message}`, 900),
      room >= ROOM_FOR_FIXES && preformatted(fix),
    ]),
    context(
      lines([
        left > 0 && [`${counted(left, "more finding")} in the thread.`],
        verification && describeVerification(verification),
        !verification &&
          plan.moveCount > 0 &&
          root.status === "awaiting approval" && ["A second plan is checking the moved blocks."],
        drifted.length > 0 &&
          say`Changed outside Terraform, and reverted by this plan: ${listOf(drifted, room)}.`,
      ]),
    ),
  ];
}

export function checkLines(checks: Check[], room: number): Phrase {
  const passed = checks.filter((check) => check.status === "passed").map((check) => check.name);
  const troubled = checks
    .filter((check) => check.status !== "passed")
    .map(({ name, status, blocks, problems }) => {
      const verdict = `${name} ${status === "error" ? "could not run" : blocks ? "blocks" : "warns"}`;
      const shown = problems.map((problem) => [clip(describeProblem(problem), LONGEST_LINE * 2)]);
      return say`${blocks ? "⛔" : "⚠️"} ${bold(verdict)}: ${listOf(shown, Math.ceil(room / 10))}`;
    });
  return joined([...troubled, passed.length > 0 && [`✓ Passed: ${passed.join(", ")}`]], "\n");
}
