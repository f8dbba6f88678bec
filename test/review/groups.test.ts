import { describe, expect, test } from "vitest";
import { maskReview } from "../../src/review/mask.ts";
import { describeGroup, describeLoss, wordsAsText } from "../../src/review/wording.ts";
import { Redactor } from "../../src/support/redact.ts";
import { created, destroyed, entry, reviewOf } from "./plans.ts";
import { applied } from "./workspace.ts";

const updated = (address, before, after, more = {}) => entry(address, ["update"], { before, after, ...more });
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** `secrets` are known only to the process, as the Slack token is. */
const masked = (review, secrets = []) => maskReview(review, new Redactor().add(secrets).child());
const linesOf = (review) =>
  review.groups.flatMap((group) =>
    describeGroup(group, { addresses: 40, attributes: 4 }).map(({ text }) => text),
  );
const lines = (entries, secrets = []) => linesOf(masked(reviewOf(entries), secrets));
const edit = (before, after, more = {}, secrets = []) =>
  lines([updated("a.b", before, after, more)], secrets)
    .join("\n")
    .replace("a.b: ", "");
const lossesOf = (review, tense?) =>
  masked(review).losses.map((loss) => wordsAsText(describeLoss(loss, tense)));

describe("an update's attributes", () => {
  const policy = (Action, indent = 0) =>
    JSON.stringify({ Statement: [{ Sid: "same" }, { Effect: "Allow", Action }] }, null, indent);
  const image = (tag) => `123456789012.dkr.ecr.us-east-1.amazonaws.com/acme/api:${tag}`;
  test.each([
    [{ size: 1, same: "x" }, { size: 2, same: "x" }, "size 1 → 2"],
    [{ on: true }, { on: false }, "on true → false"],
    [{ on: null }, { on: false }, "on + false"],
    [{ n: 1, text: "", list: [] }, { n: 0, text: null, list: null }, "n 1 → 0"],
    [{ tags: { old: "x" } }, { tags: { "a.b/c": "y z" } }, 'tags["a.b/c"] + "y z"; tags.old − x'],
    [{ tags: { t: "a" }, tags_all: { t: "a" } }, { tags: { t: "b" }, tags_all: { t: "b" } }, "tags.t a → b"],
    [{ tags_all: { t: "a" } }, { tags_all: { t: "b" } }, "tags_all.t a → b"],
    [{ block: [{ n: 1 }] }, { block: [{ n: 2 }] }, "block.n 1 → 2"],
    [{ cidrs: ["b", "c"] }, { cidrs: ["a", "b", "c"] }, "cidrs + a"],
    [{ cidrs: ["b", "c"] }, { cidrs: ["c", "b"] }, "cidrs (reordered)"],
    [{ rule: [{ port: 9 }] }, { rule: [{ port: 1, note: "" }, { port: 9 }] }, "rule + {port = 1}"],
    [{ policy: policy("s3:Get") }, { policy: policy("*") }, "policy.Statement[1].Action s3:Get → *"],
    [{ policy: policy("s3:Get") }, { policy: policy("s3:Get", 2) }, "policy (formatting only)"],
    [{ yaml: "a: 1\nb: 2\n" }, { yaml: "a: 1\nb: 3\n" }, 'yaml "b: 2" → "b: 3"'],
    [{ cidrs: ["b", "c"] }, { cidrs: ["c", "b", "d"] }, "cidrs + d; cidrs (reordered)"],
    [{ ports: [1, 2, 1] }, { ports: [2, 1] }, "ports − 1"],
    [
      { yaml: "a:\n on: 1\nb:\n on: 0\n" },
      { yaml: "a:\n on: 0\nb:\n on: 1\n" },
      String.raw`yaml " on: 1\nb:\n on: 0" → " on: 0\nb:\n on: 1"`,
    ],
    [{ n: "1" }, { n: 1 }, 'n "1" → 1'],
    [
      { rule: [] },
      { rule: [{ description: "why ".repeat(30), port: 5432 }] },
      `rule + {port = 5432, description = "${"why ".repeat(20)}…`,
    ],
    [{ image: image("1.0") }, { image: image("1.1") }, "image …cme/api:1.0 → …cme/api:1.1"],
    [{ name: "a" }, { name: "a\u202Eb" }, 'name a → "a\\u202eb"'],
  ])("%j to %j", (before, after, expected) => {
    expect(edit(before, after)).toBe(expected);
  });

  test("a text that is rewritten is one change, and not one for each line", () => {
    const text = (word) => times(1000, (n) => `${word} ${n}`).join("\n");
    expect(edit({ v: text("old") }, { v: text("new") })).toMatch(
      /^v \(long value \w+\) → \(long value \w+\)$/,
    );
  });

  test("what is unknown is not shown as removed, and what is only computed is left out", () => {
    const change = { after_unknown: { policy: true, version: true } };
    const resources = [{ address: "a.b", expressions: { policy: {} } }];
    const review = reviewOf([updated("a.b", { policy: "{}", version: 1 }, {}, change)], undefined, {
      configuration: { root_module: { resources } },
    });
    expect(linesOf(masked(review))).toEqual(["a.b: policy → (known after apply)"]);
  });
});

