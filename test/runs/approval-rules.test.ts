import { describe, expect, test, vi } from "vitest";
import { checkApprovals } from "../../src/cli/doctor/approvals.ts";
import { effectiveRules } from "../../src/config/effective-rules.ts";
import { asSameChange } from "../../src/runs/after-plan.ts";
import { conditionKey, matchRules } from "../../src/runs/approval-rules.ts";
import { approvalsAtApply, isApproved, whyNotSecondRequester } from "../../src/runs/approvals.ts";
import { convergeRule } from "../../src/runs/converge.ts";
import { decide } from "../../src/runs/decisions.ts";
import { stepFor } from "../../src/runs/next-step.ts";
import { orderOf } from "../../src/runs/order.ts";
import { plainText } from "../../src/runs/phrase.ts";
import { runCard } from "../../src/slack/messages/run-card.ts";
import { load, repoWith, withKeys } from "../config/samples.ts";
import { entry, reviewOf } from "../review/plans.ts";
import { GROUPS, planWith, rulesWith, viewWith } from "./views.ts";

const ruleOf = (keys) =>
  repoWith(`approval_rules: ${JSON.stringify({ approvers: "SSEC", ...keys })}`).approval_rules[0];
const matchOf = (rule, review) => matchRules([rule], review, (address) => address)[conditionKey(rule)];

describe("what triggers a rule", () => {
  test.each([
    [
      "aws_iam_role.ci",
      ["aws_iam_role.ci", "aws_iam_role.ci[0]"],
      ["aws_iam_role.ci2", "module.a.aws_iam_role.ci"],
    ],
    ["a.b[1]", ["a.b[1]"], ["a.b[10]", "a.b1", "a.b"]],
    ...['a.b["x.y/z"]', "a.b['x.y/z']", "a.b[x.y/z]", String.raw`a.b[\"x.y/z\"]`, "a.b[“x.y/z”]"].map(
      (typed) => [typed, ['a.b["x.y/z"]'], ['a.b["xXy/z"]', "a.bx"]],
    ),
    [String.raw`a.b["say \"hi\", (x)]"]`, [String.raw`a.b["say \"hi\", (x)]"]`], ["a.b"]],
    ['a.b["prod-*"]', ['a.b["prod-eu/1"]'], ['a.b["dev"]']],
    ["a.b[*]", ["a.b[0]", 'a.b["x"]'], ["a.bc[0]"]],
    ...["module.db", "module.db.*", "module.db.**"].map((typed) => [
      typed,
      ["module.db.a.b", 'module.db["x.y"].module.c.a.b[0]'],
      ["module.db2.a.b"],
    ]),
    ["module.app.a.b", ['module.app["x"].a.b[0]'], ["module.app.module.c.a.b"]],
    ["*.a.b", ["a.b", "module.x[0].module.y.a.b"], ["aa.b"]],
    ["module.{db,cache}", ["module.cache.a.b"], ["module.web.a.b"]],
  ])("the address %s", (addresses, hits, misses) => {
    const changes = [hits, misses].flat().map((address) => ({ address, action: "update" }));
    expect(matchOf(ruleOf({ addresses }), { changes }).shown.map(({ address }) => address)).toEqual(hits);
  });

  const review = reviewOf([
    entry("a.created", ["create"]),
    entry("a.destroyed", ["delete"]),
    entry("a.replaced", ["create", "delete"]),
    entry("a.abandoned", ["forget", "create"]),
    entry("a.forgotten", ["forget"]),
    entry("a.imported", ["no-op"], { importing: { id: "1" } }),
    entry("a.adopted", ["update"], { importing: { id: "2" } }),
    entry(
      'module.aws_iam_x["aws_iam_y.z"].a.moved',
      ["update"],
      {},
      { previous_address: "module.old.b.moved" },
    ),
    entry("module.m.aws_iam_role.same", ["no-op"]),
    entry("module.m[0].aws_iam_role.renamed", ["no-op"], {}, { previous_address: "aws_iam_role.old" }),
  ]);
  test.each([
    [{ types: "aws_iam_*" }, "renamed"],
    [{ types: ["b", "c"] }, "moved"],
    [{ addresses: "module.old" }, "moved"],
    [{ actions: "create" }, "created replaced abandoned"],
    [{ actions: "delete" }, "destroyed replaced"],
    [{ actions: "forget" }, "abandoned forgotten"],
    [{ actions: "import" }, "imported adopted"],
    [{ actions: "move" }, "moved renamed"],
    [{ actions: ["update", "replace"], addresses: "a.*" }, "replaced abandoned adopted"],
    [{ types: "aws_iam_*", actions: "destroy" }, ""],
  ])("%j", (keys, names) => {
    expect(
      matchOf(ruleOf(keys), review)
        .shown.map(({ address }) => address.split(".").at(-1))
        .join(" "),
    ).toBe(names);
  });

  test("an action that is not known may be any", () => {
    expect(matchOf(ruleOf({ actions: "destroy" }), reviewOf([entry("a.b", ["melt"])])).count).toBe(1);
  });

  test("a risk counts only on the resource that has it", () => {
    const changes = ["a.open", "b.fine"].map((address) => ({ address, action: "update" }));
    const risks = [{ kind: "public-access", address: "a.open", message: "" }];
    const count = (keys) => matchOf(ruleOf(keys), { changes, risks }).count;
    expect(
      [{ risks: "public-access" }, { risks: "protection-off" }, { risks: "public-access", types: "b" }].map(
        count,
      ),
    ).toEqual([1, 0, 0]);
  });

  test("a key that is a secret is matched as it is, and kept masked", () => {
    const rule = ruleOf({ addresses: 'a.b["hunter2"]' });
    const changes = [{ address: 'a.b["hunter2"]', action: "create" }];
    const matches = matchRules([rule], { changes }, (address) => address.replace("hunter2", "***"));
    expect(Object.values(matches)).toMatchObject([{ count: 1, shown: [{ address: 'a.b["***"]' }] }]);
  });
});

