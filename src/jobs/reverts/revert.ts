import { rootsAt } from "../../config/rules.ts";
import { rootIn } from "../../discovery/layout.ts";
import { hasLanded } from "../../git/landed.ts";
import { commitRevert, revertCommands, revertCommits, type Revertible } from "../../git/revert.ts";
import { GitHubUnavailable } from "../../github/github.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { code, counted, inert, listOf, plainText, say, sha, thread, type Phrase } from "../../runs/phrase.ts";
import { appliedRoots, describeIrreversible, revertBranch, whyNotRevertible } from "../../runs/reverts.ts";
import { isStarted } from "../../runs/run.ts";
import { oneLine } from "../../runs/why.ts";
import { findRevert, saveRevert } from "../../store/reverts.ts";
import { findRun, readRoots } from "../../store/runs.ts";
import { Refusal } from "../../support/errors.ts";
import { lacking, type Asked, type Author, type Draft, type Instead, type Writing } from "../edits/author.ts";
import type { WorkerServices } from "../services.ts";
import { affectedBetween } from "../start/select-roots.ts";
import { broughtBy, isMerged, type Applied, type Brought } from "./brought.ts";

const MOST_COMMITS = 200;
const NAMED_CONFLICTS = 30;
const LONGEST_SUBJECT = 100;
const LONGEST_PATH = 120;

export const REVERT: Author<"revert"> = {
  roots: async (worker, asked) => namesOf((await readApplied(worker, asked)).roots),
  write,
  afterPush: openPull,
};

async function readApplied(
  { store }: WorkerServices,
  { repo, source, edit }: Asked<"revert">,
): Promise<Applied> {
  const run = await findRun(store, edit.run);
  if (!run || !isStarted(run))
    throw new Refusal(`Run ${edit.run} has expired, so what it brought is not known.`);
  const roots = await readRoots(store, run);
  const refusal = whyNotRevertible(run, roots, repo.name);
  if (refusal) throw new Refusal(plainText(refusal));
  return { repo, run, roots: appliedRoots(roots), base: source.base };
}

async function write(
  worker: WorkerServices,
  writing: Writing<"revert">,
): Promise<Draft | Instead | { nothing: Phrase }> {
  const { repo, source } = writing;
  const { base, defaultBranch } = source;
  const applied = await readApplied(worker, writing);
  const { run } = applied;
  if (!(await isMerged(worker, applied))) return rollBack(worker, writing, applied);

  const brought = await broughtBy(worker, applied);
  if (brought.commits.length === 0) return withoutCommits(applied, brought);
  if (brought.commits.length > MOST_COMMITS) {
    throw new Refusal(
      `Run ${run.id} brought ${brought.commits.length} commits, and the limit for a revert is ${MOST_COMMITS}. Revert the bad ones with git on a new branch, and plan that.`,
    );
  }
  const reverted = await revertCommits(worker.repositories.mirror(repo), base, brought.commits);
  if ("tree" in reverted && reverted.commits.length === 0) {
    return {
      nothing: say`${code(defaultBranch)} no longer has what ${thread(run)} brought. If that is not applied yet, run ${planCommand(repo.name, writing.roots)}.`,
    };
  }
  const earlier = await earlierRevert(worker, writing, applied, brought);
  if (earlier) return earlier;
  if ("tree" in reverted) return draft(worker, writing, applied, brought, reverted);

  const files = plainText(listOf(reverted.conflicts, NAMED_CONFLICTS));
  const commands = await commandsFor(worker, writing, brought.commits);
  throw new Refusal(
    `Later commits on ${defaultBranch} conflict with this revert in ${files}. Nothing was pushed. Revert the later run first, or resolve the conflict in a clone and plan that branch:\n${commands}`,
  );
}

async function rollBack(
  worker: WorkerServices,
  writing: Writing<"revert">,
  { run }: Applied,
): Promise<Instead> {
  const { repo, source, roots } = writing;
  const { kept, gone } = await partByPresence(worker, writing, source.base);
  const { branch } = run.source;
  const left = `${source.defaultBranch} does not have ${plainText(listOf(gone.map(rootLabel)))}. To remove what was made there, run /tf plan ${repo.name}@${branch} ${argumentsFor(gone)} --destroy`;
  if (kept.length === 0) throw new Refusal(`${branch} is not merged, and ${left}`);
  const summary = say`${code(branch)} is not merged, so there is no commit to revert. This plans ${code(source.defaultBranch)}, which rolls that branch back. While the branch holds a root, its holder or an admin must press Roll back.`;
  return {
    instead: { roots: kept },
    summary: kept.length < roots.length ? say`${summary} ${left}` : summary,
  };
}

