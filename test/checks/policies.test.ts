import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { policyChecks } from "../../src/checks/run-checks.ts";
import { project } from "./setup.ts";

const ROOT = { "app/main.tf": 'resource "terraform_data" "a" {}\nresource "terraform_data" "b" {}\n' };
const checks = { policies: "block" };

const rule = (kind, name) =>
  `package house.${kind}_${name}\n${kind} contains change.address if {\n` +
  `  some change in input.resource_changes\n  change.name == "${name}"\n}\n`;

/** Plans the branch, and gives a way to check that plan against policy paths. */
async function planned(open, branch = "main") {
  const job = await open(branch, { init: true, phase: "plan" });
  await job.folder.plan({ targets: [], replace: [], destroy: false });
  const plan = await job.folder.saved.showJson();
  return (...policies) => policyChecks({ ...job, rules: { ...job.rules, policies } }, plan);
}

test("the branch can neither edit the policies nor configure conftest", async () => {
  const { repo, open } = await project({ ...ROOT, "policy/deep/a.rego": rule("deny", "a") }, { checks });
  const config = 'ignore = ".*"\nno-fail = true\noutput = "tap"\npolicy = "mine"\nupdate = ["nowhere"]\n';
  repo.commit("work", {
    "policy/deep/a.rego": rule("deny", "nothing"),
    "mine/a.rego": rule("deny", "nothing"),
    "conftest.toml": config,
    "app/conftest.toml": config,
  });
  const check = await planned(open, "work");
  expect(await check("./policy/")).toEqual([
    { name: "policies", status: "failed", blocks: true, problems: [{ message: "terraform_data.a" }] },
  ]);
  const [unmerged] = await check("mine");
  expect(unmerged).toMatchObject({ status: "error", blocks: true });
  expect(unmerged.problems[0].message).toContain("default branch has no policies at mine");
  expect(await check()).toEqual([]);
});

test("the operator's policies, warnings, data, links and the older syntax", async () => {
  const { repo, open } = await project(
    {
      ...ROOT,
      "fine.rego": rule("deny", "nothing"),
      "old/a.rego": "package main\ndeny[msg] { msg := data.reason }\n",
      "settings.yml": "reason: Frozen\n",
      "linked/inner": { symlink: "../shared/" },
      "shared/b.rego": rule("deny", "b"),
    },
    { checks },
  );
  const operators = join(repo.dir, "our policies, v2");
  mkdirSync(operators);
  writeFileSync(join(operators, "b.rego"), rule("warn", "b"));
  const check = await planned(open);
  expect(await check("fine.rego")).toMatchObject([{ status: "passed", blocks: false, problems: [] }]);
  expect(await check(operators, "fine.rego")).toMatchObject([
    { status: "failed", blocks: false, problems: [{ message: "terraform_data.b" }] },
  ]);
  expect(await check("old", "settings.yml")).toMatchObject([
    { blocks: true, problems: [{ message: "Frozen" }] },
  ]);
  expect(await check("linked")).toMatchObject([
    { blocks: true, problems: [{ message: "terraform_data.b" }] },
  ]);
});

test("policies that cannot be evaluated block, even at level warn", async () => {
  const { repo, open } = await project(
    {
      ...ROOT,
      "a.rego": rule("deny", "a"),
      "broken/a.rego": "package main\ndeny contains if {\n",
      "toothless/a.rego": "package main\nallow := false\n",
      "dangling/a.rego": { symlink: "../../outside.rego" },
      vendored: { submodule: "1".repeat(40) },
    },
    { checks: { policies: "warn" } },
  );
  mkdirSync(join(repo.dir, "unmounted"));
  const check = await planned(open);
  const error = (text) => [
    { status: "error", blocks: true, problems: [{ message: expect.stringContaining(text) }] },
  ];
  expect(await check("a.rego")).toMatchObject([{ status: "failed", blocks: false }]);
  expect(await check("broken")).toMatchObject(error("broken/a.rego:2"));
  expect(await check("toothless")).toMatchObject(error("no deny, violation or warn rule"));
  expect(await check("dangling")).toMatchObject(error("links to nothing"));
  expect(await check("vendored")).toMatchObject(error("The submodule vendored cannot be fetched"));
  expect(await check("a.rego", "../outside")).toMatchObject(error("no policies at ../outside"));
  expect(await check("a.rego", join(repo.dir, "unmounted"))).toMatchObject(error("worker has no policies"));
});
