import { afterAll, afterEach, assert, beforeAll, expect, test } from "vitest";
import { applyAll, cardOf, inputOf, linesOf, publisher, reader } from "../support/many-roots.ts";
import { DEV_A, labelsOf, resource, SRE_A, Team, textOf } from "../support/team.ts";

const FAILING = `resource "terraform_data" "broken" {
  provisioner "local-exec" {
    command = "exit 1"
  }
}
`;

let team: Team;
beforeAll(async () => {
  team = await Team.start({
    files: () => ({ "README.md": "Infrastructure\n" }),
    repo: {
      rules: [
        { match: "chain/middle", depends_on: "chain/top" },
        { match: "chain/bottom", depends_on: "chain/middle" },
        { match: "live/tofu/**", engine: "opentofu" },
      ],
    },
  });
});
afterEach(() => assert.deepEqual(team.slack.api.rejections, []));
afterAll(() => team.stop());

test("a new function waits for a new network, and gets its real output", async () => {
  team.repository.commit("create", {
    ...team.root("aws/network", publisher("vpc-1")),
    ...team.root("aws/function", reader(team, "aws-network")),
  });
  const card = await team.plan(DEV_A, "infra@create");
  expect(linesOf(card)["aws/function"]).toMatch(/Waiting for upstream.*after aws\/network/);

  await team.press(SRE_A, card, "Approve all");
  await team.shows(card, "Awaiting approval aws/function");
  expect(team.inState("aws/function")).toEqual([]);
  await applyAll(team, card);
  expect(inputOf(team, "aws-function", "reader")).toBe("vpc-1");
  team.repository.merge("create");
});

test("downstream keeps its approval when its upstream's apply leaves its plan the same", async () => {
  team.repository.commit("same", {
    "aws/network/subnet.tf": resource("subnet"),
    "aws/function/log.tf": resource("log"),
  });
  const card = await team.plan(DEV_A, "infra@same");
  const before = team.backend.requests.length;
  await applyAll(team, card);
  await team.said(card, /aws\/function: The root was planned again after its upstream.*approvals stand/);
  const writes = team.backend.requests.slice(before).filter(({ method }) => method === "POST");
  expect(writes.map(({ name }) => name).join()).toMatch(/^(aws-network,)+(aws-function,?)+$/);
  team.repository.merge("same");
});

test("downstream needs approval again when its upstream's apply changes its plan", async () => {
  team.repository.commit("differs", {
    "aws/network/main.tf": publisher("vpc-2"),
    "aws/function/alarm.tf": resource("alarm"),
  });
  const card = await team.plan(DEV_A, "infra@differs");
  await team.press(SRE_A, card, "Approve all");
  await team.said(card, /aws\/function: .*needs approval again[^]*terraform_data\.reader/);
  expect(team.inState("aws/function")).not.toContain("terraform_data.alarm");

  await team.shows(card, "Awaiting approval aws/function · 1 to add, 1 to change");
  await applyAll(team, card);
  expect(inputOf(team, "aws-function", "reader")).toBe("vpc-2");
  team.repository.merge("differs");
});

test("--destroy takes the roots down in reverse", async () => {
  const card = await team.plan(DEV_A, "infra aws --destroy");
  expect(linesOf(card)["aws/network"]).toContain("after aws/function");
  await applyAll(team, card);
  expect([...team.inState("aws/network"), ...team.inState("aws/function")]).toEqual([]);
});

test("a failure stops its dependents, also beyond an unchanged root, and nothing else", async () => {
  team.repository.commit("chain", {
    ...team.root("chain/top", FAILING),
    ...team.root("chain/middle"),
    ...team.root("chain/bottom", resource("bottom")),
    ...team.root("chain/aside", resource("aside")),
  });
  const card = await team.plan(DEV_A, "infra@chain");
  await team.press(SRE_A, card, "Approve all");
  await team.shows(card, /^❌ Ended with failures/);
  expect(linesOf(card)["chain/bottom"]).toMatch(
    /Skipped.*depends on chain\/top, which ended as "apply failed"/,
  );
  expect(team.inState("chain/bottom")).toEqual([]);
  expect(team.inState("chain/aside")).toEqual(["terraform_data.aside"]);
  expect(labelsOf(card)).toEqual(["Re-plan", "Revert"]);
});

function units(top: string, mocks: string) {
  const include = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n';
  const unit = (name: string) => `${include}\nterraform {\n  source = "../../../modules//${name}"\n}\n`;
  return {
    "live/root.hcl": `remote_state {
  backend  = "http"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { address = "${team.backend.address("")}\${path_relative_to_include()}" }
}
`,
    [`live/${top}/network/terragrunt.hcl`]: unit("network"),
    [`live/${top}/function/terragrunt.hcl`]: `${unit("function")}
dependency "network" {
  config_path = "../network"
  ${mocks}
}

inputs = { vpc = dependency.network.outputs.id }
`,
    "modules/network/main.tf": publisher("vpc-real"),
    "modules/function/main.tf":
      'variable "vpc" {}\n\nresource "terraform_data" "function" {\n  input = var.vpc\n}\n',
  };
}

test("a Terragrunt plan on mock outputs is provisional, and the apply gets the real output", async () => {
  team.repository.commit("mocks", units("dev", 'mock_outputs = { id = "vpc-mock" }'));
  const card = await team.plan(DEV_A, "infra@mocks");
  expect(linesOf(card)["live/dev/function"]).toMatch(/after live\/dev\/network · Uses mock outputs/);
  expect(labelsOf(await cardOf(team, card, "live/dev/function"))).not.toContain("Approve");
  expect(await team.refusal(SRE_A, card, "Approve all")).toContain("live/dev/function: Uses mock outputs");

  await team.shows(card, "Awaiting approval live/dev/function");
  await applyAll(team, card);
  expect(inputOf(team, "dev/function", "function")).toBe("vpc-real");
  expect(JSON.stringify(team.backend.requests)).not.toContain("vpc-mock");
});

test("a Terragrunt unit without mocks waits for its upstream, on the engine that the rules name", async () => {
  team.repository.commit("no-mocks", units("tofu", ""));
  const card = await team.plan(DEV_A, "infra@no-mocks");
  expect(linesOf(card)["live/tofu/function"]).toMatch(/Waiting for upstream.*after live\/tofu\/network/);

  await team.press(SRE_A, card, "Approve all");
  await team.shows(card, "Awaiting approval live/tofu/function");
  await applyAll(team, card);
  expect(inputOf(team, "tofu/function", "function")).toBe("vpc-real");
  const [, version] = /OpenTofu (\d\S+)/.exec(textOf(await cardOf(team, card, "live/tofu/function")))!;
  expect(team.backend.state("tofu/function").terraform_version).toBe(version);
});
