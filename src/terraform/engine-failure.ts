import { Refusal } from "../support/errors.ts";
import type { Finished } from "./sandbox/sandbox.ts";

const KILLED = 137;
/** It comes first, since what the engine had printed until then seldom shows the cause. */
const WAS_KILLED = "The engine was killed. The usual cause is that the worker ran out of memory.";

export interface StateLock {
  id: string;
  who: string;
  created: string;
}

/** The message is the engine's own error text, not yet scrubbed. */
export class EngineFailure extends Refusal {
  override name = "EngineFailure";
  stateLock?: StateLock;

  constructor({ code, stdout, stderr: whole }: Finished) {
    // Terragrunt says this of every unit that needs no provider.
    const stderr = whole.replaceAll(/^Detected that init is needed, but Auto-Init is disabled.*\n/gm, "");
    // Warnings about the CLI config, and Terragrunt's progress, come before the first error.
    const firstError = Math.max(stderr.search(/^Error: /m), 0);
    const errors = stderr.slice(firstError).trim();
    super(
      code === KILLED
        ? `${WAS_KILLED}\n\n${errors}`.trim()
        : errors || stdout.trim() || `The engine exited with status ${code}.`,
    );
    this.stateLock = stateLockIn(this.message);
  }
}

export function stateLockIn(text: string): StateLock | undefined {
  const details = /Error (?:acquiring|releasing) the state lock([^]*)/.exec(text)?.[1] ?? "";
  const field = (name: string) => new RegExp(`^ +${name}: +(.*)$`, "m").exec(details)?.[1]?.trim();
  const id = field("ID");
  return id ? { id, who: field("Who") ?? "", created: field("Created") ?? "" } : undefined;
}
