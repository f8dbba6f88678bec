import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, assert, beforeAll, expect, test } from "vitest";
import { installedProviders, providerConfig } from "../support/providers.ts";
import { DEV_A, labelsOf, resource, Team, textOf } from "../support/team.ts";

const UNTIDY = 'resource "terraform_data" "a" {\ninput="a"\n}\n';
const PLATFORM = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;
const SECRET = "correct-horse-battery";
const POLICY = `package main

deny contains msg if {
	some change in input.resource_changes
	change.name == "key"
	msg := sprintf("%s is forbidden: %v", [change.address, input.variables.token.value])
}
`;
const TOKEN = `variable "token" {\n  default   = "${SECRET}"\n  sensitive = true\n}\n`;
const OUTPUTS = `${TOKEN}
output "url" {
  value = "https://example.com/<!channel>"
}

output "zones" {
  value = ["a", "b"]
}

output "token" {
  value     = var.token
  sensitive = true
}

output "copy" {
  value = nonsensitive(var.token)
}
`;
const PET = 'resource "random_pet" "a" {}\n';

let team;
beforeAll(async () => {
  const dir = mkdtempSync(join(tmpdir(), "tfchat-providers-"));
  team = await Team.start({
    env: { TF_CLI_CONFIG_FILE: providerConfig(dir) },
    files: (t) => ({
      ...Object.assign(
        {},
        ...["off", "warn", "block", "broken", "policy"].map((name) => t.root(`level/${name}`)),
      ),
      ...t.root("outputs", OUTPUTS),
      "policy/main.rego": POLICY,
    }),
    repo: {
      rules: [
        { match: "level/off", checks: { fmt: "off" } },
        { match: "level/block", checks: { fmt: "block", tflint: "block" } },
        { match: "level/broken", checks: { policies: "warn" }, policies: "absent" },
        { match: "level/policy", policies: "policy" },
        {
          match: "fix/**",
          push_fixes: true,
          platforms: PLATFORM,
          env: { TF_CLI_ARGS_providers_lock: `-fs-mirror=${installedProviders()}` },
        },
        { match: "fix/exotic", platforms: "solaris_mips" },
      ],
    },
  });
  team.atEnd(() => rmSync(dir, { recursive: true }));
  return () => team.stop();
});
afterAll(() => assert.deepEqual(team.slack.api.rejections, []));

async function lint(text) {
  const card = await team.request(DEV_A, `lint ${text}`);
  await team.shows(card, /^\S+ Lint /);
  return card;
}

function plan(level, files = {}) {
  team.repository.commit(level, { [`level/${level}/main.tf`]: UNTIDY, ...files });
  return team.plan(DEV_A, `infra@${level} level/${level}`);
}

test("a check is off, warns or blocks as the root's rule says", async () => {
  const off = await plan("off");
  expect(textOf(off)).not.toContain("fmt");
  expect(labelsOf(off)).toContain("Approve");

  const warn = await plan("warn");
  expect(textOf(warn)).toContain("fmt warns: level/warn/main.tf:2: Not formatted.");
  expect(labelsOf(warn)).toContain("Approve");

  const block = await plan("block");
  expect(textOf(block)).toContain("fmt blocks: level/block/main.tf:2: Not formatted.");
  expect(textOf(block)).toMatch(/tflint blocks: .*terraform_required_version/);
  expect(labelsOf(block)).toEqual(["Reject", "Re-plan"]);
});

test("a check that cannot run blocks, even at warn", async () => {
  const card = await plan("broken");
  expect(textOf(card)).toContain("policies could not run: The default branch has no policies at absent.");
  expect(labelsOf(card)).toEqual(["Reject", "Re-plan"]);
});

test("the default branch's policy blocks a branch that deletes it, and its message keeps no secret", async () => {
  const card = await plan("policy", {
    "level/policy/main.tf": `${TOKEN}\n${resource("key")}`,
    "policy/main.rego": null,
  });
  expect(textOf(card)).toContain("policies blocks: terraform_data.key is forbidden");
  expect(labelsOf(card)).toEqual(["Reject", "Re-plan"]);
  const reply = await team.said(card, "policies: terraform_data.key is forbidden");
  expect(textOf(card) + textOf(reply)).not.toContain(SECRET);
});

