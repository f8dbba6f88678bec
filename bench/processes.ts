import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { megabytes } from "./figures.ts";

const QUIET_MS = 200;
const MOST_QUIET_CHECKS = 50;

/** Empty for a process that has ended. */
function procFile(pid: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

/** In megabytes: resident now (VmRSS), or at its highest (VmHWM). */
export function memoryOf(pid: number, field: "VmRSS" | "VmHWM" = "VmRSS"): number {
  return Number(new RegExp(`^${field}:\\s+(\\d+)`, "m").exec(procFile(pid, "status"))?.[1] ?? 0) / 1024;
}

export function childrenOf(pid: number): { pid: number; name: string }[] {
  return readdirSync("/proc")
    .filter((entry) => /^\d+$/.test(entry) && procFile(entry, "status").includes(`\nPPid:\t${pid}\n`))
    .map((entry) => ({ pid: Number(entry), name: procFile(entry, "comm").trim() }));
}

/** The bot with the processes that it keeps, such as the HCL parser. The store may run elsewhere, so it is only listed. */
export function footprintOf(pid: number, field?: "VmRSS" | "VmHWM"): { total: number; figure: string } {
  const children = childrenOf(pid).map((child) => ({ ...child, size: memoryOf(child.pid, field) }));
  const isStore = ({ name }: { name: string }) => /^(valkey|redis)-server/.test(name);
  const sum = (some: typeof children) => some.reduce((all, { size }) => all + size, 0);
  const [helpers, store] = [sum(children.filter((it) => !isStore(it))), sum(children.filter(isStore))];
  const total = memoryOf(pid, field) + helpers;
  const parts = `of which child processes ${megabytes(helpers)}; the store beside it ${megabytes(store)}`;
  return { total, figure: `${megabytes(total)} (${parts})` };
}

/** In seconds: of the process, the children that it has waited for, and those that still run. */
export function cpuOf(pid: number): number {
  const ticks = procFile(pid, "stat").split(") ")[1]?.split(" ").slice(11, 15) ?? [];
  const running = childrenOf(pid).map((child) => cpuOf(child.pid));
  return [...ticks.map((count) => Number(count) / 100), ...running].reduce((sum, part) => sum + part, 0);
}

/** Waits until the process stops computing, so that what it does after a result slows no baseline. */
export async function quiet(pid: number): Promise<void> {
  const ticks = () => {
    const [user, system] = procFile(pid, "stat").split(") ")[1]!.split(" ").slice(11, 13);
    return Number(user) + Number(system);
  };
  for (let check = 0; check < MOST_QUIET_CHECKS; check++) {
    const before = ticks();
    await sleep(QUIET_MS);
    if (ticks() - before <= 1) return;
  }
}
