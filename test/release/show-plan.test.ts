import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { installedProviders, providerConfig } from "../support/providers.ts";
import { httpBackend, repository } from "../workbench/fixtures.ts";
import { recordsIn, shownBothWays } from "../workbench/shown.ts";
import { worker } from "../workbench/worker.ts";

const RANDOM = 'resource "random_password" "x" { length = 8 }\n';

const BEFORE = `
resource "null_resource" "gone" {}
resource "random_pet" "gone" {}
resource "random_uuid" "forgotten" {}
resource "random_password" "kept" { length = 8 }
data "local_sensitive_file" "gone" { filename = "main.tf" }`;

const after = (uri: string) => `
terraform {
  required_providers {
    local = { source = "hashicorp/local" }
  }
}
provider "random" { alias = "other" }
provider "restapi" {
  uri      = "${uri}"
  password = random_password.kept.result
}
variable "secret" {
  default   = "hunter2hunter2"
  sensitive = true
}
resource "random_password" "kept" { length = 8 }
ephemeral "random_password" "once" { length = 8 }
data "local_file" "code" { filename = "main.tf" }
import {
  to = random_integer.found
  id = "3,1,5"
}
resource "random_integer" "found" {
  provider = random.other
  min      = 1
  max      = 5
}
removed {
  from = random_uuid.forgotten
  lifecycle { destroy = false }
}
resource "restapi_object" "six" {
  path = "/things"
  data = jsonencode({ id = var.secret })
}
module "part" {
  source    = "../part"
  count     = 2
  providers = { random = random.other }
}
output "exists" { value = provider::local::direxists(".") }`;

const PART = `
terraform {
  required_providers {
    random = { source = "hashicorp/random" }
  }
}
resource "random_bytes" "key" { length = 4 }
resource "local_sensitive_file" "key" {
  filename = "key"
  content  = random_bytes.key.hex
}`;

test.each([
  ["terraform", "bubblewrap"],
  ["opentofu", "none"],
])("%s with isolation %s shows the same bytes from recorded schemas", async (engine, isolation) => {
  const remote = repository({ "app/main.tf": BEFORE, "part/main.tf": PART });
  // Too long for a socket.
  const dataDir = mkdtempSync(join(remote.dir, "data".repeat(30)));
  const env = { AWS_SECRET_ACCESS_KEY: "not-for-the-recording" };
  const bench = await worker(remote, {
    repo: { engine },
    dataDir,
    env,
    ...(isolation === "none" && { isolation }),
  });
  const first = await shownBothWays(bench, 3);
  expect(first.shows).toEqual([["local", "null", "random"]]);
  await bench.apply(first.bundle);

  remote.commit("main", { "app/main.tf": after((await httpBackend()).address("api")) });
  const { shows, json } = await shownBothWays(bench, 4);
  expect(shows).toEqual([["local", "null", "random", "restapi"]]);
  const changes = Object.fromEntries(json.resource_changes.map(({ address, change }) => [address, change]));
  expect(changes).toMatchObject({
    "null_resource.gone": { actions: ["delete"] },
    "random_uuid.forgotten": { actions: ["forget"] },
    "random_integer.found": { importing: { id: "3,1,5" } },
    "restapi_object.six": { after_sensitive: { data: true } },
    "module.part[1].random_bytes.key": { after_sensitive: { hex: true } },
  });

  const asked = bench.commands.filter(({ env }) => env.TF_PLUGIN_MAGIC_COOKIE);
  expect(asked).toHaveLength(4);
  expect(JSON.stringify(asked)).not.toContain("not-for-the-recording");
  const others = bench.commands.filter(({ args }) => ["plan", "apply"].includes(args[0]));
  expect(others.map(({ env }) => env.TF_REATTACH_PROVIDERS)).toEqual([undefined, undefined, undefined]);
});

