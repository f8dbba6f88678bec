import { join } from "node:path";
import { Redis } from "ioredis";
import { expect, test, vi } from "vitest";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { indexes } from "../../src/store/keys.ts";
import { planNew, QUICK } from "../support/faults.ts";
import { SRE_A, Team } from "../support/team.ts";

const EVENTUALLY = { timeout: 60_000, interval: 250 };

async function lose(team: Team, how: (redis: Redis) => Promise<unknown>) {
  const redis = new Redis((await EmbeddedServer.in(join(team.dir, "bot"))).socket);
  await how(redis).finally(() => redis.disconnect());
}

test("a plan that was approved before a loss is not applied after it", async () => {
  await using team = await Team.start({ config: { ...QUICK, concurrency: { applies: 1 } } });
  const gate = await team.gate();
  const second = await planNew(team, "second");
  await team.press(SRE_A, await planNew(team, "first", gate.resource("waits")), "Approve");
  await gate.reached();
  await team.press(SRE_A, second, "Approve");
  await team.shows(second, /⏳/);
  await lose(team, (redis) => redis.xtrim(indexes.audit, "MAXLEN", 0));
  gate.open();
  await team.said(second, /Nothing was applied.*has lost data/s);
  expect(await team.audit()).not.toContainEqual(
    expect.objectContaining({ event: "applying", dir: "second" }),
  );
});

test("an apply whose run is lost ends in the audit log, also after a restart, and holds up no shutdown", async () => {
  await using team = await Team.start({ config: { ...QUICK, shutdown_grace_seconds: 600 } });
  const loseDuringApply = async (name: string, meanwhile?: () => Promise<unknown>) => {
    const gate = await team.gate();
    await team.press(SRE_A, await planNew(team, name, gate.resource("waits")), "Approve");
    await gate.reached();
    await meanwhile?.();
    await lose(team, (redis) => redis.flushall());
    gate.open();
  };
  const noted = (dir: string) =>
    vi.waitFor(async () => {
      expect(await team.audit()).toContainEqual(
        expect.objectContaining({ event: "apply without a run", dir }),
      );
    }, EVENTUALLY);
  await loseDuringApply("unwatched", () => team.bot.stop("SIGKILL"));
  await team.startBot();
  await noted("unwatched");
  expect(await team.spawn(["recover", "--resume"]).exited).toBe(0);

  await loseDuringApply("watched");
  await noted("watched");
  expect(await team.bot.stop()).toBe(0);
});
