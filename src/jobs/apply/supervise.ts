import pRetry from "p-retry";
import { rulesFor } from "../../config/rules.ts";
import { awaitsResult } from "../../runs/after-apply.ts";
import type { RootId } from "../../runs/names.ts";
import { person, say, type Phrase } from "../../runs/phrase.ts";
import { progressOf } from "../../runs/progress.ts";
import type { RunRoot } from "../../runs/root.ts";
import type { Run } from "../../runs/run.ts";
import { audit } from "../../store/audit.ts";
import type { Lease } from "../../store/leases.ts";
import { loadSecrets } from "../../store/plans.ts";
import { changeRoot, findRoot, findRun } from "../../store/runs.ts";
import type { Redactor } from "../../support/redact.ts";
import { MINUTE_MS } from "../../support/time.ts";
import type { ApplyOutcome, ResourceProgress, RunningApply } from "../../terraform/apply/running-apply.ts";
import type { WorkerServices } from "../services.ts";
import { afterApply, giveUpAfterApply } from "./own-steps.ts";
import { recordApply, recordUnstarted } from "./record.ts";
import { scrubSteps } from "./steps.ts";

type Needs = Pick<
  WorkerServices,
  "config" | "store" | "log" | "workbench" | "leases" | "graceOver" | "redactor" | "repositories"
>;

/** Slack allows about one edit a second across all cards. */
const PROGRESS_MS = 1500;

interface Supervision {
  id: string;
  running: RunningApply;
  run: Run;
  root: RunRoot;
  redactor: Redactor;
  startedAt?: number;
  /** The redactor lacks what the plan knew to be secret. */
  secretsAreLost?: boolean;
}

/** Follows Terraform to its end, whatever happens to Redis meanwhile, and records the result. */
export async function superviseApply(worker: Needs, lease: Lease, supervision: Supervision): Promise<void> {
  const { id, running, run, root, redactor, secretsAreLost, startedAt = Date.now() } = supervision;
  const log = worker.log.child({ run: run.id, dir: root.dir });
  const repo = worker.config.repos[run.repo];
  // Taking a repository out of tfchat.yml is no reason to interrupt its apply.
  const minutes = repo ? rulesFor(repo, root).apply_timeout_minutes : Infinity;
  log.info("watching an apply");
  const watching = new AbortController();

  let interruptedBecause: Phrase | undefined;
  const interrupt = (why?: Phrase) => {
    interruptedBecause ??= why;
    running.interrupt().catch((error: unknown) => log.error({ err: error }, "could not interrupt Terraform"));
  };
  const on = (signal: AbortSignal, why?: Phrase) =>
    signal.aborted
      ? interrupt(why)
      : signal.addEventListener("abort", () => interrupt(why), { signal: watching.signal });
  on(lease.cancel.signal);
  on(
    worker.graceOver,
    say`The bot was shut down, and the apply outlasted its grace (shutdown_grace_seconds).`,
  );
  const deadline = startedAt + minutes * MINUTE_MS;

  let unsaved: ResourceProgress[] | undefined;
  const ticking = setInterval(() => {
    if (Date.now() >= deadline)
      interrupt(say`It timed out after ${minutes} minutes (apply_timeout_minutes).`);
    if (!unsaved) return;
    const steps = unsaved;
    unsaved = undefined;
    saveProgress(worker, lease.root, id, redactor, steps).catch(() => (unsaved ??= steps));
  }, PROGRESS_MS);

  let outcome: ApplyOutcome;
  try {
    outcome = await running.follow((steps) => (unsaved = steps), { secretsAreLost });
  } finally {
    watching.abort();
    clearInterval(ticking);
  }
  log.info({ exit: outcome.exit }, "Terraform has ended");
  redactor.add(outcome.secrets);
  if (running.wasInterrupted) interruptedBecause ??= say`The bot stopped it before a restart.`;
  let recorded: RunRoot | undefined;
  await persistently(worker, run.id, async () => {
    const stored = await findRoot(worker.store, lease.root);
    if (stored?.apply?.id !== id)
      return outcome.touchedNothing ? undefined : noteLostApply(worker, run.id, run, root);
    const { cancelledBy } = stored.apply;
    const interruption = cancelledBy ? say`${person(cancelledBy)} cancelled it.` : interruptedBecause;
    await recordApply(worker.store, lease.root, { id, outcome, interruption, redactor });
    if (stored.apply.awaitedSteps) recorded = await findRoot(worker.store, lease.root);
  });
  lease.reclaims = false;
  if (recorded?.status === "applied")
    await persistently(
      worker,
      run.id,
      await afterApply(worker, recorded, {
        ...supervision,
        secretsAreLost: secretsAreLost || outcome.withheld,
      }),
    );
  await running.dismiss();
}

