import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { lintFixes } from "../../src/checks/fixes.ts";
import { codeChecks } from "../../src/checks/run-checks.ts";
import { pushFiles } from "../git/setup.ts";
import { installedProviders } from "../support/providers.ts";
import { repository } from "../workbench/fixtures.ts";
import { lint, placesOf, project } from "./setup.ts";

const CALL = 'module "net" {\n  source = "../modules/net"\n}\n';
const UNTIDY = '# Size\nvariable "size" {\ndefault=1\n}\n';
const TIDY = '# Size\nvariable "size" {\n  default = 1\n}\n';
const BROKEN = 'output "id" {\n  value = var.missing\n}\n';
const NULL = 'resource "null_resource" "a" {}\n';
const PLATFORM = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;

describe("fmt and validate", () => {
  test.each([
    ["terraform", "tf"],
    ["opentofu", "tofu"],
  ])("%s: name file and line in the root and its modules, and nowhere else", async (engine, extension) => {
    const module = `modules/net/設定 a.${extension}`;
    const { open } = await project(
      {
        "app/main.tf": CALL,
        "app/terraform.tfvars": "a=1\n",
        [module]: UNTIDY + BROKEN,
        "other/main.tf": UNTIDY,
      },
      { engine, checks: { fmt: "warn", validate: "block" } },
    );
    const job = await open("main", { init: true });
    const [fmt, validate] = await lint(job);
    expect(fmt).toMatchObject({ name: "fmt", status: "failed", blocks: false });
    expect(placesOf(fmt)).toEqual(["app/terraform.tfvars:1", `${module}:3`]);
    expect(validate).toMatchObject({ name: "validate", status: "failed", blocks: true });
    expect(validate.problems).toEqual([
      { file: module, line: 6, message: expect.stringContaining('"missing"') },
    ]);
    expect(readFileSync(join(job.folder.treeDir, module), "utf8")).toBe(UNTIDY + BROKEN);

    const run = vi.spyOn(job.folder, "run");
    expect(await codeChecks(job, { validate: false })).toEqual([fmt]);
    expect(run).not.toHaveBeenCalled();
  });

  test("fmt does not pass in a root that has no file for it to read", async () => {
    const { open } = await project(
      { "app/main.tf.json": '{"output": {"a": {"value": 1}}}' },
      { checks: { fmt: "warn" } },
    );
    expect(await lint(await open())).toEqual([]);
  });

  test("a file that does not parse is a finding, every time", async () => {
    const files = {
      "app/main.tf": TIDY,
      "app/a.tftest.hcl": "\nrun = = 1\n",
      "app/z.tf": "locals {\na=2\n}\n",
    };
    const { open } = await project(files, { checks: { fmt: "block" } });
    const job = await open();
    const [fmt] = await lint(job);
    expect(fmt).toMatchObject({ status: "failed", blocks: true });
    expect(placesOf(fmt)).toEqual(["app/a.tftest.hcl:2", "app/z.tf:2"]);
    expect(await lint(job)).toEqual([fmt]);
  });

  test("a Terragrunt unit is checked with its includes and its source", async () => {
    const { open } = await project(
      {
        "root.hcl": "locals {\na=1\n}\n",
        "app/notes.hcl": "\na = = 1\n",
        "app/terragrunt.hcl":
          'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\nterraform {\n  source = "../modules//net"\n}\n',
        "modules/net/main.tf": UNTIDY + BROKEN + NULL,
      },
      {
        checks: { fmt: "warn", validate: "block", lock_file: "warn" },
        env: { TF_CLI_ARGS_providers_lock: `-fs-mirror=${installedProviders()}` },
      },
    );
    const job = await open("main", { init: true });
    const [fmt, validate] = await lint(job);
    expect(placesOf(fmt)).toEqual(["app/notes.hcl:2", "modules/net/main.tf:3", "root.hcl:2"]);
    expect(placesOf(validate)).toEqual(["modules/net/main.tf:6"]);
    expect(await lintFixes(job)).toEqual({
      "root.hcl": "locals {\n  a = 1\n}\n",
      "modules/net/main.tf": TIDY + BROKEN + NULL,
      "app/.terraform.lock.hcl": expect.stringContaining("maintained automatically"),
    });
  });
});

test("pinning covers modules at any depth, and the root's own providers", async () => {
  const needs = (providers) => `terraform {\n  required_providers {\n${providers}\n  }\n}\n`;
  const module = (name, source, version = "") =>
    `module "${name}" {\n  source = "${source}"\n  ${version && `version = "${version}"`}\n}\n`;
  const { repo, open } = await project(
    {
      "app/main.tf":
        CALL + NULL + module("exact", "acme/vpc/aws", "1.2.3") + module("range", "acme/vpc/aws", "~> 1.2"),
      "app/versions.tf": needs('aws = { version = ">= 5.0" }\nlocal = { version = ">= 2, = 2.5.1" }'),
      "modules/net/main.tf":
        needs('random = { source = "hashicorp/random" }') +
        module("commit", `git::https://example.com/a.git?ref=${"a".repeat(40)}`) +
        module("moving", "git::https://example.com/a.git?ref=main"),
    },
    { checks: { pinning: "warn" } },
  );
  const subjects = async (branch) => {
    const [{ problems }] = await lint(await open(branch));
    return problems.map(({ file, message }) => `${file}: ${message.split(/ is | has | accepts /)[0]}`).sort();
  };
  const always = [
    "app/main.tf: Provider null",
    "app/main.tf: module.range",
    "modules/net/main.tf: module.net.module.moving",
  ];
  expect(await subjects("main")).toEqual([...always, "app/versions.tf: Provider aws"].sort());
  repo.commit("locked", { "app/.terraform.lock.hcl": "" });
  expect(await subjects("locked")).toEqual(always);
});

