import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { goneRules, marksOf } from "../../src/config/rule-marks.ts";

const ROOT = { dir: "prod/db", workspace: "default" };
const STRICT = { match: "prod/*", approvals: 2 };
const ENV = { match: "prod/*", env: { A: "b" } };

function repoWith(rules) {
  const infra = { url: "https://example.com/infra.git", channels: ["C0INFRA"], approvers: ["S0SRE"], rules };
  return parseConfig(JSON.stringify({ repos: { infra } }), "tfchat.yml").repos.infra!;
}

test.each([
  ["reordered", [ENV, STRICT], []],
  ["given other settings", [{ ...STRICT, approvals: 3 }, ENV], []],
  ["given other globs that match", [{ ...STRICT, match: "prod/db" }, ENV], []],
  ["extended and edited", [{ match: ["prod/*", "live/*"], approvals: 3 }, ENV], []],
  ["removed beside one with the same glob", [ENV], ["match: prod/*"]],
  ["narrowed to other folders", [{ ...STRICT, match: "prod/web" }, ENV], ["match: prod/*"]],
  [
    "narrowed to another workspace",
    [{ ...STRICT, workspace: "blue" }, ENV, { match: "svc", workspaces: ["blue"] }],
    ["match: prod/*"],
  ],
  ["replaced by a lenient one", [{ match: "**", approvals: 1 }, ENV], ["match: prod/*"]],
])("a rule that is %s", (_how, rules, gone) => {
  expect(goneRules(repoWith(rules), ROOT, marksOf(repoWith([STRICT, ENV]), ROOT))).toEqual(gone);
});
