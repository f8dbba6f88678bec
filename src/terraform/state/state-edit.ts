// `state rm` and `untaint` as changes to a state's JSON. The engines' own commands edit whichever state they find,
// and leave a plain backup. `state push` compares lineage and serial under the state's lock, and leaves none.
import { z } from "zod";
import { stepsOf } from "../../review/address.ts";
import { listed } from "../../review/findings.ts";
import type { PlannedEdit, StateEdit, StoredObject } from "../../review/state-edit.ts";
import { entriesAt } from "../../review/state-listing.ts";
import { contains } from "../../review/unmatched.ts";
import { Refusal } from "../../support/errors.ts";
import { hashOf } from "../../support/hash.ts";
import { stringifyJson } from "../../support/json.ts";
import { didYouMean } from "../../support/nearest.ts";
import { keyText, type StateDocument, type StateFile } from "./state-file.ts";

type Resource = NonNullable<StateDocument["resources"]>[number];
type Instance = NonNullable<Resource["instances"]>[number];

/** What a state edit has in place of a saved plan. */
export const savedEditSchema = z.object({
  action: z.enum(["rm", "untaint"]),
  instances: z.array(z.string()),
  state: z.object({ lineage: z.string(), serial: z.number(), digest: z.string() }),
});
export type SavedEdit = z.output<typeof savedEditSchema>;

export class StateChanged extends Refusal {
  override name = "StateChanged";
}

function objectOf({ module, mode, type, name }: Resource, instance: Instance): StoredObject {
  const { index_key: index, deposed, status, attributes } = instance;
  const address = [module, mode === "data" && mode, type, name].filter(Boolean).join(".") + keyText(index);
  return { address, module, mode, type, name, index, deposed, isTainted: status === "tainted", attributes };
}

export function objectsIn({ document }: Pick<StateFile, "document">): StoredObject[] {
  return (document?.resources ?? []).flatMap((resource) =>
    (resource.instances ?? []).map((instance) => objectOf(resource, instance)),
  );
}

/** Whatever their order, which an engine may change when it writes a state. */
export function digestOf(state: Pick<StateFile, "document">): string {
  const objects = objectsIn(state).map(hashOf).toSorted();
  return hashOf([objects, state.document?.outputs ?? {}]);
}

/** Unlike the engines, this refuses an address that matches nothing even beside one that matches. */
export function selectObjects(state: StateFile, { action, addresses }: StateEdit): StoredObject[] {
  const all = objectsIn(state);
  if (all.length === 0) throw new Refusal("The root's state is empty, so there is nothing to edit.");
  const matches = addresses.map((asked) => ({ asked, found: entriesAt(all, asked) }));
  const unmatched = matches.filter(({ found }) => found.length === 0).map(({ asked }) => asked);
  const [first] = unmatched;
  if (first !== undefined) {
    const known = all.map(({ address }) => address);
    throw new Refusal(`The state has nothing at ${listed(unmatched)}.${didYouMean(first, known)}`);
  }
  if (action === "untaint") return matches.map(({ asked, found }) => taintedAt(found, asked));
  return entriesAt([...new Set(matches.flatMap(({ found }) => found))], undefined);
}

function taintedAt(found: StoredObject[], asked: string): StoredObject {
  const current = found.filter(({ deposed }) => !deposed);
  const isAsked = ({ address }: StoredObject) => contains(stepsOf(address), stepsOf(asked));
  const own = current.find(isAsked);
  if (own?.isTainted) return own;
  if (own) throw new Refusal(`${asked} is not tainted, so there is nothing to do.`);
  if (found.some(isAsked)) throw new Refusal(`${asked} has only deposed objects, which cannot be untainted.`);
  const tainted = current.filter(({ isTainted }) => isTainted).map(({ address }) => address);
  throw new Refusal(
    tainted.length > 0
      ? `untaint takes one instance, with its key. Tainted there: ${listed(tainted)}.`
      : `No instance of ${asked} is tainted, so there is nothing to do.`,
  );
}

export function bindingOf(state: StateFile): PlannedEdit["state"] {
  return { lineage: state.lineage ?? "", serial: state.serial, digest: digestOf(state) };
}

export function savedEdit({ action, objects, state }: PlannedEdit): SavedEdit {
  return { action, instances: [...new Set(objects.map(({ address }) => address))], state };
}

/** The next state. Throws unless `state` is the one that the edit was reviewed on. */
export function editedState(state: StateFile, edit: SavedEdit): StateDocument {
  const { document } = state;
  if (!document || hashOf(bindingOf(state)) !== hashOf(edit.state))
    throw new StateChanged("The state has changed since the edit was reviewed.");
  const addresses = new Set(edit.instances);
  const resources = (document.resources ?? []).flatMap((resource) => {
    const instances = (resource.instances ?? []).flatMap((instance) => {
      if (!addresses.has(objectOf(resource, instance).address)) return [instance];
      if (edit.action === "rm") return [];
      return [instance.deposed ? instance : { ...instance, status: undefined }];
    });
    return instances.length === 0 && resource.instances?.length ? [] : [{ ...resource, instances }];
  });
  return { ...document, serial: document.serial + 1, resources };
}

export function stateText(document: StateDocument | undefined): string {
  return `${stringifyJson(document, 2)}\n`;
}
