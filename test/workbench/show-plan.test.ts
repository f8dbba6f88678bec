// The longer cases, and those with OpenTofu, are in test/release.
import { expect, test } from "vitest";
import { maySwitchSchema } from "../../src/terraform/schemas/schema-switches.ts";
import { httpBackend, repository } from "./fixtures.ts";
import { shownBothWays } from "./shown.ts";
import { worker } from "./worker.ts";

const code = (uri: string) => `
provider "random" { alias = "other" }
provider "restapi" { uri = "${uri}" }
resource "random_password" "five" {
  provider = random.other
  length   = 8
}
resource "restapi_object" "six" {
  path = "/things"
  data = jsonencode({ id = "hunter2hunter2" })
}`;

test("a plan is shown from recorded schemas, unless a variable may change one", async () => {
  const remote = repository({ "app/main.tf": code((await httpBackend()).address("api")) });
  const bench = await worker(remote, { env: { AWS_REGION: "eu-west-1", TF_VAR_beta: "1" } });
  const usual = await shownBothWays(bench, 2);
  expect(usual.shows).toEqual([["random", "restapi"]]);
  expect(usual.json.resource_changes[0].change.after_sensitive.result).toBe(true);

  const repo = { env: { API_DATA_IS_SENSITIVE: "true" } };
  const { json, shows } = await shownBothWays(await worker(remote, { repo, dataDir: bench.dataDir }), 2);
  expect(json.resource_changes[1].change.after_sensitive.data).toBe(true);
  // Terraform 1.5 takes that mark from the schema alone.
  expect(shows).toEqual([[]]);
});

test.each([
  ["registry.terraform.io/hashicorp/aws", "CLOUDFLARE_API_TOKEN", false],
  ["registry.opentofu.org/hashicorp/google", "TF_VAR_BETA", false],
  ["registry.terraform.io/hashicorp/azurerm", "ARM_FIVEPOINTZERO_BETA", true],
  ["registry.terraform.io/hashicorp/aws", "TF_DATA_DIR", true],
  ["registry.terraform.io/hashicorp/aws", "TF_REATTACH_PROVIDERS", true],
  ["registry.terraform.io/fork/aws", "HIDE_VALUES", true],
  ["example.com/hashicorp/aws", "HIDE_VALUES", true],
])("whether %s may have another schema with %s: %s", (address, name, expected) => {
  expect(maySwitchSchema(address, ["PATH", name])).toBe(expected);
});
