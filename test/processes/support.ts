import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { rulesFor } from "../../src/config/rules.ts";
import { configSchema } from "../../src/config/schema.ts";
import { TiedProcess } from "../../src/support/tied-process.ts";

export const PATH = process.env.PATH;

/** A folder for one test. The function returned gives paths inside it. */
export function scratch() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "tfchat processes-")));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return (...parts) => join(dir, ...parts);
}

export function put(path, text = "", mode = 0o644) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode });
  return path;
}

export function folder(path) {
  mkdirSync(path, { recursive: true });
  return path;
}

export function rules(keys = {}) {
  const repo = { url: "/infra.git", channels: "C1", approvers: "U1", ...keys };
  return rulesFor(
    { ...configSchema.parse({ repos: { infra: repo } }).repos.infra, name: "infra" },
    { dir: ".", workspace: "default" },
  );
}

export function startTied(dir, command) {
  return TiedProcess.start(join(folder(dir), randomUUID()), command);
}

export async function run(dir, command) {
  const started = await startTied(dir, command);
  return { code: await started.exited, ...outputOf(started) };
}

export function outputOf({ stdoutPath, stderrPath }) {
  return { stdout: readFileSync(stdoutPath, "utf8"), stderr: readFileSync(stderrPath, "utf8") };
}

export function untilPrinted(started, wanted) {
  const isPrinted = () => outputOf(started).stdout.includes(wanted);
  return vi.waitUntil(isPrinted, { timeout: 60_000, interval: 10 });
}
