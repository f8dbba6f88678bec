// Which commits a run brought to the roots that it applied.
import { posix } from "node:path";
import type { RepoConfig } from "../../config/schema.ts";
import { inputFilesOf, inputsOf } from "../../discovery/inputs.ts";
import { rootIn, type Layout } from "../../discovery/layout.ts";
import { isCode } from "../../discovery/names.ts";
import { landedAt } from "../../git/landed.ts";
import type { Mirror } from "../../git/mirror.ts";
import { continuesWork } from "../../git/line-of-work.ts";
import {
  branchCommits,
  commitsSince,
  landedCommits,
  landedEarlier,
  mainlineCommits,
  newestFirst,
  revertCommits,
  type Revertible,
} from "../../git/revert.ts";
import { groupBy } from "../../review/groups.ts";
import type { AppliedRoot } from "../../runs/reverts.ts";
import { onDefaultBranch, type StartedRun } from "../../runs/run.ts";
import { findBranchRecord } from "../../store/branches.ts";
import { findRun } from "../../store/runs.ts";
import { Refusal } from "../../support/errors.ts";
import { hasMerged } from "../holds/merged.ts";
import type { WorkerServices } from "../services.ts";

type Needs = Pick<WorkerServices, "store" | "log" | "repositories" | "github">;

const LOOKED_BACK = 100;
const MOST_STACKED = 20;

export interface Applied {
  repo: RepoConfig;
  run: StartedRun;
  roots: AppliedRoot[];
  /** The default branch's present head. */
  base: string;
}

export interface Brought {
  /** Newest first. */
  commits: Revertible[];
  /** Roots whose code before the run is not known. The last commit to each is taken for what the run brought. */
  unknown: AppliedRoot[];
  /** The roots' files that differ from before the run even without those commits. */
  unrestored: string[];
}

/** A branch may have been changed or rewritten between its apply and its merge. */
export async function isMerged(worker: Needs, { repo, run, base }: Applied): Promise<boolean> {
  const { branch, head, pull } = run.source;
  if (onDefaultBranch(run.source)) return true;
  const mirror = worker.repositories.mirror(repo);
  const record = await findBranchRecord(worker.store, { repo: repo.id, branch });
  const latest = record && (await findRun(worker.store, record.latestRun));
  const present = await worker.repositories.heads(repo, run.source);
  const heads = [head];
  for (const later of new Set([latest?.source?.head, present.head])) {
    if (later && later !== head && (await continuesWork(mirror, { earlier: head, head: later, base })))
      heads.push(later);
  }
  return hasMerged(worker, repo, { branch, pull: pull?.number }, heads, base);
}

export async function broughtBy(worker: Needs, applied: Applied): Promise<Brought> {
  const { repo, run, roots } = applied;
  const mirror = worker.repositories.mirror(repo);
  if (!(await mirror.ensure(roots.flatMap(({ plan }) => [plan.base, plan.head])))) {
    throw new Refusal(
      `The remote no longer has the commit that run ${run.id} applied, ${run.source.head.slice(0, 7)}. Revert its merge with git revert on a new branch, and plan that.`,
    );
  }
  const planned = await baseWithoutBranch(mirror, roots);
  const { commits, unknown } = planned
    ? { commits: await ofBranch(worker, applied, planned), unknown: [] }
    : await ofDefaultBranch(worker, applied);
  return { commits, unknown, unrestored: await unrestoredBy(worker, applied, commits) };
}

/** There is none for a run of the default branch, or of a branch that was merged between its plan and its apply. */
async function baseWithoutBranch(mirror: Mirror, roots: AppliedRoot[]): Promise<string | undefined> {
  for (const [base, head] of new Map(roots.map(({ plan }) => [plan.base, plan.head]))) {
    const merged = await mergedCommit(mirror, { base, head });
    if (merged && (await mirror.changedFiles(base, merged)).length > 0) return base;
  }
  return undefined;
}

