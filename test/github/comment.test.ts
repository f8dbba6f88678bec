import fc from "fast-check";
import { expect, test } from "vitest";
import { pullComment } from "../../src/github/comment.ts";

const head = "0123456789".repeat(4);
const none = { add: 0, change: 0, destroy: 0, move: 0, import: 0, forget: 0 };
const root = (label, rest = {}) => ({ label, status: "awaiting approval", findings: [], ...rest });
const finding = (message, fix?) => ({ kind: "data-loss", addresses: [], message, fix });

/** What is left once code is taken out by CommonMark's rules: the only text in which GitHub finds markup. */
function outsideCode(markdown) {
  return markdown
    .replaceAll(/\r\n?/g, "\n")
    .replaceAll(/^(`{3,})hcl\n(?:[^\n]*\n)*? {0,3}\1`* *(?=\n|$)/gm, "")
    .replaceAll(/^<details><summary><code>[^<\n]*<\/code><\/summary>$|^<\/details>$/gm, "")
    .replaceAll(/(?<![`\\])(`+)(?!`)[^\n]*?(?<!`)\1(?!`)/g, "");
}

test("destruction comes first, then findings, then folded diffs", () => {
  const comment = pullComment({
    head,
    threadUrl: "https://slack.example/p1",
    note: "Planned on top of main.",
    roots: [
      root("aws/dev", { status: "no changes", counts: none }),
      root("aws/prod", {
        counts: { ...none, add: 1, destroy: 2 },
        findings: [finding('Replacing aws_db.main["a b"] loses its data; see @ops.', "moved {}\n")],
        diff: "- aws_db.main\n",
      }),
    ],
  });
  expect(comment.split(/\n+/)).toEqual([
    "### Terraform plan for `0123456`",
    "[Open the thread in Slack](<https://slack.example/p1>)",
    "Planned on top of main.",
    "- `aws/prod`: awaiting approval (**2 to destroy**, 1 to add)",
    "- `aws/dev`: no changes",
    "#### Findings",
    '**data-loss** in `aws/prod`: Replacing `aws_db.main["a b"]` loses its data; see `@ops`.',
    "```hcl",
    "moved {}",
    "```",
    "<details><summary><code>aws/prod</code></summary>",
    "```hcl",
    "- aws_db.main",
    "```",
    "</details>",
  ]);
});

test("no text from a plan becomes a mention, a link or markup", () => {
  const live = [
    "@team",
    "#12",
    "GH-1",
    "<img>",
    "</details>",
    "[a](b)",
    "www.a.example",
    ":tada:",
    "&lt;",
    "~~",
  ];
  const text = fc
    .array(fc.constantFrom(...live, "`", "```", "\n```\n", "\\", " ", "\n", "\n\n", "\r", "word", "."))
    .map((parts) => parts.join(""));
  const property = fc.property(text, text, (one, two) => {
    const roots = [root(one, { status: two, diff: one + two, findings: [finding(one, two)] })];
    const visible = outsideCode(pullComment({ head, note: two, roots }));
    expect([...live, "`"].filter((markup) => visible.includes(markup))).toEqual([]);
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});

test("a huge diff keeps both its ends and leaves room for a small one", () => {
  const diff = `${Array.from({ length: 50_000 }, (_, n) => `+ resource ${n}`).join("\n")}\nPlan: 50000 to add.`;
  const comment = pullComment({ head, roots: [root("big", { diff }), root("small", { diff: "+ one" })] });
  expect(comment.length).toBeGreaterThan(55_000);
  expect(comment.length).toBeLessThan(63_000);
  expect(comment).toMatch(
    /\+ resource 0\n.*Left out here: \d+ of 50001 lines.*Plan: 50000 to add\..*\+ one/s,
  );
});

test.each(["+ line\n".repeat(500), "`".repeat(5000), "x"])("a thousand roots fit, case %#", (diff) => {
  const roots = Array.from({ length: 1000 }, (_, n) =>
    root(`aws/${n}`, {
      diff,
      counts: { ...none, destroy: Number(n === 999) },
      findings: [finding("It goes.")],
    }),
  );
  const comment = pullComment({ head, roots });
  expect(comment.length).toBeLessThan(63_000);
  expect(comment).toMatch(/^- `aws\/999`.*of 1000 roots.*of 1000 findings.*of 1000 diffs/ms);
});

test("a finding does not name its creator by a Slack ID", () => {
  const findings = [{ ...finding("Created from branch a by U0ANN. Ask first."), user: "U0ANN" }];
  expect(pullComment({ head, roots: [root("app", { findings })] })).toContain("from branch a. Ask first.");
});

test("a fix's status is text, and its patch follows", () => {
  const fix = { status: ["Verified; ask @ops."], patch: "+  for_each = toset(var.l)\n" };
  const comment = pullComment({ head, roots: [root("db", { fix })] });
  expect(comment).toMatch(/\*\*Fix\*\* for `db`: Verified; ask `@ops`[^]*\+ {2}for_each/);
});
