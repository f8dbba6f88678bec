import { actionsIn, type Change, type Counts } from "../../review/changes.ts";
import { groupBy } from "../../review/groups.ts";
import type { RecordedChange } from "../../runs/history.ts";
import type { Step } from "../../runs/root.ts";
import { MASK, type Redactor } from "../../support/redact.ts";
import type { ApplyOutcome } from "../../terraform/apply/running-apply.ts";

/** What an apply did, by the engine's report and the state. The plan only says what to look for. */
export interface Work {
  /** Scrubbed. */
  steps: Step[];
  /** Absent when an apply that did not succeed finished nothing, or when they cannot be known. */
  counts: Counts | undefined;
  /** Planned changes that a "complete" apply left no trace of: a hook's apply was heard. */
  unconfirmed: number;
}

/** What the state has at an address. Undefined if it was not read, or the address is masked. */
type InState = (address: string) => "sound" | "tainted" | "absent" | undefined;

const REPORTED: Change["action"][] = ["create", "update", "replace", "destroy"];

export function scrubSteps<T extends { address: string }>(steps: T[], redactor: Redactor): T[] {
  return steps.map((step) => ({ ...step, address: redactor.scrubAddress(step.address) }));
}

export function workDone(outcome: ApplyOutcome, planned: Change[], redactor: Redactor): Work {
  if (outcome.exit === "not started") return { steps: [], counts: undefined, unconfirmed: 0 };
  const succeeded = outcome.exit === "succeeded";
  const inState = lookUpIn(outcome);
  const changes = scrubChanges(planned, redactor);
  const reported: Step[] = scrubSteps(outcome.resources, redactor);
  const silent = withoutReport(changes, reported).map(({ address, action }): Step => {
    return { address, action, status: outcome.cutShort ? "unknown" : "not started", seconds: 0 };
  });

  const counts: Counts = { ...outcome.counts, ...countEdits(outcome, stateEdits(outcome, changes, inState)) };
  const steps = [...reported, ...silent].map((step): Step => {
    const open = step.status === "running" || step.status === "unknown";
    if (!open || !showsDone(step, inState)) return step;
    // The summary of a complete apply has counted it already.
    if (!outcome.summarised) counts[step.action === "create" ? "add" : "destroy"]++;
    return { ...step, status: "done" };
  });
  if (!succeeded)
    return { steps, counts: Object.values(counts).some(Boolean) ? counts : undefined, unconfirmed: 0 };

  // An update whose unknown values turn out as before is dropped without a word, so silence about one proves nothing.
  // Any other change is always reported: in a whole output, silence speaks against it unless the state shows it.
  const unconfirmed = silent.filter(
    (step) => step.action !== "update" && !(showsDone(step, inState) ?? outcome.cutShort),
  );
  if (unconfirmed.length > 0) {
    const unknown = silent.map((step): Step => ({ ...step, status: "unknown" }));
    return { steps: unknown, counts: undefined, unconfirmed: unconfirmed.length };
  }
  const carriedOut = steps.filter(
    ({ status, action }) => status !== "not started" && !(status === "unknown" && action === "update"),
  );
  return {
    steps: carriedOut.map((step) => (step.status === "failed" ? step : { ...step, status: "done" })),
    counts: outcome.summarised ? counts : undefined,
    unconfirmed: 0,
  };
}

/** Masked keys can make several addresses look alike, so each report stands for one change. */
function withoutReport(changes: Change[], reported: Step[]): Change[] {
  const reports = new Map<string, number>();
  for (const { address } of reported) reports.set(address, (reports.get(address) ?? 0) + 1);
  return changes.filter(({ address, action }) => {
    if (!REPORTED.includes(action)) return false;
    const left = reports.get(address);
    if (left !== undefined && address.includes(MASK)) reports.set(address, left - 1);
    return left === undefined || left <= 0;
  });
}

function lookUpIn({ instances }: ApplyOutcome): InState {
  return (address) => {
    if (!instances || address.includes(MASK)) return undefined;
    const instance = instances.get(address);
    if (!instance) return "absent";
    return instance.tainted ? "tainted" : "sound";
  };
}

/** An address is in the state both before and after an update or a replacement, so those stay open. */
function showsDone({ address, action }: Step, inState: InState): boolean | undefined {
  const found = inState(address);
  if (!found || (action !== "create" && action !== "destroy")) return undefined;
  return found === (action === "create" ? "sound" : "absent");
}

