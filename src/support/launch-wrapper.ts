import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, realpathSync } from "node:fs";
import type { Duplex } from "node:stream";
import type { Command } from "./launcher.ts";

const LIFELINE_FD = 8;
const GATE_FD = 9;

/**
 * Becomes the command, so its pid is known beforehand. It waits until that pid is on disk: a bot that dies
 * sooner closes the gate, which leaves a file to say so, and nothing runs unrecorded.
 */
const GATE = `echo $$ >&${GATE_FD}; read -r tfchat_go <&${GATE_FD} || { true >"$1"; kill -KILL 0; }; shift; exec "$@" ${GATE_FD}>&-`;

/** Fixed text: the command arrives as arguments. Signals for the group are caught, so that the status is written. */
const WRAPPER = `
trap : INT TERM HUP
tfchat_exit=$1 tfchat_lifeline=$2
shift 2
if [ "$tfchat_lifeline" = tied ]; then
  { read -r tfchat_never <&${LIFELINE_FD}; kill -KILL 0; } ${GATE_FD}>&- &
fi
/bin/sh -c '${GATE}' tfchat "$@" ${LIFELINE_FD}>&-
tfchat_code=$?
echo $tfchat_code >"$tfchat_exit"
if [ "$tfchat_lifeline" = tied ]; then
  { kill -KILL $!; wait $!; } 2>/dev/null
fi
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

export async function spawnWrapper(
  command: Command,
  files: { stdout: string; stderr: string; exit: string; group: string; unstarted: string },
): Promise<Wrapper> {
  const stdio = Array<"ignore" | "pipe" | number>(GATE_FD + 1).fill("ignore");
  const { prefix, env } = shellProof(command.env);
  const lifeline = command.diesWithBot ? "tied" : "free";
  const args = [files.exit, lifeline, files.unstarted, ...prefix, command.file, ...command.args];
  let child: ChildProcess;
  try {
    stdio[1] = openSync(files.stdout, "a", 0o600);
    stdio[2] = openSync(files.stderr, "a", 0o600);
    if (command.groupFd !== undefined) stdio[command.groupFd] = openSync(files.group, "ax", 0o600);
    if (command.diesWithBot) stdio[LIFELINE_FD] = "pipe";
    stdio[GATE_FD] = "pipe";
    child = spawn("/bin/sh", ["-c", WRAPPER, "tfchat", ...args], {
      cwd: command.cwd,
      env,
      stdio,
      detached: true,
    });
  } finally {
    for (const fd of stdio) if (typeof fd === "number") closeSync(fd);
  }
  const exited = new Promise<number | null>((resolve) => child.once("exit", resolve));
  await once(child, "spawn").catch((error: NodeJS.ErrnoException) => {
    throw new Error(`Cannot start ${command.file} in ${command.cwd}: ${error.code}`);
  });

  const gate = child.stdio.at(GATE_FD) as Duplex;
  // A broken gate means that the wrapper has ended, which `exited` reports.
  gate.on("error", () => {});
  void exited.then(() => child.stdio.forEach((pipe) => pipe?.destroy()));
  const commandPid = await new Promise<number>((resolve, reject) => {
    gate.once("data", (line: Buffer) => resolve(Number(line.toString())));
    gate.once("close", () => reject(new Error(`The shell ended before it could start ${command.file}.`)));
  });
  return { pid: child.pid!, commandPid, exited, proceed: (go) => gate.end(go ? "\n" : "") };
}

/**
 * dash drops variables such as TF_VAR_db-name and TF_TOKEN_my-registry_example_com. They cross the shell under
 * plain names, and `env -S` renames them without their values ever being arguments.
 */
function shellProof(variables: Record<string, string>): { prefix: string[]; env: Record<string, string> } {
  const odd = Object.entries(variables).filter(([name]) => !/^[A-Za-z_]\w*$/.test(name));
  // BusyBox has no `env -S`, and its shell drops nothing.
  if (odd.length === 0 || realpathSync("/bin/sh").endsWith("busybox")) return { prefix: [], env: variables };
  const carriers = odd.map(([name, value], index) => ({ name, value, alias: `TFCHAT_CARRIED_${index}` }));
  const words = [
    ...carriers.map(({ alias }) => `-u ${alias}`),
    ...carriers.map(({ name, alias }) => `'${name.replaceAll(/['\\]/g, "\\$&")}'="\${${alias}}"`),
  ];
  return {
    prefix: ["/usr/bin/env", "-S", words.join(" ")],
    env: { ...variables, ...Object.fromEntries(carriers.map(({ alias, value }) => [alias, value])) },
  };
}
