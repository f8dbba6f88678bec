import type { ChildProcess } from "node:child_process";
import { constants } from "node:os";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { childOf, namespaceRunsCommand, signal } from "./process-identity.ts";
import { spawnShell, type Command } from "./shell.ts";

const LIFELINE_FD = 8;
const STARTUP_POLL_MS = 2;

/** Becomes the command, beside a watcher that is not its child. That kills the group if the bot's end closes unwritten. */
const TIED = `({ read -r tfchat_done <&${LIFELINE_FD} || kill -KILL 0; } &) && exec "$@" ${LIFELINE_FD}>&-`;

/** A command that dies with the bot, so that it cannot disturb a work folder that the next bot hands out. */
export class TiedProcess {
  readonly stdoutPath: string;
  readonly stderrPath: string;
  /** Its status. Death by a signal is 128 plus its number. */
  readonly exited: Promise<number>;
  readonly #child: ChildProcess;
  readonly #isSandbox: boolean;
  #interrupted: Promise<void> | undefined;

  private constructor(child: ChildProcess, command: Command, stdoutPath: string, stderrPath: string) {
    this.stdoutPath = stdoutPath;
    this.stderrPath = stderrPath;
    this.#child = child;
    this.#isSandbox = command.isSandbox === true;
    this.exited = new Promise((resolve) =>
      child.once("exit", (code, name) => {
        const lifeline = child.stdio.at(LIFELINE_FD) as Duplex;
        lifeline.write("\n", () => lifeline.destroy());
        resolve(name ? 128 + constants.signals[name] : code!);
      }),
    );
  }

  /** Its output goes to two new files, whose names begin with `path`. */
  static async start(path: string, command: Command): Promise<TiedProcess> {
    const [stdout, stderr] = [`${path}.stdout`, `${path}.stderr`];
    const child = await spawnShell(
      { script: TIED },
      command.isSandbox ? { ...command, args: ["--die-with-parent", ...command.args] } : command,
      { 1: { file: stdout }, 2: { file: stderr }, [LIFELINE_FD]: "pipe" },
    );
    return new TiedProcess(child, command, stdout, stderr);
  }

  /** While this holds, its pid can mean no other process. */
  get isRunning(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** One SIGINT to the engine's group, however often this is called. */
  interrupt(): Promise<void> {
    return (this.#interrupted ??= this.#interrupt().catch((error: unknown) => {
      this.#interrupted = undefined;
      throw error;
    }));
  }

  /** The last resort for what ignores the interrupt. */
  async kill(): Promise<void> {
    // A sandbox ends with its init process. Until that runs the command, it is in the shell's group.
    const init = this.#isSandbox ? await this.#init() : undefined;
    if (this.isRunning) signal(init ?? -this.#child.pid!, "SIGKILL");
  }

  async #interrupt(): Promise<void> {
    let group = this.#isSandbox ? await this.#init() : this.#child.pid;
    // A signal sent while the sandbox is still being built would reach nobody.
    while (group === undefined && this.isRunning) {
      await sleep(STARTUP_POLL_MS);
      group = await this.#init();
    }
    if (this.isRunning) signal(-group!, "SIGINT");
  }

  /** The sandbox's init process, once the command runs. */
  async #init(): Promise<number | undefined> {
    const init = await childOf(this.#child.pid!);
    return (await namespaceRunsCommand(init)) ? init?.pid : undefined;
  }
}
