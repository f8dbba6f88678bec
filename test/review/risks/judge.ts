import { posix } from "node:path";
import { unknownPoliciesIn } from "../../../src/discovery/planned-code.ts";
import { reviewPlan } from "../../../src/review/review.ts";
import { CASES } from "./aws-cases.ts";

export const RECORDING = new URL("fixtures/aws-plan.json", import.meta.url);

/** The risks of a plan, with these files as its code if they are given. */
export async function risksOf(plan, files?: Record<string, string>) {
  const root = {
    engine: "terraform",
    list: async (dir) =>
      Object.keys(files!)
        .filter((path) => posix.dirname(path) === posix.normalize(dir))
        .map((path) => posix.basename(path)),
    read: async (path) => files![path],
  };
  return reviewPlan(plan, {}, files && (await unknownPoliciesIn(plan, root))).risks;
}

export function messagesByCase(risks) {
  const of = (name) => risks.filter(({ address }) => address.startsWith(`module.${name}.`));
  return Object.fromEntries(Object.keys(CASES).map((name) => [name, of(name).map(({ message }) => message)]));
}

export function expectedByCase({ hasCode }) {
  return Object.fromEntries(
    Object.entries(CASES).map(([name, { risks = [], planOnly = risks }]) => [
      name,
      hasCode ? risks : planOnly,
    ]),
  );
}
