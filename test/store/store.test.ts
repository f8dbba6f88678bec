import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { z } from "zod";
import { measureStore } from "../../src/http/gauges.ts";
import { moveTo } from "../../src/runs/transitions.ts";
import { auditLines } from "../../src/store/audit.ts";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { FORMAT_VERSION } from "../../src/store/format.ts";
import { key, keyName, keys } from "../../src/store/keys.ts";
import { loadBundle, saveBundle } from "../../src/store/plans.ts";
import { changeRoot, saveRun } from "../../src/store/runs.ts";
import { readLocks } from "../../src/store/states.ts";
import { Store } from "../../src/store/store.ts";
import { Vault } from "../../src/store/vault.ts";
import { registry } from "../../src/support/metrics.ts";
import { planWith, viewWith } from "../runs/views.ts";

const dataDir = mkdtempSync(join(tmpdir(), "tfchat-store-"));
const counter = key(z.number(), "counter");
let server: EmbeddedServer;
/** Each has connections of its own, as separate processes would. */
let contenders: Store[];
let store: Store;

const open = () =>
  Store.open({
    address: server.socket,
    secretKey: "k".repeat(32),
    retentionMs: 60_000,
    log: pino({ level: "silent" }),
  });

beforeAll(async () => {
  server = await EmbeddedServer.in(dataDir);
  await server.start();
  contenders = await Promise.all(Array.from({ length: 20 }, open));
  store = contenders[0]!;
});

beforeEach(() => store.redis.flushall());

afterAll(async () => {
  await Promise.all(contenders.map((contender) => contender.close()));
  await server.stop();
  rmSync(dataDir, { recursive: true, force: true });
});

async function approvedRoot(id: string) {
  const { run, root } = viewWith({ run: { id }, root: { status: "approved" } });
  await store.transact((tx) => {
    saveRun(tx, run);
    tx.write(keys.root(root), root);
  });
  return root;
}

async function audited() {
  const entries = [];
  for await (const line of auditLines(store.redis)) entries.push(JSON.parse(line));
  return entries;
}

const queue = async () => (await store.read(keys.state("state")))!.queue.map(({ run }) => run);

describe("a transaction", () => {
  test("loses no update among twenty contenders", async () => {
    let attempts = 0;
    const increments = contenders.map((contender) =>
      contender.transact(async (tx) => {
        attempts++;
        const next = ((await tx.read(counter)) ?? 0) + 1;
        tx.write(counter, next);
        return next;
      }),
    );
    expect(new Set(await Promise.all(increments)).size).toBe(20);
    expect(await store.read(counter)).toBe(20);
    expect(attempts).toBeGreaterThan(20);
  });

  test("is run again when a key that it only read has changed, whatever characters that holds", async () => {
    const name = key(z.string(), "name", "機能/😀");
    const seen = [];
    await store.transact(async (tx) => {
      seen.push(await tx.read(name));
      if (seen.length === 1)
        await contenders[1]!.transact((other) => other.write(name, "鍵 😀 \u0000 \ud800"));
      tx.command("INCR", counter.name);
    });
    expect(seen).toEqual([undefined, "鍵 😀 \u0000 \ud800"]);
    expect(await store.read(counter)).toBe(1);
  });

  test("that throws writes nothing", async () => {
    const failing = store.transact((tx) => {
      tx.write(counter, 1);
      throw new Error("No");
    });
    await expect(failing).rejects.toThrow("No");
    expect(await store.read(counter)).toBeUndefined();
  });

  test("refuses a stored value of another shape, by its fields and not its contents", async () => {
    await store.redis.set(keys.locks("infra").name, JSON.stringify([{ repo: "infra", dir: ["swordfish"] }]));
    const failure = await store
      .transact((tx) => readLocks(tx, { id: "infra", name: "infra" }))
      .catch((error) => error.message);
    expect(failure).toMatch(/tfchat:locks:infra is not as this release writes it[^]*\[0\]\.dir/);
    expect(failure).not.toContain("swordfish");
  });

  test("leaves data of a newer format alone", async () => {
    await store.redis.set(keys.format.name, FORMAT_VERSION + 1);
    await expect(store.transact((tx) => tx.write(counter, 1))).rejects.toThrow("Upgrade tfchat");
    await expect(open()).rejects.toThrow("Upgrade tfchat");
    expect(await store.read(counter)).toBeUndefined();
  });
});

