import { expect, test } from "vitest";
import { chaos } from "../chaos/chaos.ts";

test("a short chaos run breaks no promise", { timeout: 600_000 }, async ({ signal }) => {
  // This seed deals the harshest faults first, so that a short run meets them.
  const { violations, faults } = await chaos({ seed: 30, requests: 16, signal });
  expect(violations).toEqual([]);
  expect(faults.slice(0, 3)).toEqual([
    "Redis killed and restarted",
    "Slack errors",
    "worker and Terraform killed during an apply",
  ]);
});
