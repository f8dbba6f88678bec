import { expect, test } from "vitest";
import { buttonsOf, textOf } from "../../src/demo/slack/reading.ts";
import { messageContent } from "../../src/demo/slack/validation.ts";
import { pullComment } from "../../src/github/comment.ts";
import { maskReview } from "../../src/review/mask.ts";
import { reviewText } from "../../src/review/text.ts";
import { planSchema } from "../../src/runs/plan.ts";
import { scrubDetail, summarise } from "../../src/runs/summary.ts";
import { runCard } from "../../src/slack/messages/run-card.ts";
import { Redactor } from "../../src/support/redact.ts";
import { created, destroyed, entry, reviewOf } from "../review/plans.ts";
import { planWith, viewWith } from "../runs/views.ts";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const updated = (address, before, after) => entry(address, ["update"], { before, after });
const retagged = (count, team = "b") =>
  times(count, (n) =>
    updated(`aws_cloudwatch_log_group.g[${n}]`, { tags: { team: "a" } }, { tags: { team } }),
  );
const exposed = (name = "main") =>
  updated(`aws_db_instance.${name}`, { publicly_accessible: false }, { publicly_accessible: true });
const dropped = destroyed("aws_s3_bucket.old", {}, { action_reason: "delete_because_no_resource_config" });

function planOf(entries) {
  const redactor = new Redactor();
  const review = maskReview(reviewOf(entries), redactor);
  const summary = summarise(review, scrubDetail(review, "", [], redactor));
  return planSchema.parse({ ...planWith([]), ...summary, fingerprint: review.fingerprint });
}

/** Throws where Slack would refuse the card. */
function cardOf(...plans) {
  const roots = plans.map((plan, index) =>
    viewWith({ run: { rootCount: plans.length }, root: { plan, index, dir: `r${index}` } }),
  );
  return messageContent(JSON.parse(JSON.stringify(runCard({ ...roots[0], roots }))));
}

test("the card, the comment and the terminal say the same, in the same order", () => {
  const entries = [...retagged(80), exposed(), dropped];
  const plan = planOf(entries);
  const card = cardOf(plan);
  const texts = [
    textOf(card),
    pullComment({ head: "abc", roots: [{ label: "r", status: "planned", findings: [], plan }] }),
    reviewText(maskReview(reviewOf(entries), new Redactor())),
  ];
  const inOrder = [
    "aws_s3_bucket.old is destroyed, with its contents: it is no longer in the code",
    "public-access\\W+aws_db_instance.main: ",
    "destroy aws_s3_bucket.old\n",
    "update  aws_db_instance.main: publicly_accessible false → true\n",
    "update  80 × aws_cloudwatch_log_group: tags.team a → b\n",
  ];
  for (const text of texts) expect(text.replaceAll("`", "")).toMatch(new RegExp(inOrder.join(".*"), "s"));
  for (const text of [texts[0], texts[2]]) expect(text).toMatch(/public-access.*data-loss/s);
  expect(texts[0].split("\n").length).toBeLessThan(15);
  expect(buttonsOf(card)[0].confirm.text.text).toContain("It has 1 risk.");
});

test("among a thousand unlike changes, the odd one, the destroy and the risk keep their lines", () => {
  const tagged = (n, days) =>
    updated(`log.g[${n}]`, { tags: {}, days: 30 }, { tags: { [`own${n}`]: "x".repeat(99) }, days });
  const text = textOf(
    cardOf(
      planOf([
        ...times(500, (n) => updated(`type${n}.a`, { n: 1 }, { n: 2 })),
        ...times(500, (n) => tagged(n, n === 400 ? 1 : 30)),
        ...times(500, (n) => created(`new${n}.a`)),
        exposed(),
        dropped,
      ]),
    ),
  );
  expect(text).toContain("~ update  log.g[400]: days 30 → 1; ");
  expect(text).toContain("~ update  aws_db_instance.main: ");
  expect(text).toContain("- destroy aws_s3_bucket.old");
  const shown = text.match(/^~ update/gm).length;
  expect(text).toContain(`… and ${1001 - shown} more to update`);
  expect(text.split("\n").length).toBeLessThan(50);
});

