import { realObject, type RealObject } from "../objects.ts";
import type { PlanJson } from "../plan-json.ts";
import { secretsOf } from "../secrets.ts";
import { child, differingPaths, hasMark } from "../values.ts";

export interface PlannedImport {
  object: RealObject | undefined;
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
  const resource = plan.resource_changes?.find((it) => it.address === address && it.change.importing);
  if (!resource) return undefined;
  const { actions, before, after, after_unknown, before_sensitive } = resource.change;
  const paths = actions.includes("no-op") ? [] : differingPaths(before, after, after_unknown);
  const forcing = resource.change.replace_paths ?? [];
  const changed = [...new Set([...paths, ...forcing].map(([name]) => String(name)))];
  return {
    object: realObject(address, resource.type, before)[0],
    isReplaced: actions.includes("delete"),
    changed,
    sensitive: changed.filter((name) => hasMark(child(before_sensitive, name))),
    secrets: secretsOf(plan),
  };
}
