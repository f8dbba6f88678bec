import { z } from "zod";
import type { PlanJson, ResourceChange, ValueChange } from "./plan-json.ts";

export const actionSchema = z.enum([
  "create",
  "update",
  "replace",
  "destroy",
  "move",
  "import",
  "forget",
  "refresh",
  "untaint",
  "unknown",
]);
export type Action = z.output<typeof actionSchema>;

export const changeSchema = z.object({
  address: z.string(),
  action: actionSchema,
  /** The address that it moves from. */
  from: z.string().optional(),
  note: z.string().optional(),
});
export type Change = z.output<typeof changeSchema>;

export const outputChangeSchema = z.object({
  name: z.string(),
  action: z.enum(["create", "update", "destroy"]),
});
export type OutputChange = z.output<typeof outputChangeSchema>;

/** A replacement is one add and one destroy. A move or import with an edit is also one change. */
export const countsSchema = z.object({
  add: z.number(),
  change: z.number(),
  destroy: z.number(),
  move: z.number(),
  import: z.number(),
  forget: z.number(),
  /** Objects whose values a refresh-only plan writes to the state. */
  refresh: z.number().optional(),
  untaint: z.number().optional(),
});
export type Counts = z.output<typeof countsSchema>;

const ACTIONS = new Map<string, Action>([
  ["create", "create"],
  ["update", "update"],
  ["delete", "destroy"],
  ["forget", "forget"],
  ["refresh", "refresh"],
  ["delete,create", "replace"],
  ["create,delete", "replace"],
  ["forget,create", "replace"],
  ["create,forget", "replace"],
]);

/** The reason why a refresh-only plan forgets an object. */
export const GONE = "forget_because_gone";

/** What happens to data sources and ephemeral resources. Before 0.14 a dropped data source is a "delete". */
const READING = new Set(["no-op", "read", "open", "delete"]);

export function isReading({ mode, change }: ResourceChange): boolean {
  return (mode === "data" || mode === "ephemeral") && change.actions.every((action) => READING.has(action));
}

/** Every resource instance that Terraform manages, changed or not. */
export function managedResources(plan: PlanJson): ResourceChange[] {
  return (plan.resource_changes ?? []).filter((resource) => !isReading(resource));
}

export function movedFrom({ address, previous_address }: ResourceChange): string | undefined {
  return previous_address && previous_address !== address ? previous_address : undefined;
}

/** Undefined when nothing happens to the resource. */
export function actionOf(resource: ResourceChange): Action | undefined {
  const actions = resource.change.actions.join();
  if (actions !== "no-op") return ACTIONS.get(actions) ?? "unknown";
  if (resource.change.importing) return "import";
  return movedFrom(resource) ? "move" : undefined;
}

export function destroys(resource: ResourceChange): boolean {
  return resource.change.actions.includes("delete");
}

export function listChanges(resources: ResourceChange[]): Change[] {
  return resources.flatMap((resource) => {
    const action = actionOf(resource);
    if (!action) return [];
    const from = movedFrom(resource);
    const note = noteOn(resource, action);
    return { address: resource.address, action, ...(from && { from }), ...(note && { note }) };
  });
}

const IMPORTED_FIRST = "imported first";
const FORGETS_OLD = "the old object is forgotten, not destroyed";

/** All that a change does. One that tfchat does not know may do anything. */
export function actionsIn({ action, from, note }: Change): Action[] {
  if (action === "unknown") return actionSchema.options;
  const actions: Action[] = [action];
  if (action === "replace") actions.push("create", note?.includes(FORGETS_OLD) ? "forget" : "destroy");
  if (action === "refresh" || action === "untaint") actions.push("update");
  if (note?.includes(IMPORTED_FIRST)) actions.push("import");
  return from === undefined ? actions : [...actions, "move"];
}

function noteOn({ change, deposed, action_reason }: ResourceChange, action: Action): string | undefined {
  if (action === "unknown") return change.actions.join(", ");
  if (deposed) return `deposed object ${deposed}`;
  const notes = [
    action_reason === GONE && "no longer exists",
    change.importing && action !== "import" && IMPORTED_FIRST,
    action === "replace" && change.actions.includes("forget") && FORGETS_OLD,
  ];
  return notes.filter(Boolean).join("; ") || undefined;
}

export function countChanges(resources: ResourceChange[]): Counts {
  const having = (action: string) => resources.filter(({ change }) => change.actions.includes(action)).length;
  return {
    add: having("create"),
    change: having("update"),
    destroy: having("delete"),
    move: resources.filter((resource) => movedFrom(resource) && !resource.deposed).length,
    import: resources.filter(({ change }) => change.importing).length,
    forget: having("forget"),
    ...(having("refresh") > 0 && { refresh: having("refresh") }),
  };
}

export function changedOutputs(plan: PlanJson): [name: string, change: ValueChange][] {
  return Object.entries(plan.output_changes ?? {}).filter(([, { actions }]) => actions.join() !== "no-op");
}

/** Whether all that the plan does is read data sources, as it does for one in a `check` block every time. */
export function onlyReads(plan: PlanJson): boolean {
  return (
    (plan.resource_changes ?? []).some(
      (resource) => isReading(resource) && resource.change.actions.includes("read"),
    ) &&
    managedResources(plan).every((resource) => !actionOf(resource)) &&
    changedOutputs(plan).length === 0 &&
    !plan.action_invocations?.length &&
    !plan.deferred_changes?.length &&
    !plan.errored
  );
}

export function listOutputs(plan: PlanJson): OutputChange[] {
  return changedOutputs(plan).map(([name, { actions }]) => {
    const action = ACTIONS.get(actions.join());
    return { name, action: action === "create" || action === "destroy" ? action : "update" };
  });
}

/** Changes whose action is newer than this code, outputs' included. */
export function unknownActions(plan: PlanJson): { address: string; actions: string[] }[] {
  return [
    ...managedResources(plan).map(({ address, change }) => ({ address, actions: change.actions })),
    ...changedOutputs(plan).map(([name, { actions }]) => ({ address: `output.${name}`, actions })),
  ].filter(({ actions }) => actions.join() !== "no-op" && !ACTIONS.has(actions.join()));
}
