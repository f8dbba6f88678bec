import { z } from "zod";

export const outputsJson = z.record(
  z.string(),
  z.object({ sensitive: z.boolean(), value: z.unknown().optional() }),
);

export interface Outputs {
  /** Without the sensitive ones. */
  values: Record<string, unknown>;
  secrets: string[];
  /** Some sensitive output came without its value. */
  incomplete: boolean;
}

/** Reads `output -json`, or the outputs message of `apply -json`. */
export function readOutputs(json: unknown): Outputs {
  const outputs = Object.entries(outputsJson.parse(json));
  const hidden = outputs.filter(([, output]) => output.sensitive).map(([, output]) => output.value);
  return {
    values: Object.fromEntries(outputs.flatMap(([name, it]) => (it.sensitive ? [] : [[name, it.value]]))),
    secrets: hidden.flatMap(leavesOf),
    incomplete: hidden.includes(undefined),
  };
}

/** The document in an output to which Terragrunt's hooks, or OpenTofu's warnings, may have added lines. */
export function jsonIn(stdout: string): unknown {
  return JSON.parse(/^\{\}$|^\{$[^]*?^\}$/m.exec(stdout)?.[0] ?? stdout);
}

function leavesOf(value: unknown): string[] {
  if (typeof value === "string" || typeof value === "number") return [String(value)];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(leavesOf) : [];
}
