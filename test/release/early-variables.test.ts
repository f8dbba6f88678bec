import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { httpBackend, privateModule, repository } from "../workbench/fixtures.ts";
import { WHOLE, worker } from "../workbench/worker.ts";

const KEY = "a-made-up-passphrase-1234";
const ENCRYPTION = `key_provider "pbkdf2" "k" { passphrase = var.key }
method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
state { method = method.aes_gcm.m }
plan { method = method.aes_gcm.m }
`;
const PLAIN = 'variable "key" {}\nresource "terraform_data" "a" {}\noutput "said" { value = "hello" }\n';
const ENCRYPTED = `${PLAIN}terraform {\n encryption {\n${ENCRYPTION}}\n}\n`;
const extra = (commands: string[], body: string) =>
  `terraform {\n extra_arguments "x" {\n commands = ${JSON.stringify(commands)}\n${body}\n}\n}\n`;
const flavours = (dir: string) =>
  Object.fromEntries(
    ["small", "large"].map((name) => [`${dir}/${name}/main.tf`, `resource "terraform_data" "${name}" {}`]),
  );

test.each([
  ["a var file", { "main.tf": ENCRYPTED }, { var_files: "key.tfvars" }],
  ["TF_ENCRYPTION", { "main.tf": PLAIN }, { var_files: "key.tfvars", env: { TF_ENCRYPTION: ENCRYPTION } }],
  [
    "Terragrunt's inputs",
    { "main.tf": ENCRYPTED, "terragrunt.hcl": 'inputs = { key = get_env("STATE_KEY") }' },
    { env: { STATE_KEY: KEY } },
  ],
  [
    "a var file, under Terragrunt",
    { "main.tf": ENCRYPTED, "terragrunt.hcl": "" },
    { var_files: "key.tfvars" },
  ],
  [
    "Terragrunt's extra_arguments",
    {
      "main.tf": PLAIN,
      "terragrunt.hcl": extra(
        ["init", "plan"],
        `optional_var_files = ["\${get_terragrunt_dir()}/key.tfvars", "absent.tfvars"]
         env_vars = { TF_ENCRYPTION = <<-E\n${ENCRYPTION}E\n}`,
      ),
    },
    {},
  ],
])("OpenTofu's encryption gets its key from %s, in every command", async (_name, files, rules) => {
  const backend = await httpBackend();
  const own = {
    ...files,
    "key.tfvars": `key = "${KEY}"\nundeclared = 1\n`,
    "backend.tf": backend.block("app"),
  };
  const remote = repository(Object.fromEntries(Object.entries(own).map(([name, it]) => [`app/${name}`, it])));
  const settings = { repo: { engine: "opentofu", ...rules } };
  const bench = await worker(remote, settings);
  const folder = await bench.open();
  await folder.plan(WHOLE);
  expect(JSON.parse(readFileSync(await folder.saved.showJson(), "utf8")).resource_changes).toHaveLength(1);
  const bundle = await folder.saved.bundle();
  await folder.release();
  const applied = await (await worker(remote, settings)).apply(bundle);
  expect(applied).toMatchObject({ errors: "", outputs: { said: "hello" } });
  expect(backend.state("app")).toHaveProperty("encrypted_data");

  const later = await bench.open();
  expect(await later.state.outputs()).toEqual({ said: "hello" });
  await later.state.forceUnlock(backend.holdLock("app").ID);
  expect(backend.locks.size).toBe(0);
  await later.release();
});

