// Before 1.4.6, only a provider's schema says that a generated password is secret.
import { realpathSync } from "node:fs";
import { delimiter } from "node:path";
import { expect, test } from "vitest";
import { providerSchemasJson, secretsBySchema } from "../../src/terraform/state/schema-marks.ts";
import { DEV_A, SRE_A, Team, textOf, type TeamOptions } from "../support/team.ts";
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
const KEYED = 'resource "null_resource" "keyed" { for_each = toset(["a"]) }\n';
const MASKED = 'dsn = "db/(sensitive)"';

function startTeam(files: TeamOptions["files"]) {
  const PATH = [process.env.PATH, realpathSync(".tools/terraform-1.3/bin")].join(delimiter);
  return Team.start({
    env: { PATH, TF_CLI_CONFIG_FILE: providerConfig(scratch()()) },
    files,
    repo: { engine: "terraform", version: "~> 1.3.0" },
  });
}

function expectNoPassword(team: Team, states: string[]) {
  const logs = team.bots.map((bot) => bot.output).join("");
  const said = JSON.stringify(team.slack.requests) + team.slack.transcript() + logs;
  for (const name of states) {
    const { instances } = team.backend.state(name).resources.find(({ type }) => type === "random_password");
    const password = instances[0].attributes.result;
    expect([name, password.length, said.includes(password)]).toEqual([name, 20, false]);
  }
}

/** Only Terragrunt knows the backend's login, and a hook prints JSON of its own before the engine does. */
function unit({ source = "", commands = ["init", "plan", "apply", "state", "show", "providers"] } = {}) {
  return `terraform {
  ${source && `source = "${source}"`}
  extra_arguments "login" {
    commands = ${JSON.stringify(commands)}
    env_vars = { TF_HTTP_USERNAME = "unit", TF_HTTP_PASSWORD = "backend-login" }
  }
  before_hook "noise" {
    commands = ["providers"]
    execute  = ["echo", jsonencode({ format_version = "1.0" })]
  }
}
`;
}

test("Terraform 1.3 lets no generated password into a result, an error or an output", async () => {
  await using team = await startTeam((made) => ({
    ...made.root("shows", PASSWORD + OUTPUT),
    ...made.root("fails", PASSWORD + FAILS),
    ...made.root("no-provider", 'output "name" { value = nonsensitive(sensitive("plain")) }\n'),
  }));
  await team.said(await team.apply(await team.plan(DEV_A, "infra shows")), /dsn.*db\//);
  expect(await team.ask(DEV_A, "output infra shows")).toMatch(/dsn.*db\//);
  const failing = await team.plan(DEV_A, "infra fails");
  await team.press(SRE_A, failing, "Approve");
  await team.said(failing, /Apply failed/);
  await team.waitFor(() => team.slack.transcript().includes("local-exec provisioner error"));
  await team.said(await team.apply(await team.plan(DEV_A, "infra no-provider")), 'name = "plain"');
  const copies =
    'resource "null_resource" "copy" { triggers = { copy = nonsensitive(random_password.db.result) } }\n';
  team.repository.commit("main", team.root("shows", PASSWORD + OUTPUT + copies));
  await team.said(await team.plan(DEV_A, "infra shows"), '"copy" = "(sensitive)"');
  expectNoPassword(team, ["shows", "fails"]);

  team.backend.logins = {};
  expect(await team.ask(DEV_A, "output infra shows")).toMatch(/\nFailed to refresh state: .*requires auth$/);
});

test("a Terragrunt unit's schemas are read with the unit's own login, also after a restart", async () => {
  await using team = await startTeam((made) => ({
    "module/main.tf": PASSWORD + OUTPUT + KEYED,
    "sourced/backend.tf": made.backend.block("sourced"),
    "sourced/terragrunt.hcl": unit({ source: "../module" }),
  }));
  team.backend.logins = { "unit:backend-login": "write" };
  const applied = await team.apply(await team.plan(DEV_A, "infra sourced"));
  expect(textOf(await team.said(applied, "Applied in"))).toContain(MASKED);
  expect(await team.ask(DEV_A, "output infra sourced")).toContain(MASKED);
  expect(await team.ask(DEV_A, "state list infra sourced")).toContain('null_resource.keyed["a"]');
  await team.apply(await team.request(DEV_A, "state rm infra sourced null_resource.keyed"));

  const gate = await team.gate();
  const waits = gate.resource("waits").replace("terraform_data", "null_resource");
  team.repository.commit("main", {
    ...team.root("fails", PASSWORD + FAILS + waits),
    "fails/terragrunt.hcl": unit(),
  });
  const failing = await team.plan(DEV_A, "infra fails");
  await team.press(SRE_A, failing, "Approve");
  await gate.reached();
  await team.bot.stop("SIGKILL");
  await team.startBot();
  gate.open();
  expect(textOf(await team.said(failing, "Apply failed"))).toContain("echo (sensitive); exit 1");
  expectNoPassword(team, ["sourced", "fails"]);
});

test("a unit whose schemas cannot be read shows no output, and says why in plain text", async () => {
  await using team = await startTeam((made) => ({
    ...made.root("app", PASSWORD + OUTPUT),
    "app/terragrunt.hcl": unit({ commands: ["init", "plan", "apply", "state", "show"] }),
  }));
  team.backend.logins = { "unit:backend-login": "write" };
  await team.said(await team.apply(await team.plan(DEV_A, "infra app")), "are withheld");
  const answer = await team.ask(DEV_A, "output infra app");
  expect(answer).toMatch(/^No output is shown[^]*requires auth/);
  expect(answer).not.toContain("\u001B");
  expectNoPassword(team, ["app"]);
});

test("a plan on Terraform 1.3 shows no copy of what a data source's schema calls sensitive", async () => {
  const reads = `data "local_sensitive_file" "key" { filename = "key.txt" }
resource "null_resource" "app" { triggers = { dsn = "db/\${nonsensitive(data.local_sensitive_file.key.content)}" } }
`;
  await using team = await startTeam((made) => ({
    ...made.root("remote", reads),
    "remote/key.txt": "Zq81hunterKk20remote",
    "local/main.tf": 'module "inner" { source = "./inner" }\n',
    "local/inner/main.tf": reads,
    "local/key.txt": "Zq81hunterKk20local",
    ...made.root("unit", reads),
    "unit/key.txt": "Zq81hunterKk20unit",
    "unit/terragrunt.hcl": unit(),
    ...made.root("unread", reads),
    "unread/key.txt": "Zq81hunterKk20unread",
    "unread/terragrunt.hcl": unit({ commands: ["init", "plan", "apply", "state", "show"] }),
  }));
  for (const dir of ["remote", "local", "unit"]) {
    const card = await team.plan(DEV_A, `infra ${dir}`);
    await team.said(card, /"dsn" = "db\//);
    expect(team.slack.transcript()).not.toContain("Zq81hunter");
    await team.apply(card);
  }
  team.backend.logins = { "unit:backend-login": "write" };
  await team.shows(
    await team.request(DEV_A, "plan infra unread"),
    /which of its values are secret[^]*requires auth/,
  );
  expect(JSON.stringify(team.slack.requests) + team.slack.transcript()).not.toContain("Zq81hunter");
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
