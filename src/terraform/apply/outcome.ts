import type { CheckBlock } from "../../review/check-blocks.ts";
import type { Exit } from "../../support/launcher.ts";
import { MASK } from "../../support/redact.ts";
import { stateLockIn, type StateLock } from "../engine-failure.ts";
import type { StateFile } from "../state/state-file.ts";
import { UNSAVED, type ApplyStream } from "./apply-stream.ts";
import type { Diagnostic, EngineCounts, ResourceProgress } from "./engine-run.ts";
import type { UnsavedState } from "./rescue.ts";

/** All that there is to judge an apply by. */
export interface Evidence {
  /** Absent when no process was started. */
  exit: Exit | undefined;
  /** The process was Terragrunt, whose exit code says nothing about the engine. */
  wrapped: boolean;
  stream: ApplyStream;
  stderr: string;
  /** The serial of the state that was planned on, unless the plan is encrypted. */
  plannedSerial: number | undefined;
  /** What the plan knew to be secret cannot be read any more, so nothing could be scrubbed of it. */
  secretsAreLost: boolean;
  /** The backend's state afterwards, if it could be read. */
  state: StateFile | undefined;
  unsaved: UnsavedState | undefined;
}

export interface ApplyOutcome {
  /** Of the engine. "lost": it may have done more than it said or saved. */
  exit: "succeeded" | "failed" | "lost" | "not started";
  /** Those that were started. One still "running" was cut short. */
  resources: ResourceProgress[];
  /** The output was cut short, so `resources` may lack some that were started. */
  cutShort: boolean;
  /** What the engine reported as finished. */
  counts: EngineCounts;
  /** The counts are those of its closing summary. */
  summarised: boolean;
  /** What the state has afterwards, if it could be read. */
  instances?: StateFile["instances"];
  lineage?: string;
  /** Not yet scrubbed, and neither are the outputs and the checks. */
  errors: string;
  outputs: Record<string, unknown>;
  failedChecks: CheckBlock[];
  /** Outputs and messages are left out: the apply may have made secrets that no state at hand names. */
  withheld: boolean;
  secretsAreLost: boolean;
  /** How Terragrunt ended, with its hooks, if it ran. */
  wrapper?: "succeeded" | "failed";
  stalePlan: boolean;
  /** Certain that neither resources nor state changed. */
  touchedNothing: boolean;
  stateLock?: StateLock;
  /** Present when the engine could not write its last state. */
  unsaved?: UnsavedState;
  /** For the redactor: the state's sensitive values and the job's credentials. */
  secrets: string[];
}

const MAX_ERROR_CHARACTERS = 1_000_000;
const INTERRUPTED = 130;
/** These come from the backend, which sees no single value. */
const OF_THE_BACKEND = [UNSAVED, /^Error (acquiring|releasing) the state lock/];

export function engineExit(evidence: Evidence): ApplyOutcome["exit"] {
  const { exit, wrapped, stream, stderr, unsaved } = evidence;
  if (!exit) return "not started";
  const code = "code" in exit ? exit.code : undefined;
  if (stream.completed || (!wrapped && code === 0)) return "succeeded";
  // The engine names its version before it does anything. On a full disk it goes on without a word.
  const neverSpoke = stream.attempts.length === 0 && !stream.acted && !unsaved;
  const stoppedEarly = code === INTERRUPTED || (!wasKilled(code) && (wrapped || stderr !== ""));
  if (neverSpoke && stoppedEarly && stateChanged(evidence) !== true) return "not started";
  if (wasKilled(code)) return "lost";
  const failedInOrder = wrapped
    ? stream.attempts.length > 0 && stream.attempts.every((run) => run.ended)
    : code === 1;
  return failedInOrder ? "failed" : "lost";
}

function wrapperExit({ wrapped, exit }: Evidence): ApplyOutcome["wrapper"] {
  if (!wrapped || !exit) return undefined;
  return "code" in exit && exit.code === 0 ? "succeeded" : "failed";
}

