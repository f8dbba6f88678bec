import { expect, test } from "vitest";
import { blockersOf } from "../../src/runs/blockers.ts";
import { HELD, HOLD, rulesWith, stateWith, viewWith } from "./views.ts";

const held = { state: stateWith({ branchHold: HOLD }) };
const lockOf = (user: string) => ({ locks: [{ repo: "infra", dir: "aws/dev", user, since: 0 }] });
const sharesWithProd = { rules: [rulesWith(), rulesWith({ apply_from: "default_branch" })] };

test.each([
  ["another branch", { standing: held }, ["branch-hold"]],
  ["the default branch", { standing: held, branch: "main" }, ["branch-hold"]],
  ["the holder's other branch", { standing: held, run: { requester: HOLD.user } }, ["branch-hold"]],
  ["the held branch", { standing: held, branch: "held" }, []],
  [
    "its namesake in another repository",
    { standing: held, branch: "held", run: { repo: "apps" } },
    ["branch-hold"],
  ],
  ["a branch with the held commit", { standing: held, root: { contains: [HELD] } }, []],
  [
    "a branch with an earlier held commit",
    { standing: held, root: { contains: ["earlier"] } },
    ["branch-hold"],
  ],
  ["a plan that was given the hold", { standing: held, root: { takesOver: HOLD.id } }, []],
  [
    "a plan that was given an earlier hold",
    { standing: held, root: { takesOver: "earlier" } },
    ["branch-hold"],
  ],
  [
    "the branch that was interrupted",
    { standing: { state: stateWith({ interruption: HOLD }) }, branch: "held" },
    ["interruption"],
  ],
  ["a root that someone else locked", { standing: lockOf("UANN") }, ["lock"]],
  ["a root that the requester locked", { standing: lockOf("UDEV") }, []],
  ["a branch, on a state that is applied from the default one", { standing: sharesWithProd }, ["apply-from"]],
  ["the default branch, on that state", { standing: sharesWithProd, branch: "main" }, []],
])("what blocks %s", (_name, differences, kinds) => {
  expect(blockersOf(viewWith(differences)).map(({ kind }) => kind)).toEqual(kinds);
});
