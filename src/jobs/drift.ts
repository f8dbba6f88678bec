import { coversDir } from "../config/rules.ts";
import type { DriftSchedule, RepoConfig } from "../config/schema.ts";
import type { Run } from "../runs/run.ts";
import { keys } from "../store/keys.ts";
import { queueName } from "../store/queues.ts";
import { Refusal } from "../support/errors.ts";
import { hashOf } from "../support/hash.ts";
import { beginRun } from "./begin-run.ts";
import { addRun, newRun } from "./create-run.ts";
import { selectRoots, workspacesOf } from "./select-roots.ts";
import { HOUR_MS, type Services, type WorkerServices } from "./services.ts";
import { resolveSource } from "./source.ts";

function scheduleId(repo: RepoConfig, schedule: DriftSchedule): string {
  return `drift-${hashOf([repo.name, schedule.cron, schedule.timezone, schedule.channel, schedule.match]).slice(0, 16)}`;
}

export function scheduleOf(repo: RepoConfig | undefined, id: string | undefined): DriftSchedule | undefined {
  return repo?.drift.find((schedule) => scheduleId(repo, schedule) === id);
}

/** Brings the job schedulers in step with the config. One that exists is left alone: upserting drops its catch-up run. */
export async function syncSchedules({ store, config }: Services): Promise<void> {
  const queue = store.queues.named(queueName("repo"));
  const stale = new Set((await queue.getJobSchedulers()).map((scheduler) => scheduler.key));
  for (const repo of Object.values(config.repos)) {
    for (const schedule of repo.drift) {
      const id = scheduleId(repo, schedule);
      if (stale.delete(id)) continue;
      const job = {
        name: "drift",
        data: { repo: repo.name, schedule: id },
        opts: { removeOnComplete: true, removeOnFail: true },
      };
      await queue.upsertJobScheduler(id, { pattern: schedule.cron, tz: schedule.timezone }, job);
    }
  }
  for (const id of stale) await queue.removeJobScheduler(id);
}

/**
 * Starts a schedule's sweep, unless its last is still under way. `tick` is the job's ID: BullMQ runs a
 * scheduler's job again after a crash.
 */
export async function startDriftCheck(
  worker: WorkerServices,
  job: { repo: string; schedule: string },
  tick: string,
): Promise<void> {
  const repo = worker.config.repos[job.repo];
  const schedule = scheduleOf(repo, job.schedule);
  if (!repo || !schedule) return;
  const run = newRun({ ...job, kind: "drift", trigger: "schedule", channel: schedule.channel, request: {} });
  const found = await scheduledRoots(worker, repo, schedule, run).catch((error: unknown) => {
    if (error instanceof Refusal) return error;
    throw error;
  });
  await worker.store.transact(async (tx) => {
    const lastId = await tx.read(keys.lastSweep(job.schedule));
    const last = lastId === undefined ? undefined : await tx.read(keys.run(lastId));
    const underWay = last && !last.conclusion && !last.refusal;
    if (underWay || (await tx.read(keys.once("tick", tick)))) return;
    if (found instanceof Refusal) {
      // A remote that stays away is told of like drift that persists: once, then as a reminder.
      if (last?.refusal && tx.now - last.createdAt < schedule.remind_hours * HOUR_MS) return;
      addRun(tx, { ...run, refusal: [worker.redactor.scrub(found.message)] });
    } else {
      addRun(tx, run);
      await beginRun(tx, run, { repo, ...found, groups: {} });
    }
    tx.write(keys.once("tick", tick), 1, 24 * HOUR_MS);
    tx.write(keys.lastSweep(job.schedule), run.id, worker.store.retentionMs);
  });
}

/** `match` is read as a rule's is, not as a command's directories: one glob may match nothing today. */
async function scheduledRoots(worker: WorkerServices, repo: RepoConfig, { match }: DriftSchedule, run: Run) {
  const source = await resolveSource(worker, repo, {});
  const layout = await worker.repositories.layout(repo, source.base);
  const roots = layout.roots
    .filter(({ dir }) => coversDir(dir, match))
    .flatMap(({ dir }) => workspacesOf(repo, dir));
  if (roots.length === 0)
    throw new Refusal(
      `The drift schedule's match (${match.join(", ")}) covers no root. Correct it in tfchat.yml.`,
    );
  return {
    source,
    selection: await selectRoots(worker, repo, { ...run, request: { ...run.request, roots } }, source),
  };
}
