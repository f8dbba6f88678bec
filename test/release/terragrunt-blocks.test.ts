import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { UnitExcluded } from "../../src/terraform/terragrunt/exclusion.ts";
import { IgnoredFailure } from "../../src/terraform/terragrunt/plan.ts";
import { filesBelow, httpBackend, repository } from "../workbench/fixtures.ts";
import { worker } from "../workbench/worker.ts";

const ONE = 'resource "terraform_data" "a" {}\n';
const exclude = (actions: string, more = "") =>
  `exclude {\n if = true\n actions = ["${actions}"]\n ${more}\n}\n`;
const hook = (kind: string, command: string, script: string) =>
  `${kind} "h" {\n commands = ["${command}"]\n execute = ["sh", "-c", ${JSON.stringify(script)}]\n}\n`;
const units = (configurations: Record<string, string>, main = ONE) =>
  Object.fromEntries(
    Object.entries(configurations).flatMap(([dir, hcl]) => [
      [`${dir}/terragrunt.hcl`, hcl],
      [`${dir}/main.tf`, main],
    ]),
  );
const RETRY =
  'errors {\n retry "r" {\n retryable_errors = [".*flaky.*"]\n max_attempts = 2\n sleep_interval_sec = 1\n}\n}\n';
const IGNORE = 'errors {\n ignore "i" {\n ignorable_errors = [".*"]\n message = "optional"\n}\n}\n';

test("exclude stops what Terragrunt would not run: alone, or with all units", async () => {
  const remote = repository({
    ...units({
      off: exclude("all"),
      never: exclude("all", "no_run = true"),
      flagged: 'include "root" { path = find_in_parent_folders("root.hcl") }',
      unapplied: exclude("Apply", "no_run = true"),
      kept: exclude("destroy", "no_run = true"),
      guarded: "prevent_destroy = true",
      "team/top": `dependencies { paths = ["../../base"] }\n${exclude("all", "exclude_dependencies = true")}`,
      base: "",
    }),
    "root.hcl": `feature "off" { default = false }\n${exclude("plan").replace("true", "feature.off.value")}`,
  });
  const bench = await worker(remote);
  const outcome = (dir: string, action: "plan" | "apply" | "destroy", dirs: string[] = [], on = bench) =>
    on.plan({ dir, intent: { action, dirs } }, { destroy: action === "destroy" }).then(
      () => "runs",
      (error) => `${error instanceof UnitExcluded ? "skipped" : "refused"}: ${error.message}`,
    );
  expect(await outcome("off", "plan")).toMatch(/^skipped: Terragrunt excludes off from plan. To run it/);
  expect(await outcome("off", "plan", ["./off/"])).toBe("runs");
  expect(await outcome("never", "plan", ["never"])).toBe("skipped: Terragrunt excludes never from plan.");
  expect(await outcome("flagged", "plan")).toBe("runs");
  const flagging = await worker(remote, { repo: { env: { TG_FEATURE: "off=true" } } });
  expect(await outcome("flagged", "plan", [], flagging)).toMatch(/^skipped/);
  expect(await outcome("unapplied", "plan")).toBe("runs");
  expect(await outcome("unapplied", "apply")).toMatch(/^skipped: .* from apply/);
  expect(await outcome("kept", "plan")).toBe("runs");
  expect(await outcome("kept", "destroy", ["kept"])).toMatch(/^refused: .* from destroy/);
  expect(await outcome("guarded", "destroy")).toMatch(/^refused: [^]*prevent_destroy/);
  expect(await outcome("base", "plan")).toMatch(/^skipped: .* as a dependency of team\/top/);
  expect(await outcome("base", "plan", ["b*"])).toBe("runs");
});

