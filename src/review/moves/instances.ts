import { type Step, stepsOf, withoutLastKey } from "../address.ts";
import { actionOf } from "../changes.ts";
import type { Configuration, Reference } from "../configuration.ts";
import type { ResourceChange } from "../plan-json.ts";
import { child, hasMark, isObject, keysOf } from "../values.ts";

interface Instance {
  resource: ResourceChange;
  steps: Step[];
  /** Its address has no key, but also stands for instances that have one. */
  namesOthers: boolean;
}

/** An object that the plan destroys, and that may live on under another address. */
export interface Source extends Instance {
  target?: Target;
}

/** An object that the plan creates, and that may exist already. */
export interface Target extends Instance {
  awaited: Awaited[];
  providerRegion: string | undefined;
  source?: Source;
  /** It resembles nothing that is destroyed. */
  isNew?: boolean;
}

/** An argument that the code sets but the plan cannot know yet, with the created resources that it reads. */
export interface Awaited {
  attribute: string;
  parents: (Reference & { parent: Target })[];
}

export function sourcesAndTargets(
  resources: ResourceChange[],
  configuration: Configuration,
  excluded: Set<string>,
) {
  const keyedBlocks = new Set(
    resources.filter(({ address }) => address.endsWith("]")).map(({ address }) => withoutLastKey(address)),
  );
  const planned = (action: string) =>
    resources
      .filter(
        (resource) => actionOf(resource) === action && !resource.deposed && !excluded.has(resource.address),
      )
      .map((resource) => ({
        resource,
        steps: stepsOf(resource.address),
        namesOthers: keyedBlocks.has(resource.address),
      }));
  const sources: Source[] = planned("destroy");
  if (sources.length === 0) return { sources, targets: [] };

  const targets: Target[] = planned("create").map((instance) => ({
    ...instance,
    awaited: [],
    providerRegion: configuration.providerRegion(instance.steps),
  }));
  const byAddress = new Map(targets.map((target) => [target.resource.address, target]));
  for (const target of targets) {
    for (const [attribute, expression] of Object.entries(
      configuration.resource(target.steps)?.expressions ?? {},
    )) {
      const unknown = unknownExpressions(expression, child(target.resource.change.after_unknown, attribute));
      if (unknown.length === 0) continue;
      const parents = unknown
        .flatMap((part) => configuration.references(target.steps, part))
        .flatMap((reference) => {
          const parent = byAddress.get(reference.address);
          return parent ? { ...reference, parent } : [];
        });
      target.awaited.push({ attribute, parents });
    }
  }
  return { sources, targets };
}

/** The parts of an argument or nested block whose value is unknown. A block's computed attributes have none. */
function unknownExpressions(expression: unknown, unknown: unknown): unknown[] {
  if (!hasMark(unknown) || expression === undefined || child(expression, "constant_value") !== undefined)
    return [];
  if (isObject(expression) && keysOf(expression).every((key) => key === "references")) return [expression];
  if (unknown === true)
    return keysOf(expression).flatMap((key) => unknownExpressions(child(expression, key), true));
  if (Array.isArray(expression) && Array.isArray(unknown)) {
    // Blocks that form a set are planned in another order than they were written in.
    return expression.flatMap((block) => [
      ...new Set(unknown.flatMap((marks) => unknownExpressions(block, marks))),
    ]);
  }
  return keysOf(expression).flatMap((key) => unknownExpressions(child(expression, key), child(unknown, key)));
}

export function link(source: Source, target: Target): void {
  source.target = target;
  target.source = source;
}
