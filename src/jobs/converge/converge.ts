import { RemoteUnreachable } from "../../git/mirror.ts";
import { newRun } from "../../requests/start.ts";
import { keptAtNewHead, placesAtNewHead } from "../../runs/converge.ts";
import { isInForce, isThawed } from "../../runs/freezes.ts";
import { say } from "../../runs/phrase.ts";
import type { RunRoot } from "../../runs/root.ts";
import { isStarted, type Run, type Source } from "../../runs/run.ts";
import { isBusy, isWaiting, stop } from "../../runs/transitions.ts";
import { findLastConverge, saveLastConverge } from "../../store/automatic-runs.ts";
import { readStoredFreezes } from "../../store/freezes.ts";
import { addRun } from "../../store/run-lists.ts";
import {
  addRoot,
  findRun,
  readRoot,
  readRoots,
  readRun,
  rootIds,
  saveRoot,
  saveRun,
} from "../../store/runs.ts";
import type { Transaction } from "../../store/transaction.ts";
import { viewOf } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import type { WorkerServices } from "../services.ts";
import { beginRun, rootsFor } from "../start/begin-run.ts";
import { selectRoots, type Selection } from "../start/select-roots.ts";
import { resolveSource } from "../start/source.ts";
import { markRevealed, revealedRoots } from "./revealed.ts";

type Needs = Pick<
  WorkerServices,
  "config" | "store" | "botEnv" | "log" | "repositories" | "github" | "redactor"
>;

/** Long enough for a burst of merges to become one run. */
export const CONVERGE_DELAY_MS = 1500;

/**
 * Plans every root when the default branch has moved, or a freeze for which it skipped some has ended. The head always
 * comes from the remote, never from whatever asked for this job, so a late webhook cannot bring back an old commit.
 */
export async function convergeRepo(worker: Needs, { repo: repoId }: { repo: string }): Promise<void> {
  const { store } = worker;
  const repo = worker.config.repos[repoId];
  if (!repo?.converge) return;
  // Read before the remote is, so that a slow job cannot put its older head over another job's newer one.
  const last = await findLastConverge(store, repoId);
  const lastRun = last && (await findRun(store, last.run));
  const later = () => store.queues.add("converge", { repo: repoId }, { delay: CONVERGE_DELAY_MS });
  const lastRoots = lastRun ? await readRoots(store, lastRun) : [];
  if (lastRoots.some(isBusy)) return later();
  const source = await resolveSource(worker, repo, {});
  const freezes = await readStoredFreezes(store);
  const inForce = freezes.filter((freeze) => isInForce(freeze, store.now));
  const afterFreeze = lastRoots.some((root) => isThawed(root, inForce)) || undefined;
  const hasMoved = last?.head !== source.head;
  const seenAt = source.fetchedAt;
  const mergedAfter = last && (last.seenAt ?? 0);
  if (last && !hasMoved && !afterFreeze) {
    // So that the next merge is known to be from after the freeze.
    if (freezes.some(({ until }) => until > (last.seenAt ?? 0) && until <= seenAt))
      await store.transact(async (tx) => {
        const stored = await findLastConverge(tx, repoId);
        if (stored?.head === source.head) saveLastConverge(tx, repoId, { ...stored, seenAt });
      });
    return;
  }

  const fresh = newRun({
    kind: "converge",
    trigger: "merge",
    repo: repoId,
    channel: repo.converge.channel,
    request: { all: true },
  });
  const run = { ...fresh, afterFreeze, mergedAfter };
  const selection = await selectRoots(worker, repo, run, source).catch((error: unknown) => {
    if (error instanceof Refusal && !(error instanceof RemoteUnreachable)) return error;
    throw error;
  });
  const revealed =
    last && !(selection instanceof Refusal)
      ? await revealedRoots(worker, repo, { head: last.head, roots: lastRoots }, selection.roots)
      : [];
  const begun = await store.transact(async (tx) => {
    if ((await findLastConverge(tx, repoId))?.head !== last?.head) return false;
    const roots = lastRun
      ? await Promise.all(rootIds(lastRun).map(async (id) => (await readRoot(tx, id)).root))
      : [];
    if (roots.some(isBusy)) return false;
    // Another job may have seen to the freeze's end, or one may have ended only just now.
    const stillInForce = (await readStoredFreezes(tx)).filter((freeze) => isInForce(freeze, tx.now));
    if (roots.some((root) => isThawed(root, stillInForce)) !== Boolean(afterFreeze)) return false;
    await markRevealed(tx, repoId, revealed);
    let id = run.id;
    if (selection instanceof Refusal) {
      addRun(tx, { ...run, refusal: [worker.redactor.scrub(selection.message)] });
      for (const root of roots.filter(isWaiting))
        await saveRoot(tx, stop(root, "stale", say`The default branch has moved.`));
    } else if (lastRun && (roots.some(isWaiting) || !hasMoved)) {
      id = lastRun.id;
      await moveToHead(tx, worker.config, await readRun(tx, id), roots, selection, {
        source,
        afterFreeze,
        mergedAfter,
      });
    } else {
      addRun(tx, run);
      await beginRun(tx, run, { config: worker.config, repo, source, selection, groups: {} });
    }
    saveLastConverge(tx, repoId, { head: source.head, run: id, seenAt });
    return true;
  });
  if (!begun) await later();
}

/** Plans a waiting card's roots again in place. A root whose change comes out the same keeps its approvals. */
async function moveToHead(
  tx: Transaction,
  config: Needs["config"],
  run: Run,
  roots: RunRoot[],
  selection: Selection,
  head: { source: Source } & Pick<Run, "afterFreeze" | "mergedAfter">,
): Promise<void> {
  const places = placesAtNewHead(roots, selection.roots);
  const rootCount = Math.max(roots.length - 1, ...places.values()) + 1;
  const next = { ...run, ...head, rootCount, replacedBy: undefined };
  saveRun(tx, next);
  const fresh = rootsFor(next, selection, places);
  for (const root of fresh) {
    const old = roots[root.index];
    const kept = old && isWaiting(old) && isStarted(run) && keptAtNewHead(await viewOf(tx, config, run, old));
    if (old) await saveRoot(tx, { ...root, ...kept, notes: old.notes, opened: old.opened });
    else addRoot(tx, root);
  }
  const dropped = roots.filter((old) => isWaiting(old) && !fresh.some((root) => root.index === old.index));
  for (const gone of dropped) {
    await saveRoot(tx, stop(gone, "skipped", say`It is no longer a root on the default branch.`));
  }
}
