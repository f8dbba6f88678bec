import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { z } from "zod";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { localSecretKey } from "../../src/store/key-files.ts";
import { readCached, readRecord } from "../../src/terraform/files/records.ts";

const dataDir = mkdtempSync(join(tmpdir(), "tfchat-control-"));
afterAll(() => rmSync(dataDir, { recursive: true, force: true }));

test("a store whose note of its server is empty starts, and a good note is never written again", async () => {
  const note = join(dataDir, "store/server");
  mkdirSync(join(dataDir, "store"));
  writeFileSync(note, "");
  const server = await EmbeddedServer.in(dataDir);
  try {
    await server.start();
    expect(readFileSync(note, "utf8")).toMatch(/^(valkey|redis)-server$/);
    const written = statSync(note).mtimeMs;
    await server.stop();
    await expect.poll(() => server.isRunning()).toBe(false);
    await server.start();
    expect(statSync(note).mtimeMs).toBe(written);
  } finally {
    await server.stop();
  }
});

test.each(["", "\n", "\0".repeat(64)])("a secret-key of %j is no key", async (content) => {
  const path = join(dataDir, "secret-key");
  writeFileSync(path, content);
  const made = await localSecretKey(dataDir);
  expect(made).toMatch(/^[0-9a-f]{64}$/);
  expect(await localSecretKey(dataDir)).toBe(made);
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test("a worker's note that a power cut left as zeros is missing, and so is a cached one that is cut off", async () => {
  const path = join(dataDir, "note.json");
  writeFileSync(path, "\0".repeat(20));
  expect(await readRecord(z.object({}), path)).toBeUndefined();
  writeFileSync(path, '{"used');
  expect(await readCached(z.object({}), path)).toBeUndefined();
  await expect(readRecord(z.object({}), path)).rejects.toThrow(path);
});
