import { nanoid } from "nanoid";
import { effectiveRules, type EffectiveRules } from "../../config/effective-rules.ts";
import { RemoteUnreachable } from "../../git/mirror.ts";
import type { StateRecord } from "../../runs/state.ts";
import { moveTo } from "../../runs/transitions.ts";
import { triggeredRules } from "../../runs/approvals-needed.ts";
import { approvalsAtApply, isApproved } from "../../runs/approvals.ts";
import { blockersAtApply, blockersOf, blockerText, type Blocker } from "../../runs/blockers.ts";
import { actorOf, hasLock, withSharer } from "../../runs/holds.ts";
import { rootKey, type RootId } from "../../runs/names.ts";
import { code, say, sha } from "../../runs/phrase.ts";
import { hasOtherRules, isViewIn, sharersOf, type RootView } from "../../runs/policy-context.ts";
import { progressOf } from "../../runs/progress.ts";
import { ownersOf } from "../../runs/requesters.ts";
import { withNote, type Apply, type RootIn } from "../../runs/root.ts";
import type { StartedRun } from "../../runs/run.ts";
import { stateKeysOf } from "../../runs/state-identity.ts";
import { staleness } from "../../runs/staleness.ts";
import { failPlan } from "../../runs/transitions.ts";
import { isInForce } from "../../store/config-in-force.ts";
import { hasOtherKey } from "../../store/key-change.ts";
import { Abandoned, whileLeased, type Lease } from "../../store/leases.ts";
import { loadBundle } from "../../store/plans.ts";
import { readRoot, saveRoot } from "../../store/runs.ts";
import { findStates, saveState } from "../../store/states.ts";
import type { Reader } from "../../store/store.ts";
import { readRootView, repoOf } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import { hashOf } from "../../support/hash.ts";
import type { Redactor } from "../../support/redact.ts";
import type { RunningApply } from "../../terraform/apply/running-apply.ts";
import { OtherBundleFormat } from "../../terraform/bundle.ts";
import { StateChanged } from "../../terraform/state/state-edit.ts";
import { UnitExcluded } from "../../terraform/terragrunt/exclusion.ts";
import { explain } from "../explain.ts";
import { heldCommitsIn, settleHold, settleUnlockedHold } from "../holds/settle-holds.ts";
import { codeOf, intentOf, withRoot, type Opening, type RootCode } from "../open-root.ts";
import { guardOrphanPlan } from "../orphans/guard-plan.ts";
import { identifyState } from "../plan/identify-state.ts";
import { makePlan } from "../plan/make-plan.ts";
import { recordPlan } from "../plan/record-plan.ts";
import { rulesOnState } from "../plan/shared-state.ts";
import { pullRequirements, withLatestPull } from "../pulls/requirements.ts";
import { CommitGone } from "../repositories.ts";
import type { WorkerServices } from "../services.ts";
import { outdatesChecks, outdatesPlan } from "./default-branch-move.ts";
import { afterRefusal, NotApplied } from "./not-applied.ts";
import { beforeApply } from "./own-steps.ts";
import { keepCopy } from "./state-edit.ts";
import { superviseApply, unstarted } from "./supervise.ts";

/** Times in a row that the lock may be used without reaching Terraform: crashes, or changes to the root that keep coming. */
const MOST_APPLY_ATTEMPTS = 6;
/** Moves of the default branch that one attempt judges at its very end, each made while the last was judged. */
const MOST_LATE_MOVES = 10;

/** One use of the lock: it ends in an apply, a new plan or a refusal. */
interface ApplyAttempt {
  worker: WorkerServices;
  lease: Lease;
  run: StartedRun;
  root: RootIn<"waiting for lock">;
  redactor: Redactor;
}

/** Runs for the root that is first in its state's queue, which is what having the lock means. */
export async function applyRoot(worker: WorkerServices, id: RootId): Promise<void> {
  await worker.leases.during(id, async (lease) => {
    const redactor = worker.redactor.child();
    try {
      let attempt: ApplyAttempt | undefined;
      while ((attempt = await nextAttempt(worker, lease, redactor))) await makeAttempt(attempt);
    } catch (error) {
      // Past the claim there is no going back to the card, and the job's log must have the cause.
      if (lease.reclaims) throw error;
      lease.abandon.signal.throwIfAborted();
      await whileLeased(worker.store, lease, "waiting for lock", (root, now) =>
        afterRefusal(root, error, redactor, now),
      );
    }
  });
}

