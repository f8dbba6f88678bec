import { LogLevel, WebClient } from "@slack/web-api";
import { expect, onTestFinished, test } from "vitest";
import { textOf } from "../../src/demo/slack/reading.ts";
import { SlackStandIn } from "../../src/demo/slack/stand-in.ts";

const plain = (text) => ({ type: "plain_text", text });
const section = (text) => ({ type: "section", text: { type: "mrkdwn", text } });
const button = (id, label = "Go") => ({ type: "button", action_id: id, text: plain(label) });
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const silent = {
  debug() {},
  info() {},
  warn() {},
  error() {},
  setLevel() {},
  setName() {},
  getLevel: () => LogLevel.ERROR,
};

async function start(options = {}) {
  const slack = await SlackStandIn.start({
    users: { U0ANA: {} },
    groups: { S0SRE: ["U0ANA"] },
    channels: {
      C0INFRA: {},
      C0ELSE: { botIsMember: false },
      C0SECRET: { botIsMember: false, private: true },
    },
    ...options,
  });
  onTestFinished(() => slack.stop());
  const env = slack.env("socket");
  const client = new WebClient(env.SLACK_BOT_TOKEN, {
    slackApiUrl: env.SLACK_API_URL,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    logger: silent,
  });
  const post = (message = {}) => client.chat.postMessage({ channel: "C0INFRA", text: "hello", ...message });
  return { slack, client, post };
}

test.each([
  ["blocks", 50, (n) => times(n, () => ({ type: "divider" }))],
  ["section characters", 3000, (n) => [section("x".repeat(n))]],
  ["header characters", 150, (n) => [{ type: "header", text: plain("x".repeat(n)) }]],
  ["context elements", 10, (n) => [{ type: "context", elements: times(n, () => plain("x")) }]],
  ["buttons", 25, (n) => [{ type: "actions", elements: times(n, (i) => button(`a${i}`)) }]],
  ["label characters", 75, (n) => [{ type: "actions", elements: [button("a", "x".repeat(n))] }]],
])("accepts the most %s that Slack does, and no more", async (_, limit, blocks) => {
  const { post, slack } = await start();
  await post({ blocks: blocks(limit) });
  await expect(post({ blocks: blocks(limit + 1) })).rejects.toThrow("invalid_blocks");
  expect(slack.messages()).toHaveLength(1);
  expect(slack.transcript()).toContain("Slack refused chat.postMessage: invalid_blocks");
});

test.each([
  ["no text", { text: "" }, "no_text"],
  ["an empty section", { blocks: [section("")] }, "invalid_blocks"],
  [
    "a repeated action",
    { blocks: [{ type: "actions", elements: [button("a"), button("a")] }] },
    "invalid_blocks",
  ],
  ["a repeated block", { blocks: times(2, () => ({ type: "divider", block_id: "a" })) }, "invalid_blocks"],
  ["too much in all", { blocks: times(4, () => section("x".repeat(3000))) }, "msg_blocks_too_long"],
  ["a channel without the bot", { channel: "C0ELSE" }, "not_in_channel"],
  ["a private channel without the bot", { channel: "C0SECRET" }, "channel_not_found"],
  ["a wrong token", { token: "xoxb-wrong" }, "invalid_auth"],
])("refuses %s", async (_, message, error) => {
  const { post, slack } = await start();
  await expect(post(message)).rejects.toThrow(error);
  expect(slack.messages()).toEqual([]);
});

test("refuses a long update, and one of a deleted message", async () => {
  const { post, client, slack } = await start();
  const { channel, ts } = await post({ text: "x".repeat(4001) });
  await expect(client.chat.update({ channel, ts, text: "y".repeat(4001) })).rejects.toThrow("msg_too_long");
  await client.chat.update({ channel, ts, text: "y".repeat(4000) });
  slack.deleteMessage(slack.messages()[0]);
  await expect(client.chat.update({ channel, ts, text: "z" })).rejects.toThrow("message_not_found");
});

test("a trigger opens one modal, and only in time", async () => {
  const { client, slack } = await start({ triggerLifetimeMs: 60_000 });
  const view = { type: "modal", title: plain("Reject"), blocks: [section("Why?")] };
  const trigger_id = slack.api.views.newTrigger("U0ANA");
  const opened = await client.views.open({ trigger_id, view });
  await expect(client.views.open({ trigger_id, view })).rejects.toThrow("exchanged_trigger_id");
  const update = {
    view_id: opened.view.id,
    hash: opened.view.hash,
    view: { ...view, blocks: [section("Sure?")] },
  };
  await client.views.update(update);
  await expect(client.views.update(update)).rejects.toThrow("hash_conflict");
  expect(textOf(slack.modal("U0ANA"))).toBe("Sure?");
  slack.api.views.triggerLifetimeMs = 0;
  const late = client.views.open({ trigger_id: slack.api.views.newTrigger("U0ANA"), view });
  await expect(late).rejects.toThrow("expired_trigger_id");
});

