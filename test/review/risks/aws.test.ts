import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parsePlan } from "../../../src/review/plan-json.ts";
import { filesOf } from "./aws-cases.ts";
import { expectedByCase, messagesByCase, RECORDING, risksOf } from "./judge.ts";

const plan = parsePlan(readFileSync(RECORDING, "utf8"));

test("a recorded plan of the AWS provider gives each risk, and none for its harmless twin", async () => {
  expect(messagesByCase(await risksOf(plan, filesOf("after")))).toEqual(expectedByCase({ hasCode: true }));
});

test("without the code, a policy that the plan does not show counts as broad, and last", async () => {
  const risks = await risksOf(plan);
  expect(messagesByCase(risks)).toEqual(expectedByCase({ hasCode: false }));
  expect(risks.at(0)).toMatchObject({ kind: "public-access" });
  expect(risks.at(-1)).toMatchObject({ kind: "broad-permissions", uncertain: true });
});
