import { code, listOf, say, type Phrase } from "../../runs/phrase.ts";
import type { RunRoot } from "../../runs/root.ts";
import { stepHeadline, worstFirst } from "../../runs/steps.ts";
import { isPlanning } from "../../runs/transitions.ts";
import { lines } from "./blocks.ts";

function resultsOf(root: RunRoot) {
  return isPlanning(root) ? [] : worstFirst([...(root.apply?.steps ?? []), ...(root.plan?.steps ?? [])]);
}

/** The operator's steps on a root's card. Those that passed without a word share one line. */
export function stepLines(root: RunRoot, room: number): Phrase {
  const steps = resultsOf(root);
  const silent = steps.filter((step) => step.status === "passed" && !step.summary && step.lines.length === 0);
  const most = Math.ceil(room / 10);
  return lines([
    ...steps
      .filter((step) => !silent.includes(step))
      .flatMap((step) => [
        stepHeadline(step),
        ...step.lines.slice(0, most).map((line) => [`    ${line}`]),
        (step.cut || step.lines.length > most) && ["    … more in the thread"],
      ]),
    silent.length > 0 && say`✓ Steps passed: ${listOf(silent.map(({ name }) => name))}`,
    awaitedLine(root),
  ]);
}

/** For a root's line among many: only what its steps sum up. */
export function stepSummaries(root: RunRoot): (Phrase | false)[] {
  const told = resultsOf(root).filter((step) => step.summary !== undefined);
  return [...told.slice(0, 3).map(stepHeadline), awaitedLine(root)];
}

function awaitedLine({ status, apply }: RunRoot): Phrase | false {
  const names = status === "applied" ? (apply?.awaitedSteps ?? []) : [];
  return names.length > 0 && say`⏳ No result yet from ${listOf(names.map((name) => code(name)))}.`;
}