/** The store has lost the apply, so its hold cannot be placed. The admin who looks into that needs to know of it. */
async function noteLostApply(
  { store, log }: Needs,
  id: string,
  run: Run | undefined,
  { dir, workspace }: { dir: string; workspace?: string },
): Promise<void> {
  const where = { run: id, repo: run?.repo, branch: run?.source?.branch, link: run?.link, dir, workspace };
  await store.transact((tx) => audit(tx, { event: "apply without a run", ...where }));
  log.error(where, "the store has lost this apply, so its root is not held");
}

/** Picks up the applies that this data folder started before a restart. Resolves when all have ended. */
export async function resumeApplies(worker: Needs): Promise<void> {
  const resuming = (await worker.workbench.pendingApplies()).map(async (id) => {
    const [run = "", index] = id.split(".");
    await persistently(worker, run, () => resumeApply(worker, { run, index: Number(index) }, id));
  });
  await Promise.all(resuming);
}

async function resumeApply(worker: Needs, rootId: RootId, id: string): Promise<void> {
  const { store } = worker;
  const running = await worker.workbench.attachApply(id);
  const [run, root] = await Promise.all([findRun(store, rootId.run), findRoot(store, rootId)]);
  if (!run || !root || !awaitsResult(root, id)) {
    const dir = root?.apply?.id === id ? undefined : await running.actedIn();
    if (dir !== undefined) await noteLostApply(worker, rootId.run, run, root ?? { dir });
    await giveUpAfterApply(store, rootId, id, "the worker was restarted");
    return running.dismiss();
  }
  worker.log.info({ run: run.id, dir: root.dir }, "found an apply from before the restart");
  const secrets = await loadSecrets(store, root.plan.id);
  const redactor = worker.redactor.child().add(secrets ?? []);
  const { startedAt } = root.apply;
  const supervision = { id, running, run, root, redactor, startedAt, secretsAreLost: !secrets };
  await worker.leases.during(rootId, (lease) => superviseApply(worker, lease, supervision), { seize: true });
}

/** Takes back a claim whose commit may or may not have reached Redis. Terraform was not started. */
export function unstarted(worker: Needs, lease: Lease, id: string): Promise<void> {
  return persistently(worker, lease.root.run, () => recordUnstarted(worker.store, lease.root, id));
}

function saveProgress(
  { store }: Needs,
  rootId: RootId,
  id: string,
  redactor: Redactor,
  steps: ResourceProgress[],
): Promise<void> {
  const { steps: shown, ...totals } = progressOf(steps);
  const progress = { ...totals, steps: scrubSteps(shown, redactor) };
  return changeRoot(store, rootId, (root) =>
    root.status === "applying" && root.apply.id === id
      ? { ...root, apply: { ...root.apply, progress } }
      : root,
  );
}

/** Until it works or the bot ends. The result is on disk, so the next start would try again. */
function persistently({ log, graceOver }: Needs, run: string, attempt: () => Promise<void>): Promise<void> {
  const once = () =>
    attempt().catch((error: unknown) => {
      log.warn({ run, err: error }, "could not record an apply yet");
      // p-retry gives up on a TypeError, and this must not.
      throw new Error("Not recorded", { cause: error });
    });
  return pRetry(once, {
    forever: true,
    minTimeout: 250,
    maxTimeout: 2000,
    shouldRetry: () => !graceOver.aborted,
  });
}