test.each([
  ["opentofu", "", {}],
  ["opentofu", "", { "app/terragrunt.hcl": "" }],
  ["terraform", "const = true", {}],
])("%s takes a module's source from a var file (%s %j)", async (engine, constant, more) => {
  const remote = repository({
    "app/main.tf": `variable "flavour" {\n type = string\n default = "small"\n ${constant}\n}
      module "m" { source = "./modules/\${var.flavour}" }`,
    "app/prod.tfvars": 'flavour = "large"',
    ...flavours("app/modules"),
    ...more,
  });
  const bench = await worker(remote, { repo: { engine, var_files: "prod.tfvars" } });
  const { text, bundle } = await bench.plan();
  expect(text).toContain("module.m.terraform_data.large");
  expect((await bench.apply(bundle)).errors).toBe("");
  const lint = await bench.open({ phase: "lint" });
  await lint.init();
  expect(JSON.parse((await lint.run("engine", ["validate", "-json"])).stdout)).toMatchObject({
    diagnostics: [],
  });
  await lint.release();
  expect(await bench.plan()).toMatchObject({ changed: false });
});

test("a remote module's own sources may come from variables", async () => {
  const { server, gitEnv } = await privateModule({
    "main.tf": 'variable "flavour" {}\nmodule "inner" { source = "./${var.flavour}" }',
    ...flavours("."),
  });
  const remote = repository({
    "app/main.tf": `variable "flavour" {}
      module "m" {\n source = "git::${server.url}?ref=v1.0.0"\n flavour = var.flavour\n}`,
    "app/prod.tfvars": 'flavour = "small"',
  });
  const bench = await worker(remote, { repo: { engine: "opentofu", var_files: "prod.tfvars" } });
  expect((await bench.plan({ gitEnv })).text).toContain("terraform_data.small");
  remote.commit("main", { "app/prod.tfvars": 'flavour = "large"' });
  const { text, bundle } = await bench.plan({ gitEnv });
  expect(text).toContain("terraform_data.large");
  expect((await bench.apply(bundle)).errors).toBe("");
});

test("outputs are read where a local module's source is a variable and the state has data", async () => {
  const remote = repository({
    "app/main.tf": `${PLAIN}module "m" { source = "./\${var.key}" }
      data "terraform_remote_state" "x" {\n backend = "local"\n config = { path = "other.json" }\n}`,
    "app/other.json": '{"version":4,"serial":1,"lineage":"a","outputs":{},"resources":[]}',
    "app/prod.tfvars": 'key = "large"',
    ...flavours("app"),
  });
  const bench = await worker(remote, { repo: { engine: "opentofu", var_files: "prod.tfvars" } });
  await bench.planAndApply();
  const later = await bench.open();
  expect(await later.state.outputs()).toEqual({ said: "hello" });
  await later.release();
});

test("the credentials that a unit gives only its plan do not reach its apply", async () => {
  const remote = repository({
    "app/main.tf": `variable "token" {\n ephemeral = true\n default = ""\n}
      resource "terraform_data" "a" {\n provisioner "local-exec" { command = "! printenv AWS_PROFILE" }\n}`,
    "app/terragrunt.hcl": extra(["plan"], 'env_vars = { AWS_PROFILE = "read-only" }'),
  });
  expect((await (await worker(remote)).planAndApply()).errors).toBe("");
});

test("an ephemeral variable from Terragrunt's var file reaches the apply", async () => {
  const remote = repository({
    "app/main.tf": 'variable "token" { ephemeral = true }\nresource "terraform_data" "a" {}',
    "app/token.tfvars": 'token = "x"',
    "app/terragrunt.hcl": extra(["plan", "apply"], 'required_var_files = ["token.tfvars"]'),
  });
  expect((await (await worker(remote)).planAndApply()).errors).toBe("");
});

test("a backend made from Terragrunt's arguments is found by every command", async () => {
  const backend = await httpBackend();
  const remote = repository({
    "app/main.tf": `${PLAIN}terraform {\n backend "http" { address = var.key }\n}\n`,
    "app/terragrunt.hcl": extra(
      ["init", "plan", "apply", "output"],
      `arguments = ["-var=key=${backend.address("app")}"]`,
    ),
  });
  const bench = await worker(remote, { repo: { engine: "opentofu" } });
  expect(await bench.planAndApply()).toMatchObject({ errors: "", outputs: { said: "hello" } });
  const later = await bench.open();
  expect(await later.state.outputs()).toEqual({ said: "hello" });
  await later.release();
});
