import semver from "semver";
import { secretsInState } from "../../review/secrets.ts";
import { objectsIn, type StateObject } from "../../review/state-object.ts";
import { Refusal } from "../../support/errors.ts";
import { EngineFailure } from "../engine-failure.ts";
import type { Unit } from "../unit.ts";
import { showCommands, shownStates, stateCommands } from "./pull-state.ts";
import { SHOWS_MARKS_SINCE } from "./schema-marks.ts";

/** The state as the providers' schemas read it. It starts the providers, so it is slow. */
export async function objectsOf(unit: Unit): Promise<{ objects: StateObject[]; secrets: string[] }> {
  const { sandbox, engine } = unit.context;
  if (semver.lt(engine.version, SHOWS_MARKS_SINCE))
    throw new Refusal(
      `Nothing is shown: Terraform ${engine.version} does not say which values in a state are secret. That takes ${SHOWS_MARKS_SINCE} or later.`,
    );
  try {
    const [commands, { limit }] = [await showCommands(unit), await stateCommands(unit)];
    let states = await shownStates(sandbox, commands, limit);
    // Of several, some are a hook's. The last command is the engine's own.
    if (states.length > 1) states = await shownStates(sandbox, commands.slice(-1), limit);
    return { objects: objectsIn(states[0]), secrets: secretsInState(states[0]) };
  } catch (error) {
    if (!(error instanceof EngineFailure)) throw error;
    throw new Refusal(
      `Nothing is shown: the providers could not read the state, so it is not known which values are secret.\n${error.message}`,
    );
  }
}
