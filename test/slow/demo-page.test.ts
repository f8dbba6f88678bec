import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { App, LogLevel } from "@slack/bolt";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { ALICE, BOB, DEMO_WORKSPACE, INFRA } from "../../src/demo/cast.ts";
import { servePage } from "../../src/demo/page/server.ts";
import { SampleRepository } from "../../src/demo/sample-repository.ts";
import { SlackStandIn } from "../../src/demo/slack/stand-in.ts";
import { launchBrowser } from "../support/browser.ts";

const plain = (text) => ({ type: "plain_text", text });
const option = (value) => ({ text: plain(value), value });
const section = (text) => ({ type: "section", text: { type: "mrkdwn", text, verbatim: true } });
const input = (label, element, more = {}) => ({
  type: "input",
  block_id: label,
  label: plain(label),
  element: { action_id: "field", ...element },
  ...more,
});
const confirm = {
  title: plain("Apply aws/dev?"),
  text: plain("2 destroyed"),
  confirm: plain("Apply"),
  deny: plain("Back"),
};
const actions = {
  type: "actions",
  elements: [
    {
      type: "button",
      action_id: "approve",
      text: plain("Approve"),
      style: "primary",
      value: "run-1",
      confirm,
    },
    {
      type: "static_select",
      action_id: "pick",
      placeholder: plain("One root"),
      options: [option("aws/prod")],
    },
  ],
};

let browser;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser.close());

