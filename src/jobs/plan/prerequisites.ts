import { coversDir, matchesWorkspace, rootsAt, rulesFor, type RootRules } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { inputsOf } from "../../discovery/inputs.ts";
import type { Layout } from "../../discovery/layout.ts";
import { refuseUnmatched } from "../../discovery/order.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import type { Prerequisite } from "../../runs/plan.ts";
import type { Run } from "../../runs/run.ts";
import { readRoots } from "../../store/runs.ts";
import { Refusal } from "../../support/errors.ts";
import type { OpenRoot, RootCode } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { affectedBetween } from "../start/select-roots.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "repositories">;

/** The roots that must be promoted before this one. Without a `before`, every matching root counts as affected. */
export async function prerequisitesOf(
  worker: Needs,
  run: Run,
  { repo, root }: RootCode,
  { layout, rules }: OpenRoot,
  before: Layout | undefined,
): Promise<Prerequisite[]> {
  if (rules.after.length + rules.after_workspace.length === 0) return [];
  refuseUnmatched(repo, root, rules, layout);
  const picked = before ? (await affectedBetween(worker, repo, before, layout)).picked : layout.roots;
  const affected = picked.flatMap(({ dir }) => rootsAt(repo, dir));
  const cycle = cycleThrough(repo, root, rules, affected);
  if (cycle)
    throw new Refusal(`The "after" rules make a cycle: ${cycle.join(" → ")}. Correct them in tfchat.yml.`);

  const inRun = new Map((await readRoots(worker.store, run)).map((other) => [rootLabel(other), other.index]));
  return affected
    .filter((other) => waitsFor(root, rules, other))
    .map((name) => ({ ...name, inputs: inputsOf(layout, repo, name), index: inRun.get(rootLabel(name)) }));
}

export function waitsFor(root: RootName, rules: RootRules, other: RootName): boolean {
  if (other.dir !== root.dir) return coversDir(other.dir, rules.after);
  return other.workspace !== root.workspace && matchesWorkspace(other.workspace, rules.after_workspace);
}

/** The shortest chain of promotion rules that leads from `start` through `affected` back to `start`. */
function cycleThrough(
  repo: RepoConfig,
  start: RootName,
  own: RootRules,
  affected: RootName[],
): string[] | undefined {
  const trails = new Map([[rootLabel(start), { root: start, trail: [rootLabel(start)] }]]);
  // Many roots share one rule, so each is matched against the other folders only once.
  const followed = new Set<string>();
  // Iteration reaches the entries that it adds, which makes the search breadth-first.
  for (const { root, trail } of trails.values()) {
    const rules = root === start ? own : rulesFor(repo, root);
    if (waitsFor(root, rules, start)) return [...trail, rootLabel(start)];
    const isFollowed = followed.has(rules.after.join());
    followed.add(rules.after.join());
    for (const next of affected) {
      const label = rootLabel(next);
      if (trails.has(label) || (isFollowed && next.dir !== root.dir)) continue;
      if (waitsFor(root, rules, next)) trails.set(label, { root: next, trail: [...trail, label] });
    }
  }
  return undefined;
}
