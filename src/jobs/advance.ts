import { approve } from "../runs/approvals.ts";
import { blockersOf, blockerText, isApprovable } from "../runs/blockers.ts";
import { convergeRule } from "../runs/converge.ts";
import { describeInterruption, liveApply } from "../runs/holds.ts";
import { Order } from "../runs/order.ts";
import { say } from "../runs/phrase.ts";
import { planOf, rootKey, type RunRoot } from "../runs/root.ts";
import type { Run } from "../runs/run.ts";
import type { RootView, RunView } from "../runs/standing.ts";
import {
  isFinal,
  isInLockQueue,
  isPlanning,
  isWaiting,
  moveTo,
  sendBackBlocked,
  stop,
} from "../runs/transitions.ts";
import { indexes, keys } from "../store/keys.ts";
import { readRoots, saveRoot } from "../store/runs.ts";
import { readRootView, readRunView } from "../store/views.ts";
import { noticeLostWorker } from "./lost-worker.ts";
import { pace } from "./pace.ts";
import type { Services } from "./services.ts";
import { isStarting } from "./start.ts";

/** Lower goes first: one person's plan, then people's large runs, then what nobody waits for. */
const PRIORITY = { single: 1, many: 2, verification: 3, converge: 4, drift: 5 };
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
  const order = new Order(roots.map(({ root }) => root));
  let slots =
    (config.repos[run.repo]?.parallel_roots ?? 1) - roots.filter(({ root }) => isInLockQueue(root)).length;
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

function stepFor(view: RootView, order: Order, slots: number, now: number): RunRoot | undefined {
  const { run, root, standing } = view;
  const skipped = order.whySkipped(root);
  if (skipped) return stop(root, "skipped", skipped);
  if (order.needsReplan(root))
    return { ...moveTo(root, "queued", say`Its upstream was applied, so it is planned again.`), attempts: 0 };
  if (!isWaiting(root)) return undefined;
  if (planOf(root).expiresAt <= now)
    return stop(root, "expired", say`The plan expired before it was applied.`);

  if (root.status === "approved") {
    return slots > 0 && order.pendingUpstream(root).length === 0
      ? { ...moveTo(root, "waiting for lock"), rounds: 0 }
      : undefined;
  }
  if (root.status === "waiting for lock") {
    const interruption = standing.state?.interruption;
    return interruption && sendBackBlocked(root, describeInterruption(interruption), now);
  }
  if (run.kind !== "converge") return undefined;
  const holds = blockersOf(view).filter(
    ({ kind }) => kind === "branch-hold" || kind === "lock" || kind === "interruption",
  );
  if (holds.length > 0) return stop(root, "skipped", blockerText(holds));
  const rule = isApprovable(view) && (root.retryAt ?? 0) <= now ? convergeRule(view) : undefined;
  const approved = rule === undefined ? undefined : approve(view, { by: rule, how: "converge" }, {});
  return approved && "status" in approved ? approved : undefined;
}

/** Returns whether work remains that outlasts its root's final status. */
async function queueJobs(services: Services, { run, roots }: RunView): Promise<boolean> {
  const { store, config } = services;
  const { queues } = store;
  const priority =
    run.kind === "drift" || run.kind === "converge"
      ? PRIORITY[run.kind]
      : PRIORITY[roots.length > 1 ? "many" : "single"];
  let slots =
    (config.repos[run.repo]?.parallel_roots ?? 1) -
    roots.filter(({ root }) => root.status === "planning").length;
  let pending = false;

  const jobs = roots.map(async ({ root, standing }) => {
    const id = { run: root.run, index: root.index };
    const { pool, plan } = root;
    const hasLock =
      root.status === "waiting for lock" &&
      !standing.state?.applying &&
      standing.state?.queue.findIndex((waiter) => rootKey(waiter) === rootKey(root)) === 0;
    pending ||= root.fixBy !== undefined || root.forceUnlockBy !== undefined;
    if (root.status === "queued" && !liveApply(standing.state) && slots-- > 0)
      await queues.add("plan", id, { pool, priority });
    if (root.status === "planning" && !(await store.read(keys.lease(id))))
      await queues.add("plan", id, { pool, priority });
    if (hasLock) await queues.add("apply", id, { pool, priority });
    if (root.status === "applying") await noticeLostWorker(services, id);
    if (
      root.status === "awaiting approval" &&
      plan &&
      plan.moveCount > 0 &&
      root.verification?.plan !== plan.id
    ) {
      await queues.add("verify-moves", id, { pool, priority: PRIORITY.verification });
    }
    if (root.fixBy) await queues.add("commit-fix", id);
    if (root.forceUnlockBy) await queues.add("force-unlock", id, { pool });
  });
  await Promise.all(jobs);

  const concludes = (run.kind === "drift" || run.kind === "lint") && !run.refusal && !run.conclusion;
  if (concludes && roots.every(({ root }) => isFinal(root))) await queues.add("conclude", { run: run.id });
  return pending || concludes;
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
