import { expect, test } from "vitest";
import { DEV_A, DEV_B, resource, SRE_A, SRE_B, SRE_GROUP, Team } from "../support/team.ts";

test("an approver who leaves the group while the plan waits for the lock no longer counts", async () => {
  await using team = await Team.start({ config: { sweep_seconds: 0.3 } });
  const gate = await team.gate();
  team.repository.commit("first", { "aws/dev/a.tf": gate.resource("slow") });
  team.repository.commit("second", { "aws/dev/b.tf": resource("b") }, { from: "first" });
  const first = await team.plan(DEV_A, "infra@first aws/dev");
  const second = await team.plan(DEV_B, "infra@second aws/dev");
  await team.press(SRE_B, first, "Approve");
  await gate.reached();
  await team.press(SRE_A, second, "Approve");
  await team.shows(second, "1 run ahead");

  team.slack.setGroup(SRE_GROUP, [SRE_B]);
  const lookups = () => team.slack.requests.filter(({ method }) => method === "usergroups.users.list").length;
  const before = lookups();
  // The second look-up begins only after the first is stored.
  await team.waitFor(() => lookups() >= before + 2);
  gate.open();

  await team.shows(second, "The approvals no longer satisfy the rules.");
  expect(team.inState("aws/dev")).toEqual(["terraform_data.slow"]);
});
