import {
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { open, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { spawnWrapper } from "./launch-wrapper.ts";
import {
  identify,
  isRunning,
  namespaceRunsCommand,
  parentOf,
  processIdentitySchema,
  signal,
} from "./process-identity.ts";
import type { Command } from "./shell.ts";

/** Lost: gone, or never started, without a recorded status. Death by a signal is 128 plus its number. */
export type Exit = { code: number } | { lost: true };

const processesSchema = z
  .object({
    wrapper: processIdentitySchema,
    command: processIdentitySchema,
    /** The sandbox's init process, which leads the engine's group. */
    sandbox: processIdentitySchema,
  })
  .partial();
type Processes = z.output<typeof processesSchema>;

const POLL_MS = 100;
const STARTUP_POLL_MS = 2;

function filesIn(dir: string) {
  const at = (name: string) => join(resolve(dir), name);
  return {
    stdout: at("stdout"),
    stderr: at("stderr"),
    exit: at("exit"),
    group: at("group"),
    processes: at("processes"),
    /** Whoever removes it sends the interrupt. Removing works on a full disk, too. */
    uninterrupted: at("uninterrupted"),
    unstarted: at("unstarted"),
  };
}
type Files = ReturnType<typeof filesIn>;

/** A caller may make these beforehand, empty, to give them room on the disk. */
export function outputFilesIn(dir: string): Pick<Files, "stdout" | "stderr" | "exit"> {
  const { stdout, stderr, exit } = filesIn(dir);
  return { stdout, stderr, exit };
}

/** Starts a command that outlives the bot, with its output and exit status in files under `dir`. */
export async function launch(dir: string, command: Command): Promise<Launch> {
  const files = filesIn(dir);
  const isNew = mkdirSync(dir, { recursive: true, mode: 0o700 }) !== undefined;
  if (!isNew) await clearForLaunch(dir);

  const wrapper = await spawnWrapper(command, files);
  let processes: Processes | undefined;
  try {
    const found = { wrapper: await identify(wrapper.pid), command: await identify(wrapper.commandPid) };
    writeFileSync(files.uninterrupted, "");
    record(files, found);
    // A missing record means that nothing ran, and for an apply that must hold after a power cut too.
    await Promise.all([files.processes, dirname(files.processes)].map(flush));
    processes = found;
  } finally {
    wrapper.proceed(processes !== undefined);
  }
  await findSandbox(files, processes);
  return new Launch(files, processes, wrapper.exited);
}

async function clearForLaunch(dir: string): Promise<void> {
  const files = filesIn(dir);
  if (await (await attach(dir)).running()) throw new Error(`The last command in ${dir} is still running.`);
  const outputs = Object.values(outputFilesIn(dir));
  const isReserved = (file: string) =>
    outputs.includes(file) && lstatSync(file, { throwIfNoEntry: false })?.size === 0;
  const stale = Object.values(files).filter((file) => existsSync(files.processes) || !isReserved(file));
  await Promise.all(stale.map((file) => rm(file, { force: true })));
}

/** Picks up what `launch` started in `dir`, after a restart. */
export async function attach(dir: string): Promise<Launch> {
  const files = filesIn(dir);
  // Only a power cut leaves half a record, and nothing survives that.
  const text = readIfPresent(files.processes);
  const processes = text.endsWith("}\n") ? processesSchema.parse(JSON.parse(text)) : {};
  await findSandbox(files, processes);
  return new Launch(files, processes);
}

export class Launch {
  readonly stdoutPath: string;
  readonly stderrPath: string;
  readonly #files: Files;
  readonly #processes: Processes;
  readonly #ownChild: Promise<number | null> | undefined;
  readonly #ended = new AbortController();
  #exit: Promise<Exit> | undefined;

  constructor(files: Files, processes: Processes, ownChild?: Promise<number | null>) {
    this.stdoutPath = files.stdout;
    this.stderrPath = files.stderr;
    this.#files = files;
    this.#processes = processes;
    this.#ownChild = ownChild;
  }

  wait(): Promise<Exit> {
    this.#exit ??= this.#awaitExit().finally(() => this.#ended.abort());
    return this.#exit;
  }

  /** Once it has ended: false only if the command is certain never to have run. */
  get wasStarted(): boolean {
    return existsSync(this.#files.processes) && !existsSync(this.#files.unstarted);
  }

  /** True while the engine runs, or its status is about to be written. */
  async running(): Promise<boolean> {
    const { wrapper, command, sandbox } = this.#processes;
    return (await isRunning(wrapper)) || (await isRunning(command)) || namespaceRunsCommand(sandbox);
  }

  /** One SIGINT to the engine's group, however often and by whichever process this is called. */
  async interrupt(): Promise<void> {
    const { sandbox } = this.#processes;
    // A signal sent while the sandbox is still being built would reach nobody.
    while (sandbox && !(await namespaceRunsCommand(sandbox))) {
      if (!(await this.running())) return;
      await sleep(STARTUP_POLL_MS);
    }
    const group = await this.#group();
    if (group === undefined || !existsSync(this.#files.uninterrupted)) return;
    ignoring("ENOENT", () => {
      unlinkSync(this.#files.uninterrupted);
      signal(-group, "SIGINT");
    });
  }

  /** By this process or an earlier one. */
  get wasInterrupted(): boolean {
    return this.#processes.wrapper !== undefined && !existsSync(this.#files.uninterrupted);
  }

  /** Standard output from its start until the process has ended. */
  async *lines(): AsyncIterable<string> {
    if (!existsSync(this.stdoutPath)) return;
    const file = await open(this.stdoutPath);
    const exit = this.wait();
    exit.catch(() => {});
    const { signal: ended } = this.#ended;
    const decoder = new TextDecoder();
    const buffer = Buffer.alloc(64 * 1024);
    let partial = "";
    try {
      for (;;) {
        const complete = ended.aborted;
        const { bytesRead } = await file.read(buffer, 0, buffer.length, null);
        if (bytesRead === 0 && complete) break;
        if (bytesRead === 0) await sleep(POLL_MS, undefined, { signal: ended }).catch(() => {});
        const pieces = decoder.decode(buffer.subarray(0, bytesRead), { stream: true }).split("\n");
        pieces[0] = partial + pieces[0];
        partial = pieces.pop()!;
        yield* pieces;
      }
    } finally {
      await file.close();
    }
    await exit;
    if (partial !== "") yield partial;
  }

  async #awaitExit(): Promise<Exit> {
    const { wrapper, sandbox } = this.#processes;
    let code = await this.#ownChild;
    while (await isRunning(wrapper)) await sleep(POLL_MS);
    if (await this.running()) {
      // The engine has outlived what was watching it, so any status is the watcher's own.
      code = undefined;
      rmSync(this.#files.exit, { force: true });
      while (await this.running()) await sleep(POLL_MS);
    }
    // Whatever the engine left behind in its sandbox could still write to the work folder.
    if (sandbox && (await isRunning(sandbox))) signal(sandbox.pid, "SIGKILL");

    const recorded = readIfPresent(this.#files.exit);
    code ??= /^\d+\n$/.test(recorded) ? Number(recorded) : undefined;
    return code === undefined ? { lost: true } : { code };
  }

  /** The engine's process group, only while that number is certain to mean it. */
  async #group(): Promise<number | undefined> {
    const { wrapper, command, sandbox } = this.#processes;
    if (sandbox) return (await isRunning(sandbox)) ? sandbox.pid : undefined;
    return (await isRunning(command)) ? wrapper?.pid : undefined;
  }
}

/** Waits for a sandbox's report, and notes its init process while the pid is known to be that one. */
async function findSandbox(files: Files, processes: Processes): Promise<void> {
  if (processes.sandbox || !existsSync(files.group)) return;
  while (await isRunning(processes.command)) {
    const pid = Number(/"child-pid": *(\d+)\D/.exec(readIfPresent(files.group))?.[1]);
    if (pid > 0) {
      const sandbox = await identify(pid);
      if (parentOf(pid) !== processes.command?.pid) return;
      processes.sandbox = sandbox;
      // The engine is running by now: its caller must get hold of it even on a full disk.
      ignoring("ENOSPC", () => record(files, processes));
      return;
    }
    await sleep(STARTUP_POLL_MS);
  }
}

function record(files: Files, processes: Processes): void {
  const draft = `${files.processes}.${process.pid}`;
  writeFileSync(draft, `${JSON.stringify(processes)}\n`);
  renameSync(draft, files.processes);
}

async function flush(path: string): Promise<void> {
  const file = await open(path);
  // Some network file systems cannot flush a folder.
  await file.sync().catch(() => undefined);
  await file.close();
}

function readIfPresent(path: string): string {
  return ignoring("ENOENT", () => readFileSync(path, "utf8")) ?? "";
}

function ignoring<T>(code: string, action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === code) return undefined;
    throw error;
  }
}
