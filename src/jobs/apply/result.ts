import prettyMs from "pretty-ms";
import { describeCheckBlock } from "../../review/check-blocks.ts";
import type { Ending } from "../../runs/after-apply.ts";
import { unlockCommand } from "../../runs/blockers.ts";
import { formatOutputs } from "../../runs/outputs.ts";
import { code, counted, listOf, say, type Phrase } from "../../runs/phrase.ts";
import { describeCounts } from "../../runs/plan.ts";
import { byUrgency, stepLine } from "../../runs/progress.ts";
import type { ApplyingRoot, Note, Step } from "../../runs/root.ts";
import type { StartedRun } from "../../runs/run.ts";
import type { StateRecord } from "../../runs/state.ts";
import type { Redactor } from "../../support/redact.ts";
import type { ApplyOutcome } from "../../terraform/apply/running-apply.ts";
import type { Work } from "./steps.ts";
import { describeUnsavedState } from "./unsaved-state.ts";

export interface Result {
  id: string;
  outcome: ApplyOutcome;
  /** Why Terraform was told to stop, if it was. */
  interruption: Phrase | undefined;
  redactor: Redactor;
}

export function endingOf({ outcome, interruption }: Result, { unconfirmed }: Work): Ending {
  if (outcome.exit === "not started") return "not applied";
  if (outcome.exit === "succeeded") return unconfirmed === 0 && !outcome.unsaved ? "applied" : "interrupted";
  return outcome.exit === "lost" || interruption ? "interrupted" : "apply failed";
}

/** What goes below the sentence, scrubbed. */
export function resultText({ outcome, redactor }: Result, steps: Step[], ending: Ending): string {
  const scrub = (text: string) => redactor.scrub(text);
  // An error can name a resource that was never started.
  redactor.spare([...outcome.resources, ...steps].map(({ address }) => address));
  const checks = (outcome.withheld ? [] : outcome.failedChecks).map((check) => {
    const said = describeCheckBlock({ ...check, messages: check.messages.map(scrub) });
    return `${redactor.scrubAddress(check.address)}: ${said}`;
  });
  const rest =
    ending === "applied"
      ? formatOutputs(outcome.outputs, scrub)
      : byUrgency(steps)
          .map((step) => stepLine(step, true))
          .join("\n");
  return [scrub(outcome.errors).trim(), checks.join("\n"), rest].filter(Boolean).join("\n\n");
}

/** What is wrong although the engine applied the plan. */
export function warningOf({ outcome, redactor }: Result): Phrase | undefined {
  const checks = outcome.failedChecks.map(({ address }) => code(redactor.scrubAddress(address)));
  const warnings = [
    outcome.wrapper === "failed" && say`⚠️ Terragrunt, or one of its hooks, failed after the apply.`,
    checks.length > 0 &&
      say`⚠️ ${counted(checks.length, "check")} failed after the apply: ${listOf(checks)}.`,
  ].filter((warning) => warning !== false);
  return warnings.length > 0
    ? warnings.flatMap((warning, index) => (index === 0 ? warning : say` ${warning}`))
    : undefined;
}

interface Ended extends Result, Work {
  ending: Ending;
  /** With the holds that the apply left. */
  state: StateRecord;
  duration: number;
  repoName: string;
}

/** A reply speaks of its own moment. The card is still read after a hold has ended, so it says only what happened. */
export function describeEnd(
  run: StartedRun,
  root: ApplyingRoot,
  ended: Ended,
): { card: Phrase; thread: Phrase } {
  const branch = code(run.source.branch);
  return {
    card: summary(root, ended, {
      forBranch: say`This apply placed a hold for ${branch}, which ends with that branch's merge.`,
      interrupted: say`This apply left the root held.`,
    }),
    thread: summary(root, ended, {
      forBranch: say`The root is held for ${branch} until you merge it.`,
      interrupted: say`The root is held.`,
    }),
  };
}

