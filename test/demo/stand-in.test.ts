import { App, LogLevel } from "@slack/bolt";
import { describe, expect, onTestFinished, test } from "vitest";
import { buttonsOf, labelsOf, textOf } from "../../src/demo/slack/reading.ts";
import { SlackStandIn } from "../../src/demo/slack/stand-in.ts";

const plain = (text) => ({ type: "plain_text", text });
const option = (value) => ({ text: plain(value), value });
const section = (text) => ({ type: "section", text: { type: "mrkdwn", text } });
const card = [
  section("*Plan* for `a&lt;b`"),
  {
    type: "actions",
    elements: [
      { type: "button", action_id: "approve", text: plain("Approve all"), value: "run-1" },
      { type: "static_select", action_id: "pick", options: [option("aws/dev"), option("aws/prod")] },
    ],
  },
];
const form = {
  type: "modal",
  callback_id: "form",
  private_metadata: "C0INFRA",
  title: plain("Plan"),
  submit: plain("Plan"),
  blocks: [
    {
      type: "input",
      block_id: "repo",
      label: plain("Repository"),
      element: { type: "external_select", action_id: "repo" },
    },
    {
      type: "input",
      block_id: "why",
      label: plain("Why"),
      optional: true,
      element: { type: "plain_text_input", action_id: "why" },
    },
  ],
};

async function startSlack() {
  const slack = await SlackStandIn.start({
    users: { U0ANA: { name: "ana" }, U0GUEST: { team: "T0OTHER" } },
    channels: { C0INFRA: {}, C0ELSE: { botIsMember: false } },
    triggerLifetimeMs: 60_000,
  });
  onTestFinished(() => slack.stop());
  return slack;
}

async function connect(slack, mode, overrides = {}) {
  const env = slack.env(mode);
  const app = new App({
    token: env.SLACK_BOT_TOKEN,
    appToken: env.SLACK_APP_TOKEN,
    signingSecret: env.SLACK_SIGNING_SECRET,
    socketMode: mode === "socket",
    clientOptions: { slackApiUrl: env.SLACK_API_URL },
    logLevel: LogLevel.ERROR,
    ...overrides,
  });
  await (mode === "socket" ? app.start() : app.start({ host: env.HOST, port: Number(env.PORT) }));
  onTestFinished(async () => {
    const others = Math.max(slack.sockets.connections - 1, 0);
    await app.stop();
    await slack.waitFor(() => slack.sockets.connections === others);
  });
  return app;
}

