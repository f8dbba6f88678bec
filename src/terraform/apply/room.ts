// The disk space that an apply takes before it starts, so that a disk which fills meanwhile cannot lose its state.
import { randomBytes } from "node:crypto";
import { rm, stat, truncate, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { Refusal } from "../../support/errors.ts";
import { freeBytes } from "../../support/free-space.ts";
import { outputFilesIn } from "../../support/launcher.ts";
import { unlessMissing } from "../files/job-files.ts";
import { MEGABYTE } from "../size-limits.ts";

/** Estimates, in bytes. */
export interface Sizes {
  state: number;
  output: number;
}

const WATCH_MS = 50;
const BLOCK = 4096;
/** Given back when the disk runs low, so that the engine can still write its state. */
const FOR_THE_ENGINE = "spare-during";
/** Kept until the engine has ended: to rescue the state, to read it back, and for the embedded store. */
const FOR_THE_RESULT = "spare-after";
/** Blocks beyond the end of an empty file are that file's alone, and appending to it uses them. */
const ALLOCATE = `umask 077; while [ $# -gt 0 ]; do : >"$1" && fallocate -n -l "$2" "$1" || exit; shift 2; done`;

export async function refuseWithoutRoom(dir: string, needed: number): Promise<void> {
  const free = await freeBytes(dir);
  if (free >= needed) return;
  throw new Refusal(
    `The worker has ${Math.floor(free / MEGABYTE)} MB free in ${dir}, and this apply needs ${Math.ceil(needed / MEGABYTE)} MB there for its state and its output. Free some space.`,
  );
}

export async function reserveRoom(dir: string, { state, output }: Sizes): Promise<void> {
  const { stdout, stderr, exit } = outputFilesIn(dir);
  const spares = {
    [join(dir, FOR_THE_ENGINE)]: 2 * state + MEGABYTE,
    [join(dir, FOR_THE_RESULT)]: 3 * state + MEGABYTE,
  };
  // An engine that can write its state nowhere else prints it.
  const wanted = { ...spares, [stdout]: output + state + 2 * MEGABYTE, [stderr]: 64 * BLOCK, [exit]: BLOCK };
  const needed = Object.values(wanted).reduce((sum, bytes) => sum + bytes);
  await refuseWithoutRoom(dirname(dir), needed);
  const args = Object.entries(wanted).flatMap(([path, bytes]) => [path, String(bytes)]);
  if (!(await execa("/bin/sh", ["-c", ALLOCATE, "tfchat", ...args], { reject: false })).failed) return;
  // This system cannot allocate ahead, so only the spare files hold room. Zeros could be compressed away.
  for (const [path, bytes] of Object.entries(spares)) await writeFile(path, noise(bytes));
}

function* noise(bytes: number): Generator<Buffer> {
  for (let left = bytes; left > 0; left -= MEGABYTE) yield randomBytes(Math.min(left, MEGABYTE));
}

/** Gives the room back: some as soon as the disk is low, and all once the engine has ended. */
export async function spendingRoom<T>(dir: string, engine: Promise<T>): Promise<T> {
  const spare = join(dir, FOR_THE_ENGINE);
  const relieve = async () => {
    const { blocks } = await stat(spare);
    if ((await freeBytes(dir)) < blocks * 512) await rm(spare);
  };
  // A spare file that is gone has been given back.
  const watch = setInterval(() => void relieve().catch(() => clearInterval(watch)), WATCH_MS);
  const result = await engine.finally(() => clearInterval(watch));
  await Promise.all([FOR_THE_ENGINE, FOR_THE_RESULT].map((name) => rm(join(dir, name), { force: true })));
  const { stdout } = outputFilesIn(dir);
  await unlessMissing(stat(stdout).then(({ size }) => truncate(stdout, size)));
  return result;
}
