import { expect, test } from "vitest";
import { maskReview } from "../../src/review/mask.ts";
import { parsePlan } from "../../src/review/plan-json.ts";
import { reviewPlan } from "../../src/review/review.ts";
import { matchRules } from "../../src/runs/approval-rules.ts";
import { Redactor } from "../../src/support/redact.ts";
import { readPlanText } from "../../src/terraform/plan-text.ts";

function drifted(before, after, more = {}) {
  const marks = { key: true };
  const actions = [after ? "update" : "delete"];
  const change = { actions, before, after, before_sensitive: marks, after_sensitive: marks };
  return { address: "aws_iam_role.a", type: "aws_iam_role", change, ...more };
}

function review(...resource_drift) {
  const plan = parsePlan(JSON.stringify({ format_version: "1.2", planned_values: {}, resource_drift }));
  return reviewPlan(plan, { refreshOnly: true });
}

test("refreshes that differ in anything, a secret included, have different fingerprints", () => {
  const reviews = [
    review(),
    review(drifted({ key: "a" }, { key: "b" })),
    review(drifted({ key: "a" }, { key: "c" })),
    review(drifted({ key: "a" }, null)),
    review(drifted({ tags: null }, { tags: {} })),
    review(drifted({ tags: null }, { tags: {} }, { previous_address: "aws_iam_role.old" })),
  ];
  expect(new Set(reviews.map(({ fingerprint }) => fingerprint)).size).toBe(reviews.length);
});

test.each([
  [{ tags: null, rule: [{ names: null }] }, { tags: {}, rule: [{ names: [] }] }, []],
  [{ tags: { a: "1" } }, { tags: { a: "1", b: "" } }, ["refresh"]],
  [{ public: null }, { public: false }, ["refresh"]],
  [{ id: "a" }, null, ["forget"]],
])("%j read as %j is %j", (before, after, actions) => {
  const { changes, onlyReads } = review(drifted(before, after));
  expect(changes.map(({ action }) => action)).toEqual(actions);
  expect(onlyReads).toBe(actions.length === 0);
});

test("a changed secret and its copy are masked", () => {
  const whole = review(
    drifted({ key: "old-secret", url: "", size: 1 }, { key: "new-secret", url: "x:new-secret", size: 2 }),
  );
  const masked = maskReview(whole, new Redactor());
  expect(masked.groups[0].attributes).toContainEqual({ path: "size", before: "1", after: "2" });
  expect(JSON.stringify(masked)).not.toContain("-secret");
});

test("a password that was set by hand is masked, although nothing marks it", () => {
  const set = (DB_PASSWORD) => ({ variables: { DB_PASSWORD } });
  for (const after of [set("new-hunter2"), null]) {
    const redactor = new Redactor();
    const masked = maskReview(review(drifted(set("old-hunter2"), after)), redactor);
    expect(JSON.stringify(masked)).not.toContain("hunter2");
    expect(redactor.scrub("old-hunter2")).toBe("(sensitive)");
  }
});

test("approval rules see a refresh as an update, and an object that is gone as forgotten", () => {
  const counts = (after) =>
    Object.values(
      matchRules(
        [{ actions: ["update"] }, { actions: ["forget"] }],
        review(drifted({ size: 1 }, after)),
        String,
      ),
    ).map(({ count }) => count);
  expect([counts({ size: 2 }), counts(null)]).toEqual([
    [1, 0],
    [0, 1],
  ]);
});

test("the diff never says that the infrastructure matches the code", () => {
  const stdout =
    "\nNo changes. Your infrastructure still matches the configuration.\n\nTerraform has checked.\n";
  expect(readPlanText(stdout, true).text).toBe("");
});