function summary(
  root: ApplyingRoot,
  ended: Ended,
  holdWords: { forBranch: Phrase; interrupted: Phrase },
): Phrase {
  const { id, outcome, state, ending, counts, repoName } = ended;
  if (ending === "not applied") return say`Nothing was applied. ${whyNotStarted(ended)}`;
  const took = prettyMs(ended.duration, { secondsDecimalDigits: 1 });
  const held = state.branchHold?.id === id ? say` ${holdWords.forBranch}` : [];
  const withheld = withheldWords(outcome);
  const rescued = outcome.unsaved ? say` ${describeUnsavedState(repoName, root, outcome.unsaved)}` : [];
  const done = counts ? describeCounts(counts, "past") : "";
  if (ending === "applied") {
    const warning = warningOf(ended);
    return say`Applied in ${took}${done ? `: ${done}` : ""}.${warning ? say` ${warning}` : []}${withheld}${held}`;
  }

  const soFar = done && ` Before that: ${done}.`;
  // An admin may have unlocked the root before this result came.
  const recover =
    state.interruption?.id === id
      ? say`${holdWords.interrupted} Compare the state with what exists, then run ${unlockCommand({ repoName, root })} and plan again.`
      : say`Compare the state with what exists, then plan again.`;
  if (outcome.exit === "succeeded" && outcome.unsaved)
    return say`Terraform reported a complete apply, but its state is not whole.${withheld}${rescued} ${recover}`;
  if (outcome.exit === "succeeded")
    return say`Outcome unknown: Terraform reported a complete apply, but neither its output nor the state shows ${counted(ended.unconfirmed, "planned change")}.${withheld} ${recover}`;
  if (outcome.exit === "lost" && root.plan.serial !== undefined)
    return say`Outcome unknown: the state could not be read after the edit, or does not show it. The edit will not be tried again.${rescued} ${recover}`;
  if (outcome.exit === "lost")
    return say`Interrupted, outcome unknown: Terraform was killed, or its output ends before the apply did.${soFar} It will not be run again, and what finished may be missing from the state.${withheld}${rescued} ${recover}`;
  if (ending === "interrupted")
    return say`Interrupted after ${took}. ${ended.interruption ?? []}${soFar}${withheld}${rescued} ${recover}`;
  const damage = outcome.touchedNothing ? "Nothing was changed." : "Some changes may have been made.";
  return say`Apply failed after ${took}.${soFar} ${damage}${withheld}${rescued}${stateLockAdvice(outcome)}${held}`;
}

function whyNotStarted({ outcome, interruption }: Result): Phrase {
  if (interruption) return say`Terraform had not started yet. ${interruption}`;
  if (outcome.wrapper === "failed")
    return say`Terragrunt, or one of its hooks, failed before Terraform started.`;
  if (outcome.wrapper === "succeeded")
    return say`Terragrunt ended without running Terraform: it skipped the unit, or ignored an error.`;
  return outcome.errors
    ? say`Terraform could not be started.`
    : say`The worker stopped before Terraform started.`;
}

function withheldWords({ withheld, secretsAreLost, exit }: ApplyOutcome): string {
  if (!withheld) return "";
  const ofTheState =
    exit === "lost" ? "the state may lack what the apply made" : "the new state could not be read";
  const cause = secretsAreLost ? "the plan's secrets have expired or cannot be decrypted" : ofTheState;
  return ` Outputs and messages are withheld: ${cause}, so it is not known which values are secret.`;
}

function stateLockAdvice({ stateLock }: ApplyOutcome): Phrase {
  if (!stateLock) return [];
  return say` Terraform's own state lock ${code(stateLock.id)} is held by ${code(stateLock.who)} since ${stateLock.created}. If that process is gone, an admin can press Force-unlock.`;
}

export function describeLostWorker(repoName: string, root: ApplyingRoot): Note {
  const known = root.apply.progress.steps.map((step) => stepLine(step, true));
  const rest =
    known.length > 0 ? "What became of any other is unknown." : "No resource is known to have finished.";
  return {
    text: say`Outcome unknown: the worker stopped answering during the apply. It will not be run again, and it left the root held. Make sure that Terraform is no longer running there, compare the state with what exists, then have an admin run ${unlockCommand({ repoName, root })} and plan again.`,
    detail: [...known, rest].join("\n"),
  };
}
