// The imports that must not reach the branch.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Gate } from "../support/gate.ts";
import { startOnGitHub } from "../support/github-team.ts";
import { askImport } from "../support/imports.ts";
import { startMoto } from "../support/moto.ts";
import { providerConfig } from "../support/providers.ts";
import { DEV_A, labelsOf, textOf } from "../support/team.ts";

const needs = (name) =>
  `terraform {\n  required_providers {\n    ${name} = { source = "hashicorp/${name}" }\n  }\n}\n`;

const home = mkdtempSync(join(tmpdir(), "tfchat-imports-"));
let team, hosted, gate, moto;
beforeAll(async () => {
  moto = await startMoto();
  gate = await Gate.start();
  const early = ["1.3", "1.5"].map((version) => realpathSync(`.tools/terraform-${version}/bin`));
  const wait = `require('node:http').get('${gate.url}', (response) => response.resume())`;
  ({ team, hosted } = await startOnGitHub({
    env: { PATH: [process.env.PATH, ...early].join(delimiter), TF_CLI_CONFIG_FILE: providerConfig(home) },
    files: (team) => ({
      ...team.root("ancient"),
      ...team.root("early", needs("random")),
      "spaces/main.tf": 'terraform {\n  backend "local" {}\n}\n',
      ...team.root("types", needs("local")),
      ...team.root("tofu", needs("local")),
      ...team.root("invalid", moto.provider),
      ...team.root("forked"),
      ...team.root("slow"),
      "catalog/app/terragrunt.hcl": "",
      "catalog/app/main.tf": team.backend.block("stacked"),
      "dev/terragrunt.stack.hcl": 'unit "app" {\n  source = "../catalog/app"\n  path   = "app"\n}\n',
    }),
    repo: {
      push_fixes: true,
      allow_forks: true,
      rules: [
        { match: "ancient", version: "~> 1.3.0" },
        { match: "early", version: "~> 1.5.0" },
        { match: "spaces", version: "~> 1.5.0", workspaces: ["dev", "prod"] },
        { match: "invalid", env: moto.env },
        { match: "tofu", engine: "opentofu" },
        { match: "slow", steps: { before_init: [{ name: "wait", run: ["node", "-e", wait] }] } },
      ],
    },
  }));
});
afterAll(async () => {
  gate.close();
  await team.stop();
  await moto.stop();
  rmSync(home, { recursive: true });
});

const branched = (branch, files = {}) => team.repository.commit(branch, { "README.md": branch, ...files });
const pushesTo = async (name) =>
  (await team.audit())
    .filter(({ event, branch }) => branch === name && event.startsWith("push"))
    .map(({ event }) => event);

test.each([
  ["ancient", "null_resource.it id", /version 1\.3\.\d+, and an import block needs 1\.5\.0 or later/],
  ["spaces", "terraform_data.it id -w dev", /version 1\.5\.\d+, and [^]* workspaces needs 1\.7\.0 or later/],
  ["types", "local_file.it id", /Nothing was written[^]*does not support import/],
  ["tofu", "local_file.it id", /Nothing was written[^]*does not support import/],
  ["dev/.terragrunt-stack/app", "terraform_data.it id", /A stack generates dev\/\.terragrunt-stack\/app/],
])("%s refuses %s", async (dir, words, cause) => {
  const branch = dir.split("/")[0];
  const head = branched(branch);
  const card = await askImport(team, `infra@${branch} ${dir} ${words}`);
  expect(textOf(card)).toContain("Could not import");
  expect(textOf(card)).toMatch(cause);
  expect(team.repository.head(branch)).toBe(head);
});

test("the first engine with import blocks imports", async () => {
  branched("early");
  const card = await askImport(team, "infra@early early random_integer.it 3,1,5");
  expect(textOf(card)).toContain("1 to import");
  await team.apply(card);
  expect(team.inState("early")).toEqual(["random_integer.it"]);
});

test("generated code that stays invalid is attached, and never pushed", async () => {
  const head = branched("invalid");
  // AWS does not give back the public key, which the code must have.
  const create = `import boto3; boto3.client("ec2", endpoint_url="${moto.url}", region_name="us-east-1").create_key_pair(KeyName="by-hand")`;
  await execa("python", ["-c", create], { env: moto.env });
  const card = await askImport(team, "infra@invalid invalid aws_key_pair.it by-hand", 400_000);
  expect(textOf(card)).toMatch(/cannot be approved[^]*"public_key" is required/);
  await team.waitFor(() => team.slack.transcript().includes('+resource "aws_key_pair" "it" {'));
  await team.said(card, "the generated code needs your edits");
  expect(labelsOf(card)).not.toContain("Approve");
  expect(team.repository.head("invalid")).toBe(head);
  expect(await pushesTo("invalid")).toEqual([]);
}, 600_000);

test("a fork gets a patch and a preview", async () => {
  const head = branched("forked");
  const { number } = hosted.openPull("forked", { fork: true });
  const card = await askImport(team, `infra#${number} forked terraform_data.it id`);
  await team.shows(card, /^👀 Preview[^]*1 to import/);
  await team.said(card, "the branch is in a fork");
  expect(labelsOf(card)).toEqual([]);
  expect(team.repository.head("forked")).toBe(head);
  expect(await pushesTo("forked")).toEqual([]);
});

test("a branch that moved meanwhile is left alone, and Re-plan imports on its new head", async () => {
  branched("slow");
  const card = await team.request(DEV_A, "import infra@slow slow terraform_data.it id");
  await gate.reached();
  const moved = team.repository.commit("slow", { "NOTES.md": "" });
  gate.open();
  await team.shows(card, /^❌ Could not import[^]*has moved since the request/);
  expect(team.repository.head("slow")).toBe(moved);

  await team.shows(await team.cardAfter(() => team.press(DEV_A, card, "Re-plan")), "1 to import");
  expect(team.repository.git("rev-parse", "slow^")).toBe(moved);
  expect(await pushesTo("slow")).toEqual(["push started", "push failed", "push started", "pushed"]);
});
