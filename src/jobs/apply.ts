import { nanoid } from "nanoid";
import { isApproved } from "../runs/approvals.ts";
import { blockersOf, blockerText } from "../runs/blockers.ts";
import { code, say, sha, type Phrase } from "../runs/phrase.ts";
import { progressOf } from "../runs/progress.ts";
import { planOf, rootKey, withNote, type RootId, type RunRoot } from "../runs/root.ts";
import { onDefaultBranch, sourceOf, type Run } from "../runs/run.ts";
import { failPlan, moveTo, sendBack, sendBackBlocked, stop } from "../runs/transitions.ts";
import { loadBundle } from "../store/plans.ts";
import { actorOf, saveRoot } from "../store/runs.ts";
import { saveState } from "../store/states.ts";
import type { Reader } from "../store/store.ts";
import { knownGroups, peopleIn, readRootView, repoOf } from "../store/views.ts";
import { Refusal } from "../support/errors.ts";
import type { Redactor } from "../support/redact.ts";
import { RemoteUnreachable } from "../git/mirror.ts";
import type { RunningApply } from "../terraform/apply/running-apply.ts";
import { Abandoned, type Lease } from "./leases.ts";
import { makePlan } from "./make-plan.ts";
import { withRoot } from "./open-root.ts";
import { codeOf, explain } from "./plan.ts";
import { withSharer, recordPlan } from "./record-plan.ts";
import { CommitGone } from "./repositories.ts";
import { pullRequirements, withLatestPull } from "./requirements.ts";
import type { WorkerServices } from "./services.ts";
import { heldCommitsIn, settleHold } from "./settle-holds.ts";
import { superviseApply, unstarted } from "./supervise-apply.ts";
import { whileHeld } from "./while-held.ts";

/** Times in a row that the lock may be used without reaching Terraform: crashes, or a default branch that keeps moving. */
const MOST_ROUNDS = 6;

/** A check said no. The plan goes back to its card, or ends as stale. */
class NotApplied extends Error {
  readonly why: Phrase;
  readonly kind: "refused" | "blocked" | "stale";

  constructor(why: Phrase, kind: NotApplied["kind"] = "refused") {
    super("Not applied");
    this.why = why;
    this.kind = kind;
  }
}

interface Turn {
  worker: WorkerServices;
  lease: Lease;
  run: Run;
  root: RunRoot;
  redactor: Redactor;
}

/** Runs for the root that is first in its state's queue, which is what having the lock means. */
export async function applyRoot(worker: WorkerServices, id: RootId): Promise<void> {
  await worker.leases.hold(id, async (lease) => {
    const redactor = worker.redactor.child();
    try {
      for (
        let turn = await nextTurn(worker, lease, redactor);
        turn;
        turn = await nextTurn(worker, lease, redactor)
      ) {
        await takeTurn(turn);
      }
    } catch (error) {
      // Past the claim there is no going back to the card, and the job's log must have the cause.
      if (lease.reclaims) throw error;
      lease.abandon.signal.throwIfAborted();
      await whileHeld(worker, lease, "waiting for lock", (root, now) =>
        afterRefusal(root, error, redactor, now),
      );
    }
  });
}

async function takeTurn(turn: Turn): Promise<void> {
  const { worker, lease, run, root } = turn;
  const plan = planOf(root);
  const base = await checkHeads(turn);
  await refreshHold(turn, base);
  const { state } = await checkStanding(worker, worker.store.reader(), lease);
  if (base !== plan.base || state.applies !== plan.applies) return planAgain(turn, base);

  const started = await startSavedPlan(turn);
  if (started) await superviseApply(worker, lease, { ...started, run, root, redactor: turn.redactor });
}

function nextTurn(worker: WorkerServices, lease: Lease, redactor: Redactor): Promise<Turn | undefined> {
  return worker.store.transact(async (tx) => {
    const { run, root, standing } = await readRootView(tx, worker.config, lease.root);
    const first = standing.state?.queue[0];
    if (
      root.status !== "waiting for lock" ||
      !first ||
      rootKey(first) !== rootKey(root) ||
      standing.state?.applying
    )
      return undefined;
    lease.abandon.signal.throwIfAborted();
    await lease.assertHeld(tx);
    const rounds = (root.rounds ?? 0) + 1;
    if (rounds > MOST_ROUNDS) {
      throw new NotApplied(
        say`It could not be started in ${MOST_ROUNDS} attempts: the default branch or the state kept changing, or the worker failed.`,
      );
    }
    await saveRoot(tx, { ...root, rounds });
    return { worker, lease, run, root, redactor };
  });
}

/** Asks the remote for both heads. Returns the default branch's. */
async function checkHeads({ worker, run }: Turn): Promise<string> {
  const source = sourceOf(run);
  const { base, head, defaultBranch } = await worker.repositories.heads(
    repoOf(worker.config, run.repo),
    source,
  );
  const stale = staleness(run, head);
  if (stale) throw new NotApplied(stale, "stale");
  if (defaultBranch !== source.defaultBranch)
    throw new NotApplied(say`The default branch is now ${code(defaultBranch)}.`, "stale");
  return base;
}

export function staleness(run: Run, head: string | undefined): Phrase | undefined {
  const source = sourceOf(run);
  if (onDefaultBranch(source) || head === source.head) return undefined;
  if (!head) return say`The branch ${code(source.branch)} was deleted after this plan.`;
  return say`The branch ${code(source.branch)} moved from ${sha(source.head)} to ${sha(head)} after this plan.`;
}

