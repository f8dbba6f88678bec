import { say, thread } from "../runs/phrase.ts";
import type { RootId, RunRoot } from "../runs/root.ts";
import { rootLabel, sourceOf, type RootName, type Run } from "../runs/run.ts";
import { isStoppable, stop } from "../runs/transitions.ts";
import { keys } from "../store/keys.ts";
import { readRoot, saveRoot } from "../store/runs.ts";
import type { Transaction } from "../store/transaction.ts";
import { HOUR_MS } from "./services.ts";

const RUNS_REMEMBERED_PER_ROOT = 10;
const BRANCH_LIFE_MS = 90 * 24 * HOUR_MS;

interface InRun {
  run: Run;
  root: RunRoot;
}

/** Notes a run's roots among their branch's latest, in the order of asking, whichever run started first. */
export async function joinBranch(
  tx: Transaction,
  run: Run,
  roots: RunRoot[],
  affected: RootName[],
): Promise<void> {
  const key = keys.branch(run.repo, sourceOf(run).branch);
  const record = await tx.read(key);
  const byLabel = { ...record?.roots };
  for (const root of roots) {
    const others = await stillStored(tx, byLabel[rootLabel(root)] ?? []);
    const earlier = others.filter((other) => other.run.createdAt <= run.createdAt);
    const later = others.filter((other) => other.run.createdAt > run.createdAt);

    const previous = earlier.findLast((other) => other.root.plan)?.root;
    if (previous?.plan && previous.status !== "applied") {
      tx.write(keys.root(root), {
        ...root,
        previousPlan: { id: previous.plan.id, inputs: previous.plan.inputs },
      });
    }
    for (const other of earlier) await supersede(tx, other, run);
    for (const other of later) await supersede(tx, await readRoot(tx, root), other.run);
    const ordered = [...earlier, { root }, ...later].map((entry) => ({
      run: entry.root.run,
      index: entry.root.index,
    }));
    byLabel[rootLabel(root)] = ordered.slice(-RUNS_REMEMBERED_PER_ROOT);
  }
  const latest =
    record && record.createdAt > run.createdAt
      ? record
      : { latestRun: run.id, createdAt: run.createdAt, affected };
  tx.write(key, { ...latest, roots: byLabel }, BRANCH_LIFE_MS);
}

async function stillStored(tx: Transaction, ids: RootId[]): Promise<InRun[]> {
  const found = ids.map(async (id) => ((await tx.read(keys.root(id))) ? [await readRoot(tx, id)] : []));
  return (await Promise.all(found)).flat();
}

/** A person's plan replaces those before it. An autoplan replaces only plans of an older head. */
async function supersede(tx: Transaction, older: InRun, newer: Run): Promise<void> {
  const replaces =
    newer.trigger === "person" ||
    (newer.trigger === "pull request" && older.run.source?.head !== newer.source?.head);
  if (!replaces || !isStoppable(older.root)) return;
  await saveRoot(tx, stop(older.root, "superseded", say`A newer plan replaces this one: ${thread(newer)}.`), {
    by: newer.requester,
  });
}
