import { once } from "node:events";
import { fork } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { endingOf } from "../../src/jobs/apply/result.ts";
import { workDone } from "../../src/jobs/apply/steps.ts";
import { httpBackend, repository } from "./fixtures.ts";
import { worker } from "./worker.ts";

const ONE = 'resource "terraform_data" "one" {}\n';
const afterOne = (command: string) => `${ONE}
resource "terraform_data" "two" {
  depends_on = [terraform_data.one]
  provisioner "local-exec" { command = "${command}" }
}
output "done" { value = "yes" }
`;
const UNTIL_TOLD = "until [ -e go ]; do sleep 0.05; done";

async function setUp(code: string, settings = {}) {
  const backend = await httpBackend();
  const remote = repository({ "app/main.tf": code, "app/backend.tf": backend.block("app") });
  return { backend, remote, bench: await worker(remote, settings) };
}

test("a failure says what completed, and a replacement is one resource", async () => {
  const { bench } = await setUp(afterOne("echo out of stock; exit 3"));
  const outcome = await bench.planAndApply();
  expect(outcome).toMatchObject({ exit: "failed", touchedNothing: false, stalePlan: false, outputs: {} });
  expect(outcome.errors).toMatch(
    /^Error: local-exec provisioner error\n\nwith terraform_data.two, on main.tf line \d[^]*out of stock/,
  );
  expect(outcome.resources.map(({ status }) => status)).toEqual(["done", "failed"]);

  const address = "terraform_data.one";
  const replacement = await bench.plan({}, { targets: [address], replace: [address] });
  expect(replacement.warnings).toEqual(["Resource targeting is in effect"]);
  expect(replacement.text).toMatch(/^Terraform used[^]*1 to destroy\.$/);
  expect((await bench.apply(replacement.bundle)).resources).toMatchObject([
    { address, action: "replace", status: "done" },
  ]);
  expect((await bench.plan({}, { destroy: true })).counts).toEqual({ add: 0, change: 0, destroy: 2 });
});

test("an interrupt saves the state and frees the lock", async () => {
  const { bench, backend } = await setUp(afterOne(UNTIL_TOLD));
  const running = await bench.startApply((await bench.plan()).bundle);
  const outcome = await running.follow((resources) => resources.length === 2 && void running.interrupt());
  expect(outcome).toMatchObject({ exit: "failed", touchedNothing: false });
  expect(backend.addresses("app")).toContain("terraform_data.one");
  expect(backend.locks.size).toBe(0);
});

test("an apply outlives the bot, and keeps its folder until it is dismissed", async () => {
  const { bench, backend, remote } = await setUp(afterOne(UNTIL_TOLD));
  const { bundle, treeDir } = await bench.plan();
  const { dataDir } = bench;
  const bot = fork(join(import.meta.dirname, "doomed-bot.ts"), { execArgv: ["--import", "tsx"] });
  bot.send({ dir: remote.dir, url: remote.url, dataDir, bundle: bundle.toString("base64") });
  await Promise.race([once(bot, "message"), once(bot, "exit")]);
  bot.kill("SIGKILL");
  await backend.waitFor(({ method }) => method === "LOCK");

  const next = await worker(remote, { dataDir, limits: { unused_days: 1e-9 } });
  await next.workbench.collect();
  expect(await next.workbench.pendingApplies()).toEqual(["run/1"]);
  await expect(next.startApply(bundle, {}, "run/1")).rejects.toThrow("never started twice");
  const running = await next.workbench.attachApply("run/1");
  writeFileSync(join(treeDir, "app/go"), "");
  expect(await running.follow(() => {})).toMatchObject({ exit: "succeeded", outputs: { done: "yes" } });
  expect(backend.addresses("app")).toHaveLength(2);
  await running.dismiss();
  expect(await next.workbench.pendingApplies()).toEqual([]);
  expect(existsSync(treeDir)).toBe(false);
});

test("an apply whose exit was never recorded is judged by how far its output goes", async () => {
  const { bench } = await setUp(ONE);
  await (await bench.startApply((await bench.plan()).bundle, {}, "cut")).follow(() => {});
  const follow = async () => (await bench.workbench.attachApply("cut")).follow(() => {});
  rmSync(join(bench.dataDir, "applies/cut/exit"));
  expect(await follow()).toMatchObject({ exit: "succeeded", counts: { add: 1 } });

  const stdout = join(bench.dataDir, "applies/cut/stdout");
  truncateSync(stdout, readFileSync(stdout).indexOf("Apply complete"));
  expect(await follow()).toMatchObject({
    exit: "lost",
    cutShort: true,
    touchedNothing: false,
    resources: [{ status: "done" }],
  });
});