function withoutCommits({ run }: Applied, { unknown, unrestored }: Brought): { nothing: Phrase } {
  if (unknown.length > 0) {
    throw new Refusal(
      `Run ${run.id} applied the first code that ${plainText(listOf(unknown.map(rootLabel)))} ever had, so there is none to go back to. To remove what it made, plan with --destroy.`,
    );
  }
  if (unrestored.length > 0) {
    return {
      nothing: say`${thread(run)} brought no commit to its roots, but what they had before differed in ${filesOf(unrestored)}. If it rolled a branch back, plan that branch again.`,
    };
  }
  return {
    nothing: say`${thread(run)} brought no commit to its roots. Its changes came from drift, an upstream root or a flag, which git cannot undo.`,
  };
}

/** A second request goes on with the first one's branch, and opens its pull request if that is still missing. */
async function earlierRevert(
  worker: WorkerServices,
  writing: Writing<"revert">,
  { run, base }: Applied,
  { commits }: Brought,
): Promise<Instead | undefined> {
  const { repo } = writing;
  const branch = revertBranch(run.id);
  const mirror = worker.repositories.mirror(repo);
  const { head } = await mirror.fetch({ branch });
  if (!head) return undefined;
  const revert = await findRevert(worker.store, repo.id, head);
  if (revert?.of !== run.id) {
    throw new Refusal(
      `The branch ${branch} exists, and its head is not a commit that tfchat made. Plan it as it is with /tf plan ${repo.name}@${branch}, or delete it and ask again.`,
    );
  }
  if (await hasLanded(mirror, head, base))
    throw new Refusal(`The branch ${branch} was merged before. Delete it, and ask again.`);
  if (commits.some(({ id }) => !revert.commits.includes(id)))
    throw new Refusal(
      `Run ${run.id} has applied more since ${branch} was made. Delete that branch, and ask again.`,
    );
  const { kept } = await partByPresence(worker, writing, head);
  const pull = await openPull(worker, writing, { branch, commit: head });
  return {
    instead: { branch, roots: kept },
    summary: say`${code(branch)} has this revert already, so it is planned again. ${pull}`,
  };
}

async function draft(
  worker: WorkerServices,
  writing: Writing<"revert">,
  applied: Applied,
  { commits: all, unknown, unrestored }: Brought,
  { tree, commits }: { tree: string; commits: Revertible[] },
): Promise<Draft> {
  const { repo, source, redactor, roots } = writing;
  const { run, base } = applied;
  const { repositories } = worker;
  const subjectOf = ({ subject }: Revertible) =>
    Array.from(redactor.scrub(oneLine(subject)))
      .slice(0, LONGEST_SUBJECT)
      .join("");
  const [only, second] = commits;
  const title =
    only && !second ? `Revert "${subjectOf(only)}"` : `Revert the ${commits.length} commits of run ${run.id}`;
  const body = [
    `Undoes what tfchat applied in run ${run.id}.`,
    "",
    ...commits.map(({ id }) => `This reverts commit ${id}.`),
  ].join("\n");
  const commit = await commitRevert(repositories.mirror(repo), base, tree, `${title}\n\n${body}`);

  const { kept, gone } = await partByPresence(worker, writing, commit);
  const [before, after] = [
    await repositories.layout(repo, base),
    await repositories.layout(repo, base, commit),
  ];
  const { picked, orphanedRoots } = await affectedBetween(worker, repo, before, after);
  const own = new Set(roots.map(rootLabel));
  const others = [...picked, ...orphanedRoots]
    .flatMap(({ dir }) => rootsAt(repo, dir))
    .filter((root) => !own.has(rootLabel(root)));
  const names = (list: RootName[]) =>
    listOf(
      namesOf(list).map((root) => code(rootLabel(root))),
      5,
    );
  const caution = [
    describeIrreversible(run, applied.roots),
    unknown.length > 0 &&
      say`\n⚠️ tfchat does not know which code ${names(unknown)} had before that run, so it reverts only the last commit there. Check that this is all.`,
    unrestored.length > 0 &&
      say`\n⚠️ Even without the reverted commits, the code is not what was applied before that run. It differs in ${filesOf(unrestored)}.`,
    gone.length > 0 &&
      say`\n⚠️ Without the reverted code there is no ${names(gone)}, so what the run made there stays. To remove that, run ${code(`/tf plan ${repo.name} ${argumentsFor(gone)} --destroy`)}.`,
    others.length > 0 && say`\n⚠️ The revert also changes ${names(others)}, which that run did not apply.`,
  ].flatMap((line) => line || []);
  await saveRevert(worker.store, repo.id, commit, {
    of: run.id,
    commits: all.map(({ id }) => id),
    ...redactor.scrubAll({ title, body, caution }),
  });

  const branch = revertBranch(run.id);
  const whyNotPushed = lacking(repo, [...roots, ...others], "push_reverts");
  const listed = listOf(commits.map((one) => say`${sha(one.id)} ${inert(subjectOf(one))}`));
  const next =
    whyNotPushed && say` Once you have pushed it, run ${planCommand(`${repo.name}@${branch}`, kept)}.`;
  return {
    commit,
    roots: kept,
    summary: say`This reverts ${counted(commits.length, "commit")} on top of ${code(source.defaultBranch)}: ${listed}.${next ?? []}`,
    whyNotPushed,
    newBranch: branch,
    commands: await commandsFor(worker, writing, commits),
  };
}