test("answers questions about the workspace, within the token's scopes", async () => {
  const { client, slack } = await start();
  slack.api.scopes.delete("files:write");
  const auth = await client.auth.test();
  expect(auth).toMatchObject({ team_id: "T0ACME", url: `${slack.origin}/` });
  expect(auth.response_metadata.scopes).toContain("chat:write");
  expect(auth.response_metadata.scopes).not.toContain("files:write");
  expect((await client.usergroups.users.list({ usergroup: "S0SRE" })).users).toEqual(["U0ANA"]);
  expect((await client.conversations.info({ channel: "C0ELSE" })).channel.is_member).toBe(false);
  await expect(client.files.getUploadURLExternal({ filename: "a", length: 1 })).rejects.toThrow(
    "missing_scope",
  );
  await expect(client.apps.connections.open({})).rejects.toThrow("not_allowed_token_type");
});

test("keeps direct messages and private replies out of the channel", async () => {
  const { client, post, slack } = await start({ keepRequests: false });
  await post({ channel: "U0ANA", text: "direct" });
  await client.chat.postEphemeral({ channel: "C0INFRA", user: "U0ANA", text: "private" });
  expect(slack.messages("C0INFRA")).toEqual([]);
  expect(slack.messages("U0ANA").map(textOf)).toEqual(["direct"]);
  expect(slack.privateReplies("U0ANA").map(textOf)).toEqual(["private"]);
  expect(slack.requests).toEqual([]);
});

test("fails on request", async () => {
  const { client, post, slack } = await start();
  slack.faults.down = true;
  await expect(post()).rejects.toMatchObject({ statusCode: 503 });
  slack.faults.down = false;
  slack.faults.failNext("chat.postMessage", "429");
  await expect(post()).rejects.toMatchObject({ retryAfter: 1 });
  expect(slack.messages()).toHaveLength(0);
  slack.faults.failNext("chat.postMessage", "500-after-accepting");
  await expect(post()).rejects.toMatchObject({ statusCode: 500 });
  await post();
  expect(slack.messages()).toHaveLength(2);

  const file = { channel_id: "C0INFRA", filename: "plan.diff", content: "x".repeat(1_000_001) };
  await expect(client.filesUploadV2({ ...file, snippet_type: "diff" })).rejects.toThrow("snippet_too_large");
  slack.faults.uploadsDisabled = true;
  await expect(client.filesUploadV2(file)).rejects.toThrow("file_uploads_disabled");
});

test("a post that was taken but answered with an error is in the history, with its metadata", async () => {
  const { slack, client, post } = await start();
  const metadata = { event_type: "posted", event_payload: { id: "a" } };
  const { ts } = await post();
  slack.faults.failNext("chat.postMessage", "fatal_error-after-accepting");
  await expect(post({ metadata })).rejects.toThrow("fatal_error");
  slack.faults.failNext("chat.postMessage", "hangup-after-accepting");
  await expect(post({ metadata, thread_ts: ts })).rejects.toThrow("request error");

  const channel = "C0INFRA";
  const read = async (page) => (await page).messages.map((message) => message.metadata);
  const { history, replies } = client.conversations;
  expect(await read(history({ channel, oldest: ts, include_all_metadata: true }))).toEqual([metadata]);
  expect(await read(history({ channel, oldest: ts }))).toEqual([{ event_type: "posted" }]);
  expect(await read(replies({ channel, ts, include_all_metadata: true }))).toEqual([undefined, metadata]);
  slack.api.scopes.delete("channels:history");
  await expect(history({ channel })).rejects.toThrow("missing_scope");
});

test("refuses a method in one channel until told otherwise, and all writing in an archived one", async () => {
  const { slack, client, post } = await start();
  const end = slack.faults.refuse("chat.postMessage", "restricted_action", "C0INFRA");
  await expect(post()).rejects.toThrow("restricted_action");
  await post({ channel: "U0ANA" });
  end();
  const { channel, ts } = await post();
  slack.setChannel(channel, { archived: true });
  await expect(post()).rejects.toThrow("is_archived");
  await expect(client.chat.update({ channel, ts, text: "new" })).rejects.toThrow("is_inactive");
});
