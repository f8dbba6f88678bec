import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { pino } from "pino";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { progressOf } from "../../src/runs/progress.ts";
import { withRequestOf } from "../../src/runs/requesters.ts";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { keys, parseStored } from "../../src/store/keys.ts";
import { migrate } from "../../src/store/migrations/migrate.ts";
import { HOLD, stateWith, viewWith } from "../runs/views.ts";

// The mechanism, on made-up values. test/slow/upgrade.test.ts migrates what the old release really wrote.
const dataDir = mkdtempSync(join(tmpdir(), "tfchat-migrations-"));
const log = pino({ level: "silent" });
const ROOTS = 250;
const RUN = "abcdefgh";
const DEV = { dir: "aws/dev", workspace: "default" };
let server;
let redis;

beforeAll(async () => {
  server = await EmbeddedServer.in(dataDir);
  await server.start();
  redis = new Redis(server.socket);
});

afterAll(async () => {
  redis.disconnect();
  await server.stop();
  rmSync(dataDir, { recursive: true, force: true });
});

async function writeVersion1() {
  const { run, root } = viewWith();
  const { operation: _operation, orphanedRoots: _orphans, ...oldRun } = run;
  const { usesMockOutputs: _mocks, prerequisites: _before, changed: _changed, ...oldPlan } = root.plan!;
  const plan = { ...oldPlan, provisional: true, gates: [] };
  const values = {
    [keys.format.name]: 1,
    [keys.run(RUN).name]: {
      ...oldRun,
      kind: "plan",
      request: { ...run.request, destroy: true },
      leftBehind: [],
    },
    [keys.state("state").name]: { ...stateWith({}), madeFrom: { repo: "infra", base: "b", head: "h" } },
    [keys.record("infra", DEV).name]: { ...DEV, repo: "infra", proven: ["inputs"] },
  };
  for (let index = 0; index < ROOTS; index++) {
    const fixBy = index % 100 === 0 ? "UDEV" : undefined;
    values[keys.root({ run: RUN, index }).name] = { ...root, index, plan, rounds: 0, fixBy };
  }
  await redis.flushall();
  await redis.mset(Object.entries(values).flatMap(([name, value]) => [name, JSON.stringify(value)]));
  await redis.expire(keys.run(RUN).name, 3600);
}

beforeEach(writeVersion1);

const read = async (key) => parseStored<any>(key, await redis.get(key.name));

/** Every key. Tasks are sorted, since Redis scans in no fixed order. */
async function everything() {
  const names = (await redis.keys("*")).toSorted();
  const values = (await redis.mget(names)).map((text) => JSON.parse(text));
  const sorted = (value) => (Array.isArray(value) ? value.toSorted((a, b) => a.index - b.index) : value);
  return Object.fromEntries(names.map((name, at) => [name, sorted(values[at])]));
}

/** A connection that calls `before` ahead of each of its commits. */
function watched(before) {
  let commits = 0;
  return Object.assign(Object.create(redis), {
    async eval(...words) {
      await before(commits++);
      return redis.eval(...words);
    },
  });
}

test("every value opens in the new format, and keeps its expiry", async () => {
  await migrate(redis, log);

  expect(await read(keys.format)).toBe(2);
  expect(await read(keys.run(RUN))).toMatchObject({ operation: "destroy", orphanedRoots: [] });
  expect((await read(keys.root({ run: RUN, index: 7 }))).plan).toMatchObject({
    usesMockOutputs: true,
    changed: true,
  });
  expect((await read(keys.state("state"))).matchesCommit).toEqual({ repo: "infra", base: "b", head: "h" });
  expect((await read(keys.record("infra", DEV))).promotedInputs).toEqual(["inputs"]);
  expect((await everything())[keys.tasks(RUN).name]).toEqual(
    [0, 100, 200].map((index) => ({ job: "commit-fix", index, by: "UDEV" })),
  );
  expect(await redis.ttl(keys.run(RUN).name)).toBeGreaterThan(3000);
});

test.each([
  ["rejected", {}, true],
  ["applied", {}, false],
  ["no changes", {}, false],
  ["expired", { expiresAt: 0 }, false],
])("a waiting plan that follows a teammate's %s one", async (status, plan, inherits) => {
  const oldValue = async ({ name }) => JSON.parse(await redis.get(name));
  const ids = ["earlier", RUN].map((run) => ({ run, index: 0 }));
  const [run, root] = [await oldValue(keys.run(RUN)), await oldValue(keys.root(ids[1]!))];
  const earlier = { ...run, id: "earlier", requester: "UANN", request: { ...run.request, destroy: false } };
  const apply = { id: "apply", startedAt: 0, progress: progressOf([]) };
  const ended = { ...root, ...ids[0], status, rejectedBy: "UBOB", apply, plan: { ...root.plan, ...plan } };
  await redis.mset({
    [keys.run("earlier").name]: JSON.stringify(earlier),
    [keys.root(ids[0]!).name]: JSON.stringify(ended),
    [keys.branch("infra", run.source.branch).name]: JSON.stringify({ roots: { [DEV.dir]: ids } }),
  });
  await migrate(redis, log);

  const requests = withRequestOf(await read(keys.run("earlier")), []);
  expect((await read(keys.root(ids[1]!))).earlierRequests).toEqual(inherits ? requests : undefined);
});

