import { rulesFor } from "../config/rules.ts";
import type { RepoConfig } from "../config/schema.ts";
import { pullComment } from "../github/comment.ts";
import { commitStatuses, isReadyToMerge, type BranchRoot } from "../runs/commit-status.ts";
import { say } from "../runs/phrase.ts";
import { withNote } from "../runs/root.ts";
import { isOrdinary, rootLabel, type Run, type Source } from "../runs/run.ts";
import { indexes, keys, type BranchRecord } from "../store/keys.ts";
import { loadDetail } from "../store/plans.ts";
import { changeRoot, readRun } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../support/errors.ts";
import { hashOf } from "../support/hash.ts";
import type { WorkerServices } from "./services.ts";

/** Tells GitHub where a branch stands. It is retried apart from the runs, so GitHub being down delays none. */
export async function reportBranch(
  worker: WorkerServices,
  job: { repo: string; branch: string },
): Promise<void> {
  const { store, config } = worker;
  const repo = config.repos[job.repo];
  const record = await store.read(keys.branch(job.repo, job.branch));
  const run = record && (await store.read(keys.run(record.latestRun)));
  if (repo && record && run?.source)
    await report(worker, repo, run, run.source, await rootsAtHead(store, repo, record, run.source.head));
  await store.redis.srem(indexes.unreported, JSON.stringify({ repo: job.repo, branch: job.branch }));
}

async function report(
  worker: WorkerServices,
  repo: RepoConfig,
  run: Run,
  { branch, head, pull }: Source,
  roots: BranchRoot[],
): Promise<void> {
  const { store, github, redactor } = worker;
  const slug = repo.github;
  if (!github || !slug) return;
  const sent = (await store.read(keys.reported(repo.name, branch))) ?? {};
  const once = async (name: string, content: unknown, send: () => Promise<void>) => {
    const hash = hashOf([head, content]);
    if (sent[name] === hash) return;
    await send();
    sent[name] = hash;
    await store.transact((tx) => tx.write(keys.reported(repo.name, branch), sent, store.retentionMs));
  };

  for (const status of commitStatuses(roots)) {
    const linked = { ...status, url: run.link };
    await once(status.context, linked, () => github.setStatus(slug, head, linked));
  }
  if (!pull) return;
  const shown = roots.map(({ label, root }) => [label, root?.status, root?.plan?.id]);
  await once("comment", [pull.number, run.link, shown], async () => {
    const body = pullComment({
      head,
      threadUrl: run.link,
      roots: await Promise.all(roots.map((root) => commentPart(store, root))),
    });
    await github.upsertComment(slug, pull.number, redactor.scrub(body));
  });

  const applied = roots.find(({ root }) => root?.status === "applied")?.root;
  if (!repo.merge_after_apply || !applied || !isReadyToMerge(roots)) return;
  await once("merge", pull.number, async () => {
    const text = await github.merge(slug, pull.number, head, repo.merge_method).then(
      () => say`Every affected root is applied, so pull request #${pull.number} was merged.`,
      (error: unknown) =>
        say`Pull request #${pull.number} was not merged: ${redactor.scrub(messageOf(error))} Merge it by hand.`,
    );
    await changeRoot(store, applied, (root) => withNote(root, { text }));
    await store.queues.add("settle-holds", { repo: repo.name });
  });
}

/** Each root's latest run at this head. An affected root that nobody has planned is listed without one. */
async function rootsAtHead(
  store: Store,
  repo: RepoConfig,
  record: BranchRecord,
  head: string,
): Promise<BranchRoot[]> {
  const reader = store.reader();
  const affected = new Map(record.affected.map((name) => [rootLabel(name), name]));
  const roots = [...new Set([...affected.keys(), ...Object.keys(record.roots)])].map(
    async (label): Promise<BranchRoot[]> => {
      const name = affected.get(label);
      const entry = {
        label,
        affected: name !== undefined,
        afterMerge: name !== undefined && rulesFor(repo, name.dir).apply_from === "default_branch",
      };
      for (const id of (record.roots[label] ?? []).toReversed()) {
        const root = await reader.read(keys.root(id));
        const run = root && (await readRun(reader, id.run));
        if (run?.source?.head === head) return [{ ...entry, root, whole: isOrdinary(run.request) }];
      }
      return name ? [{ ...entry, whole: false }] : [];
    },
  );
  return (await Promise.all(roots)).flat();
}

async function commentPart(store: Store, { label, root }: BranchRoot) {
  const detail = root?.plan && (await loadDetail(store, root.plan.id));
  return {
    label,
    status: root?.status ?? "not planned",
    counts: root?.plan?.counts,
    findings: detail?.findings ?? [],
    diff: detail?.diff || root?.error,
  };
}
