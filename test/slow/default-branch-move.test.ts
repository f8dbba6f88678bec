import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { rulesFor } from "../../src/config/rules.ts";
import { outdatesChecks, outdatesPlan } from "../../src/jobs/apply/default-branch-move.ts";
import { Repositories } from "../../src/jobs/repositories.ts";
import { step } from "../support/steps.ts";
import { repository } from "../git/setup.ts";

const state = (key) => `terraform {\n  backend "s3" {\n    bucket = "b"\n    key = "${key}"\n  }\n}\n`;
const reads = (key) =>
  `data "terraform_remote_state" "${key}" {\n  backend = "s3"\n  config = { bucket = "b", key = "${key}" }\n}\n`;
const RESOURCE = 'resource "terraform_data" "a" {}\n';
const FILES = {
  "README.md": "One\n",
  "app/main.tf": `${state("app")}${reads("net")}module "m" {\n  source = "../modules/m"\n}\n`,
  "app/note.txt": "One\n",
  "net/main.tf": state("net"),
  "other/main.tf": state("other"),
  "modules/m/main.tf": RESOURCE,
  "modules/later/main.tf": RESOURCE,
  "policy/deny.rego": "package main\n",
};
const ON_BRANCH = { "app/more.tf": 'module "later" {\n  source = "../modules/later"\n}\n' };

/** A plan of app on the branch `work`. Each question is about one commit on top of the plan's base. */
function planned({ files = {}, rule = {}, branch = "work", root = {}, plan = {} } = {}) {
  const remote = repository({ ...FILES, ...files });
  const rules = [{ match: "app", ...rule }];
  const repos = { infra: { url: remote.url, channels: ["C0INFRA"], approvers: ["U0SRE"], rules } };
  const repo = parseConfig(JSON.stringify({ repos }), "tfchat.yml").repos.infra!;
  const botEnv = { PATH: process.env.PATH! };
  const worker = { repositories: new Repositories({ dataDir: remote.dir, botEnv, github: undefined }) };
  const work = remote.commit("work", ON_BRANCH);
  const from = remote.commit("main", { "README.md": "Two\n" });
  const name = { dir: "app", workspace: "default", ...root };
  const headAt = (base) => (branch === "main" ? base : work);
  const codeAt = (base) => ({ repo, branch, base, head: headAt(base), root: name });
  const replansAt = (base) =>
    outdatesPlan(worker, codeAt(base), { base: from, head: headAt(from), ...plan }, rulesFor(repo, name));
  let moves = 0;
  const moved = (changes) => remote.commit(`move-${++moves}`, changes, { from });
  return {
    remote,
    replansAt,
    replans: (changes) => replansAt(moved(changes)),
    rechecks: (changes) => outdatesChecks(worker, codeAt(moved(changes)), from, rulesFor(repo, name)),
  };
}

const UNRELATED = {
  "README.md": "Three\n",
  "app/README.md": "New\n",
  ".github/workflows/ci.yml": "on: push\n",
  "other/more.tf": RESOURCE,
};

test.each(["work", "main"])("a plan of %s stands unless the move reaches its root", async (branch) => {
  const { replans } = planned({ branch });
  const more = { "new/main.tf": state("new"), "scripts/x.sh": "", ".gitattributes": "*.png binary\n" };
  expect(await replans({ ...UNRELATED, ...more })).toBe(false);
  // Only the branch calls that module.
  expect(await replans({ "modules/later/more.tf": "" })).toBe(branch === "work");
  for (const changes of [
    { "modules/m/main.tf": "" },
    { "app/terraform.tfvars": "a = 1\n" },
    { "whose.tfvars": "a = 1\n" },
    { ".terraform-version": "1.9.0\n" },
    { ".gitattributes": "*.tf text eol=crlf\n" },
    { "net/more.tf": RESOURCE },
    { net: null },
    { app: null },
  ])
    expect.soft(await replans(changes), JSON.stringify(changes)).toBe(true);
});

test("a conflict, a rewrite, a lost commit and the branch's own merge each need a new plan", async () => {
  const { remote, replans, replansAt } = planned();
  expect(await replans({ "app/more.tf": "# Theirs\n" })).toBe(true);
  expect(await replansAt(remote.forcePush("main", { "README.md": "Rewritten\n" }))).toBe(true);
  expect(await replansAt("1".repeat(40))).toBe(true);
  for (const how of ["merge", "squash"]) {
    const again = planned();
    expect(await again.replansAt(again.remote[how]("work"))).toBe(true);
  }
});