test("more risks than a plan stores are counted truly", () => {
  const text = textOf(cardOf(planOf(times(80, (n) => exposed(`db${n}`)))));
  expect(text).toMatch(/🚨 80 risks, all listed in the thread\npublic-access .*db2 and others: /);
});

test("the wildcards in a risk do not make bold text", () => {
  const Statement = [{ Effect: "Allow", Action: ["s3:*", "ec2:*", "rds:*"], Resource: "*" }];
  const plan = planOf([created("aws_iam_policy.a", { policy: JSON.stringify({ Statement }) })]);
  for (const card of [cardOf(plan), cardOf(plan, plan)]) expect(textOf(card)).toMatch(/s3:\*.* ec2:\*/);
});

test("new resources do not take the lines of unlike updates, nor these theirs", () => {
  const entries = [
    ...times(15, (n) => updated(`type${n}.a`, { n: 1 }, { n: 2 })),
    ...times(5, (n) => created(`new${n}.a`)),
  ];
  expect(textOf(cardOf(planOf(entries))).match(/^(~ update|\+ create)/gm)).toHaveLength(20);
});

test("roots are not called the same in values that the card does not show", () => {
  const sized = (size) => planOf([created("aws_instance.web", { size })]);
  const hidden = (v) => planOf([entry("a.b", ["update"], { after: { v }, after_sensitive: { v: true } })]);
  for (const make of [sized, hidden])
    expect(textOf(cardOf(make("small"), make("huge")))).toContain(
      "r0, r1. Values that are not shown may differ.",
    );
});

test("markup in a value stays text", () => {
  const plan = planOf([updated("a.b", { v: "x" }, { v: "<!channel> @ops ```\u0000" })]);
  const marked = cardOf(plan).blocks.filter(({ type }) => type !== "rich_text");
  expect(textOf(cardOf(plan))).toContain("@ops ```\\u0000");
  expect(JSON.stringify(marked)).not.toContain("channel");
  const comment = pullComment({
    head: "abc",
    roots: [{ label: "r", status: "planned", findings: [], plan }],
  });
  expect(comment).toMatch(/\n````text\n.*@ops.*\n````$/);
});

test("roots with the same changes are said once, and the one that differs is not cut off", () => {
  const usual = planOf(retagged(5));
  const card = cardOf(...times(60, () => usual), planOf(retagged(5, "c")), planOf([exposed(), dropped]));
  const text = textOf(card);
  expect(text).toMatch(
    /What is lost\nIn r61: aws_s3_bucket.old is destroyed.*\n🚨 Risks\nIn r61: public-access /,
  );
  expect(text).toContain(
    "The same changes in 60 roots: r0, r1, r2 and 57 more\n~ update  5 × aws_cloudwatch_log_group: tags.team a → b\nChanges in r60\n~ update  5 × aws_cloudwatch_log_group: tags.team a → c\n",
  );
  expect(text).toMatch(/r0, r1, .* r59, each · 0 to add, 5 to change/);
  expect(text.split("\n").length).toBeLessThan(25);
});

test("200 roots that each lose and risk something else still give a card, which says where the rest is", () => {
  const plans = times(200, (n) =>
    planOf(times(3, (m) => [exposed(`d${n}_${m}`), destroyed(`t${m}.r${n}["${"鍵".repeat(100)}"]`)]).flat()),
  );
  expect(textOf(cardOf(...plans))).toMatch(/What is lost\nIn r0: .*… and more in .*🚨 Risks\nIn r0: /s);
});

test("a plan of version 0.1 keeps its list, is not shown as free of risks, and has another button", () => {
  const plan = planOf([exposed()]);
  const { groups: _groups, risks: _risks, riskCount: _count, ...rest } = plan;
  const old = cardOf({ ...rest, changes: [{ address: "aws_db_instance.main", action: "update" }] });
  expect(textOf(old)).toMatch(/looked for no risks\.\n.*\n~ update {2}aws_db_instance.main\n/);
  expect(buttonsOf(old)[0].value).not.toBe(buttonsOf(cardOf(plan))[0].value);
});
