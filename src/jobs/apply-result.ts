import { hostname } from "node:os";
import prettyMs from "pretty-ms";
import { unlockCommand } from "../runs/blockers.ts";
import type { StateRecord } from "../runs/holds.ts";
import { formatOutputs } from "../runs/outputs.ts";
import { code, say, type Phrase } from "../runs/phrase.ts";
import { describeCounts, type PlanDetail } from "../runs/plan.ts";
import { byUrgency, stepLine } from "../runs/progress.ts";
import { planOf, type RunRoot, type Step } from "../runs/root.ts";
import { sourceOf, type Run } from "../runs/run.ts";
import type { Redactor } from "../support/redact.ts";
import type { ApplyOutcome } from "../terraform/apply/running-apply.ts";

export type Ending = "applied" | "apply failed" | "interrupted";

export interface Result {
  id: string;
  outcome: ApplyOutcome;
  /** Why Terraform was told to stop, if it was. */
  interruption: Phrase | undefined;
  redactor: Redactor;
}

export function endingOf({ outcome, interruption }: Result): Ending {
  if (outcome.exit === "succeeded") return "applied";
  return outcome.exit === "lost" || interruption ? "interrupted" : "apply failed";
}

export function allSteps(reported: Step[], detail: PlanDetail | undefined, ending: Ending): Step[] {
  if (ending === "applied") return reported;
  const begun = new Set(reported.map((step) => step.address));
  const left = (detail?.changes ?? []).filter(
    ({ address, action }) =>
      !begun.has(address) && ["create", "update", "replace", "destroy"].includes(action),
  );
  return [
    ...reported,
    ...left.map(({ address, action }) => ({ address, action, status: "not started" as const, seconds: 0 })),
  ];
}

export function resultText(outcome: ApplyOutcome, steps: Step[], ending: Ending): string {
  if (ending === "applied") return formatOutputs(outcome.outputs);
  const lines = byUrgency(steps).map((step) => stepLine(step, true));
  return [outcome.errors.trim(), lines.join("\n")].filter(Boolean).join("\n\n");
}

interface Ended extends Result {
  /** With the holds that the apply left. */
  state: StateRecord;
  duration: number;
}

/** A reply speaks of its own moment. The card is still read after a hold has ended, so it says only what happened. */
export function describeEnd(run: Run, root: RunRoot, ended: Ended): { card: Phrase; thread: Phrase } {
  const branch = code(sourceOf(run).branch);
  return {
    card: summary(run, root, ended, {
      forBranch: say`This apply placed a hold for ${branch}, which ends with that branch's merge.`,
      interrupted: say`This apply left the root held.`,
    }),
    thread: summary(run, root, ended, {
      forBranch: say`The root is held for ${branch} until you merge it.`,
      interrupted: say`The root is held.`,
    }),
  };
}

function summary(
  run: Run,
  root: RunRoot,
  ended: Ended,
  holdWords: { forBranch: Phrase; interrupted: Phrase },
): Phrase {
  const { id, outcome, state } = ended;
  const ending = endingOf(ended);
  const took = prettyMs(ended.duration, { secondsDecimalDigits: 1 });
  const held = state.branchHold?.id === id ? say` ${holdWords.forBranch}` : [];
  if (ending === "applied")
    return say`Applied in ${took}: ${describeCounts(planOf(root).counts, "past")}.${held}`;

  const rescued = rescueAdvice(run, root, outcome);
  // An admin may have unlocked the root before this result came.
  const recover =
    state.interruption?.id === id
      ? say`${holdWords.interrupted} Compare the state with what exists, then run ${unlockCommand({ run, root })} and plan again.`
      : say`Compare the state with what exists, then plan again.`;
  if (outcome.exit === "lost")
    return say`Interrupted, outcome unknown: Terraform was killed before the apply ended. It will not be run again, and what finished may be missing from the state.${rescued} ${recover}`;
  if (ending === "interrupted")
    return say`Interrupted after ${took}. ${ended.interruption ?? []}${rescued} ${recover}`;
  const damage = outcome.touchedNothing ? "Nothing was changed." : "Some changes may have been made.";
  return say`Apply failed after ${took}. ${damage}${rescued}${stateLockAdvice(outcome)}${held}`;
}

function rescueAdvice(run: Run, root: RunRoot, { rescuedState }: ApplyOutcome): Phrase {
  if (!rescuedState) return [];
  const engine = planOf(root).engine.name === "opentofu" ? "tofu" : "terraform";
  return say` The state could not be written. It is saved on the worker ${code(hostname())} at ${code(rescuedState)}. In an initialised checkout of the root, push it with ${code(`${engine} state push ${rescuedState}`)} and only then run ${unlockCommand({ run, root })}.`;
}

function stateLockAdvice({ stateLock }: ApplyOutcome): Phrase {
  if (!stateLock) return [];
  return say` Terraform's own state lock ${code(stateLock.id)} is held by ${code(stateLock.who)} since ${stateLock.created}. If that process is gone, an admin can press Force-unlock.`;
}