async function ofDefaultBranch(
  worker: Needs,
  { repo, roots }: Applied,
): Promise<Omit<Brought, "unrestored">> {
  const commits: Revertible[] = [];
  const unknown: AppliedRoot[] = [];
  for (const root of roots) {
    const own = await sinceLastApply(worker, repo, root);
    if (!own) unknown.push(root);
    commits.push(...(own ?? (await lastChangeOf(worker, repo, root))));
  }
  return { commits: await newestFirst(worker.repositories.mirror(repo), commits), unknown };
}

/** The branch's commits, but for those that an earlier run had applied to all these roots. */
async function ofBranch(worker: Needs, applied: Applied, planned: string): Promise<Revertible[]> {
  const { repositories } = worker;
  const { repo, run, roots, base } = applied;
  const mirror = repositories.mirror(repo);
  const { head } = run.source;
  const befores = roots.map(({ apply }) => (apply.before?.repo === repo.id ? apply.before.head : undefined));
  let earlier: string | undefined;
  const ofThisBranch = new Set<string | undefined>();
  for (const before of new Set(befores)) {
    if (!before || !(await mirror.ensure([before]))) continue;
    if (!(await mirror.isAncestor(before, head)) || (await mirror.isAncestor(before, planned))) continue;
    ofThisBranch.add(before);
    if (!earlier || (await mirror.isAncestor(before, earlier))) earlier = before;
  }
  const others = roots.filter((_, index) => !ofThisBranch.has(befores[index]));
  if (earlier && others.length > 0) {
    const without = await repositories.layout(repo, planned);
    const withEarlier = await repositories.layout(repo, planned, earlier).catch(unlessRefused);
    const wasNewTo = (root: AppliedRoot) =>
      !withEarlier || inputsOf(without, repo, root) !== inputsOf(withEarlier, repo, root);
    if (others.some(wasNewTo)) earlier = undefined;
  }
  earlier ??= await branchBelow(worker, applied, planned);
  return landedCommits(mirror, { head, without: earlier ? [planned, earlier] : [planned], base });
}

/** The head of the work that the branch was stacked on, if that was merged by itself and is nothing to these roots. */
async function branchBelow(
  { repositories }: Needs,
  { repo, run, roots, base }: Applied,
  planned: string,
): Promise<string | undefined> {
  const mirror = repositories.mirror(repo);
  const { head } = run.source;
  const layouts = [await repositories.layout(repo, planned), await repositories.layout(repo, planned, head)];
  const readers = roots.map((root) => mayRead(layouts, root));
  const commits: string[] = [];
  for (const { id } of (await branchCommits(mirror, head, [planned])).slice(1).toReversed()) {
    const merged = await mergedCommit(mirror, { base: planned, head: id });
    if (!merged || commits.length === MOST_STACKED) break;
    const files = await mirror.changedFiles(planned, merged);
    if (readers.some((reads) => files.some(reads))) break;
    commits.unshift(id);
  }
  return landedEarlier(mirror, { commits, head, base });
}

/** The default branch's commits to the root's files since the code that its state was made from, if that is known. */
async function sinceLastApply(
  { repositories }: Needs,
  repo: RepoConfig,
  root: AppliedRoot,
): Promise<Revertible[] | undefined> {
  const mirror = repositories.mirror(repo);
  const { before } = root.apply;
  const { base: head } = root.plan;
  if (before?.repo !== repo.id || !(await mirror.ensure([before.base]))) return undefined;
  const all = await commitsSince(mirror, head, before.base);
  if (!all) return undefined;
  const layouts = [await repositories.layout(repo, before.base), await repositories.layout(repo, head)];
  const isOwn = ownership(layouts, root);
  const own = all.filter((commit) => commit.files.some(isOwn));
  const reads = mayRead(layouts, root);
  const commits: Revertible[] = own.length > 0 ? own : all.filter((commit) => commit.files.some(reads));

  // A branch that was applied first and merged since is no part of what the run brought.
  const landing =
    before.head !== before.base &&
    (await mirror.ensure([before.head])) &&
    (await landedAt(mirror, before.head, head));
  if (!landing) return commits;
  const landed = await landedCommits(mirror, { head: before.head, without: [before.base], base: head });
  const left = commits.filter(({ id }) => !landed.some((commit) => commit.id === id));
  const merge = left.find(({ id, parents }) => id === landing && parents.length > 1);
  if (!merge || !(await mirror.isAncestor(before.head, merge.id))) return left;
  const into = merge.parents.filter((_, index) => index === (merge.side ?? 0));
  const added = await branchCommits(mirror, merge.id, [before.head, ...into]);
  return left.flatMap((commit) => (commit === merge ? added : commit));
}

