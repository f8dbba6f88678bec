import { blockAddress } from "../../review/address.ts";
import {
  editText,
  reviewEdit,
  type EditReview,
  type PlannedEdit,
  type StateEdit,
} from "../../review/state-edit.ts";
import { FULL_PLAN } from "../../runs/operations.ts";
import { UNCHANGED } from "../../runs/summary.ts";
import { EngineFailure, type RootFolder } from "../../terraform/root-folder.ts";
import { asPriorState, type PriorState } from "../../terraform/state/prior-state.ts";
import { bindingOf, selectObjects } from "../../terraform/state/state-edit.ts";
import type { OpenRoot, RootCode } from "../open-root.ts";
import { wantedOffThread } from "./review-thread.ts";

export type Planned = Awaited<ReturnType<RootFolder["plan"]>> & {
  edit?: { review: EditReview; prior: PriorState; serial: number };
};

/** Stands in for the engine's plan. The folder then shows and bundles the edit as it would a plan. */
export async function planStateEdit(
  { folder, definition }: OpenRoot,
  { root }: RootCode,
  asked: StateEdit,
): Promise<Planned> {
  const state = await folder.state.pull();
  // Policies and steps get the values. An object that its provider cannot read is a reason for the edit.
  await unlessEngineFails(folder.state.learnSchemaSecrets(state));
  const objects = selectObjects(state, asked);
  const guarded = (await folder.preventsDestroy())
    ? objects.map(({ address }) => blockAddress(address))
    : definition.protected;
  // An orphan's code is deleted.
  const mayReturn =
    asked.action === "rm" && !root.lastCommit && objects.some(({ mode }) => mode === "managed");
  const wanted = mayReturn ? await unlessEngineFails(wantedByCode(folder)) : new Set<string>();
  const edit: PlannedEdit = { action: asked.action, objects, state: bindingOf(state), wanted };
  await folder.saveEdit(edit);
  return {
    changed: true,
    text: editText(edit),
    warnings: [],
    warnsOfChecks: false,
    counts: undefined,
    usesMockOutputs: false,
    edit: {
      review: { ...UNCHANGED, ...reviewEdit(edit, guarded) },
      prior: asPriorState(state),
      serial: state.serial,
    },
  };
}

/** Only a plan knows which keys a count or for_each has. It does not refresh: an object that cannot be read is a common reason for the edit. */
async function wantedByCode(folder: RootFolder): Promise<Set<string> | undefined> {
  const { usesMockOutputs } = await folder.plan({ ...FULL_PLAN, skipsRefresh: true });
  return usesMockOutputs ? undefined : wantedOffThread(await folder.saved.showJson());
}

async function unlessEngineFails<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof EngineFailure) return undefined;
    throw error;
  }
}
