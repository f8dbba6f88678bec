import type { z } from "zod";
import { Refusal } from "../support/errors.ts";
import type { Finished } from "../terraform/sandbox/sandbox.ts";

/** A program's JSON report. Linters exit non-zero for findings too, so the report is what shows that it ran. */
export function reportOf<T>(program: string, finished: Finished, shape: z.ZodType<T>): T {
  try {
    return shape.parse(JSON.parse(finished.stdout));
  } catch {
    throw failureOf(program, finished);
  }
}

export function failureOf(program: string, { code, stdout, stderr }: Finished): Refusal {
  const output = stderr.trim() || stdout.trim() || `exit status ${code}`;
  if (code === 127 || output.startsWith("bwrap: execvp")) {
    return new Refusal(`${program} is not installed on the worker. Install it, or turn this check off.`);
  }
  return new Refusal(`${program} failed: ${output}`);
}
