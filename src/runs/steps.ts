import { z } from "zod";
import { bold, code, listOf, say, type Phrase } from "./phrase.ts";

/** When the operator's steps run, in order. */
export const STEP_PHASES = [
  "before_init",
  "before_plan",
  "after_plan",
  "before_apply",
  "after_apply",
] as const;
export type StepPhase = (typeof STEP_PHASES)[number];

/** What a card shows of one step. The thread has its whole output. */
export const stepResultSchema = z.object({
  name: z.string(),
  phase: z.enum(STEP_PHASES),
  /** "noted": it passed, and its report has something to heed. "error": it could not run, or its report is unreadable. */
  status: z.enum(["passed", "noted", "failed", "error"]),
  blocks: z.boolean(),
  summary: z.string().optional(),
  /** The worst of a report, or the end of any other output. */
  lines: z.array(z.string()),
  /** The thread has more than these lines. */
  cut: z.boolean(),
});
export type StepResult = z.output<typeof stepResultSchema>;

export function hasFailed({ status }: Pick<StepResult, "status">): boolean {
  return status === "failed" || status === "error";
}

export function blockingSteps(steps: StepResult[] = []): StepResult[] {
  return steps.filter(({ blocks }) => blocks);
}

/** What blocks comes first, in case the text is cut. */
export function worstFirst<T extends StepResult>(steps: T[]): T[] {
  const rank = (step: StepResult) => Number(step.blocks) + Number(step.status !== "passed");
  return steps.toSorted((one, other) => rank(other) - rank(one));
}

export function stepIcon({ status, blocks }: StepResult): string {
  return blocks ? "⛔" : status === "passed" ? "✓" : "⚠️";
}

/** Follows the step's name. */
export function stepVerdict({ status, blocks, phase }: StepResult): string {
  if (status === "passed") return "passed";
  if (status === "error") return "could not run";
  if (phase === "after_apply" && status === "failed") return "failed after the apply";
  return blocks ? "blocks" : "warns";
}

export function stepHeadline(step: StepResult): Phrase {
  const words = `${step.name} ${stepVerdict(step)}`;
  return say`${stepIcon(step)} ${step.status === "passed" ? words : bold(words)}${step.summary ? `: ${step.summary}` : ""}`;
}

export function stepNames(steps: { name: string }[]): Phrase {
  return listOf(steps.map(({ name }) => code(name)));
}
