import { expect, test } from "vitest";
import { buttonsOf, labelsOf, textOf } from "../../src/demo/slack/reading.ts";
import { messageContent } from "../../src/demo/slack/validation.ts";
import { FULL_PLAN } from "../../src/runs/operations.ts";
import { queuedRoot } from "../../src/runs/root.ts";
import { runCard } from "../../src/slack/messages/run-card.ts";
import { linesOf } from "../support/many-roots.ts";

const run = {
  id: "abc123",
  operation: "full plan",
  trigger: "person",
  repo: "infra",
  requester: "U0DEV",
  request: { ...FULL_PLAN, dirs: [], all: false },
  source: { branch: "change", defaultBranch: "main", head: "a".repeat(40), base: "b".repeat(40) },
  rootCount: 200,
  orphanedRoots: [],
};
const rules = { approvers: ["S0SRE"], approvals: 1, destroy_approvals: 1, apply_from: "any_branch" };
const policy = { rules: [rules], approvalRules: [], groups: {}, admins: [], locks: [], unpromoted: [] };

function planned(counts, status = "awaiting approval") {
  const plan = {
    counts: { add: 0, change: 0, destroy: 0, ...counts },
    base: run.source.base,
    head: run.source.head,
    engine: { name: "terraform", version: "1.9.8" },
    changed: true,
    totals: { create: 1 },
    changes: [{}],
    checks: [],
    findingCount: 0,
    findingKinds: [],
  };
  return { status, plan };
}

/** Throws where the Slack stand-in would refuse the card. */
function cardOf200(fieldsOf) {
  const roots = Array.from({ length: 200 }, (_, index) => {
    const name = { run: run.id, index, dir: `aws/r${index}`, workspace: "default" };
    const root = queuedRoot({
      ...name,
      reason: "modules/app/main.tf changed",

      upstream: [],
      since: 0,
    });
    return { run, policy, tasks: [], root: { ...root, ...fieldsOf(index) } };
  });
  return messageContent(JSON.parse(JSON.stringify(runCard({ run, repoName: "infra", roots }))));
}

test("at 200 roots, destroys come first, then failures, and the rest is counted", () => {
  const special = { 198: { status: "plan failed" }, 199: planned({ destroy: 2 }) };
  const card = cardOf200(
    (index) => special[index] ?? (index < 100 ? { status: "no changes" } : planned({ add: 1 })),
  );

  const shown = Object.keys(linesOf(card));
  expect(shown.slice(0, 3)).toEqual(["aws/r199", "aws/r198", "aws/r100"]);
  expect(shown.length).toBeGreaterThanOrEqual(20);
  expect(textOf(card)).toContain("98 to add, 0 to change, 2 to destroy in all");
  expect(textOf(card)).toContain(`… and ${100 - shown.length} more roots`);
  expect(textOf(card)).toContain("100 roots unchanged");
  expect(labelsOf(card)).toEqual(["Approve all", "Open a root", "Reject all", "Cancel"]);
  expect(buttonsOf(card)[0].confirm).toMatchObject({
    style: "danger",
    text: { text: expect.stringContaining("destroy 2 resources") },
  });
});

test("long names that need escaping still fit, and the destroys that have no line are counted", () => {
  const card = cardOf200((index) => ({
    ...planned({ destroy: 1 }),
    dir: `aws/${"<本番&>".repeat(30)}${index}`,
    reason: "&".repeat(500),
    upstream: Array.from({ length: index }, (_, earlier) => earlier),
  }));
  const hidden = 200 - Object.keys(linesOf(card)).length;
  expect(hidden).toBeLessThan(200);
  expect(textOf(card)).toContain(`${hidden} awaiting approval, with ${hidden} to destroy`);
  expect(labelsOf(card)).toContain("Approve all");
});

test("the total leaves out what will never be applied", () => {
  const card = cardOf200((index) =>
    index === 0 ? planned({ add: 1 }) : planned({ destroy: 1 }, "rejected"),
  );
  expect(textOf(card)).toContain("1 to add, 0 to change, 0 to destroy in all");
  expect(Object.keys(linesOf(card))[0]).toBe("aws/r0");
});

test("the total and Approve all count what is forgotten", () => {
  const card = cardOf200((index) => planned(index < 2 ? { forget: 1 } : { add: 1 }));
  expect(textOf(card)).toContain("0 to destroy, 2 to forget in all");
  expect(JSON.stringify(buttonsOf(card))).toContain("It will destroy 0 resources and forget 2.");
});

test("the card names the commits of the default branch that its roots were last planned on", () => {
  const on = (digit) => {
    const root = planned({ add: 1 });
    return { ...root, plan: { ...root.plan, base: digit.repeat(40) } };
  };
  expect(textOf(cardOf200(() => on("1")))).toContain("base 1111111 (main)");
  expect(textOf(cardOf200((index) => on(index < 5 ? "1" : "2")))).toContain("base 1111111, 2222222 (main)");
});
