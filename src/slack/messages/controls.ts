import type { Button } from "@slack/types";
import { z } from "zod";
import { button, type ButtonOptions } from "./blocks.ts";

export const CONTROLS = [
  "approve",
  "reject",
  "cancel",
  "replan",
  "upgrade",
  "revert",
  "take-over",
  "skip-promotion",
  "break-glass",
  "commit-fix",
  "force-unlock",
  "open-root",
  "plan-default",
  "reconcile",
  "acknowledge",
] as const;

export type Control = (typeof CONTROLS)[number];

/** What a button is about. Without an index, that is the whole run. */
export const subjectSchema = z.object({
  run: z.string(),
  index: z.number().optional(),
  shown: z.string().optional(),
});
export type Subject = z.output<typeof subjectSchema>;

export function control(
  label: string,
  name: Control,
  { run, index, shown }: Subject,
  options?: ButtonOptions,
): Button {
  return button(label, name, [run, index, shown].join(":"), options);
}

export function readSubject(value: string): Subject | undefined {
  const [, run, index, shown] = /^([a-z\d]{1,20}):(\d{0,6}):([a-f\d]{0,64})$/.exec(value) ?? [];
  return run ? { run, index: index ? Number(index) : undefined, shown } : undefined;
}