async function commandsFor(
  { repositories }: WorkerServices,
  { repo, source, edit }: Asked<"revert">,
  commits: Revertible[],
): Promise<string> {
  const unlisted: string[] = [];
  for (const { id } of commits)
    if (!(await repositories.mirror(repo).isAncestor(id, source.base))) unlisted.push(id);
  return revertCommands({
    branch: revertBranch(edit.run),
    defaultBranch: source.defaultBranch,
    commits,
    unlisted,
  });
}

async function openPull(
  { store, github, redactor }: WorkerServices,
  { repo, source, edit }: Asked<"revert">,
  { branch, commit }: { branch: string; commit: string },
): Promise<Phrase> {
  const { defaultBranch: base } = source;
  const why = say`Until then, ${code(base)} has the code that it reverts.`;
  const slug = github?.slugOf(repo);
  const revert = await findRevert(store, repo.id, commit);
  if (!github || !slug || !revert) return say`Merge ${code(branch)} into ${code(base)} yourself. ${why}`;
  try {
    const { number, url } = await github.openPull(slug, {
      branch,
      base,
      title: revert.title,
      body: revert.body,
    });
    return say`Merge ${{ url, label: `pull request #${number}` }} too. ${why}`;
  } catch (error) {
    if (!(error instanceof GitHubUnavailable)) throw error;
    return say`⚠️ It has no pull request. ${redactor.scrub(error.message)} Open one yourself, or run ${code(`/tf revert ${edit.run}`)} again.`;
  }
}

/** A run may have brought the root itself. */
async function partByPresence(
  { repositories }: WorkerServices,
  { repo, source, roots }: Writing<"revert">,
  head: string,
) {
  const layout = await repositories.layout(repo, source.base, head);
  const gone = roots.filter((root) => !rootIn(layout, root));
  return { gone, kept: roots.filter((root) => !gone.includes(root)) };
}

/** A converge run may have applied a root more than once. */
function namesOf(roots: RootName[]): RootName[] {
  return [
    ...new Map(
      roots.map(({ dir, workspace }) => [rootLabel({ dir, workspace }), { dir, workspace }]),
    ).values(),
  ];
}

function filesOf(paths: string[]): Phrase {
  return listOf(
    paths.map((path) => code(path.slice(0, LONGEST_PATH))),
    5,
  );
}

function argumentsFor(roots: RootName[]): string {
  const [one, another] = new Set(roots.map(({ workspace }) => workspace));
  const dirs = [...new Set(roots.map(({ dir }) => dir))].join(" ");
  return one === undefined || another !== undefined ? dirs : rootLabel({ dir: dirs, workspace: one });
}

function planCommand(target: string, roots: RootName[]): Phrase {
  return [code(`/tf plan ${target} ${roots.length > 5 ? "" : argumentsFor(roots)}`.trimEnd())];
}
