import { withMovedBlocks } from "../../checks/fixes.ts";
import { rulesFor } from "../../config/rules.ts";
import { createRun } from "../../requests/start.ts";
import { listed, type Move } from "../../review/findings.ts";
import { maskReview } from "../../review/mask.ts";
import { movedBlocks } from "../../review/moved-blocks.ts";
import { isLoss, wrongLosses } from "../../review/shifts/list-moves.ts";
import { givesAwaySecret } from "../../review/source/secret-lines.ts";
import { hasVerifiedMoves, keepsMovedObjects, patchNote, verificationOf } from "../../runs/fixes.ts";
import { rootLabel, type RootId } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import { code, person, say, sha, type Phrase } from "../../runs/phrase.ts";
import type { PlanDetail } from "../../runs/plan.ts";
import { withNote, type Note, type PlannedRoot, type RunRoot, type Verification } from "../../runs/root.ts";
import type { StartedRun } from "../../runs/run.ts";
import { isWaiting } from "../../runs/transitions.ts";
import { loadDetail, loadFiles, loadSecrets, saveFiles, saveText } from "../../store/plans.ts";
import { changeRoot, readRoot } from "../../store/runs.ts";
import { findTask, finishTask } from "../../store/tasks.ts";
import { messageOf, Refusal } from "../../support/errors.ts";
import { hashOf } from "../../support/hash.ts";
import { MASK } from "../../support/redact.ts";
import { reviewOffThread } from "../plan/review-thread.ts";
import type { WorkerServices } from "../services.ts";
import { patchOf, pushEdits, trialCommit, type Edits } from "./edits.ts";
import { fixLists, type ListFix } from "./shifted-lists.ts";
import { TrialPlans, WHOLE_PLAN, type TrialNeeds } from "./trial-plans.ts";

type Needs = TrialNeeds & Pick<WorkerServices, "log" | "redactor">;

type Outcome = Verification & { note?: Note };

const LONGEST_REASON = 300;
const MOST_OBSTACLES = 5;

/** Writes the fix and plans again with it in a scratch copy. It has a job of its own, so the first card never waits. */
export async function verifyMoves(worker: Needs, id: RootId): Promise<void> {
  const { run, root } = await readRoot(worker.store.reader(), id);
  if (root.status !== "awaiting approval" || verificationOf(root)) return;
  const { plan } = root;

  const redactor = worker.redactor.child().add((await loadSecrets(worker.store, plan.id)) ?? []);
  const trials = new TrialPlans(worker, run, root, redactor);
  let outcome: Outcome;
  try {
    outcome = await verify(worker, trials, run, root);
  } catch (error) {
    if (worker.stopping.aborted) return;
    outcome = { plan: plan.id, blocks: plan.moveCount, error: shown(trials, messageOf(error)) };
  }
  const { note, ...verification } = outcome;
  await changeRoot(worker.store, id, (current) => {
    if (!isWaiting(current) || current.plan.id !== plan.id) return current;
    const isNews = note && !current.notes.some(({ attachment }) => attachment === note.attachment);
    return isNews ? withNote({ ...current, verification }, note) : { ...current, verification };
  });
}

function shown({ redactor }: TrialPlans, text: string): string {
  return redactor.scrub(text).replaceAll(/\s+/g, " ").slice(0, LONGEST_REASON);
}

async function verify(
  worker: Needs,
  trials: TrialPlans,
  run: StartedRun,
  root: PlannedRoot,
): Promise<Outcome> {
  const { redactor, mirror } = trials;
  const detail = await detailOf(worker, root);
  redactor.spare(detail.changes.map(({ address }) => address));
  const shifted = detail.findings.filter(({ kind }) => kind === "index-shift").map(({ block }) => block);
  if (shifted.includes(undefined)) throw new Refusal("An earlier release made this plan. Plan again.");
  const lists = await fixLists(trials, await mirror.tree(trials.code.head), [
    ...new Set(shifted.flatMap((block) => block ?? [])),
  ]);
  const moves = new Map(lists.moves).set(root.dir, [...detail.moves, ...(lists.moves.get(root.dir) ?? [])]);
  const found = {
    plan: root.plan.id,
    blocks: [...moves.values()].flat().length,
    obstacles: lists.obstacles.slice(0, MOST_OBSTACLES).map((text) => shown(trials, text)),
  };
  if (found.blocks === 0) return found;

  const edits = await editsOf(trials, moves, lists.files);
  const { doubt, ...result } = await tryEdits(trials, edits, { run, detail, lists });
  const tried = {
    ...found,
    ...result,
    edited: Object.keys(lists.files),
    others: Math.max(lists.reached.length - 1, 0),
  };
  if (doubt) return { ...tried, verified: false, doubt: shown(trials, doubt) };
  const verified = { ...tried, verified: true, files: await saveFiles(worker.store, edits.files) };
  // Blocks alone are pasted from their finding.
  if (tried.edited.length === 0) return verified;
  const secrets = [...redactor.secrets, ...lists.reached.flatMap((reached) => reached.secrets)];
  const patch = await patchOf(
    mirror,
    [edits, await editsOf(trials, moves, lists.unaligned)],
    (text) => redactor.scrub(text) !== text || givesAwaySecret(text, secrets),
  );
  if (!patch) return verified;
  const attachment = await saveText(worker.store, patch.text, hashOf([run.id, patch.text]));
  const how = { command: patch.command, branch: run.source.branch, needsFmt: patch.edits !== edits };
  return {
    ...verified,
    patch: attachment,
    note: patchNote(attachment, { ...how, isWhole: lists.left.length === 0 }),
  };
}

