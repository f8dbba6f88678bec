import {
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
  appendFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { recoverCommand } from "../../src/cli/recover.ts";
import { audit } from "../../src/store/audit.ts";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { acceptLoss, openLoss } from "../../src/store/loss.ts";
import { readLocks, saveLocks } from "../../src/store/states.ts";
import { Store } from "../../src/store/store.ts";

const log = pino({ level: "silent" });
let dataDir: string;
let server: EmbeddedServer;
const stores: Store[] = [];
const file = (name = "") => join(dataDir, "store/appendonlydir", name && `appendonly.aof.${name}`);

beforeEach(async () => {
  dataDir = mkdtempSync(join(tmpdir(), "tfchat-loss-"));
  server = await EmbeddedServer.in(dataDir);
  vi.stubEnv("TFCHAT_DATA_DIR", dataDir);
  vi.stubEnv("REDIS_URL", undefined);
});

afterEach(async () => {
  await stop();
  rmSync(dataDir, { recursive: true, force: true });
  process.exitCode = undefined;
});

/** As a bot starts. With `null`, a process that has no data folder. */
async function start(folder: string | null = dataDir) {
  server = await EmbeddedServer.in(dataDir);
  await server.start();
  const store = await Store.open({
    address: server.socket,
    secretKey: "k".repeat(32),
    retentionMs: 60_000,
    log,
  });
  stores.push(store);
  await store.watchForLoss(folder ?? undefined);
  return store;
}

async function stop(how: "in order" | "killed" = "in order") {
  const pid = how === "killed" && /process_id:(\d+)/.exec(await stores[0]!.redis.info("server"))![1];
  await Promise.all(stores.splice(0).map((store) => store.close()));
  if (pid) process.kill(Number(pid), "SIGKILL");
  else await server.stop();
  await expect.poll(() => server.isRunning()).toBe(false);
}

const locked = async (store: Store) =>
  (await readLocks(store, { id: "infra", name: "infra" })).map(({ dir }) => dir);

function lock(store: Store, ...dirs: string[]) {
  return store.transact((tx) => {
    saveLocks(
      tx,
      "infra",
      dirs.map((dir) => ({ repo: "infra", dir, user: "U1", since: 0 })),
    );
    audit(tx, { event: "locked" });
  });
}

/** Returns what it printed. */
async function recover(options = {}) {
  const printed = vi
    .spyOn(console, "log")
    .mockClear()
    .mockImplementation(() => {});
  await recoverCommand({ config: "tfchat.yml", ...options });
  return printed.mock.calls.join("\n");
}

async function lockTwice() {
  const store = await start();
  await lock(store, "first");
  await lock(store, "first", "second");
  return store;
}

const placeOfSecond = () => readFileSync(file("1.incr.aof")).indexOf("second");
const cut = () => truncateSync(file("1.incr.aof"), placeOfSecond());
function overwrite(path: string, at: number, text: string) {
  const bytes = readFileSync(path);
  bytes.write(text, at);
  writeFileSync(path, bytes);
}

describe("a damaged embedded store does not start, and tfchat recover saves what it can", () => {
  test.for<[string, () => void, string[]]>([
    ["cut short", cut, ["first"]],
    ["with a changed value", () => overwrite(file("1.incr.aof"), placeOfSecond(), "x"), ["first", "xecond"]],
    ["with zeros in it", () => overwrite(file("1.incr.aof"), placeOfSecond(), "\0".repeat(80)), ["first"]],
    ["without its manifest", () => rmSync(file("manifest")), ["first", "second"]],
    ["without its latest file", () => rmSync(file("1.incr.aof")), []],
    ["without any file", () => rmSync(file(), { recursive: true }), []],
  ])("%s", async ([, damage, left]) => {
    await lockTwice();
    await stop();
    damage();
    await expect(server.start()).rejects.toThrow(/\n {2}tfchat recover$/);

    expect(await recover({ resume: true })).toMatch(
      /store-damaged-.*has lost data.*tfchat recover --resume/s,
    );
    expect(process.exitCode).toBe(1);
    const store = await start();
    expect([await locked(store), await openLoss(store)]).toEqual([left, expect.anything()]);

    expect(await recover({ resume: true })).toBe("Applies may go on.");
    await stop();
    expect(await openLoss(await start())).toBeUndefined();
  });

  test("or begins again, if told to, when nothing can be read", async () => {
    await lockTwice();
    await stop();
    overwrite(file("1.base.rdb"), 20, "damage");
    await expect(recover()).rejects.toThrow("tfchat recover --discard");
    expect(await recover({ discard: true })).toContain("has lost data");
    expect(await locked(await start())).toEqual([]);
    const [copy] = readdirSync(dataDir).filter((name) => name.startsWith("store-damaged-"));
    expect(readFileSync(join(dataDir, copy!, "appendonlydir/appendonly.aof.1.incr.aof"), "utf8")).toContain(
      "second",
    );
  });
});

describe("the data folder tells that a store which starts has lost data", () => {
  test("when it was cut just after a kill", async () => {
    await lockTwice();
    await stop("killed");
    cut();
    expect(await openLoss(await start())).toMatchObject({ why: expect.stringContaining("and ends at") });
  });

  test("when it was deleted", async () => {
    await lockTwice();
    await stop();
    rmSync(join(dataDir, "store"), { recursive: true });
    expect(await openLoss(await start())).toMatchObject({ why: expect.stringContaining("is empty") });
  });

  test("when it is a backup, even one that others have written to since", async () => {
    await lock(await start(), "first");
    await stop();
    cpSync(join(dataDir, "store"), join(dataDir, "backup"), { recursive: true });
    await lock(await start(), "second");
    await stop();
    rmSync(join(dataDir, "store"), { recursive: true });
    cpSync(join(dataDir, "backup"), join(dataDir, "store"), { recursive: true });
    const unaware = await start(null);
    for (const dir of ["a", "b", "c"]) await lock(unaware, dir);
    expect(await openLoss(unaware)).toBeUndefined();
    expect(await openLoss(await start())).toBeDefined();
  });
});

test("a running process notices a flush. A worker that was away does not raise it again, but a new loss does", async () => {
  await lockTwice();
  await stop();
  const store = await start(null);
  await store.redis.flushall();
  await lock(store, "third");
  await expect.poll(() => openLoss(store)).toBeDefined();
  expect(await acceptLoss(store.redis, (await openLoss(store))!, "an admin")).toBe(true);
  expect(await openLoss(await start())).toBeUndefined();

  await store.redis.flushall();
  await expect.poll(() => openLoss(store), { timeout: 10_000 }).toBeDefined();
});

test("a kill in the middle of a write, or after a rewrite, is no loss. Files lost under a running server are written again", async () => {
  const rewritten = (store: Store, name: string) =>
    expect
      .poll(
        async () => [readFileSync(file("manifest"), "utf8"), await store.redis.info("persistence")].join(),
        { timeout: 10_000 },
      )
      .toMatch(new RegExp(`${name}.*aof_rewrite_in_progress:0`, "s"));
  await lockTwice();
  await server.guardFiles();
  await stop("killed");
  appendFileSync(file("1.incr.aof"), "*3\r\n$3\r\nSET\r\n$20\r\ntfch");

  let store = await start();
  await store.redis.bgrewriteaof();
  await rewritten(store, "2.base");
  await stop("killed");

  store = await start();
  rmSync(file("2.base.rdb"));
  await server.guardFiles();
  await rewritten(store, "3.base");
  await stop();

  expect(await recover()).toContain("No loss of data is known");
  expect(await locked(await start())).toEqual(["first", "second"]);
});
