import { plannersIn } from "../../config/people.ts";
import { RemoteUnreachable } from "../../git/mirror.ts";
import { isTransient } from "../../github/unavailable.ts";
import type { Services } from "../../requests/services.ts";
import { operationOf } from "../../runs/operations.ts";
import type { Phrase } from "../../runs/phrase.ts";
import { isEditing, isStarting, type Run } from "../../runs/run.ts";
import { countStartAttempt, readRun, saveRun } from "../../store/runs.ts";
import { noteUnstarted } from "../../store/unstarted.ts";
import { knownGroups, repoOf } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import { HOUR_MS } from "../../support/time.ts";
import { beginEdit } from "../edits/begin-edit.ts";
import { restoreCommit } from "../edits/stored-commit.ts";
import { beginRun } from "./begin-run.ts";
import { authorsIfKnown, lastMergedRun } from "./branch-history.ts";
import { replacePressedCard } from "./join-branch.ts";
import { selectRoots } from "./select-roots.ts";
import { MOST_ATTEMPTS, type WorkerServices } from "../services.ts";
import { resolveSource, whyMerged } from "./source.ts";

/** Turns a request into commits and roots. */
export async function startRun(worker: WorkerServices, { run: id }: { run: string }): Promise<void> {
  const { store, config } = worker;
  const run = await store.transact(async (tx) => {
    const found = await readRun(tx, id);
    if (!isStarting(found) || isEditing(found)) return undefined;
    countStartAttempt(tx, found);
    return found;
  });
  if (!run) return;

  try {
    if (run.startAttempts >= MOST_ATTEMPTS)
      throw new Refusal(
        `The run could not be started in ${MOST_ATTEMPTS} attempts. The worker's log has the cause.`,
      );
    const repo = repoOf(config, run.repo);
    const preview = run.edit?.stage === "preview" ? run.edit : undefined;
    await restoreCommit(worker, repo, run);
    const source = preview
      ? { ...preview.source, head: preview.commit, unpushed: true, onGitHub: false }
      : await resolveSource(worker, repo, run.request);
    if (run.request.edit && !run.edit) {
      const refusal = await beginEdit(worker, { run, repo, source, edit: run.request.edit });
      return refusal && (await refuseRun(worker, id, refusal, false));
    }
    // That request was for work that is done, and says nothing of later work under the same name.
    const merged = await whyMerged(worker, repo, source);
    if (merged) return await refuseRun(worker, id, [worker.redactor.scrub(merged)], false);
    const request = preview ? { ...run.request, dirs: [], roots: preview.roots } : run.request;
    const selection = await selectRoots(worker, repo, { ...run, request }, source);
    const { applies } = operationOf(run);
    const [mergedAt, commitAuthors] = applies
      ? await Promise.all([lastMergedRun(worker, repo, source), authorsIfKnown(worker, repo, source)])
      : [];
    const groups = await knownGroups(store, plannersIn(repo));
    await store.transact(async (tx) => {
      const current = await readRun(tx, id);
      const beginning = { config, repo, source: { ...source, commitAuthors }, selection, groups, mergedAt };
      if (isStarting(current)) await beginRun(tx, current, beginning);
    });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (waitsOut(error, run, store.now)) {
      worker.log.warn({ run: id, err: error }, "could not start an automatic plan yet");
      return store.transact(async (tx) => countStartAttempt(tx, await readRun(tx, id), -1));
    }
    await refuseRun(worker, id, [worker.redactor.scrub(error.message)]);
  }
}

/** Nobody is there to press Re-plan on an automatic plan, so the sweep starts it again for a time. */
function waitsOut(error: Refusal, { trigger, createdAt }: Run, now: number): boolean {
  const isOutage = isTransient(error) || error instanceof RemoteUnreachable;
  return isOutage && trigger === "pull request" && now - createdAt < HOUR_MS;
}

export async function refuseRun(
  { store }: Services,
  id: string,
  refusal: Phrase,
  stands = true,
): Promise<void> {
  await store.transact(async (tx) => {
    const run = await readRun(tx, id);
    if (!isStarting(run)) return;
    saveRun(tx, { ...run, refusal });
    if (stands) await noteUnstarted(tx, run, store.retentionMs);
    await replacePressedCard(tx, run);
  });
}
