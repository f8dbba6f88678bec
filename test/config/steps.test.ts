import { expect, test } from "vitest";
import { effectiveRules } from "../../src/config/effective-rules.ts";
import { inputRules, rulesFor } from "../../src/config/rules.ts";
import { load, repoWith, withKeys } from "./samples.ts";

const root = (dir) => ({ dir, workspace: "default" });
const names = (steps) => steps.map(({ name }) => name);

const LAYERS = [
  "steps: { after_plan: [{ name: scan, run: [checkov, -d, .] }] }",
  "rules:",
  "  - { match: prod, steps: { after_plan: [{ name: cost, run: infracost }, { name: scan, run: [checkov, -d, .] }] } }",
  "  - { match: prod, steps: { after_plan: [] } }",
  "  - { match: strict, steps: { after_plan: { name: scan, run: [trivy] }, before_apply: { name: ask, run: ./ask } } }",
];

test("the steps of all matching rules add up, and one that is given twice runs once", () => {
  expect(rulesFor(repoWith(...LAYERS), root("prod")).steps.after_plan).toEqual([
    { name: "scan", run: ["checkov", "-d", "."], report: "text", level: "block", timeout_minutes: 10 },
    { name: "cost", run: ["infracost"], report: "text", level: "block", timeout_minutes: 10 },
  ]);
});

test("a root that shares a state gets the other's steps, and its plan is made again", () => {
  const config = load(withKeys(...LAYERS));
  const rules = (sharers) => effectiveRules(config, config.repos.infra, root("prod"), sharers);
  const shared = rules([{ repo: "infra", ...root("strict") }]);
  expect(names(shared.steps.after_plan)).toEqual(["scan", "cost", "scan"]);
  expect(names(shared.steps.before_apply)).toEqual(["ask"]);
  expect(shared.digest).not.toBe(rules([]).digest);
});

test("only steps before the plan are inputs", () => {
  const inputs = (phase) =>
    inputRules(rulesFor(repoWith(`steps: { ${phase}: { name: a, run: b } }`), root("prod")));
  const without = inputRules(rulesFor(repoWith(), root("prod")));
  for (const phase of ["after_plan", "before_apply", "after_apply"]) expect(inputs(phase)).toEqual(without);
  for (const phase of ["before_init", "before_plan"]) expect(inputs(phase)).not.toEqual(without);
});

test.for([
  ["after_plan: { name: a, run: checkov -d . }", /run holds a command line/],
  ["after_plan: { name: a, run: [./scan.sh | tee] }", /run holds a command line/],
  ["after_plan: { name: a, run: [] }", /run /],
  ["after_plan: { run: checkov }", /name /],
  ["after_plan: { name: a, run: b, level: off }", /level /],
  ["after_plann: { name: a, run: b }", /after_plann.*Did you mean after_plan/],
])("%s is refused", ([steps, message]) => {
  expect(() => repoWith(`steps: { ${steps} }`)).toThrow(message);
});
