import { rootLabel } from "../../runs/names.ts";
import type { Plan } from "../../runs/plan.ts";
import { readRecord, readState } from "../../store/states.ts";
import { Refusal } from "../../support/errors.ts";
import type { RootCode } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { describeHeirs, heirsOf } from "./heirs.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "botEnv" | "repositories">;

/**
 * Refuses an orphan's plan if its resources are a living root's, which only the state itself can show for certain.
 * Any move of the default branch brings the plan here again before its apply. Returns warnings for the card.
 */
export async function guardOrphanPlan(
  worker: Needs,
  { repo, root, base }: RootCode,
  { stateKey, lineage }: Plan,
): Promise<string[]> {
  const layout = await worker.repositories.layout(repo, base);
  if (layout.variants.has(root.dir))
    throw new Refusal(`${root.dir} is back on the default branch, so it is no orphan. Plan it again.`);
  const state = await readState(worker.store, { key: stateKey, label: "" });
  const heirs = await heirsOf(worker, repo, layout, { ...state, lineage });
  if (heirs.length > 0) throw new Refusal(describeHeirs(root, heirs));
  const { appliedUnder } = await readRecord(worker.store, repo.id, root);
  return appliedUnder
    ? []
    : [
        `tfchat does not know under which rules ${rootLabel(root)} was last applied. Those that match it now count.`,
      ];
}
