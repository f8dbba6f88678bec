import { listed } from "../../review/findings.ts";
import { rootLabel } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import type { Plan } from "../../runs/plan.ts";
import type { Run } from "../../runs/run.ts";
import { readRecord, readState } from "../../store/states.ts";
import { Refusal } from "../../support/errors.ts";
import type { RootCode } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { describeHeirs, heirsOf } from "./heirs.ts";
import { refuseSharedObjects } from "./shared-objects.ts";

/**
 * Refuses an orphan's plan if its resources are a living root's, which only the state itself can show for certain.
 * The plan comes here again before its apply. Returns warnings for the card.
 */
export async function guardOrphanPlan(
  worker: WorkerServices,
  run: Run,
  code: RootCode,
  { stateKey, lineage }: Plan,
  signal: AbortSignal,
): Promise<string[]> {
  const { repo, root, base } = code;
  if (root.lastCommit === undefined) return [];
  const layout = await worker.repositories.layout(repo, base);
  if (layout.variants.has(root.dir))
    throw new Refusal(`${root.dir} is back on the default branch, so it is no orphan. Plan it again.`);
  const state = await readState(worker.store, { key: stateKey, label: "" });
  const heirs = await heirsOf(worker, repo, layout, { ...state, lineage });
  if (heirs.length > 0) throw new Refusal(describeHeirs(root, heirs));
  // To forget an object is how it is left to the root that has it now.
  const unread = operationOf(run).onlyState
    ? []
    : await refuseSharedObjects(worker, code, root.lastCommit, signal);
  const { appliedUnder } = await readRecord(worker.store, repo.id, root);
  return [
    unread.length > 0 &&
      `tfchat could not check whether these resources now belong to ${listed(unread.map(rootLabel))}.`,
    !appliedUnder &&
      `tfchat does not know under which rules ${rootLabel(root)} was last applied. Those that match it now count.`,
  ].filter((warning) => warning !== false);
}
