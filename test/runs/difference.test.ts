import { expect, test } from "vitest";
import { describeDifference } from "../../src/runs/difference.ts";
import { plainText } from "../../src/runs/phrase.ts";
import { differenceBetween } from "../../src/runs/plan.ts";

const detail = (digests, findings = []) => ({
  digests,
  findings,
  diff: "",
  changes: [],
  outputs: [],
  moves: [],
  checks: [],
});
const before = detail({ "a.same": "1", "a.edited": "1", "a.gone": "1" });
const lost = [{ kind: "data-loss", addresses: ["a.same"], message: "" }];

test.each([
  [
    detail({ "a.same": "1", "a.edited": "2", "a.new": "1" }),
    "Now also changes: a.new. No longer changes: a.gone. Changes differently: a.edited.",
  ],
  [detail(before.digests, lost), "New findings: data-loss: a.same."],
  [
    { ...before, risks: [{ kind: "public-access" as const, address: "a.same", message: "" }] },
    "New risks: public-access: a.same.",
  ],
  [before, "the code behind them differs"],
])("a re-plan says what differs (%#)", (after, words) => {
  expect(plainText(describeDifference(differenceBetween(before, after), true))).toContain(words);
});
