import { createReadStream } from "node:fs";
import { mkdir, rename, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import type { Launch } from "../../support/launcher.ts";
import { ApplyStream, type ResourceProgress } from "./apply-stream.ts";
import { stateLockIn, type StateLock } from "../engine-failure.ts";
import { entryAt, unlessMissing } from "../files/job-files.ts";
import type { Outputs } from "../outputs.ts";

export type { ResourceProgress } from "./apply-stream.ts";

export const ERRORED_STATE = "errored.tfstate";

export interface ApplyOutcome {
  exit: "succeeded" | "failed" | "lost";
  /** Those that were started. One still "running" was cut short. */
  resources: ResourceProgress[];
  /** Not yet scrubbed. */
  errors: string;
  outputs: Record<string, unknown>;
  stalePlan: boolean;
  /** Certain that neither resources nor state changed. */
  touchedNothing: boolean;
  stateLock?: StateLock;
  /** Where errored.tfstate now is. */
  rescuedState?: string;
  /** For the redactor: sensitive outputs and the job's credentials. */
  secrets: string[];
}

const MAX_ERROR_CHARACTERS = 1_000_000;
const PROGRESS_MS = 100;

interface Parts {
  process: Launch;
  tree: string;
  workingDir: string;
  rescuePath: string;
  secrets: string[];
  /** Asks the state; undefined if it cannot be read. */
  readOutputs: () => Promise<Outputs | undefined>;
  free: () => Promise<void>;
}

/** An apply that was started on this worker, by this process or an earlier one. */
export class RunningApply {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Reads the apply from its start, and resolves when it has ended. */
  async follow(onProgress: (resources: ResourceProgress[]) => void): Promise<ApplyOutcome> {
    const { process, secrets } = this.#parts;
    const stream = new ApplyStream();
    await report(process.lines(), stream, onProgress);
    const status = await process.wait();
    // Above 128 a signal killed it, before it could save its state.
    const exit = "lost" in status || status.code > 128 ? "lost" : status.code === 0 ? "succeeded" : "failed";
    const rescuedState = await this.#rescue();
    const diagnostics = stream.errors.join("\n\n");
    const errors = exit === "succeeded" ? "" : diagnostics || (await this.#stderr());
    // An ordinary output may hold an unmarked copy of a sensitive one: none is shown until those are known.
    const known = exit === "succeeded" ? stream.outputs : undefined;
    const needsState = known?.incomplete || (exit === "failed" && stream.resources.length > 0);
    const outputs = needsState ? await this.#parts.readOutputs() : known;
    return {
      exit,
      resources: stream.resources,
      errors: wholeLines(errors, MAX_ERROR_CHARACTERS),
      outputs: (exit === "succeeded" && outputs?.values) || {},
      stalePlan: exit === "failed" && stream.stalePlan,
      touchedNothing: exit === "failed" && stream.refusedToStart && !rescuedState,
      stateLock: stateLockIn(errors),
      rescuedState,
      secrets: [...secrets, ...(outputs?.secrets ?? [])],
    };
  }

  async interrupt(): Promise<void> {
    await this.#parts.process.interrupt();
  }

  /** By this process or an earlier one. */
  get wasInterrupted(): boolean {
    return this.#parts.process.wasInterrupted;
  }

  /** The result is stored: frees the folder and forgets the id, once the process has ended. */
  async dismiss(): Promise<void> {
    await this.#parts.process.wait();
    await this.#rescue();
    await this.#parts.free();
  }

  async #rescue(): Promise<string | undefined> {
    const { tree, workingDir, rescuePath } = this.#parts;
    if (await unlessMissing(stat(rescuePath))) return rescuePath;
    const errored = join(workingDir, ERRORED_STATE);
    if (!(await entryAt(tree, errored))?.isFile()) return undefined;
    await mkdir(dirname(rescuePath), { recursive: true, mode: 0o700 });
    // A rename needs no space, and a full disk is one way to get here.
    await rename(join(tree, errored), rescuePath);
    return rescuePath;
  }

  async #stderr(): Promise<string> {
    const start = createReadStream(this.#parts.process.stderrPath, { end: 4 * MAX_ERROR_CHARACTERS });
    return ((await unlessMissing(text(start))) ?? "").trim();
  }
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

/** Half a secret would not be recognised. */
function wholeLines(errors: string, limit: number): string {
  if (errors.length <= limit) return errors;
  return `${errors.slice(0, errors.lastIndexOf("\n", limit) + 1)}(The rest was left out.)`;
}
