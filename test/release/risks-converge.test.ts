import { expect, onTestFinished, test } from "vitest";
import { serveGit } from "../support/git-http.ts";
import { startMoto } from "../support/moto.ts";
import { providerConfig } from "../support/providers.ts";
import { Repository } from "../support/repository.ts";
import { CHANNEL, DEV_A, labelsOf, Team, textOf } from "../support/team.ts";

const MODULE = `
  variable "name" {}
  variable "actions" {}
  resource "aws_s3_bucket" "it" { bucket = var.name }
  resource "aws_iam_policy" "it" {
    name = var.name
    policy = jsonencode({
      Version   = "2012-10-17"
      Statement = [{ Effect = "Allow", Action = var.actions, Resource = aws_s3_bucket.it[*].arn }]
    })
  }
`;
const call = (name, action) =>
  `module "${name}" {\n source = "../modules/store"\n name = "${name}"\n actions = ["${action}"]\n}\n`;

test("safe converge applies a policy whose code is harmless, and asks for one with a wildcard", async () => {
  const moto = await startMoto();
  onTestFinished(() => moto.stop());
  await using team = await Team.create({
    files: (team) => ({
      ...team.root("aws", moto.provider + call("reader", "s3:ListBucket")),
      "modules/store/main.tf": MODULE,
    }),
    repo: { env: moto.env, converge: { channel: CHANNEL, apply: "safe", poll_seconds: 0.5 } },
  });
  await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
  await team.shows(await team.waitFor(() => team.slack.messages(CHANNEL)[0]), /^✅ Applied/);
  const applied = team.inState("aws");
  expect(applied).toContain("module.reader.aws_iam_policy.it");

  // A plan this large is reviewed on its own thread.
  const padding = 'resource "terraform_data" "large" { input = format("%300000s", "x") }\n';
  const card = await team.cardAfter(async () =>
    team.repository.commit("main", { "aws/more.tf": call("writer", "s3:*") + padding }),
  );
  await team.shows(card, "it has a risk");
  expect(textOf(card)).toMatch(/module\.writer\.aws_iam_policy\.it.*Allows s3:\*\./s);
  expect(labelsOf(card).join()).toContain("Approve");
  expect(team.inState("aws")).toEqual(applied);
}, 600_000);

test("a Terragrunt unit's policy is worked out from its inputs, through a downloaded module", async () => {
  const moto = await startMoto();
  onTestFinished(() => moto.stop());
  const modules = new Repository({ "store/main.tf": MODULE });
  onTestFinished(() => modules.remove());
  const served = await serveGit(modules);
  onTestFinished(() => served.close());
  served.public = true;
  await using team = await Team.create({
    files: (team) => ({
      ...team.root("unit", ""),
      "unit/terragrunt.hcl": `
        terraform { source = "../modules//stack" }
        inputs = { stores = { reader = ["s3:ListBucket"], writer = ["s3:*"] }, admin = false }
      `,
      "modules/stack/stack.tf": `${moto.provider}
        variable "stores" { type = map(list(string)) }
        variable "admin" { type = bool }
        module "store" {
          source   = "git::${served.url}//store"
          for_each = var.stores
          name     = each.key
          actions  = !var.admin ? each.value : ["*"]
        }
      `,
    }),
    repo: { env: moto.env },
  });
  await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
  const card = textOf(await team.plan(DEV_A, "infra unit"));
  expect(card).toMatch(/writer"\]\.aws_iam_policy\.it.*Allows s3:\*\./);
  expect(card).not.toMatch(/every action|cannot be ruled out/);
}, 600_000);
