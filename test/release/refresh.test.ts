import { expect, test } from "vitest";
import { startMoto } from "../support/moto.ts";
import { providerConfig } from "../support/providers.ts";
import { ADMIN, CHANNEL, DEV_A, DEV_B, labelsOf, resource, SRE_A, Team, textOf } from "../support/team.ts";

const parameter = (name: string) => `resource "aws_ssm_parameter" "${name}" {
  name        = "/${name}"
  type        = "String"
  value       = "green"
  description = "From code"
}
`;

test("changes by hand in AWS are taken over and are not undone", async () => {
  const moto = await startMoto();
  await using _ = { [Symbol.asyncDispose]: () => moto.stop() };
  const main = `${moto.provider}\n${["colour", "gone", "quiet"].map(parameter).join("\n")}`;
  await using team = await Team.create({ files: (team) => team.root("aws", main), repo: { env: moto.env } });
  await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
  await team.apply(await team.plan(DEV_A, "infra aws"));
  // The first refresh turns null tags into {}.
  expect(textOf(await team.plan(DEV_A, "infra aws --refresh-only"))).toMatch(/^🔄 Nothing to refresh/);

  const byHand = (Description: string) =>
    moto.ssm("PutParameter", {
      Name: "/colour",
      Type: "String",
      Value: "vermilion",
      Description,
      Overwrite: true,
    });
  await byHand("By hand");
  await moto.ssm("DeleteParameter", { Name: "/gone" });
  const card = await team.plan(DEV_A, "infra aws --refresh-only");
  expect(textOf(card)).toMatch(/refresh aws_ssm_parameter\.colour: description "From code" → "By hand"/);
  expect(textOf(card)).toContain("1 to forget, 1 to refresh");
  expect(textOf(card)).not.toContain("quiet");
  await team.said(card, "aws_ssm_parameter.colour has changed");

  await team.apply(card);
  expect(team.inState("aws")).toEqual(["aws_ssm_parameter.colour", "aws_ssm_parameter.quiet"]);
  expect(team.backend.state("aws").resources[0].instances[0].attributes.description).toBe("By hand");
  expect((await moto.ssm("GetParameter", { Name: "/colour" })).Parameter.Value).toBe("vermilion");
  expect(await team.ask(DEV_A, "history infra --address aws_ssm_parameter.colour")).toContain(
    "refreshed aws_ssm",
  );
  expect(await team.ask(SRE_A, "state show infra aws aws_ssm_parameter.colour")).toMatch(
    /"By hand"[^]*value += \(sens/,
  );
  const report = await team.request(DEV_A, "drift infra");
  await team.shows(report, /after a refresh.*aws_ssm_parameter\.colour, aws_ssm_parameter\.gone/);
  expect(team.slack.transcript()).not.toContain("vermilion");
}, 600_000);

const ENCRYPTION = `terraform {
  encryption {
    key_provider "pbkdf2" "it" { passphrase = "a-passphrase-of-some-length" }
    method "aes_gcm" "it" { keys = key_provider.pbkdf2.it }
    state { method = method.aes_gcm.it }
    plan { method = method.aes_gcm.it }
  }
}
`;

test("an encrypted refresh waits for a freeze and a lock, and other drift needs another approval", async () => {
  const moto = await startMoto();
  await using _ = { [Symbol.asyncDispose]: () => moto.stop() };
  const main = `${moto.provider}\n${ENCRYPTION}${parameter("colour")}`;
  await using team = await Team.create({
    files: (team) => team.root("aws", main),
    repo: { engine: "opentofu", env: moto.env },
  });
  await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
  await team.apply(await team.plan(DEV_A, "infra aws"));
  const byHand = (Value: string) =>
    moto.ssm("PutParameter", { Name: "/colour", Type: "String", Value, Overwrite: true });
  await byHand("vermilion");
  const before = team.backend.texts.get("aws");
  const card = await team.plan(DEV_A, "infra aws --refresh-only");
  expect(textOf(card)).toContain("1 to refresh");

  for (const [block, shown, lift] of [
    ["freeze infra --for 1h Release", "frozen", "unfreeze infra"],
    ["lock infra aws", "ocked by", "unlock infra aws"],
  ]) {
    const approve = structuredClone(card);
    await team.slack.command(ADMIN, CHANNEL, block);
    await team.shows(card, shown);
    expect(await team.refusal(SRE_A, approve, "Approve")).toContain(shown);
    await team.slack.command(ADMIN, CHANNEL, lift);
    await team.shows(card, /^📋 Awaiting approval/);
  }

  // Only the secret differs, so the two cards read alike.
  await byHand("ultramarine");
  team.repository.commit("main", { "aws/main.tf": `${main}# A comment\n` });
  await team.press(SRE_A, card, "Approve");
  await team.said(card, "planned again");
  await team.shows(card, /^📋 Awaiting approval/);
  expect(team.backend.texts.get("aws")).toBe(before);

  await team.apply(card);
  expect(team.backend.texts.get("aws")).not.toBe(before);
  expect(team.backend.texts.get("aws")).toContain("encrypted_data");
  expect(textOf(await team.plan(DEV_A, "infra aws --refresh-only"))).toMatch(/^🔄 Nothing to refresh/);
  expect(team.slack.transcript()).not.toMatch(/vermilion|ultramarine/);
}, 600_000);

test.each([
  ["opentofu", {}],
  ["terraform", { "app/terragrunt.hcl": "" }],
  ["opentofu", { "app/terragrunt.hcl": "" }],
])(
  "%s (%#) takes over a lone move, which holds the root for its branch",
  async (engine, more) => {
    await using team = await Team.start({
      files: (team) => ({ ...team.root("app", resource("old")), ...more }),
      repo: { engine },
    });
    await team.apply(await team.plan(DEV_A, "infra app"));
    expect(textOf(await team.plan(DEV_A, "infra app --refresh-only"))).toMatch(/^🔄 Nothing to refresh/);
    const moved = "moved {\n  from = terraform_data.old\n  to   = terraform_data.new\n}\n";
    team.repository.commit("rename", { "app/main.tf": resource("new") + moved });
    expect(textOf(await team.plan(DEV_A, "infra@rename app --refresh-only --target a.b"))).toContain(
      "Plan failed",
    );
    await team.apply(await team.plan(DEV_A, "infra@rename app --refresh-only"));
    expect(team.inState("app")).toEqual(["terraform_data.new"]);

    team.repository.commit("other", { "app/out.tf": 'output "o" {\n  value = 1\n}\n' });
    const blocked = await team.plan(DEV_B, "infra@other app --refresh-only");
    expect(textOf(blocked)).toMatch(/^⛔ Planned, but blocked[^]*rename/);
    expect(labelsOf(blocked)).not.toContain("Approve");
  },
  300_000,
);
