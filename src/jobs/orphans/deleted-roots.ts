import type { RepoConfig } from "../../config/schema.ts";
import type { Layout } from "../../discovery/layout.ts";
import { statesLeftBy } from "../../discovery/selection.ts";
import { withoutDrift } from "../../runs/drift-record.ts";
import { rootLabel } from "../../runs/names.ts";
import { mayHaveResources } from "../../runs/retirement.ts";
import type { RootRecord } from "../../runs/root-record.ts";
import { findBranchRecord } from "../../store/branches.ts";
import { findRootsSeen } from "../../store/repositories.ts";
import { readRecord, recordsOf, saveRecord, stateOfRoot } from "../../store/states.ts";
import { forgetRoots, wasOnlyPlanned } from "../../store/unused-roots.ts";
import { repoOf } from "../../store/views.ts";
import { hashOf } from "../../support/hash.ts";
import { rootsGiving } from "../plan/shared-state.ts";
import type { WorkerServices } from "../services.ts";
import { hasRoot, heirsOf } from "./heirs.ts";
import { knownCommits, lastLayoutWith } from "./last-commit.ts";
import { noteUnread } from "./left-by-branch.ts";
import { noteDeletedUnread } from "./unread-states.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "botEnv" | "repositories">;

/**
 * Sees to the roots that the default branch does not have. One whose state is left becomes an orphan, and one that
 * only deleted branches had is forgotten. The drift of any ends, since no check would ever find it clean.
 * Returns whether a record changed.
 */
export async function settleDeletedRoots(worker: Needs, job: { repo: string }): Promise<boolean> {
  const { store, repositories } = worker;
  const repo = repoOf(worker.config, job.repo);
  // Read before the remote is, so that neither is newer than the code that it is compared with.
  const [known, seen] = await Promise.all([recordsOf(store, repo.id), findRootsSeen(store, repo.id)]);
  if (known.length === 0 && !seen) return false;
  const layout = await repositories.layout(repo, (await repositories.mirror(repo).fetch()).base);
  // A root may only seem to be gone, when its submodule could not be fetched.
  const isInDoubt = ({ dir }: { dir: string }) =>
    layout.incomplete &&
    !layout.variants.has(dir) &&
    (dir === "." || [...layout.tree.entries.keys()].some((file) => file.startsWith(`${dir}/`)));
  const noted = await noteDeletedUnread(worker, repo, { seen, layout }, isInDoubt);
  const records = new Map([...known, ...noted].map((record) => [rootLabel(record), record]));
  const certain = [...records.values()].filter((record) => !isInDoubt(record));
  const gone = certain.filter((record) => !hasRoot(layout, repo, record));

  let changed = false;
  for (const record of certain) {
    const next = gone.includes(record)
      ? asDeleted(record, await fateOf(worker, repo, layout, record))
      : asPresent(record);
    if (hashOf(next) === hashOf(record)) continue;
    changed = true;
    await store.transact(async (tx) => {
      // A plan or an apply since then knows better.
      if (hashOf(await readRecord(tx, repo.id, record)) === hashOf(record)) saveRecord(tx, next);
    });
  }
  const abandoned = await ofDeletedBranches(worker, repo, gone);
  if (abandoned.length > 0) await forgetRoots(store, repo.id, abandoned);
  return changed;
}

function isReportedAsOrphan({ drift }: RootRecord): boolean {
  return drift?.kinds.includes("orphaned") === true;
}

type Fate = Pick<RootRecord, "orphan" | "handedOver">;

function asDeleted(record: RootRecord, { orphan, handedOver = record.handedOver }: Fate): RootRecord {
  const rest = orphan && isReportedAsOrphan(record) ? record : withoutDrift(record);
  return { ...rest, orphan, handedOver, isDeleted: true, unreadState: orphan && record.unreadState };
}

function asPresent(record: RootRecord): RootRecord {
  if (!record.isDeleted && !record.foundEmpty) return record;
  const rest = isReportedAsOrphan(record) ? withoutDrift(record) : record;
  return { ...rest, orphan: undefined, isDeleted: undefined, handedOver: undefined, foundEmpty: undefined };
}

async function fateOf(worker: Needs, repo: RepoConfig, layout: Layout, record: RootRecord): Promise<Fate> {
  const { dir, orphan } = record;
  const state = await stateOfRoot(worker.store, record);
  if (!mayHaveResources(record, state)) return {};
  if (state && (await heirsOf(worker, repo, layout, state)).length > 0) {
    // The heir may be deleted in its turn before anyone has planned it.
    const heirs = rootsGiving(worker, repo, layout, state).map((heir) => ({
      dir: heir.dir,
      state: state.label,
    }));
    await worker.store.transact((tx) => noteUnread(tx, repo, heirs));
    return { handedOver: true };
  }
  const label = state?.label || record.unreadState || "unknown";
  if (layout.variants.has(dir)) return { orphan: { state: label } };
  if (orphan?.base === layout.tree.commit) return { orphan };

  const base = layout.tree.commit;
  const last = await lastLayoutWith(worker, repo, { dir, base, known: knownCommits(record, state) });
  // Only a branch has ever had it, or it moved and kept its backend.
  if (!last || statesLeftBy(dir, last, layout).length === 0) return {};
  await worker.repositories.mirror(repo).keep(last.tree.commit);
  return { orphan: { state: label, commit: last.tree.commit, base } };
}

async function ofDeletedBranches(
  { store, repositories }: Needs,
  repo: RepoConfig,
  records: RootRecord[],
): Promise<RootRecord[]> {
  const reader = store.reader();
  const onlyPlanned = await Promise.all(records.map((record) => wasOnlyPlanned(reader, record)));
  if (!onlyPlanned.includes(true)) return [];
  const branches = await repositories.mirror(repo).branches();
  const live = await Promise.all(
    branches.map((branch) => findBranchRecord(reader, { repo: repo.id, branch })),
  );
  const planned = new Set(live.flatMap((branch) => Object.keys(branch?.roots ?? {})));
  return records.filter((record, at) => onlyPlanned[at] && !planned.has(rootLabel(record)));
}
