import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { syncSchedules } from "../../src/jobs/drift/drift.ts";
import type { Services } from "../../src/requests/services.ts";
import type { Run } from "../../src/runs/run.ts";
import { Queues } from "../../src/store/queues.ts";
import { RedisServer } from "../support/redis-server.ts";
import { watchSweeps } from "../support/sweeps.ts";
import { resource, Team, textOf } from "../support/team.ts";

const DAY_MS = 24 * 3_600_000;
const TICK_MS = 3000;
const cron = "*/3 * * * * *";
// Half a day away, so that it never comes round during the test.
const hourInTokyo = (new Date().getUTCHours() + 9 + 12) % 24;
const daily = { cron: `0 ${hourInTokyo} * * *`, timezone: "Asia/Tokyo", channel: "C0DAILY", match: "net" };
const schedules = [
  daily,
  { cron, channel: "C0APPS", match: ["apps", "retired/**"] },
  { cron, channel: "C0EAGER", match: "net", remind_hours: 0.00001 },
  { cron, channel: "C0TYPO", match: "nett" },
];

let team: Team;
let redis: RedisServer;
let queues: Queues;
let sweeps: Awaited<ReturnType<typeof watchSweeps>>;

beforeAll(async () => {
  redis = await RedisServer.start();
  team = await Team.create({
    files: (team) => ({
      ...team.root("apps", resource("site")),
      ...team.root("apps/web", resource("server")),
      ...team.root("net", resource("vpc")),
    }),
    env: redis.env,
  });
  for (const { channel } of schedules) team.slack.setChannel(channel);
  queues = new Queues(new Redis(redis.url));
  sweeps = await watchSweeps(team, redis.url);

  // What a bot left in Redis that was stopped three days ago, with another schedule.
  team.configure({ repo: { drift: [daily, { ...daily, cron: "0 0 1 1 *" }] } });
  const config = await loadConfig(team.configPath);
  vi.setSystemTime(Date.now() - 3 * DAY_MS);
  await syncSchedules({ config, store: { queues } } as Services).finally(() => vi.useRealTimers());

  team.configure({ repo: { drift: schedules } });
  await Promise.all([team.startBot(), team.startBot({ name: "second", role: "worker" })]);
});
afterAll(async () => {
  sweeps[Symbol.dispose]();
  await queues.close();
  await team.stop();
  await redis.stop();
});

const sweepsFor = async (channel: string) =>
  (await sweeps.all("drift")).filter((run) => run.channel === channel);
const reports = (channel: string) => team.slack.messages(channel).map(textOf);
const sweepAfter = (channel: string, time: number): Promise<Run> =>
  sweeps.ended("drift", (run) => run.channel === channel && run.createdAt > time);

test("after a restart the schedulers are those of the config, and missed ticks give one catch-up", async () => {
  await sweepAfter("C0DAILY", 0);
  const schedulers = await queues.named("repo").getJobSchedulers(0, -1, true);
  expect(schedulers.map(({ pattern }) => pattern)).toEqual([cron, cron, cron, daily.cron]);
  const next = schedulers.at(-1)!.next!;
  expect(next).toBeGreaterThan(Date.now());
  expect((new Date(next).getUTCHours() + 9) % 24).toBe(hourInTokyo);
  expect(await sweepsFor("C0DAILY")).toHaveLength(1);
  expect(reports("C0DAILY")).toEqual([expect.stringMatching(/New in net\s+Merged but never applied/)]);
});

test("two processes give one report for each tick, and a reminder has the drift's age", async () => {
  await team.waitFor(() => reports("C0EAGER").length >= 3);
  const told = reports("C0EAGER").slice(0, 3);
  const runs = (await sweepsFor("C0EAGER")).slice(0, 3);
  expect(told.map((text) => /run (\w+)/.exec(text)?.[1])).toEqual(runs.map(({ id }) => id));
  expect(new Set(runs.map(({ createdAt }) => Math.floor(createdAt / TICK_MS))).size).toBe(3);
  expect(told[2]).toMatch(/Still there after \d+ \w+ net/);
});

test("a schedule covers what a rule would, and tells of drift when it is new and when it is resolved", async () => {
  await sweepAfter("C0APPS", (await sweepAfter("C0APPS", 0)).createdAt);
  expect(reports("C0APPS")).toEqual([expect.stringMatching(/2 drifted\nNew in apps\s.*New in apps\/web\s/s)]);

  const report = await team.cardAfter(
    async () => team.repository.commit("main", { "apps/main.tf": "" }),
    "C0APPS",
  );
  expect(textOf(report)).toMatch(/Resolved apps:.*Still there after \d+ \w+ apps\/web/s);
});

test("a sweep that cannot start says so once", () => {
  expect(reports("C0TYPO")).toEqual([expect.stringContaining("match (nett) covers no root")]);
});
