import { expect, test } from "vitest";
import { approve, shownToken } from "../../src/runs/approvals.ts";
import { blockersAtApply, isApprovable } from "../../src/runs/blockers.ts";
import { decide } from "../../src/runs/decisions.ts";
import { freezeToken, isThawed } from "../../src/runs/freezes.ts";
import { stepFor } from "../../src/runs/next-step.ts";
import { OPERATIONS } from "../../src/runs/operations.ts";
import { Order } from "../../src/runs/order.ts";
import { plainText } from "../../src/runs/phrase.ts";
import { GROUPS, rulesWith, viewWith } from "./views.ts";

const FREEZE = {
  id: "one",
  repo: "infra",
  repoName: "infra",
  user: "UADMIN",
  reason: "Sale",
  since: 1,
  until: 9,
};
const [ENDED, SECOND] = [
  { ...FREEZE, ended: true },
  { ...FREEZE, id: "two" },
];
const BASE = viewWith({ policy: { rules: [rulesWith({ break_glass: ["UANN"] })] } });

const under = (freezes, root = BASE.root, base = BASE) => ({
  ...base,
  root,
  policy: { ...base.policy, freezes },
});
const step = (view) => stepFor(view, new Order([view.root]), 1, 100);
const press = (view, user = "UBOB") => decide("approve", view, { user, groups: GROUPS });
const breakGlass = (view, seen = view) =>
  decide("break-glass", view, {
    user: "UANN",
    groups: GROUPS,
    reason: "Outage",
    shown: shownToken([view.root]) + freezeToken(seen),
  });
const kinds = (view) => blockersAtApply(view).map(({ kind }) => kind);

test.each(Object.keys(OPERATIONS))("a frozen %s can be neither approved nor applied", (operation) => {
  const view = under([FREEZE], BASE.root, viewWith({ run: { operation } }));
  expect(plainText(press(view).refused)).toContain("infra is frozen by UADMIN");
  expect(kinds(view)).toEqual(["freeze"]);
});

test.each([
  ["approved", FREEZE],
  ["waiting for lock", FREEZE],
  // No process ran during the freeze.
  ["approved", ENDED],
  ["waiting for lock", ENDED],
])("a root that was %s before a freeze needs one more press after it", (status, freeze) => {
  const waiting = under([freeze], { ...press(BASE), status });
  expect(kinds(waiting)).toHaveLength(1);
  const back = step(waiting);
  expect(back).toMatchObject({ status: "awaiting approval", approvals: [{ by: "UBOB" }] });

  const after = under([ENDED], back);
  expect(step(after)).toBeUndefined();
  expect(isApprovable(after)).toBe(true);
  const again = under([ENDED], press(after));
  expect(kinds(again)).toEqual([]);
  expect(step(again).status).toBe("waiting for lock");
});

test("Break glass passes the freezes that it was shown, also once they have ended, and no later one", () => {
  const broken = breakGlass(under([FREEZE]));
  expect(plainText(broken.notes.at(-1).text)).toContain("the freeze of infra");
  expect(kinds(under([FREEZE], broken))).toEqual([]);
  expect(step(under([ENDED], broken)).status).toBe("waiting for lock");

  const back = step(under([FREEZE, SECOND], broken));
  expect(back.status).toBe("awaiting approval");
  expect(kinds(under([FREEZE, SECOND], breakGlass(under([FREEZE, SECOND], back))))).toEqual([]);
});

test("Break glass from before a freeze, or from a form that did not show it, does not pass it", () => {
  expect(step(under([FREEZE], breakGlass(BASE))).status).toBe("awaiting approval");
  expect(plainText(breakGlass(under([FREEZE]), BASE).refused)).toContain("Press Break glass again");
});

test("Break glass passes no freeze once its giver has lost the right, whoever else approved", () => {
  const back = step(under([FREEZE], press(BASE)));
  const broken = breakGlass(under([FREEZE], back));
  expect(kinds(under([FREEZE], broken, viewWith()))).toEqual(["freeze"]);
});

test("Break glass that passes a freeze still meets a lock", () => {
  const view = under([FREEZE]);
  view.policy.locks = [{ repo: "infra", dir: "aws/dev", user: "UBOB", since: 0 }];
  expect(plainText(breakGlass(view).refused)).toMatch(/^Locked by UBOB/);
});

const converging = (run = {}) =>
  viewWith({
    branch: "main",
    run: { operation: "converge", requester: undefined, ...run },
    policy: { rules: [rulesWith({ converge_apply: "always" })] },
  });

test("converge skips a frozen root, and is due again when the last of its freezes has ended", () => {
  const skipped = step(under([FREEZE, SECOND], BASE.root, converging()));
  expect(skipped.status).toBe("skipped");
  expect([[FREEZE, SECOND], [SECOND], []].map((inForce) => isThawed(skipped, inForce))).toEqual([
    false,
    false,
    true,
  ]);
  expect(isThawed({ ...skipped, frozenBy: undefined }, [])).toBe(false);
});

test("converge asks for what it fetched before a freeze ended, and for what it plans again because of that end", () => {
  const later = { source: { ...converging().run.source, fetchedAt: 10 } };
  const statusIn = (run) => step(under([ENDED], BASE.root, converging(run)))?.status;
  expect([{}, { ...later, afterFreeze: true }, later].map(statusIn)).toEqual([
    undefined,
    undefined,
    "approved",
  ]);

  expect([8, 9].map((mergedAfter) => statusIn({ ...later, mergedAfter }))).toEqual([undefined, "approved"]);

  const byRule = approve(converging(), { by: "converge: always", how: "converge" }, {});
  expect(step(under([ENDED], byRule, converging())).status).toBe("awaiting approval");
});
