import type { Services } from "../../requests/services.ts";
import { afterApply, afterLostWorker, awaitsResult, displacedNote } from "../../runs/after-apply.ts";
import type { RootId } from "../../runs/names.ts";
import { finished, progressOf } from "../../runs/progress.ts";
import { isIn, withNote } from "../../runs/root.ts";
import type { StartedRun } from "../../runs/run.ts";
import { afterApplySighting, aliasAfterApply } from "../../runs/state-identity.ts";
import type { BranchHold } from "../../runs/state.ts";
import { cancelled } from "../../runs/stopping.ts";
import { moveTo } from "../../runs/transitions.ts";
import { saveCreators } from "../../store/creators.ts";
import { isLeased } from "../../store/leases.ts";
import { loadDetail, saveText } from "../../store/plans.ts";
import { wakeRepo } from "../../store/run-lists.ts";
import { findRoot, readRoot, saveRoot } from "../../store/runs.ts";
import { findStates, readRecord, readState, saveChanged, saveState } from "../../store/states.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { describeEnd, describeLostWorker, endingOf, resultText, warningOf, type Result } from "./result.ts";
import { editChanges, editWork } from "./state-edit.ts";
import { changesMade, changesUnknown, workDone } from "./steps.ts";

/** Stores the end of an apply, moves the holds, and frees the lock. A late result replaces "outcome unknown". */
export async function recordApply(store: Store, rootId: RootId, result: Result): Promise<void> {
  const { id, outcome, interruption, redactor } = result;
  const { run, root: seen } = await readRoot(store, rootId);
  if (!awaitsResult(seen, id)) return;
  if (outcome.stalePlan && !interruption && seen.status === "applying")
    return recordUnstarted(store, rootId, id);

  const planned = (await loadDetail(store, seen.plan.id))?.changes;
  const { stateEdit } = run.request;
  const work = stateEdit ? editWork(outcome, seen.plan) : workDone(outcome, planned ?? [], redactor);
  const changes =
    planned &&
    (stateEdit ? editChanges(planned, outcome.exit) : changesMade(outcome, planned, work, redactor));
  const { steps, counts } = work;
  const ending = endingOf(result, work);
  const text = resultText(result, steps, ending);
  const attachment = text === "" ? undefined : await saveText(store, text);

  await store.transact(async (tx) => {
    const { run: current, root } = await readRoot(tx, rootId);
    if (!awaitsResult(root, id)) return;
    const before = { state: await readState(tx, root.state), record: await readRecord(tx, run.repo, root) };
    const after = afterApply(before.state, before.record, {
      run: current,
      root,
      ending,
      touchedNothing: outcome.touchedNothing,
      stateIsUnsaved: outcome.unsaved !== undefined,
      now: tx.now,
    });
    const { lineage, instances } = outcome;
    saveChanged(
      tx,
      before,
      afterApplySighting(after, root.plan, instances && { lineage, isEmpty: instances.size === 0 }),
    );
    for (const alias of await findStates(tx, root.plan.aliases)) {
      const next = aliasAfterApply(alias, after.state, ending === "applied" ? root.takesOver : undefined);
      saveState(tx, next);
      if (!next.branchHold) await tellHolder(tx, alias.branchHold, current);
    }
    await tellHolder(tx, after.displaced, current);
    const creator = { branch: current.source.branch, user: root.apply.holder ?? current.requester };
    saveCreators(tx, root.state.key, creator, steps);

    const duration = tx.now - root.apply.startedAt;
    const { card, thread } = describeEnd(current, root, {
      ...result,
      ...work,
      ending,
      state: after.state,
      duration,
      repoName: tx.repoName(run.repo),
    });
    const warning = ending === "applied" ? warningOf(result) : undefined;
    const apply = {
      ...root.apply,
      endedAt: tx.now,
      recorded: true,
      progress: progressOf(steps),
      counts,
      touchedNothing: (ending !== "applied" && outcome.touchedNothing) || undefined,
      warning,
    };
    const next = moveTo({ ...root, apply, stateLock: redactor.scrubAll(outcome.stateLock) }, ending, card);
    await saveRoot(tx, withNote(next, { text: thread, attachment, isResult: true }), {
      // A late result that leaves the status as it was still tells the audit log what was done.
      event:
        root.status === ending && (counts || changes?.some((one) => one.outcome !== "unknown"))
          ? ending
          : undefined,
      created: finished(steps, "create"),
      changes,
      by: root.apply.cancelledBy,
    });
  });
  await wakeRepo(store, run.repo);
}

/** Terraform changed nothing. The root keeps the lock, and the moved counter has it planned again. */
export async function recordUnstarted(store: Store, rootId: RootId, id: string): Promise<void> {
  await store.transact(async (tx) => {
    const { root } = await readRoot(tx, rootId);
    if (root.status !== "applying" || root.apply.id !== id) return;
    saveState(tx, { ...(await readState(tx, root.state)), applying: undefined });
    const waiting = moveTo(root, "waiting for lock");
    await saveRoot(tx, waiting);
    const { cancelledBy } = root.apply;
    if (cancelledBy) await saveRoot(tx, cancelled(waiting, cancelledBy, root.stopReason));
  });
}

/**
 * Marks an apply as interrupted when its lease has been gone for a whole lease period. The wait lets a
 * restarted worker, or one that only lost Redis for a while, take the lease back first.
 */
export async function noticeLostWorker(
  { store, config }: Pick<Services, "store" | "config">,
  id: RootId,
): Promise<void> {
  await store.transact(async (tx) => {
    const { run, root } = await readRoot(tx, id);
    if (root.status !== "applying") return;
    const { apply } = root;
    const missingSince = (await isLeased(tx, id)) ? undefined : (apply.missingSince ?? tx.now);
    if (missingSince !== apply.missingSince)
      return saveRoot(tx, { ...root, apply: { ...apply, missingSince } });
    if (missingSince === undefined || tx.now - missingSince < config.lease_seconds * 1000) return;

    const before = { state: await readState(tx, root.state), record: await readRecord(tx, run.repo, root) };
    const after = afterLostWorker(before.state, run, root, before.record);
    saveChanged(tx, before, after);
    await tellHolder(tx, after.displaced, run);
    const note = describeLostWorker(tx.repoName(run.repo), root);
    const planned = (await loadDetail(store, root.plan.id))?.changes;
    await saveRoot(
      tx,
      withNote(moveTo({ ...root, apply: { ...apply, endedAt: tx.now } }, "interrupted", note.text), note),
      { changes: planned && changesUnknown(planned) },
    );
  });
}

async function tellHolder(tx: Transaction, hold: BranchHold | undefined, by: StartedRun): Promise<void> {
  const root = hold && (await findRoot(tx, hold));
  if (!root) return;
  const displaced = isIn(root, "applied") ? { ...root, displaced: true } : root;
  await saveRoot(tx, withNote(displaced, displacedNote(hold, root, by)));
}
