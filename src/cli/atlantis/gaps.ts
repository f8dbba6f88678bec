import type { ScriptStep } from "./files.ts";

/** Something of Atlantis's that tfchat.yml does not say. */
export interface Gap {
  what: string;
  instead: string;
  /** It could stop an apply or change what is applied, so its roots get `apply_from: none`. */
  blocks?: boolean;
  /** A command that only prints, cleans up, or does what tfchat does anyway. It needs nothing instead. */
  isNeedless?: boolean;
}

const LONGEST_EXCERPT = 100;

export function describeScript(step: ScriptStep): string {
  return `${step.kind === "env" ? `the env step for ${step.name}` : step.kind}: ${excerpt(step.script)}`;
}

/** A command or an argument, on one line. */
export function excerpt(written: string): string {
  const line = written.trim().replaceAll(/[\s\p{Cc}]+/gu, " ");
  return `\`${line.length > LONGEST_EXCERPT ? `${line.slice(0, LONGEST_EXCERPT)}…` : line}\``;
}
