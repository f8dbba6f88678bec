import type { Tree } from "../../git/tree.ts";
import { stepsOf } from "../../review/address.ts";
import type { Change } from "../../review/changes.ts";
import { type Move, shortened } from "../../review/findings.ts";
import { groupBy } from "../../review/groups.ts";
import { type Family, familyOf } from "../../review/shifts/counted-blocks.ts";
import { type Conversion, withForEach, withoutBystanders } from "../../review/shifts/for-each.ts";
import { keyFor, movesOf, sharedMoves } from "../../review/shifts/list-moves.ts";
import { type PlannedList, probeBlock } from "../../review/shifts/lists.ts";
import { secretTest, type SecretTest } from "../../review/secrets.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { Refusal } from "../../support/errors.ts";
import { listsOffThread } from "../plan/review-thread.ts";
import { trialCommit } from "./edits.ts";
import { moduleSourceOf, type ModuleSource } from "./module-source.ts";
import { WHOLE_PLAN, type TrialPlans } from "./trial-plans.ts";

/** A root that the edits reach, as it plans without them. */
interface Reached {
  root: RootName;
  lists: PlannedList[];
  changes: Change[];
  secrets: string[];
}

export interface ListFix {
  /** The edited source, without the moved blocks. */
  files: Record<string, string>;
  unaligned: Record<string, string>;
  /** By the folder of the root that needs them. */
  moves: Map<string, Move[]>;
  reached: Reached[];
  /** What people must edit themselves, and the shifted blocks that are left as they are for that. */
  obstacles: string[];
  left: string[];
}

/** One list with the blocks that go over it. */
interface Candidate {
  probe: string;
  module: ModuleSource;
  family: Family;
  bystanders: string[];
  /** Its shifted blocks, as the findings name them. */
  blocks: string[];
  /** The files that change. */
  paths: string[];
  positions: { index: number; text: string }[];
}

/** The change from `count` to `for_each` for these shifted blocks, for every root that has their code. */
export async function fixLists(trials: TrialPlans, branch: Tree, blocks: string[]): Promise<ListFix> {
  const fix: ListFix = { files: {}, unaligned: {}, moves: new Map(), reached: [], obstacles: [], left: [] };
  const leave = (some: string[], ...reasons: string[]) => {
    fix.left.push(...some);
    fix.obstacles = [...new Set([...fix.obstacles, ...reasons])];
  };
  const candidates = await candidatesFor(trials, branch, blocks, leave);
  if (candidates.length === 0) return fix;

  const reached = await probe(trials, candidates);
  const isSecret = secretTest([...trials.redactor.secrets]);
  const ready = candidates.flatMap((candidate) => {
    const made = conversionOf(candidate, reached, isSecret);
    if (typeof made !== "string") return { ...candidate, ...made };
    leave(candidate.blocks, made);
    return [];
  });
  for (const [module, ofModule] of groupBy(ready, (candidate) => candidate.module)) {
    const { files, unaligned } = withForEach(module.files, ofModule);
    Object.assign(fix.files, files);
    Object.assign(fix.unaligned, unaligned);
  }
  for (const [dir, moves] of ready.flatMap((candidate) => [...candidate.moves]))
    fix.moves.set(dir, [...(fix.moves.get(dir) ?? []), ...moves]);
  const probes = new Set(ready.map((candidate) => candidate.probe));
  if (ready.length > 0)
    fix.reached = reached.map((it) => ({ ...it, lists: it.lists.filter((list) => probes.has(list.probe)) }));
  return fix;
}

