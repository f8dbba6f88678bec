import { rootsAt } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import type { Layout } from "../../discovery/layout.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import type { Sharer, StateRecord } from "../../runs/state.ts";
import { readRecord, statesOfLineage } from "../../store/states.ts";
import { rootsGiving } from "../plan/shared-state.ts";
import type { WorkerServices } from "../services.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "botEnv" | "repositories">;

export function hasRoot(layout: Layout, repo: RepoConfig, { dir, workspace }: RootName): boolean {
  return layout.variants.has(dir) && rootsAt(repo, dir).some((root) => root.workspace === workspace);
}

/** The living roots that have a deleted root's state, or a copy of it. `layout` is the default branch's. */
export async function heirsOf(
  worker: Needs,
  repo: RepoConfig,
  layout: Layout,
  state: StateRecord,
): Promise<string[]> {
  const heirs: Sharer[] = [];
  for (const one of [state, ...(state.lineage ? await statesOfLineage(worker.store, state.lineage) : [])]) {
    heirs.push(...rootsGiving(worker, repo, layout, one));
    for (const root of one.roots) {
      const { stateKey = one.key, isDeleted } = await readRecord(worker.store, root.repo, root);
      const lives =
        root.repo === repo.id ? hasRoot(layout, repo, root) : worker.config.repos[root.repo] && !isDeleted;
      if (lives && stateKey === one.key) heirs.push(root);
    }
  }
  const nameOf = (root: Sharer) =>
    root.repo === repo.id ? rootLabel(root) : `${worker.config.repos[root.repo]?.name} ${rootLabel(root)}`;
  return [...new Set(heirs.map(nameOf))];
}

export function describeHeirs(root: RootName, heirs: string[]): string {
  return `${rootLabel(root)} is no orphan: its resources now belong to ${heirs.join(", ")}. Nothing was planned.`;
}
