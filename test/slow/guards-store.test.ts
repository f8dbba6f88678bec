import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "ioredis";
import { expect, test, vi } from "vitest";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { put } from "../processes/support.ts";
import { ALL_STEPS, midApply, planNew, QUICK, runOf } from "../support/faults.ts";
import { RedisServer } from "../support/redis-server.ts";
import { ADMIN, CHANNEL, DEV_A, labelsOf, SRE_A, SRE_B, Team, textOf } from "../support/team.ts";

const EVENTUALLY = { timeout: 60_000, interval: 250 };

test("the audit log says who did what, with the bot running or stopped, outlives the runs, and reveals a loss", async () => {
  await using team = await Team.start({ config: QUICK });
  const applied = await team.apply(await planNew(team, "applied"));
  const rejected = await planNew(team, "rejected");
  await team.press(SRE_B, rejected, "Reject");
  const cancelled = await planNew(team, "cancelled");
  await team.ask(DEV_A, `cancel ${runOf(cancelled)}`);
  await team.slack.command(SRE_A, CHANNEL, "lock infra cancelled");
  await team.waitFor(() => team.slack.transcript().includes("locked infra cancelled"));
  await team.slack.command(ADMIN, CHANNEL, "unlock infra cancelled");
  await team.waitFor(() => team.slack.transcript().includes("unlocked infra cancelled"));

  // While the bot's store runs, no other is looked for, or installed.
  const spy = put(join(team.dir, "bin/valkey-server"), '#!/bin/sh\n: > "$0.asked"\n', 0o755);
  const log = await team.audit({ PATH: `${join(team.dir, "bin")}:${process.env.PATH}` });
  expect(existsSync(`${spy}.asked`)).toBe(false);
  const commits = { head: team.repository.head("applied"), base: team.repository.head() };
  const digest = expect.stringMatching(/^[a-f\d]{64}$/);
  for (const entry of [
    { event: "plan requested", by: DEV_A, run: runOf(applied) },
    { event: "approval", by: SRE_A, digest, ...commits },
    { event: "applied", requester: DEV_A, approvers: [SRE_A], digest, ...commits },
    { event: "rejected", by: SRE_B, run: runOf(rejected) },
    { event: "cancelled", by: DEV_A, run: runOf(cancelled) },
    { event: "unlocked", by: ADMIN, dir: "cancelled" },
  ])
    expect(log).toContainEqual(expect.objectContaining(entry));
  await team.bot.stop();
  expect(await team.audit({ SLACK_BOT_TOKEN: "", SLACK_APP_TOKEN: "" })).toEqual(log);
  expect(await (await EmbeddedServer.in(join(team.dir, "bot"))).isRunning()).toBe(false);

  team.configure({ config: { limits: { run_days: 0.00001 } } });
  await team.startBot();
  const statusOf = (old: typeof applied) => team.ask(DEV_A, `status ${runOf(old)}`);
  await vi.waitFor(async () => expect(await statusOf(rejected)).toContain("There is no run"), EVENTUALLY);
  // Its branch still holds the root.
  expect(await statusOf(applied)).toContain("Applied");
  expect(await team.audit()).toEqual([...log, expect.objectContaining({ event: "config changed" })]);

  await team.bot.stop("SIGKILL");
  await (await EmbeddedServer.in(join(team.dir, "bot"))).stop();
  rmSync(join(team.dir, "bot/store"), { recursive: true });
  team.configure();
  await team.startBot();
  const card = await team.plan(DEV_A, "infra@cancelled cancelled");
  await team.shows(card, /has lost data.*tfchat recover/s);
  expect(labelsOf(card).join()).not.toContain("Approve");
  expect(await team.ask(DEV_A, "locks")).toContain("has lost data");
  expect(await team.spawn(["recover", "--resume"]).exited).toBe(0);
  await team.waitFor(() => labelsOf(card).join().includes("Approve"));
});

test("an apply outlasts a second bot, a full disk and the death of the embedded store", async () => {
  await using team = await Team.start({ config: QUICK });
  const { card, gate } = await midApply(team, "running");
  await expect(team.startBot()).rejects.toThrow("Another tfchat is using the data folder");
  await team.bot.stop("SIGKILL");
  team.configure({ config: { limits: { min_free_megabytes: 2 ** 40 } } });
  await team.startBot();
  expect(textOf(await planNew(team, "new"))).toContain("limits.min_free_megabytes");

  const server = await EmbeddedServer.in(join(team.dir, "bot"));
  const client = new Redis(server.socket, { retryStrategy: () => null });
  const pid = /process_id:(\d+)/.exec(await client.info("server"))![1];
  client.disconnect();
  expect(readFileSync(join(team.dir, "bot/store/server.log"), "utf8")).toContain(`pid=${pid}`);
  process.kill(Number(pid), "SIGKILL");
  gate.open();
  await team.said(card, "Applied in");
  expect(team.inState("running")).toEqual(ALL_STEPS);
});

test("data of a newer format is refused and left untouched", async () => {
  await using redis = await RedisServer.start();
  await using team = await Team.create({ env: redis.env });
  await redis.command("MSET", "tfchat:format", "3", "tfchat:run:later", "a newer shape");
  const writes = async () => /rdb_changes_since_last_save:\d+/.exec(await redis.command("INFO"))![0];
  const before = await writes();

  await expect(team.startBot()).rejects.toThrow("format version 3, and this tfchat reads version 2");
  await expect(team.audit()).rejects.toThrow("format version 3");
  expect(await writes()).toBe(before);
});
