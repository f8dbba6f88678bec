import { expect, test } from "vitest";
import { labelsOf, textOf } from "../../src/demo/slack/reading.ts";
import { messageContent } from "../../src/demo/slack/validation.ts";
import { runCard } from "../../src/slack/messages/run-card.ts";
import { planWith, rulesWith, viewWith } from "../runs/views.ts";

const ACTIONS = ["create", "update", "replace", "destroy", "move", "import", "forget"] as const;

/** The card as Slack takes it; what Slack would refuse throws. */
function cardOf(differences: Parameters<typeof viewWith>[0]) {
  const view = viewWith(differences);
  return messageContent(JSON.parse(JSON.stringify(runCard({ ...view, roots: [view] }))));
}

test("the card leads with what is lost, and ends with who may approve", () => {
  const changes = ACTIONS.map((action) => ({ address: `a.to_${action}`, action }));
  const plan = planWith(changes, [{ name: "url", action: "update" }]);
  const card = cardOf({
    root: { plan, workspace: "blue" },
    policy: { rules: [rulesWith({ approvals: 2 })] },
  });
  expect(textOf(card).split("\n")).toEqual([
    "📋 Awaiting approval · infra@feature aws/dev -w blue",
    "⚠️ This plan destroys 1 resource, replaces 1 and forgets 1",
    "2 to add, 1 to change, 2 to destroy, 1 to move, 1 to import, 1 to forget, 1 output change",
    "- destroy a.to_destroy",
    "± replace a.to_replace",
    ". forget  a.to_forget",
    "~ update  a.to_update",
    "+ create  a.to_create",
    "< import  a.to_import",
    "> move    a.to_move",
    "~ output  url",
    "Requested by <@UDEV> · head aaaaaaa · base bbbbbbb (main) · Terraform 1.9.8 · run abcdefgh",
    "Needs 2 approvals from <!subteam^SSRE>.",
    "Read the diff in the thread, then approve or reject.",
  ]);
});

test.each([
  ["short", "key"],
  ["long", "k".repeat(500)],
  ["Japanese", "鍵".repeat(500)],
  ["escaped", '\\"<&>'.repeat(100)],
])("10,000 resources with %s addresses give a valid card that counts what it left out", (_kind, key) => {
  const changes = Array.from({ length: 10_000 }, (_, index) => ({
    address: `a.b["${index}${key}"]`,
    action: ACTIONS[index % ACTIONS.length]!,
  }));
  const card = cardOf({ root: { plan: planWith(changes) } });
  const lines = textOf(card).split("\n");
  for (const action of ACTIONS) {
    const shown = lines.filter((line) => line.slice(2).startsWith(`${action} `)).length;
    const total = changes.filter((change) => change.action === action).length;
    expect(shown).toBeGreaterThan(0);
    expect(lines).toContain(`… and ${total - shown} more to ${action}, listed in the thread`);
  }
  expect(labelsOf(card)).toEqual(["Approve", "Reject"]);
});

test("a hundred long --target addresses are counted, and leave the plan on the card", () => {
  const targets = Array.from({ length: 100 }, (_, index) => `module.${"m".repeat(150)}.a.b[${index}]`);
  const request = { targets, replace: ["a.replaced"], destroy: false, dirs: ["aws/dev"], all: false };
  const text = textOf(cardOf({ run: { request } }));
  expect(text).toMatch(
    /--target .* and \d+ more: the rest of the root is left out\n♻️ --replace a\.replaced\n1 to add/,
  );
});

test.each([
  ["queued", ["Cancel"]],
  ["planning", ["Cancel"]],
  ["approved", ["Cancel"]],
  ["waiting for lock", ["Cancel"]],
  ["applying", ["Cancel"]],
  ["applied", ["Revert"]],
  ["superseded", []],
  ["apply failed", ["Re-plan", "Revert"]],
  ["interrupted", ["Re-plan", "Revert"]],
] as const)("a root that is %s offers %j", (status, labels) => {
  const apply = { id: "apply", startedAt: 0, progress: { done: 0, steps: [], omitted: 0 } };
  expect(labelsOf(cardOf({ root: { status, apply } }))).toEqual(labels);
});
