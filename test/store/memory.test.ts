import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pino } from "pino";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { settleDeletedRoots } from "../../src/jobs/orphans/deleted-roots.ts";
import { Repositories } from "../../src/jobs/repositories.ts";
import type { RootRecord } from "../../src/runs/root-record.ts";
import type { StateRecord } from "../../src/runs/state.ts";
import { scrubDetail, UNCHANGED } from "../../src/runs/summary.ts";
import { moveTo, stop } from "../../src/runs/transitions.ts";
import { saveBranchRecord } from "../../src/store/branches.ts";
import { keyName, keys } from "../../src/store/keys.ts";
import {
  loadBundle,
  loadDetail,
  loadLongDiff,
  loadText,
  saveBundle,
  saveDetail,
} from "../../src/store/plans.ts";
import { addRoot, changeRoot, saveRun } from "../../src/store/runs.ts";
import { recordsOf, saveLocks, saveRecord, saveState } from "../../src/store/states.ts";
import { Store } from "../../src/store/store.ts";
import { Redactor } from "../../src/support/redact.ts";
import { HOLD, planWith, stateWith, viewWith } from "../runs/views.ts";
import { RedisServer } from "../support/redis-server.ts";
import { Repository } from "../support/repository.ts";

const LIFE_MS = 600_000;
let redis: RedisServer;
let store: Store;

beforeAll(async () => {
  redis = await RedisServer.start();
  const log = pino({ level: "silent" });
  store = await Store.open({ address: redis.url, secretKey: "k".repeat(32), retentionMs: LIFE_MS, log });
});
beforeEach(() => store.redis.flushall());
afterAll(async () => {
  await store.close();
  await redis.stop();
});

async function storedBytes() {
  const names = await store.redis.keys(`${keyName("vault")}:*`);
  return (await Promise.all(names.map((name) => store.redis.strlen(name)))).reduce((a, b) => a + b, 0);
}

async function planned(id: string, diff: string) {
  const digest = await saveBundle(store, id, { bundle: randomBytes(500_000), secrets: [] }, LIFE_MS);
  await saveDetail(store, id, scrubDetail(UNCHANGED, diff, [], new Redactor()), LIFE_MS);
  return { ...planWith([]), id, digest };
}

test("a diff is compressed, and what an earlier release stored still opens", async () => {
  const diff = Array.from({ length: 50_000 }, (_, at) => `  + name = "résumé-${at}"`).join("\n");
  await saveDetail(store, "a", scrubDetail(UNCHANGED, diff, [], new Redactor()), LIFE_MS);
  expect((await text((await loadLongDiff(store, "a"))!)) === diff).toBe(true);
  expect(await storedBytes()).toBeLessThan(diff.length / 10);

  await store.vault.put("text-old", "as it was", LIFE_MS);
  expect(await loadText(store, "old")).toBe("as it was");
});

test("a plan that is replaced or superseded leaves only the ends of its diff", async () => {
  const diff = `first ${randomBytes(1_000_000).toString("hex")} last`;
  const first = await planned("first", diff);
  const { run, root } = viewWith({ root: { plan: first } });
  await store.transact((tx) => {
    saveRun(tx, run);
    addRoot(tx, root);
  });
  const one = await storedBytes();
  await changeRoot(store, root, (now) => moveTo(now as never, "approved"));
  expect(await storedBytes()).toBe(one);

  const second = await planned("second", diff);
  await changeRoot(store, root, (now) => ({ ...now, plan: second }) as never);
  expect([await loadBundle(store, first), await loadBundle(store, second)]).toEqual([
    undefined,
    expect.anything(),
  ]);
  expect((await text((await loadLongDiff(store, "second"))!)) === diff).toBe(true);

  await changeRoot(store, root, (now) => stop(now, "superseded", []));
  expect(await storedBytes()).toBeLessThan(one / 10);
  expect((await loadDetail(store, "second"))?.diff).toMatch(/^first .*no longer kept.* last$/s);
});

test("a root of a deleted branch is forgotten, unless anything came of it", async ({ onTestFinished }) => {
  const main = 'resource "terraform_data" "a" {}\n';
  const remote = new Repository({ "merged/main.tf": main });
  remote.commit("alive", { "unmerged/main.tf": main });
  const dataDir = mkdtempSync(join(tmpdir(), "tfchat-memory-"));
  onTestFinished(() => {
    remote.remove();
    rmSync(dataDir, { recursive: true, force: true });
  });
  const kept: Record<string, [Partial<RootRecord>?, Partial<StateRecord>?]> = {
    merged: [],
    unmerged: [],
    locked: [],
    "aws/dev": [],
    live: [{ resourcesAt: "live" }],
    applied: [{}, { applies: 2 }],
    held: [{}, { branchHold: HOLD }],
    unlocked: [{}, { unlockedHold: HOLD }],
  };
  const forgotten: typeof kept = {
    abandoned: [],
    twin: [{ stateKey: "unmerged" }],
    emptied: [{}, { lineage: "l" }],
  };
  await store.transact((tx) => {
    for (const [dir, [record, state]] of Object.entries({ ...kept, ...forgotten })) {
      saveRecord(tx, {
        repo: "infra",
        dir,
        workspace: "default",
        stateKey: dir,
        promotedInputs: [],
        ...record,
      });
      if (!record?.stateKey) saveState(tx, stateWith({ key: dir, ...state }));
    }
    saveLocks(tx, "infra", [{ repo: "infra", dir: "locked", user: "U1", since: 0 }]);
    for (const [branch, dir] of Object.entries({ alive: "unmerged", deleted: "abandoned" }))
      saveBranchRecord(
        tx,
        { repo: "infra", branch },
        { latestRun: "", createdAt: 0, affected: [], roots: { [dir]: [] } },
      );
    const open = viewWith();
    saveRun(tx, open.run);
    addRoot(tx, open.root);
  });

  const repos = { infra: { url: remote.url, channels: ["C0INFRA"], approvers: ["U0SRE"] } };
  const config = parseConfig(JSON.stringify({ repos }), "tfchat.yml");
  const repositories = new Repositories({ dataDir, botEnv: { PATH: process.env.PATH! }, github: undefined });
  await settleDeletedRoots({ config, store, botEnv: {}, repositories }, { repo: "infra" });

  expect((await recordsOf(store, "infra")).map(({ dir }) => dir).toSorted()).toEqual(
    Object.keys(kept).toSorted(),
  );
  expect((await store.redis.keys(`${keyName("state")}:*`)).toSorted()).toEqual(
    [...Object.keys(kept), "emptied"].map((name) => keys.state(name).name).toSorted(),
  );
});
