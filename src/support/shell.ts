import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, realpathSync } from "node:fs";

export interface Command {
  file: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  /** It is bubblewrap, which runs the real command in a process group of its own. */
  isSandbox?: boolean;
}

/** What a descriptor of the shell is. A file is appended to. */
export type Descriptors = Record<number, "pipe" | { file: string } | undefined>;

/** Starts a fixed script in a new session. Its arguments are `args`, and then the command's words. */
export async function spawnShell(
  { script, args = [] }: { script: string; args?: string[] },
  command: Command,
  descriptors: Descriptors,
): Promise<ChildProcess> {
  const { prefix, env } = shellProof(command.env);
  const stdio: ("pipe" | number | undefined)[] = [];
  let child: ChildProcess;
  try {
    for (const [fd, what] of Object.entries(descriptors))
      stdio[Number(fd)] = typeof what === "object" ? openSync(what.file, "a", 0o600) : what;
    child = spawn("/bin/sh", ["-c", script, "tfchat", ...args, ...prefix, command.file, ...command.args], {
      cwd: command.cwd,
      env,
      stdio: Array.from(stdio, (what) => what ?? "ignore"),
      detached: true,
    });
  } finally {
    for (const fd of stdio) if (typeof fd === "number") closeSync(fd);
  }
  await once(child, "spawn").catch((error: NodeJS.ErrnoException) => {
    throw new Error(`Cannot start ${command.file} in ${command.cwd}: ${error.code}`);
  });
  // A broken pipe means that the shell has ended, which its exit reports.
  for (const pipe of child.stdio) pipe?.on("error", () => {});
  return child;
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
