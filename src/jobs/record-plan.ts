import { currentApprovals, isApproved } from "../runs/approvals.ts";
import { describeDifference } from "../runs/difference.ts";
import type { StateRecord } from "../runs/holds.ts";
import { say, sha, type Phrase } from "../runs/phrase.ts";
import { changeToken, differenceBetween, hasChanges, type Difference, type Plan } from "../runs/plan.ts";
import { withNote, type RunRoot } from "../runs/root.ts";
import { isOrdinary, onDefaultBranch, type Run } from "../runs/run.ts";
import { moveTo } from "../runs/transitions.ts";
import { audit } from "../store/audit.ts";
import { loadDetail } from "../store/plans.ts";
import { readRoot, saveRoot, wakeRepo } from "../store/runs.ts";
import { readRecord, readState, saveRecord, saveState } from "../store/states.ts";
import type { Transaction } from "../store/transaction.ts";
import { knownGroups, peopleIn, repoOf, viewOf } from "../store/views.ts";
import { Abandoned, type Lease } from "./leases.ts";
import type { MadePlan } from "./make-plan.ts";
import { pullRequirements } from "./requirements.ts";
import type { WorkerServices } from "./services.ts";
import { heldCommitsIn, settleHold } from "./settle-holds.ts";

const PROVEN_INPUTS_KEPT = 30;

/** Stores a plan on its root and decides what follows. Under the lock, the root keeps it only for the same change. */
export async function recordPlan(
  worker: WorkerServices,
  lease: Lease,
  { state, plan, detail }: MadePlan,
): Promise<void> {
  const { store, config } = worker;
  const { run, root: planning } = await readRoot(store.reader(), lease.root);
  const repo = repoOf(config, run.repo);
  const earlier = planning.plan ?? planning.previousPlan;
  const earlierDetail = earlier && (await loadDetail(store, earlier.id));
  const difference = earlierDetail && differenceBetween(earlierDetail, detail);
  const changed = hasChanges(plan);
  const hold = changed ? await settleHold(worker, repo, state.key, plan.base) : undefined;
  const contains = await heldCommitsIn(worker, repo, hold, plan.head);
  const unmet =
    changed && run.kind === "plan" && planning.status === "planning"
      ? await pullRequirements(worker, run, planning)
      : [];

  const mattersToOthers = await store.transact(async (tx) => {
    const [{ root: before }] = await Promise.all([readRoot(tx, lease.root), lease.assertHeld(tx)]);
    if (before.status !== "planning" && before.status !== "waiting for lock") throw new Abandoned();
    const current = await readState(tx, state);
    const undisturbed = current.applies === plan.applies;
    if (run.kind === "drift" && !undisturbed) {
      await saveRoot(tx, { ...moveTo(before, "queued"), state, attempts: 0 });
      return false;
    }
    const clean =
      !changed && undisturbed && isOrdinary(run.request) && !plan.provisional && !current.applying;
    const news = await learnFromPlan(tx, run, before, plan, current, clean);

    const root = {
      ...before,
      state,
      plan,
      contains,
      unmet,
      attempts: 0,
      earlyCounts: undefined,
      error: undefined,
    };
    if (!changed) await saveRoot(tx, unchanged(before, root));
    else if (run.kind === "drift") await saveRoot(tx, moveTo(root, "checked"));
    else if (!isSameChange(before, plan, difference)) await saveRoot(tx, askFor(before, root, difference));
    else {
      const view = await viewOf(tx, config, run, root);
      await saveRoot(tx, sameChange(before, root, isApproved(view, await knownGroups(tx, peopleIn(view)))));
    }
    return news;
  });
  if (mattersToOthers) await wakeRepo(store, run.repo);
}

function isSameChange({ plan: earlier }: RunRoot, plan: Plan, difference: Difference | undefined): boolean {
  return (
    earlier !== undefined &&
    changeToken(earlier) === changeToken(plan) &&
    difference?.newFindings.length === 0
  );
}

