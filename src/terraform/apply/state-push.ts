// The apply of a state edit: its command, and its outcome as the state shows it afterwards.
import { z } from "zod";
import { NO_EXTRA_ARGUMENTS } from "../arguments.ts";
import { stateLockIn } from "../engine-failure.ts";
import type { Invocation } from "../sandbox/sandbox.ts";
import { digestOf, editedState, objectsIn, savedEditSchema, stateText } from "../state/state-edit.ts";
import type { StateFile } from "../state/state-file.ts";
import type { Unit } from "../unit.ts";
import type { ApplyOutcome, Evidence } from "./outcome.ts";

/** `after` is the digest of the state that is pushed. */
export const pushedEditSchema = savedEditSchema.extend({ after: z.string() });
export type PushedEdit = z.output<typeof pushedEditSchema>;

/** The engine's refusal of a state that does not follow the one that it has. */
const OUTDATED = /cannot (import|overwrite existing) state with/;
const NOT_LOCKED = /Error acquiring the state lock/;
/**
 * They override what the environment or a unit adds. The engines overwrite an empty state whatever its serial, so
 * a push that waited for the lock of a destroy would bring back all that was destroyed.
 */
const GUARDS = ["-force=false", "-lock-timeout=0s"];

export interface Push {
  edit: PushedEdit;
  /** The new state's text. */
  state: string;
}

/** Throws unless `state` is the one that the saved edit is bound to. */
export function pushOf(saved: Uint8Array, state: StateFile): Push {
  const edit = savedEditSchema.parse(JSON.parse(new TextDecoder().decode(saved)));
  const document = editedState(state, edit);
  return { edit: { ...edit, after: digestOf({ document }) }, state: stateText(document) };
}

/** The new state lies where a saved plan would. */
export async function pushCommand(unit: Unit): Promise<Invocation> {
  const { savedPlan } = unit.context.folder;
  const locking = unit.rules.apply_args.filter((arg) => /^--?lock=/.test(arg));
  const args = [
    "state",
    "push",
    "-no-color",
    ...GUARDS,
    ...locking,
    ...(await unit.variablesFor("state push")),
  ];
  const env = { ...NO_EXTRA_ARGUMENTS, TG_NO_AUTO_RETRY: "true" };
  return { ...unit.command([...args, savedPlan], env), readable: [savedPlan] };
}

function exitOf({ exit, wrapped, stderr, state }: Evidence, edit: PushedEdit): ApplyOutcome["exit"] {
  if (!exit) return "not started";
  const code = "code" in exit && exit.code <= 128 ? exit.code : undefined;
  if (code && (OUTDATED.test(stderr) || NOT_LOCKED.test(stderr))) return "failed";
  if (state?.lineage !== edit.state.lineage) return "lost";
  const digest = digestOf(state);
  if (digest === edit.after) return "succeeded";
  if (digest === edit.state.digest) {
    // A write that was on its way when the engine was killed may still arrive.
    if (code === undefined || (code === 0 && !wrapped)) return "lost";
    return code === 0 ? "not started" : "failed";
  }
  // Somebody else has written the state since.
  const instances = new Set(edit.instances);
  const isLeft = objectsIn(state).some(
    ({ address, deposed, isTainted }) =>
      instances.has(address) && (edit.action === "rm" || (isTainted && !deposed)),
  );
  return code === 0 && !isLeft ? "succeeded" : "lost";
}

export function pushOutcome(evidence: Evidence, edit: PushedEdit): ApplyOutcome {
  const { state, stderr, secretsAreLost, unsaved, wrapped } = evidence;
  const exit = exitOf(evidence, edit);
  const endedWell = evidence.exit && "code" in evidence.exit && evidence.exit.code === 0;
  const errors = secretsAreLost || (exit === "succeeded" && (endedWell || !wrapped)) ? "" : stderr;
  return {
    exit,
    resources: [],
    cutShort: exit === "lost",
    counts: { add: 0, change: 0, destroy: 0 },
    summarised: false,
    instances: state?.instances,
    lineage: state?.lineage,
    errors,
    outputs: {},
    failedChecks: [],
    withheld: secretsAreLost,
    secretsAreLost,
    wrapper: wrapped && evidence.exit ? (endedWell ? "succeeded" : "failed") : undefined,
    stalePlan: exit === "failed" && OUTDATED.test(stderr),
    touchedNothing: exit === "not started" || (exit === "failed" && !unsaved),
    stateLock: stateLockIn(errors),
    unsaved,
    secrets: state?.secrets ?? [],
  };
}
