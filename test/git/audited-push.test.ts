import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { pushEdits } from "../../src/jobs/fixes/edits.ts";
import { auditLines } from "../../src/store/audit.ts";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { Store } from "../../src/store/store.ts";
import { repository } from "./setup.ts";

const dataDir = mkdtempSync(join(tmpdir(), "tfchat-push-"));
let server, store;
beforeAll(async () => {
  server = await EmbeddedServer.in(dataDir);
  await server.start();
  const log = pino({ level: "silent" });
  store = await Store.open({ address: server.socket, secretKey: "k".repeat(32), retentionMs: 60_000, log });
});
afterEach(() => vi.useRealTimers());
afterAll(async () => {
  await store.close();
  await server.stop();
  rmSync(dataDir, { recursive: true });
});

function fixOn(branch) {
  const remote = repository();
  const parent = remote.commit(branch, { a: "" });
  const fix = { repo: { id: "infra" }, run: { id: branch }, by: "U1", reason: "commit fix", message: "Fix" };
  // Each try is another worker's.
  const push = () => {
    const mirror = remote.mirror();
    const worker = { store, repositories: { mirror: () => mirror } };
    return pushEdits(worker, { ...fix, branch, parent, files: { a: "fixed" } });
  };
  const hook = (name, script) => {
    mkdirSync(join(remote.url, "hooks"), { recursive: true });
    writeFileSync(join(remote.url, "hooks", name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  };
  const events = async () => {
    const entries = [];
    for await (const line of auditLines(store.redis)) entries.push(JSON.parse(line));
    return entries.filter(({ run }) => run === branch).map(({ event }) => event);
  };
  return { remote, parent, push, hook, events };
}

test("a fix whose outcome is not known is found by its repeat, and audited as pushed once", async () => {
  const { remote, parent, push, hook, events } = fixOn("lost");
  const { url } = remote;
  // The commit lands, and then the remote is gone.
  hook(
    "reference-transaction",
    `[ "$1" = committed ] || exit 0\nrm "$0"; mv "${url}" "${url}.away"; kill $PPID`,
  );
  await expect(push()).rejects.toThrow("reached lost is not known");
  renameSync(`${url}.away`, url);
  expect(await events()).toEqual(["push started"]);

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 5000 });
  expect([await push(), await push()]).toEqual([remote.head("lost"), remote.head("lost")]);
  expect(remote.git("rev-parse", "lost^")).toBe(parent);
  expect(await events()).toEqual(["push started", "push started", "pushed"]);
});

test("a fix that the remote rejects is audited as failed", async () => {
  const { push, hook, events } = fixOn("protected");
  hook("pre-receive", "echo Protected; exit 1");
  await expect(push()).rejects.toThrow("Protected");
  expect(await events()).toEqual(["push started", "push failed"]);
});
