import { expect, test } from "vitest";
import { ADMIN, CHANNEL, DEV_A, labelsOf, resource, SRE_A, Team, textOf } from "../support/team.ts";

const announced = (team, pattern) =>
  team.waitFor(() => team.slack.messages().find((message) => pattern.test(textOf(message))));
const freeze = (team, text) => team.cardAfter(() => team.slack.command(ADMIN, CHANNEL, text));

test("a freeze lets a running apply finish, stops what waited, outlasts a restart, and yields only to Break glass", async () => {
  await using team = await Team.start({
    files: (team) => ({ ...team.root("aws/net"), ...team.root("aws/app") }),
    repo: { break_glass: [SRE_A], rules: [{ match: "aws/app", depends_on: ["aws/net"] }] },
  });
  const gate = await team.gate();
  team.repository.commit("feature", {
    "aws/net/main.tf": gate.resource("slow"),
    "aws/app/main.tf": resource("server"),
    ...team.root("aws/new", resource("queue")),
  });
  const card = await team.plan(DEV_A, "infra@feature aws/net aws/app");
  await team.press(SRE_A, card, "Approve all");
  await gate.reached();

  expect(await team.ask(ADMIN, "freeze infra aws/nett --for 2h Release")).toMatch(
    /no root in aws\/nett.*aws\/net\?/,
  );
  expect(await team.ask(ADMIN, "freeze infra aws -w prod --for 2h Release")).toContain("no workspace prod");
  expect(textOf(await freeze(team, "freeze infra gcp/* --for 2h Later"))).toContain("matches no root yet");
  await freeze(team, "freeze infra aws --for 2h Release");
  await team.shows(card, /infra aws is frozen by <@U0ADMIN> until .* UTC: Release/);
  gate.open();
  await team.shows(card, "1 applied, 1 blocked");
  await team.bot.stop();
  team.configure({ key: "platform" });
  await team.startBot();

  const urgent = await team.plan(DEV_A, "platform@feature aws/new");
  expect(textOf(urgent)).toContain("platform aws is frozen");
  expect(labelsOf(urgent)).not.toContain("Approve");
  await team.press(SRE_A, urgent, "Break glass");
  expect(textOf(await team.waitFor(() => team.slack.modal(SRE_A)))).toContain("platform aws is frozen");
  await team.slack.submit(SRE_A, { reason: "Outage" });
  await team.shows(urgent, /^✅ Applied.*Break glass passed the freeze of platform aws/s);

  await freeze(team, "unfreeze platform aws");
  await team.shows(card, "1 applied, 1 awaiting approval");
  expect(team.inState("aws/app")).toEqual([]);
  await team.press(SRE_A, card, "Approve all");
  await team.shows(card, "2 applied");

  const passes = (await team.audit()).filter(({ passedFreezes }) => passedFreezes);
  expect(passes.filter(({ event }) => ["break-glass", "applied"].includes(event))).toMatchObject([
    { event: "break-glass", dir: "aws/new", passedFreezes: [{ scope: "platform aws", by: ADMIN }] },
    { event: "applied", dir: "aws/new" },
  ]);
});

test("converge skips a frozen root, asks for it once the freeze has ended, and applies only a merge that changes it", async () => {
  await using team = await Team.start({
    repo: { converge: { channel: CHANNEL, poll_seconds: 1, apply: "always" } },
  });
  await freeze(team, "freeze infra --for 1d Launch");
  const card = await team.cardAfter(async () =>
    team.repository.commit("main", { "aws/dev/main.tf": resource("first") }),
  );
  await team.shows(card, /Skipped.*is frozen.*asks for approval when the freeze ends/s);

  await freeze(team, "unfreeze infra");
  await announced(team, /lifted the freeze of infra.*Converge plans again/);
  await team.shows(card, "Converge asks because a freeze held this run back");
  expect(labelsOf(card)).toContain("Approve");
  expect(team.inState("aws/dev")).toEqual([]);

  const unrelated = team.repository.commit("main", { "README.md": "Typo" });
  await team.shows(
    card,
    new RegExp(`^✅ Applied|${unrelated.slice(0, 7)}.*Converge asks because a freeze`, "s"),
  );
  expect(team.inState("aws/dev")).toEqual([]);

  team.repository.commit("main", { "aws/dev/more.tf": resource("second") });
  await team.shows(card, /^✅ Applied/);
  expect(team.inState("aws/dev")).toHaveLength(2);
});
