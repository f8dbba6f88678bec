import { expect, test } from "vitest";
import { CHANNEL, slackRoles } from "../support/slack-role.ts";
import { textOf } from "../support/team.ts";

test("on Enterprise Grid colleagues are served, and a stranger is refused by ID", async () => {
  const users = {
    UDEV: {},
    UANN: { team: "TSIBLING" },
    UBOB: { team: "EACME" },
    UCAT: { team: "TCOUSIN" },
    UEVE: { team: "TPARTNER", enterprise: "EPARTNER" },
    UMAL: { team: "TLONE", enterprise: undefined },
  };
  const groups = { SSRE: Object.keys(users) };
  await using world = await slackRoles({
    slack: { enterprise: "EACME", users, groups },
    repo: { approvals: 4 },
  });
  const { slack } = world;
  await world.start();
  const card = await world.card("onagrid2");
  const refusalOf = (user: string) => world.replyAfter(user, () => slack.click(user, card, "Approve"));

  expect(await refusalOf("UEVE")).toMatch(
    /own organisation \(EACME\).*from TPARTNER of EPARTNER.*slack_teams/,
  );
  expect(await refusalOf("UMAL")).toContain("from TLONE,");
  expect(await world.replyAfter("UEVE", () => slack.mention("UEVE", CHANNEL, "plan infra a"))).toContain(
    "TPARTNER",
  );
  slack.faults.failNext("users.info", "429");
  expect(await refusalOf("UCAT")).toMatch(/Slack did not say.*TCOUSIN/);
  slack.api.scopes.delete("users:read");
  expect(await refusalOf("UCAT")).toMatch(/users:read.*TCOUSIN/);
  expect(await world.events()).toEqual([]);

  // These two need no look-up.
  await slack.command("UCAT", CHANNEL, "plan infra a");
  await slack.click("UBOB", card, "Approve");
  await expect.poll(world.unanswered, { timeout: 20_000 }).toBe(0);
  slack.api.scopes.add("users:read");
  await slack.click("UANN", card, "Approve");
  await slack.mention("UCAT", CHANNEL, "plan infra b");
  await expect.poll(world.unanswered, { timeout: 20_000 }).toBe(0);
  expect((await world.events()).toSorted()).toEqual([
    "approval",
    "approval",
    "plan requested",
    "plan requested",
  ]);
});

test("Home lists all user groups in one call, however often it is opened", async () => {
  const others = Array.from({ length: 30 }, (_, n) => `SOTHER${n}`);
  const groups = { SSRE: ["UANN"], ...Object.fromEntries(others.map((id) => [id, []])) };
  await using world = await slackRoles({ slack: { groups }, repo: { planners: others } });
  const { slack } = world;
  const calls = (method: string) => slack.requests.filter((request) => request.method === method).length;
  await world.start();
  await world.card("waiting2");
  for (let visit = 1; visit <= 3; visit++) {
    await slack.openHome("UANN");
    await world.waitFor(() => calls("views.publish") === visit && slack.home("UANN"));
  }
  expect(textOf(slack.home("UANN")!)).toMatch(/^Waiting for your approval\n.*waiting2/);
  expect([calls("usergroups.list"), calls("usergroups.users.list")]).toEqual([1, 0]);
});

test("a rate limit is waited out or named, and never makes an approver none", async () => {
  await using world = await slackRoles();
  const { slack } = world;
  const limited = await world.start();
  const card = await world.card("limited2");
  slack.faults.retryAfterSeconds = 60;
  const ends = ["usergroups.list", "usergroups.users.list", "conversations.members"].map((method) =>
    slack.faults.refuse(method, "429"),
  );
  await slack.openHome("UANN");
  const home = textOf(await world.waitFor(() => slack.home("UANN")));
  expect(home).toMatch(/Slack did not list the members of .*SSRE.*CINFRA[^]*not known which repositories/);
  const refusalOf = (user: string) => world.replyAfter(user, () => slack.click(user, card, "Approve"));
  const refusal = await refusalOf("UANN");
  expect(refusal).toContain("cannot tell whether you may");
  expect(refusal).not.toContain("not an approver");
  expect(await refusalOf("UDEV")).not.toContain("cannot tell");
  expect(slack.requests.filter(({ method }) => method === "usergroups.users.list")).toHaveLength(1);

  void limited.kill();
  await world.waitFor(() => slack.sockets.connections === 0);
  for (const end of ends) end();
  await world.start();
  slack.faults.retryAfterSeconds = 1;
  slack.faults.failNext("usergroups.users.list", "429");
  await slack.click("UANN", card, "Approve");
  await expect.poll(() => world.events(), { timeout: 20_000 }).toContain("approval");
});

test("a mention that names no workspace is trusted only outside a shared channel", async () => {
  await using world = await slackRoles({
    slack: { users: { UDEV: {}, UEVE: { team: "TPARTNER" } }, groups: { SSRE: ["UDEV"] } },
  });
  const { slack } = world;
  await world.start();
  const answerTo = (user: string, namesNoTeam: "shared" | "own channel") =>
    world.replyAfter(user, () => slack.mention(user, CHANNEL, "status", { namesNoTeam }));

  slack.api.scopes.delete("users:read");
  expect(await answerTo("UDEV", "own channel")).toContain("No run is open");
  expect(await answerTo("UDEV", "shared")).toContain("needs the scope users:read");
  slack.api.scopes.add("users:read");
  expect(await answerTo("UDEV", "shared")).toContain("No run is open");
  expect(await answerTo("UEVE", "shared")).toContain("came from TPARTNER");
});
