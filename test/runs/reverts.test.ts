import { expect, test } from "vitest";
import { blockersAtApply } from "../../src/runs/blockers.ts";
import { plainText } from "../../src/runs/phrase.ts";
import {
  describeIrreversible,
  offersRevert,
  whyNotRevertible,
  withAppliedCode,
} from "../../src/runs/reverts.ts";
import { planWith, rulesWith, viewWith } from "./views.ts";

const revert = { of: "earlier", caution: [] };

test.each([
  ["tfchat's commit with earlier inputs", {}, {}, []],
  ["anyone else's commit", { revert: undefined }, {}, ["apply-from"]],
  ["other inputs", {}, { defaultInputs: ["older"] }, ["apply-from"]],
  ["a root without an earlier apply", {}, { defaultInputs: undefined }, ["apply-from"]],
  ["--destroy", { operation: "destroy" }, {}, ["apply-from"]],
  ["--target", { operation: "targeted plan" }, {}, ["apply-from"]],
  ["--replace", { operation: "replace" }, {}, ["apply-from"]],
  ["apply_from: none", {}, { rules: [rulesWith({ apply_from: "none" })] }, ["apply-from"]],
])("before its merge, a revert with %s", (_, run: any, policy: any, blockers) => {
  const view = viewWith({
    run: { revert, ...run },
    policy: { rules: [rulesWith({ apply_from: "default_branch" })], defaultInputs: ["inputs"], ...policy },
  });
  expect(blockersAtApply(view).map(({ kind }) => kind)).toEqual(blockers);
});

test.each([
  ["main", "full plan", true, ["inputs"]],
  ["main", "converge", true, ["inputs"]],
  ["main", "full plan", false, []],
  ["main", "targeted plan", true, []],
  ["main", "destroy", true, []],
  ["feature", "full plan", true, []],
])(
  "an apply from %s (%s, succeeded: %s) vouches for the inputs %j",
  (branch, operation: any, succeeded, inputs) => {
    const { run, root } = viewWith({ branch, run: { operation } });
    const noted = withAppliedCode({} as any, run, root as any, succeeded);
    expect(noted!.flatMap(({ defaultInputs }) => defaultInputs ?? [])).toEqual(inputs);
  },
);

test.each([
  ["full plan", [{ status: "rejected" }], "applied nothing"],
  ["full plan", [{ status: "apply failed", apply: { touchedNothing: true } }], "applied nothing"],
  ["full plan", [{ status: "applied", apply: {} }, { status: "applying" }], "still being applied"],
  ["state rm", [{ status: "applied", apply: {} }], "changed only the state"],
  ["refresh", [{ status: "applied", apply: {} }], "changed only the state"],
  ["destroy", [{ status: "applied", apply: {}, dir: "app", workspace: "dev" }], "/tf plan infra app -w dev"],
])("a %s with the roots %j is not reverted", (operation: any, roots: any, why) => {
  const { run } = viewWith({ run: { operation } });
  expect(plainText(whyNotRevertible(run, roots, "infra")!)).toContain(why);
  expect(offersRevert(run, roots)).toBe(false);
});

test("the card counts all that the run lost, and does not take a failed apply's losses for certain", () => {
  const gone = Array.from({ length: 500 }, (_, at) => ({
    address: `a.b[${at}]`,
    action: "destroy" as const,
  }));
  const plan = planWith([
    ...gone,
    { address: "a.db", action: "replace" },
    { address: "a.c", action: "forget" },
  ]);
  const { run, root } = viewWith({ root: { plan, status: "apply failed" } as any });
  expect(plainText(describeIrreversible(run, [root as any]))).toMatch(
    /aws\/dev set out to do this.*destroyed a.b\[0\], a.b\[1\], a.b\[2\] and 497 more, replaced a.db, forgot 1 object$/,
  );
});
