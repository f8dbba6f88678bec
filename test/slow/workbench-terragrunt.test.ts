import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesHolding, httpBackend, privateModule, repository } from "../workbench/fixtures.ts";
import { WHOLE, worker } from "../workbench/worker.ts";

const NETWORK =
  'resource "terraform_data" "vpc" { input = "vpc-real" }\noutput "id" { value = terraform_data.vpc.output }\n';
const APP = 'variable "vpc" {}\noutput "vpc" { value = var.vpc }\n';
const INCLUDE = 'include "root" { path = find_in_parent_folders("root.hcl") }\n';
const app = (mocks: string, output = "id") => `${INCLUDE}
terraform { source = "../../modules//app" }
dependency "network" {
  config_path                             = "../network"
  mock_outputs_allowed_terraform_commands = ["plan", "validate"]
  ${mocks}
}
inputs = { vpc = dependency.network.outputs.${output} }`;
const remoteState = (type: string, config: string) => `remote_state {
  backend  = "${type}"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { ${config} }
}`;
const live = (root: string) => ({
  "live/root.hcl": root,
  "live/network/terragrunt.hcl": `${INCLUDE}terraform { source = "../../modules//network" }`,
  "live/app/terragrunt.hcl": app('mock_outputs = { id = "vpc-mock" }'),
  "modules/network/main.tf": NETWORK,
  "modules/app/main.tf": APP,
});
const [network, dir] = [{ dir: "live/network" }, "live/app"];

test("a plan on mock outputs is provisional, also when Terragrunt merges them in silently", async () => {
  const backend = await httpBackend();
  const remote = repository(
    live(remoteState("http", `address = "${backend.address("")}\${path_relative_to_include()}"`)),
  );
  const bench = await worker(remote, { repo: { env: { TG_LOG_LEVEL: "error" } } });
  expect(await bench.plan({ dir })).toMatchObject({
    usesMockOutputs: true,
    state: { label: backend.address("app") },
    text: expect.stringContaining("vpc-mock"),
  });
  await bench.planAndApply(network);
  expect(backend.state("network").terraform_version).toMatch(/^1\.15/);
  const real = await bench.plan({ dir });
  expect(real).toMatchObject({ usesMockOutputs: false, ran: ["plan"] });
  expect((await bench.apply(real.bundle, { dir })).outputs).toEqual({ vpc: "vpc-real" });

  const merging = (mocks: string, output: string) => ({
    "live/app/terragrunt.hcl": app(
      `mock_outputs = { ${mocks} }\nmock_outputs_merge_strategy_with_state = "shallow"`,
      output,
    ),
  });
  remote.commit("main", merging('subnet = "subnet-mock"', "subnet"));
  expect(await bench.plan({ dir })).toMatchObject({
    usesMockOutputs: true,
    text: expect.stringContaining("subnet-mock"),
  });
  remote.commit("main", merging('id = "vpc-mock"', "id"));
  expect(await bench.plan({ dir })).toMatchObject({ usesMockOutputs: false, changed: false });
});

test.each([
  ["no backend", ""],
  ["a local backend", remoteState("local", 'path = "${get_terragrunt_dir()}/terraform.tfstate"')],
])("the state of a unit with %s outlives its folder, and is read downstream", async (_name, root) => {
  const remote = repository(live(root));
  const first = await worker(remote);
  expect((await first.planAndApply(network)).errors).toBe("");
  rmSync(join(first.dataDir, "work"), { recursive: true });
  const bench = await worker(remote, { dataDir: first.dataDir });
  expect(await bench.plan({ dir })).toMatchObject({
    usesMockOutputs: false,
    state: { local: true, label: "live/app/terraform.tfstate" },
    text: expect.stringContaining("vpc-real"),
  });
  expect(filesHolding(join(bench.dataDir, "work"), '"lineage"')).toEqual([]);
});

test("another worker applies a unit on OpenTofu, with its source as it was planned", async () => {
  const backend = await httpBackend();
  const { library, server, gitEnv } = await privateModule({
    "app/text": "planned",
    "app/main.tf": `terraform {\n backend "http" {}\n}
      resource "random_id" "x" {
        byte_length = 1
        provisioner "local-exec" { command = "grep planned text && test -e made" }
      }`,
  });
  const remote = repository({
    "app/terragrunt.hcl": `terraform {
      source = "git::${server.url}//app?ref=main"
      before_hook "make" {
        commands = ["plan"]
        execute  = ["sh", "-c", "echo making; touch made"]
      }
    }
    remote_state {
      backend = "http"
      config  = { address = "${backend.address("app")}" }
    }`,
  });
  const settings = { repo: { engine: "opentofu" } };
  const planner = await worker(remote, settings);
  const folder = await planner.open({ gitEnv });
  expect((await folder.plan(WHOLE)).text).toMatch(/^OpenTofu used/);
  expect(JSON.parse(readFileSync(await folder.saved.showJson(), "utf8")).resource_changes).toHaveLength(1);
  const bundle = await folder.saved.bundle();
  await folder.release();
  library.commit("main", { "app/text": "later" });
  expect(await (await worker(remote, settings)).apply(bundle, { gitEnv })).toMatchObject({
    exit: "succeeded",
    errors: "",
  });
  expect(backend.addresses("app")).toEqual(["random_id.x"]);
});

test("a unit reads each dependency in that dependency's own Terraform workspace", async () => {
  const dependency = (name: string) => `dependency "${name}" { config_path = "../${name}" }\n`;
  const output = (value: string) => `output "id" { value = "${value}" }\n`;
  const remote = repository({
    "it's/shared/terragrunt.hcl": "",
    "it's/shared/main.tf": output("shared in ${terraform.workspace}"),
    "it's/net/terragrunt.hcl": "",
    "it's/net/main.tf": output("${terraform.workspace}"),
    "it's/app/terragrunt.hcl": `${dependency("net")}${dependency("shared")}
      inputs = { net = dependency.net.outputs.id, shared = dependency.shared.outputs.id }`,
    "it's/app/main.tf": `variable "net" {}\nvariable "shared" {}\n${output("${terraform.workspace}, ${var.net}, ${var.shared}")}`,
  });
  const rule = { workspaces: ["dev", "prod"], terraform_workspace: "{dirname}-{workspace}" };
  const bench = await worker(remote, { repo: { rules: [{ match: ["*/net", "*/app"], ...rule }] } });
  await bench.planAndApply({ dir: "it's/shared" });
  await bench.planAndApply({ dir: "it's/net", workspace: "dev" });
  expect((await bench.planAndApply({ dir: "it's/app", workspace: "dev" })).outputs).toEqual({
    id: "app-dev, net-dev, shared in default",
  });
});
