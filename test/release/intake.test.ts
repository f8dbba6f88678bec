import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { RedisServer } from "../support/redis-server.ts";
import { CHANNEL, DEV_A, Team } from "../support/team.ts";

const requested = async (team: Team, env: Record<string, string>) =>
  (await team.audit(env)).filter(({ event }) => event === "plan requested").length;

test.each(["socket", "http"] as const)(
  "in %s mode, 200 commands at once are acknowledged in time, and a kill then loses none",
  async (mode) => {
    await using redis = await RedisServer.start();
    await using team = await Team.create({ mode, env: redis.env });
    const bot = await team.startBot({ role: "slack" });
    const acks = await Promise.all(
      Array.from({ length: 200 }, (_, n) => team.slack.command(DEV_A, CHANNEL, `plan infra root${n}`)),
    );
    await bot.stop("SIGKILL");
    const slowest = Math.round(Math.max(...acks.map(({ latencyMs }) => latencyMs)));
    console.log(
      `${mode}: the slowest acknowledgement took ${slowest} ms; ${await requested(team, redis.env)} had runs`,
    );

    await team.startBot({ role: "slack" });
    await expect
      .poll(() => redis.command("SCARD", "tfchat:inbox"), { timeout: 60_000, interval: 500 })
      .toBe("0");
    expect(await requested(team, redis.env)).toBe(200);
    expect(slowest).toBeLessThan(3000);
  },
);

test("a process that stalls for seven seconds keeps its connection, and the commands on it", async () => {
  await using redis = await RedisServer.start();
  await using team = await Team.create({ env: redis.env });
  const bot = await team.startBot({ role: "slack" });
  // The client times pongs only from its first ping on.
  await sleep(7000);
  bot.signal("SIGSTOP");
  const answer = team.ask(DEV_A, "status");
  await sleep(7000);
  bot.signal("SIGCONT");
  expect(await answer).toContain("No run is open");
  expect(team.slack.sockets.handshakes).toBe(1);
});
