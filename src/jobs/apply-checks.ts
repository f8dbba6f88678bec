import { isApproved } from "../runs/approvals.ts";
import { blockersOf, blockerText } from "../runs/blockers.ts";
import { code, say } from "../runs/phrase.ts";
import { planOf, type RunRoot } from "../runs/root.ts";
import { sourceOf, type Run } from "../runs/run.ts";
import { staleness } from "../runs/staleness.ts";
import type { Reader } from "../store/store.ts";
import { knownGroups, peopleIn, readRootView, repoOf } from "../store/views.ts";
import type { Redactor } from "../support/redact.ts";
import { Abandoned, type Lease } from "./leases.ts";
import { NotApplied } from "./not-applied.ts";
import type { WorkerServices } from "./services.ts";
import { heldCommitsIn, settleHold } from "./settle-holds.ts";
import { whileHeld } from "./while-held.ts";

/** One use of the lock: it ends in an apply, a new plan or a refusal. */
export interface Turn {
  worker: WorkerServices;
  lease: Lease;
  run: Run;
  root: RunRoot;
  redactor: Redactor;
}

/** Asks the remote for both heads. Returns the default branch's. */
export async function checkHeads({ worker, run }: Turn): Promise<string> {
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

export async function refreshHold({ worker, lease, run, root }: Turn, base: string): Promise<void> {
  const repo = repoOf(worker.config, run.repo);
  const plan = planOf(root);
  const hold = await settleHold(worker, repo, plan.stateKey, base);
  if (!hold || root.contains.includes(hold.head)) return;
  const contains = await heldCommitsIn(worker, repo, hold, plan.head);
  if (contains.length > 0)
    await whileHeld(worker, lease, "waiting for lock", (current) => ({ ...current, contains }));
}

/** Holds, locks, checks, promotion and approvals, by today's rules. */
export async function checkStanding({ config }: WorkerServices, reader: Reader, lease: Lease) {
  const view = await readRootView(reader, config, lease.root);
  const { state } = view.standing;
  if (view.root.status !== "waiting for lock" || !state) throw new Abandoned();
  const blockers = blockersOf(view);
  if (blockers.length > 0) throw new NotApplied(blockerText(blockers), "blocked");
  if (!isApproved(view, await knownGroups(reader, peopleIn(view))))
    throw new NotApplied(say`The approvals no longer satisfy the rules.`);
  return { ...view, state };
}
