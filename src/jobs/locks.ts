import type { RepoConfig } from "../config/schema.ts";
import {
  describeActor,
  describeLock,
  liveApply,
  lockLabel,
  type DirectoryLock,
  type StateRecord,
} from "../runs/holds.ts";
import { isAmong, type Groups } from "../runs/people.ts";
import { code, listOf, person, say, type Phrase } from "../runs/phrase.ts";
import { audit } from "../store/audit.ts";
import { keys } from "../store/keys.ts";
import { wakeRepo } from "../store/runs.ts";
import { heldStates, readState, recordsOf, saveState } from "../store/states.ts";
import { adminsOf } from "../store/views.ts";
import { didYouMean } from "../support/nearest.ts";
import type { Services } from "./services.ts";

export interface LockRequest {
  repo: RepoConfig;
  dir: string;
  /** Absent: every workspace. */
  workspace?: string;
  user: string;
  groups: Groups;
  reason?: string;
}

export type LockAnswer = { done: Phrase } | { refused: Phrase };

function labelOf({ repo, dir, workspace }: LockRequest): Phrase {
  return [code(lockLabel({ repo: repo.name, dir, workspace }))];
}

function overlaps(request: LockRequest, other: { dir: string; workspace?: string }): boolean {
  return (
    other.dir === request.dir &&
    (!request.workspace || !other.workspace || request.workspace === other.workspace)
  );
}

export async function lockDirectory({ store }: Services, request: LockRequest): Promise<LockAnswer> {
  const { repo, dir, workspace, user, reason } = request;
  const answer = await store.transact(async (tx): Promise<LockAnswer> => {
    const locks = (await tx.read(keys.locks(repo.name))) ?? [];
    const taken = locks.find((lock) => overlaps(request, lock) && lock.user !== user);
    if (taken) return { refused: say`${labelOf(request)} is already locked. ${describeLock(taken)}` };
    const lock: DirectoryLock = { repo: repo.name, dir, workspace, user, reason, since: tx.now };
    tx.write(keys.locks(repo.name), [
      ...locks.filter((other) => other.dir !== dir || other.workspace !== workspace),
      lock,
    ]);
    audit(tx, { event: "locked", by: user, repo: repo.name, dir, workspace, reason });
    const release = code(`/tf unlock ${lockLabel(lock)}`);
    return {
      done: say`${person(user)} locked ${labelOf(request)}${reason ? `: ${reason}` : ""}. Nobody else can apply it until ${release}.`,
    };
  });
  await wakeRepo(store, repo.name);
  return answer;
}

/** Ends every hold on a directory that this person may end: their own, or any for an admin. */
export async function unlockDirectory(
  { store, config }: Services,
  request: LockRequest,
): Promise<LockAnswer> {
  const { repo, dir, workspace, user, groups } = request;
  const admins = adminsOf(config, repo);
  const admin = isAmong(user, admins, groups);
  const records = await recordsOf(store, repo.name);
  const held = await heldStates(store, repo.name);
  const stateKeys = new Set([
    ...records.filter((record) => overlaps(request, record)).flatMap((record) => record.stateKey ?? []),
    ...held
      .filter((state) => state.roots.some((root) => root.repo === repo.name && overlaps(request, root)))
      .map((state) => state.key),
  ]);

  const answer = await store.transact(async (tx): Promise<LockAnswer> => {
    const ended: string[] = [];
    const kept: Phrase[] = [];
    const ends = (what: string, holder: string | undefined, adminOnly = false) => {
      const may = admin || (holder === user && !adminOnly);
      if (may) ended.push(what);
      else
        kept.push(
          say`Only ${holder && !adminOnly ? say`its holder, ${person(holder)}, or ` : ""}an admin (${listOf(admins.map(person))}) may end ${what}. `,
        );
      return may;
    };

    const locks = (await tx.read(keys.locks(repo.name))) ?? [];
    const remaining = locks.filter((lock) => {
      if (!overlaps(request, lock)) return true;
      if (lock.workspace || !workspace) return !ends("the lock", lock.user);
      kept.push(say`A lock covers every workspace of ${code(dir)}, and ends only without -w. `);
      return true;
    });
    const states: StateRecord[] = [];
    for (const key of stateKeys) {
      const state = { ...(await readState(tx, { key, label: "" })), needsPerson: true };
      const applying = liveApply(state);
      if (applying)
        kept.push(
          say`An apply is running: ${describeActor(applying)}. To stop it, use ${code(`/tf cancel ${applying.run}`)}. `,
        );
      if (state.branchHold && ends(`the hold for ${state.branchHold.branch}`, state.branchHold.user))
        state.branchHold = undefined;
      // While the applying record stands, Terraform may be running somewhere, and only an admin can vouch that it is not.
      if (
        state.interruption &&
        ends("the hold after an interrupted apply", state.interruption.user, state.applying !== undefined)
      ) {
        state.interruption = undefined;
        state.applying = undefined;
        state.applies++;
      }
      states.push(state);
    }

    if (ended.length === 0) {
      const heldDirs = [...locks, ...held.flatMap((state) => state.roots)]
        .map((found) => found.dir)
        .filter((found) => found !== dir);
      const hint = records.some((record) => record.dir === dir) ? "" : didYouMean(dir, heldDirs);
      return {
        refused: kept.length > 0 ? kept.flat() : say`${labelOf(request)} is not locked or held.${hint}`,
      };
    }
    tx.write(keys.locks(repo.name), remaining);
    for (const state of states) saveState(tx, state);
    audit(tx, {
      event: "unlocked",
      by: user,
      repo: repo.name,
      dir,
      workspace,
      reason: `ended ${ended.join(" and ")}`,
    });
    return {
      done: say`${person(user)} unlocked ${labelOf(request)}, ending ${ended.join(" and ")}. ${kept.flat()}Plan it to see where it stands.`,
    };
  });
  await wakeRepo(store, repo.name);
  return answer;
}
