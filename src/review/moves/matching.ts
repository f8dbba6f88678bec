import { append, groupBy } from "../groups.ts";
import { type Containers, settleSiblings } from "./containers.ts";
import { link, type Source, type Target } from "./instances.ts";
import { type Likeness, likeness } from "./likeness.ts";
import { SourceIndex } from "./source-index.ts";

/** Targets that the plan does not tell apart, and the sources that they resemble most. */
export interface Resemblance {
  targets: Target[];
  sources: Source[];
  likeness: Likeness | undefined;
}

const BEST_FIRST: Likeness[] = ["same", "edited", "alike", "labelled"];

/** Keeps the work linear. A target that has more sources than this to choose from gets no move. */
const COMPARISONS_PER_TARGET = 128;
const MOST_PASSES = 5;

/** Links each source to the one target that is certainly the same object, and returns what stays in doubt. */
export function matchInstances(sources: Source[], targets: Target[], containers: Containers): Resemblance[] {
  const byType = groupBy(sources, ({ resource }) => resource.type);
  const indexes = new Map(Array.from(byType, ([type, ofType]) => [type, new SourceIndex(ofType)]));
  const generations = generationsOf(targets);
  const pass = (accepted: Likeness[]) =>
    generations.flatMap((generation) => {
      const twins = groupBy(
        generation.filter((target) => !target.source),
        appearance,
      );
      const resemblances = [...twins.values()].map((group) => compare(group, indexes));
      linkUnrivalled(resemblances, accepted);
      return resemblances;
    });

  // An exact match anywhere in the plan goes before an edited one.
  pass(["same"]);
  let doubts = pass(["same", "edited"]);
  for (let count = 0; count < MOST_PASSES && settleSiblings(containers); count++) {
    doubts = pass(["same", "edited"]);
  }
  return doubts
    .map((doubt) => ({ ...doubt, sources: doubt.sources.filter((source) => !source.target) }))
    .filter((doubt) => doubt.sources.length > 0 && !doubt.targets.some((target) => target.source));
}

/** Parents before their children. */
function generationsOf(targets: Target[]): Target[][] {
  const children = new Map<Target, Target[]>();
  const waiting = new Map<Target, number>();
  for (const target of targets) {
    const parents = new Set(target.awaited.flatMap((awaited) => awaited.parents.map(({ parent }) => parent)));
    for (const parent of parents) append(children, parent, target);
    waiting.set(target, parents.size);
  }
  const generations = [targets.filter((target) => waiting.get(target) === 0)];
  for (const generation of generations) {
    const next = generation
      .flatMap((parent) => children.get(parent) ?? [])
      .filter((target) => waiting.set(target, (waiting.get(target) ?? 0) - 1).get(target) === 0);
    if (next.length > 0) generations.push(next);
  }
  return generations;
}

function appearance({ resource, awaited, providerRegion }: Target): string {
  const { type, provider_name, change } = resource;
  const reads = awaited.map(({ attribute, parents }) => [attribute, parents.map(({ address }) => address)]);
  return JSON.stringify([type, provider_name, providerRegion, change.after, change.after_unknown, reads]);
}

function compare(targets: Target[], indexes: Map<string, SourceIndex>): Resemblance {
  const target = targets[0]!;
  const budget = COMPARISONS_PER_TARGET * targets.length;
  const lists = indexes.get(target.resource.type)?.candidates(target, budget) ?? [];
  const affordable = lists.filter((list) => list.length <= budget);
  const free = [...new Set(affordable.flat())].filter((source) => !source.target);
  const found = groupBy(free, (source) => likeness(source, target));
  const best = BEST_FIRST.find((level) => found.has(level));
  for (const twin of targets) twin.isNew = !best && affordable.length === lists.length;
  return { targets, sources: (best && found.get(best)) ?? [], likeness: best };
}

function linkUnrivalled(resemblances: Resemblance[], accepted: Likeness[]): void {
  const claims = new Map<Source, Resemblance[]>();
  for (const level of accepted) {
    const atLevel = resemblances.filter((resemblance) => resemblance.likeness === level);
    for (const claim of atLevel) for (const source of claim.sources) append(claims, source, claim);
    for (const { sources, targets } of atLevel) {
      const [source, target] = [sources[0]!, targets[0]!];
      if (sources.length === 1 && targets.length === 1 && claims.get(source)?.length === 1)
        link(source, target);
    }
  }
}
