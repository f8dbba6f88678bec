import { createReadStream, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import type { Step } from "../../config/steps.ts";
import { messageOf } from "../../support/errors.ts";
import { attach, type Launch } from "../../support/launcher.ts";
import { unlessMissing } from "../files/job-files.ts";
import { statesIn, type StateFile } from "../state/state-file.ts";
import type { StepSite } from "../step-site.ts";
import { ApplyStream } from "./apply-stream.ts";
import type { ResourceProgress } from "./engine-run.ts";
import { engineExit, maskKeys, outcomeOf, type ApplyOutcome, type Evidence } from "./outcome.ts";
import { discardNeedless, keepNewState, rescueState, type RescueSite } from "./rescue.ts";
import { spendingRoom } from "./room.ts";
import type { PlanFacts } from "./saved-plan.ts";
import { pushOutcome, type PushedEdit } from "./state-push.ts";

export type { ResourceProgress } from "./engine-run.ts";
export type { ApplyOutcome } from "./outcome.ts";

const MAX_STDERR_BYTES = 4_000_000;
const PROGRESS_MS = 100;

interface Parts {
  wrapped: boolean;
  plan: PlanFacts;
  edit: PushedEdit | undefined;
  /** Emptied once the engine has begun on it. A retry after the state went unsaved would repeat its changes. */
  singleUsePlan: string | undefined;
  /** Where the process keeps its output. */
  dir: string;
  /** Only the process that made the apply ready can start it. */
  launch?: () => Promise<Launch>;
  rescue: RescueSite;
  secrets: string[];
  /** Both give undefined if the state cannot be read. */
  pullState: () => Promise<StateFile | undefined>;
  schemaSecrets: (wanted: { ofData: boolean }) => Promise<string[] | undefined>;
  afterwards: (signal: AbortSignal) => { steps: Step[]; site: StepSite };
  free: () => Promise<void>;
}

/** An apply that is on this worker's record, by this process or an earlier one. */
export class RunningApply {
  readonly #parts: Parts;
  #starting: Promise<Launch> | undefined;
  #process: Launch | undefined;
  #startError = "";
  #wasFollowed = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Starts the engine, at most once. If that fails, the outcome says so. */
  async start(): Promise<void> {
    await this.#started();
  }

  /** Starts the apply if need be, reads it from its beginning, and resolves when it has ended. */
  async follow(
    onProgress: (resources: ResourceProgress[]) => void,
    { secretsAreLost = false } = {},
  ): Promise<ApplyOutcome> {
    const { dir, rescue, wrapped, plan, edit, secrets, singleUsePlan, pullState } = this.#parts;
    const process = await this.#started();
    const stream = new ApplyStream();
    const shown = (resources: ResourceProgress[]) =>
      secretsAreLost && plan.mayUnmark ? resources.map(withoutKeys) : resources;
    const reading = report(process.lines(), stream, (resources) => {
      if (singleUsePlan) writeFileSync(singleUsePlan, "");
      onProgress(shown(resources));
    });
    const exit = await spendingRoom(
      dir,
      reading.then(() => process.wait()),
    );
    const evidence: Evidence = {
      exit: process.wasStarted ? exit : undefined,
      wrapped,
      stream,
      stderr: (await startOf(process.stderrPath)) || this.#startError,
      plannedSerial: plan.serial,
      secretsAreLost,
      unsaved: process.wasStarted ? await rescueState(rescue, stream) : undefined,
      state: process.wasStarted && !stream.refused ? await pullState() : undefined,
    };
    this.#wasFollowed = true;
    const outcome = edit
      ? pushOutcome(evidence, edit)
      : outcomeOf(evidence, await this.#stateSecrets(evidence));
    return { ...outcome, resources: shown(outcome.resources), secrets: [...secrets, ...outcome.secrets] };
  }

  async interrupt(): Promise<void> {
    await (await this.#started()).interrupt();
  }

  /** By this process or an earlier one. */
  get wasInterrupted(): boolean {
    return this.#process?.wasInterrupted ?? false;
  }

  /** The after_apply steps that were in force at its start, and their place. Valid until `dismiss`. */
  afterwards(signal: AbortSignal): { steps: Step[]; site: StepSite } {
    return this.#parts.afterwards(signal);
  }

  /** The result is stored, or the apply is called off: frees the folder once any process has ended. */
  async dismiss(): Promise<void> {
    const { rescue } = this.#parts;
    // The local state is left alone: another apply may be writing it by now.
    if (!this.#wasFollowed) await keepNewState(rescue, (await this.#readToEnd()).dumpedState);
    await discardNeedless(rescue);
    await this.#parts.free();
  }

  /** For an apply whose result nobody awaits: the folder in which it may have changed something, once it has ended. */
  async actedIn(): Promise<string | undefined> {
    const { acted } = await this.#readToEnd();
    // A push reports nothing.
    const mayHavePushed = this.#parts.edit && (await this.#starting)?.wasStarted;
    return acted || mayHavePushed ? this.#parts.rescue.workingDir : undefined;
  }

  /** Starts nothing. */
  async #readToEnd(): Promise<ApplyStream> {
    const { dir } = this.#parts;
    const process = await (this.#starting ??= attach(dir));
    await spendingRoom(dir, process.wait());
    const stream = new ApplyStream();
    for await (const line of process.lines()) stream.read(line);
    return stream;
  }

  async #started(): Promise<Launch> {
    const { dir, launch = () => attach(dir) } = this.#parts;
    this.#starting ??= launch().catch((error: unknown) => {
      this.#startError = messageOf(error);
      // It may have failed after the engine had started.
      return attach(dir);
    });
    this.#process = await this.#starting;
    return this.#process;
  }

  /** Undefined when they cannot all be known. */
  async #stateSecrets(evidence: Evidence): Promise<string[] | undefined> {
    const { state, unsaved, stream } = evidence;
    const newest = unsaved?.rescued ? statesIn(await readFile(unsaved.rescued, "utf8"))[0] : state;
    if (!newest) return undefined;
    // Asking the providers takes seconds. Every engine's state marks each attribute that a secret was copied to,
    // so without them only a provider's own error, or `nonsensitive`, could show one.
    const failed = engineExit(evidence) !== "succeeded" && stream.resources.length > 0;
    const showsValues = Object.keys(newest.outputs).length > 0 || newest.failedChecks.length > 0;
    const needsSchemas = failed || (showsValues && this.#parts.plan.mayUnmark);
    // The plan has given the secrets of the data sources that it read itself.
    const ofData = stream.resources.some(({ action }) => action === "read");
    const unmarked = needsSchemas ? await this.#parts.schemaSecrets({ ofData }) : [];
    return unmarked && [...newest.secrets, ...unmarked];
  }
}

/** Through `nonsensitive`, a key can be a secret. */
function withoutKeys(resource: ResourceProgress): ResourceProgress {
  return { ...resource, address: maskKeys(resource.address) };
}

async function startOf(path: string): Promise<string> {
  return ((await unlessMissing(text(createReadStream(path, { end: MAX_STDERR_BYTES })))) ?? "").trim();
}

/** Reports every PROGRESS_MS: listing 10,000 resources for each line is quadratic. */
async function report(
  lines: AsyncIterable<string>,
  stream: ApplyStream,
  onProgress: (resources: ResourceProgress[]) => void,
): Promise<void> {
  let changed = false;
  const flush = () => {
    if (changed) onProgress(stream.resources);
    changed = false;
  };
  const timer = setInterval(() => {
    try {
      flush();
    } catch {
      // Thrown from a timer it would end the bot. The last flush gives it to the caller.
    }
  }, PROGRESS_MS);
  try {
    for await (const line of lines) changed = stream.read(line) || changed;
  } finally {
    clearInterval(timer);
  }
  flush();
}
