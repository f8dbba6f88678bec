import { adminsOf } from "../config/people.ts";
import { rulesFor } from "../config/rules.ts";
import { whyNotAcknowledge } from "../runs/drift.ts";
import { rootLabel } from "../runs/names.ts";
import type { Groups } from "../runs/people.ts";
import { say, type Phrase } from "../runs/phrase.ts";
import { describeOutdated, isCurrent, whyOutdated } from "../runs/reported-drift.ts";
import type { RootRecord } from "../runs/root-record.ts";
import { audit } from "../store/audit.ts";
import { findRun, readRun, saveRun } from "../store/runs.ts";
import { readRecord, saveRecord } from "../store/states.ts";
import type { Transaction } from "../store/transaction.ts";
import { repoOf } from "../store/views.ts";
import { HOUR_MS } from "../support/time.ts";
import { enact, type Acting } from "./enact.ts";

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
  services: Acting,
  { run: id, roots, user, groups, reason, hours }: Acknowledging,
): Promise<Phrase | undefined> {
  const { config } = services;
  return enact(services, async (tx) => {
    const run = await readRun(tx, id);
    const repo = repoOf(config, run.repo);
    const chosen = (run.conclusion?.drift ?? []).filter((entry) => roots.includes(rootLabel(entry)));
    if (chosen.length === 0) return say`This report has no such drift.`;
    for (const entry of chosen) {
      const entitled = [...rulesFor(repo, entry).approvers, ...adminsOf(config, repo)];
      const refused = whyNotAcknowledge(entry, entitled, user, groups);
      if (refused) return refused;
    }
    const reported = await Promise.all(
      chosen.map(async (entry) => ({ entry, record: await readRecord(tx, repo.id, entry) })),
    );
    const outdated = reported
      .map((one) => whyOutdated("acknowledge", one, tx.now))
      .filter((why) => why !== undefined);
    if (outdated.length > 0) return say`Nothing was acknowledged. ${describeOutdated(outdated, repo.name)}`;

    const until = tx.now + hours * HOUR_MS;
    const records: RootRecord[] = [];
    for (const { entry, record } of reported) {
      const acknowledged = { ...record, acknowledgement: { by: user, reason, until, digest: entry.digest } };
      saveRecord(tx, acknowledged);
      records.push(acknowledged);
      audit(tx, {
        event: "drift acknowledged",
        by: user,
        repo: repo.id,
        dir: entry.dir,
        workspace: entry.workspace,
        reason,
        until: new Date(until).toISOString(),
      });
    }
    const reports = new Set([id, ...records.flatMap(({ drift }) => drift?.reports ?? [])]);
    for (const report of reports) await showAcknowledgements(tx, report, records);
    return undefined;
  });
}

async function showAcknowledgements(tx: Transaction, id: string, records: RootRecord[]): Promise<void> {
  const run = await findRun(tx, id);
  if (!run?.conclusion?.drift) return;
  const byLabel = new Map(records.map((record) => [rootLabel(record), record]));
  const drift = run.conclusion.drift.map((entry) => {
    const record = byLabel.get(rootLabel(entry));
    return record && isCurrent({ entry, record })
      ? { ...entry, acknowledgement: record.acknowledgement }
      : entry;
  });
  saveRun(tx, { ...run, conclusion: { drift } });
}
