import { z } from "zod";
import { key } from "../keys.ts";
import type { Transaction } from "../transaction.ts";
import type { Stored } from "./migration.ts";

const anyShape: z.ZodType<Stored> = z.record(z.string(), z.unknown());

/** Version 1 retired nothing. Only the run of a state's last apply says that it was a destroy, while that run is kept. */
export async function retireIfDestroyed(tx: Transaction, state: Stored): Promise<void> {
  if (!state.lastApply) return;
  const { outcome, id: _id, ...actor } = state.lastApply;
  // Runs and roots are converted before states.
  const run = await tx.read(key(anyShape, "run", actor.run));
  const root = await tx.read(key(anyShape, "root", `${actor.run}.${actor.index}`));
  if (run?.operation !== "destroy" || !root?.plan) return;

  // Version 1 could keep two states in one record.
  const isAlone = state.roots.every(
    ({ repo, dir, workspace }: Stored) =>
      repo === run.repo && dir === root.dir && workspace === root.workspace,
  );
  // A clean plan since then would have found the resources back.
  const isLatest = state.madeFrom?.base === root.plan.base && state.madeFrom?.head === root.plan.head;
  const facts = outcome === "applied" ? isAlone && isLatest && { retired: actor } : { needsPerson: true };
  const stored = key(anyShape, "state", state.key);
  if (facts) tx.write(stored, { ...(await tx.read(stored)), ...facts }, "unchanged");
}

/** What was destroyed cannot be promoted from, and its absence is no drift. */
export async function clearIfRetired(
  tx: Transaction,
  { repo, dir, workspace, stateKey }: Stored,
): Promise<void> {
  if (!stateKey || !(await tx.read(key(anyShape, "state", stateKey)))?.retired) return;
  const cleared = { repo, dir, workspace, stateKey, promotedInputs: [] };
  tx.write(key(anyShape, "record", repo, dir, workspace), cleared, "unchanged");
}

/** Roots that were deleted unplanned are looked for from the oldest commit that a run had as its base. */
export async function noteOldestBase(tx: Transaction, { repo, source }: Stored): Promise<void> {
  if (!source) return;
  const stored = key(anyShape, "roots-seen", repo);
  if (source.fetchedAt < ((await tx.read(stored))?.at ?? Infinity))
    tx.write(stored, { commit: source.base, at: source.fetchedAt });
}