describe("tfchat.yml", () => {
  test.each([
    [{}, " needs types, addresses, actions or risks"],
    [{ type: "a" }, ".type is not a known key. Did you mean types?"],
    [{ types: [] }, ".types cannot be empty"],
    [{ types: "a, b" }, ".types holds several patterns"],
    [{ types: "!a" }, ".types cannot start with !"],
    [{ types: "aws_iam_.*" }, ".types must be a resource type or a glob"],
    [{ types: "aws_iam_role.ci" }, ".types is an address"],
    [{ addresses: "aws_iam_role" }, ".addresses is not an address: put a type under types"],
    [{ addresses: 'a.b["x' }, ".addresses must be an address or a glob"],
    [{ addresses: "data.a.b" }, ".addresses names nothing that a plan changes"],
    [{ actions: "change" }, ".actions must be one of create, update"],
    [{ risks: "public" }, ".risks must be one of public-access"],
    [{ types: "a", approvers: "@security" }, ".approvers must be a Slack user ID"],
    [{ types: "a", approvals: 0 }, ".approvals must be at least 1"],
  ])("%j is refused", (keys, message) => {
    expect(() => ruleOf(keys)).toThrow(`repos.infra.approval_rules${message}`);
  });

  const rulesIn = (approvers, types = "c") => {
    const config = load(
      withKeys(
        "approval_rules: { types: a, approvers: U2 }",
        "rules:",
        "  - { match: '**', approval_rules: [{ types: a, approvers: U2 }, { types: b, approvers: U2 }] }",
        "  - { match: dev, approval_rules: [] }",
        `  - { match: prod, approval_rules: { types: ${types}, approvers: ${approvers} } }`,
      ),
    );
    const [dev, prod] = ["dev", "prod"].map((dir) => ({ repo: "infra", dir, workspace: "default" }));
    return effectiveRules(config, config.repos.infra, dev, [prod]);
  };

  test("rules add up, and only a new condition calls for a new plan", () => {
    expect(rulesIn("U2").approval_rules.map(({ types }) => types)).toEqual([["a"], ["b"], ["c"]]);
    expect(rulesIn("U3").digest).toBe(rulesIn("U2").digest);
    expect(rulesIn("U2", "d").digest).not.toBe(rulesIn("U2").digest);
  });

  test("doctor finds a rule that can never be met", () => {
    const report = { warn: () => {}, problem: vi.fn<() => void>() };
    checkApprovals(
      report,
      repoWith("approval_rules: { types: a, approvers: S1, approvals: 2 }"),
      [{ dir: "dev" }],
      { S1: ["U2"] },
    );
    expect(report.problem.mock.calls).toEqual([
      [expect.stringContaining('rule "types: a", approvals is 2, with 1 approver, so it can never')],
    ]);
  });
});

