import { expect, test } from "vitest";
import { reviewEdit, wantedBy } from "../../src/review/state-edit.ts";
import { pushOf, pushOutcome } from "../../src/terraform/apply/state-push.ts";
import { bindingOf, savedEdit, selectObjects } from "../../src/terraform/state/state-edit.ts";
import { statesIn } from "../../src/terraform/state/state-file.ts";

const TEXT = `{"version":4,"serial":7,"lineage":"one","outputs":{},"resources":[
 {"mode":"managed","type":"t","name":"a","instances":[
  {"index_key":0,"private":"eA==","attributes":{"n":12345678901234567890123}},
  {"index_key":1,"status":"tainted","attributes":{}},
  {"index_key":1,"deposed":"00000001","attributes":{}},
  {"index_key":2,"deposed":"00000002","attributes":{}}]},
 {"mode":"data","type":"t","name":"d","instances":[{"attributes":{}}]}]}`.replaceAll("\n", "");
const stateOf = (text: string) => statesIn(text)[0];
const STATE = stateOf(TEXT);

function planned(action, addresses: string[], wanted?: string[]) {
  const objects = selectObjects(STATE, { action, addresses });
  return { action, objects, state: bindingOf(STATE), wanted: wanted && new Set(wanted) };
}
const saved = (...edit) => Buffer.from(JSON.stringify(savedEdit(planned(...edit))));

test.each([
  ["rm", ["t.a[0]", "t.e"], "nothing at t.e."],
  ["rm", ["t.d"], "nothing at t.d."],
  ["untaint", ["t.a[0]"], "t.a[0] is not tainted"],
  ["untaint", ["t.a"], "with its key. Tainted there: t.a[1]."],
  ["untaint", ["t.a[2]"], "only deposed objects"],
])("%s of %j is refused", (action, addresses, why) => expect(() => planned(action, addresses)).toThrow(why));

test("untaint reads a key however it is spelled, as rm does", () => {
  const state = stateOf(TEXT.replace('"index_key":1,"status"', '"index_key":"é","status"'));
  for (const address of ['t.a["\\u00e9"]', 't.a["e\u0301"]'])
    expect(selectObjects(state, { action: "untaint", addresses: [address] })).toMatchObject([{ index: "é" }]);
});

test("a removal lists deposed objects and data sources, and warns only of what the code wants", () => {
  const review = reviewEdit(planned("rm", ["t.a", "data.t.d"], ["t.a[1]", "data.t.d"]), []);
  expect(review.changes.map(({ address, note = "" }) => `${address} ${note}`.trim())).toEqual([
    "data.t.d",
    "t.a[0]",
    "t.a[1]",
    "t.a[1] deposed object 00000001",
    "t.a[2] deposed object 00000002",
  ]);
  expect(review.findings).toMatchObject([{ kind: "created-again", addresses: ["t.a[1]"] }]);
  expect(reviewEdit(planned("rm", ["t.a[0]"]), []).findings).toMatchObject([{ kind: "maybe-created-again" }]);
});

test("the code wants what it keeps, replaces or moves, and a partial plan cannot tell", () => {
  const change = (address, actions, more = {}) => ({ address, change: { actions }, ...more });
  const resource_changes = [
    change("t.kept", ["no-op"]),
    change("t.replaced", ["delete", "create"]),
    change("t.new", ["no-op"], { previous_address: "t.old" }),
    change("t.gone", ["delete"]),
    change("t.removed", ["forget"]),
  ];
  expect([...wantedBy({ resource_changes })]).toEqual(["t.kept", "t.replaced", "t.old"]);
  expect(wantedBy({ resource_changes, complete: false })).toBeUndefined();
});

test("what is not edited keeps every field and digit", () => {
  const { state } = pushOf(saved("untaint", ["t.a[1]"]), STATE);
  expect(state.replaceAll(/\s/g, "")).toBe(
    TEXT.replaceAll(" ", "").replace('"status":"tainted",', "").replace('"serial":7', '"serial":8'),
  );
});

test.each([
  ['"serial":7', '"serial":8'],
  ['"one"', '"two"'],
  ["890123", "890124"],
])("an edit is not made once %s has become %s", (before, after) => {
  expect(() => pushOf(saved("rm", ["t.a[1]"]), stateOf(TEXT.replace(before, after)))).toThrow("has changed");
});

const { edit, state: EDITED } = pushOf(saved("rm", ["t.a[1]"]), STATE);
const later = (text: string) => text.replace("890123", "890124");
test.each([
  ["the state shows it", { code: 0 }, EDITED, "succeeded"],
  ["the state shows it, although the engine was killed", { code: 137 }, EDITED, "succeeded"],
  ["another change followed it", { code: 0 }, later(EDITED), "succeeded"],
  ["the write was refused", { code: 1 }, TEXT, "failed"],
  ["the engine was killed", { code: 137 }, TEXT, "lost"],
  ["the state cannot be read", { code: 0 }, "", "lost"],
  ["the state still has the object", { code: 0 }, later(TEXT), "lost"],
  ["nothing ran", undefined, "", "not started"],
])("the outcome when %s", (_when, exit, text, expected) => {
  const outcome = pushOutcome({ exit, state: stateOf(text), stderr: "", wrapped: false }, edit);
  expect(outcome.exit).toBe(expected);
  expect(outcome.touchedNothing).toBe(expected === "failed" || expected === "not started");
});
