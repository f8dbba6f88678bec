import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, vi } from "vitest";
import { WHOLE, type worker } from "./worker.ts";

type Worker = Awaited<ReturnType<typeof worker>>;

export function recordsIn(dir: string): string[] {
  const names = existsSync(dir) ? readdirSync(dir) : [];
  return names.filter((name) => /^\w{64}$/.test(name)).map((name) => join(dir, name));
}

/**
 * Plans, waits for that many recorded schemas, and expects the JSON to be what the engine alone prints.
 * `shows` has the providers that were stood in for, at each `show` that tfchat ran.
 */
export async function shownBothWays(bench: Worker, records: number, request = {}, options = {}) {
  const folder = await bench.open(request);
  try {
    const before = bench.commands.length;
    await folder.plan({ ...WHOLE, ...options });
    const dir = join(bench.dataDir, "schemas");
    await vi.waitFor(() => expect(recordsIn(dir)).toHaveLength(records), 100_000);
    const text = readFileSync(await folder.saved.showJson(), "utf8");
    const attached = bench.commands
      .slice(before)
      .map(({ args, env }) => ({ args, names: Object.keys(JSON.parse(env.TF_REATTACH_PROVIDERS ?? "{}")) }));
    expect(attached.filter(({ args, names }) => args[0] !== "show" && names.length > 0)).toEqual([]);
    const shows = attached
      .filter(({ args }) => args[0] === "show")
      .map(({ names }) => names.map((address) => basename(address)).sort());
    const usual = await folder.run("engine", ["show", "-json", "-no-color", folder.saved.path], {
      readable: [folder.saved.path],
    });
    expect(text).toBe(usual.stdout);
    return { shows, json: JSON.parse(text), bundle: await folder.saved.bundle() };
  } finally {
    await folder.release();
  }
}