test("a local state that is cut off is never taken for whole, nor an emptied one for none", async () => {
  const remote = repository({ "app/main.tf": ONE });
  const dataDir = join(remote.dir, "data");
  mkdirSync(join(dataDir, "applies/killed-before-its-record"), { recursive: true });
  const bench = await worker(remote, { dataDir });
  await bench.planAndApply();
  expect.soft(readdirSync(join(dataDir, "applies"))).toEqual([]);

  remote.commit("main", { "app/more.tf": ONE.replace("one", "two") });
  const running = await bench.startApply((await bench.plan()).bundle);
  await running.follow(() => {});
  const names = readdirSync(join(dataDir, "state"), { recursive: true, encoding: "utf8" });
  const state = join(
    dataDir,
    "state",
    names.find((name) => name.endsWith("/terraform.tfstate"))!,
  );
  truncateSync(state, 100);
  const outcome = await running.follow(() => {});
  await running.dismiss();
  expect(outcome).toMatchObject({ exit: "succeeded", unsaved: { local: { holds: "the earlier state" } } });
  const { redactor } = bench;
  const result = { id: "", outcome, interruption: undefined, redactor };
  expect.soft(endingOf(result, workDone(outcome, [], redactor))).toBe("interrupted");

  truncateSync(state, 0);
  await expect(bench.planAndApply()).rejects.toThrow(/is empty.*before-apply\.tfstate/);
});

test("a state that cannot be written is rescued", async () => {
  const { bench, backend } = await setUp(ONE);
  backend.refuseWrites = true;
  const outcome = await bench.planAndApply();
  expect(outcome).toMatchObject({ exit: "failed", touchedNothing: false });
  expect(outcome.errors).toContain("Failed to persist state");
  expect(JSON.parse(readFileSync(outcome.unsaved!.rescued!, "utf8")).resources).toMatchObject([
    { name: "one" },
  ]);
});

test.each(["terraform", "opentofu"])("%s reports a lock left behind, which can be forced", async (engine) => {
  const { bench, backend } = await setUp(ONE, { repo: { engine } });
  const { ID, Who } = backend.holdLock("app");
  const { bundle } = await bench.plan();
  expect(await bench.apply(bundle)).toMatchObject({
    exit: "failed",
    touchedNothing: true,
    stateLock: { id: ID, who: Who, created: expect.stringContaining("2026-01-02") },
  });
  const folder = await bench.open({ phase: "apply" });
  await folder.state.forceUnlock(ID);
  await folder.release();
  expect(backend.locks.size).toBe(0);
});

test.each(["terraform", "opentofu"])(
  "%s gets its variables, and the credentials of each phase",
  async (engine) => {
    const backend = await httpBackend();
    backend.logins = { "ci:read-only": "read", "ci:read-write": "write" };
    const remote = repository({
      "app/backend.tf": backend.block("app"),
      "app/default.tfvars": 'a = "file"\nticket = "short-lived"',
      "app/main.tf": `variable "a" {}\nvariable "b" {}\nvariable "c" {}
      variable "ticket" { ephemeral = true }
      resource "terraform_data" "x" {
        provisioner "local-exec" { command = "test \${var.ticket} = short-lived" }
      }
      output "all" { value = [var.a, var.b, var.c] }`,
    });
    const repo = {
      engine,
      var_files: ["{workspace}.tfvars"],
      plan_args: ["-var=b=argument"],
      apply_args: ["-parallelism=1"],
      env: { TF_HTTP_USERNAME: "ci", TF_CLI_ARGS_plan: "-var 'c=two words'" },
      plan_env: { TF_HTTP_PASSWORD: "read-only" },
      apply_env: { TF_HTTP_PASSWORD: "read-write" },
    };
    const bench = await worker(remote, { repo });
    expect(await bench.planAndApply()).toMatchObject({
      errors: "",
      outputs: { all: ["file", "argument", "two words"] },
    });

    const frozen = await worker(remote, {
      repo: { apply_env: { TF_CLI_ARGS_init: "-backend-config=password=x" } },
    });
    await expect(frozen.open()).rejects.toThrow("an apply always uses those of its plan");
  },
);

test("outputs leaves the sensitive ones to the redactor", async () => {
  const { bench } = await setUp(
    'output "open" { value = 1 }\noutput "key" {\n value = { a = "hunter2hunter2" }\n sensitive = true\n}',
  );
  await bench.planAndApply();
  const folder = await bench.open();
  expect(await folder.state.outputs()).toEqual({ open: 1 });
  expect(bench.redactor.secrets).toContain("hunter2hunter2");
  await folder.release();
});
