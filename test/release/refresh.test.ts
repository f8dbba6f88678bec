import { expect, test } from "vitest";
import { startMoto } from "../support/moto.ts";
import { providerConfig } from "../support/providers.ts";
import { DEV_A, DEV_B, labelsOf, resource, SRE_A, Team, textOf } from "../support/team.ts";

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