test("a submodule counts for the root that calls it", async () => {
  const library = repository({ "main.tf": RESOURCE });
  const [first, second] = [library.head(), library.commit("main", { "more.tf": "" })];
  const entry = (path) => `[submodule "${path}"]\n  path = ${path}\n  url = ${library.url}\n`;
  const { replans } = planned({
    files: {
      ".gitmodules": entry("used") + entry("unused"),
      used: { submodule: first },
      unused: { submodule: first },
      "app/library.tf": 'module "library" {\n  source = "../used"\n}\n',
    },
  });
  expect(await replans({ unused: { submodule: second } })).toBe(false);
  expect(await replans({ used: { submodule: second } })).toBe(true);
});

test("a root with unknown inputs may read any file but documentation and others' code, unless a rule lists them", async () => {
  const files = { "app/run.tf": 'data "external" "x" {\n  program = ["make"]\n}\n' };
  const guessed = planned({ files });
  expect(await guessed.replans(UNRELATED)).toBe(false);
  expect(await guessed.replans({ "data/x.json": "{}" })).toBe(true);
  const listed = planned({ files, rule: { inputs: ["scripts/**"] } });
  expect(await listed.replans({ "data/x.json": "{}" })).toBe(false);
  expect(await listed.replans({ "scripts/build.sh": "" })).toBe(true);
});

test("policies, tflint's settings and a gate's files count, since the plan was judged by the default branch's", async () => {
  const checked = planned({ rule: { policies: ["policy"], checks: { tflint: "warn" } } });
  expect(await checked.replans({ ...UNRELATED, "policy/README.md": "" })).toBe(false);
  expect(await checked.replans({ "policy/more.rego": "package main\n" })).toBe(true);
  expect(await checked.replans({ policy: null })).toBe(true);
  expect(await checked.replans({ ".tflint.hcl": "config {}\n" })).toBe(true);

  const after_plan = [step("gate", 'cd "$TFCHAT_BASE_DIR" && sh .ci/gate.sh')];
  const gated = planned({ rule: { steps: { after_plan }, inputs: ["*.txt"] } });
  expect(await gated.replans(UNRELATED)).toBe(false);
  expect(await gated.replans({ ".checkov.yaml": "" })).toBe(true);
  expect(await gated.replans({ ".ci/gate.sh": "false\n" })).toBe(true);
});

test("a step before the apply does not run an outdated script from the plan's files", async () => {
  const steps = { before_apply: [step("window", "sh ../scripts/window.sh")] };
  const guessed = planned({ branch: "main", rule: { steps } });
  expect(await guessed.replans(UNRELATED)).toBe(false);
  expect(await guessed.replans({ "scripts/window.sh": "false\n" })).toBe(true);
  const listed = planned({ branch: "main", rule: { steps, inputs: ["scripts/**"] } });
  expect(await listed.replans({ "data/x.json": "{}" })).toBe(false);
  expect(await listed.replans({ "scripts/window.sh": "false\n" })).toBe(true);
});

test("a root that must be promoted first counts, and so does a deleted root if the state is empty", async () => {
  expect(await planned({ rule: { after: ["other"] } }).replans({ "other/more.tf": RESOURCE })).toBe(true);
  expect(await planned().replans({ other: null })).toBe(false);
  expect(await planned({ plan: { emptyState: "s3://b/app" } }).replans({ other: null })).toBe(true);
});

test("the checks under the lock are made again for a new address, a step's files, and an orphan's possible heir", async () => {
  const plain = planned();
  expect(await plain.rechecks({ ...UNRELATED, closed: "" })).toBe(false);
  expect(await plain.rechecks({ "twin/main.tf": state("app") })).toBe(true);

  const before_apply = [step("window", 'test ! -e "$TFCHAT_BASE_DIR/closed"')];
  const gated = planned({ rule: { steps: { before_apply } } });
  expect([await gated.replans({ closed: "" }), await gated.rechecks({ closed: "" })]).toEqual([false, true]);

  const orphan = planned({ branch: "main", root: { dir: "gone", lastCommit: "1".repeat(40) } });
  expect(await orphan.replans(UNRELATED)).toBe(false);
  expect(await orphan.rechecks({ "README.md": "Three\n" })).toBe(false);
  expect(await orphan.rechecks({ "other/more.tf": RESOURCE })).toBe(true);
});

test("a module counts once nothing calls it, since it is then a root", async () => {
  const files = {
    "other/call.tf": 'module "twin" {\n  source = "../twin"\n}\n',
    "twin/main.tf": `provider "aws" {}\n${RESOURCE}`,
  };
  const move = { "other/call.tf": null };
  expect.soft(await planned({ files, rule: { after: ["twin", "net"] } }).replans(move)).toBe(true);
  expect.soft(await planned({ files }).rechecks(move)).toBe(true);
});
