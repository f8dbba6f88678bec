import { rulesFor } from "../../config/rules.ts";
import type { Config } from "../../config/schema.ts";
import { compareDrift, withReport } from "../../runs/drift-record.ts";
import { countsForDrift, driftOf } from "../../runs/drift.ts";
import { isAskedIn, isPostedIn } from "../../runs/reported-drift.ts";
import type { RunRoot } from "../../runs/root.ts";
import type { Run, StartedRun } from "../../runs/run.ts";
import { audit } from "../../store/audit.ts";
import { findState, readRecord, saveRecord } from "../../store/states.ts";
import type { Transaction } from "../../store/transaction.ts";
import { repoOf } from "../../store/views.ts";
import { HOUR_MS } from "../../support/time.ts";
import { settleUnlockedHold } from "../holds/settle-holds.ts";
import type { WorkerServices } from "../services.ts";
import { dropDeletedRoots } from "./deleted-roots.ts";
import { scheduleOf } from "./drift.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "log" | "repositories" | "github">;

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
  await dropDeletedRoots(worker, run).catch(warn);
}

/** Records what was found in each root, and what of it is news. */
export async function concludeDrift(
  tx: Transaction,
  config: Config,
  run: Run,
  roots: RunRoot[],
): Promise<Run["conclusion"]> {
  const repo = repoOf(config, run.repo);
  const remindMs = (scheduleOf(repo, run.schedule)?.remind_hours ?? DEFAULT_REMIND_HOURS) * HOUR_MS;
  const compared = await Promise.all(
    roots.filter(countsForDrift).map(async (root) => {
      const { dir, workspace } = root;
      const channel = rulesFor(repo, root).drift_channel ?? run.channel;
      const state = root.state && root.status === "checked" ? await findState(tx, root.state.key) : undefined;
      const { record, entry } = compareDrift(await readRecord(tx, repo.id, root), {
        finding: driftOf(root, state),
        startedAt: run.createdAt,
        foundAt: root.since,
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
