import { readRoots, readRun, saveRun } from "../store/runs.ts";
import { concludeDrift } from "./conclude-drift.ts";
import { concludeLint } from "./lint.ts";
import type { WorkerServices } from "./services.ts";

/** The step after the last root of a drift or lint run. */
export async function concludeRun(worker: WorkerServices, { run: id }: { run: string }): Promise<void> {
  const { store } = worker;
  const run = await readRun(store.reader(), id);
  if (run.conclusion) return;
  const roots = await readRoots(store, run);
  const text = run.kind === "lint" ? await concludeLint(worker, run, roots) : undefined;
  await store.transact(async (tx) => {
    const current = await readRun(tx, id);
    if (current.conclusion) return;
    const drift = run.kind === "drift" ? await concludeDrift(tx, worker.config, run, roots) : undefined;
    saveRun(tx, { ...current, conclusion: { text, drift } });
  });
}
