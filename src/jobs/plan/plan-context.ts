import { inputsOf } from "../../discovery/inputs.ts";
import { rootIn } from "../../discovery/layout.ts";
import type { ReviewFacts } from "../../review/findings.ts";
import type { EngineName } from "../../runs/engines.ts";
import { operationOf } from "../../runs/operations.ts";
import type { Prerequisite } from "../../runs/plan.ts";
import { onDefaultBranch, type Run } from "../../runs/run.ts";
import type { Sighting } from "../../runs/state-identity.ts";
import type { StateRecord } from "../../runs/state.ts";
import { creatorsOf } from "../../store/creators.ts";
import { heldCommitsIn } from "../holds/settle-holds.ts";
import type { OpenRoot, RootCode } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { isNewAddress } from "./address-facts.ts";
import { appliedLayout } from "./applied-layout.ts";
import { emptyStateFacts } from "./empty-state-facts.ts";
import { prerequisitesOf } from "./prerequisites.ts";

export interface PlanContext {
  facts: ReviewFacts;
  knowsBefore: boolean;
  isNewAddress: boolean;
  prerequisites: Prerequisite[];
  /** Of the code before the change, if it is another, and tfchat has yet to see the state applied. */
  formerEngine?: EngineName;
}

/** What git and the audit log know about a plan: the code before the change, and what must be promoted first. */
export async function planContext(
  worker: WorkerServices,
  run: Run,
  code: RootCode,
  open: OpenRoot,
  { state, aliases, prior }: { state: StateRecord; aliases: StateRecord[]; prior: Sighting | undefined },
): Promise<PlanContext> {
  const { repo, root } = code;
  const onDefault = onDefaultBranch(run.source);
  // What a branch applied earlier is its own to remove, but its name alone does not show that.
  const continues =
    state.branchHold?.branch === code.branch &&
    (await heldCommitsIn(worker, repo, state.branchHold, code.head)).length > 0;
  const applied = onDefault || continues ? await appliedLayout(worker, code, state) : undefined;
  const before = onDefault ? applied : await worker.repositories.layout(repo, code.base);

  const earlier = [before, applied].flatMap((layout) => (layout && rootIn(layout, root)) ?? []);
  const creators = await Promise.all([...aliases, state].map(({ key }) => creatorsOf(worker.store, key)));
  const facts: ReviewFacts = {
    destroyRun: operationOf(run).destroys,
    dataLossTypes: open.rules.data_loss_types,
    createdBy: Object.fromEntries(creators.flatMap((byAddress) => Object.entries(byAddress))),
    emptyState: prior?.isEmpty ? await emptyStateFacts(worker, code, open, state, prior) : undefined,
  };
  // The empty address stands for a Terragrunt unit whose whole source is remote.
  const knowsBefore =
    before !== undefined &&
    earlier.every((definition) => !definition.error && !definition.opaqueModules.includes(""));
  if (before && knowsBefore) {
    const was = rootIn(before, root);
    facts.declaredBefore = earlier.flatMap((definition) => definition.declared);
    facts.opaqueModules = earlier.flatMap((definition) => definition.opaqueModules);
    facts.protectedBefore = was?.protected;
    facts.inputsChanged =
      continues || !was || inputsOf(before, repo, root) !== inputsOf(open.layout, repo, root);
  }
  const formerEngine = earlier
    .map(({ engine }) => engine)
    .find((engine) => !state.engine && engine !== open.definition.engine);
  return {
    facts,
    knowsBefore,
    formerEngine,
    isNewAddress: await isNewAddress(worker, code, open.layout, state),
    prerequisites: await prerequisitesOf(worker, run, code, open, before),
  };
}
