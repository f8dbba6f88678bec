import { code, person, say, since, thread, type Phrase, type RunLink } from "./phrase.ts";
import type { RootId } from "./root.ts";
import type { RootName } from "./run.ts";

/** Who is behind an apply, or waits for one. A converge or autoplan run has no requester. */
export interface Actor extends RootId {
  user?: string;
  branch: string;
  thread: RunLink;
  since: number;
}

export interface BranchHold extends Actor {
  /** The apply that made the hold. */
  id: string;
  repo: string;
  head: string;
  inputs: string;
  seenHead?: string;
  pull?: number;
  remindedAt?: number;
}

export interface DirectoryLock {
  repo: string;
  dir: string;
  /** Absent: every workspace. */
  workspace?: string;
  user: string;
  reason?: string;
  since: number;
}

/** All that is known of one Terraform state, whichever roots point at it. */
export interface StateRecord {
  key: string;
  label: string;
  roots: (RootName & { repo: string })[];
  /** Moves when an apply starts and when it ends. */
  applies: number;
  /** First come, first served. The first has the lock. */
  queue: Actor[];
  /** Never expires: a detached Terraform outlives its worker's lease. */
  applying?: Actor & { id: string };
  branchHold?: BranchHold;
  interruption?: Actor & { id: string };
  lastApply?: Actor & { outcome: string };
  /** The code that the state is known to be made from. */
  madeFrom?: { repo: string; base: string; head: string };
  /** After an unlock or an interruption, converge may not decide alone. */
  needsPerson?: boolean;
}

export function isHeld(state: StateRecord): boolean {
  return Boolean(state.branchHold ?? state.interruption ?? state.applying);
}

/** An apply whose worker is gone also has the record, but nobody should wait for it. */
export function liveApply(state: StateRecord | undefined): Actor | undefined {
  return state?.interruption ? undefined : state?.applying;
}

export function describeActor(actor: Actor): Phrase {
  const who = actor.user ? person(actor.user) : "tfchat";
  return say`${who} on ${code(actor.branch)} (${since(actor.since)}, ${thread(actor.thread)})`;
}

export function describeBranchHold(hold: BranchHold): Phrase {
  return say`Held by ${describeActor(hold)}: that branch was applied and is not merged yet.`;
}

export function describeInterruption(interruption: Actor): Phrase {
  return say`Held after an interrupted apply by ${describeActor(interruption)}.`;
}

export function lockLabel({
  repo,
  dir,
  workspace,
}: Pick<DirectoryLock, "repo" | "dir" | "workspace">): string {
  return `${repo} ${dir}${workspace ? ` -w ${workspace}` : ""}`;
}

export function describeLock(lock: DirectoryLock): Phrase {
  return say`Locked by ${person(lock.user)} (${since(lock.since)})${lock.reason ? `: ${lock.reason}` : "."}`;
}

export function describeHolds(state: StateRecord): Phrase[] {
  const applying = liveApply(state);
  return [
    applying && say`Being applied by ${describeActor(applying)}.`,
    state.interruption && describeInterruption(state.interruption),
    state.branchHold && describeBranchHold(state.branchHold),
  ].filter((phrase) => phrase !== undefined);
}
