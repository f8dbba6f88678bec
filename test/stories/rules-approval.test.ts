import { expect, test } from "vitest";
import { startOnGitHub } from "../support/github-team.ts";
import { DEV_A, DEV_B, resource, SRE_A, textOf } from "../support/team.ts";

const SECURITY = "S0SEC";

test("a rule that a reload adds holds a plan for its own approver, and Break glass says that it passed it", async () => {
  const world = await startOnGitHub({ repo: { break_glass: DEV_A, planners: DEV_A } });
  await using team = world.team;
  team.slack.setGroup(SECURITY, [DEV_B]);
  const many =
    'resource "terraform_data" "many" {\n  for_each = toset([for n in range(100, 145) : "k${n}"])\n}\n';
  team.repository.commit("keys", { "aws/dev/main.tf": many });
  const { number } = world.hosted.openPull("keys");
  const card = await team.plan(DEV_A, `infra#${number} aws/dev`);
  expect(await team.refusal(DEV_B, card, "Approve")).toContain("not an approver");

  // The last of 45 changes, which no list on the card has.
  const last = { addresses: 'terraform_data.many["k144"]', approvers: SECURITY };
  await team.reconfigure({
    repo: { approval_rules: [last, { name: "Extras", addresses: "*.extra", approvers: SECURITY }] },
  });
  await team.shows(card, /Triggered by `?terraform_data.many\["k144"\]`? \(create\). Needs 1 approval/);
  await team.said(card, new RegExp(`${SECURITY}.* is ready`));
  await team.press(SRE_A, card, "Approve");
  await team.shows(card, "waits for an approval rule");
  await world.github.until(() =>
    world.hosted.comments[0]?.body.includes(`Needs 1 approval from the Slack group \`${SECURITY}\``),
  );
  await team.slack.openHome(DEV_B);
  expect(textOf(await team.waitFor(() => team.slack.home(DEV_B)))).toMatch(
    /Waiting for your approval\n.*\n🔒 Rule/,
  );
  expect(team.inState("aws/dev")).toEqual([]);
  await team.apply(card, DEV_B);

  team.repository.commit("keys", { "aws/dev/extra.tf": resource("extra") });
  const urgent = await team.plan(DEV_A, "infra@keys aws/dev");
  await team.press(DEV_A, urgent, "Break glass");
  await team.waitFor(() => team.slack.modal(DEV_A));
  await team.slack.submit(DEV_A, { reason: "Outage" });
  await team.shows(urgent, /^✅ Applied.*Extras.*Passed by Break glass/s);
  const passed = (await team.audit()).filter(({ event }) => event === "break-glass" || event === "applied");
  const extras = [{ rule: "Extras", approvers: [SECURITY] }];
  expect(passed.map(({ passedRules }) => passedRules)).toEqual([undefined, extras, extras]);
});
