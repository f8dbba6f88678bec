import { expect, test } from "vitest";
import { keyFor, wrongLosses } from "../../src/review/shifts/list-moves.ts";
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
  const list = listOf([], { instances, positions: new Map([[1, 0]]), isShifted: true });
  const unfixed: any = ["module.m[1].a_b.x", "a_b.old"].map((address) => ({ address, action: "destroy" }));
  expect(wrongLosses([list], unfixed, [{ ...change, action: "destroy" }])).toHaveLength(isWrong ? 1 : 0);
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
