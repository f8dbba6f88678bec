import { expect, test } from "vitest";
import { planStateEdit } from "../../src/jobs/plan/plan-state-edit.ts";
import { filesHolding, httpBackend, repository } from "../workbench/fixtures.ts";
import { worker } from "../workbench/worker.ts";

const ONE = 'resource "terraform_data" "a" {}\n';
const UNIT = 'terraform_binary = "terraform"\n';

async function applied(files, settings = {}) {
  const backend = await httpBackend();
  const remote = repository({ "app/main.tf": ONE, "app/backend.tf": backend.block("app"), ...files });
  const bench = await worker(remote, settings);
  await bench.planAndApply();
  async function plan(addresses = ["terraform_data.a"]) {
    const folder = await bench.open();
    try {
      const open = { folder, definition: { protected: [] } };
      const { edit } = await planStateEdit(open, { root: {} }, { action: "rm", addresses });
      return { review: edit.review, bundle: await folder.saved.bundle() };
    } finally {
      await folder.release();
    }
  }
  async function push(bundle, meanwhile = async () => {}) {
    const folder = await bench.open({ phase: "apply", bundle });
    const running = await folder.readyApply("id", meanwhile);
    const outcome = await running.follow(() => {});
    await running.dismiss();
    return outcome;
  }
  const write = (state) => fetch(backend.address("app"), { method: "POST", body: JSON.stringify(state) });
  return { ...bench, backend, plan, push, write };
}

test("an edit does not wait for a destroy's lock, and then bring back what that destroyed", async () => {
  const { backend, plan, push, write } = await applied(
    { "app/b.tf": 'resource "terraform_data" "b" {}\n' },
    { repo: { apply_args: ["-lock-timeout=5m"] } },
  );
  const { bundle } = await plan();
  const destroyed = { ...backend.state("app"), serial: 99, resources: [] };
  backend.holdLock("app");
  const destroy = backend
    .waitFor(({ status }) => status === 423)
    .then(() => backend.locks.delete("app") && write(destroyed));
  expect(await push(bundle)).toMatchObject({ exit: "failed", stateLock: { who: "ci@runner" } });
  await destroy;
  expect(backend.state("app")).toEqual(destroyed);
}, 120_000);

test("a unit's prevent_destroy is a finding, and its arguments cannot force the edit", async () => {
  const forcing = `terraform {
    extra_arguments "it" {
      commands = ["state"]
      env_vars = { TF_CLI_ARGS_state_push = "-force" }
    }
  }\n`;
  const { backend, plan, push, write } = await applied({
    "app/terragrunt.hcl": `${UNIT}prevent_destroy = true\n${forcing}`,
  });
  const { review, bundle } = await plan();
  expect.soft(review.findings.map(({ kind }) => kind)).toContain("unprotected-destroy");

  const theirs = { ...backend.state("app"), serial: 99 };
  expect(await push(bundle, () => write(theirs))).toMatchObject({ exit: "failed", stalePlan: true });
  expect(backend.state("app")).toEqual(theirs);
}, 120_000);

test("an edit knows the secrets that only a schema marks, and leaves no plain copy of a state", async () => {
  const { backend, dataDir, redactor, plan, push, write } = await applied(
    {
      "app/versions.tf":
        'terraform {\n  required_providers {\n    local = { source = "hashicorp/local" }\n  }\n}\n',
    },
    { repo: { engine: "opentofu" } },
  );
  const state = backend.state("app");
  const provider = 'provider["registry.opentofu.org/hashicorp/local"]';
  const instances = [
    { schema_version: 0, attributes: { filename: "key", content: "only-the-schema-knows" } },
  ];
  state.resources.push({ mode: "data", type: "local_sensitive_file", name: "d", provider, instances });
  await write(state);

  const { bundle } = await plan(["terraform_data.a", "data.local_sensitive_file.d"]);
  expect.soft(redactor.scrub("is only-the-schema-knows")).toBe("is (sensitive)");
  expect(await push(bundle)).toMatchObject({ exit: "succeeded" });
  expect(backend.state("app").resources).toEqual([]);
  expect(filesHolding(dataDir, "only-the-schema-knows")).toEqual([]);
}, 120_000);
