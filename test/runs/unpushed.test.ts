import { expect, test } from "vitest";
import { blockersAtApply, isApprovable } from "../../src/runs/blockers.ts";
import { onDefaultBranch } from "../../src/runs/run.ts";
import { viewWith } from "./views.ts";

test.each(["feature", "main"])("unpushed code on top of %s can be neither approved nor applied", (branch) => {
  const pushed = viewWith({ branch });
  const view = viewWith({ run: { source: { ...pushed.run.source, unpushed: true } } });
  expect([pushed, view].map(isApprovable)).toEqual([true, false]);
  expect(blockersAtApply(view).map(({ kind }) => kind)).toEqual(["unpushed"]);
  expect(onDefaultBranch(view.run.source)).toBe(false);
});
