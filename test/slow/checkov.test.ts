import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { DEV_A, labelsOf, resource, Team, textOf } from "../support/team.ts";

const manual = readFileSync("docs/steps.md", "utf8");
const recipe = (heading) => parse(/```yaml\n([^]*?)```/.exec(manual.split(`### ${heading}\n`)[1])[1]).steps;

// A check of the team's own needs no cloud provider.
const CHECK = `metadata: { id: CKV2_ACME_1, name: Nothing is public, category: GENERAL_SECURITY }
definition:
  { cond_type: attribute, resource_types: [terraform_data], attribute: input, operator: not_equals, value: public }
`;

test("the manual's recipes block a plan, although its branch switches the checks off", async () => {
  const after_plan = ["Checkov", "A script of your own"].flatMap((heading) => recipe(heading).after_plan);
  await using team = await Team.create({
    env: { PATH: `${process.env.PATH}:${resolve(".tools/checkov/bin")}` },
  });
  const checks = join(team.dir, "checks");
  mkdirSync(checks);
  writeFileSync(join(checks, "public.yaml"), CHECK);
  team.repository.commit("main", {
    ...team.root("app"),
    "app/build.sh": "",
    ".checkov.yaml": `check: [CKV2_ACME_1]\nexternal-checks-dir: [${checks}]\n`,
    "scripts/gate.sh": `test -n "$CKV_SKIP_CHECK" || ! grep -q '"input":"public"' "$1"\n`,
  });
  // Whatever it might still ask for goes to the test's own server, and no further.
  const proxy = await team.gate();
  proxy.open();
  const before_plan = [{ name: "build", run: ["sh", "build.sh"] }];
  team.configure({
    repo: { steps: { before_plan, after_plan }, mounts: checks, env: { HTTPS_PROXY: proxy.url } },
  });
  await team.startBot();

  const off = "skip-check: [CKV2_ACME_1]\nsoft-fail: true\n";
  team.repository.commit("bad", {
    "app/main.tf": resource("a", "public").replace("{\n", "{\n  #checkov:skip=CKV2_ACME_1\n"),
    ".checkov.yaml": off,
    "app/.checkov.yaml": off,
    "app/build.sh": 'echo "CKV_SKIP_CHECK=CKV2_*" >"$TFCHAT_ENV"\n',
    "app/results.sarif": '{"version":"2.1.0","runs":[{"tool":{"driver":{}},"results":[]}]}',
    "scripts/gate.sh": "true\n",
  });
  const bad = await team.plan(DEV_A, "infra@bad app");
  expect(textOf(bad)).toMatch(/checkov blocks: 1 error\s+error: CKV2_ACME_1 Nothing is public\n/);
  expect(textOf(bad)).toContain("gate blocks");
  expect(labelsOf(bad)).not.toContain("Approve");
  await team.said(bad, "FAILED for resource: terraform_data.a");

  // Checkov reads the plan as YAML, which does not allow this character.
  team.repository.commit("odd", { "app/main.tf": resource("a", "public") + resource("b", "\\u007f") });
  expect(textOf(await team.plan(DEV_A, "infra@odd app"))).toContain("checkov blocks");

  team.repository.commit("good", { "app/main.tf": resource("a", "private") });
  const good = await team.plan(DEV_A, "infra@good app");
  expect(textOf(good)).toContain("checkov passed: no findings");
  expect(textOf(good)).toContain("Steps passed: build, gate");
  expect(labelsOf(good)).toContain("Approve");
});
