import { expect, test } from "vitest";
import { chaos } from "../chaos/chaos.ts";

/** A short run would otherwise miss them. */
const HARSHEST = [
  "both Slack processes killed just after an acknowledgement",
  "edits refused",
  "Redis killed and restarted",
  "Slack errors",
  "worker and Terraform killed during an apply",
];

test("a short chaos run breaks no promise", { timeout: 600_000 }, async ({ signal }) => {
  const { violations, faults } = await chaos({ seed: 30, requests: 12, firstFaults: HARSHEST, signal });
  expect(violations).toEqual([]);
  expect(faults.slice(0, HARSHEST.length)).toEqual(HARSHEST);
});
