import type { RepoConfig } from "../../config/schema.ts";
import { LOST_DATA } from "../../runs/blockers.ts";
import { describeFreeze } from "../../runs/freezes.ts";
import { code, say, type Phrase } from "../../runs/phrase.ts";
import { freezesOn } from "../../store/freezes.ts";
import { openLoss } from "../../store/loss.ts";
import { heldStates, readLocks } from "../../store/states.ts";
import { holdLines } from "../messages/answers.ts";
import type { SlackServices } from "../services.ts";

/** As stored. A hold that has ended shows until a worker has noticed. */
export async function holdsOf({ store, config }: SlackServices, repo: RepoConfig): Promise<Phrase[]> {
  const lines = [
    ...(await freezesOn(store, config, repo.id)).map((freeze) => say`❄️ ${describeFreeze(freeze)}`),
    ...holdLines(repo, await readLocks(store, repo), await heldStates(store, repo.id)),
  ];
  if (!(await openLoss(store))) return lines;
  return [say`⚠️ ${code(repo.name)}: ${LOST_DATA.text} ${LOST_DATA.remedy}`, ...lines];
}

/** Has a worker end the holds of merged branches. False if there was none to check, or no answer. */
export async function checkHolds(
  { store, asker }: SlackServices,
  repo: string,
  waitMs: number,
): Promise<boolean> {
  if (!(await heldStates(store, repo)).some((state) => state.branchHold)) return false;
  return asker.ask("holds", { repo }, { waitMs }).then(
    () => true,
    () => false,
  );
}
