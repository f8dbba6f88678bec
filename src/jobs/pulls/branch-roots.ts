import { effectiveRules } from "../../config/effective-rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import type { Services } from "../../requests/services.ts";
import type { BranchRecord } from "../../runs/branch.ts";
import type { BranchRoot } from "../../runs/commit-status.ts";
import { rootLabel } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import { Order } from "../../runs/order.ts";
import type { RunRoot } from "../../runs/root.ts";
import { isStarted, type StartedRun } from "../../runs/run.ts";
import { findBranchRecord } from "../../store/branches.ts";
import { findRun, readRoots } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";

type Needs = Pick<Services, "config" | "store">;

/** A branch's latest run, and how its roots stand at that run's head. */
export async function readBranch(
  worker: Needs,
  repo: RepoConfig,
  branch: string,
): Promise<{ run: StartedRun; roots: BranchRoot[] } | undefined> {
  const record = await findBranchRecord(worker.store, { repo: repo.id, branch });
  const run = record && (await findRun(worker.store, record.latestRun));
  if (!record || !run || !isStarted(run)) return undefined;
  return { run, roots: await rootsAtHead(worker, repo, record, run.source.head) };
}

/** Each root's latest run at this head. An affected root that nobody has planned is listed without one. */
async function rootsAtHead(
  { store, config }: Needs,
  repo: RepoConfig,
  record: BranchRecord,
  head: string,
): Promise<BranchRoot[]> {
  const runs = new Map<string, ReturnType<typeof runAtHead>>();
  const affected = new Map(record.affected.map((name) => [rootLabel(name), name]));
  const roots = [...new Set([...affected.keys(), ...Object.keys(record.roots)])].map(
    async (label): Promise<BranchRoot[]> => {
      const name = affected.get(label);
      const entry = (root?: RunRoot) => ({
        label,
        root,
        affected: name !== undefined,
        afterMerge:
          name !== undefined &&
          effectiveRules(config, repo, name, root?.plan?.sharedWith).each.some(
            (rules) => rules.apply_from === "default_branch",
          ),
      });
      for (const id of (record.roots[label] ?? []).toReversed()) {
        if (!runs.has(id.run)) runs.set(id.run, runAtHead(store, id.run, head));
        const found = await runs.get(id.run);
        const root = found?.roots[id.index];
        if (found && root)
          return [
            { ...entry(root), isFullPlan: found.isFullPlan, awaitsUpstream: !found.order.isSettled(root) },
          ];
      }
      return name ? [{ ...entry(), isFullPlan: false }] : [];
    },
  );
  const orphaned = (record.orphaned ?? []).map((label) => ({
    label,
    affected: true,
    afterMerge: false,
    isFullPlan: false,
    orphaned: true,
  }));
  return [...(await Promise.all(roots)).flat(), ...orphaned];
}

/** Its roots are read in one step, so that an upstream and what follows it are seen at the same moment. */
async function runAtHead(store: Store, id: string, head: string) {
  const run = await findRun(store, id);
  if (run?.source?.head !== head) return undefined;
  const roots = await readRoots(store, run);
  return { roots, order: new Order(roots), isFullPlan: operationOf(run).countsForStatus };
}