/** The page, with a Bolt app behind it whose listeners each test writes. */
async function open(viewport = { width: 1400, height: 860 }) {
  const folder = await mkdtemp(join(tmpdir(), "tfchat-page-"));
  const sample = await SampleRepository.create(folder, "terraform");
  const slack = await SlackStandIn.start({ ...DEMO_WORKSPACE, triggerLifetimeMs: 60_000 });
  const env = slack.env("http");
  const app = new App({
    token: env.SLACK_BOT_TOKEN,
    signingSecret: env.SLACK_SIGNING_SECRET,
    clientOptions: { slackApiUrl: env.SLACK_API_URL },
    logLevel: LogLevel.ERROR,
  });
  await app.start({ host: env.HOST, port: Number(env.PORT) });
  const site = await servePage(slack, sample);
  const page = await browser.newPage({ viewport });
  const problems = [];
  page.on("console", (line) => line.type() === "error" && problems.push(line.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  onTestFinished(async () => {
    await page.close();
    await site.stop();
    await app.stop();
    await slack.stop();
    await rm(folder, { recursive: true });
    expect(problems).toEqual([]);
  });
  await page.goto(site.url);
  const send = async (text, box = "Message") => {
    await page.getByRole("textbox", { name: box }).fill(text);
    await page.keyboard.press("Enter");
  };
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const follow = async (name) => {
    await Promise.all([page.waitForEvent("load"), page.getByRole("link", { name }).click()]);
  };
  const sees = (text, region = "main") => page.locator(region).getByText(text).waitFor();
  return { slack, app, sample, site, page, send, press, follow, sees };
}

test("one person plans, the other confirms, and the thread fills", async () => {
  const { slack, app, page, send, press, follow, sees } = await open();
  app.command("/tf", async ({ ack, command, client }) => {
    await ack("Working on it");
    const blocks = [section(`*${command.text}* for <@${command.user_id}>`), actions];
    await client.chat.postMessage({ channel: INFRA, text: "Plan", blocks });
  });
  app.action("pick", async ({ ack, action, respond }) => {
    await ack();
    await respond({ text: `Picked ${action.selected_option.value}`, replace_original: false });
  });
  app.action("approve", async ({ ack, body, client }) => {
    await ack();
    const { ts } = body.message;
    await client.filesUploadV2({
      channel_id: INFRA,
      thread_ts: ts,
      filename: "plan.html",
      content: "<b>+ bucket</b>",
    });
    await client.chat.update({ channel: INFRA, ts, text: `Applied by <@${body.user.id}>` });
  });
  app.event("app_mention", async ({ event, say }) => {
    await say({ text: "Planning again", thread_ts: event.thread_ts });
  });

  await send("/tf plan infra");
  await sees("plan infra for @Alice");
  await sees("Only visible to you");
  await follow("Bob");
  expect(await page.locator("main").innerText()).not.toContain("Working on it");
  await page.getByLabel("One root").selectOption({ label: "aws/prod" });
  await sees("Picked aws/prod");

  await press("Approve");
  await sees("2 destroyed", ".dialog");
  await press("Back");
  await page.getByRole("alertdialog").waitFor({ state: "detached" });
  expect(slack.files()).toEqual([]);
  await press("Approve");
  await press("Apply");
  await sees("Applied by @Bob");

  await follow("1 reply");
  await sees("<b>+ bucket</b>", "aside");
  const file = await fetch(await page.getByRole("link", { name: "plan.html" }).evaluate((link) => link.href));
  expect([file.headers.get("content-type"), await file.text()]).toEqual([
    "text/plain; charset=utf-8",
    "<b>+ bucket</b>",
  ]);
  await send("/tf plan", "Reply");
  await sees("Slack takes no /tf in threads", "#overlay");
  await send("@tfchat plan", "Reply");
  await sees("Planning again", "aside");
});

test("a form searches, keeps what was typed, shows errors and submits", async () => {
  const { app, page, send, press, sees } = await open();
  const blocks = [
    input("Reason", { type: "plain_text_input" }, { optional: true }),
    input("Mode", { type: "static_select", options: [option("plan"), option("destroy")] }),
    input("Repository", { type: "external_select", min_query_length: 0 }, { dispatch_action: true }),
    input("Roots", { type: "multi_external_select", min_query_length: 0 }),
  ];
  const view = { type: "modal", callback_id: "form", title: plain("Plan"), submit: plain("Start"), blocks };
  app.command("/tf", async ({ ack, command, client }) => {
    await ack();
    await client.views.open({ trigger_id: command.trigger_id, view });
  });
  app.options("field", ({ ack, options }) => {
    const all = options.block_id === "Roots" ? ["aws/dev", "aws/prod"] : ["infra", "network"];
    return ack({ options: all.filter((name) => name.includes(options.value)).map(option) });
  });
  app.action("field", async ({ ack, body, client }) => {
    await ack();
    await client.views.update({
      view_id: body.view.id,
      view: { ...view, blocks: [...blocks, section("Updated")] },
    });
  });
  app.view("form", async ({ ack, body, client }) => {
    const { Reason, Mode, Repository, Roots } = body.view.state.values;
    const roots = Roots.field.selected_options.map(({ value }) => value);
    if (roots.length < 2) return ack({ response_action: "errors", errors: { Roots: "Pick both" } });
    await ack();
    const chosen = [Mode, Repository].map(({ field }) => field.selected_option.value);
    await client.chat.postMessage({
      channel: INFRA,
      text: [...chosen, ...roots, Reason.field.value].join(" "),
    });
  });

  await send("/tf");
  await page.getByLabel("Reason").fill('"just because"');
  await page.getByLabel("Mode").selectOption("destroy");
  await page.getByLabel("Repository").fill("inf");
  await press("infra");
  await sees("Updated", ".dialog");
  await page.getByLabel("Roots").click();
  await press("aws/dev");
  await sees("aws/dev ×", ".dialog");
  await press("Start");
  await sees("Pick both", ".dialog");
  await page.getByLabel("Roots").fill("prod");
  await press("aws/prod");
  await sees("aws/prod ×", ".dialog");
  await press("Start");
  await sees('destroy infra aws/dev aws/prod "just because"');
  expect(await page.getByRole("dialog").count()).toBe(0);
});

test("Home is each person's own, and its links open threads", async () => {
  const { slack, app, page, follow, sees } = await open();
  const { ts } = slack.say(BOB, INFRA, "An old run");
  app.event("app_home_opened", async ({ event, client }) => {
    const link = `<${slack.origin}/archives/${INFRA}/p${ts.replace(".", "")}|the run>`;
    const blocks = [section(`Waiting for <@${event.user}>: ${link}`)];
    await client.views.publish({ user_id: event.user, view: { type: "home", blocks } });
  });
  await follow("Home");
  await sees("Waiting for @Alice");
  await follow("Bob");
  await sees("Waiting for @Bob");
  expect(await page.locator("main").innerText()).not.toContain("Alice");
  await follow("the run");
  await sees("An old run", "aside");
});

test("text stays text", async () => {
  const { app, page, send, sees } = await open();
  const hostile = '<img src=x onerror="alert(1)"> <!channel> @here &amp; a\\.b 東京';
  await send(hostile);
  await sees(hostile);
  const code = {
    type: "rich_text_preformatted",
    elements: [{ type: "text", text: "</pre><script>1</script>" }],
  };
  const blocks = [
    { type: "header", text: plain("*not bold* <@U0BOB>") },
    { type: "rich_text", elements: [code] },
    { type: "actions", elements: [{ type: "button", text: plain('"><i>label') }] },
  ];
  await app.client.chat.postMessage({ channel: INFRA, text: "Plan", blocks });
  for (const text of ["*not bold* <@U0BOB>", "</pre><script>1</script>", '"><i>label']) await sees(text);
  expect(await page.locator("main").locator("img, script, i, .slack_broadcast").count()).toBe(0);
});

test("a story can be run and merged from the sidebar, but not without the token", async () => {
  const { app, sample, site, page, press, sees } = await open();
  app.command("/tf", ({ ack, command }) => ack(`Got ${command.text}`));
  const stranger = await fetch(new URL(`/wrong/${ALICE}/stories/stale/merge`, site.url), { method: "POST" });
  expect(stranger.status).toBe(404);
  expect(await sample.unmergedBranches()).toContain("add-queue");

  await press("/tf plan infra@add-queue aws/dev");
  await sees("Got plan infra@add-queue aws/dev");
  await page.getByTitle("Merge add-queue").click();
  await page.locator("nav").getByText("merged", { exact: true }).waitFor();
  expect(await sample.unmergedBranches()).not.toContain("add-queue");
});

const focused = (page, name) =>
  page
    .locator(":focus")
    .and(page.getByRole("button", { name, exact: true }).or(page.getByLabel(name, { exact: true })))
    .waitFor();

test("a confirmation takes the focus, keeps it, and gives it back when Escape closes it", async () => {
  const { slack, app, page, press, sees } = await open();
  const pressed = [];
  app.action(/approve|destroy/, async ({ ack, action }) => {
    pressed.push(action.action_id);
    await ack();
  });
  const destroy = {
    type: "button",
    action_id: "destroy",
    text: plain("Destroy"),
    confirm: { ...confirm, style: "danger" },
  };
  const blocks = [actions, { type: "actions", elements: [destroy] }];
  await app.client.chat.postMessage({ channel: INFRA, text: "Plan", blocks });

  await press("Approve");
  await focused(page, "Apply");
  for (const [key, name] of [
    ["Tab", "Back"],
    ["Tab", "Apply"],
    ["Shift+Tab", "Back"],
    ["Shift+Tab", "Apply"],
  ]) {
    await page.keyboard.press(key);
    await focused(page, name);
  }
  // The button that opened the dialog is drawn anew meanwhile.
  slack.say(BOB, INFRA, "Meanwhile");
  await sees("Meanwhile");
  await page.keyboard.press("Escape");
  await page.getByRole("alertdialog").waitFor({ state: "detached" });
  await focused(page, "Approve");
  slack.say(BOB, INFRA, "Later");
  await sees("Later");
  await focused(page, "Approve");

  await press("Destroy");
  await focused(page, "Back");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect.poll(() => pressed).toEqual(["destroy"]);
});

test("a form takes the focus, and Escape closes it for the bot too", async () => {
  const { slack, app, page, send, press, sees } = await open();
  const blocks = [
    input("Reason", { type: "plain_text_input" }),
    input("Roots", { type: "multi_external_select", min_query_length: 0 }),
  ];
  const view = { type: "modal", callback_id: "form", title: plain("Plan"), submit: plain("Start"), blocks };
  app.command("/tf", async ({ ack, command, client }) => {
    await ack();
    await client.views.open({ trigger_id: command.trigger_id, view });
  });
  app.options("field", ({ ack }) => ack({ options: [option("aws/dev")] }));

  await send("/tf");
  await focused(page, "Reason");
  await page.keyboard.type("typed at once");
  await page.keyboard.press("Tab");
  await press("aws/dev");
  await sees("aws/dev ×", ".dialog");
  await page.locator(".dialog:focus-within").waitFor();
  expect(await page.getByLabel("Reason").inputValue()).toBe("typed at once");
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await focused(page, "Message");
  expect(slack.modal(ALICE)).toBeUndefined();
});

test("at 390 px a card, its thread, a dialog and the stories each get the whole width", async () => {
  const { app, page, press, follow, sees } = await open({ width: 390, height: 844 });
  app.command("/tf", ({ ack, command }) => ack(`Got ${command.text}`));
  const long = `module.${"network_".repeat(20)}.aws_vpc.main`;
  const { ts } = await app.client.chat.postMessage({
    channel: INFRA,
    text: "Plan",
    blocks: [section(`\`${long}\` ${long}`), actions],
  });
  await app.client.filesUploadV2({
    channel_id: INFRA,
    thread_ts: ts,
    filename: `${long}.txt`,
    content: long,
  });
  const expectWide = async (selector, least = 390) => {
    const { x, width } = await page.locator(selector).boundingBox();
    expect([x >= 0, width >= least, x + width <= 390]).toEqual([true, true, true]);
    const overflowing = await page
      .locator("html, nav, .scroll, .dialog, #menu")
      .evaluateAll((parts) =>
        parts
          .filter((part) => part.scrollWidth > part.clientWidth)
          .map((part) => part.tagName + part.className),
      );
    expect(overflowing).toEqual([]);
  };

  await sees("1 reply");
  await expectWide("main");
  await follow("Bob");
  await press("Approve");
  await expectWide(".dialog", 340);
  await press("Back");
  await follow("1 reply");
  await expectWide("aside");
  await follow("Close the thread");

  await press("Menu");
  await expectWide("#menu");
  await page.keyboard.press("Escape");
  await page.locator("#menu").waitFor({ state: "hidden" });
  await press("Menu");
  await press("/tf plan infra@add-queue aws/dev");
  await sees("Got plan infra@add-queue aws/dev");
});

test("Slack's date tokens are written out", async () => {
  const { app, page, sees } = await open();
  const token = (time, format) => `<!date^${Math.floor(time / 1000)}^${format}|fallback>`;
  const lines = [
    `Until ${token(new Date(2031, 2, 4, 17, 5).getTime(), "{date_short_pretty} at {time}")}.`,
    `Held ${token(Date.now() - 2.5 * 3_600_000, "{ago}")}.`,
  ];
  await app.client.chat.postMessage({ channel: INFRA, text: "Frozen", blocks: lines.map(section) });
  await sees("Held");
  expect(await page.locator("main").innerText()).toMatch(
    /Until Mar 4, 2031 at 5:05\sPM\.\s+Held 2 hours ago\./,
  );
});
