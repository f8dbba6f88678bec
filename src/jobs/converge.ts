import type { RepoConfig } from "../config/schema.ts";
import { RemoteUnreachable } from "../git/mirror.ts";
import { say } from "../runs/phrase.ts";
import type { RunRoot } from "../runs/root.ts";
import { rootLabel, type Run, type Source } from "../runs/run.ts";
import { isBusy, isWaiting, stop } from "../runs/transitions.ts";
import { keys } from "../store/keys.ts";
import { readRoot, readRoots, readRun, rootIds, saveRoot, saveRun } from "../store/runs.ts";
import type { Transaction } from "../store/transaction.ts";
import { Refusal } from "../support/errors.ts";
import { beginRun, rootsFor } from "./begin-run.ts";
import { addRun, newRun } from "./create-run.ts";
import { selectRoots, type Selection } from "./select-roots.ts";
import type { WorkerServices } from "./services.ts";
import { resolveSource } from "./source.ts";

/** Long enough for a burst of merges to become one sweep. */
export const CONVERGE_DELAY_MS = 1500;

/**
 * Plans every root when the default branch has moved. The head always comes from the remote, never from
 * whatever asked for this job, so a late or replayed webhook cannot bring back an old commit.
 */
export async function convergeRepo(worker: WorkerServices, { repo: name }: { repo: string }): Promise<void> {
  const { store } = worker;
  const repo = worker.config.repos[name];
  if (!repo?.converge) return;
  // Read before the remote is, so that a slow job cannot put its older head over another job's newer one.
  const last = await store.read(keys.converge(name));
  const lastRun = last && (await store.read(keys.run(last.run)));
  const later = () => store.queues.add("converge", { repo: name }, { delay: CONVERGE_DELAY_MS });
  if (lastRun && (await readRoots(store, lastRun)).some(isBusy)) return later();
  const source = await resolveSource(worker, repo, {});
  if (last?.head === source.head) return;

  const run = newRun({
    kind: "converge",
    trigger: "merge",
    repo: name,
    channel: repo.converge.channel,
    request: { all: true },
  });
  const selection = await selectRoots(worker, repo, run, source).catch((error: unknown) => {
    if (error instanceof Refusal && !(error instanceof RemoteUnreachable)) return error;
    throw error;
  });
  const begun = await store.transact(async (tx) => {
    if ((await tx.read(keys.converge(name)))?.head !== last?.head) return false;
    const roots = lastRun
      ? await Promise.all(rootIds(lastRun).map(async (id) => (await readRoot(tx, id)).root))
      : [];
    if (roots.some(isBusy)) return false;
    let id = run.id;
    if (selection instanceof Refusal) {
      addRun(tx, { ...run, refusal: [worker.redactor.scrub(selection.message)] });
      for (const root of roots.filter(isWaiting))
        await saveRoot(tx, stop(root, "stale", say`The default branch has moved.`));
    } else if (lastRun && roots.some(isWaiting)) {
      id = lastRun.id;
      await moveToHead(tx, await readRun(tx, id), roots, { repo, source, selection });
    } else {
      addRun(tx, run);
      await beginRun(tx, run, { repo, source, selection, groups: {} });
    }
    tx.write(keys.converge(name), { head: source.head, run: id });
    return true;
  });
  if (!begun) await later();
}

/** Plans a waiting card's roots again in place. A root whose change comes out the same keeps its approvals. */
async function moveToHead(
  tx: Transaction,
  run: Run,
  roots: RunRoot[],
  { repo, source, selection }: { repo: RepoConfig; source: Source; selection: Selection },
): Promise<void> {
  const labels = [...new Set([...roots, ...selection.roots].map(rootLabel))];
  const next = { ...run, source, rootCount: labels.length };
  saveRun(tx, next);
  const fresh = rootsFor(next, repo, selection, labels);
  for (const root of fresh) {
    const old = roots[root.index];
    // A lost worker's result may yet arrive, and needs its root as it was.
    if (old?.status === "interrupted" && !old.apply?.recorded) continue;
    if (!old) tx.write(keys.root(root), root);
    else
      await saveRoot(tx, {
        ...root,
        notes: old.notes,
        opened: old.opened,
        ...(isWaiting(old) ? { plan: old.plan, approvals: old.approvals } : {}),
      });
  }
  const dropped = roots.filter((old) => isWaiting(old) && !fresh.some((root) => root.index === old.index));
  for (const gone of dropped) {
    await saveRoot(tx, stop(gone, "skipped", say`It is no longer a root on the default branch.`));
  }
}
