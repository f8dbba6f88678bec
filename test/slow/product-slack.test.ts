import { renameSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { inputsOf, valueOf } from "../../src/demo/slack/payloads.ts";
import {
  ADMIN,
  CHANNEL,
  DEV_A,
  DEV_B,
  labelsOf,
  resource,
  SRE_A,
  SRE_GROUP,
  Team,
  textOf,
} from "../support/team.ts";

const PAYMENTS = "C0PAY";
const STRANGER = "U0NEW";
const ROOTS = ["form/a", "form/b", "mention", "again", "mentions", "reject", "home", "held"];
let team: Team;

beforeAll(async () => {
  team = await Team.create({
    files: (t) => Object.assign(t.root("unapplied", resource("record")), ...ROOTS.map((dir) => t.root(dir))),
  });
  const { slack, repository } = team;
  slack.setUser(STRANGER);
  slack.setChannel(CHANNEL, { members: [DEV_A, DEV_B, SRE_A] });
  slack.setChannel(PAYMENTS, { members: [DEV_B] });
  const repo = (channels, approvers) => ({ url: repository.url, channels, approvers });
  const repos = {
    infra: repo([CHANNEL], [SRE_GROUP]),
    network: repo([CHANNEL], [SRE_GROUP]),
    payments: repo([PAYMENTS], [ADMIN]),
  };
  team.configure({ config: { repos } });
  await team.startBot();
});
afterAll(() => team.stop());

/** A branch, named like the root, that adds one resource to it. */
function change(dir) {
  team.repository.commit(dir, { [`${dir}/main.tf`]: resource("first") });
  return `infra@${dir} ${dir}`;
}

const mentionsOf = (card, mention) => team.slack.thread(card).filter(({ text }) => text.includes(mention));

async function homeOf(user) {
  const before = team.slack.home(user)?.hash;
  await team.slack.openHome(user);
  await team.waitFor(() => team.slack.home(user)?.hash !== before);
  return team.slack.home(user)!;
}

/** The blocks under one of Home's headings. */
function part({ blocks }, title) {
  const rest = blocks.slice(blocks.findIndex((block) => block.text?.text === title) + 1);
  const end = rest.findIndex(({ type }) => type === "header");
  return JSON.stringify(end < 0 ? rest : rest.slice(0, end));
}

const linkTo = ({ channel, ts }) => `/archives/${channel}/p${ts.replace(".", "")}`;

test("/tf alone opens a form whose branches and roots can be searched, and which refuses in place", async () => {
  const { slack } = team;
  team.repository.commit("feature/Form", { "form/a/main.tf": resource("a"), ...team.root("form/new") });
  const search = (field, query) =>
    expect.poll(async () => (await slack.suggest(DEV_A, field, query)).map(({ value }) => value), {
      timeout: 60_000,
    });
  const choose = async (entries) => {
    const { hash } = slack.modal(DEV_A)!;
    await slack.fill(DEV_A, entries);
    await team.waitFor(() => slack.modal(DEV_A)!.hash !== hash);
  };

  await slack.command(DEV_A, CHANNEL, "");
  const form = await team.waitFor(() => slack.modal(DEV_A));
  expect(form.blocks[0].element.options.map(({ value }) => value)).toEqual(["infra", "network"]);
  await choose({ Repository: "network" });
  await search("Branch", " FORM").toEqual(["feature/Form"]);
  await search("Roots", "form").toEqual(["form/a", "form/b"]);
  await choose({ Branch: "feature/Form" });
  await search("Roots", "form").toEqual(["form/a", "form/b", "form/new"]);

  await choose({ Repository: "network" });
  await search("Roots", "form").toEqual(["form/a", "form/b", "form/new"]);

  const chosen = () =>
    inputsOf(form)
      .slice(0, 3)
      .map((input) => valueOf(form, input).map(({ value }) => value));
  await slack.fill(DEV_A, { Roots: ["form/a", "form/new"], Reason: "typed early" });
  await choose({ Branch: "main" });
  await team.shows(form, "main has no root form/new, so that choice was dropped");
  expect(chosen()).toEqual([["network"], ["main"], ["form/a"]]);
  await choose({ Repository: "infra" });
  await choose({ Repository: "network" });
  expect(chosen()).toEqual([["network"], [], []]);
  expect(await team.formRefusal(DEV_A, { Roots: "form/new" })).toContain(
    "default branch has no root form/new",
  );

  const { url } = team.repository;
  await choose({ Branch: "feature/Form" });
  await slack.fill(DEV_A, { Roots: "form/a" });
  renameSync(url, `${url}.away`);
  try {
    await search("Branch", "").toEqual([]);
    await team.shows(form, /^⚠️ Could not read from/);
    expect(await team.formRefusal(DEV_A)).toContain("Could not read from");
  } finally {
    renameSync(`${url}.away`, url);
  }
  expect(chosen()).toEqual([["network"], ["feature/Form"], ["form/a"]]);

  const card = await team.cardAfter(() => slack.submit(DEV_A));
  await team.shows(card, "Awaiting approval · network@feature/Form form/a\nWhy: typed early");
});

test.each(["", '{"channel":"C0INFRA","repo":"infra"}'])(
  "a form whose metadata is %j says that it is out of date",
  async (metadata) => {
    for (const act of [() => team.slack.submit(DEV_A), () => team.slack.suggest(DEV_A, "Branch", "")]) {
      await team.slack.command(DEV_A, CHANNEL, "");
      const form = await team.waitFor(() => team.slack.modal(DEV_A));
      form.private_metadata = metadata;
      await act();
      await team.shows(form, "This form is out of date");
      expect(inputsOf(form)).toEqual([]);
    }
  },
);

test("a mention plans inside its thread, once however often Slack delivers it", async () => {
  const { slack } = team;
  const talk = slack.say(DEV_B, CHANNEL, "Can someone plan this?");
  await slack.mention(DEV_A, CHANNEL, `plan ${change("mention")}`, { threadTs: talk.ts, deliveries: 3 });
  const card = await team.said(talk, "Awaiting approval · infra@mention mention");
  await team.apply(card);
  await team.said(talk, "Applied in");
  expect(team.inState("mention")).toEqual(["terraform_data.first"]);
  expect(slack.thread(talk).filter((reply) => textOf(reply).includes("Requested by"))).toEqual([card]);
});

test("a bare plan in a run's thread plans the new head, and says what differs", async () => {
  const { slack } = team;
  const first = await team.plan(DEV_A, change("again"));
  const head = team.repository.commit("again", { "again/main.tf": resource("second") });
  await slack.mention(DEV_A, CHANNEL, "plan", { threadTs: first.ts });

  const second = await team.said(first, new RegExp(`Awaiting approval[^]*head ${head.slice(0, 7)}`));
  const difference = textOf(await team.said(first, "differs from the previous plan"));
  expect(difference).toContain("Now also changes: terraform_data.second.");
  expect(difference).toContain("No longer changes: terraform_data.first.");
  await team.shows(first, "Superseded");
  expect([labelsOf(first), labelsOf(second)]).toEqual([[], ["Approve", "Reject"]]);
});

test("a bare plan in any other thread says what it lacks", async () => {
  const { ts } = team.slack.say(DEV_B, CHANNEL, "Lunch?");
  const reply = await team.replyAfter(DEV_A, () =>
    team.slack.mention(DEV_A, CHANNEL, "plan", { threadTs: ts }),
  );
  expect(reply).toContain("Say what to plan");
});

test("approvers are mentioned once when the plan is ready, and the requester when it ends", async () => {
  const card = await team.plan(DEV_A, change("mentions"));
  await team.said(card, "is ready");
  expect(mentionsOf(card, `<@${DEV_A}>`)).toEqual([]);
  await team.apply(card);
  const result = await team.said(card, "Applied in");
  expect(mentionsOf(card, `<@${DEV_A}>`)).toEqual([result]);
  expect(mentionsOf(card, `<!subteam^${SRE_GROUP}>`)).toHaveLength(1);
  // A card is edited, and Slack notifies only of what a message said when it was posted.
  expect(JSON.stringify(card.history[0])).not.toContain(SRE_GROUP);
});

test("Reject takes effect at once, and its reason may be given or left out", async () => {
  const { slack } = team;
  const reject = async (entries) => {
    const card = await team.plan(DEV_A, "infra@reject reject");
    await team.press(SRE_A, card, "Reject");
    await team.shows(card, "Rejected");
    await team.waitFor(() => slack.modal(SRE_A));
    expect(await slack.submit(SRE_A, entries)).toEqual({ errors: undefined });
    await team.said(card, `<@${DEV_A}>`);
    return card;
  };
  change("reject");
  expect(textOf(await reject({}))).toContain(`Rejected by <@${SRE_A}>.`);

  const card = await reject({ Reason: "Not on a Friday <!channel>" });
  await team.shows(card, "Not on a Friday <!channel>");
  expect(
    slack
      .thread(card)
      .concat(card)
      .map(({ text }) => text)
      .join(),
  ).not.toContain("<!channel>");
  expect(team.inState("reject")).toEqual([]);
});

test("App Home lists approvals, runs, holds and drift, each with a link to its thread", async () => {
  const held = await team.apply(await team.plan(DEV_B, change("held")));
  const waiting = await team.plan(DEV_B, change("home"));
  const drift = await team.request(DEV_A, "drift infra unapplied");
  await team.shows(drift, "terraform_data.record");

  const approver = await homeOf(SRE_A);
  expect(part(approver, "Waiting for your approval")).toContain(linkTo(waiting));
  expect(part(approver, "Waiting for your approval")).not.toContain(linkTo(held));
  expect(part(approver, "Your runs")).toContain("You have no recent runs.");
  expect(part(approver, "Locks and holds")).toContain(linkTo(held));
  expect(part(approver, "Drift")).toContain("infra unapplied");
  expect(part(approver, "Drift")).toContain(linkTo(drift));

  const requester = await homeOf(DEV_B);
  expect(part(requester, "Waiting for your approval")).toContain("Nothing waits for you.");
  for (const card of [held, waiting]) expect(part(requester, "Your runs")).toContain(linkTo(card));

  team.repository.merge("held");
  await homeOf(DEV_B);
  await team.waitFor(() => !part(team.slack.home(DEV_B), "Locks and holds").includes(linkTo(held)));
});

test("App Home shows only the repositories that the viewer may use", async () => {
  await team.cardAfter(() => team.slack.command(DEV_B, PAYMENTS, "lock payments home quarter end"), PAYMENTS);
  expect(textOf(await homeOf(DEV_B))).toContain("quarter end");
  expect(textOf(await homeOf(ADMIN))).toContain("quarter end");
  expect(textOf(await homeOf(DEV_A))).not.toContain("payments");
  expect(textOf(await homeOf(STRANGER))).toMatch(/^You have no repository here yet\.[^\n]*$/);
});

test("Slack took every message above, and each has text for its notification", () => {
  const { api, workspace } = team.slack;
  // The hash is sent so that a late note cannot overwrite a newer form.
  expect(api.rejections.filter(({ error }) => error !== "hash_conflict")).toEqual([]);
  expect(workspace.messages.filter(({ text }) => !/\w{2}/.test(text))).toEqual([]);
});

test("a hold that lingers reminds its holder to merge", async () => {
  await using impatient = await Team.start({ config: { hold_reminder_hours: 0.0002, sweep_seconds: 0.3 } });
  impatient.repository.commit("queue", { "aws/dev/main.tf": resource("queue") });
  const card = await impatient.apply(await impatient.plan(DEV_A, "infra@queue aws/dev"));
  const reminder = await impatient.said(card, "is applied but not merged");
  expect(reminder.text).toContain(`<@${DEV_A}>`);
  expect(textOf(reminder)).toContain("Merge it");
});