/** The engine reports none of these one by one. Where the state cannot tell, its word that all is complete counts. */
function stateEdits(outcome: ApplyOutcome, changes: Change[], inState: InState): RecordedChange[] {
  const succeeded = outcome.exit === "succeeded";
  const has = (address: string) => inState(address) !== "absent";
  return changes.flatMap((change) => {
    const { address, from } = change;
    const edit = (action: Change["action"], isInState: boolean | undefined): RecordedChange => {
      const isDone = !outcome.touchedNothing && ((inState(address) && isInState) ?? (succeeded || undefined));
      if (isDone) return { action, address };
      return {
        action,
        address,
        outcome: isDone === undefined || outcome.unsaved ? "unknown" : "not started",
      };
    };
    const actions = change.action === "unknown" ? [] : actionsIn(change);
    return [
      from && !isDeposed(change) ? { ...edit("move", has(address) || !has(from)), from } : [],
      actions.includes("import") ? edit("import", has(address)) : [],
      change.action === "refresh" ? edit("refresh", undefined) : [],
      actions.includes("forget")
        ? {
            ...edit("forget", change.action === "forget" && !isDeposed(change) ? !has(address) : undefined),
            ...(isDeposed(change) && { deposed: true as const }),
          }
        : [],
    ].flat();
  });
}

function isDeposed({ note }: Change): boolean {
  return note?.startsWith("deposed") ?? false;
}

function countEdits(outcome: ApplyOutcome, edits: RecordedChange[]) {
  const count = (action: string) => edits.filter((edit) => edit.action === action && !edit.outcome).length;
  return {
    move: count("move"),
    import: outcome.counts.import ?? count("import"),
    forget: count("forget"),
    ...(count("refresh") > 0 && { refresh: count("refresh") }),
  };
}

function scrubChanges(planned: Change[], redactor: Redactor): Change[] {
  return scrubSteps(planned, redactor).map((change) =>
    change.from ? { ...change, from: redactor.scrubAddress(change.from) } : change,
  );
}

const OUTCOMES: Record<Step["status"], RecordedChange["outcome"]> = {
  done: undefined,
  failed: "failed",
  running: "unknown",
  unknown: "unknown",
  "not started": "not started",
};

/** Every action of the plan with how it ended, for the audit log. */
export function changesMade(
  outcome: ApplyOutcome,
  planned: Change[],
  { steps, unconfirmed }: Work,
  redactor: Redactor,
): RecordedChange[] {
  const changes = scrubChanges(planned, redactor);
  const stepsAt = groupBy(steps, ({ address }) => address);
  const succeeded = outcome.exit === "succeeded";
  const statusOf = ({ address, action }: Change): Step["status"] => {
    if (outcome.exit === "not started") return "not started";
    const alike = stepsAt.get(address) ?? [];
    const index = alike.findIndex((step) => step.action === action);
    // Behind a masked key, each step stands for one change.
    const [step] = index === -1 ? [] : address.includes(MASK) ? alike.splice(index, 1) : [alike[index]];
    if (step) return step.status;
    // An address has one step, even where a deposed object gives it a second change.
    if (action === "unknown" || (alike.length > 0 && !address.includes(MASK)))
      return succeeded ? "done" : "unknown";
    return outcome.cutShort ? "unknown" : "not started";
  };
  const reported = changes
    .filter(({ action }) => action === "unknown" || REPORTED.includes(action))
    .map((change): RecordedChange => {
      const { action, address } = change;
      return {
        action,
        address,
        outcome: OUTCOMES[statusOf(change)],
        deposed: isDeposed(change) || undefined,
      };
    });
  const all = [...stateEdits(outcome, changes, lookUpIn(outcome)), ...reported];
  return unconfirmed > 0 ? all.map((change) => ({ ...change, outcome: "unknown" })) : all;
}

/** For an apply of which nothing was heard. A plan's addresses are masked already. */
export function changesUnknown(planned: Change[]): RecordedChange[] {
  return planned.flatMap((change) => {
    const { action, address, from } = change;
    const unknown = { address, outcome: "unknown" } as const;
    return [
      from && !isDeposed(change) ? { action: "move" as const, from, ...unknown } : [],
      action === "move" ? [] : { action, ...unknown, deposed: isDeposed(change) || undefined },
    ].flat();
  });
}
