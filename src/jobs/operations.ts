import type { RootId } from "../runs/names.ts";
import { operationOf, type Operation } from "../runs/operations.ts";
import type { Phrase } from "../runs/phrase.ts";
import type { RunRoot } from "../runs/root.ts";
import { isStarted, type Run, type StartedRun } from "../runs/run.ts";
import { readRoots, readRun, saveRun } from "../store/runs.ts";
import type { Transaction } from "../store/transaction.ts";
import { concludeDrift, prepareReport } from "./drift/conclude.ts";
import { concludeLint, lintRoot } from "./fixes/lint.ts";
import type { RootWork } from "./open-root.ts";
import { planRoot, prepareRoot } from "./plan/plan.ts";
import { queueNextRoots } from "./scheduler/next-roots.ts";
import type { WorkerServices } from "./services.ts";

interface Steps {
  /** Runs for each root. What it leaves awaiting approval goes the one way to the lock and the apply. */
  prepare: (worker: WorkerServices, work: RootWork) => Promise<void>;
  /** For an operation that concludes. `report` may push or call out; `record` only changes the store. */
  report?: (worker: WorkerServices, run: StartedRun, roots: RunRoot[]) => Promise<Phrase | undefined>;
  record?: (
    tx: Transaction,
    worker: WorkerServices,
    run: Run,
    roots: RunRoot[],
  ) => Promise<Run["conclusion"]>;
}

const STEPS: Record<Operation["kind"], Steps> = {
  plan: { prepare: planRoot },
  converge: { prepare: planRoot },
  drift: { prepare: planRoot, report: prepareReport, record: concludeDrift },
  lint: { prepare: lintRoot, report: concludeLint },
};

export async function prepare(worker: WorkerServices, id: RootId): Promise<void> {
  await prepareRoot(worker, id, (work) => STEPS[operationOf(work.run).kind].prepare(worker, work));
  // The job's place goes to a root that is queued already. If this fails, `advance` queues the rest.
  void queueNextRoots(worker, id).catch((error: unknown) =>
    worker.log.warn({ run: id.run, err: error }, "could not queue a job"),
  );
}

/** The step after a run's last root. */
export async function conclude(worker: WorkerServices, { run: id }: { run: string }): Promise<void> {
  const { store } = worker;
  const run = await readRun(store, id);
  if (run.conclusion || !isStarted(run)) return;
  const { report, record } = STEPS[operationOf(run).kind];
  const roots = await readRoots(store, run);
  const text = await report?.(worker, run, roots);
  await store.transact(async (tx) => {
    const current = await readRun(tx, id);
    if (current.conclusion) return;
    saveRun(tx, { ...current, conclusion: { text, ...(await record?.(tx, worker, run, roots)) } });
  });
}