function whyPlannedAgain({ plan: earlier, status }: RunRoot, plan: Plan): Phrase {
  if (earlier && earlier.base !== plan.base)
    return say`The default branch moved from ${sha(earlier.base)} to ${sha(plan.base)}, so the root was planned again.`;
  if (status === "planning") return say`The root was planned again after its upstream.`;
  return say`The state changed after this plan was made, so the root was planned again.`;
}

function unchanged(before: RunRoot, root: RunRoot & { plan: Plan }): RunRoot {
  const why =
    currentApprovals(before).length > 0
      ? say`${whyPlannedAgain(before, root.plan)} Nothing is left to apply.`
      : undefined;
  const next = { ...moveTo(root, "no changes", why), approvals: [] };
  return why ? withNote(next, { text: why }) : next;
}

function sameChange(before: RunRoot, root: RunRoot & { plan: Plan }, approved: boolean): RunRoot {
  const next =
    before.status === "waiting for lock" ? root : moveTo(root, approved ? "approved" : "awaiting approval");
  if (currentApprovals(root).length === 0) return next;
  return withNote(next, {
    text: say`${whyPlannedAgain(before, root.plan)} The inputs and the changes are the same, so the approvals stand.`,
  });
}

function askFor(
  before: RunRoot,
  root: RunRoot & { plan: Plan },
  difference: Difference | undefined,
): RunRoot {
  const earlier = before.plan ?? before.previousPlan;
  const differs =
    earlier && difference ? describeDifference(difference, earlier.inputs !== root.plan.inputs) : [];
  const again = currentApprovals(before).length > 0;
  const why = again
    ? say`${whyPlannedAgain(before, root.plan)} It is not what was approved, so it needs approval again. ${differs}`
    : undefined;
  const next = { ...moveTo(root, "awaiting approval", why), approvals: [], retryAt: undefined };
  return withNote(next, { text: why ?? differs, plan: root.plan.id });
}

/** Records where the root keeps its state, and what a clean plan proves. Returns whether that is news to other runs. */
async function learnFromPlan(
  tx: Transaction,
  run: Run,
  root: RunRoot,
  plan: Plan,
  state: StateRecord,
  clean: boolean,
): Promise<boolean> {
  const record = await readRecord(tx, run.repo, root);
  const onDefault = onDefaultBranch(run.source);
  const proves = clean && !record.proven.includes(plan.inputs);
  // A branch may point its backend anywhere, so only the default branch corrects a known location.
  const stateKey = onDefault ? state.key : (record.stateKey ?? state.key);
  // Its upstream's apply gave it work to do, so what was proven of these inputs no longer holds.
  const disproves = hasChanges(plan) && isOrdinary(run.request) && root.plannedAfter.length > 0;
  if (proves || disproves || stateKey !== record.stateKey) {
    const kept = disproves ? record.proven.filter((inputs) => inputs !== plan.inputs) : record.proven;
    saveRecord(tx, {
      ...record,
      stateKey,
      proven: proves ? withProof(kept, plan.inputs) : kept,
    });
  }
  if (!onDefault) return proves;

  let next = withSharer(state, run, root);
  if (clean)
    next = {
      ...next,
      madeFrom: { repo: run.repo, base: plan.base, head: plan.head },
      branchHold: undefined,
      needsPerson: next.interruption && true,
    };
  if (JSON.stringify(next) !== JSON.stringify(state)) saveState(tx, next);
  const released = clean && state.branchHold;
  if (released) {
    audit(tx, {
      event: "hold released",
      repo: run.repo,
      dir: root.dir,
      workspace: root.workspace,
      branch: released.branch,
      reason: "a plan of the default branch is clean",
    });
  }
  return proves || Boolean(released);
}

export function withProof(proven: string[], inputs: string): string[] {
  return [...proven.filter((known) => known !== inputs), inputs].slice(-PROVEN_INPUTS_KEPT);
}

export function withSharer(state: StateRecord, { repo }: Run, { dir, workspace }: RunRoot): StateRecord {
  const known = state.roots.some(
    (root) => root.repo === repo && root.dir === dir && root.workspace === workspace,
  );
  return known ? state : { ...state, roots: [...state.roots, { repo, dir, workspace }] };
}
