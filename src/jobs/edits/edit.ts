// Each stage is stored before the next begins, so that a repeat finds the same commit and never pushes a second one.
import { rootsAt } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { PushRejected } from "../../git/push.ts";
import { rootLabel } from "../../runs/names.ts";
import { say, type Phrase } from "../../runs/phrase.ts";
import { isEditing, isStarting, type Run } from "../../runs/run.ts";
import { spareAutoplan } from "../../store/automatic-runs.ts";
import { Abandoned, ShuttingDown } from "../../store/leases.ts";
import { countStartAttempt, readRun, saveRun } from "../../store/runs.ts";
import { repoOf } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import { EngineFailure } from "../../terraform/engine-failure.ts";
import { explain } from "../explain.ts";
import { pushCommit } from "../push.ts";
import { MOST_ATTEMPTS, type WorkerServices } from "../services.ts";
import { affectedBetween } from "../start/select-roots.ts";
import { refuseRun } from "../start/start.ts";
import { authorOf } from "./authors.ts";
import { restoreCommit } from "./stored-commit.ts";
import { writeEdit } from "./write-edit.ts";

type Drafted = Extract<Run["edit"], { commit: string }>;

const LONGEST_CAUSE = 1500;

/** Takes a run one stage nearer to having its commit. The start job then plans that. */
export async function editRun(worker: WorkerServices, { run: id }: { run: string }): Promise<void> {
  const { store } = worker;
  const run = await store.transact(async (tx) => {
    const found = await readRun(tx, id);
    if (!isEditing(found)) return undefined;
    countStartAttempt(tx, found);
    return found;
  });
  if (!run?.edit) return;
  const { edit } = run;
  const redactor = worker.redactor.child();
  const update = (change: (current: Run, now: number) => Run | undefined) =>
    store.transact(async (tx) => {
      const current = await readRun(tx, id);
      const next = current.edit?.stage === edit.stage && change(current, tx.now);
      if (next) saveRun(tx, { ...next, startAttempts: 0 });
    });

  try {
    if (run.startAttempts >= MOST_ATTEMPTS)
      throw new Refusal(
        `The work was cut short ${MOST_ATTEMPTS} times. The worker's log has the cause.${edit.stage === "pushing" ? ` Whether ${edit.commit.slice(0, 7)} reached ${edit.branch} is not known.` : ""}`,
      );
    const repo = repoOf(worker.config, run.repo);
    if (edit.stage === "pushing") return await update(await push(worker, repo, run, edit));
    if (edit.stage !== "writing") return;
    const { request, source, roots } = edit;
    const draft = await writeEdit(worker, { run, repo, source, edit: request, roots, redactor });
    await update((current) => {
      if (!isStarting(current)) return undefined;
      if ("nothing" in draft)
        return { ...current, edit: { ...edit, stage: "needless" }, refusal: draft.nothing };
      if ("instead" in draft) {
        const plain = { ...current.request, ...draft.instead, edit: undefined };
        return { ...current, request: plain, edit: { ...edit, stage: "found", summary: draft.summary } };
      }
      const drafted = { ...edit, ...draft, stage: "pushing" } as const;
      return draft.whyNotPushed ? asPreview(current, drafted) : { ...current, edit: drafted };
    });
  } catch (error) {
    if (error instanceof ShuttingDown) return update((current) => current);
    if (error instanceof Abandoned) return;
    if (!(error instanceof Refusal)) throw error;
    const { why: usual, error: detail } = explain(error, redactor);
    // The cause may be in the request, such as a wrong ID, and then no push would help.
    const why = error instanceof EngineFailure ? say`Nothing was written. The engine said:` : usual;
    // The commit may be on the branch, and then its requester must not approve another's plan of it.
    const stands = edit.stage === "pushing";
    await refuseRun(worker, id, detail ? say`${why}\n${detail.slice(0, LONGEST_CAUSE)}` : why, stands);
  }
}

function asPreview(run: Run, edit: Drafted): Run {
  return { ...run, operation: "preview", edit: { ...edit, stage: "preview" } };
}

/** Resolves to what the push makes of the run. */
async function push(
  worker: WorkerServices,
  repo: RepoConfig,
  run: Run,
  edit: Drafted,
): Promise<(current: Run, now: number) => Run> {
  const { request, source, branch, commit, roots } = edit;
  await restoreCommit(worker, repo, run);
  if (await plansWholeBranch(worker, repo, edit)) await spareAutoplan(worker.store, repo.id, commit);
  try {
    const parent = edit.isNewBranch ? undefined : source.head;
    await pushCommit(worker, { repo, run, by: run.requester, reason: request.kind, branch, commit, parent });
  } catch (error) {
    if (!(error instanceof PushRejected)) throw error;
    const whyNotPushed = [worker.redactor.scrub(error.message).slice(0, LONGEST_CAUSE)];
    return (current) => asPreview(current, { ...edit, whyNotPushed });
  }
  const more: Phrase | undefined = await authorOf(request)
    .afterPush?.(worker, { run, repo, source, edit: request }, { branch, commit })
    .catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      return [worker.redactor.scrub(error.message)];
    });
  // Also for a run that was cancelled a moment too late.
  return (current, now) => {
    const place = edit.isNewBranch ? { branch, pull: undefined } : {};
    return {
      ...current,
      // Plans that were asked for meanwhile are of the code before this commit, and must not replace its plan.
      createdAt: now,
      request: { ...current.request, ...place, edit: undefined, dirs: [], all: false, roots },
      edit: { ...edit, stage: "pushed", summary: more ? say`${edit.summary}\n${more}` : edit.summary },
    };
  };
}

/** An autoplan of the pushed commit would then only repeat this run. */
async function plansWholeBranch(
  worker: WorkerServices,
  repo: RepoConfig,
  { source, commit, roots }: Drafted,
): Promise<boolean> {
  if (!repo.autoplan) return false;
  const before = await worker.repositories.layout(repo, source.base);
  const after = await worker.repositories.layout(repo, source.base, commit);
  const { picked } = await affectedBetween(worker, repo, before, after);
  const planned = new Set(roots.map(rootLabel));
  return picked.flatMap(({ dir }) => rootsAt(repo, dir)).every((root) => planned.has(rootLabel(root)));
}
