// What the apply of a state edit adds to that of a plan.
import type { Change } from "../../review/changes.ts";
import type { RecordedChange } from "../../runs/history.ts";
import { say } from "../../runs/phrase.ts";
import type { Plan } from "../../runs/plan.ts";
import type { Run } from "../../runs/run.ts";
import { saveStateCopy } from "../../store/state-copies.ts";
import type { ApplyOutcome } from "../../terraform/apply/running-apply.ts";
import type { WorkerServices } from "../services.ts";
import { NotApplied } from "./not-applied.ts";
import type { Work } from "./steps.ts";

export async function keepCopy({ store, log }: WorkerServices, run: Run, state: string): Promise<void> {
  try {
    await saveStateCopy(store, run.id, state);
  } catch (error) {
    // The error of a Redis command has its arguments.
    log.error({ run: run.id, cause: (error as Error).message }, "could not keep a copy of the state");
    throw new NotApplied(
      say`A copy of the state could not be kept, and no state is edited without one. Press Approve to try again.`,
    );
  }
}

/** The state is written whole or not at all. */
export function editWork({ exit }: ApplyOutcome, { counts }: Plan): Work {
  return { steps: [], counts: exit === "succeeded" ? counts : undefined, unconfirmed: 0 };
}

const OUTCOMES = {
  succeeded: undefined,
  failed: "failed",
  lost: "unknown",
  "not started": "not started",
} as const;

export function editChanges(planned: Change[], exit: ApplyOutcome["exit"]): RecordedChange[] {
  return planned.map(({ action, address, note }) => ({
    action,
    address,
    outcome: OUTCOMES[exit],
    deposed: note?.startsWith("deposed") || undefined,
  }));
}
