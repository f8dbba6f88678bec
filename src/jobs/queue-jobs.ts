import { hasUncheckedMoves } from "../runs/fixes.ts";
import { hasTurn, liveApply } from "../runs/holds.ts";
import type { RunView } from "../runs/standing.ts";
import { isFinal } from "../runs/transitions.ts";
import { keys } from "../store/keys.ts";
import { repoOf } from "../store/views.ts";
import { noticeLostWorker } from "./lost-worker.ts";
import type { Services } from "./services.ts";

/** Lower goes first: one person's plan, then people's large runs, then what nobody waits for. */
const PRIORITY = { single: 1, many: 2, verification: 3, converge: 4, drift: 5 };

/** Queues the jobs that a run's roots wait for. Returns whether work remains that outlasts its root's final status. */
export async function queueJobs(services: Services, { run, roots }: RunView): Promise<boolean> {
  const { store, config } = services;
  const { queues } = store;
  const priority =
    run.kind === "drift" || run.kind === "converge"
      ? PRIORITY[run.kind]
      : PRIORITY[roots.length > 1 ? "many" : "single"];
  let slots =
    repoOf(config, run.repo).parallel_roots - roots.filter(({ root }) => root.status === "planning").length;
  let pending = false;

  const jobs = roots.map(async ({ root, standing }) => {
    const id = { run: root.run, index: root.index };
    const { pool } = root;
    pending ||= root.fixBy !== undefined || root.forceUnlockBy !== undefined;
    if (root.status === "queued" && !liveApply(standing.state) && slots-- > 0)
      await queues.add("plan", id, { pool, priority });
    if (root.status === "planning" && !(await store.read(keys.lease(id))))
      await queues.add("plan", id, { pool, priority });
    if (root.status === "waiting for lock" && hasTurn(standing.state, root))
      await queues.add("apply", id, { pool, priority });
    if (root.status === "applying") await noticeLostWorker(services, id);
    if (hasUncheckedMoves(root))
      await queues.add("verify-moves", id, { pool, priority: PRIORITY.verification });
    if (root.fixBy) await queues.add("commit-fix", id);
    if (root.forceUnlockBy) await queues.add("force-unlock", id, { pool });
  });
  await Promise.all(jobs);

  const concludes = (run.kind === "drift" || run.kind === "lint") && !run.refusal && !run.conclusion;
  if (concludes && roots.every(({ root }) => isFinal(root))) await queues.add("conclude", { run: run.id });
  return pending || concludes;
}
