import { coversDir, rulesFor } from "../config/rules.ts";
import type { Config, DriftSchedule, RepoConfig } from "../config/schema.ts";
import { compareDrift, driftOf, isNews, type DriftEntry } from "../runs/drift.ts";
import { isAmong, type Groups } from "../runs/people.ts";
import { code, listOf, person, say, type Phrase } from "../runs/phrase.ts";
import type { RunRoot } from "../runs/root.ts";
import { rootLabel, type Run } from "../runs/run.ts";
import { audit } from "../store/audit.ts";
import { key, keys } from "../store/keys.ts";
import { queueName } from "../store/queues.ts";
import { readRun, saveRun } from "../store/runs.ts";
import { readRecord, saveRecord } from "../store/states.ts";
import type { Transaction } from "../store/transaction.ts";
import { adminsOf, repoOf } from "../store/views.ts";
import { Refusal } from "../support/errors.ts";
import { hashOf } from "../support/hash.ts";
import { addRun, newRun } from "./create-run.ts";
import { selectRoots, workspacesOf } from "./select-roots.ts";
import { HOUR_MS, type Services, type WorkerServices } from "./services.ts";
import { resolveSource } from "./source.ts";
import { beginRun } from "./start.ts";

const DEFAULT_REMIND_HOURS = 168;

const lastSweep = (schedule: string) => key<string>("last-sweep", schedule);

function scheduleId(repo: RepoConfig, schedule: DriftSchedule): string {
  return `drift-${hashOf([repo.name, schedule.cron, schedule.timezone, schedule.channel, schedule.match]).slice(0, 16)}`;
}

function scheduleOf(repo: RepoConfig | undefined, id: string | undefined): DriftSchedule | undefined {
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
    const lastId = await tx.read(lastSweep(job.schedule));
    const last = lastId === undefined ? undefined : await tx.read(keys.run(lastId));
    if ((last && !last.conclusion && !last.refusal) || (await tx.read(keys.once("tick", tick)))) return;
    if (found instanceof Refusal) {
      // A remote that stays away is told of like drift that persists: once, then as a reminder.
      if (last?.refusal && tx.now - last.createdAt < schedule.remind_hours * HOUR_MS) return;
      addRun(tx, { ...run, refusal: [worker.redactor.scrub(found.message)] });
    } else {
      addRun(tx, run);
      await beginRun(tx, run, { repo, ...found, groups: {} });
    }
    tx.write(keys.once("tick", tick), 1, 24 * HOUR_MS);
    tx.write(lastSweep(job.schedule), run.id, worker.store.retentionMs);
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

/** Compares each root with what its channel was last told. */
export async function concludeDrift(
  tx: Transaction,
  config: Config,
  run: Run,
  roots: RunRoot[],
): Promise<DriftEntry[]> {
  const repo = repoOf(config, run.repo);
  const remindMs = (scheduleOf(repo, run.schedule)?.remind_hours ?? DEFAULT_REMIND_HOURS) * HOUR_MS;
  const entries = roots
    .filter((root) => root.status !== "cancelled" && root.status !== "skipped")
    .map(async (root): Promise<DriftEntry[]> => {
      const { dir, workspace } = root;
      const channel = rulesFor(repo, dir).drift_channel ?? run.channel;
      const record = await readRecord(tx, repo.name, root);
      const finding = driftOf(
        root,
        root.state && root.status === "checked"
          ? (await tx.read(keys.state(root.state.key)))?.branchHold
          : undefined,
      );
      const { [channel]: known, ...elsewhere } = record.drift ?? {};
      const { entry, memory } = compareDrift({
        finding,
        memory: known,
        acknowledgement: record.acknowledgement,
        remindMs,
        now: tx.now,
      });
      if (!entry) return [];
      const drift = memory ? { ...elsewhere, [channel]: memory } : elsewhere;
      const reportedIn = isNews(entry) ? run.id : (record.drifted?.run ?? run.id);
      saveRecord(tx, {
        ...record,
        drift,
        drifted: finding && { kinds: finding.kinds, since: entry.since, run: reportedIn },
        acknowledgement: finding && record.acknowledgement,
      });
      return [{ ...entry, dir, workspace, channel }];
    });
  return (await Promise.all(entries)).flat();
}

export interface Acknowledging {
  run: string;
  /** Root labels. */
  roots: string[];
  user: string;
  groups: Groups;
  reason: string;
  hours: number;
}

/** Resolves to the reason for a refusal, or to nothing. */
export function acknowledgeDrift(
  { store, config }: Services,
  { run: id, roots, user, groups, reason, hours }: Acknowledging,
): Promise<Phrase | undefined> {
  return store.transact(async (tx) => {
    const run = await readRun(tx, id);
    const repo = repoOf(config, run.repo);
    const drift = run.conclusion?.drift ?? [];
    const chosen = drift.filter((entry) => entry.news !== "resolved" && roots.includes(rootLabel(entry)));
    if (chosen.length === 0) return say`This report has no such drift.`;
    for (const entry of chosen) {
      const people = [...new Set([...rulesFor(repo, entry.dir).approvers, ...adminsOf(config, repo)])];
      if (!isAmong(user, people, groups))
        return say`Only ${listOf(people.map(person))} may acknowledge drift in ${code(rootLabel(entry))}.`;
    }
    const until = tx.now + hours * HOUR_MS;
    for (const entry of chosen) {
      const acknowledgement = { by: user, reason, until, digest: entry.digest };
      saveRecord(tx, { ...(await readRecord(tx, repo.name, entry)), acknowledgement });
      Object.assign(entry, { acknowledgement });
      audit(tx, {
        event: "drift acknowledged",
        by: user,
        repo: repo.name,
        dir: entry.dir,
        workspace: entry.workspace,
        reason,
        until: new Date(until).toISOString(),
      });
    }
    saveRun(tx, { ...run, conclusion: { drift } });
    return undefined;
  });
}
