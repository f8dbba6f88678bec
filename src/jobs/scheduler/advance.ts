import type { Services } from "../../requests/services.ts";
import { awaitingComparison } from "../../runs/cross-root.ts";
import { hasUncheckedMoves } from "../../runs/fixes.ts";
import { hasLock } from "../../runs/holds.ts";
import { stepFor } from "../../runs/next-step.ts";
import { operationOf } from "../../runs/operations.ts";
import { orderOf } from "../../runs/order.ts";
import { say } from "../../runs/phrase.ts";
import type { RunView } from "../../runs/policy-context.ts";
import { isEditing, isStarting, type Run } from "../../runs/run.ts";
import { isFinal, isInLockQueue, isPlanning, isStoppable, stop } from "../../runs/transitions.ts";
import { markReported } from "../../store/branches.ts";
import { isLeased } from "../../store/leases.ts";
import { markFinished, markPlanned, readRevision } from "../../store/run-lists.ts";
import { findRun, readRoot, readRun, rootIds, saveRoot, saveRun } from "../../store/runs.ts";
import { readRootView, readRunView, repoOf } from "../../store/views.ts";
import { noticeLostWorker } from "../apply/record.ts";
import { comparePlans } from "./compare-plans.ts";
import { awaitsPlan, PRIORITY, priorityOf } from "./next-roots.ts";
import { pace } from "./pace.ts";

/** Takes every step that a run's stored state calls for. Safe to repeat, which is all that the sweep does. */
export async function advanceRun(services: Services, { run: id }: { run: string }): Promise<void> {
  const { store, config } = services;
  const [revision, run] = await Promise.all([readRevision(store, id), findRun(store, id)]);
  if (!run) return store.transact((tx) => markFinished(tx, id));
  if (isEditing(run))
    return store.queues.add("edit", { run: id }, { pool: run.edit?.pool, priority: PRIORITY.many });
  if (isStarting(run)) return store.queues.add("start", { run: id });
  if (!config.repos[run.repo]) return retire(services, run);

  const view = await readRunView(store, config, run);
  const roots = view.roots.map(({ root }) => root);
  // A change wakes the run again, and the rest is then decided on fresh state.
  const uncompared = roots.some(isPlanning) ? [] : awaitingComparison(roots);
  if (uncompared.length > 0) return comparePlans(store, roots, uncompared);
  if (await takeSteps(services, view)) return;
  const pending = await queueJobs(services, view);

  if (run.source?.onGitHub && operationOf(run).followsBranch) {
    const branch = { repo: run.repo, branch: run.source.branch };
    await markReported(store, branch, false);
    await store.queues.add("report", branch);
  }
  if (roots.some(isPlanning)) return pace(store, run);
  await store.transact(async (tx) => {
    markPlanned(tx, run);
    const finished = !pending && roots.every(isFinal);
    if (finished && (await readRevision(tx, id)) === revision) markFinished(tx, id);
  });
}

/** The transitions that need no worker. */
async function takeSteps({ store, config }: Services, { run, roots }: RunView): Promise<boolean> {
  const order = orderOf({ roots });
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

/** Ends a run whose repository has left tfchat.yml. An apply that has begun is still watched to its end. */
async function retire(services: Services, { id }: Run): Promise<void> {
  const why = say`Its repository is no longer in tfchat.yml.`;
  const applying = await services.store.transact(
    async (tx) => {
      const run = await readRun(tx, id);
      const roots = await Promise.all(rootIds(run).map(async (root) => (await readRoot(tx, root)).root));
      for (const root of roots.filter(isStoppable)) await saveRoot(tx, stop(root, "cancelled", why));
      if (awaitsConclusion(run)) saveRun(tx, { ...run, refusal: why });
      markPlanned(tx, run);
      if (roots.every(isFinal)) markFinished(tx, id);
      return roots.filter(({ status }) => status === "applying");
    },
    { reserve: id },
  );
  for (const root of applying) await noticeLostWorker(services, root);
}

function awaitsConclusion(run: Run): boolean {
  return operationOf(run).concludes && !run.refusal && !run.conclusion;
}

/** Queues the jobs that a run's roots wait for. Returns whether work remains that outlasts its root's final status. */
async function queueJobs(services: Services, { run, roots }: RunView): Promise<boolean> {
  const { store, config } = services;
  const { queues } = store;
  const priority = priorityOf(run);
  let slots =
    repoOf(config, run.repo).parallel_roots - roots.filter(({ root }) => root.status === "planning").length;

  const jobs = roots.map(async (view) => {
    const { root, policy, tasks } = view;
    const id = { run: root.run, index: root.index };
    const { pool } = policy;
    if (awaitsPlan(view) && slots-- > 0) await queues.add("plan", id, { pool, priority });
    if (root.status === "planning" && !(await isLeased(store, id)))
      await queues.add("plan", id, { pool, priority });
    if (root.status === "waiting for lock" && hasLock(policy.state, root))
      await queues.add("apply", id, { pool, priority });
    if (root.status === "applying") await noticeLostWorker(services, id);
    if (hasUncheckedMoves(root))
      await queues.add("verify-moves", id, { pool, priority: PRIORITY.verification });
    for (const { job } of tasks) await queues.add(job, id, { pool });
  });
  await Promise.all(jobs);

  const concludes = awaitsConclusion(run);
  if (concludes && roots.every(({ root }) => isFinal(root))) await queues.add("conclude", { run: run.id });
  return concludes || roots.some(({ tasks }) => tasks.length > 0);
}
