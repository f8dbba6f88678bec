import { isDeepStrictEqual } from "node:util";
import { GONE } from "./changes.ts";
import { fingerprintOf } from "./fingerprint.ts";
import type { PlanJson, ResourceChange } from "./plan-json.ts";
import { isObject } from "./values.ts";

/**
 * A refresh-only plan has no `resource_changes`: what its apply writes to the state is its drift. This gives the
 * plan that drift as its changes. The fingerprint also covers what is not worth showing.
 */
export function asRefresh(plan: PlanJson): { plan: PlanJson; fingerprint: string } {
  const drift = plan.resource_drift ?? [];
  const withChanges = (resources: ResourceChange[]) => ({
    ...plan,
    resource_changes: [...(plan.resource_changes ?? []), ...resources.map(asStateChange)],
  });
  return {
    plan: withChanges(
      drift.map((resource) => (isNoise(resource) ? withAction(resource, "no-op") : resource)),
    ),
    fingerprint: fingerprintOf(withChanges(drift)).fingerprint,
  };
}

function asStateChange(resource: ResourceChange): ResourceChange {
  const actions = resource.change.actions.join();
  if (actions === "delete") return { ...withAction(resource, "forget"), action_reason: GONE };
  return actions === "update" ? withAction(resource, "refresh") : resource;
}

function withAction(resource: ResourceChange, action: string): ResourceChange {
  return { ...resource, change: { ...resource.change, actions: [action] } };
}

/** Straight after an apply, providers read `{}`, `[]` or "" where they stored null. */
function isNoise({ change: { actions, before, after } }: ResourceChange): boolean {
  return actions.join() === "update" && isDeepStrictEqual(withoutEmpty(before), withoutEmpty(after));
}

/** An empty text in a map is a value, as a tag without one is. So only blocks lose theirs. */
function withoutEmpty(value: unknown, isBlock = true): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutEmpty(item));
  if (!isObject(value) || !isBlock) return value;
  const isEmpty = (item: unknown) =>
    item === null ||
    item === "" ||
    ((Array.isArray(item) || isObject(item)) && Object.keys(item).length === 0);
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, item]) =>
      isEmpty(item) ? [] : [[name, withoutEmpty(item, false)]],
    ),
  );
}
