import { isSameObject, realObject, type RealObject } from "../objects.ts";
import type { PlanJson } from "../plan-json.ts";
import { secretsOf } from "../secrets.ts";
import { child, differingPaths, hasMark } from "../values.ts";

export interface PlannedImport {
  object: RealObject | undefined;
  /** The same object, where the plan imports it to another address too. */
  twin: RealObject | undefined;
  isReplaced: boolean;
  /** The arguments that the apply would change in the real object. */
  changed: string[];
  /** Those of them with a sensitive value. */
  sensitive: string[];
  /** Of the whole plan. */
  secrets: string[];
}

/** Undefined if the plan imports nothing to that address. */
export function plannedImport(plan: PlanJson, address: string): PlannedImport | undefined {
  const imports = plan.resource_changes?.filter((it) => it.change.importing) ?? [];
  const resource = imports.find((it) => it.address === address);
  if (!resource) return undefined;
  const { actions, before, after, after_unknown, before_sensitive } = resource.change;
  const paths = actions.includes("no-op") ? [] : differingPaths(before, after, after_unknown);
  const forcing = resource.change.replace_paths ?? [];
  const changed = [...new Set([...paths, ...forcing].map(([name]) => String(name)))];
  const [object] = realObject(address, resource.type, before);
  const others = imports
    .filter((it) => it !== resource)
    .flatMap((it) => realObject(it.address, it.type, it.change.before));
  return {
    object,
    twin: object && others.find((other) => isSameObject(other, object)),
    isReplaced: actions.includes("delete"),
    changed,
    sensitive: changed.filter((name) => hasMark(child(before_sensitive, name))),
    secrets: secretsOf(plan),
  };
}
