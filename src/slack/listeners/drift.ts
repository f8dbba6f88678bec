import { isAcknowledgeable, isReconcilable } from "../../runs/drift.ts";
import type { Phrase } from "../../runs/phrase.ts";
import { describeOutdated, reportedIn, whyOutdated } from "../../runs/reported-drift.ts";
import type { DriftEntry } from "../../runs/root-record.ts";
import type { Run } from "../../runs/run.ts";
import { readRecord, recordsOf } from "../../store/states.ts";
import { repoOf } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import type { SlackServices } from "../services.ts";
import { Denied } from "./caller.ts";

const DELETED_ROOTS_WAIT_MS = 5000;

/** Has a worker look for deleted roots. False if that changed nothing, or there was no answer. */
export async function checkDeletedRoots(
  { store, asker }: SlackServices,
  repo: string,
  waitMs = DELETED_ROOTS_WAIT_MS,
): Promise<boolean> {
  if ((await recordsOf(store, repo)).length === 0) return false;
  return asker.ask("deletedRoots", { repo }, { waitMs }).catch(() => false);
}

/** The entries of a report on which its button may still act, and why it leaves any out. Refuses if none is left. */
export async function stillDrifted(
  { store, config }: SlackServices,
  run: Run,
  channel: string,
  action: "reconcile" | "acknowledge",
): Promise<{ entries: DriftEntry[]; leftOut?: Phrase }> {
  const offered = reportedIn(run, channel).filter(
    action === "reconcile" ? isReconcilable : isAcknowledgeable,
  );
  if (offered.length === 0) throw new Refusal(`This report has nothing left to ${action}.`);
  const reasons = await Promise.all(
    offered.map(async (entry) =>
      whyOutdated(action, { entry, record: await readRecord(store, run.repo, entry) }, store.now),
    ),
  );
  const entries = offered.filter((_entry, index) => !reasons[index]);
  if (entries.length === offered.length) return { entries };
  const leftOut = describeOutdated(
    reasons.filter((why) => why !== undefined),
    repoOf(config, run.repo).name,
  );
  if (entries.length === 0) throw new Denied([`This report has nothing left to ${action}. `, ...leftOut]);
  return { entries, leftOut };
}
