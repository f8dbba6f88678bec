import { plainText } from "../../runs/phrase.ts";
import { stepHeadline, type StepResult } from "../../runs/steps.ts";
import { Refusal } from "../../support/errors.ts";
import type { Redactor } from "../../support/redact.ts";
import type { StepOutcome } from "./run-steps.ts";

const CARD_LINES = 3;
const LONGEST_LINE = 200;
/** Of one step in the thread, in characters. */
const LONGEST_OUTPUT = 100_000;

export interface ShownSteps {
  results: StepResult[];
  /** For the thread. Empty if no step printed anything. */
  text: string;
}

/** Scrubs first and cuts afterwards, so that no piece of a secret is left. */
export function showSteps(outcomes: StepOutcome[], redactor: Redactor): ShownSteps {
  const shown = outcomes.map(({ findings, output, summary, ...outcome }) => {
    const found = findings?.map((line) => oneLine(redactor.scrub(line)));
    const printed = redactor.scrub(output);
    const all = found ?? printed.split("\n").map(oneLine).filter(Boolean);
    const lines = found ? all.slice(0, CARD_LINES) : all.slice(-CARD_LINES);
    const result: StepResult = {
      ...outcome,
      summary: summary && clip(oneLine(redactor.scrub(summary))),
      lines: lines.map(clip),
      cut: all.length > lines.length || lines.some((line) => line.length > LONGEST_LINE),
    };
    const body = bothEnds([found?.join("\n"), printed].filter(Boolean).join("\n\n"));
    return { result, text: body && `${plainText(stepHeadline(result))} (${result.phase})\n${body}` };
  });
  return {
    results: shown.map(({ result }) => result),
    text: shown.flatMap(({ text }) => text || []).join("\n\n"),
  };
}

/** For the phases without which there can be no plan. Whoever shows the refusal scrubs and cuts it. */
export function refuseIfBlocked(outcomes: StepOutcome[]): void {
  const step = outcomes.find(({ blocks }) => blocks);
  if (!step) return;
  const what = `The ${step.phase} step ${step.name} ${step.status === "error" ? "could not run" : "failed"}`;
  throw new Refusal(
    [`${what}: ${step.summary}.`, ...(step.findings ?? []), step.output].join("\n").trimEnd(),
  );
}

function oneLine(text: string): string {
  return text.replaceAll(/[\s\p{Cc}]+/gu, " ").trim();
}

function clip(line: string): string {
  return line.length > LONGEST_LINE
    ? `${line.slice(0, LONGEST_LINE - 1).replace(/[\uD800-\uDBFF]$/, "")}…`
    : line;
}

function bothEnds(text: string): string {
  const [left, half] = [text.length - LONGEST_OUTPUT, LONGEST_OUTPUT / 2];
  return left > 0 ? `${text.slice(0, half)}\n… ${left} characters left out …\n${text.slice(-half)}` : text;
}
