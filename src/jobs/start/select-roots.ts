import { posix } from "node:path";
import { rootsAt, rulesFor } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { isCode, tidy } from "../../discovery/names.ts";
import { listed } from "../../review/findings.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import { onDefaultBranch, type Run, type Source } from "../../runs/run.ts";
import { unclaimedOf } from "../../runs/unclaimed.ts";
import { Refusal } from "../../support/errors.ts";
import { hashOf } from "../../support/hash.ts";
import { rootIn, type Layout } from "../../discovery/layout.ts";
import { upstreamOf } from "../../discovery/order.ts";
import { selectAffected, selectNamed, type Picked } from "../../discovery/selection.ts";
import { withoutRetired } from "../orphans/left-by-branch.ts";
import { namedOrphans, refuseUnlisted } from "../orphans/named-orphans.ts";
import type { WorkerServices } from "../services.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "botEnv" | "repositories">;

export interface Selected extends RootName {
  reason: string;
  singledOut?: boolean;
  lastCommit?: string;
  upstream: RootName[];
}

export interface Selection {
  roots: Selected[];
  /** All that the branch affects, whichever of them the request named. */
  affected: RootName[];
  /** Likewise, the folders of all the roots that it deletes. */
  orphaned: string[];
  orphanedRoots: Run["orphanedRoots"];
  unclaimed: Run["unclaimed"];
}

export async function affectedBetween(
  worker: Pick<Needs, "repositories">,
  repo: RepoConfig,
  before: Layout,
  after: Layout,
) {
  const changed = await worker.repositories.mirror(repo).changedFiles(before.tree.commit, after.tree.commit);
  return selectAffected(before, after, changed);
}

export async function selectRoots(
  worker: Needs,
  repo: RepoConfig,
  run: Run,
  source: Source,
): Promise<Selection> {
  const { request } = run;
  const layout = await worker.repositories.layout(repo, source.base, source.head);
  const named = request.dirs.length > 0 || request.roots !== undefined;
  const wholeBranch = !named && operationOf(run).followsBranch && !onDefaultBranch(source);
  const change =
    wholeBranch || source.onGitHub
      ? await affectedBetween(worker, repo, await worker.repositories.layout(repo, source.base), layout)
      : { picked: [], orphanedRoots: [], unclaimed: [], selectAll: [] };

  let picked: Picked[] = layout.roots.map(({ dir }) => ({ dir, reason: "every root" }));
  const { destroys, followsBranch } = operationOf(run);
  const typed = request.roots?.map(({ dir }) => dir) ?? request.dirs;
  const orphans = await namedOrphans(worker, repo, { run, source, layout });
  if (named) {
    const living = typed.filter((dir) => !orphans.has(tidy(dir)));
    picked = [
      // Whoever follows a suggestion would destroy a root that they did not mean.
      ...selectNamed(layout, living, { suggests: !destroys && !request.stateEdit }),
      ...[...orphans.keys()].map((dir) => ({ dir, reason: "orphaned" })),
    ];
  } else if (wholeBranch && !request.all) picked = change.picked;

  const edited = wholeBranch
    ? await worker.repositories.mirror(repo).changedFiles(source.base, layout.tree.commit)
    : [];
  const meant = new Set([...typed.map(tidy), ...edited.filter(isCode).map((path) => posix.dirname(path))]);
  const isOnlyRoot = picked.length === 1 && !wholeBranch;

  // -w narrows several folders to those that have the workspace. If none has it, each job says what it has.
  const { workspace: wanted } = request;
  const inWanted = (dir: string) =>
    rootsAt(repo, dir).filter(({ workspace }) => workspace === (wanted ?? workspace));
  const isKnown = picked.some(({ dir }) => inWanted(dir).length > 0);
  const asked = (dir: string) =>
    wanted && (!isKnown || request.dirs.includes(dir)) ? [{ dir, workspace: wanted }] : inWanted(dir);

  const roots = picked.flatMap(({ dir, reason }) => {
    const names = request.roots?.filter((root) => root.dir === dir) ?? asked(dir);
    const isMeant = (isOnlyRoot || meant.has(dir)) && (names.length === 1 || request.roots !== undefined);
    return (operationOf(run).perWorkspace ? names : oneOfEachKind(names, repo, layout)).map(
      ({ workspace }) => ({
        dir,
        workspace,
        reason,
        singledOut: ((followsBranch || source.unpushed) && isMeant) || undefined,
        lastCommit: orphans.get(dir)?.tree.commit,
      }),
    );
  });
  if (request.stateEdit && roots.length > 1)
    throw new Refusal(
      `A state edit takes one root, and that names ${listed(roots.map(rootLabel))}. Give its own directory, and -w if it has several workspaces.`,
    );
  if (destroys) await refuseUnlisted(worker, repo, roots);
  const limit = worker.config.limits.roots_per_run;
  if (roots.length > limit) {
    throw new Refusal(
      `That is ${roots.length} roots, and the limit for one run is ${limit} (limits.roots_per_run). Name fewer directories.`,
    );
  }
  const orphanedRoots = await withoutRetired(worker, repo, source.base, change.orphanedRoots);
  return {
    roots: withUpstream(roots, repo, (dir) => orphans.get(dir) ?? layout, run),
    affected: change.picked.flatMap(({ dir }) => rootsAt(repo, dir)),
    orphaned: orphanedRoots.map(({ dir }) => dir),
    orphanedRoots: named ? [] : orphanedRoots,
    unclaimed: unclaimedOf(change),
  };
}

/** Of a folder's workspaces, those that differ in their files or in how they are checked. */
function oneOfEachKind(names: RootName[], repo: RepoConfig, layout: Layout): RootName[] {
  const kinds = names.map((name) => {
    const { engine, version, checks } = rulesFor(repo, name);
    return hashOf([rootIn(layout, name)?.files, engine, version, checks]);
  });
  return names.filter((_, index) => kinds.indexOf(kinds[index]!) === index);
}

function withUpstream(
  roots: Omit<Selected, "upstream">[],
  repo: RepoConfig,
  layoutOf: (dir: string) => Layout,
  run: Run,
): Selected[] {
  const { applies, destroys } = operationOf(run);
  const dirs = [...new Set(roots.map(({ dir }) => dir))];
  const workspaces = new Set(applies ? roots.map(({ workspace }) => workspace) : []);
  // What an orphan depends on is in the last commit that had it.
  const upstreamIn = (workspace: string) =>
    [...new Set(dirs.map(layoutOf))].flatMap((layout) =>
      [...upstreamOf(layout, dirs, workspace)].filter(([dir]) => layoutOf(dir) === layout),
    );
  const upstream = new Map([...workspaces].map((workspace) => [workspace, new Map(upstreamIn(workspace))]));
  const has = (dir: string, workspace: string) =>
    rulesFor(repo, { dir, workspace }).workspaces.includes(workspace);
  // Workspaces that both directories have are environments: dev follows dev, and does not wait for prod.
  const apart = (a: RootName, b: RootName) =>
    a.workspace !== b.workspace && has(a.dir, b.workspace) && has(b.dir, a.workspace);
  const needs = (from: RootName, to: RootName) =>
    upstream.get(from.workspace)?.get(from.dir)?.includes(to.dir) === true && !apart(from, to);
  // What is built last is destroyed first.
  const follows = (root: RootName, other: RootName) => (destroys ? needs(other, root) : needs(root, other));
  return roots.map((root) => ({ ...root, upstream: roots.filter((other) => follows(root, other)) }));
}
