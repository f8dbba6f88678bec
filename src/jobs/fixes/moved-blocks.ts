import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { withMovedBlocks } from "../../checks/fixes.ts";
import { pushFiles } from "../../git/push.ts";
import { createRun } from "../../requests/start.ts";
import { maskReview } from "../../review/mask.ts";
import { movedBlocks } from "../../review/moved-blocks.ts";
import { hasVerifiedMoves, keepsMovedObjects, verificationOf } from "../../runs/fixes.ts";
import type { RootId } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import { code, person, say, sha, type Phrase } from "../../runs/phrase.ts";
import type { PlanDetail } from "../../runs/plan.ts";
import { withNote, type PlannedRoot, type RunRoot, type Verification } from "../../runs/root.ts";
import type { StartedRun } from "../../runs/run.ts";
import { UNCHANGED } from "../../runs/summary.ts";
import { isWaiting } from "../../runs/transitions.ts";
import { loadDetail, loadSecrets } from "../../store/plans.ts";
import { changeRoot, readRoot } from "../../store/runs.ts";
import { findTask, finishTask } from "../../store/tasks.ts";
import { repoOf } from "../../store/views.ts";
import { messageOf, Refusal } from "../../support/errors.ts";
import { MASK } from "../../support/redact.ts";
import { codeOf, withRoot } from "../open-root.ts";
import { reviewOffThread } from "../plan/review-thread.ts";
import type { WorkerServices } from "../services.ts";

type Needs = Pick<
  WorkerServices,
  | "config"
  | "store"
  | "log"
  | "dataDir"
  | "botEnv"
  | "repositories"
  | "workbench"
  | "github"
  | "stopping"
  | "redactor"
>;

const LONGEST_ERROR = 300;

/** Plans again with the proposed blocks in a scratch copy. It has a job of its own, so the first card never waits. */
export async function verifyMoves(worker: Needs, id: RootId): Promise<void> {
  const { run, root } = await readRoot(worker.store.reader(), id);
  if (root.status !== "awaiting approval" || verificationOf(root)) return;
  const { plan } = root;

  const redactor = worker.redactor.child().add((await loadSecrets(worker.store, plan.id)) ?? []);
  const subject = { plan: plan.id, blocks: plan.moveCount };
  let verification: Verification;
  try {
    const detail = await detailOf(worker, root);
    redactor.spare(detail.changes.map(({ address }) => address));
    const opening = { phase: "plan", scratch: true, redactor, signal: worker.stopping } as const;
    verification = await withRoot(
      worker,
      codeOf(worker, run, root, plan.base),
      opening,
      async ({ folder }) => {
        const file = join(folder.rootDir, "tfchat-moved.tf");
        await rm(file, { force: true });
        await writeFile(file, blocksOf(detail), { flag: "wx" });
        const { changed } = await folder.plan(run.request);
        const facts = { secrets: redactor.secrets };
        const found = changed ? await reviewOffThread(await folder.showJson(), facts) : UNCHANGED;
        const review = maskReview(found, redactor);
        return { ...subject, destroy: review.counts.destroy, verified: keepsMovedObjects(detail, review) };
      },
    );
  } catch (error) {
    if (worker.stopping.aborted) return;
    verification = {
      ...subject,
      error: redactor.scrub(messageOf(error)).replaceAll(/\s+/g, " ").slice(0, LONGEST_ERROR),
    };
  }
  await changeRoot(worker.store, id, (current) =>
    isWaiting(current) ? { ...current, verification } : current,
  );
}

/** Pushes the verified blocks to the branch, then plans it again. */
export async function commitFix(worker: Needs, id: RootId): Promise<void> {
  const { run, root } = await readRoot(worker.store.reader(), id);
  const fixBy = (await findTask(worker.store, id, "commit-fix"))?.by;
  if (!fixBy) return;
  let pushed: Phrase | undefined;
  let text: Phrase;
  try {
    const head = await pushBlocks(worker, run, root);
    pushed = say`${person(fixBy)} had the moved blocks pushed to ${code(run.source.branch)} as ${sha(head)}.`;
    const { kind } = operationOf(run);
    const { repo, channel, thread, request } = run;
    // Whoever wrote the change stays its requester, and so still cannot approve it.
    await createRun(worker, {
      kind,
      repo,
      channel,
      thread,
      request,
      trigger: "person",
      requester: run.requester ?? fixBy,
    });
    text = say`${pushed} A new plan follows.`;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const cause = worker.redactor.scrub(error.message);
    text = pushed
      ? say`${pushed} No new plan was started: ${cause}`
      : say`${person(fixBy)}, Commit fix failed. ${cause}`;
  }
  await finishTask(worker.store, id, "commit-fix", (current) => withNote(current, { text }));
}

async function detailOf({ store }: Needs, root: PlannedRoot): Promise<PlanDetail> {
  const detail = await loadDetail(store, root.plan.id);
  if (!detail) throw new Refusal("The plan is no longer stored, or cannot be decrypted.");
  return detail;
}

/** The review withholds a block with a secret that it knows. This catches the bot's own, and plans stored by release 0.1.0. */
function blocksOf({ moves }: PlanDetail): string {
  const blocks = movedBlocks(moves);
  if (blocks.includes(MASK))
    throw new Refusal("An address in the moved blocks is masked, so they would move nothing.");
  return blocks;
}

async function pushBlocks(worker: Needs, run: StartedRun, root: RunRoot): Promise<string> {
  if (root.status !== "awaiting approval" || !hasVerifiedMoves(root))
    throw new Refusal("The plan has moved on since the button was pressed, so nothing was pushed.");
  const { branch, head } = run.source;
  const repo = repoOf(worker.config, run.repo);
  const mirror = worker.repositories.mirror(repo);
  const merged = await worker.repositories.layout(repo, root.plan.base, head);
  if (merged.folders.generated.has(root.dir))
    throw new Refusal(`A stack generates ${root.dir}, so add the moved blocks to its source yourself.`);
  const blocks = blocksOf(await detailOf(worker, root));
  return pushFiles(mirror, {
    branch,
    parent: head,
    files: await withMovedBlocks(await mirror.tree(head), merged.tree, root.dir, blocks),
    message: `Add moved blocks to ${root.dir}`,
  });
}
