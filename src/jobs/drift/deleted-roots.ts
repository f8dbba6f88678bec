import { rootsAt } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { withoutDrift } from "../../runs/drift-record.ts";
import { rootLabel } from "../../runs/names.ts";
import type { RootRecord } from "../../runs/root-record.ts";
import { findBranchRecord } from "../../store/branches.ts";
import { readRecord, recordsOf, saveRecord } from "../../store/states.ts";
import { forgetRoots, wasOnlyPlanned } from "../../store/unused-roots.ts";
import { repoOf } from "../../store/views.ts";
import type { WorkerServices } from "../services.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "repositories">;

/**
 * Ends the drift of roots that the default branch no longer has: no check would ever find them clean.
 * Forgets those that only deleted branches had, unless anything came of them.
 */
export async function dropDeletedRoots(worker: Needs, job: { repo: string }): Promise<void> {
  const { store } = worker;
  const repo = repoOf(worker.config, job.repo);
  const records = await recordsOf(store, repo.id);
  const drifted = records.filter(({ drift }) => drift);
  const abandoned = await ofDeletedBranches(worker, repo, records);
  if (drifted.length + abandoned.length === 0) return;

  const isGone = await absenceFromDefaultBranch(worker, repo);
  await store.transact(async (tx) => {
    for (const root of drifted.filter(isGone))
      saveRecord(tx, withoutDrift(await readRecord(tx, repo.id, root)));
  });
  if (abandoned.some(isGone)) await forgetRoots(store, repo.id, abandoned.filter(isGone));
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

async function absenceFromDefaultBranch({ repositories }: Needs, repo: RepoConfig) {
  const { base } = await repositories.mirror(repo).fetch();
  const { roots, tree, incomplete } = await repositories.layout(repo, base);
  const dirs = new Set(roots.map(({ dir }) => dir));
  // A root may only seem to be gone, when its submodule could not be fetched.
  const isInDoubt = (dir: string) =>
    incomplete && (dir === "." || [...tree.entries.keys()].some((file) => file.startsWith(`${dir}/`)));
  return ({ dir, workspace }: RootRecord) =>
    dirs.has(dir) ? !rootsAt(repo, dir).some((root) => root.workspace === workspace) : !isInDoubt(dir);
}
