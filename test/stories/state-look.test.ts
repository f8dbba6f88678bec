import { expect, test } from "vitest";
import { CHANNEL, DEV_A, DEV_B, SRE_A, SRE_B, Team } from "../support/team.ts";

const MAIN = `resource "terraform_data" "db" {
  input = { user = "app", password = sensitive("hunter2-hunter2"), pin = sensitive("42") }
}

module "web" {
  source   = "../modules/web"
  for_each = toset(["a", "b"])
}
`;

test("a state is listed and shown privately, masked, audited, and only to those who may see it", async () => {
  await using team = await Team.start({
    files: (team) => ({
      ...team.root("app", MAIN),
      ...team.root("fresh"),
      "modules/web/main.tf": 'resource "terraform_data" "vm" {}\n',
    }),
    repo: { planners: [DEV_A], rules: [{ match: "strict", approvers: [SRE_B] }] },
  });
  await team.apply(await team.plan(DEV_A, "infra app"));
  const before = team.backend.texts.get("app");

  expect(await team.ask(DEV_A, "state list infra app")).toMatch(
    /^3 instances in the state of infra app .*\nterraform_data\.db\nmodule\.web\["a"\]\.terraform_data\.vm\nmodule\.web\["b"\]/,
  );
  expect(await team.ask(DEV_A, "state list infra fresh")).toContain("infra fresh has no state at");
  expect(await team.ask(DEV_B, "state list infra app")).toContain("may list this root's state");
  expect(await team.ask(DEV_A, "state show infra app terraform_data.db")).toContain(
    "Only this root's approvers",
  );
  expect(await team.ask(SRE_A, "state show infra app module.web")).toContain("has 2 instances");

  const shown = await team.replyAfter(SRE_A, () =>
    team.slack.mention(SRE_A, CHANNEL, "state show infra app/ terraform_data.db"),
  );
  const { id } = team.backend.state("app").resources[0].instances[0].attributes;
  expect(shown).toContain(id);
  expect(shown).toMatch(/output = \{\s+password = \(sensitive\)\s+pin += \(sensitive\)\s+user += "app"/);
  expect(JSON.stringify(team.slack.messages(CHANNEL))).not.toContain(id);

  team.repository.commit("main", { "strict/backend.tf": team.backend.block("app") });
  const refused = await team.ask(SRE_A, "state show infra app terraform_data.db");
  expect(refused).toContain("shares its state with strict");
  expect(refused).not.toContain(id);

  const entries = (await team.audit()).filter(({ event }) => event.startsWith("state "));
  expect(entries.map(({ event, by, dir, address }) => [event, by, dir, address])).toEqual([
    ["state listed", DEV_A, "app", undefined],
    ["state listed", DEV_A, "fresh", undefined],
    ["state list refused", DEV_B, "app", undefined],
    ["state show refused", DEV_A, "app", "terraform_data.db"],
    ["state show refused", SRE_A, "app", "module.web"],
    ["state shown", SRE_A, "app", "terraform_data.db"],
    ["state show refused", SRE_A, "app", "terraform_data.db"],
  ]);
  expect(team.slack.transcript()).not.toContain("hunter2");
  expect(team.backend.texts.get("app")).toBe(before);
});