async function refreshHold({ worker, lease, run, root }: Turn, base: string): Promise<void> {
  const repo = repoOf(worker.config, run.repo);
  const plan = planOf(root);
  const hold = await settleHold(worker, repo, plan.stateKey, base);
  if (!hold || root.contains.includes(hold.head)) return;
  const contains = await heldCommitsIn(worker, repo, hold, plan.head);
  if (contains.length > 0)
    await whileHeld(worker, lease, "waiting for lock", (current) => ({ ...current, contains }));
}

/** Holds, locks, checks, promotion and approvals, by today's rules. */
async function checkStanding({ config }: WorkerServices, reader: Reader, lease: Lease) {
  const view = await readRootView(reader, config, lease.root);
  const { state } = view.standing;
  if (view.root.status !== "waiting for lock" || !state) throw new Abandoned();
  const blockers = blockersOf(view);
  if (blockers.length > 0) throw new NotApplied(blockerText(blockers), "blocked");
  if (!isApproved(view, await knownGroups(reader, peopleIn(view))))
    throw new NotApplied(say`The approvals no longer satisfy the rules.`);
  return { ...view, state };
}

async function planAgain({ worker, lease, run, root, redactor }: Turn, base: string): Promise<void> {
  try {
    const made = await makePlan(worker, {
      run,
      code: codeOf(worker, run, root, base),
      redactor,
      signal: lease.abandon.signal,
    });
    await recordPlan(worker, lease, made);
  } catch (error) {
    if (!(error instanceof Refusal) || error instanceof RemoteUnreachable || error instanceof CommitGone)
      throw error;
    const explained = explain(error, redactor);
    const why = say`Nothing was applied: the root had to be planned again, and that failed. ${explained.why}`;
    await whileHeld(worker, lease, "waiting for lock", (current) =>
      withNote({ ...failPlan(current, why, explained.error), approvals: [] }, { text: why }),
    );
  }
}

/** Returns nothing when the default branch or the state moved while the folder was made ready. */
async function startSavedPlan(turn: Turn): Promise<{ id: string; running: RunningApply } | undefined> {
  const { worker, lease, run, root, redactor } = turn;
  const plan = planOf(root);
  const saved = await loadBundle(worker.store, plan);
  if (!saved) throw new NotApplied(say`The saved plan is gone.`, "stale");
  redactor.add(saved.secrets);

  const rootCode = codeOf(worker, run, root, plan.base);
  const opening = {
    phase: "apply",
    bundle: saved.bundle,
    engineVersion: plan.engine.version,
    redactor,
    signal: lease.abandon.signal,
  } as const;
  return withRoot(worker, rootCode, opening, async ({ folder, init }) => {
    if (init.state?.key !== plan.stateKey)
      throw new NotApplied(say`The root's state is no longer where it was when planned.`, "stale");
    const unmet = await pullRequirements(worker, await withLatestPull(worker, run, root), root);
    if (unmet.length > 0) throw new NotApplied([unmet.join(" ")]);
    await worker.repositories.mirror(rootCode.repo).keep(plan.head);
    // Making the folder ready can take minutes, so the remote is asked last.
    if ((await checkHeads(turn)) !== plan.base) return undefined;

    const id = `${rootKey(root)}.${nanoid(10)}`;
    try {
      if (!(await claimApply(turn, id))) return undefined;
    } catch (error) {
      // A commit that timed out may still have happened.
      if (!(error instanceof NotApplied || error instanceof Abandoned)) await unstarted(worker, lease, id);
      throw error;
    }
    lease.reclaims = true;
    const running = await folder.startApply(id).catch((error: unknown) => {
      worker.log.error({ run: run.id, dir: root.dir, err: error }, "could not start Terraform");
      return worker.workbench.attachApply(id);
    });
    return { id, running };
  });
}

/** The one atomic step before Terraform starts. Only it moves a root to applying, so no plan is applied twice. */
function claimApply({ worker, lease, root: prepared }: Turn, id: string): Promise<boolean> {
  return worker.store.transact(async (tx) => {
    lease.abandon.signal.throwIfAborted();
    await lease.assertHeld(tx);
    const { run, root, state } = await checkStanding(worker, tx, lease);
    const plan = planOf(root);
    const [first] = state.queue;
    if (!first || rootKey(first) !== rootKey(root) || state.applying) throw new Abandoned();
    if (plan.id !== planOf(prepared).id || state.applies !== plan.applies) return false;

    saveState(tx, {
      ...withSharer(state, run, root),
      applying: { ...actorOf(run, root, tx.now), id },
      applies: state.applies + 1,
    });
    await saveRoot(tx, {
      ...moveTo(root, "applying"),
      apply: { id, startedAt: tx.now, progress: progressOf([]) },
    });
    return true;
  });
}

function afterRefusal(root: RunRoot, error: unknown, redactor: Redactor, now: number): RunRoot {
  if (error instanceof CommitGone)
    return afterRefusal(root, new NotApplied([error.message], "stale"), redactor, now);
  if (error instanceof NotApplied && error.kind === "stale") {
    const why = say`Nothing was applied. ${error.why} The approvals are void: plan again.`;
    return withNote(stop(root, "stale", why), { text: why });
  }
  if (error instanceof NotApplied && error.kind === "blocked") return sendBackBlocked(root, error.why, now);
  if (error instanceof NotApplied) return sendBack(root, say`Nothing was applied. ${error.why}`, now);
  if (!(error instanceof Refusal)) throw error;
  const explained = explain(error, redactor);
  const unready =
    error instanceof RemoteUnreachable
      ? say`The git remote could not be reached.`
      : say`The folder could not be made ready.`;
  const cause = explained.error === undefined ? explained.why : unready;
  return sendBack(root, say`Nothing was applied. ${cause} Press Approve to try again.`, now, explained.error);
}
