import type { Configuration } from "../configuration.ts";
import { type Finding, listed, type Move } from "../findings.ts";
import { append } from "../groups.ts";
import { movedBlocks } from "../moved-blocks.ts";
import type { ResourceChange } from "../plan-json.ts";
import type { SecretTest } from "../secrets.ts";
import { type CarryingMove, Containers, fewestMoves } from "./containers.ts";
import { type Source, sourcesAndTargets } from "./instances.ts";
import { likelyPairs } from "./likely-pairs.ts";
import { matchInstances, type Resemblance } from "./matching.ts";

const MOST_AMBIGUITIES = 20;

/** Finds objects that are destroyed at one address and created at another. `explained` ones have another cause. */
export function findMoves(
  resources: ResourceChange[],
  configuration: Configuration,
  explained: Set<string>,
  isSecret: SecretTest,
): { moves: Move[]; findings: Finding[] } {
  const { sources, targets } = sourcesAndTargets(resources, configuration, explained);
  if (targets.length === 0) return { moves: [], findings: [] };

  const containers = new Containers(resources, sources, targets, configuration);
  const groups = connected(matchInstances(sources, targets, containers));
  const carried = fewestMoves(sources, containers);
  // A block with a masked key would move nothing, and one with the real key would put a secret into the code.
  const isWithheld = ({ from, to }: Move) => isSecret.address(from) || isSecret.address(to);
  const [printable, withheld] = [carried.filter((move) => !isWithheld(move)), carried.filter(isWithheld)];
  const overflow = groups.splice(MOST_AMBIGUITIES - 1).flat();
  const ambiguous = [...groups, overflow]
    .filter((group) => group.length > 0)
    .map((group) => ambiguousMove(group, isWithheld));
  return {
    moves: printable.map(({ from, to }) => ({ from, to })),
    findings: [
      ...(printable.length > 0 ? [withBlocks(printable)] : []),
      ...(withheld.length > 0 ? [withoutBlocks(withheld)] : []),
      ...ambiguous,
    ],
  };
}

function withBlocks(moves: CarryingMove[]): Finding {
  const blocks = moves.length === 1 ? "this moved block" : `these ${moves.length} moved blocks`;
  return { ...missingMove(moves, `Add ${blocks} to the root module instead.`), fix: movedBlocks(moves) };
}

function withoutBlocks(moves: CarryingMove[]): Finding {
  return missingMove(
    moves,
    "An instance key holds a secret, which a moved block would put into the code. Move each with state mv, and prefer keys that are not sensitive.",
  );
}

function missingMove(moves: CarryingMove[], remedy: string): Finding {
  const pairs = moves.flatMap((move) => move.pairs);
  const objects = pairs.length === 1 ? "1 object" : `${pairs.length} objects`;
  return {
    kind: "missing-move",
    addresses: pairs.flat(),
    message: `The plan destroys ${objects} and creates the same again under a new address: ${listed(moves.map(({ from, to }) => `${from} → ${to}`))}. ${remedy}`,
  };
}

function ambiguousMove(group: Resemblance[], isWithheld: (move: Move) => boolean): Finding {
  const from = [...new Set(group.flatMap(({ sources }) => sources.map(({ resource }) => resource.address)))];
  const to = group.flatMap(({ targets }) => targets.map(({ resource }) => resource.address));
  const likely = likelyPairs(group);
  if (likely && !likely.some(isWithheld)) {
    return {
      kind: "ambiguous-move",
      addresses: [...from, ...to],
      message: `${listed(from)} (destroyed) may be ${listed(to)} (created). The likely pairing goes by their names and keys, and is unproven: ${listed(likely.map((move) => `${move.from} → ${move.to}`))}. Check each pair before you add its moved block.`,
      fix: `# Likely, but unproven: the plan cannot tell these objects apart. Check each pair.\n${movedBlocks(likely)}`,
    };
  }
  const doubt =
    from.length === 1 && to.length === 1
      ? "the plan does not prove that they are one object. If they are, add a moved block."
      : "the plan does not tell which is which. Add a moved block for each pair that is one object.";
  return {
    kind: "ambiguous-move",
    addresses: [...from, ...to],
    message: `${listed(from)} (destroyed) may be ${listed(to)} (created), but ${doubt}`,
  };
}

/** Joins the resemblances that share a source. */
function connected(doubts: Resemblance[]): Resemblance[][] {
  const bySource = new Map<Source, Resemblance[]>();
  for (const doubt of doubts) for (const source of doubt.sources) append(bySource, source, doubt);
  const left = new Set(doubts);
  const groups: Resemblance[][] = [];
  for (const first of left) {
    const group = new Set([first]);
    for (const doubt of group) {
      left.delete(doubt);
      for (const source of doubt.sources) {
        for (const other of bySource.get(source) ?? []) group.add(other);
        bySource.delete(source);
      }
    }
    groups.push([...group]);
  }
  return groups;
}
