import { expect, test } from "vitest";
import { candidatesFor, entriesAt, listLines, partsOf } from "../../src/review/state-listing.ts";
import { describeObject, likelyRemoteSecrets } from "../../src/review/state-object.ts";
import { parseJson } from "../../src/support/json.ts";
import { Redactor } from "../../src/support/redact.ts";

const IN_ORDER = [
  "data.z.z",
  "a.n[2]",
  "a.n[10]",
  'a.s["a"]',
  'a.s["a b"]',
  "a.ss",
  "module.m[0].a.b",
  "module.mm.a.b",
  "module.m[0].module.in.a.c",
];
const ENTRIES = IN_ORDER.toReversed().map((address) => ({ address }));

test.each([
  [undefined, IN_ORDER],
  ["a.s", ['a.s["a"]', 'a.s["a b"]']],
  ['a.s["\\u0061"]', ['a.s["a"]']],
  ["module.m", ["module.m[0].a.b", "module.m[0].module.in.a.c"]],
  ["module.m.a.b", []],
  ["z.z", []],
])("the list of %s", (address, lines) => {
  expect(listLines(entriesAt(ENTRIES, address))).toEqual(lines);
});

test("an instance has one line, whatever objects it has", () => {
  const entries = [
    { address: "a.b", deposed: "0a" },
    { address: "a.b", tainted: true },
    { address: "a.c", deposed: "0b", tainted: true },
  ];
  expect(listLines(entriesAt(entries, undefined))).toEqual([
    "a.b (tainted; deposed: 0a)",
    "a.c (only deposed: 0b)",
  ]);
  expect(entriesAt(entries, "a.b")[0]).toBe(entries[1]);
});

test("a refusal can name what to ask for instead", () => {
  expect(candidatesFor("a.c", ENTRIES)).toEqual(["module.m[0].module.in.a.c"]);
  expect(partsOf(ENTRIES, undefined)).toContainEqual(["module.m", 2]);
});

function shown(values, { marks = {}, secrets = [], address = "t.n" } = {}) {
  return describeObject({ address, values, marks }, secrets, new Redactor().add(secrets));
}

test("values keep their digits, lines and structure, and unset ones are left out", () => {
  const values = {
    big: parseJson("12345678901234567890"),
    none: null,
    policy: '{"A":["x"]}',
    text: "a\nb\u202e\n",
  };
  expect(shown(values).text).toBe(`# t.n:
resource "t" "n" {
    big    = 12345678901234567890
    policy = jsonencode({
        A = [
            "x",
        ]
    })
    text   = <<-EOT
        a
        b\\u202e
    EOT
}`);
});

const SECRET = 'pa"ss<word>-9z';
test.each([
  ["part of a text", `postgres://app:${SECRET}@db`],
  ["a line of a text", `a\npassword=${SECRET}\n`],
  ["base64", Buffer.from(`#!/bin/sh\necho ${SECRET}`).toString("base64").slice(8)],
  ["JSON", JSON.stringify({ env: [{ value: SECRET }] })],
  ["a map's key", { [SECRET]: 1 }],
  ["a short value", "9z9z"],
  ["a short field of a JSON secret", { pin: "9z" }],
])("an unmarked copy is masked as %s", (_, copy) => {
  const { text } = shown({ copy, id: "i-1" }, { secrets: [SECRET, "9z9z", '{"pin":"9z"}'] });
  expect(text).toContain("(sensitive)");
  expect(text).toContain('"i-1"');
  expect(text).not.toMatch(/9z|word>/);
});

test("another root's outputs are not shown through its remote state", () => {
  const values = { backend: "http", config: { password: "p" }, outputs: { key: { a: "unmarked" } } };
  const { text } = shown(values, { address: "module.m.data.terraform_remote_state.net" });
  expect(text).toMatch(
    /^data "terraform_remote_state" "net"[^]*"http"[^]*password = \(sens[^]*key = \(sens/m,
  );
});

test.each([
  ["terraform_data.n", "input", "output"],
  ["aws_vpc.n", "tags", "tags_all"],
])("in %s, what is marked in %s is masked in %s", (address, source, mirror) => {
  const values = { [source]: { alice: true }, [mirror]: { alice: true } };
  expect(shown(values, { address, marks: { [source]: true } }).text).not.toContain("alice");
  expect(shown(values, { address, marks: { [source]: { alice: true } } }).text).not.toContain("true");
});

test.each([
  ["a function's variable", { environment: [{ variables: { DB_PASSWORD: "hunter2" } }] }],
  ["a container's variable", { containers: '[{"environment":[{"name":"API_TOKEN","value":"hunter2"}]}]' }],
  ["a script", { user_data: "#!/bin/sh\nexport DB_PASSWORD=hunter2\n" }],
  ["an import's ID", { url: "postgres://app:hunter2hunter2@db/app", note: "is hunter2hunter2" }],
])("a secret that nothing marks is masked in %s", (_, values) => {
  const { text } = shown({ ...values, id: "i-1" });
  expect(text).toMatch(/\(sensitive\)[^]*"i-1"/);
  expect(text).not.toContain("hunter2");
});

test("another root's output that is named as a secret counts as one", () => {
  const values = { outputs: { db_password: "hunter2", vpc_id: "vpc-1" } };
  const objects = ["data.terraform_remote_state.db", "a.b"].map((address) => ({
    address,
    values,
    marks: {},
  }));
  expect(likelyRemoteSecrets(objects)).toEqual(["hunter2"]);
});

test("a huge attribute is named, and hides no other", () => {
  const huge = "x".repeat(1_000_000);
  const { text, leftOut } = shown({ body: huge, key: huge, id: "i-1" }, { marks: { key: true } });
  expect(leftOut).toEqual(["body"]);
  expect(text).toMatch(/body = \(left out: 1,000,002 characters\)\n +key += \(sensitive\)\n +id += "i-1"/);
});
