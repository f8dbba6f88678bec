import { expect, test } from "vitest";
import { providerConfig } from "../support/providers.ts";
import { CHANNEL, DEV_A, resource, runIdOf, SRE_A, Team, textOf } from "../support/team.ts";

/** Each job has a fresh clone, so the provider finds the file gone after its apply. */
const FILE = 'resource "local_file" "note" {\n  filename = "note.txt"\n  content  = "hello"\n}\n';
const MOVED = "moved {\n  from = terraform_data.old\n  to   = terraform_data.new\n}\n";

test("a refresh takes over what exists, and applies none of the code", async () => {
  await using team = await Team.create({ files: (team) => team.root("app", FILE + resource("old")) });
  await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
  await team.apply(await team.plan(DEV_A, "infra app"));
  team.repository.commit("main", {
    "app/main.tf": FILE + resource("new", "changed") + MOVED + resource("more"),
  });

  const first = await team.plan(DEV_A, "infra app -refresh-only");
  await team.slack.command(DEV_A, CHANNEL, `cancel ${runIdOf(first)}`);
  const card = await team.cardAfter(() => team.press(DEV_A, first, "Re-plan"));
  await team.shows(card, /^📋 Awaiting approval.*\n🔄 --refresh-only/);
  expect(textOf(card)).toContain(
    "local_file.note is dropped from the state, because the provider does not find it",
  );
  expect(textOf(card)).toContain("0 to add, 0 to change, 0 to destroy, 1 to move, 1 to forget");
  expect(team.inState("app")).toEqual(["local_file.note", "terraform_data.old"]);

  await team.apply(card);
  expect(team.inState("app")).toEqual(["terraform_data.new"]);
  expect(team.backend.state("app").resources[0].instances[0].attributes.input.value).toBe("old");
  expect(await team.ask(SRE_A, "history infra --address local_file.note")).toMatch(
    /applied \(refresh\)[^]*forgot local_file.note/,
  );

  const report = await team.request(DEV_A, "drift infra");
  await team.shows(report, /Differs after a refresh or state edit: by <@U0DEVA>.*local_file\.note/);
  expect(textOf(report)).not.toContain("never applied");

  const again = textOf(await team.plan(DEV_A, "infra app --refresh-only"));
  expect(again).toMatch(/^🔄 Nothing to refresh/);
  expect(again).not.toMatch(/✅|matches this code|matches the code/);
});
