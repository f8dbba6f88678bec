import { expect, test } from "vitest";
import { httpBackend, repository } from "../workbench/fixtures.ts";
import { worker } from "../workbench/worker.ts";

const PASSWORD = `resource "random_password" "db" {
  length  = 20
  special = false
}
output "copy" { value = nonsensitive(random_password.db.result) }
`;
const then = (command: string) => `${PASSWORD}resource "terraform_data" "last" {
  depends_on = [random_password.db]
  provisioner "local-exec" { command = "${command}" }
}`;

async function setUp(files: Record<string, string>, settings = {}) {
  const backend = await httpBackend();
  const remote = repository({ "app/backend.tf": backend.block("app"), ...files });
  return { backend, bench: await worker(remote, settings) };
}

test.each(["terraform", "opentofu"])("%s, interrupted under Terragrunt, ends in order", async (engine) => {
  const files = { "app/main.tf": then("until false; do sleep 0.05; done"), "app/terragrunt.hcl": "" };
  const { bench, backend } = await setUp(files, { repo: { engine } });
  const running = await bench.startApply((await bench.plan()).bundle);
  const outcome = await running.follow((resources) => resources.length === 2 && void running.interrupt());
  expect(outcome).toMatchObject({ exit: "failed", cutShort: false, withheld: false, counts: { add: 1 } });
  expect(outcome.secrets).toContain(backend.state("app").resources[0].instances[0].attributes.result);
});

test("an engine that is killed under Terragrunt is lost, though Terragrunt ignores it", async () => {
  const { bench } = await setUp({
    "app/main.tf": then("kill -KILL $PPID"),
    "app/terragrunt.hcl": 'errors {\n ignore "all" {\n ignorable_errors = [".*killed.*"]\n }\n}\n',
  });
  expect(await bench.planAndApply()).toMatchObject({ exit: "lost", cutShort: true, withheld: true });
});

test("a unit that excludes `state` and `show` still has its secrets read", async () => {
  const data = `data "local_sensitive_file" "key" { filename = "key.txt" }
    output "key" { value = nonsensitive(data.local_sensitive_file.key.content) }`;
  const { bench } = await setUp(
    {
      "app/main.tf": PASSWORD + data,
      "app/key.txt": "read-from-a-file",
      "app/terragrunt.hcl": 'exclude {\n if = true\n no_run = true\n actions = ["state", "show"]\n}\n',
    },
    { repo: { engine: "opentofu" } },
  );
  const { outputs, secrets } = await bench.planAndApply();
  expect(secrets).toContain(outputs.copy);
  const folder = await bench.open();
  expect(await folder.state.outputs()).toEqual(outputs);
  expect(bench.redactor.secrets).toEqual(expect.arrayContaining([outputs.copy, "read-from-a-file"]));
  await folder.release();
});

test("an encrypted state names its secrets, but not once it could only be rescued", async () => {
  const encryption = `variable "key" {}
  terraform {
    encryption {
      key_provider "pbkdf2" "it" { passphrase = var.key }
      method "aes_gcm" "it" { keys = key_provider.pbkdf2.it }
      state { method = method.aes_gcm.it }
      plan { method = method.aes_gcm.it }
    }
  }`;
  const { bench, backend } = await setUp(
    { "app/main.tf": PASSWORD, "app/encryption.tf": encryption },
    { repo: { engine: "opentofu", plan_args: ["-var=key=a-passphrase-of-some-length"] } },
  );
  backend.refuseWrites = true;
  expect(await bench.planAndApply()).toMatchObject({
    exit: "failed",
    withheld: true,
    errors: expect.stringContaining("Failed to persist state"),
  });
  backend.refuseWrites = false;
  const { outputs, secrets } = await bench.planAndApply();
  expect(secrets).toContain(outputs.copy);
});
