import { expect, test } from "vitest";
import { chaos } from "../chaos/chaos.ts";

test("a short chaos run breaks no promise", { timeout: 600_000 }, async ({ signal }) => {
  const { violations, faults } = await chaos({ seed: 1, requests: 12, signal });
  expect(violations).toEqual([]);
  expect(faults.join()).toContain("during an apply");
});
