import { hostname } from "node:os";
import prettyMs from "pretty-ms";
import { unlockCommand } from "../runs/blockers.ts";
import type { Actor, BranchHold, StateRecord } from "../runs/holds.ts";
import { code, person, say, thread, type Phrase } from "../runs/phrase.ts";
import { describeCounts, type PlanDetail } from "../runs/plan.ts";
import { byUrgency, progressOf, stepLine } from "../runs/progress.ts";
import { planOf, withNote, type Note, type RootId, type RunRoot, type Step } from "../runs/root.ts";
import { isOrdinary, onDefaultBranch, rootLabel, sourceOf, type Run } from "../runs/run.ts";
import { moveTo, stop } from "../runs/transitions.ts";
import { indexes, keys } from "../store/keys.ts";
import { loadDetail, saveText } from "../store/plans.ts";
import { actorOf, readRoot, saveRoot, wakeRepo } from "../store/runs.ts";
import { readRecord, readState, saveRecord, saveState } from "../store/states.ts";
import type { Transaction } from "../store/transaction.ts";
import type { Redactor } from "../support/redact.ts";
import type { ApplyOutcome } from "../terraform/apply/running-apply.ts";
import { withProof } from "./record-plan.ts";
import type { Services } from "./services.ts";

type Ending = "applied" | "apply failed" | "interrupted";

export interface Result {
  id: string;
  outcome: ApplyOutcome;
  /** Why Terraform was told to stop, if it was. */
  interruption: Phrase | undefined;
  redactor: Redactor;
}

/** Stores the end of an apply, moves the holds, and frees the lock. A late result replaces "outcome unknown". */
export async function recordApply(services: Services, rootId: RootId, result: Result): Promise<void> {
  const { store } = services;
  const { id, outcome, interruption, redactor } = result;
  const { run, root: seen } = await readRoot(store.reader(), rootId);
  if (seen.apply?.id !== id || seen.apply.recorded) return;
  if (outcome.stalePlan && !interruption && seen.status === "applying")
    return recordUnstarted(services, rootId, id);

  let ending: Ending = outcome.exit === "lost" || interruption ? "interrupted" : "apply failed";
  if (outcome.exit === "succeeded") ending = "applied";
  const steps = allSteps(
    redactor.scrubAll(outcome.resources),
    await loadDetail(store, planOf(seen).id),
    ending,
  );
  const text = redactor.scrub(resultText(outcome, steps, ending));
  const attachment = text === "" ? undefined : await saveText(store, text);
  const created = steps
    .filter((step) => step.status === "done" && step.action === "create")
    .map((step) => step.address);

  await store.transact(async (tx) => {
    const { run: current, root } = await readRoot(tx, rootId);
    if (root.apply?.id !== id || root.apply.recorded || !root.state) return;
    const state = await settleState(tx, current, root, { ending, outcome, id });
    const user = current.requester;
    for (const { address, action } of steps) {
      if (action === "create" || action === "destroy")
        tx.command("HDEL", indexes.creators(state.key), address);
    }
    for (const address of user ? created : []) {
      tx.command(
        "HSET",
        indexes.creators(state.key),
        address,
        JSON.stringify({ branch: sourceOf(current).branch, user }),
      );
    }
    const why = summary(current, root, { ...result, ending, state, duration: tx.now - root.apply.startedAt });
    const next: RunRoot = {
      ...moveTo(root, ending, why),
      apply: { ...root.apply, endedAt: tx.now, recorded: true, progress: progressOf(steps) },
      stateLock: outcome.stateLock && redactor.scrubAll(outcome.stateLock),
    };
    const note: Note = { text: why, attachment, isResult: true };
    await saveRoot(tx, withNote(next, note), { created, by: root.cancelledBy });
  });
  await store.vault.remove(`bundle-${planOf(seen).id}`);
  await wakeRepo(store, run.repo);
}

/** Terraform changed nothing. The root keeps the lock, and the moved counter has it planned again. */
export async function recordUnstarted({ store }: Services, rootId: RootId, id: string): Promise<void> {
  await store.transact(async (tx) => {
    const { root } = await readRoot(tx, rootId);
    if (root.status !== "applying" || root.apply?.id !== id || !root.state) return;
    saveState(tx, { ...(await readState(tx, root.state)), applying: undefined });
    const waiting = { ...moveTo(root, "waiting for lock"), apply: undefined };
    await saveRoot(
      tx,
      root.cancelledBy ? stop(waiting, "cancelled", say`Cancelled by ${person(root.cancelledBy)}.`) : waiting,
    );
  });
}

/** The branch hold after an apply that may have changed something. Only a whole, finished roll back ends one. */
export function holdAfter(
  state: StateRecord,
  run: Run,
  root: RunRoot,
  actor: Actor & { id: string },
  succeeded: boolean,
): BranchHold | undefined {
  const source = sourceOf(run);
  if (onDefaultBranch(source))
    return succeeded && run.request.targets.length === 0 ? undefined : state.branchHold;
  return {
    ...actor,
    repo: run.repo,
    head: planOf(root).head,
    inputs: planOf(root).inputs,
    pull: source.pull?.number,
  };
}