test("an encrypted plan is shown from the whole schema", async () => {
  const encryption = `terraform {
    encryption {
      key_provider "pbkdf2" "key" {
        passphrase = "long-enough-for-a-passphrase"
        iterations = 200000
      }
      method "aes_gcm" "it" { keys = key_provider.pbkdf2.key }
      plan { method = method.aes_gcm.it }
    }
  }\n`;
  const bench = await worker(repository({ "app/main.tf": encryption + RANDOM }), {
    repo: { engine: "opentofu" },
  });
  expect((await shownBothWays(bench, 1)).shows).toEqual([["random"]]);
});

test("in any doubt the usual show runs, and no branch changes what others are served", async () => {
  const remote = repository({ "app/main.tf": RANDOM });
  const bench = await worker(remote);
  const { dataDir } = bench;
  const dir = join(dataDir, "schemas");
  expect((await shownBothWays(bench, 1)).shows).toEqual([["random"]]);
  const [record] = recordsIn(dir);
  const recorded = readFileSync(record);

  // The search for types misses this one, so the engine fails.
  remote.commit("escaped", { "app/more.tf.json": '{"resource": {"random_p\\u0065t": {"x": {}}}}' });
  expect((await shownBothWays(bench, 1, { branch: "escaped" })).shows).toEqual([["random"], []]);

  const folder = await bench.open();
  await folder.plan({ targets: [], replace: [], destroy: false });
  expect((await folder.run("ls", [record])).stderr).toContain("No such file");
  const copy = 'for p in .terraform/providers/*/*/*/*/*; do cp -rL "$p" own; rm "$p"; mv own "$p"; done';
  await folder.run("sh", ["-c", copy]);
  await folder.saved.showJson();
  expect(bench.commands.at(-1)?.args[0]).toBe("show");
  expect(bench.commands.at(-1)?.env).not.toHaveProperty("TF_REATTACH_PROVIDERS");
  await folder.release();
  expect(readFileSync(record).equals(recorded)).toBe(true);

  const relocked = await bench.open();
  await relocked.plan({ targets: [], replace: [], destroy: false });
  await relocked.run("sh", ["-c", "echo '# edited' >>.terraform.lock.hcl"]);
  await relocked.saved.showJson();
  expect(bench.commands.at(-1)?.args[0]).toBe("show");
  expect(bench.commands.at(-1)?.env).not.toHaveProperty("TF_REATTACH_PROVIDERS");
  await relocked.release();

  const beta = await worker(remote, { dataDir, env: { ARM_FIVEPOINTZERO_BETA: "true" } });
  expect((await shownBothWays(beta, 1)).shows).toEqual([[]]);

  const config = providerConfig(mkdtempSync(join(remote.dir, "config-")));
  const build = join(installedProviders(), "registry.terraform.io/hashicorp/random");
  const [platform] = readdirSync(build, { recursive: true }).filter((path) => path.split("/").length === 2);
  const overrides = `provider_installation {\n  dev_overrides {\n    "hashicorp/random" = "${join(build, platform)}"\n  }`;
  writeFileSync(config, readFileSync(config, "utf8").replace("provider_installation {", overrides));
  const developer = await worker(remote, { dataDir });
  const own = await developer.open();
  await own.init();
  own.stepSite.sandbox.allow("readable", config);
  own.stepSite.sandbox.setVariables({ TF_CLI_CONFIG_FILE: config });
  await own.plan({ targets: [], replace: [], destroy: false });
  await own.saved.showJson();
  await own.release();
  expect(developer.commands.filter(({ env }) => env.TF_REATTACH_PROVIDERS)).toEqual([]);

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 365 * 24 * 3600_000 });
  onTestFinished(() => void vi.useRealTimers());
  await developer.workbench.collect();
  expect(readdirSync(dir)).toEqual([]);
});

test("a Terragrunt unit's hooks meet no stand-in", async () => {
  const hook = `terraform {
    before_hook "look" {
      commands = ["plan", "show"]
      execute  = ["sh", "-c", "test -z \\"$TF_REATTACH_PROVIDERS\\""]
    }
  }`;
  const bench = await worker(repository({ "app/main.tf": RANDOM, "app/terragrunt.hcl": hook }));
  expect((await shownBothWays(bench, 1)).shows).toEqual([["random"]]);
});