/** What the source alone allows. */
async function candidatesFor(
  trials: TrialPlans,
  branch: Tree,
  blocks: string[],
  leave: (blocks: string[], ...reasons: string[]) => void,
): Promise<Candidate[]> {
  const layout = await trials.layout();
  // A module that is called twice is edited once.
  const modules = new Map<string, ModuleSource>();
  const candidates: Candidate[] = [];
  // Within a shifted module call, each position holds another module, so its inner lists only seem to shift.
  for (const block of blocks.filter((inner) => !blocks.some((outer) => inner.startsWith(`${outer}.`)))) {
    try {
      const found = await moduleSourceOf(branch, layout, trials.code.root, block);
      const paths = found.files.map(({ path }) => path).join("\0");
      const module = modules.get(paths) ?? found;
      modules.set(paths, module);
      const address = stepsOf(block).at(-1)?.name ?? "";
      const known = candidates.find((it) => it.module === module && it.family.members.has(address));
      if (known) {
        known.blocks.push(block);
        continue;
      }
      refuseFixedFiles(module, [address]);
      const whole = familyOf(module.files, address);
      if (typeof whole === "string") throw new Refusal(whole);
      const family = withoutBystanders(module.files, whole, address);
      refuseFixedFiles(module, [...family.members.keys()]);
      const { files, obstacles, positions } = withForEach(module.files, [{ family, key: "string" }]);
      const probe = `tfchat_list_${candidates.length}`;
      const bystanders = [...whole.members.keys()].filter((member) => !family.members.has(member));
      if (obstacles.length > 0) leave([block], ...obstacles.map(({ text }) => text));
      else
        candidates.push({
          probe,
          module,
          family,
          bystanders,
          blocks: [block],
          paths: Object.keys(files),
          positions,
        });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      leave([block], error.message);
    }
  }
  return candidates;
}

function refuseFixedFiles({ fixed }: ModuleSource, addresses: string[]): void {
  for (const [path, text] of fixed) {
    const named = addresses.find(
      (address) => text.includes(address) || text.includes(`"${address.split(".").at(-1)}"`),
    );
    if (named)
      throw new Refusal(
        `${path} names ${named}, and tfchat edits only .tf files in UTF-8, outside submodules and LFS.`,
      );
  }
}

/** Plans each root as it is, to learn what its lists hold and where their items were. */
async function probe(trials: TrialPlans, candidates: Candidate[]): Promise<Reached[]> {
  const files: Record<string, string> = {};
  for (const { probe: name, family } of candidates) {
    const { path, text } = [...family.members.values()][0]!.block.file;
    files[path] = (files[path] ?? text) + probeBlock(name, family);
  }
  const others = await trials.otherUsersOf(candidates.flatMap(({ paths }) => paths));
  const head = await trialCommit(trials.mirror, { parent: trials.code.head, files });
  const probes = candidates.map(({ probe: name, family, bystanders }) => ({
    name,
    members: [...family.members.keys()],
    bystanders,
  }));
  const reached: Reached[] = [];
  for (const root of [trials.code.root, ...others]) {
    const found = await trials.plan(root, head, WHOLE_PLAN, (path) => listsOffThread(path, probes));
    trials.redactor.add(found.secrets);
    reached.push({ root, ...found });
  }
  return reached;
}

/** What the lists' values allow. */
function conversionOf(
  { probe: name, family, blocks, positions }: Candidate,
  reached: Reached[],
  isSecret: SecretTest,
): (Conversion & { moves: Map<string, Move[]> }) | string {
  const listsIn = ({ lists }: Reached) => lists.filter((list) => list.probe === name);
  const all = reached.flatMap(listsIn);
  const subject = `The list of ${shortened(blocks[0] ?? "")}`;
  const keyed = keyFor(all, isSecret.value);
  if (typeof keyed === "string") {
    const culprit = reached.find((it) => keyFor(listsIn(it), isSecret.value) === keyed);
    return `${subject}${culprit && reached.length > 1 ? ` in ${rootLabel(culprit.root)}` : ""} ${keyed}`;
  }
  const changed = positions.find(({ index }) =>
    all.some(
      (list) =>
        list.isShifted &&
        list.instances.some((it) => it.index === index) &&
        list.positions.get(index) !== index,
    ),
  );
  if (changed) return changed.text;

  const moves = new Map<string, Move[]>();
  for (const [dir, workspaces] of groupBy(reached, ({ root }) => root.dir)) {
    const shared = sharedMoves(
      workspaces.flatMap(listsIn).flatMap((list) => movesOf(list, keyed.key, isSecret.value)),
    );
    if (!shared)
      return `${subject} differs between the workspaces of ${dir}, so no moved blocks fit them all. Change it to for_each, and use state mv in each workspace.`;
    if (shared.some(({ from }) => isSecret.address(from)))
      return `${subject} is in a module whose instance key holds a secret, which a moved block would put into the code. Change it to for_each, and use state mv.`;
    moves.set(dir, shared);
  }
  return { family, key: keyed.key, moves };
}
