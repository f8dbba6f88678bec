import { readFileSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { execa } from "execa";
import { z } from "zod";

/** A pid alone may come to mean another process. With its start time it cannot. */
export const processIdentitySchema = z.object({ pid: z.number(), started: z.string() });
export type ProcessIdentity = z.output<typeof processIdentitySchema>;

/** Undefined when the process has ended, whether or not its parent has collected it. */
export async function identify(pid: number): Promise<ProcessIdentity | undefined> {
  const started = process.platform === "linux" ? startFromProc(pid) : await startFromPs(pid);
  return started === undefined ? undefined : { pid, started };
}

export async function isRunning(known: ProcessIdentity | undefined): Promise<boolean> {
  return known !== undefined && (await identify(known.pid))?.started === known.started;
}

/** Linux only. */
export function parentOf(pid: number): number | undefined {
  const parent = /^PPid:\s+(\d+)$/m.exec(procFile(pid, "status"))?.[1];
  return parent === undefined ? undefined : Number(parent);
}

/** The one with the highest pid. Linux only. */
export async function childOf(parent: number): Promise<ProcessIdentity | undefined> {
  const child = (await pids()).find((pid) => parentOf(pid) === parent);
  return child === undefined ? undefined : identify(child);
}

/** Whether the command that a pid namespace was made for, its pid 2, is running. Linux only. */
export async function namespaceRunsCommand(init: ProcessIdentity | undefined): Promise<boolean> {
  if (!init || !(await isRunning(init))) return false;
  return (await pids()).some((pid) => {
    const status = procFile(pid, "status");
    return status.includes(`\nPPid:\t${init.pid}\n`) && /^NSpid:.*\t2$/m.test(status);
  });
}

/** A negative pid means a group. It is no error if that has ended. */
export function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}

async function pids(): Promise<number[]> {
  return (await readdir("/proc")).map(Number).filter(Number.isInteger).reverse();
}

let boot: string | undefined;

function startFromProc(pid: number): string | undefined {
  const stat = procFile(pid, "stat");
  // The fields follow the program's name, which may itself hold spaces and parentheses.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (stat === "" || fields[0] === "Z" || fields[0] === "X") return undefined;
  boot ??= readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
  return `${boot} ${fields[19]}`;
}

async function startFromPs(pid: number): Promise<string | undefined> {
  const ps = await execa("/bin/ps", ["-o", "stat=", "-o", "lstart=", "-p", String(pid)], {
    env: { LC_ALL: "C", TZ: "UTC" },
    extendEnv: false,
    reject: false,
  });
  const noSuchProcess = ps.exitCode === 1 && ps.stderr === "";
  if (ps.failed && !noSuchProcess) throw new Error(`Cannot tell whether process ${pid} runs: ${ps.message}`);
  return /^\s*[^Z\s]\S*\s+(.*\S)/.exec(ps.stdout)?.[1];
}

/** Empty for a process that is gone or another user's. Any other failure is no proof of that, so it throws. */
function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch (error) {
    if (["ENOENT", "ESRCH", "EPERM", "EACCES"].includes((error as NodeJS.ErrnoException).code ?? ""))
      return "";
    throw error;
  }
}