/** Never the repository's first commit, whose revert would delete everything. */
async function lastChangeOf(
  { repositories }: Needs,
  repo: RepoConfig,
  root: AppliedRoot,
): Promise<Revertible[]> {
  const { base: head } = root.plan;
  const layout = await repositories.layout(repo, head);
  // Its folder too, for a commit that only deleted a file.
  const paths = [...inputFilesOf(layout, root), root.dir];
  const isOwn = ownership([layout], root);
  const commits = await mainlineCommits(repositories.mirror(repo), { head, paths, most: LOOKED_BACK });
  const last = commits.find(({ files }) => files.some(isOwn));
  return last && last.parents.length > 0 ? [last] : [];
}

/** A run also applies what waited on the default branch, and a squash may have more than a run brought. */
async function unrestoredBy(
  { repositories }: Needs,
  { repo, roots }: Applied,
  commits: Revertible[],
): Promise<string[]> {
  const mirror = repositories.mirror(repo);
  const known = roots.flatMap((root) =>
    root.apply.before?.repo === repo.id ? [{ root, before: root.apply.before, plan: root.plan }] : [],
  );
  const alike = groupBy(known, ({ before, plan }) => [before.base, before.head, plan.base, plan.head].join());
  const unrestored = new Set<string>();
  for (const group of alike.values()) {
    const [first] = group;
    if (!first) continue;
    const { before, plan } = first;
    const [from, applied] = [await mergedCommit(mirror, before), await mergedCommit(mirror, plan)];
    const reverted = from && applied && (await revertCommits(mirror, applied, commits));
    if (!reverted || !("tree" in reverted)) continue;
    const layouts = [
      await repositories.layout(repo, before.base, before.head),
      await repositories.layout(repo, plan.base, plan.head),
    ];
    const files = await mirror.changedFiles(from, reverted.tree);
    for (const { root } of group)
      for (const path of files.filter(mayRead(layouts, root))) unrestored.add(path);
  }
  return [...unrestored].toSorted();
}

async function mergedCommit(mirror: Mirror, { base, head }: { base: string; head: string }) {
  const merged = (await mirror.ensure([base, head])) && (await mirror.merge(base, head));
  return merged && "commit" in merged ? merged.commit : undefined;
}

function mayRead(layouts: Layout[], root: AppliedRoot): (path: string) => boolean {
  const isOwn = ownership(layouts, root);
  const unknown = layouts.flatMap((layout) => rootIn(layout, root)?.unknownInputs ?? []);
  return (path) => isOwn(path) || unknown.some(({ files }) => files.has(path));
}

/** Whether a changed path is the root's. A file may have come and gone again, and a submodule changes as one path. */
function ownership(layouts: Layout[], root: AppliedRoot): (path: string) => boolean {
  const files = layouts.flatMap((layout) => inputFilesOf(layout, root));
  const folders = new Set(files.filter(isCode).map((path) => posix.dirname(path)));
  return (path) =>
    (isCode(path) && folders.has(posix.dirname(path))) ||
    files.some((file) => file === path || file.startsWith(`${path}/`));
}

function unlessRefused(error: unknown): undefined {
  if (!(error instanceof Refusal)) throw error;
}
