import type { ReviewFacts } from "../review/findings.ts";
import type { StateRecord } from "../runs/holds.ts";
import type { Gate } from "../runs/plan.ts";
import { onDefaultBranch, type Run } from "../runs/run.ts";
import { creatorsOf } from "../store/creators.ts";
import { Refusal } from "../support/errors.ts";
import { inputsOf } from "../terraform/discovery/inputs.ts";
import type { Layout } from "../terraform/discovery/layout.ts";
import { gatesOf } from "./gates.ts";
import type { OpenRoot, RootCode } from "./open-root.ts";
import type { WorkerServices } from "./services.ts";

export interface PlanContext {
  facts: ReviewFacts;
  knowsBefore: boolean;
  gates: Gate[];
}

/** What git and the audit log know about a plan: the code before the change, and what must be promoted first. */
export async function planContext(
  worker: WorkerServices,
  run: Run,
  code: RootCode,
  open: OpenRoot,
  state: StateRecord,
): Promise<PlanContext> {
  const { repo, root } = code;
  const onDefault = onDefaultBranch(run.source);
  // What a branch applied earlier is its own to remove.
  const continues = state.branchHold?.branch === code.branch;
  const applied = onDefault || continues ? await appliedLayout(worker, code, state) : undefined;
  const before = onDefault ? applied : await worker.repositories.layout(repo, code.base);

  const earlier = [before, applied].flatMap(
    (layout) => layout?.roots.find(({ dir }) => dir === root.dir) ?? [],
  );
  const facts: ReviewFacts = {
    destroyRun: run.request.destroy,
    dataLossTypes: open.rules.data_loss_types,
    createdBy: await creatorsOf(worker.store, state.key),
  };
  // The empty address stands for a Terragrunt unit whose whole source is remote.
  const knowsBefore =
    before !== undefined &&
    earlier.every((definition) => !definition.error && !definition.opaqueModules.includes(""));
  if (before && knowsBefore) {
    const was = before.roots.find(({ dir }) => dir === root.dir);
    facts.declaredBefore = earlier.flatMap((definition) => definition.declared);
    facts.opaqueModules = earlier.flatMap((definition) => definition.opaqueModules);
    facts.protectedBefore = was?.protected;
    facts.inputsChanged =
      continues ||
      !was ||
      inputsOf(before, was, repo, root.workspace) !==
        inputsOf(open.layout, open.definition, repo, root.workspace);
  }
  return { facts, knowsBefore, gates: await gatesOf(worker, run, code, open, before) };
}

async function appliedLayout(
  worker: WorkerServices,
  { repo }: RootCode,
  { madeFrom }: StateRecord,
): Promise<Layout | undefined> {
  if (madeFrom?.repo !== repo.name) return undefined;
  try {
    return await worker.repositories.layout(repo, madeFrom.base, madeFrom.head);
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}
