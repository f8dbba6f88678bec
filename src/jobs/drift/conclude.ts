import { coversDir, rulesFor } from "../../config/rules.ts";
import { tidy } from "../../discovery/names.ts";
import { compareDrift, withoutDrift, withReport } from "../../runs/drift-record.ts";
import { countsForDrift, driftOf } from "../../runs/drift.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { isAskedIn, isPostedIn } from "../../runs/reported-drift.ts";
import type { DriftFinding } from "../../runs/root-record.ts";
import type { RunRoot } from "../../runs/root.ts";
import type { Run, StartedRun } from "../../runs/run.ts";
import { audit } from "../../store/audit.ts";
import { findState, readRecord, recordsOf, saveRecord } from "../../store/states.ts";
import type { Transaction } from "../../store/transaction.ts";
import { repoOf } from "../../store/views.ts";
import { HOUR_MS } from "../../support/time.ts";
import { settleUnlockedHold } from "../holds/settle-holds.ts";
import { settleDeletedRoots } from "../orphans/deleted-roots.ts";
import type { WorkerServices } from "../services.ts";
import { scheduleOf } from "./drift.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "botEnv" | "log" | "repositories" | "github">;

const DEFAULT_REMIND_HOURS = 168;

/** Asks git what the report depends on. Without an answer, what was known stands. */
export async function prepareReport(worker: Needs, run: StartedRun, roots: RunRoot[]): Promise<undefined> {
  const repo = repoOf(worker.config, run.repo);
  const warn = (error: unknown) =>
    worker.log.warn({ repo: repo.name, err: error }, "could not ask git before a drift report");
  for (const { status, state, plan } of roots) {
    if (status === "checked" && state && plan)
      await settleUnlockedHold(worker, repo, state.key, plan.base).catch(warn);
  }
  await settleDeletedRoots(worker, run).catch(warn);
}

interface Found {
  root: RootName;
  finding: DriftFinding | undefined;
  foundAt: number;
}

function isInScope({ request: { dirs, workspace } }: Run, root: RootName): boolean {
  const isCovered = dirs.length === 0 || coversDir(root.dir, dirs.map(tidy));
  return isCovered && root.workspace === (workspace ?? root.workspace);
}

/** Records what was found in each root, and what of it is news. */
export async function concludeDrift(
  tx: Transaction,
  { config, store }: Needs,
  run: Run,
  roots: RunRoot[],
): Promise<Run["conclusion"]> {
  const repo = repoOf(config, run.repo);
  const remindMs = (scheduleOf(repo, run.schedule)?.remind_hours ?? DEFAULT_REMIND_HOURS) * HOUR_MS;
  const planned = roots.filter(countsForDrift).map(async (root): Promise<Found[]> => {
    const state = root.state && root.status === "checked" ? await findState(tx, root.state.key) : undefined;
    return [{ root, finding: driftOf(root, state), foundAt: root.since }];
  });
  const orphaned = (await recordsOf(store, repo.id))
    .filter(
      (root) =>
        root.orphan && isInScope(run, root) && !roots.some((one) => rootLabel(one) === rootLabel(root)),
    )
    .map(async (root): Promise<Found[]> => {
      const { orphan } = await readRecord(tx, repo.id, root);
      return orphan
        ? [{ root, finding: { kinds: ["orphaned"], digest: "orphaned", orphan }, foundAt: tx.now }]
        : [];
    });
  // A root may have been retired through another that shares its state.
  for (const root of roots.filter(({ retired }) => retired)) {
    const record = await readRecord(tx, repo.id, root);
    if (record.drift) saveRecord(tx, withoutDrift(record));
  }
  const compared = await Promise.all(
    (await Promise.all([...planned, ...orphaned])).flat().map(async ({ root, finding, foundAt }) => {
      const { dir, workspace } = root;
      const channel = rulesFor(repo, root).drift_channel ?? run.channel;
      const { record, entry } = compareDrift(await readRecord(tx, repo.id, root), {
        finding,
        startedAt: run.createdAt,
        foundAt,
        channel,
        isAsked: isAskedIn(run, channel),
        remindMs,
        now: tx.now,
      });
      return { record, channel, entry: entry && { ...entry, dir, workspace, channel } };
    }),
  );
  const conclusion = { drift: compared.flatMap(({ entry }) => entry ?? []) };
  const channels = [...new Set(compared.map(({ channel }) => channel))];
  const posted = channels.filter(
    (channel) => run.trigger === "person" || isPostedIn({ ...run, conclusion }, channel),
  );
  for (const { record, channel } of compared)
    saveRecord(tx, posted.includes(channel) ? withReport(record, run.id) : record);
  const clean = roots.filter((root) => !driftOf(root)).length;
  audit(tx, {
    event: "drift checked",
    reason: `${clean} of ${roots.length} roots clean`,
    repo: run.repo,
    run: run.id,
    link: run.link,
    requester: run.requester,
    branch: run.source?.branch,
    head: run.source?.head,
  });
  return conclusion;
}