/** Above 128 a signal killed it, before it could save its state. */
function wasKilled(code: number | undefined): boolean {
  return code === undefined || code > 128;
}

function stateChanged({ state, plannedSerial }: Evidence): boolean | undefined {
  return state && plannedSerial !== undefined ? state.serial !== plannedSerial : undefined;
}

/** `stateSecrets` is absent when the sensitive values of the new state could not be had. */
export function outcomeOf(evidence: Evidence, stateSecrets: string[] | undefined): ApplyOutcome {
  const { stream, state, unsaved, secretsAreLost } = evidence;
  const exit = engineExit(evidence);
  const unchanged = stream.refused || (stream.isWhole && !stream.acted && stateChanged(evidence) === false);
  const touchedNothing = exit === "not started" || (exit === "failed" && unchanged && !unsaved);
  const madeValues = exit === "succeeded" || stream.acted || stream.resources.length > 0;
  // The engine may have made a secret, printed it, and never saved it.
  const isLost = exit === "lost" || (unsaved !== undefined && !unsaved.rescued);
  const withheld = secretsAreLost || (madeValues && (isLost || !stateSecrets));
  const wrapper = wrapperExit(evidence);
  const errors = exit === "succeeded" && wrapper !== "failed" ? "" : errorText(evidence, exit, withheld);
  const savedByThisApply = !touchedNothing && !withheld && !unsaved && exit !== "lost";
  return {
    exit,
    resources: stream.resources,
    cutShort: exit === "lost" || !stream.isWhole || (exit !== "not started" && stream.attempts.length === 0),
    counts: stream.counts,
    summarised: stream.completed !== undefined,
    instances: state?.instances,
    lineage: state?.lineage,
    errors,
    outputs: exit === "succeeded" && !withheld && state ? state.outputs : {},
    failedChecks: savedByThisApply && state ? state.failedChecks : checksByName(stream),
    withheld,
    secretsAreLost,
    wrapper,
    stalePlan: exit === "failed" && stream.stalePlan,
    touchedNothing,
    stateLock: stateLockIn(errors),
    unsaved,
    secrets: stateSecrets ?? [],
  };
}

function checksByName({ attempts }: ApplyStream): CheckBlock[] {
  const names = new Set(attempts.flatMap((run) => [...run.failedChecks]));
  return [...names].map((name) => ({ address: `check.${name}`, status: "failed", messages: [] }));
}

function errorText(
  { stream, stderr, secretsAreLost }: Evidence,
  exit: ApplyOutcome["exit"],
  withheld: boolean,
): string {
  const isSafe = ({ summary }: Diagnostic) =>
    !withheld || (!secretsAreLost && OF_THE_BACKEND.some((it) => it.test(summary)));
  const diagnostics = (exit === "succeeded" ? [] : stream.errors).map((error) =>
    describe(isSafe(error) ? error : placeOnly(error, secretsAreLost)),
  );
  return wholeLines(diagnostics.join("\n\n") || (withheld ? "" : stderr));
}

function placeOnly(error: Diagnostic, withoutKeys: boolean): Diagnostic {
  const address = error.address && withoutKeys ? maskKeys(error.address) : error.address;
  return { ...error, address, summary: "(withheld)", detail: "" };
}

export function maskKeys(address: string): string {
  return address.replaceAll(/\["(?:[^"\\]|\\.)*"\]/g, `["${MASK}"]`);
}

function describe({ summary, detail, address, range }: Diagnostic): string {
  const place = [address && `with ${address}`, range && `on ${range.filename} line ${range.start.line}`];
  return [`Error: ${summary}`, place.filter(Boolean).join(", "), detail.trim()].filter(Boolean).join("\n\n");
}

/** Half a secret would not be recognised. */
function wholeLines(errors: string): string {
  if (errors.length <= MAX_ERROR_CHARACTERS) return errors;
  return `${errors.slice(0, errors.lastIndexOf("\n", MAX_ERROR_CHARACTERS) + 1)}(The rest was left out.)`;
}
