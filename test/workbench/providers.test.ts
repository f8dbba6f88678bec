import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isAllowed } from "../../src/terraform/providers/provider-needs.ts";
import { zippedMirror } from "../support/providers.ts";
import { filesBelow, repository } from "./fixtures.ts";
import { worker } from "./worker.ts";

const RANDOM = 'resource "random_id" "x" { byte_length = 1 }\n';

test("a lock file from another platform works, and a download is stored once and read-only", async () => {
  const remote = repository({ "a/main.tf": RANDOM, "b/main.tf": RANDOM });
  const { config, lockFile, zipHash } = zippedMirror(remote.dir, "random");
  const otherPlatform = `h1:${Buffer.alloc(32).toString("base64")}`;
  remote.commit("main", { "a/.terraform.lock.hcl": lockFile([otherPlatform, zipHash]) });
  remote.commit("wrong", { "a/.terraform.lock.hcl": lockFile([otherPlatform]) });
  const bench = await worker(remote, { env: { TF_CLI_CONFIG_FILE: config } });

  expect(await bench.plan({ dir: "a" })).toMatchObject({ lockFile: "changed", counts: { add: 1 } });
  const folder = await bench.open({ dir: "b" });
  expect((await folder.init()).lockFile).toBe("missing");
  const copies = filesBelow(bench.dataDir).filter((path) => path.includes("terraform-provider-"));
  expect(copies).toEqual([expect.stringContaining("/providers/packages/")]);
  expect((await folder.run("touch", copies)).stderr).toContain("Read-only file system");
  remote.commit("main", {
    "b/.terraform.lock.hcl": readFileSync(join(folder.rootDir, ".terraform.lock.hcl")),
  });
  await folder.release();

  expect((await bench.plan({ dir: "b" })).lockFile).toBe("unchanged");
  await expect(bench.plan({ dir: "a", branch: "wrong" })).rejects.toThrow(
    /doesn't\s+match\s+any\s+of\s+the\s+checksums/,
  );
});

test("a provider that is not allowed is not even fetched, also when a module asks for it", async () => {
  const remote = repository({
    "app/main.tf": 'module "m" { source = "../modules/m" }',
    "modules/m/main.tf": 'resource "null_resource" "x" {}',
  });
  const strict = { repo: { allowed_providers: ["hashicorp/random"] } };
  const bench = await worker(remote, strict);
  await expect(bench.plan()).rejects.toThrow("registry.terraform.io/hashicorp/null, which allowed_providers");
  expect(bench.started).toEqual(["init"]);

  const { dataDir } = bench;
  await (await worker(remote, { dataDir })).plan();
  await expect((await worker(remote, { ...strict, dataDir })).plan()).rejects.toThrow("allowed_providers");
});

test.each([
  ["registry.terraform.io/hashicorp/aws", "hashicorp/*", true],
  ["registry.opentofu.org/hashicorp/aws", "registry.terraform.io/hashicorp/aws", true],
  ["registry.terraform.io/datadog/datadog", "DataDog/datadog", true],
  ["example.com/hashicorp/aws", "hashicorp/*", false],
  ["example.com/acme/thing", "example.com/**", true],
  ["registry.terraform.io/hashicorp/external", "hashicorp/aws", false],
])("%s under %s: %s", (address, glob, allowed) => {
  expect(isAllowed(address, [glob])).toBe(allowed);
});

test("a warm folder gets the provider that only the state needs", async () => {
  const remote = repository({ "app/main.tf": 'resource "terraform_data" "x" {}' });
  remote.commit("feature", { "app/random.tf": RANDOM });
  const bench = await worker(remote);
  await bench.plan();
  await bench.planAndApply({ branch: "feature" });
  const rollBack = await bench.plan();
  expect(rollBack.counts).toEqual({ add: 0, change: 0, destroy: 1 });
  expect((await bench.apply(rollBack.bundle)).resources).toMatchObject([
    { action: "destroy", status: "done" },
  ]);
});

test("OpenTofu keeps the versions of Terraform's lock file, at the top of a repository", async () => {
  const lockFile = (version: string) => ({
    ".terraform.lock.hcl": `provider "registry.terraform.io/hashicorp/random" {\n  version = "${version}"\n}\n`,
  });
  const remote = repository({ "main.tf": RANDOM, ...lockFile("1.0.0") });
  const bench = await worker(remote, { repo: { engine: "opentofu" } });
  await expect(bench.plan({ dir: "." })).rejects.toThrow("1.0.0");
  remote.commit("main", lockFile("3.9.0"));
  expect((await bench.planAndApply({ dir: "." })).exit).toBe("succeeded");
});