describe("secrets", () => {
  const SECRET = "hunter2-and-then-some-more-words-so-that-it-is-longer-than-a-card-shows";
  const both = (marks) => ({ before_sensitive: marks, after_sensitive: marks });
  test.each([
    ["marked before only", { v: "p1" }, { v: "p2" }, { before_sensitive: { v: true } }],
    ["marked after only", { v: "p1" }, { v: "p2" }, { after_sensitive: { v: true } }],
    ["as the keys of a marked map", { v: { p1: 1 } }, { v: { p2: 1 } }, both({ v: true })],
    ["in a marked resource", { v: "p1" }, { v: "p2" }, both(true)],
    ["in a block", { v: [{ k: "p1" }] }, { v: [{ k: "p2" }] }, both({ v: [{ k: true }] })],
    ["in marked JSON", { v: '{"k":"p1"}' }, { v: '{"k":"p2"}' }, both({ v: true })],
    [
      "in a set whose marks are on one side",
      { v: [{ k: "p1" }] },
      { v: [{ k: "p2" }, { k: "p3" }] },
      { after_sensitive: { v: [{ k: true }, { k: true }] } },
    ],
    [
      "in a set whose items change places",
      { v: [{ k: "p1" }, { k: "x" }] },
      { v: [{ k: "y" }, { k: "p2" }] },
      { before_sensitive: { v: [{ k: true }, {}] } },
    ],
    [
      "in a value that changes its type",
      { v: "p1" },
      { v: { k: "p1" } },
      { after_sensitive: { v: { k: true } } },
    ],
    ["in a short copy", { v: "p1p1", copy: "p1p1" }, { v: "p2p2", copy: "p2p2" }, both({ v: true })],
  ])("a value %s is hidden", (_case, before, after, marks) => {
    const { groups } = masked(reviewOf([updated("a.b", before, after, marks)]));
    expect(JSON.stringify(groups)).toContain("(sensitive)");
    expect(JSON.stringify(groups)).not.toMatch(/p\d/);
  });

  test.each([
    ["a value", SECRET],
    ["the end of a URL", `https://example.com/?token=${SECRET}`],
    ["a line", `one\ntoken: ${SECRET}\n`],
    ["JSON", JSON.stringify({ k: SECRET })],
    ["a key", { [SECRET]: 1 }],
    ["an item", [{ k: SECRET }, 1]],
    ["a very long value", SECRET.repeat(50)],
  ])("no part of a known secret shows in %s", (_case, value) => {
    for (const before of [null, "x\ny", '{"k":1}', `${SECRET}x`]) {
      const shown = edit({ v: before }, { v: value }, {}, [SECRET]);
      expect(shown).toMatch(/^v/);
      expect(shown).not.toMatch(/hunter|words|shows/);
    }
  });

  test.each(["", "a", "ab"])("a known secret is hidden after %j in base64", (start) => {
    const encoded = (text) => Buffer.from(`${start}${text} more`).toString("base64");
    const shown = edit({ v: encoded("old") }, { v: encoded(SECRET) }, {}, [SECRET]);
    // Only the characters that it shares with its neighbours are left.
    expect(shown).toMatch(/→ "\w{0,3}\(sensitive\)[\w=]{1,12}"$/);
  });

  test("a known secret with quotes is hidden in a new string of JSON", () => {
    const v = String.raw`{"k":"hunter\"2\u003cx"}`;
    expect(edit({}, { v }, {}, ['hunter"2<x'])).toBe(String.raw`v + "{\"k\":\"(sensitive)\"}"`);
  });

  test("a known secret is hidden in the addresses and items that groups and losses name", () => {
    const item = (name) => name && { name };
    const slot = (index, actions, before, after) =>
      entry(`a.list[${index}]`, actions, { before: item(before), after: item(after) }, { index });
    const { groups, losses } = masked(
      reviewOf([
        destroyed(`a.b["${SECRET}"]`),
        entry("a.c", ["no-op"], {}, { previous_address: `a.c["${SECRET}"]` }),
        slot(0, ["delete", "create"], `${SECRET}-gone`, `${SECRET}-kept`),
        slot(1, ["delete", "create"], `${SECRET}-kept`, "last"),
        slot(2, ["delete"], "last", null),
      ]),
      [SECRET],
    );
    expect(losses.flatMap(({ shift }) => shift?.names ?? [])).toEqual(["(sensitive)-kept", "last"]);
    expect(JSON.stringify([groups, losses])).not.toContain("hunter");
  });

  test("a short field of a secret that is JSON is hidden", () => {
    expect(edit({ pin: 1 }, { pin: 4471 }, {}, ['{"pin":4471}'])).toBe("pin 1 → (sensitive)");
  });

  test("groups do not tell which secrets are equal", () => {
    const entries = times(9, (n) =>
      updated(`a.b[${n}]`, { v: "x" }, { v: n ? "y" : "z" }, both({ v: true })),
    );
    expect(lines(entries)).toEqual(["9 × a: v (sensitive) → (sensitive)"]);
  });

  test("a plan from before marks existed shows no values", () => {
    const entries = [updated("a.b", { password: "p1" }, { password: "p2" })];
    expect(linesOf(masked(reviewOf(entries, {}, { format_version: "0.1" })))).toEqual(["a.b: password"]);
  });
});