test.each(["generated", "declared", "local"])(
  "an excluded unit's outputs are read from its %s backend",
  async (kind) => {
    const backend = await httpBackend();
    const generate = kind === "generated" ? 'generate = { path = "b.tf", if_exists = "overwrite" }' : "";
    const state =
      kind === "local"
        ? ""
        : `remote_state {\n backend = "http"\n ${generate}\n config = { address = "${backend.address("zone")}" }\n}\n`;
    const remote = repository({
      ...units({ zone: state }, `output "name" { value = "real" }\n`),
      ...(kind === "declared" && { "zone/backend.tf": 'terraform {\n backend "http" {}\n}' }),
      "app/terragrunt.hcl":
        'dependency "z" { config_path = "../zone" }\ninputs = { z = dependency.z.outputs.name }',
      "app/main.tf": 'variable "z" {}\noutput "z" { value = var.z }',
    });
    const bench = await worker(remote);
    await bench.planAndApply({ dir: "zone" });
    remote.commit("frozen", { "zone/terragrunt.hcl": state + exclude("all_except_output", "no_run = true") });
    await expect(bench.plan({ dir: "zone", branch: "frozen" })).rejects.toThrow(UnitExcluded);
    expect(await bench.planAndApply({ branch: "frozen" })).toMatchObject({ outputs: { z: "real" } });
  },
);

test("a unit's own -out is where its hooks find the plan, or is refused by name", async () => {
  const saving = (path: string, more = "") =>
    `terraform {\n extra_arguments "x" {\n commands = ["plan"]\n arguments = ["-out", "${path}"]\n}\n${more}}\n`;
  const bench = await worker(
    repository(
      units({
        app: saving("saved.plan", hook("after_hook", "plan", "test -s saved.plan")),
        far: saving("/tmp/saved.plan"),
        twice: saving("p", 'extra_arguments "y" {\n commands = ["apply"]\n arguments = ["p"]\n}\n'),
      }),
    ),
  );
  const { bundle } = await bench.plan();
  expect(filesBelow(bench.dataDir).filter((path) => path.endsWith("saved.plan"))).toEqual([]);
  expect((await bench.apply(bundle)).errors).toBe("");
  expect(filesBelow(bench.dataDir).filter((path) => path.endsWith("saved.plan"))).toEqual([]);
  await expect(bench.plan({ dir: "far" })).rejects.toThrow("-out=/tmp/saved.plan, which is outside");
  await expect(bench.plan({ dir: "twice" })).rejects.toThrow("-out=p, and give that file to apply");
});

test("a hook's exit status is not taken for the plan's", async () => {
  const bench = await worker(
    repository(units({ app: `terraform {\n${hook("after_hook", "plan", "echo denied >&2; exit 2")}}\n` })),
  );
  const failure = await bench.plan().catch((error) => error.message);
  expect(failure).toContain("denied");
  expect(failure).not.toContain("init is needed");
});

test.each(["init", "plan", "apply"])("an errors block retries %s", async (command) => {
  const failsOnce = "test -e /tmp/tried || { touch /tmp/tried; echo flaky >&2; exit 1; }";
  const bench = await worker(
    repository(units({ app: `${RETRY}terraform {\n${hook("before_hook", command, failsOnce)}}\n` })),
  );
  expect((await bench.planAndApply()).resources).toMatchObject([{ status: "done" }]);
});

test("a retry never repeats an apply whose state could not be saved", async () => {
  const backend = await httpBackend();
  const counts = `resource "terraform_data" "a" {\n provisioner "local-exec" { command = "echo >> runs" }\n}\n`;
  const remote = repository(units({ app: RETRY.replace("flaky", "") }, counts + backend.block("app")));
  const bench = await worker(remote);
  const { bundle, treeDir } = await bench.plan();
  backend.refuseWrites = true;
  const running = await bench.startApply(bundle);
  expect(await running.follow(() => {})).toMatchObject({
    exit: "failed",
    unsaved: { rescued: expect.any(String) },
  });
  const runs = filesBelow(treeDir).filter((path) => path.endsWith("/runs"));
  expect(runs.map((path) => readFileSync(path, "utf8"))).toEqual(["\n"]);
  await running.dismiss();
});

