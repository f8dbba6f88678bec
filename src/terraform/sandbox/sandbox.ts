import { statSync } from "node:fs";
import { join } from "node:path";
import { nanoid } from "nanoid";
import { z } from "zod";
import { launch, type Launch } from "../../support/launcher.ts";
import type { Command } from "../../support/shell.ts";
import { TiedProcess } from "../../support/tied-process.ts";
import { readWhole } from "../../support/whole-file.ts";
import { MEGABYTE, pastLimit, type OutputLimit } from "../size-limits.ts";
import { overlay } from "./credential-precedence.ts";
import type { Isolation } from "./isolation.ts";

const SIZE_CHECK_MS = 200;
const INTERRUPT_GRACE_MS = 60_000;
/** A step holds no lock of the state that it would need time to give back. */
const STEP_GRACE_MS = 5000;

export const mountsSchema = z.object({
  readable: z.array(z.string()),
  writable: z.array(z.string()),
  clone: z.object({ dir: z.string(), seenAt: z.string() }).optional(),
});
export type Mounts = z.output<typeof mountsSchema>;

type Reach = "readable" | "writable";

/** A process to run; its variables and mounts add to the job's own. */
export const invocationSchema = mountsSchema
  .omit({ clone: true })
  .partial()
  .extend({
    file: z.string(),
    args: z.array(z.string()),
    /** As the worker names it. */
    cwd: z.string(),
    env: z.record(z.string(), z.string()).optional(),
  });
export type Invocation = z.output<typeof invocationSchema>;

export interface Finished {
  code: number;
  stdout: string;
  stderr: string;
}

interface Settings {
  isolation: Isolation;
  env: Record<string, string>;
  mounts: Mounts;
  /** For what commands print. */
  outputDir: string;
  outputMegabytes: number;
  signal: AbortSignal;
}

/** Runs one job's processes, all with the same environment and the same view of the machine. */
export class Sandbox {
  readonly mounts: Mounts;
  #variables: Record<string, string> = {};
  readonly #settings: Settings;
  readonly #closing = new AbortController();
  readonly #running = new Set<Promise<unknown>>();

  constructor(settings: Settings) {
    this.#settings = settings;
    this.mounts = settings.mounts;
  }

  get env(): Record<string, string> {
    return overlay(this.#settings.env, this.#variables);
  }

  /** Those that steps have set. */
  get variables(): Record<string, string> {
    return this.#variables;
  }

  /** For all later commands. Unlike the operator's variables, a path in these is never mounted. */
  setVariables(variables: Record<string, string>): void {
    this.#variables = overlay(this.#variables, variables);
  }

  allow(kind: Reach, path: string): void {
    if (!this.mounts[kind].includes(path)) this.mounts[kind].push(path);
  }

  async run(invocation: Invocation): Promise<Finished> {
    const { timedOut: _never, ...finished } = await this.runFor(undefined, invocation);
    return finished;
  }

  /** Runs a step, which has a time-out of its own. What it printed until then is kept. */
  async runFor(
    timeoutMs: number | undefined,
    invocation: Invocation,
  ): Promise<Finished & { timedOut: boolean }> {
    const limit = { megabytes: this.#settings.outputMegabytes, key: "output_megabytes" } as const;
    const { stdoutPath, ...finished } = await this.runToFile(invocation, limit, timeoutMs);
    return { ...finished, stdout: String(await readWhole(stdoutPath)) };
  }

  async runToFile(invocation: Invocation, limit: OutputLimit, timeoutMs?: number) {
    const running = this.#supervise(this.#wrap(invocation), limit, timeoutMs);
    this.#running.add(running);
    return running.finally(() => this.#running.delete(running));
  }

  /** Starts a process that neither a limit nor the bot's death stops. */
  async start(dir: string, invocation: Invocation): Promise<Launch> {
    return launch(dir, this.#wrap(invocation));
  }

  /** Interrupts what still runs, and waits for its end. */
  async close(): Promise<void> {
    this.#closing.abort(new Error("The job has ended."));
    await Promise.allSettled(this.#running);
  }

  #wrap({ file, args, cwd, env = {}, readable = [], writable = [] }: Invocation): Command {
    // An invocation may repeat, or build on, a variable that a step has set.
    const own = Object.entries(env);
    const isSet = ([name]: [string, string]) => Object.hasOwn(this.#variables, name);
    const command = this.#settings.isolation.wrap(
      {
        file,
        args,
        cwd,
        env: { ...this.#settings.env, ...Object.fromEntries(own.filter((it) => !isSet(it))) },
      },
      {
        readable: [...this.mounts.readable, ...readable],
        writable: [...this.mounts.writable, ...writable],
        clone: this.mounts.clone,
      },
    );
    return {
      ...command,
      env: { ...overlay(command.env, this.#variables), ...Object.fromEntries(own.filter(isSet)) },
    };
  }

  async #supervise(command: Command, limit: OutputLimit, timeoutMs: number | undefined) {
    const signals = [this.#settings.signal, this.#closing.signal];
    const throwIfStopped = () => signals.forEach((signal) => signal.throwIfAborted());
    throwIfStopped();
    const process = await TiedProcess.start(join(this.#settings.outputDir, nanoid()), command);
    const size = () => sizeOf(process.stdoutPath) + sizeOf(process.stderrPath);
    const allowed = limit.megabytes * MEGABYTE;
    const endsAt = Date.now() + (timeoutMs ?? Infinity);
    let timedOut = false;
    let deadline: number | undefined;
    const enforce = async () => {
      const written = size();
      timedOut ||= Date.now() > endsAt;
      if (written <= allowed && !timedOut && !signals.some((signal) => signal.aborted)) return;
      deadline ??= Date.now() + (timeoutMs === undefined ? INTERRUPT_GRACE_MS : STEP_GRACE_MS);
      // None of these commands writes state, so one that ignores the interrupt can be killed.
      await (Date.now() > deadline || written > 2 * allowed ? process.kill() : process.interrupt());
    };
    // What fails is tried again at the next check.
    const check = () => void enforce().catch(() => undefined);
    const timer = setInterval(check, SIZE_CHECK_MS);
    for (const signal of signals) signal.addEventListener("abort", check);
    const code = await process.exited.finally(() => {
      clearInterval(timer);
      for (const signal of signals) signal.removeEventListener("abort", check);
    });
    throwIfStopped();
    if (size() > allowed) throw pastLimit(limit);
    const stderr = String(await readWhole(process.stderrPath));
    return { code, stdoutPath: process.stdoutPath, stderr, timedOut };
  }
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}