describe("like changes", () => {
  test("the odd one is apart, with what makes it odd first", () => {
    const values = (n, team, days) => ({ tags: { a: team, b: team, c: team, Name: team + n }, days });
    const entries = times(80, (n) =>
      updated(`log.g[${n}]`, values(n, "x", 30), values(n, "y", n === 70 ? 1 : 90)),
    );
    const [odd, usual, ...rest] = lines(entries);
    expect(odd).toMatch(/^log\.g\[70]: days 30 → 1; /);
    expect(usual).toMatch(/^79 × log: days 30 → 90; tags\.a x → y; .*; and 1 more$/);
    expect(rest).toEqual([]);
  });

  test("values that are each resource's own do not keep them apart", () => {
    const entries = times(30, (n) => updated(`log.g[${n}]`, { owner: `team${n}` }, { owner: "sre" }));
    expect(lines(entries)).toEqual(["30 × log: owner (various) → sre"]);
  });

  test("long values that differ are not alike", () => {
    const entries = times(9, (n) => updated(`a.b[${n}]`, { v: 1 }, { v: "x".repeat(900) + (n === 5) }));
    expect(reviewOf(entries).groups.map(({ count }) => count)).toEqual([1, 8]);
  });

  test("a new resource shows a setting that its siblings lack", () => {
    const entries = times(20, (n) => created(`log.g[${n}]`, { name: `g${n}`, days: n === 9 ? 1 : 30 }));
    expect(lines(entries)).toEqual([
      "log.g[9]: days + 1",
      "19 × log: log.g[0], log.g[1], log.g[2] and 16 more",
    ]);
  });
});

describe("losses", () => {
  const replaced = (address, action_reason, change = {}) =>
    entry(address, ["delete", "create"], change, { action_reason });
  const gone = (address, action_reason) => destroyed(address, {}, { action_reason });
  test.each([
    [
      [replaced("aws_db_instance.a", null, { replace_paths: [["engine"]] })],
      "aws_db_instance.a is destroyed and made again, empty: a change to engine forces it.",
    ],
    [
      [replaced("aws_ebs_volume.a", null, { after: { snapshot_id: "snap-1" } })],
      "aws_ebs_volume.a is destroyed, with its contents, and made again from a snapshot or another source.",
    ],
    [[replaced("a.b", "replace_because_tainted")], "a.b is destroyed and made again: it is tainted."],
    [
      ["a.b", "a.c"].map((address) => replaced(address, "replace_by_request")),
      "a.b and a.c are destroyed and made again: --replace asked for them.",
    ],
    [
      [replaced("a.b", "replace_by_triggers")],
      "a.b is destroyed and made again: its replace_triggered_by fired.",
    ],
    [
      times(5, (n) => gone(`a.b["${n}x"]`, "delete_because_each_key")),
      'a.b["0x"], a.b["1x"], a.b["2x"] and 2 more are destroyed: their keys were removed from for_each.',
    ],
    [[entry("aws_s3_bucket.a", ["forget"])], "aws_s3_bucket.a is no longer managed, but not destroyed."],
  ])("%#: says what happens and why", (entries, expected) => {
    expect(lossesOf(reviewOf(entries))).toEqual([expected]);
  });

  test("a shifted list is told by its items' names, unless they are sensitive", async () => {
    const code = (names, read = "var.names[count.index]") => `
      variable "names" { default = ${JSON.stringify(names)} }
      resource "terraform_data" "db" {
        count            = length(var.names)
        triggers_replace = ${read}
      }`;
    const root = await applied("terraform", { "main.tf": code(["legacy", "orders", "users"]) });
    const review = await root.review({ "main.tf": code(["orders", "users"]) });
    expect(lossesOf(review)).toEqual([
      "orders and users are destroyed and made again; only legacy was removed from the list. Items of terraform_data.db change places, and a change to triggers_replace forces replacement.",
    ]);
    expect(lossesOf(review, "past")[0]).toMatch(/^orders and users were destroyed/);

    const secret = await root.review({
      "main.tf": code(["orders", "users"], "sensitive(var.names[count.index])"),
    });
    expect(lossesOf(secret)).toContain("terraform_data.db[2] is destroyed: its count is lower.");
    expect(JSON.stringify([masked(secret).losses, masked(secret).groups])).not.toMatch(/orders|users/);
  });
});
