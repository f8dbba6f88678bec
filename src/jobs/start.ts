import { rulesFor } from "../config/rules.ts";
import type { RepoConfig } from "../config/schema.ts";
import { isAmong, type Groups } from "../runs/people.ts";
import { listOf, person, say, type Phrase } from "../runs/phrase.ts";
import { queuedRoot, type RunRoot } from "../runs/root.ts";
import { rootLabel, type Run, type Source } from "../runs/run.ts";
import { stop } from "../runs/transitions.ts";
import { keys } from "../store/keys.ts";
import { readRun, saveRoot, saveRun } from "../store/runs.ts";
import type { Transaction } from "../store/transaction.ts";
import { knownGroups, repoOf } from "../store/views.ts";
import { messageOf, Refusal } from "../support/errors.ts";
import { joinBranch } from "./branch-record.ts";
import { selectRoots, type Selection } from "./select-roots.ts";
import { MOST_ATTEMPTS, type Services, type WorkerServices } from "./services.ts";
import { resolveSource } from "./source.ts";

export function isStarting(run: Run): boolean {
  return !run.source && !run.refusal;
}

/** Turns a request into commits and roots. */
export async function startRun(worker: WorkerServices, { run: id }: { run: string }): Promise<void> {
  const { store, config } = worker;
  const run = await store.transact(async (tx) => {
    const found = await readRun(tx, id);
    if (!isStarting(found)) return undefined;
    tx.write(keys.run(id), { ...found, startAttempts: found.startAttempts + 1 });
    return found;
  });
  if (!run) return;

  try {
    if (run.startAttempts >= MOST_ATTEMPTS)
      throw new Refusal(
        `The run could not be started in ${MOST_ATTEMPTS} attempts. The worker's log has the cause.`,
      );
    const repo = repoOf(config, run.repo);
    const source = await resolveSource(worker, repo, run.request);
    const selection = await selectRoots(worker, repo, run, source);
    const groups = await knownGroups(store.reader(), plannersIn(repo));
    await store.transact(async (tx) => {
      const current = await readRun(tx, id);
      if (isStarting(current)) await beginRun(tx, current, { repo, source, selection, groups });
    });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    await refuseRun(worker, id, [worker.redactor.scrub(messageOf(error))]);
  }
}

export async function refuseRun({ store }: Services, id: string, refusal: Phrase): Promise<void> {
  await store.transact(async (tx) => {
    const run = await readRun(tx, id);
    if (isStarting(run)) saveRun(tx, { ...run, refusal });
  });
}

export function plannersIn(repo: RepoConfig): string[] {
  return [repo, ...repo.rules].flatMap((layer) => layer.planners ?? []);
}

export function whyNotPlanner(
  repo: RepoConfig,
  dir: string,
  user: string,
  groups: Groups,
): Phrase | undefined {
  const { planners } = rulesFor(repo, dir);
  if (!planners || isAmong(user, planners, groups)) return undefined;
  return say`Only ${listOf(planners.map(person))} may plan this root.`;
}

interface Beginning {
  repo: RepoConfig;
  source: Source;
  selection: Selection;
  groups: Groups;
}

export async function beginRun(
  tx: Transaction,
  request: Run,
  { repo, source, selection, groups }: Beginning,
): Promise<void> {
  const run = { ...request, source, rootCount: selection.roots.length, leftBehind: selection.leftBehind };
  const roots = rootsFor(
    run,
    repo,
    selection,
    new Map(selection.roots.map((root, index) => [rootLabel(root), index])),
  );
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

export function rootsFor(
  run: Run,
  repo: RepoConfig,
  selection: Selection,
  indexOf: Map<string, number>,
): RunRoot[] {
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
