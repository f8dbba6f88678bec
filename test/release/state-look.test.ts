import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { Redis } from "ioredis";
import { expect, test } from "vitest";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { providerConfig } from "../support/providers.ts";
import { putState } from "../support/states.ts";
import { DEV_A, resource, SRE_A, Team } from "../support/team.ts";

const MAIN = `resource "random_password" "p" {
  length  = 20
  special = false
}
resource "terraform_data" "copy" {
  input = "db://app:\${nonsensitive(random_password.p.result)}@host"
}
resource "terraform_data" "n" {
  count = 11
}
resource "terraform_data" "k" {
  for_each = toset(["b", "a b", "a", "10", "é\\"x"])
}
variable "v" {
  default   = { word = "hush-variable" }
  sensitive = true
}
output "o" {
  value     = "hush-output"
  sensitive = true
}
resource "terraform_data" "map" {
  input = sensitive({ hush = true })
}
resource "terraform_data" "nested" {
  input = {
    json   = jsonencode({ inner = jsonencode([nonsensitive(var.v.word)]) })
    output = "hush-output"
    set    = toset(["open", sensitive("hush-element")])
  }
  triggers_replace = [{ pin = sensitive("hush") }]
}
data "local_sensitive_file" "d" {
  filename = "\${path.module}/key.txt"
}
`;
const ENCRYPTION = `terraform {
  encryption {
    key_provider "pbkdf2" "it" { passphrase = "a-passphrase-of-some-length" }
    method "aes_gcm" "it" { keys = key_provider.pbkdf2.it }
    state { method = method.aes_gcm.it }
    plan { method = method.aes_gcm.it }
  }
}
`;

const bodyOf = (answer: string) => answer.split("\n").slice(1).filter(Boolean);

test.each([
  ["terraform", "terraform", {}],
  ["opentofu", "tofu", { "encryption.tf": ENCRYPTION }],
  ["terraform", "terraform", { "terragrunt.hcl": "" }],
])(
  "%s (%s, %#) lists as the bare tool does, and shows no secret",
  async (engine, program, more) => {
    const own = { "main.tf": MAIN, "key.txt": "only-the-schema-knows", ...more };
    await using team = await Team.create({
      files: (team) => ({
        ...team.root("app"),
        ...Object.fromEntries(Object.entries(own).map(([name, text]) => [`app/${name}`, text])),
      }),
      repo: { engine },
    });
    const env = { TF_CLI_CONFIG_FILE: providerConfig(team.dir), CHECKPOINT_DISABLE: "1" };
    await team.startBot({ env });
    const cwd = join(team.dir, "bare");
    mkdirSync(cwd);
    for (const [name, text] of Object.entries({ ...own, "backend.tf": team.backend.block("app") }))
      writeFileSync(join(cwd, name), text);
    const bare = async (...args: string[]) => (await execa(program, args, { cwd, env })).stdout;
    await bare("init");
    await bare("apply", "-auto-approve");
    const password = /"result": ?"(\w+)"/.exec(await bare("state", "pull"))![1];

    expect(bodyOf(await team.ask(DEV_A, "state list infra app"))).toEqual(
      (await bare("state", "list")).split("\n"),
    );
    await bare("taint", "terraform_data.copy");
    const show = (address: string) => team.ask(SRE_A, `state show infra app ${address}`);
    expect(await show("terraform_data.copy")).toMatch(
      /\(tainted\)[^]*output = "db:\/\/app:\(sensitive\)@host"/,
    );
    expect(await show("random_password.p")).toMatch(/length += 20[^]*result += \(sensitive\)/);
    expect(await show("data.local_sensitive_file.d")).toMatch(/content += \(sensitive\)/);
    expect(await show('terraform_data.k["é\\"x"]')).toContain('resource "terraform_data" "k"');
    expect(await show("terraform_data.map")).toMatch(/output += \(sensitive\)/);
    expect(await show("terraform_data.nested")).toContain("inner = jsonencode(");
    expect(team.slack.transcript()).not.toMatch(new RegExp(`${password}|only-the-schema|hush`));
  },
  300_000,
);

test("large states, deposed objects, and roots that the default branch lacks", async () => {
  await using team = await Team.start({
    files: (team) => ({ ...team.root("big"), ...team.root("old", resource("a")), ...team.root("ws") }),
    repo: { rules: [{ match: "ws", workspaces: ["dev", "prod"] }] },
  });
  await putState(team, "big", "one", ["few", "many"]);
  const state = team.backend.state("big");
  const [few, many] = state.resources;
  few.instances.push({ ...few.instances[0], deposed: "0badcafe" });
  many.instances = Array.from({ length: 10_000 }, (_, index_key) => ({ ...many.instances[0], index_key }));
  await fetch(team.backend.address("big"), { method: "POST", body: JSON.stringify(state) });
  expect(await team.ask(DEV_A, "state list infra big")).toMatch(
    /10001 instances.*limit.*terraform_data\.many \(10000\)/,
  );
  expect(await team.ask(DEV_A, "state list infra big terraform_data.many")).toMatch(
    /^10,?000 instances[^]*Page 1 of/,
  );
  expect(await team.ask(DEV_A, "state list infra big terraform_data.few")).toContain(
    "few (deposed: 0badcafe)",
  );
  expect(await team.ask(SRE_A, "state show infra big terraform_data.few")).toMatch(
    /few:\n[^]*few: \(deposed object 0badcafe\)/,
  );
  expect(await team.ask(SRE_A, "state show infra big terraform_data.fw")).toContain(
    "Did you mean terraform_data.few?",
  );
  expect(await team.ask(DEV_A, "state list infra ws")).toContain("Name one with -w");
  expect(await team.ask(DEV_A, "state list infra big -w prod")).toContain("has no workspace prod");
  expect(await team.ask(DEV_A, "state list infra bog")).toContain("Did you mean big?");

  team.repository.commit("feature", team.root("new", resource("n")));
  await team.apply(await team.plan(DEV_A, "infra@feature new"));
  expect(await team.ask(SRE_A, "state show infra new terraform_data.n")).toMatch(
    /code that feature applied[^]*"n"/,
  );

  await team.apply(await team.plan(DEV_A, "infra old"));
  team.repository.commit("main", { old: null });
  expect(await team.ask(SRE_A, "state show infra old terraform_data.a")).toMatch(/folder is deleted[^]*"a"/);
  await team.apply(await team.plan(DEV_A, "infra old --destroy"));
  expect(await team.ask(DEV_A, "state list infra old")).toContain("has no resources. The root is retired.");

  // Redis cannot add an entry to a key of another type.
  const redis = new Redis((await EmbeddedServer.in(join(team.dir, "bot"))).socket);
  await redis.set("tfchat:audit", "no stream").finally(() => redis.disconnect());
  expect(await team.ask(DEV_A, "state list infra big terraform_data.few")).toContain("Something went wrong");
}, 300_000);
