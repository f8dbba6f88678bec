import { blockAddress, type Step } from "../address.ts";
import type { Move } from "../findings.ts";
import { groupBy } from "../groups.ts";
import type { Source } from "./instances.ts";
import { isValidBlock } from "./likeness.ts";
import type { Resemblance } from "./matching.ts";

const keysIn = (steps: Step[]) => steps.map(({ key }) => key).join("");

/** What an instance keeps when its module is renamed, and what it keeps when its own block is. */
const KEPT: ((steps: Step[]) => string)[] = [(steps) => `${steps.at(-1)?.name} ${keysIn(steps)}`, keysIn];

/** Where look-alikes pair up one to one, block with block and key with key. That is a guess, and no proof. */
export function likelyPairs(group: Resemblance[]): Move[] | undefined {
  const sources = [...new Set(group.flatMap((resemblance) => resemblance.sources))];
  const targets = group.flatMap((resemblance) => {
    const alike = new Set<Source>(resemblance.likeness === "labelled" ? [] : resemblance.sources);
    return resemblance.targets.map((target) => ({ target, alike }));
  });
  // Two lone look-alikes have no name or key in common to go by.
  const isLone = sources.length === 1 && keysIn(sources[0]?.steps ?? []) === "";
  if (isLone || sources.length !== targets.length) return undefined;
  for (const kept of KEPT) {
    const byKept = groupBy(sources, ({ steps }) => kept(steps));
    const moves = targets.flatMap(({ target, alike }) => {
      const [source, rival] = byKept.get(kept(target.steps)) ?? [];
      const fits = source && !rival && alike.has(source) && isValidBlock(source, target);
      return fits ? { from: source.resource.address, to: target.resource.address } : [];
    });
    const distinct = (of: (move: Move) => string) => new Set(moves.map(of)).size;
    const blockPairs = distinct(({ from, to }) => `${blockAddress(from)} ${blockAddress(to)}`);
    const isOneToOne =
      distinct(({ from }) => from) === sources.length &&
      distinct(({ from }) => blockAddress(from)) === blockPairs &&
      distinct(({ to }) => blockAddress(to)) === blockPairs;
    if (isOneToOne) return moves;
  }
  return undefined;
}