test("lint gives file and line, also where the code does not parse or initialise, and never meets the backend", async () => {
  team.repository.commit("sloppy", {
    ...team.root("lint/clean", resource("a")),
    ...team.root("lint/invalid", '\noutput "a" {\n  value = var.missing\n}\n'),
    ...team.root("lint/syntax", `${resource("a")}<<<<<<< HEAD\n`),
    ...team.root("lint/init", `${resource("a")}\n${resource("a")}`),
  });
  const requests = team.backend.requests.length;
  const card = await lint("infra@sloppy lint/*");
  expect(textOf(card)).toMatch(/Lint found problems .* 1 of 4 roots clean/);
  expect(textOf(card)).toContain(
    "validate blocks: lint/invalid/main.tf:3: Reference to undeclared input variable",
  );
  expect(textOf(card)).toContain("validate blocks: lint/syntax/main.tf:4: ");
  expect(textOf(card)).toContain("conflict_markers blocks: lint/syntax/main.tf:4: ");
  expect(textOf(card)).toMatch(/validate blocks: lint\/init\/main.tf:5: Duplicate resource .*must be unique/);
  await team.said(card, "validate: lint/init/main.tf:5");
  expect(team.backend.requests).toHaveLength(requests);
});

test("lint --fix pushes one commit for the roots that allow it, and says which it left", async () => {
  const { repository } = team;
  const parent = repository.commit("untidy", {
    ...team.root("fix/plain", UNTIDY),
    ...team.root("fix/pets", PET),
    ...team.root("fix/exotic", PET),
    "level/warn/main.tf": UNTIDY,
  });
  const barred = await lint("infra@untidy level/warn --fix");
  expect(textOf(barred)).toContain("Nothing was pushed. To fix level/warn, set push_fixes: true");

  const card = await lint("infra@untidy fix/* --fix");
  expect(textOf(card)).toContain(
    `Pushed fixes to 2 files on untidy as ${repository.head("untidy").slice(0, 7)}.`,
  );
  expect(textOf(card)).toMatch(/Not fixed: [^]*solaris_mips[^]*fix\/exotic could not be fixed/);
  expect(repository.git("rev-parse", "untidy~1")).toBe(parent);
  const entry = { by: DEV_A, repo: "infra", branch: "untidy", head: repository.head("untidy") };
  expect((await team.audit()).filter(({ reason }) => reason === "lint --fix")).toMatchObject([
    { ...entry, event: "push started" },
    { ...entry, event: "pushed" },
  ]);
  expect(repository.read("untidy", "fix/plain/main.tf")).toBe(resource("a"));
  expect(repository.read("untidy", "fix/pets/.terraform.lock.hcl")).toMatch(/hashicorp\/random[^]*"h1:/);
  expect(textOf(await lint("infra@untidy fix/plain"))).toMatch(/Lint passed[^]*Passed: fmt, validate/);
});

test("lint --fix leaves the default branch alone", async () => {
  const head = team.repository.commit("main", team.root("fix/merged", UNTIDY));
  const card = await lint("infra@main fix/merged --fix");
  expect(textOf(card)).toContain("fmt warns: fix/merged/main.tf:2");
  expect(textOf(card)).toContain("Nothing was pushed: tfchat never pushes to the default branch.");
  expect(team.repository.head()).toBe(head);
});

test("output shows a root's outputs, and never a sensitive one or a copy of it", async () => {
  await team.apply(await team.plan(DEV_A, "infra outputs"));
  const all = await team.ask(DEV_A, "output infra outputs");
  expect(all).toContain('url = "https://example.com/<!channel>"');
  expect(all).toContain("copy = ");
  expect(all).not.toMatch(new RegExp(`token|${SECRET}`));

  const one = await team.ask(DEV_A, "output infra ./outputs/ zones");
  expect(one).toContain('zones = [\n  "a",\n  "b"\n]');
  expect(one).not.toContain("url");
  expect(await team.ask(DEV_A, "output infra outputs token")).toContain(
    "it is sensitive and so is never shown",
  );
  expect(await team.ask(DEV_A, "output infra output")).toMatch(/has no root output on main.*outputs/);
});
