import { rm, writeFile } from "node:fs/promises";
import { join, posix } from "node:path";
import { pushFiles } from "../git/push.ts";
import { movedBlocks } from "../review/moved-blocks.ts";
import { code, person, say, sha } from "../runs/phrase.ts";
import { planOf, withNote, type RootId, type RunRoot, type Verification } from "../runs/root.ts";
import { sourceOf, type Run } from "../runs/run.ts";
import { loadDetail, loadSecrets } from "../store/plans.ts";
import { changeRoot, readRoot } from "../store/runs.ts";
import { repoOf } from "../store/views.ts";
import { messageOf, Refusal } from "../support/errors.ts";
import { createRun } from "./create-run.ts";
import { withRoot } from "./open-root.ts";
import { codeOf } from "./plan.ts";
import { reviewOffThread } from "./review-thread.ts";
import type { WorkerServices } from "./services.ts";

const LONGEST_ERROR = 300;

/** Plans again with the proposed blocks in a scratch copy. It has a job of its own, so the first card never waits. */
export async function verifyMoves(worker: WorkerServices, id: RootId): Promise<void> {
  const { run, root } = await readRoot(worker.store.reader(), id);
  const { plan } = root;
  if (root.status !== "awaiting approval" || !plan || root.verification?.plan === plan.id) return;

  const redactor = worker.redactor.child().add((await loadSecrets(worker.store, plan.id)) ?? []);
  const subject = { plan: plan.id, blocks: plan.moveCount };
  let verification: Verification;
  try {
    const blocks = await proposedBlocks(worker, root);
    const opening = { phase: "plan", scratch: true, redactor, signal: worker.stopping } as const;
    verification = await withRoot(
      worker,
      codeOf(worker, run, root, plan.base),
      opening,
      async ({ folder }) => {
        const file = join(folder.rootDir, "tfchat-moved.tf");
        await rm(file, { force: true });
        await writeFile(file, blocks, { flag: "wx" });
        const { changed } = await folder.plan(run.request);
        const review = changed ? await reviewOffThread(await folder.showJson()) : undefined;
        const destroy = review?.counts.destroy ?? 0;
        return { ...subject, destroy, verified: destroy < plan.counts.destroy && !review?.moves.length };
      },
    );
  } catch (error) {
    if (worker.stopping.aborted) return;
    verification = {
      ...subject,
      error: redactor.scrub(messageOf(error)).replaceAll(/\s+/g, " ").slice(0, LONGEST_ERROR),
    };
  }
  await changeRoot(worker.store, id, (current) => ({ ...current, verification }));
}

/** Pushes the verified blocks to the branch, then plans it again. */
export async function commitFix(worker: WorkerServices, id: RootId): Promise<void> {
  const { run, root } = await readRoot(worker.store.reader(), id);
  const { fixBy } = root;
  if (!fixBy) return;
  let text;
  try {
    const head = await pushBlocks(worker, run, root);
    const { kind, repo, channel, thread, request } = run;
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
    text = say`${person(fixBy)} had the moved blocks pushed to ${code(sourceOf(run).branch)} as ${sha(head)}. A new plan follows.`;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    text = say`${person(fixBy)}, the fix was not pushed: ${worker.redactor.scrub(error.message)}`;
  }
  await changeRoot(worker.store, id, (current) => withNote({ ...current, fixBy: undefined }, { text }));
}

async function proposedBlocks({ store }: WorkerServices, root: RunRoot): Promise<string> {
  const detail = await loadDetail(store, planOf(root).id);
  if (!detail) throw new Refusal("The plan is no longer stored.");
  return movedBlocks(detail.moves);
}

async function pushBlocks(worker: WorkerServices, run: Run, root: RunRoot): Promise<string> {
  const { branch, head } = sourceOf(run);
  const mirror = worker.repositories.mirror(repoOf(worker.config, run.repo));
  await mirror.ensure([head]);
  const path = posix.join(root.dir, "moved.tf");
  const tree = await mirror.tree(head);
  if (tree.entries.get(path)?.mode === "120000")
    throw new Refusal(`${path} is a symbolic link. Paste the blocks by hand.`);
  const existing = (await tree.read([path])).get(path)?.trimEnd();
  const content = `${existing ? `${existing}\n\n` : ""}${(await proposedBlocks(worker, root)).trimEnd()}\n`;
  return pushFiles(mirror, {
    branch,
    parent: head,
    files: { [path]: content },
    message: `Add moved blocks to ${root.dir}`,
  });
}
