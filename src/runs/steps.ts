/** When the operator's steps run, in order. */
export const STEP_PHASES = [
  "before_init",
  "before_plan",
  "after_plan",
  "before_apply",
  "after_apply",
] as const;
export type StepPhase = (typeof STEP_PHASES)[number];
