import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { DEV_A, labelsOf, resource, Team } from "../support/team.ts";

test("a mistake in tfchat.yml or the environment stops start-up, and is named", async () => {
  await using team = await Team.create();
  const start = (env = {}) => team.spawn(["start", "--config", team.configPath], { env });
  const badEnvironment = start({ SLACK_BOT_TOKEN: "", PORT: "eighty" });
  expect(await badEnvironment.exited).toBe(1);
  expect(badEnvironment.output).toMatch(/PORT must be a number[^]*SLACK_BOT_TOKEN/);

  writeFileSync(
    team.configPath,
    "repos:\n  infra:\n    url: x\n    channels: [C1]\n    approvers: [U1]\n    aprovals: 2\n",
  );
  const badFile = start();
  expect(await badFile.exited).toBe(1);
  expect(badFile.output).toMatch(/(:|line )6\b.*aprovals is not a known key\. Did you mean approvals\?/);
  expect(team.slack.requests).toEqual([]);
});

test("a second bot on the data folder is refused, and the first lets an unapproved plan expire", async () => {
  await using team = await Team.start({ config: { plan_expiry_hours: 0.0003, sweep_seconds: 0.5 } });
  const second = team.spawn(["start", "--config", team.configPath]);
  expect(await second.exited).toBe(1);
  expect(second.output).toContain("Another tfchat is using the data folder");
  const storeLog = readFileSync(join(team.dir, "bot/store/server.log"), "utf8");
  expect(storeLog.match(/Ready to accept connections/g)).toHaveLength(1);

  team.repository.commit("add", { "aws/dev/main.tf": resource("a") });
  const card = await team.plan(DEV_A, "infra@add aws/dev");
  await team.shows(card, /^⌛ Expired[^]*The plan expired before it was applied/);
  expect(labelsOf(card)).toEqual(["Re-plan"]);
  expect(team.inState("aws/dev")).toEqual([]);
});

/** From Slack's reference. A call that is missing here fails the test. */
const SCOPES_OF = {
  "auth.test": [],
  "apps.connections.open": [],
  "views.open": [],
  "views.update": [],
  "views.publish": [],
  app_home_opened: [],
  app_mention: ["app_mentions:read"],
  command: ["commands"],
  "chat.postMessage": ["chat:write"],
  "chat.postEphemeral": ["chat:write"],
  "chat.update": ["chat:write"],
  "chat.delete": ["chat:write"],
  "conversations.history": ["channels:history", "groups:history"],
  "conversations.replies": ["channels:history", "groups:history"],
  "files.getUploadURLExternal": ["files:write"],
  "files.completeUploadExternal": ["files:write"],
  "users.info": ["users:read"],
  "usergroups.list": ["usergroups:read"],
  "usergroups.users.list": ["usergroups:read"],
  "conversations.info": ["channels:read", "groups:read"],
  "conversations.members": ["channels:read", "groups:read"],
};

test("manifest.yml has exactly the scopes and events that the code uses", () => {
  const code = ["src/slack", "src/cli"]
    .flatMap((dir) => readdirSync(dir, { recursive: true, encoding: "utf8" }).map((name) => join(dir, name)))
    .filter((path) => path.endsWith(".ts"))
    .map((path) => readFileSync(path, "utf8"))
    .join("\n");
  const found = (pattern: RegExp) =>
    [...new Set([...code.matchAll(pattern)].map((match) => match[1]!.replaceAll(/\s/g, "")))].toSorted();
  const events = found(/app\.event\("(\w+)"/g);
  const used = [
    ...found(/client\s*\.((?:\w+\s*\.)+\w+|files\w+)\(/gi),
    ...found(/\.(?:paginate|apiCall)\("([\w.]+)"/g),
    ...found(/app\.(command|message|shortcut)\(/g),
    ...events,
  ];
  expect(used.filter((name) => !(name in SCOPES_OF))).toEqual([]);

  const manifest = parse(readFileSync("manifest.yml", "utf8"));
  expect(new Set(manifest.oauth_config.scopes.bot)).toEqual(new Set(used.flatMap((name) => SCOPES_OF[name])));
  expect(manifest.settings.event_subscriptions.bot_events.toSorted()).toEqual(events);

  const url = "https://YOUR_HOST/slack/events";
  expect(parse(readFileSync("manifest.yml", "utf8").replaceAll(/# (\w*url: )/g, "$1"))).toMatchObject({
    features: { slash_commands: [{ url }] },
    settings: {
      interactivity: { request_url: url, message_menu_options_url: url },
      event_subscriptions: { request_url: url },
    },
  });
});
