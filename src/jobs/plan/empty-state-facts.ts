import { posix } from "node:path";
import { rootsAt } from "../../config/rules.ts";
import { rootIn, type Layout, type RootDefinition } from "../../discovery/layout.ts";
import { statesLeftBy } from "../../discovery/selection.ts";
import type { ReviewFacts } from "../../review/findings.ts";
import type { RootRecord } from "../../runs/root-record.ts";
import { isLost, type Sighting } from "../../runs/state-identity.ts";
import type { StateRecord } from "../../runs/state.ts";
import { findState, findStates, recordsOf, statesOfLineage } from "../../store/states.ts";
import type { OpenRoot, RootCode } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { backendOf } from "./address-facts.ts";
import { appliedLayout } from "./applied-layout.ts";

type Needs = Pick<WorkerServices, "store" | "repositories">;

/** The signs that a root with an empty state has its real one elsewhere. */
export async function emptyStateFacts(
  worker: Needs,
  code: RootCode,
  open: OpenRoot,
  state: StateRecord,
  seen: Sighting,
): Promise<ReviewFacts["emptyState"]> {
  const { repo, root, base } = code;
  const { layout, definition, init } = open;
  const listed = rootsAt(repo, root.dir).map(({ workspace }) => workspace);
  const records = await recordsOf(worker.store, repo.id);
  // A workspace that the rules no longer list may be this one under its old name.
  const own = records.filter(
    ({ dir, workspace }) => dir === root.dir && (workspace === root.workspace || !listed.includes(workspace)),
  );
  const [elsewhere] = await findStates(
    worker.store,
    own.flatMap(({ resourcesAt = state.key }) => (resourcesAt === state.key ? [] : [resourcesAt])),
  );
  const before = await worker.repositories.layout(repo, base);
  const was = backendOf(before, root);
  return {
    address: state.label,
    hadResourcesAt: elsewhere?.label,
    isLost: own.some((record) => isLost({ state, record }, seen)),
    formerFolder: await formerFolder(worker, code, open, before, records),
    backendChanged: was !== undefined && was !== backendOf(layout, root),
    lacksBackend:
      init.state?.local === true &&
      !definition.backend &&
      layout.roots.some(({ backend }) => backend && backend.type !== "local"),
  };
}

/** Where the address follows the path, as with most Terragrunt units, renaming a folder leaves its state behind. */
async function formerFolder(
  worker: Needs,
  code: RootCode,
  { layout, definition }: OpenRoot,
  before: Layout,
  records: RootRecord[],
): Promise<{ dir: string; state: string } | undefined> {
  const gone = records.filter(({ dir, stateKey }) => stateKey && !layout.variants.has(dir));
  // Of a root that tfchat has never read, only the branch that removes it tells.
  const unread = [...before.variants.keys()].filter(
    (dir) => !layout.variants.has(dir) && !gone.some((record) => record.dir === dir),
  );
  const candidates = [
    ...gone.filter(({ resourcesAt }) => resourcesAt),
    ...unread.map((dir) => ({ dir, resourcesAt: undefined })),
  ];
  // Many roots are built alike, and a moved one mostly keeps its name.
  const isNamesake = ({ dir }: { dir: string }) =>
    Number(posix.basename(dir) === posix.basename(definition.dir));
  for (const { dir, resourcesAt } of candidates.toSorted((a, b) => isNamesake(b) - isNamesake(a))) {
    const earlier =
      resourcesAt && !before.variants.has(dir) ? await codeLeftAt(worker, code, resourcesAt) : before;
    const old = earlier && rootIn(earlier, { dir, workspace: code.root.workspace });
    const [state] = old && resembles(old, definition) ? statesLeftBy(dir, earlier, layout) : [];
    if (state !== undefined) return { dir, state };
  }
  return undefined;
}

/** Undefined for the state of a teammate's unmerged root, and for one that was copied to a new address. */
async function codeLeftAt(worker: Needs, code: RootCode, stateKey: string): Promise<Layout | undefined> {
  const state = await findState(worker.store, stateKey);
  if (!state || (state.branchHold && state.branchHold.branch !== code.branch)) return undefined;
  const isCopied = state.lineage && (await statesOfLineage(worker.store, state.lineage)).length > 1;
  return isCopied ? undefined : appliedLayout(worker, code, state);
}

/** Whether it has more than half of what the old root declared. A unit with a remote source shows only that source. */
export function resembles(old: RootDefinition, root: RootDefinition): boolean {
  const partsOf = ({ declared, modules }: RootDefinition) => [
    ...declared,
    ...modules.map(({ source }) => source.replace(/\?.*/s, "")),
  ];
  const [had, has] = [partsOf(old), new Set(partsOf(root))];
  return had.filter((part) => has.has(part)).length * 2 > had.length;
}