describe("the lock", () => {
  test("queues twenty contenders in the order of their commits, and passes to the next", async () => {
    const roots = await Promise.all(contenders.map((_, index) => approvedRoot(`run${index}`)));
    await Promise.all(
      roots.map((root, index) =>
        changeRoot(contenders[index]!, root, (now) => moveTo(now, "waiting for lock")),
      ),
    );
    const order = (await audited()).map(({ run }) => run);
    expect(new Set(order).size).toBe(20);
    expect(await queue()).toEqual(order);

    for (const run of [order[0], order[7]])
      await changeRoot(store, { run, index: 0 }, (now) => moveTo(now, "cancelled"));
    expect(await queue()).toEqual(order.toSpliced(7, 1).slice(1));
  });

  test("is not reached by saving a root that skips a status", async () => {
    const root = await approvedRoot("run");
    const apply = { id: "apply", startedAt: 0, progress: { done: 0, steps: [], omitted: 0 } };
    const saving = changeRoot(store, root, (now) => ({ ...now, status: "applying", apply }));
    await expect(saving).rejects.toThrow("A root that is approved cannot become applying");
    expect(await audited()).toEqual([]);
  });

  test("is joined once by a root that twenty contenders move", async () => {
    const root = await approvedRoot("run");
    await Promise.all(
      contenders.map((contender) => changeRoot(contender, root, (now) => moveTo(now, "waiting for lock"))),
    );
    expect(await queue()).toEqual(["run"]);
    expect(await audited()).toMatchObject([
      { event: "waiting for lock", requester: "UDEV", digest: "digest" },
    ]);
  });
});

describe("a stored plan", () => {
  const saved = { bundle: Buffer.from("the password is swordfish"), secrets: ["swordfish"] };
  const save = async (id: string) => ({
    ...planWith([]),
    id,
    digest: await saveBundle(store, id, saved, 60_000),
  });

  test("is encrypted, expires, and opens only with its key", async () => {
    expect(await loadBundle(store, await save("a"))).toEqual(saved);
    const names = await store.redis.keys("*");
    expect(names).toHaveLength(2);
    for (const name of names) {
      expect((await store.redis.getBuffer(name))!.includes("swordfish")).toBe(false);
      expect(await store.redis.pttl(name)).toBeGreaterThan(0);
    }
    const other = new Vault(store.redis, "x".repeat(32));
    expect([await other.get("bundle-a"), await other.isUnreadable("bundle-a")]).toEqual([undefined, true]);
  });

  test("is refused when it is altered, swapped, or not the approved one", async () => {
    const [a, b] = [await save("a"), await save("b")];
    await expect(loadBundle(store, { ...a, digest: "other" })).rejects.toThrow("does not match the digest");
    await store.redis.copy(keyName("vault", "bundle-a"), keyName("vault", "bundle-b"), "REPLACE");
    await expect(loadBundle(store, b)).rejects.toThrow("cannot be decrypted");
    await store.redis.append(keyName("vault", "bundle-a"), "x");
    await expect(loadBundle(store, a)).rejects.toThrow("cannot be decrypted");
  });
});

test("the embedded store is adopted rather than started twice, and listens on no port", async () => {
  const pid = async () => /process_id:(\d+)/.exec(await store.redis.info("server"))![1];
  const before = await pid();
  await (await EmbeddedServer.in(dataDir)).start();
  expect(await pid()).toBe(before);
  expect(await store.redis.config("GET", "port")).toEqual(["port", "0"]);
  expect(await store.redis.config("GET", "appendonly")).toEqual(["appendonly", "yes"]);
});

test("without the store, the count of drifted roots is absent and not as it last was", async () => {
  const config = { repos: { infra: { id: "infra", name: "infra", rules: [] } } };
  const services: any = { store: await open(), config };
  await measureStore(services);
  expect(await registry.metrics()).toContain('tfchat_drifted_roots{repo="infra"} 0');
  await services.store.close();
  await measureStore(services);
  expect(await registry.metrics()).not.toContain("tfchat_drifted_roots{");
});
