import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { pino } from "pino";
import { afterAll, beforeAll, expect, test } from "vitest";
import { scrubDetail, UNCHANGED } from "../../src/runs/summary.ts";
import { wholeBody } from "../../src/slack/delivery/upload.ts";
import { keyName } from "../../src/store/keys.ts";
import { loadDetail, saveDetail } from "../../src/store/plans.ts";
import { Store } from "../../src/store/store.ts";
import { Redactor } from "../../src/support/redact.ts";
import { RedisServer } from "../support/redis-server.ts";

const LIFE_MS = 600_000;
let redis: RedisServer;
let store: Store;

beforeAll(async () => {
  redis = await RedisServer.start();
  const log = pino({ level: "silent" });
  store = await Store.open({ address: redis.url, secretKey: "k".repeat(32), retentionMs: LIFE_MS, log });
});
afterAll(async () => {
  await store.close();
  await redis.stop();
});

const drafts = () => store.redis.keys(`${keyName("drafts")}*`);

test.each([0, 2 ** 21 - 28, 2 ** 21, 5_000_000])(
  "%d bytes come back, expire, and cannot be altered",
  async (size) => {
    const value = randomBytes(size);
    const key = keyName("vault", "large");
    await store.vault.put("large", value, 2 * LIFE_MS);
    expect((await store.vault.get("large"))?.equals(value)).toBe(true);
    expect(await store.redis.pttl(key)).toBeGreaterThan(LIFE_MS);
    expect(await drafts()).toEqual([]);

    await store.redis.append(key, "x");
    expect(await store.vault.get("large")).toBeUndefined();
    expect(await store.vault.isUnreadable("large")).toBe(true);
  },
);

test("a text that fails halfway is not stored", async () => {
  async function* failing() {
    yield randomBytes(3_000_000).toString("hex");
    throw new Error("unreadable");
  }
  await expect(store.vault.putPieces("half", failing(), LIFE_MS)).rejects.toThrow("unreadable");
  expect(await store.redis.exists(keyName("vault", "half"))).toBe(0);
  expect(await drafts()).toEqual([]);
});

test("a text whose first parts Redis has lost is refused, not stored with a hole", async () => {
  async function* losing() {
    while ((await drafts()).length === 0) yield randomBytes(500_000).toString("hex");
    await store.redis.del(await drafts());
    yield randomBytes(500_000).toString("hex");
  }
  await expect(store.vault.putPieces("holed", losing(), LIFE_MS)).rejects.toThrow("Redis lost");
  expect(await store.redis.exists(keyName("vault", "holed"))).toBe(0);
  expect(await drafts()).toEqual([]);
});

test("a file has each long diff whole, or its ends once the rest is gone", async () => {
  const wholes = ["a", "b", "c"].map((id) => `${"same\n".repeat(30_000)}é ${id}\n${"same\n".repeat(30_000)}`);
  const diffs = [];
  for (const [index, whole] of wholes.entries()) {
    const plan = String(index);
    await saveDetail(store, plan, scrubDetail(UNCHANGED, whole, [], new Redactor()), LIFE_MS);
    const { diff, diffLines } = (await loadDetail(store, plan))!;
    expect(diffLines).toBe(60_002);
    diffs.push({ plan, ends: diff });
  }
  await store.vault.remove("diff-1");
  const body = `top ${diffs.map(({ ends }) => ends).join(" next ")} end`;
  const sent = await text(wholeBody(store, { comment: [], name: "all.diff", body, diffs }));
  expect(sent === `top ${wholes[0]} next ${diffs[1]!.ends} next ${wholes[2]} end`).toBe(true);
});
