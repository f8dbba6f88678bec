import { expect, test } from "vitest";
import { commitStatuses, finalApply, type BranchRoot } from "../../src/runs/commit-status.ts";

function entry(status: string, more: Partial<BranchRoot> = {}) {
  const root = { status, since: 0, plan: { checks: [] } };
  return { label: status, affected: true, afterMerge: false, isFullPlan: true, root, ...more } as BranchRoot;
}

test("applied and unchanged roots turn the apply status green, and allow the merge", () => {
  const roots = [entry("applied"), entry("no changes")];
  expect(commitStatuses(roots)[1]?.state).toBe("success");
  expect(finalApply(roots)).toBe(roots[0]!.root);
});

test.each([
  ["a targeted apply", entry("applied", { isFullPlan: false }), "pending"],
  ["a root that its upstream's apply may change", entry("no changes", { awaitsUpstream: true }), "pending"],
  ["an interrupted apply", entry("interrupted"), "failure"],
  ["a root that is applied after the merge", entry("awaiting approval", { afterMerge: true }), "success"],
])("%s keeps the pull request from being merged", (_, other, state) => {
  expect(commitStatuses([entry("applied"), other])[1]?.state).toBe(state);
  expect(finalApply([entry("applied"), other])).toBeUndefined();
});

test("applying a root that the branch does not affect merges nothing", () => {
  expect(finalApply([entry("applied", { affected: false })])).toBeUndefined();
});

test("an excluded unit is named, and neither waited for nor called applied", () => {
  const off = entry("off", { root: { status: "skipped", excluded: true } as BranchRoot["root"] });
  expect(commitStatuses([off])).toMatchObject([
    { state: "success", description: "Nothing was planned; Terragrunt skipped off" },
    { state: "success", description: "Nothing was applied; Terragrunt skipped off" },
  ]);
  expect(finalApply([entry("applied"), off])).toBeUndefined();
});

test("changes that were not applied fail the apply status", () => {
  const barred = entry("skipped", { label: "app" });
  barred.root!.excluded = true;
  expect(commitStatuses([barred])).toMatchObject([
    { state: "success" },
    { state: "failure", description: "1 root not applied; Terragrunt skipped app" },
  ]);
  expect(commitStatuses([entry("not applied")])[1]?.state).toBe("failure");
});

test.each([
  ["no changes on mock outputs", "no changes", { plan: { checks: [], usesMockOutputs: true } }],
  ["an apply that was rolled back", "applied", { displaced: true }],
])("%s is no proof for the apply status or the merge", (_, status, fields) => {
  const unproven = entry(status);
  Object.assign(unproven.root!, fields);
  expect(commitStatuses([entry("applied"), unproven])[1]?.state).toBe("pending");
  expect(finalApply([entry("applied"), unproven])).toBeUndefined();
});

test("a passing status names what it does not cover", () => {
  const later = entry("awaiting approval", { afterMerge: true });
  expect(commitStatuses([entry("applied"), later])[1]?.description).toBe(
    "Applied, but for 1 root to apply after the merge",
  );
  const deleted = entry("old", { root: undefined, isFullPlan: false, orphaned: true });
  expect(commitStatuses([deleted]).map(({ description }) => description)).toEqual([
    "Nothing was planned; resources left behind in old",
    "Nothing was applied; resources left behind in old",
  ]);
  expect(finalApply([entry("applied"), deleted])).toBeUndefined();
});

test("a retired root is named, and neither waited for nor called applied", () => {
  const root = { status: "skipped", excluded: true, retired: true } as BranchRoot["root"];
  const old = entry("old", { root });
  expect(commitStatuses([old])).toMatchObject([
    { state: "success", description: "Nothing was planned; retired: old" },
    { state: "success", description: "Nothing was applied; retired: old" },
  ]);
  expect(finalApply([old])).toBeUndefined();
  expect(finalApply([entry("applied"), old])?.status).toBe("applied");
});
