import { rulesFor } from "../config/rules.ts";
import type { RepoConfig } from "../config/schema.ts";
import type { Groups } from "../runs/people.ts";
import { queuedRoot, type RunRoot } from "../runs/root.ts";
import { rootLabel, type Run, type Source } from "../runs/run.ts";
import { stop } from "../runs/transitions.ts";
import { keys } from "../store/keys.ts";
import { saveRoot, saveRun } from "../store/runs.ts";
import type { Transaction } from "../store/transaction.ts";
import { joinBranch } from "./branch-record.ts";
import { whyNotPlanner } from "./people.ts";
import type { Selection } from "./select-roots.ts";

interface Beginning {
  repo: RepoConfig;
  source: Source;
  selection: Selection;
  groups: Groups;
}

/** Stores a run's source and queues its roots, but for those that its requester may not plan. */
export async function beginRun(
  tx: Transaction,
  request: Run,
  { repo, source, selection, groups }: Beginning,
): Promise<void> {
  const run = { ...request, source, rootCount: selection.roots.length, leftBehind: selection.leftBehind };
  const roots = rootsFor(run, repo, selection, selection.roots.map(rootLabel));
  saveRun(tx, run);
  const permitted: RunRoot[] = [];
  for (const root of roots) {
    tx.write(keys.root(root), root);
    const refusal = run.requester && whyNotPlanner(repo, root.dir, run.requester, groups);
    if (refusal) await saveRoot(tx, stop(root, "skipped", refusal));
    else permitted.push(root);
  }
  if (run.kind === "plan" || run.kind === "converge")
    await joinBranch(tx, run, permitted, selection.affected);
}

/** `labels` names every root of the run, in the order of their indexes. */
export function rootsFor(run: Run, repo: RepoConfig, selection: Selection, labels: string[]): RunRoot[] {
  const indexOf = new Map(labels.map((label, index) => [label, index]));
  return selection.roots.map(({ upstream, ...root }) =>
    queuedRoot({
      ...root,
      run: run.id,
      index: indexOf.get(rootLabel(root)) ?? 0,
      pool: rulesFor(repo, root.dir).pool,
      upstream: upstream.flatMap((name) => indexOf.get(rootLabel(name)) ?? []),
      since: Date.now(),
    }),
  );
}
