// Before 1.4.6, only a provider's schema says that a generated password is secret.
import { realpathSync } from "node:fs";
import { delimiter } from "node:path";
import { expect, test } from "vitest";
import { providerSchemasJson, secretsBySchema } from "../../src/terraform/state/schema-marks.ts";
import { DEV_A, SRE_A, Team } from "../support/team.ts";
import { providerConfig } from "../support/providers.ts";
import { scratch } from "../processes/support.ts";

const PASSWORD = `resource "random_password" "db" {
  length  = 20
  special = false
}
`;
const OUTPUT = 'output "dsn" { value = "db/${nonsensitive(random_password.db.result)}" }\n';
const FAILS = `resource "null_resource" "login" {
  provisioner "local-exec" { command = "echo \${nonsensitive(random_password.db.result)}; exit 1" }
}
`;

test("Terraform 1.3 lets no generated password into a result, an error or an output", async () => {
  const PATH = [process.env.PATH, realpathSync(".tools/terraform-1.3/bin")].join(delimiter);
  await using team = await Team.start({
    env: { PATH, TF_CLI_CONFIG_FILE: providerConfig(scratch()()) },
    files: (made) => ({ ...made.root("shows", PASSWORD + OUTPUT), ...made.root("fails", PASSWORD + FAILS) }),
    repo: { version: "~> 1.3.0" },
  });
  await team.said(await team.apply(await team.plan(DEV_A, "infra shows")), /dsn.*db\//);
  expect(await team.ask(DEV_A, "output infra shows")).toMatch(/dsn.*db\//);
  const failing = await team.plan(DEV_A, "infra fails");
  await team.press(SRE_A, failing, "Approve");
  await team.said(failing, /Apply failed/);
  await team.waitFor(() => team.slack.transcript().includes("local-exec provisioner error"));

  const said = JSON.stringify(team.slack.requests) + team.slack.transcript() + team.bot.output;
  const passwords = ["shows", "fails"].map(
    (name) =>
      team.backend.state(name).resources.find(({ type }) => type === "random_password").instances[0]
        .attributes.result,
  );
  expect(passwords.map((password) => [password.length, said.includes(password)])).toEqual([
    [20, false],
    [20, false],
  ]);
});

test("a schema's marks are followed into blocks, nested attributes, data sources and modules", () => {
  const attributes = { key: { sensitive: true }, name: {} };
  const block = {
    attributes: { users: { nested_type: { nesting_mode: "map", attributes } } },
    block_types: {
      login: { nesting_mode: "set", block: { attributes } },
      tls: { nesting_mode: "single", block: { attributes } },
    },
  };
  const schemas = providerSchemasJson.parse({
    format_version: "1.0",
    provider_schemas: {
      p: { resource_schemas: { t: { block } }, data_source_schemas: { t: { block: { attributes } } } },
    },
  });
  const item = (key) => ({ key, name: "plain" });
  const values = {
    ...item("no attribute"),
    users: { a: item("in a map") },
    login: [item("in a set")],
    tls: item("single"),
  };
  const state = {
    resources: [{ mode: "data", type: "t", values: item("of data") }],
    child_modules: [{ resources: [{ mode: "managed", type: "t", values }] }],
  };
  expect(secretsBySchema(state, schemas)).toEqual(["of data", "in a map", "in a set", "single"]);
});
