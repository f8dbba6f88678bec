import { stepIcon, stepVerdict, worstFirst, type StepResult } from "../runs/steps.ts";
import { code, prose } from "./markdown.ts";

/** One list item for each of the roots' steps, with what its card shows. */
export function stepItems(roots: { label: string; steps?: StepResult[] }[]): string[] {
  const all = roots.flatMap(({ label, steps = [] }) => steps.map((step) => ({ ...step, label })));
  return worstFirst(all).map(({ label, ...step }) => {
    const verdict = step.status === "passed" ? stepVerdict(step) : `**${stepVerdict(step)}**`;
    return [
      `- ${stepIcon(step)} ${code(step.name)} in ${code(label)} ${verdict}${step.summary ? `: ${prose(step.summary)}` : ""}`,
      ...step.lines.map((line) => `  - ${code(line)}`),
      ...(step.cut ? ["  - The Slack thread has more."] : []),
    ].join("\n");
  });
}
