import { adminsOf } from "../config/people.ts";
import { coversDir } from "../config/rules.ts";
import type { RepoConfig } from "../config/schema.ts";
import type { Refused } from "../runs/approvals.ts";
import { lockLabel } from "../runs/holds.ts";
import { lock, overlaps, type LockRequest } from "../runs/locks.ts";
import { code, listOf, say, type Phrase } from "../runs/phrase.ts";
import { unlock, type UnlockRequest } from "../runs/unlock.ts";
import { audit } from "../store/audit.ts";
import { wakeRepo } from "../store/run-lists.ts";
import { heldStates, readLocks, readState, recordsOf, saveLocks, saveState } from "../store/states.ts";
import { didYouMean } from "../support/nearest.ts";
import { enact, type Acting } from "./enact.ts";

type Answer = { done: Phrase } | Refused;

const ANNOUNCED = {
  outcomeOf: (answer: Answer) => ("done" in answer ? { done: answer.done, broadcast: true } : {}),
};

export async function lockDirectory(
  services: Acting,
  repo: RepoConfig,
  request: LockRequest,
): Promise<Answer> {
  const { dir, workspace, user, reason } = request;
  const answer = await enact(
    services,
    async (tx): Promise<Answer> => {
      const locked = lock(await readLocks(tx, repo), request, tx.now);
      if ("refused" in locked) return locked;
      saveLocks(tx, repo.id, locked.locks);
      audit(tx, { event: "locked", by: user, repo: repo.id, dir, workspace, reason });
      return locked;
    },
    ANNOUNCED,
  );
  await wakeRepo(services.store, repo.id);
  return answer;
}

export async function unlockDirectory(
  services: Acting,
  repo: RepoConfig,
  request: UnlockRequest,
): Promise<Answer> {
  const { store, config } = services;
  const { dir, workspace, user } = request;
  const records = await recordsOf(store, repo.id);
  const held = await heldStates(store, repo.id);
  const roots = [
    ...held.flatMap((state) => state.roots.map((root) => ({ ...root, stateKey: state.key }))),
    ...records,
  ].filter((root) => root.repo === repo.id && overlaps(request, root));
  const workspaceOf = new Map(
    roots.flatMap((root) => (root.stateKey ? [[root.stateKey, root.workspace] as const] : [])),
  );

  const answer = await enact(
    services,
    async (tx): Promise<Answer> => {
      const states = [...workspaceOf].map(async ([key, name]) => ({
        workspace: name,
        state: await readState(tx, { key, label: "" }),
      }));
      const holds = { states: await Promise.all(states), locks: await readLocks(tx, repo) };
      const unlocked = unlock(holds, request, adminsOf(config, repo));
      if (!unlocked) {
        const heldRoots = held.flatMap((state) => state.roots).filter((root) => root.repo === repo.id);
        const heldDirs = [...new Set([...holds.locks, ...heldRoots].map((found) => found.dir))].filter(
          (found) => found !== dir,
        );
        const within = heldDirs.filter((found) => dir === "." || coversDir(found, [dir]));
        if (within.length > 0)
          return {
            refused: say`Nothing was ended: unlock takes one root at a time. Locked or held in ${code(dir)}: ${listOf(within.map(code))}.`,
          };
        const hint = records.some((record) => record.dir === dir) ? "" : didYouMean(dir, heldDirs);
        return { refused: say`${code(lockLabel(request))} is not locked or held.${hint}` };
      }
      if ("refused" in unlocked) return unlocked;
      saveLocks(tx, repo.id, unlocked.locks);
      for (const { state } of unlocked.states) saveState(tx, state);
      const reason = `ended ${unlocked.ended}`;
      audit(tx, { event: "unlocked", by: user, repo: repo.id, dir, workspace, reason });
      return unlocked;
    },
    ANNOUNCED,
  );
  await wakeRepo(store, repo.id);
  return answer;
}
