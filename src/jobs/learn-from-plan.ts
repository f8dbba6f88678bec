import { withSharer, type StateRecord } from "../runs/holds.ts";
import { hasChanges, type Plan } from "../runs/plan.ts";
import { withProof } from "../runs/proof.ts";
import type { RunRoot } from "../runs/root.ts";
import { isOrdinary, onDefaultBranch, type Run } from "../runs/run.ts";
import { audit } from "../store/audit.ts";
import { readRecord, saveRecord, saveState } from "../store/states.ts";
import type { Transaction } from "../store/transaction.ts";

interface Lesson {
  run: Run;
  root: RunRoot;
  plan: Plan;
  state: StateRecord;
  /** A whole, ordinary plan without changes, during which nobody applied. */
  clean: boolean;
}

/** Records where the root keeps its state, and what a clean plan proves. Returns whether that is news to other runs. */
export async function learnFromPlan(tx: Transaction, lesson: Lesson): Promise<boolean> {
  const { run, root, plan, state, clean } = lesson;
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
  const released = onDefault && learnOfState(tx, lesson);
  return proves || released;
}

/** For a plan of the default branch. Returns whether a branch's hold ended. */
function learnOfState(tx: Transaction, { run, root, plan, state, clean }: Lesson): boolean {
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
  return Boolean(released);
}
