import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { localSecretKey } from "../../src/store/key-files.ts";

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

test.each(["", "\n"])("a secret-key of %j is no key", async (content) => {
  const path = join(dataDir, "secret-key");
  writeFileSync(path, content);
  const made = await localSecretKey(dataDir);
  expect(made).toMatch(/^[0-9a-f]{64}$/);
  expect(await localSecretKey(dataDir)).toBe(made);
  expect(statSync(path).mode & 0o777).toBe(0o600);
});
