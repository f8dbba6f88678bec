import { expect, test } from "vitest";
import { convergeRule, placesAtNewHead, whyConvergeAsks } from "../../src/runs/converge.ts";
import { HOLD, rulesWith, stateWith, viewWith } from "./views.ts";

test.each([
  [["safe"], { drift: { total: 1 } }, "it reverts a change that was made by hand"],
  [["safe"], { riskCount: 1 }, "it has a risk"],
  [["safe"], { riskCount: undefined }, "looked for no risks"],
  [["safe"], { findingCount: 1 }, "it has a finding"],
  [["safe"], { counts: { add: 1, destroy: 1 } }, "it destroys or replaces something"],
  [["safe"], { counts: { destroy: 0, forget: 1 } }, "it forgets a resource"],
  [["always", "safe"], { counts: { destroy: 1 } }, "it destroys or replaces something"],
  [["always"], { counts: { destroy: 1 }, knowsBefore: false }, "cannot tell which code made it"],
  [["always"], { findingKinds: ["empty-state"] }, "its state is empty"],
  [["always"], { findingKinds: ["cross-root-destroy"] }, "another root imports"],
  [["always"], { comparison: { without: ["app"] } }, "could not be planned"],
  [["always"], { findingKinds: ["unknown-action"] }, "an action that tfchat does not know"],
])("under %j, a plan with %j asks", (modes, facts, why) => {
  const rules: any = modes.map((mode: any) => rulesWith({ converge_apply: mode }));
  const harmless = viewWith({ branch: "main", run: { operation: "converge" }, policy: { rules } });
  const view: any = { ...harmless, root: { ...harmless.root, plan: { ...harmless.root.plan, ...facts } } };
  expect(convergeRule(harmless)).toBe(`converge: ${modes.at(-1)}`);
  expect(convergeRule(view)).toBeUndefined();
  expect(whyConvergeAsks(view)).toContain(why);
});

test("at a new head, a root that was applied keeps its line, and its new plan gets another", () => {
  const statuses = ["applied", "awaiting approval", "no changes", "apply failed"];
  const roots: any[] = statuses.map((status, index) => ({
    status,
    index,
    dir: `r${index}`,
    workspace: "default",
  }));
  const wanted = ["r0", "r1", "r2", "r3", "new"].map((dir) => ({ dir, workspace: "default" }));
  expect(Object.fromEntries(placesAtNewHead(roots, wanted))).toEqual({ r0: 4, r1: 1, r2: 2, r3: 5, new: 6 });
});

test("an empty state that version 0.1 applied is not filled again unasked", () => {
  const rules: any = [rulesWith({ converge_apply: "always" })];
  const asks = (facts: object, emptyState?: string) => {
    const lastApply = { ...HOLD, outcome: "applied" };
    const state = stateWith({ lastApply, matchesCommit: { repo: "infra", base: "b", head: "b" }, ...facts });
    const view: any = viewWith({ branch: "main", run: { operation: "converge" }, policy: { rules, state } });
    return whyConvergeAsks({ ...view, root: { ...view.root, plan: { ...view.root.plan, emptyState } } });
  };
  expect(asks({}, "s3://states/dev")).toContain("may have been destroyed on purpose");
  expect(asks({})).toBeUndefined();
  expect(asks({ engine: "terraform" }, "s3://states/dev")).toBeUndefined();
});
