import type { Duplex } from "node:stream";
import { spawnShell, type Command } from "./shell.ts";

const GROUP_FD = 3;
const GATE_FD = 9;

/**
 * Becomes the command, so its pid is known beforehand. It waits until that pid is on disk: a bot that dies
 * sooner closes the gate, which leaves a file to say so, and nothing runs unrecorded.
 */
const GATE = `echo $$ >&${GATE_FD}; read -r tfchat_go <&${GATE_FD} || { true >"$1"; kill -KILL 0; }; shift; exec "$@" ${GATE_FD}>&-`;

/** Signals for the group are caught, so that the status is written. */
const WRAPPER = `
trap : INT TERM HUP
tfchat_exit=$1
shift
/bin/sh -c '${GATE}' tfchat "$@"
tfchat_code=$?
echo $tfchat_code >"$tfchat_exit"
exit $tfchat_code
`;

export interface Wrapper {
  /** Also the process group. */
  pid: number;
  commandPid: number;
  /** The command's status, or null when the wrapper was killed. */
  exited: Promise<number | null>;
  /** The command starts only on `true`. */
  proceed(go: boolean): void;
}

/** A sandbox reports its init process in the file `group`. */
export async function spawnWrapper(
  command: Command,
  files: { stdout: string; stderr: string; exit: string; group: string; unstarted: string },
): Promise<Wrapper> {
  const report = command.isSandbox ? ["--info-fd", String(GROUP_FD)] : [];
  const child = await spawnShell(
    { script: WRAPPER, args: [files.exit, files.unstarted] },
    { ...command, args: [...report, ...command.args] },
    {
      1: { file: files.stdout },
      2: { file: files.stderr },
      [GROUP_FD]: command.isSandbox ? { file: files.group } : undefined,
      [GATE_FD]: "pipe",
    },
  );
  const exited = new Promise<number | null>((resolve) => child.once("exit", resolve));
  const gate = child.stdio.at(GATE_FD) as Duplex;
  void exited.then(() => gate.destroy());
  const commandPid = await new Promise<number>((resolve, reject) => {
    gate.once("data", (line: Buffer) => resolve(Number(line.toString())));
    gate.once("close", () => reject(new Error(`The shell ended before it could start ${command.file}.`)));
  });
  return { pid: child.pid!, commandPid, exited, proceed: (go) => gate.end(go ? "\n" : "") };
}
