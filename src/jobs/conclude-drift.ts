import { rulesFor } from "../config/rules.ts";
import type { Config } from "../config/schema.ts";
import { compareDrift, countsForDrift, driftOf, isNews, type DriftEntry } from "../runs/drift.ts";
import type { RunRoot } from "../runs/root.ts";
import type { Run } from "../runs/run.ts";
import { keys } from "../store/keys.ts";
import { readRecord, saveRecord } from "../store/states.ts";
import type { Transaction } from "../store/transaction.ts";
import { repoOf } from "../store/views.ts";
import { scheduleOf } from "./drift.ts";
import { HOUR_MS } from "./services.ts";

const DEFAULT_REMIND_HOURS = 168;

/** Compares each root with what its channel was last told. */
export async function concludeDrift(
  tx: Transaction,
  config: Config,
  run: Run,
  roots: RunRoot[],
): Promise<DriftEntry[]> {
  const repo = repoOf(config, run.repo);
  const remindMs = (scheduleOf(repo, run.schedule)?.remind_hours ?? DEFAULT_REMIND_HOURS) * HOUR_MS;
  const entries = roots.filter(countsForDrift).map(async (root): Promise<DriftEntry[]> => {
    const { dir, workspace } = root;
    const channel = rulesFor(repo, dir).drift_channel ?? run.channel;
    const record = await readRecord(tx, repo.name, root);
    const state =
      root.state && root.status === "checked" ? await tx.read(keys.state(root.state.key)) : undefined;
    const finding = driftOf(root, state?.branchHold);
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
