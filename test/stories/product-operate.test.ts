import { afterAll, beforeAll, expect, test } from "vitest";
import { startProxy } from "../support/proxy.ts";
import { DEV_A, resource, SRE_A, Team, textOf } from "../support/team.ts";

const PATIENTLY = { timeout: 60_000 };
let team: Team, proxy, port;

beforeAll(async () => {
  team = await Team.create({
    files: (t) => ({ ...t.root("one"), ...t.root("two"), ...t.root("unapplied", resource("record")) }),
    config: { concurrency: { applies: 1 } },
  });
  proxy = await startProxy(team.slack.origin);
  team.atEnd(proxy.close);
  const bot = await team.startBot({ env: { PORT: "0", HTTP_PROXY: proxy.address } });
  ({ port } = await bot.logged("tfchat is ready"));
});
afterAll(() => team.stop());

const statusOf = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).status;
const metrics = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();

test("the Web API, private replies and Socket Mode all go through the proxy", async () => {
  await team.ask(DEV_A, "help");
  for (const request of [
    "POST /api/auth.test",
    "POST /api/apps.connections.open",
    "POST /respond/",
    "GET /link/",
  ])
    expect(proxy.sent).toContain(request);
});

test("NO_PROXY goes around the proxy, and a proxy that is no URL is named without its password", async () => {
  const unused = await startProxy(team.slack.origin);
  team.atEnd(unused.close);
  const direct = team.spawn(["doctor"], {
    env: { http_proxy: `http://${unused.address}`, NO_PROXY: "127.0.0.1" },
  });
  const mistyped = team.spawn(["start"], { env: { HTTPS_PROXY: "http://me:hunter22@127.0.0.1:port" } });
  expect(await direct.exited).toBe(0);
  expect(direct.output).toContain("SLACK_BOT_TOKEN signs in");
  expect(unused.sent).toBe("");
  expect(await mistyped.exited).toBe(1);
  expect(mistyped.output).toBe("HTTPS_PROXY must be a URL such as http://proxy:3128.");
});

test("metrics show queue depth, waits, durations and outcomes, and the log names the run", async () => {
  const gate = await team.gate();
  team.repository.commit("slow", { "one/main.tf": gate.resource("a"), "two/main.tf": gate.resource("b") });
  const cards = [await team.plan(DEV_A, "infra@slow one"), await team.plan(DEV_A, "infra@slow two")];
  for (const card of cards) await team.press(SRE_A, card, "Approve");
  await gate.reached();
  await expect.poll(metrics, PATIENTLY).toContain('tfchat_queue_depth{queue="apply-default"} 1');

  gate.open();
  for (const card of cards) await team.shows(card, /^✅ Applied/);
  await expect.poll(metrics, PATIENTLY).toContain('tfchat_queue_depth{queue="apply-default"} 0');
  const after = await metrics();
  expect(after).toContain('tfchat_outcomes_total{outcome="applied",kind="plan"} 2');
  for (const status of ["queued", "planning", "awaiting approval", "waiting for lock", "applying"])
    expect(after).toContain(`tfchat_status_seconds_count{status="${status}",kind="plan"} 2`);

  const entries = team.bot.lines.map((line) => JSON.parse(line));
  const [, run] = /· run (\w+)/.exec(textOf(cards[0]))!;
  expect(entries).toContainEqual(expect.objectContaining({ run, repo: "infra", requester: DEV_A }));
  expect(entries).toContainEqual(expect.objectContaining({ run, dir: "one" }));
});

test("metrics count the roots that have drifted", async () => {
  expect(await metrics()).toContain('tfchat_drifted_roots{repo="infra"} 0');
  await team.shows(await team.request(DEV_A, "drift infra unapplied"), "terraform_data.record");
  expect(await metrics()).toContain('tfchat_drifted_roots{repo="infra"} 1');
});

test("without Slack the bot is alive but not ready, until Slack is back", async () => {
  expect([await statusOf("/healthz"), await statusOf("/readyz")]).toEqual([200, 200]);
  team.slack.faults.down = true;
  team.slack.sockets.dropConnections();
  await expect.poll(() => statusOf("/readyz"), PATIENTLY).toBe(503);
  expect(await statusOf("/healthz")).toBe(200);
  team.slack.faults.down = false;
  await expect.poll(() => statusOf("/readyz"), PATIENTLY).toBe(200);
});
