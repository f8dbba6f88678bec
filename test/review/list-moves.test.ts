import { expect, test } from "vitest";
import { keyFor, wrongLosses } from "../../src/review/shifts/list-moves.ts";
import { plannedLists } from "../../src/review/shifts/lists.ts";
import { givesAwaySecret } from "../../src/review/source/secret-lines.ts";
import { reviewText } from "../../src/review/text.ts";
import { entry, reviewOf } from "./plans.ts";

const listOf = (items, more = {}): any => ({ items, ...more });
const objects = (...items) => listOf(items.map((attributes) => ({ kind: "object", attributes })));
const isSecret = (text) => text === "hunter2";

test("an object's key is its name, or else what tells the items apart in every list, and never a secret", () => {
  const keyOf = (...lists) => keyFor(lists, isSecret);
  const named = objects({ age: "1", name: "a" }, { age: "2", name: "b" });
  expect(keyOf(named)).toEqual({ key: ["name"] });
  expect(keyOf(named, objects({ age: "1", name: "a" }, { age: "2", name: "a" }))).toEqual({ key: ["age"] });
  const grants = [
    { role: "r", user: "a" },
    { role: "w", user: "a" },
    { role: "r", user: "b" },
  ];
  expect(keyOf(objects(...grants))).toEqual({ key: ["user", "role"] });
  expect(keyOf(objects({ name: "hunter2", password: "x" }))).toContain("has no attribute");
  expect(keyOf(listOf([{ kind: "string", text: "hunter2" }]))).toContain("holds sensitive values");
});

test.each([
  ["the removed item", { address: 'module.m["a"].a_b.x', from: "module.m[0].a_b.x" }, false],
  ["an item that stays", { address: 'module.m["b"].a_b.x', from: "module.m[1].a_b.x" }, true],
  ["an item that no block moved", { address: "module.m[1].a_b.x" }, true],
  ["what the unfixed code destroys too", { address: "a_b.old" }, false],
  ["anything else", { address: "a_b.other" }, true],
])("whether it counts against a fix to lose %s", (_case, change, isWrong) => {
  const instances = [0, 1].map((index) => ({ address: `module.m[${index}]`, index }));
  const list = listOf([], { instances, positions: new Map([[1, 0]]), isShifted: true, dependents: [] });
  const unfixed: any = ["module.m[1].a_b.x", "a_b.old"].map((address) => ({ address, action: "destroy" }));
  expect(wrongLosses([list], unfixed, [{ ...change, action: "destroy" }])).toHaveLength(isWrong ? 1 : 0);
});

test("an item that stays is known by its address from before the branch's own moved block", () => {
  const instances = [{ address: "a_b.x[1]", index: 1 }];
  const list = listOf([], { instances, positions: new Map([[1, 0]]), isShifted: true, dependents: [] });
  const replaced = (address): any => [{ address, from: "a_b.old[1]", action: "replace" }];
  expect(wrongLosses([list], replaced("a_b.x[1]"), replaced('a_b.x["b"]'))).toHaveLength(1);
});

/** The list `items`, whose block's values go from `before` to `after`, beside other changes. */
function probed(items, before, after, ...others) {
  const resource_changes = [
    entry("terraform_data.probe", ["create"], { before: null, after: { input: items } }),
    ...before.map((name, index) =>
      entry(`a_b.x[${index}]`, index < after.length ? ["delete", "create"] : ["delete"], {
        before: { name, id: `id-${index}`, zone: "same" },
        after: index < after.length ? { name: after[index], zone: "same" } : null,
        after_unknown: { id: true },
      }),
    ),
    ...others,
  ];
  const probes = [{ name: "probe", members: ["a_b.x"], bystanders: [] }];
  return plannedLists({ format_version: "1.2", resource_changes } as any, probes).lists[0]!;
}

test.each([
  ["an item that moves", "id-1", true],
  ["two of them, in a longer text", "ids=id-1,id-2", true],
  ["the removed item", "id-0", false],
  ["every item", ["id-0", "id-1", "id-2"], false],
  ["what all items have", "same", false],
])("whether a shift is to blame for replacing what read %s", (_case, source, isPinned) => {
  const reader = entry("c_d.reader", ["delete", "create"], {
    before: { source },
    after: {},
    replace_paths: [["source"]],
  });
  const { dependents } = probed(["b", "c"], ["a", "b", "c"], ["b", "c"], reader);
  expect(dependents).toEqual(isPinned ? ["c_d.reader"] : []);
});

test("an item counts as new only if the value that is new is made from it", () => {
  expect(probed(["b", "c"], ["10", "20", "30"], ["20", "40"]).isDoubtful).toBe(true);
  expect(probed(["b.io", "n.io"], ["A-IO", "B-IO"], ["B-IO", "N-IO"]).isDoubtful).toBe(false);
  expect(probed(["b", "c"], ["a", "b", "c"], ["b", null]).isDoubtful).toBe(true);
});

test.each([
  ['   value = "pin42"', true],
  ["   pin = 4471", true],
  ['-  value = "s3cret-${var.names[count.index]}"', true],
  ['+  value = format("s3cret-%s", each.value)', true],
  ['   secret_key = "in-a-provider-block"', true],
  ['   password_wo = "in-no-plan"', true],
  ['+  name = "/app/${lookup(var.paths, "db")}/${each.value}"', false],
  ['+  name = "${var.env}-${each.value}"', false],
  ["   password = var.password", false],
  ['+  to   = a_b.x["orders"]', false],
])("whether a patch must leave out %s", (line, isSecretLine) => {
  expect(givesAwaySecret(line, ["pin42", "4471", "s3cret-orders"])).toBe(isSecretLine);
});

const shiftOf = (before, after) =>
  reviewOf(
    before.map((name, index) =>
      entry(
        `aws_sqs_queue.q[${index}]`,
        after[index] === name ? ["no-op"] : after[index] ? ["update"] : ["delete"],
        {
          before: { name },
          after: after[index] ? { name: after[index] } : null,
        },
      ),
    ),
  );

test("without the source, the blocks come below what must be edited first", () => {
  expect(reviewText(shiftOf(["a", "b"], ["b"]))).toMatch(
    /\n# First edit aws_sqs_queue.q, .*\n# - replace count with a for_each.*\n# - .*each\.value\n(#.*\n)+moved \{/,
  );
});

test("a list with an item twice is a shift only if items were put in or taken out, and gets no blocks", () => {
  const [finding] = shiftOf(["a", "b", "b", "c"], ["b", "b", "c"]).findings;
  expect(finding).toMatchObject({
    kind: "index-shift",
    message: expect.stringContaining("keys that are unique"),
  });
  expect(finding?.fix).toBeUndefined();
  expect(shiftOf(["s", "s", "l"], ["s", "l", "l"]).findings.map(({ kind }) => kind)).not.toContain(
    "index-shift",
  );
});
