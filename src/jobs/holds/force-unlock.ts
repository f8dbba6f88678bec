import { liveApply } from "../../runs/holds.ts";
import type { RootId } from "../../runs/names.ts";
import { code, person, say } from "../../runs/phrase.ts";
import { withNote } from "../../runs/root.ts";
import { readRoot } from "../../store/runs.ts";
import { findState, statesOfLineage } from "../../store/states.ts";
import { findTask, finishTask } from "../../store/tasks.ts";
import { messageOf, Refusal } from "../../support/errors.ts";
import { stateLockIn } from "../../terraform/engine-failure.ts";
import type { RootFolder } from "../../terraform/root-folder.ts";
import { codeOf, withRoot } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";

type Needs = Pick<
  WorkerServices,
  "config" | "store" | "dataDir" | "botEnv" | "repositories" | "workbench" | "github" | "redactor"
>;

/** Clears the one state lock that a failed apply met, by its ID. */
export async function forceUnlock(worker: Needs, id: RootId): Promise<void> {
  const { store } = worker;
  const { run, root } = await readRoot(store, id);
  const by = (await findTask(store, id, "force-unlock"))?.by;
  if (!by) return;
  if (!root.stateLock) return finishTask(store, id, "force-unlock", (current) => current);
  const { plan, stateLock } = root;
  const redactor = worker.redactor.child();
  try {
    // The lock may be that of an apply by another address, which the plan need not know of.
    const related = plan.lineage ? await statesOfLineage(store, plan.lineage) : [];
    if ([await findState(store, plan.stateKey), ...related].some(liveApply))
      throw new Refusal("An apply of this state is running.");
    await withRoot(
      worker,
      codeOf(worker, run, root, plan.base),
      { phase: "apply", redactor },
      async ({ folder }) => {
        await refuseOtherLock(folder, stateLock.id);
        await folder.state.forceUnlock(stateLock.id);
      },
    );
  } catch (error) {
    const note = {
      text: say`${person(by)}, the state lock was not cleared.`,
      detail: redactor.scrub(messageOf(error)).slice(0, 2000),
    };
    return finishTask(store, id, "force-unlock", (current) => withNote(current, note));
  }
  const text = say`${person(by)} force-unlocked the state lock ${code(stateLock.id)}. Plan again to apply.`;
  const entry = { event: "force-unlocked", by, lockId: stateLock.id };
  await finishTask(
    store,
    id,
    "force-unlock",
    (current) => withNote({ ...current, stateLock: undefined }, { text }),
    entry,
  );
}

/** The http backend clears whatever lock it has, whichever ID is named. A dry run meets the lock and writes nothing. */
async function refuseOtherLock(folder: RootFolder, id: string): Promise<void> {
  const probe = ["state", "rm", "-dry-run", "-no-color", "-lock-timeout=0s", "terraform_data.tfchat_probe"];
  const found = stateLockIn((await folder.run("engine", probe)).stderr);
  if (found && found.id !== id)
    throw new Refusal(`The lock ${id} is gone, and the state now has another, ${found.id}. Plan again.`);
}