async function settleState(
  tx: Transaction,
  run: Run,
  root: RunRoot,
  { ending, outcome, id }: { ending: Ending; outcome: ApplyOutcome; id: string },
): Promise<StateRecord> {
  const plan = planOf(root);
  const state = await readState(tx, { key: plan.stateKey, label: root.state?.label ?? "" });
  const actor = { ...actorOf(run, root, tx.now), id };
  const next: StateRecord = { ...state, applies: state.applies + 1 };
  // An admin cleared this apply, and others may have applied since: it has no say in the holds any more.
  if (state.applying?.id !== id) {
    saveState(tx, next);
    return next;
  }
  next.applying = undefined;
  next.lastApply = { ...actor, outcome: ending };
  // With its state unwritten, the next plan would create again what this apply made.
  next.interruption = ending === "interrupted" || outcome.rescuedState ? actor : undefined;
  if (next.interruption) next.needsPerson = true;
  if (ending === "applied" || !outcome.touchedNothing)
    next.branchHold = holdAfter(state, run, root, actor, ending === "applied");

  const displaced =
    root.takesOver && state.branchHold?.id === root.takesOver && next.branchHold?.id !== root.takesOver
      ? state.branchHold
      : undefined;
  if (displaced) await tellHolder(tx, displaced, run);
  if (ending === "applied") {
    const record = await readRecord(tx, run.repo, root);
    // What was rolled back or taken over no longer counts as proven.
    const kept = displaced ? record.proven.filter((inputs) => inputs !== displaced.inputs) : record.proven;
    const whole = isOrdinary(run.request);
    saveRecord(tx, { ...record, stateKey: state.key, proven: whole ? withProof(kept, plan.inputs) : kept });
    if (run.request.targets.length === 0)
      Object.assign(next, {
        madeFrom: { repo: run.repo, base: plan.base, head: plan.head },
        needsPerson: undefined,
      });
  }
  saveState(tx, next);
  return next;
}

export async function tellHolder(tx: Transaction, hold: BranchHold, by: Run): Promise<void> {
  const root = await tx.read(keys.root(hold));
  if (!root) return;
  const deed = onDefaultBranch(by.source)
    ? say`was rolled back to the default branch`
    : say`was taken over by ${code(sourceOf(by).branch)}`;
  const text = say`${hold.user ? say`${person(hold.user)}, ` : ""}${code(rootLabel(root))} ${deed} (${thread(by)}). What ${code(hold.branch)} applied there may be gone: plan it again if you still need it.`;
  await saveRoot(tx, withNote(root, { text }));
}

function allSteps(reported: Step[], detail: PlanDetail | undefined, ending: Ending): Step[] {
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

function resultText(outcome: ApplyOutcome, steps: Step[], ending: Ending): string {
  if (ending === "applied") return formatOutputs(outcome.outputs);
  const lines = byUrgency(steps).map((step) => stepLine(step, true));
  return [outcome.errors.trim(), lines.join("\n")].filter(Boolean).join("\n\n");
}

export function formatOutputs(outputs: Record<string, unknown>): string {
  return Object.entries(outputs)
    .map(([name, value]) => `${name} = ${JSON.stringify(value, undefined, 2)}`)
    .join("\n");
}

function summary(
  run: Run,
  root: RunRoot,
  result: Result & { ending: Ending; state: StateRecord; duration: number },
): Phrase {
  const { outcome, ending, state } = result;
  const took = prettyMs(result.duration, { secondsDecimalDigits: 1 });
  const held =
    state.branchHold?.id === result.id
      ? say` The root is held for ${code(state.branchHold.branch)} until you merge it.`
      : [];
  const engine = planOf(root).engine.name === "opentofu" ? "tofu" : "terraform";
  const rescued = outcome.rescuedState
    ? say` The state could not be written. It is saved on the worker ${code(hostname())} at ${code(outcome.rescuedState)}. In an initialised checkout of the root, push it with ${code(`${engine} state push ${outcome.rescuedState}`)} and only then run ${unlockCommand({ run, root })}.`
    : [];
  if (ending === "applied")
    return say`Applied in ${took}: ${describeCounts(planOf(root).counts, "past")}.${held}`;
  // An admin may have unlocked the root before this result came.
  const recover =
    state.interruption?.id === result.id
      ? say`The root is held. Compare the state with what exists, then run ${unlockCommand({ run, root })} and plan again.`
      : say`Compare the state with what exists, then plan again.`;
  if (outcome.exit === "lost")
    return say`Interrupted, outcome unknown: Terraform was killed before the apply ended. It will not be run again, and what finished may be missing from the state.${rescued} ${recover}`;
  if (ending === "interrupted")
    return say`Interrupted after ${took}. ${result.interruption ?? []}${rescued} ${recover}`;
  const locked = outcome.stateLock
    ? say` Terraform's own state lock ${code(outcome.stateLock.id)} is held by ${code(outcome.stateLock.who)} since ${outcome.stateLock.created}. If that process is gone, an admin can press Force-unlock.`
    : [];
  return say`Apply failed after ${took}. ${outcome.touchedNothing ? "Nothing was changed." : "Some changes may have been made."}${rescued}${locked}${held}`;
}
