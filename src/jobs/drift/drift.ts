import { coversDir, rootsAt } from "../../config/rules.ts";
import type { DriftSchedule, RepoConfig } from "../../config/schema.ts";
import type { Services } from "../../requests/services.ts";
import { newRun } from "../../requests/start.ts";
import type { Run } from "../../runs/run.ts";
import { findLastDriftCheck, saveLastDriftCheck } from "../../store/automatic-runs.ts";
import { configInForce } from "../../store/config-in-force.ts";
import { addRun } from "../../store/run-lists.ts";
import { recordsOf } from "../../store/states.ts";
import { Refusal } from "../../support/errors.ts";
import { hashOf } from "../../support/hash.ts";
import { HOUR_MS } from "../../support/time.ts";
import { settleDeletedRoots } from "../orphans/deleted-roots.ts";
import type { WorkerServices } from "../services.ts";
import { beginRun } from "../start/begin-run.ts";
import { selectRoots } from "../start/select-roots.ts";
import { resolveSource } from "../start/source.ts";

type Needs = Pick<
  WorkerServices,
  "config" | "store" | "botEnv" | "log" | "repositories" | "github" | "redactor"
>;

function scheduleId(repo: RepoConfig, schedule: DriftSchedule): string {
  return `drift-${hashOf([repo.id, schedule.cron, schedule.timezone, schedule.channel, schedule.match]).slice(0, 16)}`;
}

export function scheduleOf(repo: RepoConfig | undefined, id: string | undefined): DriftSchedule | undefined {
  return repo?.drift.find((schedule) => scheduleId(repo, schedule) === id);
}

export function syncSchedules({ store, config }: Services): Promise<void> {
  const schedules = Object.values(config.repos).flatMap((repo) =>
    repo.drift.map((schedule) => ({
      ...schedule,
      data: { repo: repo.id, schedule: scheduleId(repo, schedule) },
    })),
  );
  return store.queues.schedule(schedules);
}

/** Starts a schedule's drift check, unless its last is still under way. */
export async function startDriftCheck(
  worker: Needs,
  job: { repo: string; schedule: string },
  jobId: string,
): Promise<void> {
  const tick = { schedule: job.schedule, id: jobId };
  const repo = worker.config.repos[job.repo];
  // A tick comes only once, so a worker that has yet to reload must not drop it.
  const schedule = scheduleOf(
    (await configInForce(worker.store, worker.config)).repos[job.repo],
    job.schedule,
  );
  if (!repo || !schedule) return;
  const dirs = schedule.match.includes("**") ? [] : schedule.match;
  const run = newRun({
    ...job,
    kind: "drift",
    trigger: "schedule",
    channel: schedule.channel,
    request: { dirs },
  });
  const found = await scheduledRoots(worker, repo, schedule, run).catch((error: unknown) => {
    if (error instanceof Refusal) return error;
    throw error;
  });
  await worker.store.transact(async (tx) => {
    const { run: last, tickIsUsed } = await findLastDriftCheck(tx, tick);
    const underWay = last && !last.conclusion && !last.refusal;
    if (underWay || tickIsUsed) return;
    if (found instanceof Refusal) {
      // A remote that stays away is told of like drift that persists: once, then as a reminder.
      if (last?.refusal && tx.now - last.createdAt < schedule.remind_hours * HOUR_MS) return;
      addRun(tx, { ...run, refusal: [worker.redactor.scrub(found.message)] });
    } else {
      addRun(tx, run);
      await beginRun(tx, run, { config: worker.config, repo, ...found, groups: {} });
    }
    saveLastDriftCheck(tx, tick, run.id, worker.store.retentionMs);
  });
}

/** `match` is read as a rule's is, not as a command's directories: one glob may match nothing today. */
async function scheduledRoots(worker: Needs, repo: RepoConfig, { match }: DriftSchedule, run: Run) {
  const source = await resolveSource(worker, repo, {});
  const layout = await worker.repositories.layout(repo, source.base);
  const roots = layout.roots
    .filter(({ dir }) => coversDir(dir, match))
    .flatMap(({ dir }) => rootsAt(repo, dir));
  if (roots.length === 0 && !(await coversOrphan(worker, repo, match)))
    throw new Refusal(
      `The drift schedule's match (${match.join(", ")}) covers no root. Correct it in tfchat.yml.`,
    );
  return {
    source,
    selection: await selectRoots(worker, repo, { ...run, request: { ...run.request, roots } }, source),
  };
}

async function coversOrphan(worker: Needs, repo: RepoConfig, match: string[]): Promise<boolean> {
  await settleDeletedRoots(worker, { repo: repo.id });
  return (await recordsOf(worker.store, repo.id)).some(({ dir, orphan }) => orphan && coversDir(dir, match));
}
