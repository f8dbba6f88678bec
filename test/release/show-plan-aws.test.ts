import { expect, onTestFinished, test } from "vitest";
import { startMoto } from "../support/moto.ts";
import { repository } from "../workbench/fixtures.ts";
import { shownBothWays } from "../workbench/shown.ts";
import { worker } from "../workbench/worker.ts";

const parameter = (name: string, value: string, more = "") => `
resource "aws_ssm_parameter" "${name}" {
  name  = "/${name}"
  type  = "SecureString"
  value = ${value}
  ${more}
}`;

const BEFORE = `${parameter("kept", '"one"')}
resource "aws_sns_topic" "gone" { name = "gone" }`;

const AFTER = `${parameter("kept", "random_password.new.result")}
${parameter("found", '"by hand"', "provider = aws.other")}
import {
  to = aws_ssm_parameter.found
  id = "/found"
}
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}
resource "random_password" "new" { length = 8 }
data "aws_ssm_parameter" "read" { name = "/found" }
ephemeral "aws_ssm_parameter" "once" { arn = data.aws_ssm_parameter.read.arn }
module "part" { source = "../part" }
output "service" { value = provider::aws::arn_parse("arn:aws:iam::123456789012:role/x").service }`;

test.each(["terraform", "opentofu"])(
  "%s shows the same bytes from AWS's recorded schema",
  async (engine) => {
    const moto = await startMoto();
    onTestFinished(() => moto.stop());
    await moto.ssm("PutParameter", { Name: "/found", Type: "SecureString", Value: "by hand" });
    const remote = repository({
      "app/provider.tf": moto.provider + moto.provider.replace("{", '{\n  alias = "other"'),
      "app/main.tf": BEFORE,
      "part/main.tf": 'resource "aws_s3_bucket" "logs" { bucket = "logs" }',
    });
    const bench = await worker(remote, { repo: { engine }, env: moto.env });
    const first = await shownBothWays(bench, 1);
    expect(first.shows).toEqual([["aws"]]);
    expect((await bench.apply(first.bundle)).exit).toBe("succeeded");

    remote.commit("main", { "app/main.tf": AFTER });
    const { shows, json } = await shownBothWays(bench, 2);
    expect(shows).toEqual([["aws", "random"]]);
    const changes = Object.fromEntries(json.resource_changes.map(({ address, change }) => [address, change]));
    expect(changes).toMatchObject({
      "aws_sns_topic.gone": { actions: ["delete"] },
      "aws_ssm_parameter.found": { importing: { id: "/found" } },
      "aws_ssm_parameter.kept": { before_sensitive: { value: true } },
      "module.part.aws_s3_bucket.logs": { actions: ["create"] },
    });
    // OpenTofu has no resource identities.
    expect(changes["aws_ssm_parameter.kept"].before_identity?.name).toBe(
      engine === "terraform" ? "/kept" : undefined,
    );
  },
  600_000,
);