async function makeAttempt(attempt: ApplyAttempt): Promise<void> {
  const { worker, lease, run, root, redactor } = attempt;
  const base = await checkHeads(attempt);
  await refreshHold(attempt, base);
  const view = await readWaiting(attempt, worker.store.reader());

  // A rule that is newer than the plan may well not be about it, and only a new plan can tell.
  if (blockersOf(view).length === 0 && triggeredRules(view).some(({ match }) => !match))
    return planAgain(attempt, base);
  checkPolicy(view, blockersOf);
  const latest = codeOf(worker, run, root, base);
  const own = { repo: run.repo, dir: root.dir, workspace: root.workspace };
  const sharers = sharersOf(own, view.state, root.plan.sharedWith);
  const rules = effectiveRules(worker.config, latest.repo, own, sharers);
  if (
    isOutdated(view) ||
    (await outdatesPlan(worker, latest, root.plan, rules)) ||
    !(await hasSameSharers(attempt, view.state, latest))
  )
    return planAgain(attempt, base);
  await guardOrphanPlan(worker, run, latest, root.plan, lease.abandon.signal);

  const started = await startSavedPlan(attempt, view.state, rules, base).catch(async (error: unknown) => {
    if (!(error instanceof OtherBundleFormat || error instanceof StateChanged)) throw error;
    await planAgain(attempt, base);
  });
  if (started) await superviseApply(worker, lease, { ...started, run, root, redactor });
}

function nextAttempt(
  worker: WorkerServices,
  lease: Lease,
  redactor: Redactor,
): Promise<ApplyAttempt | undefined> {
  return worker.store.transact(async (tx) => {
    const { run, root } = await readRoot(tx, lease.root);
    if (root.status !== "waiting for lock") return undefined;
    const states = await findStates(tx, stateKeysOf(root.plan));
    if (states.length === 0 || !states.every((state) => hasLock(state, root))) return undefined;
    lease.abandon.signal.throwIfAborted();
    await lease.assertOwned(tx);
    if (!(await isInForce(tx, worker.config))) {
      // The root keeps the lock, and each sweep offers it to the pool again.
      if (!root.declinedBy) await saveRoot(tx, { ...root, declinedBy: worker.name });
      return undefined;
    }
    if (root.applyAttempts >= MOST_APPLY_ATTEMPTS) {
      throw new NotApplied(
        say`It could not be started in ${MOST_APPLY_ATTEMPTS} attempts: the default branch or the state kept changing, or the worker failed.`,
      );
    }
    await saveRoot(tx, { ...root, applyAttempts: root.applyAttempts + 1, declinedBy: undefined });
    return { worker, lease, run, root, redactor };
  });
}

/** Asks the remote for both heads. Returns the default branch's. */
async function checkHeads({ worker, run }: ApplyAttempt): Promise<string> {
  const { base, head, defaultBranch } = await worker.repositories.heads(
    repoOf(worker.config, run.repo),
    run.source,
  );
  const stale = staleness(run, head);
  if (stale) throw new NotApplied(stale, "stale");
  if (defaultBranch !== run.source.defaultBranch)
    throw new NotApplied(say`The default branch is now ${code(defaultBranch)}.`, "stale");
  return base;
}

async function refreshHold({ worker, lease, run, root }: ApplyAttempt, base: string): Promise<void> {
  const repo = repoOf(worker.config, run.repo);
  const contains = [...root.contains];
  for (const key of stateKeysOf(root.plan)) {
    for (const settle of [settleHold, settleUnlockedHold]) {
      const hold = await settle(worker, repo, key, base);
      if (hold && !contains.includes(hold.head))
        contains.push(...(await heldCommitsIn(worker, repo, hold, root.plan.head)));
    }
  }
  if (contains.length > root.contains.length)
    await whileLeased(worker.store, lease, "waiting for lock", (current) => ({ ...current, contains }));
}

