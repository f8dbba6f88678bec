import { stepFor } from "../runs/next-step.ts";
import { orderOf } from "../runs/order.ts";
import { say } from "../runs/phrase.ts";
import { isStarting, type Run } from "../runs/run.ts";
import type { RunView } from "../runs/standing.ts";
import { isFinal, isInLockQueue, isPlanning, stop } from "../runs/transitions.ts";
import { indexes, keys } from "../store/keys.ts";
import { readRoots, saveRoot } from "../store/runs.ts";
import { readRootView, readRunView, repoOf } from "../store/views.ts";
import { pace } from "./pace.ts";
import { queueJobs } from "./queue-jobs.ts";
import type { Services } from "./services.ts";

/** Short, or workers would run out of queued roots. */
const PAUSE_MS_PER_ROOT = 0.4;

/** Takes every step that a run's stored state calls for. Safe to repeat, which is all that the sweep does. */
export async function advanceRun(services: Services, { run: id }: { run: string }): Promise<void> {
  const { store, config } = services;
  const [revision, run] = await Promise.all([store.read(keys.revision(id)), store.read(keys.run(id))]);
  if (!run) {
    await store.redis.srem(indexes.unfinished, id);
    return;
  }
  if (isStarting(run)) return store.queues.add("start", { run: id });
  if (!config.repos[run.repo]) return retireOrphan(services, run);

  const view = await readRunView(store, config, run);
  // A change wakes the run again, and the rest is then decided on fresh state.
  if (await takeSteps(services, view)) return;
  const roots = view.roots.map(({ root }) => root);
  const pending = await queueJobs(services, view);

  if (run.source?.onGitHub && run.kind === "plan") {
    const branch = { repo: run.repo, branch: run.source.branch };
    await store.redis.sadd(indexes.unreported, JSON.stringify(branch));
    await store.queues.add("report", branch);
  }
  if (roots.some(isPlanning)) return pace(run, PAUSE_MS_PER_ROOT);
  await store.transact(async (tx) => {
    if (run.requester) tx.command("SREM", indexes.queuedBy(run.requester), id);
    const finished = !pending && roots.every(isFinal);
    if (finished && (await tx.read(keys.revision(id))) === revision)
      tx.command("SREM", indexes.unfinished, id);
  });
}

/** The transitions that need no worker. */
async function takeSteps({ store, config }: Services, { run, roots }: RunView): Promise<boolean> {
  const order = orderOf({ run, roots });
  let slots =
    repoOf(config, run.repo).parallel_roots - roots.filter(({ root }) => isInLockQueue(root)).length;
  let changed = false;
  for (const view of roots) {
    if (!stepFor(view, order, slots, Date.now())) continue;
    const next = await store.transact(async (tx) => {
      const fresh = await readRootView(tx, config, view.root);
      const step = fresh.root.since === view.root.since ? stepFor(fresh, order, slots, tx.now) : undefined;
      if (step)
        await saveRoot(tx, step, { by: step.status === "approved" ? step.approvals.at(-1)?.by : undefined });
      return step;
    });
    if (next?.status === "waiting for lock") slots--;
    changed ||= next !== undefined;
  }
  return changed;
}

async function retireOrphan({ store }: Services, run: Run): Promise<void> {
  const roots = await readRoots(store, run);
  await store.transact(async (tx) => {
    for (const id of roots) {
      const root = await tx.read(keys.root(id));
      const next = root && stop(root, "cancelled", say`Its repository is no longer in tfchat.yml.`);
      if (next && next !== root) await saveRoot(tx, next);
    }
    tx.command("SREM", indexes.unfinished, run.id);
  });
}
