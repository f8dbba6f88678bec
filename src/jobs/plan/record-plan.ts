import { describeCheckBlock } from "../../review/check-blocks.ts";
import { afterPlan, asNewChange, asSameChange, asUnchanged, isSameChange } from "../../runs/after-plan.ts";
import { isApproved } from "../../runs/approvals.ts";
import { needsComparison, withEarlierComparison } from "../../runs/cross-root.ts";
import { operationOf } from "../../runs/operations.ts";
import { listOf, say } from "../../runs/phrase.ts";
import { differenceBetween } from "../../runs/plan.ts";
import { isIn, withNote, type Note } from "../../runs/root.ts";
import { onDefaultBranch, type Run } from "../../runs/run.ts";
import { afterSighting, stateKeysOf } from "../../runs/state-identity.ts";
import { hasFailed, stepHeadline } from "../../runs/steps.ts";
import { moveTo } from "../../runs/transitions.ts";
import { audit } from "../../store/audit.ts";
import { Abandoned, type Lease } from "../../store/leases.ts";
import { loadDetail, saveText } from "../../store/plans.ts";
import { wakeRepo } from "../../store/run-lists.ts";
import { readRoot, saveRoot } from "../../store/runs.ts";
import { readRecord, readState, saveChanged } from "../../store/states.ts";
import { repoOf, viewOf } from "../../store/views.ts";
import { hashOf } from "../../support/hash.ts";
import { heldCommitsIn, settleHold } from "../holds/settle-holds.ts";
import { pullRequirements } from "../pulls/requirements.ts";
import type { WorkerServices } from "../services.ts";
import { withEarlierInputs } from "./earlier-inputs.ts";
import type { MadePlan } from "./make-plan.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "log" | "repositories" | "github">;

/** Stores a plan on its root and decides what follows. Under the lock, the root keeps it only for the same change. */
export async function recordPlan(
  worker: Needs,
  lease: Lease,
  { state, plan: made, detail, sighting }: MadePlan,
): Promise<void> {
  const { store, config } = worker;
  const { run, root: planning } = await readRoot(store.reader(), lease.root);
  const repo = repoOf(config, run.repo);
  const renewed = await withEarlierInputs(worker, { repo, root: planning }, made, planning.plan);
  const plan = withEarlierComparison(renewed, planning.plan);
  const earlier = planning.plan ?? planning.previousPlan;
  const earlierDetail = earlier && (await loadDetail(store, earlier.id));
  const difference = earlierDetail && differenceBetween(earlierDetail, detail);
  const { applies, isReviewed, followsBranch } = operationOf(run);
  const contains: string[] = [];
  for (const key of plan.changed ? stateKeysOf(plan) : [])
    contains.push(
      ...(await heldCommitsIn(worker, repo, await settleHold(worker, repo, key, plan.base), plan.head)),
    );
  const isFirst = planning.status === "planning";
  const unmet = plan.changed && followsBranch && isFirst ? await pullRequirements(worker, run, planning) : [];
  const note = isFirst && isReviewed ? await checkBlocksNote(worker, run, { plan, detail }) : undefined;
  const postsDiff =
    plan.changed &&
    !(isIn(planning, "planning", "waiting for lock") && isSameChange(planning, plan, difference));
  const isNews = hashOf(plan.steps) !== hashOf(planning.plan?.steps);
  const notes = [note, isNews && !postsDiff ? await stepsNote(worker, run, { plan, detail }) : undefined];
  const result = { state, plan, contains, unmet };

  const mattersToOthers = await store.transact(async (tx) => {
    const [{ root: stored }, stateRecord, record] = await Promise.all([
      readRoot(tx, lease.root),
      readState(tx, state),
      readRecord(tx, run.repo, planning),
      lease.assertOwned(tx),
    ]);
    if (!isIn(stored, "planning", "waiting for lock")) throw new Abandoned();
    const root = notes.reduce((current, one) => (one ? withNote(current, one) : current), stored);
    const before = { state: stateRecord, record };
    // Nothing would check a report again, as the lock does a plan.
    if (!applies && before.state.applies !== plan.applies) {
      await saveRoot(tx, moveTo({ ...root, state, attempts: 0 }, "queued"));
      return false;
    }
    // An apply since the plan began knows the state better.
    const isCurrent = sighting && before.state.applies === plan.applies;
    const known = isCurrent ? afterSighting(before, sighting, onDefaultBranch(run.source)) : before;
    const after = afterPlan(known.state, known.record, { run, root, plan, now: tx.now });
    saveChanged(tx, before, after);
    if (after.released) {
      const { dir, workspace } = root;
      const reason = "a plan of the default branch is clean";
      audit(tx, {
        event: "hold released",
        repo: run.repo,
        dir,
        workspace,
        branch: after.released.branch,
        reason,
      });
    }

    if (!plan.changed) await saveRoot(tx, asUnchanged(root, result));
    else if (!applies) {
      const checked = moveTo({ ...root, ...result }, "checked");
      await saveRoot(tx, isReviewed ? withNote(checked, { text: [], plan: plan.id }) : checked);
    } else if (!isSameChange(root, plan, difference))
      await saveRoot(tx, asNewChange(root, result, difference));
    else {
      const view = await viewOf(tx, config, run, { ...root, ...result });
      await saveRoot(
        tx,
        asSameChange(
          root,
          result,
          isApproved(view, view.policy.groups),
          needsComparison(run, plan) && !plan.comparison,
        ),
      );
    }
    const isPromoted = ({ record }: typeof before) => record.promotedInputs.includes(plan.inputs);
    return after.released !== undefined || isPromoted(after) !== isPromoted(before);
  });
  if (mattersToOthers) await wakeRepo(store, run.repo);
}

/** What the steps printed goes with a plan's diff. This is for a plan that posts none. */
async function stepsNote(
  { store }: Needs,
  run: Run,
  { plan, detail }: Pick<MadePlan, "plan" | "detail">,
): Promise<Note | undefined> {
  const { isReviewed, isUnattended } = operationOf(run);
  const hasCard = plan.changed || (run.rootCount === 1 && !isUnattended);
  const told = (plan.steps ?? []).filter((step) => (hasCard ? step.cut : hasFailed(step)));
  if (!isReviewed || told.length === 0) return undefined;
  return {
    text: listOf(told.map(stepHeadline)),
    attachment: detail.stepOutput && (await saveText(store, detail.stepOutput)),
  };
}

/** For what no card shows: a list that is too long, or an unchanged root among several, which has no card. */
async function checkBlocksNote(
  { store }: Needs,
  run: Run,
  { plan, detail }: Pick<MadePlan, "plan" | "detail">,
): Promise<Note | undefined> {
  const cardless = run.rootCount > 1 && !plan.changed;
  if (!plan.checkBlocks || !(plan.checkBlocks.cut || cardless)) return undefined;
  const body = (detail.checkBlocks ?? []).map((block) => `${block.address}: ${describeCheckBlock(block)}`);
  return {
    text: say`⚠️ These check blocks do not pass. They stop no apply.`,
    attachment: await saveText(store, body.join("\n")),
  };
}
