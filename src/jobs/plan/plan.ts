import type { RootId } from "../../runs/names.ts";
import { upstreamApplies } from "../../runs/order.ts";
import { say } from "../../runs/phrase.ts";
import { skipRetired } from "../../runs/retirement.ts";
import type { RootIn, RunRoot } from "../../runs/root.ts";
import type { StartedRun } from "../../runs/run.ts";
import { exclude, failPlan, isPlanning, moveTo, stop } from "../../runs/transitions.ts";
import { ShuttingDown, whileLeased, type Lease } from "../../store/leases.ts";
import { findRoot, readRoot, saveRoot } from "../../store/runs.ts";
import { repoOf } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import type { Redactor } from "../../support/redact.ts";
import { UnitExcluded } from "../../terraform/terragrunt/exclusion.ts";
import { IgnoredFailure } from "../../terraform/terragrunt/plan.ts";
import { restoreCommit } from "../edits/stored-commit.ts";
import { explain } from "../explain.ts";
import { codeOf, type RootWork } from "../open-root.ts";
import { CommitGone } from "../repositories.ts";
import { MOST_ATTEMPTS, type WorkerServices } from "../services.ts";
import { makePlan, RootRetired, StateBusy } from "./make-plan.ts";
import { recordPlan } from "./record-plan.ts";

/** Takes a queued root through its operation's own step. */
export async function prepareRoot(
  worker: WorkerServices,
  id: RootId,
  prepare: (work: RootWork) => Promise<void>,
): Promise<void> {
  await worker.leases.during(id, async (lease) => {
    const claimed = await claim(worker, lease);
    if (!claimed) return;
    const { run, root } = claimed;
    const redactor = worker.redactor.child();
    try {
      const repo = repoOf(worker.config, run.repo);
      await restoreCommit(worker, repo, run);
      const base = await worker.repositories.recentBase(repo, run.source);
      await prepare({ lease, run, code: codeOf(worker, run, root, base), redactor });
    } catch (error) {
      const cause: unknown = lease.abandon.signal.aborted ? lease.abandon.signal.reason : error;
      await whileLeased(worker.store, lease, "planning", (current) => afterFailure(current, cause, redactor));
    }
  });
}

export async function planRoot(worker: WorkerServices, work: RootWork): Promise<void> {
  const onCounts = (earlyCounts: RunRoot["earlyCounts"]) =>
    whileLeased(worker.store, work.lease, "planning", (current) => ({ ...current, earlyCounts }));
  await recordPlan(worker, work.lease, await makePlan(worker, { ...work, onCounts }));
}

function afterFailure(root: RootIn<"planning">, cause: unknown, redactor: Redactor): RunRoot {
  const uncounted = { ...root, attempts: root.attempts - 1 };
  if (cause instanceof StateBusy) return moveTo({ ...uncounted, state: cause.state }, "queued");
  if (cause instanceof RootRetired)
    return skipRetired({ ...root, plan: undefined }, cause.by, cause.repoName);
  if (cause instanceof ShuttingDown) return moveTo(uncounted, "queued");
  if (cause instanceof CommitGone) return stop(root, "stale", [cause.message]);
  if (cause instanceof UnitExcluded)
    return exclude({ ...root, plan: undefined }, [redactor.scrub(cause.message)]);
  if (!(cause instanceof Refusal)) throw cause;
  const { why, error } = explain(cause, redactor);
  if (!(cause instanceof IgnoredFailure)) return failPlan(root, why, error);
  const ignored = say`Its errors block has Terragrunt ignore this, so the roots that follow it go on. ${why}`;
  return { ...failPlan(root, ignored, error), ignored: true };
}

function claim(
  { store }: WorkerServices,
  lease: Lease,
): Promise<{ run: StartedRun; root: RunRoot } | undefined> {
  return store.transact(async (tx) => {
    const { run, root } = await readRoot(tx, lease.root);
    if (!isPlanning(root)) return undefined;
    if (root.attempts >= MOST_ATTEMPTS) {
      await saveRoot(
        tx,
        failPlan(
          root,
          say`Planning was cut short ${MOST_ATTEMPTS} times, by a crash or a fault of the worker. Its log has the cause.`,
        ),
      );
      return undefined;
    }
    const upstream = await Promise.all(root.upstream.map((index) => findRoot(tx, { run: run.id, index })));
    const plannedAfter = upstreamApplies(upstream.filter((found) => found !== undefined));
    await saveRoot(tx, {
      ...moveTo(root, "planning", root.why),
      attempts: root.attempts + 1,
      plannedAfter,
      earlyCounts: undefined,
    });
    return { run, root };
  });
}
