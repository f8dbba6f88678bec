// The review of `state rm` and `untaint`, for which the engines make no plan.
import { z } from "zod";
import { hashOf } from "../support/hash.ts";
import { blockAddress } from "./address.ts";
import { actionOf, type Action } from "./changes.ts";
import { listed, type Finding } from "./findings.ts";
import { groupBy } from "./groups.ts";
import type { PlanJson } from "./plan-json.ts";
import type { Review } from "./review.ts";

export const stateEditSchema = z.object({
  action: z.enum(["rm", "untaint"]),
  addresses: z.array(z.string()).min(1),
});
export type StateEdit = z.output<typeof stateEditSchema>;

/** An instance's current object, or one that a replacement left behind. */
export interface StoredObject {
  address: string;
  module?: string;
  mode: string;
  type: string;
  name: string;
  index?: string | number;
  deposed?: string;
  isTainted: boolean;
  attributes: unknown;
}

export interface PlannedEdit {
  action: StateEdit["action"];
  objects: StoredObject[];
  /** The state that it is bound to. */
  state: { lineage: string; serial: number; digest: string };
  /** The addresses in the state that the code still wants. Absent if that could not be found out. */
  wanted?: Set<string>;
}

export interface EditReview extends Review {
  /** What else each change is to an approval rule. */
  countsAs?: Action[];
}

/** The addresses, as the state has them, that this plan would not let go. */
export function wantedBy(plan: PlanJson): Set<string> | undefined {
  if (plan.errored || plan.complete === false || plan.deferred_changes?.length) return undefined;
  const kept = (plan.resource_changes ?? []).filter(
    (resource) => !resource.deposed && !["destroy", "forget"].includes(actionOf(resource) ?? ""),
  );
  return new Set(kept.map(({ address, previous_address }) => previous_address ?? address));
}

/** What differs from the review of no change. `guarded` are the blocks that have `prevent_destroy`. */
export function reviewEdit(edit: PlannedEdit, guarded: string[]): Partial<EditReview> {
  const { objects, state } = edit;
  const removes = edit.action === "rm";
  const action = removes ? "forget" : "untaint";
  const noteOn = ({ deposed }: StoredObject) => deposed && `deposed object ${deposed}`;
  const changes = objects.map((one) => ({ address: one.address, action, note: noteOn(one) }) as const);
  const addresses = [...new Set(objects.map(({ address }) => address))];
  return {
    counts: { add: 0, change: 0, destroy: 0, move: 0, import: 0, forget: 0, [action]: objects.length },
    changes,
    countsAs: removes ? ["destroy"] : [],
    groups: objects.map((one) => ({
      action,
      type: one.type,
      count: 1,
      addresses: [one.address],
      note: noteOn(one),
      attributes: [],
      attributeCount: 0,
    })),
    losses: removes
      ? [{ fate: "forgotten", count: addresses.length, addresses, holdsData: false, forcedBy: [] }]
      : [],
    findings: removes ? findingsOn(edit, new Set(guarded)) : [],
    fingerprint: hashOf([edit.action, changes, state]),
    digests: Object.fromEntries(
      Array.from(
        groupBy(changes, ({ address }) => address),
        ([address, own]) => [address, hashOf(own.map(({ note }) => [action, note])).slice(0, 12)],
      ),
    ),
    blocks: [...new Set(addresses.map(blockAddress))],
  };
}

function findingsOn({ objects, wanted }: PlannedEdit, guarded: Set<string>): Finding[] {
  // A data source is only read again, and nothing takes a deposed object's place.
  const managed = [
    ...new Set(objects.filter(({ mode }) => mode === "managed").map(({ address }) => address)),
  ];
  const finding = (kind: Finding["kind"], addresses: string[], message: (names: string) => string) =>
    addresses.length > 0 ? [{ kind, addresses, message: message(listed(addresses)) }] : [];
  return [
    ...finding(
      "unprotected-destroy",
      managed.filter((address) => guarded.has(blockAddress(address))),
      (names) => `The code protects ${names} with prevent_destroy, and a state edit bypasses that.`,
    ),
    ...(wanted
      ? finding(
          "created-again",
          managed.filter((address) => wanted.has(address)),
          (names) =>
            `The code still has ${names}, so the next plan would create a second object beside each forgotten one. Take it out of the code, or import it, before that plan is applied.`,
        )
      : finding(
          "maybe-created-again",
          managed,
          (names) =>
            `tfchat could not find out whether the code would create ${names} again, because the root could not be planned in full. Check the code before approving.`,
        )),
  ];
}

/** In place of a plan's diff: every object, and none of its values. */
export function editText({ action, objects, state, wanted }: PlannedEdit): string {
  const line = ({ address, deposed, mode }: StoredObject) => {
    if (action === "untaint") return `~ ${address} will no longer be tainted`;
    if (deposed) return `- ${address} (deposed object ${deposed}) will be forgotten`;
    const again = mode === "managed" && wanted?.has(address) ? ", and the code would create it again" : "";
    return `- ${address} will be forgotten${again}`;
  };
  const heading = `This edits the state with lineage ${state.lineage} and serial ${state.serial}. No real object is changed.`;
  return [heading, "", ...objects.map(line)].join("\n");
}

/** For policies and steps. A removal reads as a delete, so that what guards against destroys guards against it. */
export function editAsPlanJson({ action, objects }: PlannedEdit): unknown {
  return {
    format_version: "1.2",
    tfchat_state_edit: action,
    resource_changes: objects.map(({ address, module, mode, type, name, index, deposed, attributes }) => ({
      address,
      module_address: module,
      mode,
      type,
      name,
      index,
      deposed,
      change:
        action === "rm"
          ? { actions: ["delete"], before: attributes, after: null }
          : { actions: ["update"], before: attributes, after: attributes },
    })),
  };
}