async function editsOf(
  trials: TrialPlans,
  moves: Map<string, Move[]>,
  edited: Edits["files"] = {},
): Promise<Edits> {
  const parent = trials.code.head;
  const [branch, merged] = [await trials.mirror.tree(parent), await trials.layout()];
  const files = { ...edited };
  for (const [dir, ofRoot] of moves) {
    if (ofRoot.length === 0) continue;
    const blocks = movedBlocks(ofRoot);
    // The review withholds a block with a secret that it knows. This catches the bot's own, and plans stored by release 0.1.0.
    if (blocks.includes(MASK))
      throw new Refusal("An address in the moved blocks is masked, so they would move nothing.");
    if (merged.folders.generated.has(dir))
      throw new Refusal(`A stack generates ${dir}, so add the moved blocks to its source yourself.`);
    Object.assign(files, await withMovedBlocks(branch, merged.tree, dir, blocks, files));
  }
  return { parent, files };
}

/** The second plan, of this root and then of each other that the edits reach, until one of them casts a doubt. */
async function tryEdits(
  trials: TrialPlans,
  edits: Edits,
  { run, detail, lists }: { run: StartedRun; detail: PlanDetail; lists: ListFix },
): Promise<{ destroy: number; lost: string[]; doubt?: string }> {
  const { redactor } = trials;
  const head = await trialCommit(trials.mirror, edits);
  const read = (path: string) => reviewOffThread(path, { secrets: redactor.secrets });
  const [own, ...others] = lists.reached;
  // Terraform refuses targets that leave out what moves.
  const second = await trials.plan(trials.code.root, head, own ? WHOLE_PLAN : run.request, read);
  const masked = maskReview(second, redactor);
  const result = {
    destroy: masked.counts.destroy,
    lost: own
      ? masked.changes
          .filter(isLoss)
          .slice(0, 3)
          .map(({ address }) => address)
      : [],
  };
  const named = (changes: { address: string }[]) =>
    listed(changes.map(({ address }) => redactor.scrubAddress(address)));

  if (!keepsMovedObjects(detail, masked))
    return { ...result, doubt: "An object would still be replaced or created again, so check each pair." };
  const shifting = masked.findings.find(
    ({ kind, block = "" }) =>
      kind === "index-shift" && !lists.left.some((left) => `${block}.`.startsWith(`${left}.`)),
  );
  if (shifting) return { ...result, doubt: `The items of ${shifting.block} would still shift.` };
  const wrong = own ? wrongLosses(own.lists, own.changes, second.changes) : [];
  if (wrong.length > 0)
    return {
      ...result,
      doubt: `${named(wrong)} would be lost, although not removed from the list. Look for another edit to it, or for code that goes by an item's position.`,
    };

  for (const other of others) {
    const review = await trials.plan(other.root, head, WHOLE_PLAN, read);
    redactor.add(review.secrets).spare(review.blocks);
    const lost = wrongLosses(other.lists, other.changes, review.changes);
    if (lost.length > 0)
      return {
        ...result,
        doubt: `${rootLabel(other.root)} uses that code too, and would lose ${named(lost)}.`,
      };
  }
  return result;
}

/** Pushes the verified fix to the branch, then plans it again. */
export async function commitFix(worker: Needs, id: RootId): Promise<void> {
  const { run, root } = await readRoot(worker.store.reader(), id);
  const fixBy = (await findTask(worker.store, id, "commit-fix"))?.by;
  if (!fixBy) return;
  let pushed: Phrase | undefined;
  let text: Phrase;
  try {
    const head = await pushFix(worker, run, root, fixBy);
    pushed = say`${person(fixBy)} had the fix pushed to ${code(run.source.branch)} as ${sha(head)}.`;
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

async function pushFix(worker: Needs, run: StartedRun, root: RunRoot, by: string): Promise<string> {
  if (root.status !== "awaiting approval" || !hasVerifiedMoves(root))
    throw new Refusal("The plan has moved on since the button was pressed, so nothing was pushed.");
  const trials = new TrialPlans(worker, run, root, worker.redactor);
  const { files: stored, edited = [] } = verificationOf(root) ?? {};
  // Release 0.1.0 stored no files, and verified nothing but the plan's own moves.
  const files = stored
    ? await loadFiles(worker.store, stored)
    : (await editsOf(trials, new Map([[root.dir, (await detailOf(worker, root)).moves]]))).files;
  if (!files) throw new Refusal("The fix is no longer stored, or cannot be decrypted. Plan again.");
  const { repo, branch, head } = trials.code;
  const barred = (await trials.usersOf(Object.keys(files))).find((user) => !rulesFor(repo, user).push_fixes);
  if (edited.length > 0 && barred)
    throw new Refusal(`The fix changes ${rootLabel(barred)} too, which lacks push_fixes. Use the patch.`);
  // Its moved blocks, or the lack of them, were verified for the list that it had then.
  const changed = edited.length > 0 && (await trials.userChangedSince(Object.keys(files)));
  if (changed)
    throw new Refusal(
      `${rootLabel(changed)} has changed on the default branch since the fix was verified, so nothing was pushed. Plan again.`,
    );
  const message =
    edited.length > 0
      ? `Use for_each in place of count in ${root.dir}\n\nWith count, a change to the list shifts its later items. The moved blocks\nkeep the objects that exist.`
      : `Add moved blocks to ${root.dir}`;
  return pushEdits(worker, { repo, run, by, reason: "commit fix", branch, parent: head, files, message });
}