describe.each(["socket", "http"])("Bolt in %s mode", (mode) => {
  test("a command posts a card, and a click edits it and fills its thread", async () => {
    const slack = await startSlack();
    const app = await connect(slack, mode);
    app.command("/tf", async ({ ack, command, client }) => {
      await ack(`Planning ${command.text}`);
      await client.chat.postMessage({ channel: command.channel_id, text: "Plan", blocks: card });
    });
    app.action("approve", async ({ ack, body, action, client }) => {
      await ack();
      const channel = body.channel.id;
      const ts = body.container.message_ts;
      await client.filesUploadV2({
        channel_id: channel,
        thread_ts: ts,
        filename: "plan.diff",
        content: "+ 東京\n",
      });
      await client.chat.update({ channel, ts, text: `${action.value} approved by ${body.user.id}` });
    });

    const ack = await slack.command("U0ANA", "C0INFRA", "plan a+b & 東京");
    expect(ack.body).toEqual({ text: "Planning plan a+b & 東京" });
    expect(slack.privateReplies("U0ANA").map(textOf)).toEqual(["Planning plan a+b & 東京"]);
    const posted = await slack.waitFor(() => slack.messages("C0INFRA")[0]);
    expect(textOf(posted)).toBe("Plan for a<b");
    expect(labelsOf(posted)).toEqual(["Approve all", "aws/dev", "aws/prod"]);

    await slack.click("U0ANA", posted, "Approve");
    await slack.waitFor(() => posted.history.length === 1);
    expect(textOf(posted)).toBe("run-1 approved by U0ANA");
    expect(buttonsOf(posted)).toEqual([]);
    expect(slack.files(posted)).toMatchObject([{ name: "plan.diff", content: "+ 東京\n" }]);
    const sent = slack.requests.map((request) => request.body).join("\n");
    for (const text of ["run-1 approved by U0ANA", "+ 東京", "Planning plan a+b"])
      expect(sent).toContain(text);
  });

  test("a click says who pressed what and where, and can be forged", async () => {
    const slack = await startSlack();
    const app = await connect(slack, mode);
    const clicks = [];
    app.action("pick", async ({ ack, body }) => {
      clicks.push(body);
      await ack();
    });
    const parent = slack.say("U0ANA", "C0INFRA", "hello");
    await app.client.chat.postMessage({
      channel: "C0INFRA",
      thread_ts: parent.ts,
      text: "Plan",
      blocks: card,
    });
    const [reply] = slack.thread(parent);

    await slack.click("U0GUEST", reply, "aws/prod");
    await slack.click("U0ANA", reply, "aws/dev", { value: "forged", team: "T0EVIL", channel: "C0ELSE" });
    expect(clicks).toMatchObject([
      {
        user: { id: "U0GUEST", team_id: "T0OTHER" },
        container: { message_ts: reply.ts, thread_ts: parent.ts, channel_id: "C0INFRA" },
        message: { thread_ts: parent.ts },
        actions: [{ selected_option: { value: "aws/prod" } }],
      },
      {
        user: { team_id: "T0EVIL" },
        channel: { id: "C0ELSE" },
        actions: [{ selected_option: { value: "forged" } }],
      },
    ]);
    await expect(slack.click("U0ANA", reply, "Reject")).rejects.toThrow('No "Reject" among [Approve all');
  });

  test("response_url works five times without membership, and overwrites a clicked message by default", async () => {
    const slack = await startSlack();
    const app = await connect(slack, mode);
    const responders = [];
    const keep = async ({ ack, respond }) => {
      responders.push(respond);
      await ack();
    };
    app.command("/tf", keep);
    app.action("approve", keep);
    await slack.command("U0ANA", "C0ELSE", "help");
    for (const text of "12345") await responders[0](text);
    await expect(responders[0]("6")).rejects.toThrow("404");
    expect(slack.privateReplies("U0ANA").map(textOf).join("")).toBe("12345");

    await app.client.chat.postMessage({ channel: "C0INFRA", text: "Plan", blocks: card });
    const [posted] = slack.messages();
    await slack.click("U0GUEST", posted, "Approve");
    await responders[1]({ text: "Not you", replace_original: false });
    expect(slack.privateReplies("U0GUEST").map(textOf)).toEqual(["Not you"]);
    await responders[1]("Oops");
    expect(textOf(posted)).toBe("Oops");
  });

  test("a modal suggests options, shows errors and closes once accepted", async () => {
    const slack = await startSlack();
    const app = await connect(slack, mode);
    const submitted = [];
    app.command("/tf", async ({ ack, command, client }) => {
      await ack();
      await client.views.open({ trigger_id: command.trigger_id, view: form });
    });
    app.options("repo", ({ ack, options }) => ack({ options: [option(`${options.value}ra`)] }));
    app.view("form", async ({ ack, view }) => {
      submitted.push(view);
      const why = view.state.values.why.why.value;
      await (why ? ack() : ack({ response_action: "errors", errors: { why: "Say why" } }));
    });
    await slack.command("U0ANA", "C0INFRA", "");
    await slack.waitFor(() => slack.modal("U0ANA"));

    expect((await slack.submit("U0ANA")).errors).toEqual({ repo: "Please complete this required field." });
    const options = await slack.suggest("U0ANA", "Repository", "inf");
    expect((await slack.submit("U0ANA", { repo: options })).errors).toEqual({ why: "Say why" });
    expect((await slack.submit("U0ANA", { Why: "testing" })).errors).toBeUndefined();
    expect(slack.modal("U0ANA")).toBeUndefined();
    expect(submitted[1].private_metadata).toBe("C0INFRA");
    expect(submitted[1].state.values.repo.repo.selected_option.value).toBe("infra");
  });

  test("mentions are retried with one event ID, and the Home tab is published", async () => {
    const slack = await startSlack();
    const app = await connect(slack, mode);
    app.event("app_mention", async ({ event, body, say }) => {
      await say({ text: `${body.event_id} ${event.text}`, thread_ts: event.ts });
    });
    app.event("app_home_opened", async ({ event, client }) => {
      await client.views.publish({
        user_id: event.user,
        view: { type: "home", blocks: [section("Nothing waits")] },
      });
    });
    const mention = await slack.mention("U0ANA", "C0INFRA", "plan", { deliveries: 2 });
    await slack.waitFor(() => slack.thread(mention).length === 2);
    const [first, second] = slack.thread(mention).map(textOf);
    expect(first).toMatch(/^Ev\w+ <@U0TFCHAT> plan$/);
    expect(second).toBe(first);
    await slack.openHome("U0ANA");
    expect(textOf(await slack.waitFor(() => slack.home("U0ANA")))).toBe("Nothing waits");
  });
});

test("two connections split the payloads", async () => {
  const slack = await startSlack();
  for (const name of ["a", "b"]) (await connect(slack, "socket")).command("/tf", ({ ack }) => ack(name));
  const acks = await Promise.all([1, 2, 3, 4].map(() => slack.command("U0ANA", "C0INFRA", "help")));
  expect(acks.map((ack) => ack.body.text).join("")).toBe("abab");
});

test("an app with another signing secret refuses the stand-in", async () => {
  const slack = await startSlack();
  await connect(slack, "http", { signingSecret: "another" });
  await expect(slack.command("U0ANA", "C0INFRA", "help")).rejects.toThrow("HTTP 401");
});

test("a wait that times out shows the conversation", async () => {
  const slack = await startSlack();
  slack.say("U0ANA", "C0INFRA", "anyone here?");
  await expect(slack.waitFor(() => slack.messages()[1], { timeoutMs: 1 })).rejects.toThrow("anyone here?");
});