test("pinning asks the remote whether a ref is a tag, whatever its name", async () => {
  const library = repository({ "main.tf": "" });
  library.git("tag", "stable", "main");
  library.git("branch", "v1.4.0", "main");
  const call = (name, ref) => `module "${name}" { source = "git::file://${library.url}?ref=${ref}" }\n`;
  const { open } = await project(
    { "app/main.tf": call("tag", "stable") + call("branch", "v1.4.0") },
    { checks: { pinning: "warn" }, mounts: library.url },
  );
  const [{ problems }] = await lint(await open("main", { init: true }));
  expect(problems).toMatchObject([{ message: expect.stringContaining("module.branch is not pinned") }]);
});

test("pinning asks Terragrunt for a source that the commit does not tell", async () => {
  const library = repository({ "main.tf": "" });
  library.git("tag", "stable", "main");
  const unit = (source) => `terraform {\n  source = get_env("UNSET", "${source}")\n}\n`;
  const remote = (ref) => unit(`git::file://${library.url}//.?ref=${ref}`);
  const { repo, open } = await project(
    { "app/terragrunt.hcl": unit("../code"), "code/main.tf": "" },
    { checks: { pinning: "warn" }, mounts: library.url },
  );
  repo.commit("tag", { "app/terragrunt.hcl": remote("stable") });
  repo.commit("branch", { "app/terragrunt.hcl": remote("main") });
  const counts: number[] = [];
  for (const ref of ["main", "tag", "branch"])
    counts.push((await lint(await open(ref, { init: true })))[0].problems.length);
  expect(counts).toEqual([0, 0, 1]);
});

test("conflict markers are found where Terraform would not mind them", async () => {
  const conflict = "#!/bin/sh\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> work\n";
  const { open } = await project(
    { "app/main.tf": TIDY, "app/files/boot.sh": conflict, "other/main.tf": TIDY, "other/boot.sh": conflict },
    { checks: { conflict_markers: "block" } },
  );
  const [markers] = await lint(await open());
  expect(markers).toMatchObject({ name: "conflict_markers", status: "failed", blocks: true });
  expect(placesOf(markers)).toEqual(["app/files/boot.sh:2"]);
});

describe("fixes", () => {
  const keys = {
    checks: { fmt: "block", lock_file: "block" },
    platforms: PLATFORM,
    env: { TF_CLI_ARGS_providers_lock: `-fs-mirror=${installedProviders()}` },
  };
  const statuses = async (job) => (await lint(job)).map(({ status }) => status);

  test("once pushed, the checks pass and nothing is left to fix", async () => {
    const { repo, mirror, open } = await project({ "app/main.tf": `${NULL}\n\n\n\n` }, keys);
    const parent = repo.commit("work", { "app/main.tf": `${NULL}\n\n\n\n${UNTIDY}` });
    repo.commit("main", { "app/main.tf": `# From main\n${NULL}\n\n\n\n` });
    const job = await open("work", { init: true });
    expect((await lint(job))[1].problems[0].message).toContain("no lock file");

    const files = await lintFixes(job, await mirror.tree(parent));
    expect(files).toEqual({
      "app/main.tf": `${NULL}\n\n\n\n${TIDY}`,
      "app/.terraform.lock.hcl": expect.stringMatching(/maintained automatically[^]*hashicorp\/null[^]*"h1:/),
    });
    await pushFiles(mirror, { branch: "work", parent, files, message: "Fix" });
    const fixed = await open("work", { init: true });
    expect(await statuses(fixed)).toEqual(["passed", "passed"]);
    expect(await lintFixes(fixed)).toEqual({});

    const missing = { ...fixed, rules: { ...fixed.rules, platforms: ["plan9_mips"] } };
    await expect(lintFixes(missing)).rejects.toThrow("plan9_mips");

    repo.commit("work", { "app/random.tf": 'resource "random_pet" "a" {}\n' });
    const grown = await open("work", { init: true });
    expect((await lint(grown))[1].problems[0].message).toContain("out of date");
    expect((await lintFixes(grown))["app/.terraform.lock.hcl"]).toMatch(
      /hashicorp\/null[^]*hashicorp\/random/,
    );
  });

  test("a file that is not UTF-8 is not rewritten", async () => {
    const latin1 = Buffer.from("# caf\xe9\nlocals {\na=3\n}\n", "latin1");
    const { open } = await project({ "app/main.tf": UNTIDY, "app/old.tf": latin1 }, keys);
    expect(await lintFixes(await open())).toEqual({ "app/main.tf": TIDY });
  });
});
