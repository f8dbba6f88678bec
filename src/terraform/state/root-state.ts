import semver from "semver";
import { parsePlan } from "../../review/plan-json.ts";
import { Refusal } from "../../support/errors.ts";
import { readSkeleton } from "../../support/large-json.ts";
import type { Redactor } from "../../support/redact.ts";
import { NO_EXTRA_ARGUMENTS } from "../arguments.ts";
import { EngineFailure } from "../engine-failure.ts";
import type { SavedPlan } from "../saved-plan.ts";
import type { Unit } from "../unit.ts";
import { pullState, schemaSecrets, stateCommands, unshownSecrets } from "./pull-state.ts";
import { objectsOf } from "./read-objects.ts";
import { outputsOf } from "./read-outputs.ts";
import { hasDataSources, SHOWS_MARKS_SINCE } from "./schema-marks.ts";
import type { StateFile } from "./state-file.ts";

/** The state of a root that a job has open. Each secret that is read from it goes to the job's redactor. */
export class RootState {
  readonly #initialised: () => Promise<Unit>;
  readonly #redactor: Redactor;

  constructor(initialised: () => Promise<Unit>, redactor: Redactor) {
    this.#initialised = initialised;
    this.#redactor = redactor;
  }

  /** As the backend has it now. */
  async pull(): Promise<StateFile> {
    const unit = await this.#initialised();
    return this.#learn(await pullState(unit.context.sandbox, await stateCommands(unit)));
  }

  /** Not yet masked. */
  async objects(): ReturnType<typeof objectsOf> {
    return this.#learn(await objectsOf(await this.#initialised()));
  }

  /** Those that are not sensitive. */
  async outputs(): Promise<Record<string, unknown>> {
    return this.#learn(await outputsOf(await this.#initialised())).values;
  }

  /** Finds the sensitive values that this engine's states do not mark. */
  async learnSchemaSecrets(state: StateFile): Promise<void> {
    const unit = await this.#initialised();
    const commands = await stateCommands(unit);
    this.#redactor.add(await schemaSecrets(unit.context.sandbox, commands, { ofData: state.hasDataSources }));
  }

  /** The same for the data sources that a plan has read. Its changes mark the values of all other objects. */
  async learnDataSecrets(plan: SavedPlan): Promise<void> {
    const unit = await this.#initialised();
    if (semver.gte(unit.context.engine.version, SHOWS_MARKS_SINCE)) return;
    const { text, parse } = await readSkeleton(await plan.showJson());
    const state = parsePlan(text, parse).prior_state?.values;
    if (!hasDataSources(state?.root_module)) return;
    try {
      this.#redactor.add(await unshownSecrets(unit.context.sandbox, await stateCommands(unit), [state]));
    } catch (error) {
      if (!(error instanceof EngineFailure)) throw error;
      throw new Refusal(
        `The plan is not shown: \`providers schema\` failed, so it is not known which of its values are secret.\n${error.message}`,
      );
    }
  }

  async forceUnlock(lockId: string): Promise<void> {
    if (!/^\w[^\s]*$/.test(lockId)) throw new Refusal(`${lockId} is not the ID of a state lock.`);
    const unit = await this.#initialised();
    const args = [
      "force-unlock",
      "-force",
      "-no-color",
      ...(await unit.variablesFor("force-unlock")),
      lockId,
    ];
    const result = await unit.context.sandbox.run(unit.command(args, NO_EXTRA_ARGUMENTS));
    // Terragrunt also exits with 0 when it passes over a unit.
    if (result.code !== 0 || !result.stdout.includes("successfully unlocked"))
      throw new EngineFailure(result);
  }

  #learn<T extends { secrets: string[] }>(read: T): T {
    this.#redactor.add(read.secrets);
    return read;
  }
}
