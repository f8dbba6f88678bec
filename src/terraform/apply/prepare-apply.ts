import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { OtherBundleFormat, unpackPlanJson, type Bundle } from "../bundle.ts";
import { removeAt } from "../files/job-files.ts";
import type { InitRecord } from "../init/init-record.ts";
import type { Invocation } from "../sandbox/sandbox.ts";
import { backendIn } from "../state/backend.ts";
import { stateCommands } from "../state/pull-state.ts";
import { backendSecrets } from "../state/state-location.ts";
import { RETRY } from "../terragrunt/configuration.ts";
import type { Unit } from "../unit.ts";
import type { ApplyRecord } from "./apply-record.ts";
import { ERRORED_STATE } from "./rescue.ts";
import type { Sizes } from "./room.ts";
import { factsOf, sizesOf } from "./saved-plan.ts";
import { pushCommand, type Push } from "./state-push.ts";

/** The command that applies a saved plan or pushes an edited state, and what a worker needs to see it through. */
export async function prepareApply(
  unit: Unit,
  { bundle, init, push }: { bundle: Bundle; init: InitRecord; push?: Push },
): Promise<{
  command: Invocation;
  sizes: Sizes;
  record: Omit<ApplyRecord, "id" | "initialised" | "localState">;
}> {
  const { sandbox, folder, engine } = unit.context;
  if (bundle.stateHome !== init.localState?.home)
    throw new OtherBundleFormat("The data folder has moved since the plan was saved. Plan again.");
  await writeFile(folder.savedPlan, push?.state ?? bundle.plan, { mode: 0o600 });
  const steps = unit.rules.steps.after_apply;
  if (steps.length > 0) await unpackPlanJson(folder, bundle);
  await removeAt(folder.tree, join(unit.workingDir, ERRORED_STATE));
  const variables = await unit.variablesFor("apply");
  const args = ["apply", "-input=false", "-no-color", "-json", ...variables, ...unit.rules.apply_args];
  const retries = !push && (await unit.configures(RETRY));
  const env = { TG_NO_AUTO_RETRY: String(!retries) };
  return {
    command: push
      ? await pushCommand(unit)
      : {
          ...unit.command([...args, folder.savedPlan], unit.isTerragrunt ? env : {}),
          readable: [folder.savedPlan],
        },
    sizes: push ? { state: push.state.length, output: 0 } : await sizesOf(bundle.plan),
    record: {
      folder: folder.id,
      workingDir: unit.workingDir,
      rules: unit.rules,
      mounts: sandbox.mounts,
      variables: sandbox.variables,
      afterwards: {
        steps,
        dir: unit.root.dir,
        engine: engine.path,
        terraformWorkspace: unit.terraformWorkspace,
      },
      wrapped: unit.isTerragrunt,
      retries,
      stateCommands: await stateCommands(unit),
      plan: await factsOf(bundle.plan),
      edit: push?.edit,
      backendSecrets: backendSecrets(backendIn(init.backendState)?.config ?? {}),
    },
  };
}