test("a branch's hold stays, but not the later head that it had seen under its name", async () => {
  const state = stateWith({ branchHold: { ...HOLD, seenHead: "other work" } });
  await redis.set(keys.state("state").name, JSON.stringify(state));
  await migrate(redis, log);
  expect((await read(keys.state("state"))).branchHold).toEqual(HOLD);
});

const OTHER = { repo: "infra", dir: "aws/other", workspace: "default" };
test.each([
  ["a destroy", {}, "retired"],
  ["a destroy that failed", { outcome: "apply failed" }, "asks"],
  ["a targeted destroy", { targets: ["x.a"] }, "lives"],
  ["an ordinary apply", { destroy: false }, "lives"],
  ["a destroy whose run has expired", { run: "expired" }, "lives"],
  ["a destroy, and then a clean plan of later code", { head: "later" }, "lives"],
  ["a destroy, under a key that may be two states", { roots: [OTHER] }, "lives"],
])("a state's last apply was %s", async (_what, facts: any, fate) => {
  const oldValue = async ({ name }) => JSON.parse(await redis.get(name));
  const [run, { plan }] = [await oldValue(keys.run(RUN)), await oldValue(keys.root({ run: RUN, index: 0 }))];
  const { outcome = "applied", targets = [], destroy = true, head = plan.head, roots = [] } = facts;
  const actor = { run: facts.run ?? RUN, index: 0, branch: "main", thread: { id: RUN }, since: 1 };
  const state = stateWith({ lastApply: { ...actor, outcome }, roots: [{ ...DEV, repo: "infra" }, ...roots] });
  await redis.mset({
    [keys.run(RUN).name]: JSON.stringify({ ...run, request: { ...run.request, targets, destroy } }),
    [keys.state("state").name]: JSON.stringify({
      ...state,
      madeFrom: { repo: "infra", base: plan.base, head },
    }),
    [keys.record("infra", DEV).name]: JSON.stringify({
      ...DEV,
      repo: "infra",
      stateKey: "state",
      proven: ["i"],
    }),
  });
  await migrate(redis, log);

  const { retired, needsPerson } = await read(keys.state("state"));
  expect(retired).toEqual(fate === "retired" ? actor : undefined);
  expect(needsPerson).toBe(fate === "asks" || undefined);
  expect((await read(keys.record("infra", DEV))).promotedInputs).toEqual(fate === "retired" ? [] : ["i"]);
});

test("a kill before any one commit ends, after a restart, in the same data", async () => {
  let commits = 0;
  await migrate(
    watched(() => commits++),
    log,
  );
  const expected = await everything();
  expect(commits).toBeGreaterThan(10);

  let kills = 0;
  for (let last = 0; last < commits; last++) {
    await writeVersion1();
    const dying = watched((at) => at === last && Promise.reject(new Error("killed")));
    await migrate(dying, log).catch(() => kills++);
    // As when the dead process's lock expires.
    await redis.del(keys.migrator.name);
    await migrate(redis, log);
    expect(await everything(), `killed before commit ${last}`).toEqual(expected);
  }
  expect(kills).toBeGreaterThan(10);
});

test("five processes that start together convert each value once", async () => {
  await migrate(redis, log);
  const expected = await everything();
  await writeVersion1();

  await Promise.all(Array.from({ length: 5 }, () => migrate(redis, log)));
  expect(await everything()).toEqual(expected);
});

test("a process that stalls and loses its lock overwrites nothing", async () => {
  const id = { run: RUN, index: 0 };
  let rejected;
  const stalling = watched(async () => {
    if (rejected || !(await redis.exists(keys.migratingFrom.name))) return;
    await redis.del(keys.migrator.name);
    await migrate(redis, log);
    rejected = { ...(await read(keys.root(id))), status: "rejected", rejectedBy: "UANN" };
    await redis.set(keys.root(id).name, JSON.stringify(rejected));
  });

  await migrate(stalling, log);
  expect(JSON.parse(await redis.get(keys.root(id).name))).toEqual(rejected);
  expect((await read(keys.run(RUN))).operation).toBe("destroy");
});

test("a value that cannot be converted stops it while the old release can still be started", async () => {
  await redis.set(
    keys.record("infra", DEV).name,
    JSON.stringify({ ...DEV, repo: "infra", proven: "s3cr3t" }),
  );
  const before = await everything();

  const error = await migrate(redis, log).catch((thrown) => thrown);
  expect(error.message).toMatch(/^tfchat:record:infra:\S+ cannot be migrated.*promotedInputs/s);
  expect(error.message).not.toContain("s3cr3t");
  expect(await everything()).toEqual({ ...before, [keys.migrator.name]: expect.any(String) });
});
