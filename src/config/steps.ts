import { z } from "zod";
import { STEP_PHASES, type StepPhase } from "../runs/steps.ts";
import { addUp, key, resolve, schemaOf } from "./key.ts";
import { amount, oneOrMany, text } from "./values.ts";

/** Spaces in a lone word, unless it is a path, mean that a shell was expected. */
const COMMAND_LINE = /^[^\s/]*\s|\s-|[|&;<>$\n]/;

const command = oneOrMany(z.string(), 1).superRefine(([program = ""], context) => {
  const refuse = (message: string) => context.addIssue({ code: "custom", message });
  if (program.trim() === "") refuse("must start with a program");
  else if (/^[“”‘’]/.test(program)) refuse("is in curly quotes, which YAML keeps: write straight ones");
  else if (COMMAND_LINE.test(program))
    refuse("holds a command line: write [program, argument, …], or [sh, -c, 'the line'] for a shell");
});

export const stepSchema = z.strictObject({
  name: text
    .max(60)
    .refine((name) => !name.includes("\n"), "must be one line")
    .describe("What cards call the step."),
  run: command.describe("A program and its arguments. No shell reads them."),
  report: z
    .enum(["text", "sarif", "infracost"])
    .default("text")
    .describe("How its standard output is read. Default: text."),
  level: z
    .enum(["block", "warn"])
    .default("block")
    .describe("Whether a failure stops the apply, or only warns. Default: block."),
  timeout_minutes: amount.default(10).describe("When the step is interrupted. Default: 10."),
});

export type Step = z.output<typeof stepSchema>;
export type Steps = Record<StepPhase, Step[]>;

const phase = (description: string) => key(oneOrMany(stepSchema), description, { default: [] });

const PHASES = {
  before_init: phase("Steps before the init of a plan."),
  before_plan: phase("Steps between init and the plan."),
  after_plan: phase("Steps after a plan that has changes to apply."),
  before_apply: phase("Steps under the lock, just before the apply. They can refuse it, but not change it."),
  after_apply: phase("Steps after an apply that succeeded."),
};

function addSteps(earlier: Steps, later: Partial<Steps>): Steps {
  const phases = STEP_PHASES.map((name) => [name, addUp(earlier[name], later[name] ?? [])]);
  return Object.fromEntries(phases) as Steps;
}

export const NO_STEPS: Steps = resolve(PHASES, []);

export const STEPS_KEY = key(schemaOf(PHASES), "Your own programs. Those of all matching rules add up.", {
  default: NO_STEPS,
  merge: addSteps,
  shared: addSteps,
  replans: true,
});

/** They can write what the plan reads. */
export function stepsBeforePlan({ before_init, before_plan }: Steps): Step[] {
  return [...before_init, ...before_plan];
}
