import type { Phrase } from "../runs/phrase.ts";
import type { RunRoot } from "../runs/root.ts";
import { isStarting } from "../runs/run.ts";
import { cancelled, stopWords } from "../runs/stopping.ts";
import { stop } from "../runs/transitions.ts";
import { audit } from "../store/audit.ts";
import { readRoot, readRun, rootIds, saveRoot, saveRun } from "../store/runs.ts";
import type { Transaction } from "../store/transaction.ts";
import { noteUnstarted } from "../store/unstarted.ts";
import { enact, type Acting } from "./enact.ts";

/** By a person, or by tfchat with its own words. */
type Cause =
  | { by: string; reason?: string; why?: undefined }
  | { why: Phrase; by?: undefined; reason?: undefined };

/**
 * Ends all of a run that has not begun to apply. The caller has decided that it may.
 * Whoever cancelled a run before it had roots adds their reason by calling this again.
 */
export function cancelRun(
  services: Omit<Acting, "config">,
  id: string,
  { by, reason, why }: Cause,
  done?: Phrase,
): Promise<void> {
  const end = (root: RunRoot) => (why ? stop(root, "cancelled", why) : cancelled(root, by, reason));
  const work = async (tx: Transaction) => {
    const run = await readRun(tx, id);
    if (isStarting(run) || (reason && run.cancelledBy === by)) {
      saveRun(tx, { ...run, refusal: why ?? stopWords("Cancelled", by, reason), cancelledBy: by });
      if (isStarting(run)) await noteUnstarted(tx, run, services.store.retentionMs);
      const event = isStarting(run) ? "cancelled" : "cancel explained";
      audit(tx, { event, by, reason, repo: run.repo, run: id });
    }
    for (const { root } of await Promise.all(rootIds(run).map((one) => readRoot(tx, one)))) {
      const stopped = end(root);
      if (stopped !== root) await saveRoot(tx, stopped, { by });
    }
  };
  return enact(services, work, { reserve: id, outcomeOf: () => ({ done }) });
}