async function refreshRequirements({ worker, lease, run, root }: ApplyAttempt): Promise<void> {
  const unmet = await pullRequirements(worker, await withLatestPull(worker, run, root), root);
  if (unmet.length > 0 || root.unmet.length > 0)
    await whileLeased(worker.store, lease, "waiting for lock", (current) => ({ ...current, unmet }));
}

type Waiting = RootView<RootIn<"waiting for lock">> & { state: StateRecord };

async function readWaiting({ worker, lease }: ApplyAttempt, reader: Reader): Promise<Waiting> {
  const view = await readRootView(reader, worker.config, lease.root);
  const { state } = view.policy;
  if (!isViewIn(view, "waiting for lock") || !state) throw new Abandoned();
  return { ...view, state };
}

/** Blockers and approvals, by today's rules. */
function checkPolicy(view: RootView, blockersIn: (view: RootView) => Blocker[]): void {
  const blockers = blockersIn(view);
  if (blockers.length > 0) throw new NotApplied(blockerText(blockers), "blocked");
  if (!isApproved(view, view.policy.groups))
    throw new NotApplied(say`The approvals no longer satisfy the rules.`);
}

function isOutdated(view: Waiting): boolean {
  return view.state.applies !== view.root.plan.applies || hasOtherRules(view);
}

/** A merge or tfchat.yml can point another root at this state, and another address can prove to lead to it. */
async function hasSameSharers(
  { worker, lease, root: { plan } }: ApplyAttempt,
  state: StateRecord,
  rootCode: RootCode,
): Promise<boolean> {
  const identity = await identifyState(worker, rootCode, plan, lease.abandon.signal);
  const { sharedWith } = await rulesOnState(worker, rootCode, state, identity);
  return (
    hashOf([sharedWith, identity.aliases.map(({ key }) => key)]) === hashOf([plan.sharedWith, plan.aliases])
  );
}

async function planAgain({ worker, lease, run, root, redactor }: ApplyAttempt, base: string): Promise<void> {
  try {
    await recordPlan(
      worker,
      lease,
      await makePlan(worker, { lease, run, code: codeOf(worker, run, root, base), redactor }),
    );
  } catch (error) {
    const isNotThePlans = [RemoteUnreachable, CommitGone, UnitExcluded].some((kind) => error instanceof kind);
    if (!(error instanceof Refusal) || isNotThePlans) throw error;
    const explained = explain(error, redactor);
    const why = say`Nothing was applied: the root had to be planned again, and that failed. ${explained.why}`;
    await whileLeased(worker.store, lease, "waiting for lock", (current) =>
      withNote(failPlan(current, why, explained.error), { text: why }),
    );
  }
}

/** Returns nothing when the state changed while the folder was made ready, or the default branch in a way that matters. */
async function startSavedPlan(
  attempt: ApplyAttempt,
  state: StateRecord,
  rules: EffectiveRules,
  base: string,
): Promise<{ id: string; running: RunningApply } | undefined> {
  const { worker, lease, run, root, redactor } = attempt;
  const { plan } = root;
  const { steps } = rules;
  // Another worker could read the plan, or else the approvers could not be shown its diff.
  if (await hasOtherKey(worker.store))
    throw new NotApplied(
      say`The worker ${code(worker.name)} has another ${code("TFCHAT_SECRET_KEY")} than the Slack role. Give every process the same key.`,
    );
  const saved = await loadBundle(worker.store, plan);
  if (!saved) throw new NotApplied(say`The saved plan is gone.`, "stale");
  redactor.add(saved.secrets);

  const rootCode = codeOf(worker, run, root, plan.base);
  const opening: Opening = {
    phase: "apply",
    intent: intentOf(run, "apply"),
    bundle: saved.bundle,
    engineVersion: plan.engine.version,
    redactor,
    signal: lease.abandon.signal,
    steps,
  };
  const { results, variables } = await beforeApply(worker, lease, rootCode, opening, base);
  const ofSteps: ApplyFacts = {
    ...(results.length > 0 && { steps: results }),
    ...(steps.after_apply.length > 0 && { awaitedSteps: steps.after_apply.map(({ name }) => name) }),
  };
  return withRoot(worker, rootCode, { ...opening, variables }, async ({ folder, init }) => {
    if (init.state?.key !== state.address)
      throw new NotApplied(say`The root's state is no longer where it was when planned.`, "stale");
    await refreshRequirements(attempt);
    await worker.repositories.mirror(rootCode.repo).keep(plan.head);
    const id = `${rootKey(root)}.${nanoid(10)}`;
    const keepState = run.request.stateEdit && ((text: string) => keepCopy(worker, run, text));
    // On record before the claim: a worker that dies between the two can then tell that nothing ran.
    const running = await folder.readyApply(id, keepState);
    try {
      // Making the folder ready can take minutes, so the remote is asked last.
      const latest = await baseIfHarmless(attempt, rules, base);
      const facts = { ...ofSteps, ...(latest !== plan.base && { latestBase: latest }) };
      lease.reclaims = latest !== undefined && (await claimOrTakeBack(attempt, id, facts));
    } finally {
      await (lease.reclaims ? running.start() : running.dismiss());
    }
    return lease.reclaims ? { id, running } : undefined;
  });
}

