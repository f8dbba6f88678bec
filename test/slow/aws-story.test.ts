import { expect, onTestFinished, test } from "vitest";
import { startMoto } from "../support/moto.ts";
import { providerConfig } from "../support/providers.ts";
import { DEV_A, DEV_B, labelsOf, Team, textOf } from "../support/team.ts";

const parameter = (name: string) => `resource "aws_ssm_parameter" "${name}" {
  name  = "/${name}"
  type  = "SecureString"
  value = "secret-of-${name}"
}
`;

test("two teammates change AWS through one S3 state, and neither undoes the other", async () => {
  const moto = await startMoto();
  onTestFinished(() => moto.stop());
  await moto.createBucket("states");
  await using team = await Team.create({
    files: () => ({
      "aws/dev/backend.tf": moto.backend("states", "dev.tfstate"),
      "aws/dev/main.tf": moto.provider,
    }),
    repo: { env: moto.env },
  });
  await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
  const inAws = async () =>
    (await moto.ssm("DescribeParameters", {})).Parameters.map(({ Name }) => Name).toSorted();
  team.repository.commit("add-a", { "aws/dev/a.tf": parameter("a") });
  team.repository.commit("add-b", { "aws/dev/b.tf": parameter("b") });

  const ofA = await team.plan(DEV_A, "infra@add-a aws/dev");
  expect(textOf(ofA)).toContain("+ create  aws_ssm_parameter.a");
  expect(await inAws()).toEqual([]);
  await team.apply(ofA);
  expect(await inAws()).toEqual(["/a"]);

  const blocked = await team.plan(DEV_B, "infra@add-b aws/dev");
  expect(textOf(blocked)).toContain("- destroy aws_ssm_parameter.a");
  expect(labelsOf(blocked)).not.toContain("Approve");

  team.repository.squash("add-a");
  const ofB = await team.plan(DEV_B, "infra@add-b aws/dev");
  expect(textOf(ofB)).toContain("1 to add, 0 to change, 0 to destroy");
  await team.apply(ofB);
  expect(await inAws()).toEqual(["/a", "/b"]);
  expect(team.slack.transcript()).not.toContain("secret-of-");
}, 600_000);
