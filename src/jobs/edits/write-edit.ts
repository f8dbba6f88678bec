import { rulesFor } from "../../config/rules.ts";
import { packOf } from "../../git/packs.ts";
import { patchBetween } from "../../git/push.ts";
import type { StoredDraft } from "../../runs/edits.ts";
import { say, type Phrase } from "../../runs/phrase.ts";
import { isStarting, onDefaultBranch, type Source } from "../../runs/run.ts";
import { savePack } from "../../store/edits.ts";
import { Abandoned, ShuttingDown } from "../../store/leases.ts";
import { saveText } from "../../store/plans.ts";
import { readRun } from "../../store/runs.ts";
import { Refusal } from "../../support/errors.ts";
import type { WorkerServices } from "../services.ts";
import type { Draft, Instead, Writing } from "./author.ts";
import { authorOf } from "./authors.ts";

const CANCEL_CHECK_MS = 1000;
/** Paths are on every card, and a sensitive value may well be `production`. */
const FILE_HEADER = /^diff --git .*\n(?:[^@].*\n)*/gm;

type Unsignalled = Omit<Writing, "signal">;

/** Has the commit written, and keeps it where every worker finds it. */
export async function writeEdit(
  worker: WorkerServices,
  writing: Unsignalled,
): Promise<StoredDraft | Instead | { nothing: Phrase }> {
  const { repo, source, redactor, edit, roots } = writing;
  if (edit.kind !== "revert" && roots.some((root) => !worker.pools.includes(rulesFor(repo, root).pool)))
    throw new Refusal("A root's pool has changed since the request. Ask again.");
  const draft = await untilStopped(worker, writing.run.id, (signal) =>
    authorOf(edit).write(worker, { ...writing, signal }),
  );
  if ("nothing" in draft) return redactor.scrubAll(draft);
  if ("instead" in draft) return { ...draft, summary: redactor.scrubAll(draft.summary) };
  if (draft.commit === source.head) return { nothing: say`The code has this change already.` };

  const byHand = await byHandOf(worker, writing, draft);
  const mirror = worker.repositories.mirror(repo);
  await savePack(worker.store, draft.commit, await packOf(mirror, draft.commit, source.head));
  const { summary, caution } = draft;
  const whyNotPushed = (draft.newBranch ? undefined : whyUnpushable(source)) ?? draft.whyNotPushed;
  return {
    ...redactor.scrubAll({ summary, caution, whyNotPushed }),
    commit: draft.commit,
    branch: draft.newBranch ?? source.branch,
    isNewBranch: draft.newBranch !== undefined,
    roots: draft.roots.map(({ dir, workspace }) => ({ dir, workspace })),
    byHand,
  };
}

function whyUnpushable(source: Source): Phrase | undefined {
  if (onDefaultBranch(source)) return say`tfchat never pushes to the default branch.`;
  return source.pull?.fork ? say`the branch is in a fork.` : undefined;
}

/** Masked, a patch would not apply. So it gets as much context as shows no secret. */
async function byHandOf(
  { store, repositories }: WorkerServices,
  { repo, source, redactor }: Unsignalled,
  { commit, commands }: Draft,
): Promise<StoredDraft["byHand"]> {
  if (commands !== undefined) return { text: await saveText(store, redactor.scrub(commands)) };
  for (const context of [3, 1, 0]) {
    const patch = await patchBetween(repositories.mirror(repo), source.head, commit, context);
    const command = context > 0 ? "git apply" : "git apply --unidiff-zero";
    const hunks = patch.replaceAll(FILE_HEADER, "");
    if (redactor.scrub(hunks) === hunks) return { text: await saveText(store, patch), command };
  }
  throw new Refusal("The change would show a secret, so it is neither pushed nor attached. Make it by hand.");
}

/** A run without roots has no lease by which a cancel would reach its job. */
async function untilStopped<T>(
  { store, stopping }: WorkerServices,
  run: string,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  const shutDown = () => stop.abort(new ShuttingDown());
  const look = async () => isStarting(await readRun(store, run)) || stop.abort(new Abandoned());
  const timer = setInterval(() => void look().catch(() => {}), CANCEL_CHECK_MS);
  stopping.addEventListener("abort", shutDown);
  if (stopping.aborted) shutDown();
  try {
    return await work(stop.signal);
  } finally {
    clearInterval(timer);
    stopping.removeEventListener("abort", shutDown);
    // What was cut short must not pass for a result, or for a failure.
    stop.signal.throwIfAborted();
  }
}