/** The default branch's head, unless its moves since `checked` matter. Judging takes time, so the remote has the last word. */
async function baseIfHarmless(
  attempt: ApplyAttempt,
  rules: EffectiveRules,
  checked: string,
): Promise<string | undefined> {
  const { worker, run, root } = attempt;
  let judged = checked;
  for (let moves = 0; moves <= MOST_LATE_MOVES; moves++) {
    const base = await checkHeads(attempt);
    if (base === judged) return base;
    const latest = codeOf(worker, run, root, base);
    if (await outdatesPlan(worker, latest, root.plan, rules)) return undefined;
    if (await outdatesChecks(worker, latest, checked, rules)) return undefined;
    judged = base;
  }
  return undefined;
}

type ApplyFacts = Pick<Apply, "steps" | "awaitedSteps" | "latestBase">;

async function claimOrTakeBack(attempt: ApplyAttempt, id: string, facts: ApplyFacts): Promise<boolean> {
  try {
    return await claimApply(attempt, id, facts);
  } catch (error) {
    // A commit that timed out may still have happened.
    if (!(error instanceof NotApplied || error instanceof Abandoned))
      await unstarted(attempt.worker, attempt.lease, id);
    throw error;
  }
}

/** The one atomic step before Terraform starts. Only it moves a root to applying, so no plan is applied twice. */
function claimApply(attempt: ApplyAttempt, id: string, facts: ApplyFacts): Promise<boolean> {
  const { worker, lease } = attempt;
  return worker.store.transact(async (tx) => {
    lease.abandon.signal.throwIfAborted();
    await lease.assertOwned(tx);
    if (!(await isInForce(tx, worker.config))) return false;
    const view = await readWaiting(attempt, tx);
    // A loss that this finds changes what the view has read, so the commit fails.
    await worker.store.witness?.check();
    checkPolicy(view, blockersAtApply);
    const { run, root } = view;
    if (!hasLock(view.state, root)) throw new Abandoned();
    if (root.plan.id !== attempt.root.plan.id || isOutdated(view)) return false;

    const applying = { ...actorOf(run, root, tx.now), id };
    for (const state of await findStates(tx, stateKeysOf(root.plan))) {
      const next = state.key === root.state.key ? { ...withSharer(state, run, root), applying } : state;
      saveState(tx, { ...next, applies: state.applies + 1 });
    }
    const approvals = approvalsAtApply(view);
    const apply = {
      ...facts,
      id,
      startedAt: tx.now,
      progress: progressOf([]),
      holder: ownersOf(view)[0],
      before: view.state.matchesCommit,
    };
    const next = moveTo({ ...root, approvals, apply }, "applying");
    // In a run of many roots, a reply for each would bury the results.
    const moved = run.rootCount === 1 && facts.latestBase;
    const text =
      moved &&
      say`The default branch moved from ${sha(root.plan.base)} to ${sha(moved)}. That does not affect this root, so the plan and the approvals stand.`;
    await saveRoot(tx, text ? withNote(next, { text }) : next);
    return true;
  });
}
