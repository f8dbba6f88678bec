import { expect, test } from "vitest";
import { CHANNEL, slackRoles } from "../support/slack-role.ts";
import { Team } from "../support/team.ts";
import { startProxy } from "../support/proxy.ts";

test("a connection is replaced before it ends, and made again after any failure", async () => {
  await using world = await slackRoles();
  const { slack } = world;
  const { sockets } = slack;
  const { role } = await world.start({}, { handshakeMs: 1500 });
  const logged = (text: string) => world.logged.filter((line) => line.includes(text)).length;
  const patiently = { timeout: 20_000 };

  sockets.warn("warning");
  await world.waitFor(() => sockets.connections === 2);
  await expect.poll(() => logged("connected to Slack again"), patiently).toBe(1);

  slack.faults.failNext("apps.connections.open", "invalid_auth");
  sockets.handshake = "silent";
  sockets.dropConnections();
  await world.waitFor(() => sockets.handshakes === 3);
  expect(role.isConnected()).toBe(false);
  sockets.handshake = "accepted";
  await expect.poll(() => role.isConnected(), patiently).toBe(true);
  expect([logged("invalid_auth"), logged("no answer in time")]).not.toContain(0);
  expect(await world.replyAfter("UDEV", () => slack.command("UDEV", CHANNEL, "status"))).toContain(
    "No run is open",
  );
});

test("a WebSocket that is refused stops start-up and fails doctor, and a silent one yields to SIGTERM", async () => {
  await using team = await Team.create();
  const { sockets } = team.slack;
  const proxy = await startProxy(team.slack.origin);
  team.atEnd(proxy.close);
  const run = (command: string, name: string) =>
    team.spawn([command, "--config", team.configPath], { name, env: { HTTP_PROXY: proxy.address } });

  sockets.handshake = "refused";
  const refused = [run("start", "refused"), run("doctor", "doctor")];
  for (const bot of refused) {
    expect(await bot.exited).toBe(1);
    expect(bot.output).toMatch(/no WebSocket to 127\.0\.0\.1:\d+ could be opened.*HTTPS_PROXY/);
    expect(bot.output).not.toContain("ticket");
  }

  sockets.handshake = "silent";
  const before = sockets.handshakes;
  const waiting = run("start", "waiting");
  await team.waitFor(() => sockets.handshakes > before);
  expect(await waiting.stop()).toBe(0);
  expect(sockets.handshakes).toBe(before + 1);
  expect(waiting.output).not.toContain("tfchat is ready");
});