describe("who must approve", () => {
  const groups = { ...GROUPS, SSEC: ["USEC", "UBOB", "UDEV"] };
  const IAM = ruleOf({ types: "aws_iam_*" });
  const changes = [{ address: "aws_iam_role.ci", action: "update" }];
  function gated({ rules = [IAM], judgedBy = rules, own = {}, run = {}, root = {}, policy = {} } = {}) {
    const plan = {
      ...planWith(changes),
      ruleMatches: matchRules(judgedBy, { changes }, (address) => address),
    };
    return viewWith({
      run,
      root: { plan, ...root },
      policy: { approvalRules: rules, rules: [rulesWith(own)], groups, ...policy },
    });
  }
  const after = (view, ...users) =>
    users.reduce((one, user) => ({ ...one, root: decide("approve", one, { user, groups }) }), view);
  const outcome = ({ root }) => root.status ?? plainText(root.refused);
  const cardOf = (...roots) =>
    JSON.stringify(runCard({ run: roots[0].run, repoName: "infra", roots }).blocks);

  test.each([
    [{}, ["UANN"], "awaiting approval"],
    [{}, ["USEC"], "awaiting approval"],
    [{}, ["UANN", "USEC"], "approved"],
    [{}, ["UBOB"], "approved"],
    [{}, ["UDEV"], "your own change"],
    [{ policy: { commitAuthors: ["USEC"] } }, ["USEC"], "author of a commit"],
    [{ own: { self_approval: true } }, ["UDEV"], "approved"],
    [{}, ["UEVE"], "and SSEC for its approval rules"],
    [{ own: { approvals: 2 } }, ["UANN", "USEC"], "awaiting approval"],
    [{ rules: [{ ...IAM, approvals: 2 }] }, ["UBOB", "UANN"], "awaiting approval"],
    [{ rules: [{ ...IAM, approvals: 2 }] }, ["UBOB", "USEC"], "approved"],
    [{ rules: [ruleOf({ types: "other" })] }, ["USEC"], "not an approver of this root"],
    [{ rules: [ruleOf({ types: "other" })] }, ["UANN"], "approved"],
    [{ rules: [ruleOf({ types: "other" })], judgedBy: [] }, ["UANN"], "awaiting approval"],
  ])("%j, approved by %j: %s", (setting, users, expected) => {
    expect(outcome(after(gated(setting), ...users))).toContain(expected);
  });

  test("an approval lapses when its giver leaves the rule's group", () => {
    const view = after(gated(), "UBOB");
    expect([groups, { ...groups, SSEC: ["USEC"] }].map((now) => isApproved(view, now))).toEqual([
      true,
      false,
    ]);
  });

  test("a plan of an earlier release is made again for a rule", () => {
    const view = gated({ judgedBy: [] });
    view.root.plan.rules = undefined;
    expect(stepFor(view, orderOf({ roots: [view] }), 1, 0)?.status).toBe("queued");
  });

  test.each([
    ["UANN", "awaiting approval"],
    ["UBOB", "approved"],
  ])("a plan that %s approved is still %s once its rule is dropped", (user, status) => {
    const view = after(gated(), user);
    Object.assign(view.policy, { approvalRules: [], rulesDigest: "other" });
    const queued = stepFor(view, orderOf({ roots: [view] }), 1, 0);
    const root = asSameChange({ ...queued, status: "planning" }, { plan: queued.plan }, true);
    expect(root.status).toBe(status);
    expect(cardOf({ ...view, root }).includes("one more press of Approve")).toBe(user === "UANN");
  });

  test("a rule's approver may reject only a plan that triggers it", () => {
    const reject = (view) => decide("reject", view, { user: "USEC", groups }).status;
    expect([gated(), gated({ rules: [ruleOf({ types: "other" })] })].map(reject)).toEqual([
      "rejected",
      undefined,
    ]);
  });

  test.each(["safe", "always"])("converge: %s asks", (converge_apply) => {
    const ruleFor = (rules) =>
      convergeRule(gated({ rules, own: { converge_apply }, run: { operation: "converge" } }));
    expect([[IAM], [ruleOf({ types: "other" })]].map(ruleFor)).toEqual([
      undefined,
      `converge: ${converge_apply}`,
    ]);
  });

  test("a rule's last approver may not ask for a teammate's plan", () => {
    const why = (SSEC) =>
      whyNotSecondRequester(
        gated({ run: { requester: "USEC" }, policy: { author: "UDEV" } }),
        { ...groups, SSEC },
        () => true,
      );
    expect(plainText(why(["USEC", "UDEV"]))).toContain("The approval rule types: aws_iam_* needs 1 approval");
    expect(why(["USEC", "UBOB"])).toBeUndefined();
  });

  test("Break glass names the unmet rules, and at the apply also one that came later", () => {
    const view = after(
      gated({ rules: [IAM, { ...IAM, name: "Met", approvers: ["UANN"] }], own: { break_glass: ["UDEV"] } }),
      "UANN",
    );
    const root = decide("break-glass", view, { user: "UDEV", groups, reason: "outage" });
    expect(root.status).toBe("approved");
    expect(plainText(root.notes[0].text)).toContain(
      "It passes the approval rule types: aws_iam_* (SSEC). Reason",
    );
    view.policy.approvalRules.push({ ...IAM, name: "Later" });
    expect(
      approvalsAtApply({ ...view, root })
        .at(-1)
        .passed.map(({ rule }) => rule),
    ).toEqual(["types: aws_iam_*", "Later"]);
  });

  test("cards say who is still needed, and when nobody is left", () => {
    const twice = after(gated({ rules: [{ ...IAM, approvals: 2 }] }), "UBOB");
    expect(cardOf(twice)).toContain(
      "Triggered by `aws_iam_role.ci` (update). Needs 1 more approval from <!subteam^SSEC>. Approved by <@UBOB>.",
    );
    expect(cardOf(twice)).toContain("The root has its own approvals");
    expect(cardOf(gated({ rules: [{ ...IAM, approvals: 3 }] }))).toContain("Nobody can satisfy this rule");
    expect(cardOf(gated({ policy: { groups: {} } }))).not.toContain("Nobody");
    const both = cardOf(
      ...["a", "b"].map((dir, index) => gated({ run: { rootCount: 2 }, root: { dir, index } })),
    );
    expect(both).toContain("Rule `types: aws_iam_*` in `a`, `b`.");
    expect(both).toContain("<!subteam^SSRE>, <!subteam^SSEC> may approve");
  });
});