test("an ignored error is never a plan without changes", async () => {
  const failing = `resource "terraform_data" "a" {
    lifecycle {\n precondition {\n condition = path.module == ""\n error_message = "no"\n}\n}\n}`;
  const bench = await worker(
    repository({
      ...units({ app: IGNORE }, failing),
      ...units({ uninitialised: IGNORE }, 'module "m" { source = "git::file:///absent" }'),
      ...units({ hooked: `${IGNORE}terraform {\n${hook("after_hook", "plan", "exit 1")}}\n` }),
      ...units({ provided: IGNORE }, 'resource "random_id" "x" { byte_length = 1 }'),
    }),
  );
  await expect(bench.plan()).rejects.toThrow(IgnoredFailure);
  await expect(bench.plan({ dir: "uninitialised" })).rejects.toThrow("Failed to download module");
  for (const dir of ["hooked", "provided"])
    expect(await bench.plan({ dir })).toMatchObject({ changed: true, counts: { add: 1 } });
});

test("an exclude block may read outputs, beside other configurations and what run_cmd prints", async () => {
  const locals = `locals {
    shared = read_terragrunt_config(find_in_parent_folders("env.hcl"))
    said   = run_cmd("printf", "{")
  }\n`;
  const upstream = 'dependency "up" { config_path = "../up" }\n';
  const excluded = (more = "") =>
    locals + upstream + exclude("all", more).replace("true", "dependency.up.outputs.off");
  const bench = await worker(
    repository({
      ...units({ app: excluded(), kept: excluded("no_run = true") }),
      ...units({ up: "" }, 'output "off" { value = true }'),
      "env.hcl": "locals {}",
    }),
  );
  await bench.planAndApply({ dir: "up" });
  await expect(bench.plan({ intent: { action: "plan", dirs: [] } })).rejects.toThrow(UnitExcluded);
  const destroy = bench.plan(
    { dir: "kept", intent: { action: "destroy", dirs: ["kept"] } },
    { destroy: true },
  );
  await expect(destroy).rejects.toThrow("excludes kept from destroy");
});

test("variables that would fail the apply of a saved plan are refused before approval", async () => {
  const passing = (...args: string[]) =>
    `terraform {\n extra_arguments "x" {\n commands = get_terraform_commands_that_need_vars()\n arguments = ${JSON.stringify(args)}\n}\n}\n`;
  const configurations = { split: passing("-var", "a=1"), app: passing("-var=a=1") };
  const bench = await worker(repository(units(configurations, `variable "a" {}\n${ONE}`)));
  await expect(bench.plan({ dir: "split" })).rejects.toThrow('Write them as one: "-var=');
  expect((await bench.planAndApply()).errors).toBe("");
});

test("a hook that says there are no changes is not believed", async () => {
  const saying = (kind: string) => `terraform {\n${hook(kind, "plan", "echo No changes.")}}\n`;
  const bench = await worker(
    repository({
      ...units({ app: saying("after_hook") }),
      ...units({ outputs: saying("before_hook") }, 'output "a" { value = 1 }'),
    }),
  );
  for (const dir of ["app", "outputs"]) expect(await bench.plan({ dir })).toMatchObject({ changed: true });
});

test.each(["init", "init-from-module"])(
  "what a hook of %s writes is there for every job",
  async (command) => {
    const writes = hook("after_hook", command, "echo made > ${get_terragrunt_dir()}/made.txt");
    const remote = repository({
      "app/terragrunt.hcl": `terraform {\n source = "../m"\n${writes}}\ninputs = { dir = get_terragrunt_dir() }`,
      "m/main.tf": 'variable "dir" {}\noutput "made" { value = file("${var.dir}/made.txt") }',
    });
    const bench = await worker(remote);
    await bench.plan();
    expect(await bench.planAndApply()).toMatchObject({ outputs: { made: "made\n" } });
  },
);
