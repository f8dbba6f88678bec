import { effectiveRules } from "../../config/effective-rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { pullComment } from "../../github/comment.ts";
import type { GitHub } from "../../github/github.ts";
import { isTransient } from "../../github/unavailable.ts";
import type { BranchRecord } from "../../runs/branch.ts";
import {
  commitStatuses,
  describeStatus,
  finalApply,
  type BranchRoot,
  type CommitStatus,
} from "../../runs/commit-status.ts";
import { rootLabel } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import { Order } from "../../runs/order.ts";
import { code, say, type Phrase } from "../../runs/phrase.ts";
import { withNote, type RunRoot } from "../../runs/root.ts";
import type { Run, Source } from "../../runs/run.ts";
import { isBusy } from "../../runs/transitions.ts";
import { describeUnclaimed, namingUnclaimed } from "../../runs/unclaimed.ts";
import { findBranchRecord, markReported, usesMergeQueue } from "../../store/branches.ts";
import { loadCrossRootFindings, loadDetail } from "../../store/plans.ts";
import { saveGitHubName } from "../../store/repositories.ts";
import { changeRoot, findRun, readRoots } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { messageOf } from "../../support/errors.ts";
import type { WorkerServices } from "../services.ts";
import { Reporter } from "./reporter.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "log" | "github" | "redactor">;

const FILES_NAMED = 10;
/** Until a status that was just written can be read. */
const STATUS_LAG_MS = 2000;

/** Tells GitHub where a branch stands. It is retried apart from the runs, so GitHub being down delays none. */
export async function reportBranch(worker: Needs, job: { repo: string; branch: string }): Promise<void> {
  const { store, config, github } = worker;
  const repo = config.repos[job.repo];
  const record = await findBranchRecord(store, job);
  const run = record && (await findRun(store, record.latestRun));
  // The job before this one may have struck the branch off since it last changed.
  await markReported(store, job, false);
  if (github && repo?.github && record && run?.source) {
    const { source } = run;
    const roots = await rootsAtHead(worker, repo, record, source.head);
    const reporter = await Reporter.open(worker, {
      ...job,
      head: source.head,
      isBusy: roots.some(isUnderWay),
    });
    await report(
      { ...worker, github },
      reporter,
      { ...repo, github: repo.github },
      { ...run, source },
      roots,
    );
    await saveGitHubName(store, repo.github, github.connection.presentName(repo.github));
    if (reporter.isBehind) return;
  }
  await markReported(store, job, true);
}

function isUnderWay({ root }: BranchRoot): boolean {
  return root !== undefined && (isBusy(root) || root.status === "approved");
}

async function report(
  { store, github, redactor }: Needs & { github: GitHub },
  reporter: Reporter,
  repo: RepoConfig & { github: string },
  run: Run & { source: Source },
  roots: BranchRoot[],
): Promise<void> {
  const { source } = run;
  const { head, pull } = source;
  const slug = repo.github;
  const statuses = commitStatuses(roots).map((own) => namingUnclaimed(own, run.unclaimed));
  // A passing status says what it leaves out. The others only count roots.
  const outcomeOf = ({ state, description }: CommitStatus) => (state === "success" ? description : state);
  for (const status of statuses) {
    const content = { ...status, url: run.link };
    await reporter.tell(status.context, { content, outcome: outcomeOf(status) }, async () => {
      await github.setStatus(slug, head, content);
      // A merge group may have passed on the strength of the status that this one replaces.
      if (pull && status.state !== "success" && (await usesMergeQueue(store, repo.id)))
        await store.queues.add("merge-queue", { repo: repo.id }, { delay: STATUS_LAG_MS });
    });
  }
  if (!pull) return;
  const shown = roots.map((entry) => [
    entry.label,
    describeStatus(entry),
    entry.root?.plan?.id,
    entry.root?.run,
  ]);
  const comment = {
    content: [pull.number, run.link, shown, run.unclaimed],
    outcome: [pull.number, run.id, statuses.map(outcomeOf)],
  };
  await reporter.tell("comment", comment, async () => {
    const body = pullComment({
      head,
      threadUrl: run.link,
      note: roots.length === 0 ? "No root is affected." : undefined,
      unclaimed:
        run.unclaimed && describeUnclaimed(run.unclaimed, `${repo.name}#${pull.number}`, FILES_NAMED),
      roots: await Promise.all(roots.map((root) => commentPart(store, root))),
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

const NO_DETAIL = "The diff and the findings have expired, or were saved with another secret key.";

async function commentPart(store: Store, entry: BranchRoot) {
  const { label, root } = entry;
  const detail = root?.plan && (await loadDetail(store, root.plan.id));
  return {
    label,
    status: describeStatus(entry),
    counts: root?.plan?.counts,
    emptyState: root?.apply ? undefined : root?.plan?.emptyState,
    findings: [
      ...(root?.plan ? await loadCrossRootFindings(store, root.plan) : []),
      ...(detail?.findings ?? []),
    ],
    // The apply has settled what the plan did not know.
    checkBlocks: detail?.checkBlocks?.filter(
      ({ status }) => status === "failed" || root?.status !== "applied",
    ),
    diff: detail?.diff || root?.error || (root?.plan && !detail ? NO_DETAIL : undefined),
  };
}
