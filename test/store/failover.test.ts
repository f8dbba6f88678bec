import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { pino } from "pino";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { listen } from "../../src/http/server.ts";
import { Consumers } from "../../src/store/consumers.ts";
import { Inspection } from "../../src/store/inspection.ts";
import { key } from "../../src/store/keys.ts";
import { Leases } from "../../src/store/leases.ts";
import { Asker } from "../../src/store/questions.ts";
import { Store } from "../../src/store/store.ts";
import { Redactor } from "../../src/support/redact.ts";
import { freePort, RedisServer } from "../support/redis-server.ts";
import { startSwitch } from "../support/switch.ts";

const log = pino({ level: "silent" });
const SOON = { timeout: 20_000 };
const counter = key(z.number(), "counter");

async function open(address: string) {
  const store = await Store.open({
    address,
    secretKey: "k".repeat(32),
    retentionMs: 60_000,
    log,
    silenceMs: 1000,
  });
  return Object.assign(store, { [Symbol.asyncDispose]: () => store.close() });
}

/** Every kind of connection that a bot has: for commands, for queues, blocking ones and a subscriber. */
async function startProcess(address: string) {
  const store = await open(address);
  const services = { store, log, redactor: new Redactor(), config: { lease_seconds: 30 } };
  const consumers = await Consumers.open(services);
  consumers.consume("ask", 1, async () => ({ answer: ["main"] }));
  const stopWatching = await new Leases(store, 30_000, log).watchForStops(["default"]);
  const asker = new Asker(store);
  const environment = { port: 0, host: "127.0.0.1", github: {} };
  const server = await listen(() => services as never, environment as never, {
    slackEvents: undefined,
    isReady: () => true,
  });
  return {
    ask: () => asker.ask("branches", { repo: "infra" }, { waitMs: 2000 }),
    statusOf: async (path: string) =>
      (await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`)).status,
    async [Symbol.asyncDispose]() {
      stopWatching();
      server.closeAllConnections();
      await Promise.all([consumers.close(), asker.close(), once(server.close(), "close")]);
      await store.close();
    },
  };
}

const workersAt = (url: string) => Inspection.of(url, log, (store) => store.workersOf("default"));

describe.concurrent("every connection recovers, and /healthz fails until then,", () => {
  test.for(["goes silent", "becomes a replica", "is frozen"])(
    "when the primary %s",
    async (fault, { expect }) => {
      await using old = await RedisServer.start();
      await using promoted = await RedisServer.start({ settings: { requirepass: old.password } });
      const next = fault === "is frozen" ? old.url : promoted.url.replace(promoted.password, old.password);
      using address = await startSwitch(old.url);
      await using bot = await startProcess(address.url);
      expect([await bot.ask(), await bot.statusOf("/healthz")]).toEqual([["main"], 200]);

      if (fault === "goes silent") address.goSilent();
      else if (fault === "is frozen") old.freeze();
      else {
        // It cannot log in to its new primary, so it hears nothing of what happens there.
        await old.command("replicaof", "127.0.0.1", new URL(next).port);
      }
      expect([await bot.statusOf("/healthz"), await bot.statusOf("/livez")]).toEqual([503, 200]);
      address.pointAt(next);
      old.thaw();

      await expect.poll(() => bot.statusOf("/healthz"), SOON).toBe(200);
      await expect.poll(bot.ask, SOON).toEqual(["main"]);
      await expect.poll(() => workersAt(next), SOON).toBe(1);
    },
  );
});

test("a commit that got no answer cannot take effect after the next transaction has looked", async () => {
  await using redis = await RedisServer.start();
  using address = await startSwitch(redis.url);
  await using store = await open(address.url);
  const lost = store.transact(async (tx) => {
    tx.write(counter, ((await tx.read(counter)) ?? 0) + 1);
    await store.redis.ping();
    address.goSilent();
  });
  await expect(lost).rejects.toThrow(/timed out|max retries/);

  await expect.poll(() => store.transact(async (tx) => (await tx.read(counter)) ?? 0), SOON).toBe(0);
  await address.deliverLate();
  expect(await store.read(counter)).toBeUndefined();
});

test("cluster mode and a replica are refused, at start-up and by doctor", async () => {
  await using redis = await RedisServer.start();
  await using cluster = await RedisServer.start({
    settings: { "cluster-enabled": "yes", "cluster-port": String(await freePort()) },
  });
  await cluster.command("cluster", "addslotsrange", "0", "16383");
  await redis.command("replicaof", "127.0.0.1", new URL(cluster.url).port);
  for (const [url, why] of [
    [cluster.url, "is in cluster mode"],
    [redis.url, "is a replica"],
  ] as const) {
    await expect(open(url)).rejects.toThrow(why);
    await expect(Inspection.of(url, log, (store) => store.refuseUnfit())).rejects.toThrow(why);
  }
});

test.each(["renamed", "forbidden"])("where CLIENT is %s, workers are counted and answer", async (how) => {
  await using redis = await RedisServer.start({
    settings: how === "renamed" ? { "rename-command": "CLIENT" } : {},
  });
  if (how === "forbidden") await redis.command("acl", "setuser", "default", "-client");
  expect(await workersAt(redis.url)).toBe(0);
  {
    await using bot = await startProcess(redis.url);
    expect([await workersAt(redis.url), await workersAt(`${redis.url}/1`)]).toEqual([1, 0]);
    expect(await bot.ask()).toEqual(["main"]);
  }
  await expect.poll(() => workersAt(redis.url)).toBe(0);
});
