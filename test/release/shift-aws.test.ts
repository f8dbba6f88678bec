import { expect, test } from "vitest";
import { startMoto } from "../support/moto.ts";
import { providerConfig } from "../support/providers.ts";
import { DEV_A, Team, textOf } from "../support/team.ts";

const code = (...names) => `locals {
  names = ${JSON.stringify(names)}
}

resource "aws_ssm_parameter" "secret" {
  count = length(local.names)
  name  = "/app/\${lower(local.names[count.index])}"
  type  = "SecureString"
  value = "placeholder"

  lifecycle {
    ignore_changes = [value]
  }
}

resource "aws_ssm_parameter" "pointer" {
  count          = length(local.names)
  name           = "\${aws_ssm_parameter.secret[count.index].name}-arn"
  type           = "String"
  insecure_value = aws_ssm_parameter.secret[count.index].arn
}
`;

test("with the fix, a secret that was set by hand outlives the removal of its neighbour", async () => {
  const moto = await startMoto();
  await using _ = { [Symbol.asyncDispose]: () => moto.stop() };
  await using team = await Team.create({
    files: (team) => ({ ...team.root("app", code("LEGACY", "DB", "API")), "app/aws.tf": moto.provider }),
    repo: { env: moto.env, push_fixes: true },
  });
  await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
  await team.apply(await team.plan(DEV_A, "infra app"));
  await moto.ssm("PutParameter", {
    Name: "/app/db",
    Type: "SecureString",
    Value: "set-by-hand",
    Overwrite: true,
  });

  team.repository.commit("drop", { "app/main.tf": code("DB", "API") });
  const card = await team.plan(DEV_A, "infra@drop app");
  expect(textOf(card)).toContain("6 to destroy");
  await team.shows(card, /Verified by a second plan.*: 2 to destroy/);
  await team.said(card, "The whole fix");
  const fixed = await team.cardAfter(() => team.press(DEV_A, card, "Commit fix"));
  await team.shows(fixed, "0 to add, 0 to change, 2 to destroy");
  await team.apply(fixed);

  const { Parameter } = await moto.ssm("GetParameter", { Name: "/app/db", WithDecryption: true });
  expect(Parameter.Value).toBe("set-by-hand");
  expect(team.slack.transcript()).not.toContain("set-by-hand");
}, 600_000);
