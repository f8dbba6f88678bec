import type { z } from "zod";
import { Refusal } from "../../support/errors.ts";

/** What a step's standard output comes to. */
export interface StepReport {
  status: "passed" | "noted" | "failed";
  summary: string;
  /** Worst first. */
  lines: string[];
}

/** The refusal never quotes the output: a piece of a secret could not be scrubbed. */
export function parseReport<T>(stdout: string, shape: z.ZodType<T>, format: string): T {
  if (stdout.trim() === "") throw new Refusal(`it printed no ${format}`);
  let json: unknown;
  try {
    json = JSON.parse(stdout.trim());
  } catch {
    throw new Refusal(`its standard output is not JSON alone, so it cannot be read as ${format}`);
  }
  const { data, error } = shape.safeParse(json);
  if (error)
    throw new Refusal(`its output is not ${format} (at ${error.issues[0]?.path.join(".") || "the top"})`);
  return data;
}
