import { expect, test } from "vitest";
import { CHANNEL, DEV_A, labelsOf, resource, SRE_A, SRE_GROUP, Team, textOf } from "../support/team.ts";

test.each(["socket", "http"] as const)("a branch is planned, approved and applied (%s)", async (mode) => {
  await using team = await Team.start({ mode });
  const output = 'output "name" {\n  value = terraform_data.bucket.output\n}\n';
  const head = team.repository.commit("add-bucket", {
    "aws/dev/bucket.tf": `${resource("bucket", "logs")}\n${output}`,
  });

  const card = await team.plan(DEV_A, "infra@add-bucket aws/dev");
  expect(textOf(card)).toContain("1 to add, 0 to change, 0 to destroy");
  expect(textOf(card)).toContain(`head ${head.slice(0, 7)} · base ${team.repository.head().slice(0, 7)}`);
  expect(textOf(card)).toContain(`Needs 1 approval from <!subteam^${SRE_GROUP}>`);
  expect(labelsOf(card)).toEqual(["Approve", "Reject"]);
  await team.said(card, /\+ input\s+= "logs"/);
  expect(team.inState("aws/dev")).toEqual([]);

  await team.apply(card, SRE_A);
  expect(textOf(await team.said(card, "Applied in"))).toContain('name = "logs"');
  expect(team.inState("aws/dev")).toEqual(["terraform_data.bucket"]);
  expect(team.slack.messages(CHANNEL)).toEqual([card]);
  expect(team.slack.api.rejections).toEqual([]);
});
