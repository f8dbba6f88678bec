import type { RepoConfig } from "../../config/schema.ts";
import { pullComment } from "../../github/comment.ts";
import type { GitHub } from "../../github/github.ts";
import { isTransient } from "../../github/unavailable.ts";
import {
  commitStatuses,
  describeStatus,
  finalApply,
  type BranchRoot,
  type CommitStatus,
} from "../../runs/commit-status.ts";
import { besideFix, fixStatus, verificationOf } from "../../runs/fixes.ts";
import { code, say, type Phrase } from "../../runs/phrase.ts";
import { withNote } from "../../runs/root.ts";
import type { Source, StartedRun } from "../../runs/run.ts";
import { isBusy, isPlanning } from "../../runs/transitions.ts";
import { describeUnclaimed, namingUnclaimed } from "../../runs/unclaimed.ts";
import { describeVersions } from "../../runs/versions.ts";
import { whyLines } from "../../runs/why.ts";
import { markReported } from "../../store/branches.ts";
import { owe } from "../../store/owed-jobs.ts";
import { loadCrossRootFindings, loadDetail, loadText } from "../../store/plans.ts";
import { saveGitHubName } from "../../store/repositories.ts";
import { changeRoot } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { messageOf } from "../../support/errors.ts";
import type { WorkerServices } from "../services.ts";
import { readBranch } from "./branch-roots.ts";
import { rulesForComment } from "./comment-rules.ts";
import { Reporter } from "./reporter.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "log" | "github" | "redactor">;

const FILES_NAMED = 10;
const VERSIONS_NAMED = 10;

/** Tells GitHub where a branch stands. It is retried apart from the runs, so GitHub being down delays none. */
export async function reportBranch(worker: Needs, job: { repo: string; branch: string }): Promise<void> {
  const { store, config, github } = worker;
  const repo = config.repos[job.repo];
  // The job before this one may have struck the branch off since it last changed.
  await markReported(store, job, false);
  const slug = repo && github?.slugOf(repo);
  const branch = slug && (await readBranch(worker, repo, job.branch));
  if (github && branch) {
    const { run, roots } = branch;
    const subject = { ...job, head: run.source.head, isBusy: roots.some(isUnderWay) };
    const reporter = await Reporter.open(worker, subject);
    await report({ ...worker, github }, reporter, { ...repo, github: slug }, run, roots);
    await saveGitHubName(store, slug, github.connection.presentName(slug));
    if (reporter.isBehind) return;
  }
  await markReported(store, job, true);
}

function isUnderWay({ root }: BranchRoot): boolean {
  return root !== undefined && (isBusy(root) || root.status === "approved");
}

async function report(
  { store, config, github, redactor }: Needs & { github: GitHub },
  reporter: Reporter,
  repo: RepoConfig & { github: string },
  run: StartedRun,
  roots: BranchRoot[],
): Promise<void> {
  const { source } = run;
  const { head, pull } = source;
  const slug = repo.github;
  const statuses = commitStatuses(roots).map((own) => namingUnclaimed(own, run.unclaimed));
  // A passing status says what it leaves out. The others only count roots.
  const outcomeOf = ({ state, description }: CommitStatus) => (state === "success" ? description : state);
  const takenBack = statuses.filter(({ context, state }) => state !== "success" && reporter.mayPass(context));
  // A merge group may have passed on the strength of one.
  if (takenBack.length > 0) await owe(store, "merge-queue", { repo: repo.id });
  // A limit may let only the first write through.
  for (const status of new Set([...takenBack.toReversed(), ...statuses])) {
    const content = { ...status, url: run.link };
    const what = { content, outcome: outcomeOf(status), passes: status.state === "success" };
    await reporter.tell(status.context, what, () => github.setStatus(slug, head, content));
  }
  if (!pull) return;
  const shown = roots.map((entry) => [
    entry.label,
    describeStatus(entry),
    entry.root?.plan?.id,
    entry.root?.run,
  ]);
  const rules = await Promise.all(roots.map(({ root }) => rulesForComment({ store, config }, root)));
  const fixes = roots.flatMap(({ root }) => (root && fixStatus(root)) || []);
  const comment = {
    content: [pull.number, run.link, shown, rules, run.unclaimed, ...fixes],
    outcome: [pull.number, run.id, statuses.map(outcomeOf), ...fixes],
  };
  await reporter.tell("comment", comment, async () => {
    const planned = roots.flatMap(({ root }) => root ?? []);
    const body = pullComment({
      head,
      threadUrl: run.link,
      why: whyLines(run, planned),
      versions: describeVersions(planned, VERSIONS_NAMED),
      note: roots.length === 0 ? "No root is affected." : undefined,
      unclaimed:
        run.unclaimed && describeUnclaimed(run.unclaimed, `${repo.name}#${pull.number}`, FILES_NAMED),
      roots: await Promise.all(
        roots.map(async (root, at) => ({ ...(await commentPart(store, root)), rules: rules[at] })),
      ),
    });
    await github.upsertComment(slug, pull.number, redactor.scrub(body));
  });

  const applied = repo.merge_after_apply ? finalApply(roots) : undefined;
  if (!applied) return;
  await reporter.tell("merge", { content: pull.number, outcome: pull.number }, async () => {
    const text = await merge(github, repo, source, pull.number).catch((error: unknown) => {
      if (isTransient(error)) throw error;
      return say`Pull request #${pull.number} was not merged, so merge it by hand. ${redactor.scrub(messageOf(error))}`;
    });
    await changeRoot(store, applied, (root) => withNote(root, { text }));
    await store.queues.add("settle-holds", { repo: repo.id });
  });
}

async function merge(
  github: GitHub,
  repo: RepoConfig & { github: string },
  { head, defaultBranch }: Source,
  number: number,
): Promise<Phrase> {
  const { baseBranch } = await github.pull(repo.github, number);
  if (baseBranch !== defaultBranch)
    return say`Pull request #${number} was not merged: it goes into ${code(baseBranch)}, not ${code(defaultBranch)}.`;
  await github.merge(repo.github, number, head, repo.merge_method);
  return say`Every affected root is applied, so pull request #${number} was merged.`;
}

const NO_DETAIL = "The diff and the findings have expired, or were saved with another secret key.";

async function commentPart(store: Store, entry: BranchRoot) {
  const { label, root } = entry;
  const detail = root?.plan && (await loadDetail(store, root.plan.id));
  const fix = root && fixStatus(root);
  const patch = root && verificationOf(root)?.patch;
  return {
    label,
    fix: fix ? { status: fix, patch: patch && (await loadText(store, patch)) } : undefined,
    status: describeStatus(entry),
    counts: root?.plan?.counts,
    plan: root && !isPlanning(root) ? root.plan : undefined,
    isApplied: root?.status === "applied",
    risks: detail?.risks,
    emptyState: root?.apply ? undefined : root?.plan?.emptyState,
    findings: [
      ...(root?.plan ? await loadCrossRootFindings(store, root.plan) : []),
      ...(root && detail ? detail.findings.map((finding) => besideFix(root, finding)) : []),
    ],
    // The apply has settled what the plan did not know.
    checkBlocks: detail?.checkBlocks?.filter(
      ({ status }) => status === "failed" || root?.status !== "applied",
    ),
    steps: root?.plan?.steps,
    diff: detail?.diff || root?.error || (root?.plan && !detail ? NO_DETAIL : undefined),
    diffLines: detail?.diffLines,
  };
}
