import { z } from "zod";
import { key } from "../keys.ts";
import type { Transaction } from "../transaction.ts";
import type { Migration, Stored } from "./migration.ts";
import { clearIfRetired, noteOldestBase, retireIfDestroyed } from "./version-1-destroys.ts";
import { addEarlierRequests } from "./version-1-requesters.ts";

// It spells out both formats and calls no code of runs/, which goes on changing.
export const FROM_VERSION_1: Migration = {
  convert: {
    run: ({ kind, leftBehind, ...run }) => ({
      ...run,
      operation: operationOf(kind, run.request),
      orphanedRoots: leftBehind,
    }),
    root: ({
      rounds,
      pool: _pool,
      cancelledBy,
      fixBy: _fix,
      forceUnlockBy: _unlock,
      plan,
      apply,
      ...root
    }) => ({
      ...root,
      applyAttempts: rounds,
      plan: plan && convertPlan(plan, root.workspace),
      // Version 1 knew only the plan's counts.
      apply: apply && { ...(root.status === "applied" && { counts: plan.counts }), ...apply, cancelledBy },
    }),
    state: ({ madeFrom, ...state }) => ({
      ...state,
      matchesCommit: madeFrom,
      unlockedHold: unlockedHoldOf(state, madeFrom),
      // Version 1 took any head under the held name for the held work.
      branchHold: state.branchHold && { ...state.branchHold, seenHead: undefined },
    }),
    record: ({ proven, ...record }) => ({
      ...convertDrift(record),
      promotedInputs: proven,
      // It was applied or found clean there.
      resourcesAt: proven.length > 0 ? record.stateKey : undefined,
    }),
  },
  move: {
    run: noteOldestBase,
    state: retireIfDestroyed,
    record: clearIfRetired,
    async root(tx, root) {
      await addEarlierRequests(tx, root);
      const { run, index, status, fixBy, forceUnlockBy } = root;
      if (status === "apply failed" || status === "interrupted")
        await markTold(tx, run, `apply-failed:${index}`);
      const asked = Object.entries({ "commit-fix": fixBy, "force-unlock": forceUnlockBy }).filter(
        ([, by]) => by,
      );
      if (asked.length === 0) return;
      const tasks = key(z.array(z.unknown()), "tasks", run);
      tx.write(tasks, [...((await tx.read(tasks)) ?? []), ...asked.map(([job, by]) => ({ job, index, by }))]);
    },
  },
};

function operationOf(kind: string, { targets, replace, destroy }: Stored): string {
  if (kind !== "plan") return kind === "drift" ? "drift check" : kind;
  if (targets.length > 0) return destroy ? "targeted destroy" : "targeted plan";
  return destroy ? "destroy" : replace.length > 0 ? "replace" : "full plan";
}

function convertPlan({ provisional, gates, ...plan }: Stored, workspace: string): Stored {
  const changed = Object.keys(plan.totals).length > 0 || plan.digest !== undefined;
  const sharedWith = plan.sharedWith.map((sharer: Stored) => ({ ...sharer, workspace }));
  return {
    changed,
    ...plan,
    usesMockOutputs: provisional,
    prerequisites: gates,
    sharedWith,
    hasEarlierInputs: true,
  };
}

/** For a message that version 1 never sent, and that would now come long after the event. */
async function markTold(tx: Transaction, run: string, message: string): Promise<void> {
  const stored = key(z.looseObject({ messages: z.record(z.string(), z.unknown()) }), "delivery", run);
  const delivery = await tx.read(stored);
  if (!delivery) return;
  const messages = { ...delivery.messages, [message]: { channel: "", ts: "", hash: "" } };
  tx.write(stored, { ...delivery, messages }, "unchanged");
}

/** Version 1 kept no hold past its unlock, but knew that the state was last made from a branch. */
function unlockedHoldOf(
  { needsPerson, branchHold, lastApply }: Stored,
  madeFrom?: Stored,
): Stored | undefined {
  if (!needsPerson || branchHold || !lastApply || !madeFrom || madeFrom.head === madeFrom.base)
    return undefined;
  const { outcome: _outcome, ...applier } = lastApply;
  return { ...applier, id: "unlocked", repo: madeFrom.repo, head: madeFrom.head, inputs: "" };
}

/** Version 1 had each channel's own drift in `drift`, and the result of the latest check in `drifted`. */
function convertDrift({ drift: told = {}, drifted, acknowledgement, ...record }: Stored): Stored {
  const heard = Object.values<Stored>(told);
  const since = Math.min(...heard.map((memory) => memory.since), drifted?.since ?? Infinity);
  // Acknowledged drift has no time of reporting, and counts as the latest.
  const timeOf = (memory: Stored) => memory.reportedAt || Number.MAX_SAFE_INTEGER;
  const [latest] = heard
    .filter(({ kinds }) => !drifted || kinds.join() === drifted.kinds.join())
    .toSorted((a, b) => timeOf(b) - timeOf(a));
  if (drifted) {
    const drift = { kinds: drifted.kinds, digest: latest?.digest ?? "", since, reports: [drifted.run], told };
    return { ...record, acknowledgement, drift };
  }
  if (!latest) return record;
  const { kinds, digest } = latest;
  return { ...record, resolved: { kinds, digest, since, counted: true, untold: Object.keys(told) } };
}
