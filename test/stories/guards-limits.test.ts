import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { planNew } from "../support/faults.ts";
import { DEV_A, DEV_B, resource, Team, textOf } from "../support/team.ts";

const limits = {
  command_length: 60,
  roots_per_run: 2,
  queued_runs_per_user: 2,
  plan_megabytes: 0.2,
  output_megabytes: 0.05,
  work_folders: 1,
};

let team: Team;
beforeAll(async () => {
  team = await Team.start({ config: { limits } });
});
afterAll(() => team.stop());

test("command_length", async () => {
  expect(await team.ask(DEV_A, "plan infra ".padEnd(61, "a"))).toContain("61 characters; the limit is 60");
});

test("roots_per_run", async () => {
  team.repository.commit("wide", { ...team.root("a"), ...team.root("b"), ...team.root("c") });
  const card = await team.request(DEV_A, "plan infra@wide a b c");
  await team.shows(card, "3 roots, and the limit for one run is 2");
  expect(team.backend.requests).toEqual([]);
});

test("queued_runs_per_user counts one person's unplanned runs", async () => {
  const gate = await team.gate();
  team.repository.commit("slow", {
    ...team.root("a", gate.data("slow")),
    ...team.root("b", gate.data("slow")),
  });
  const cards = [
    await team.request(DEV_B, "plan infra@slow a"),
    await team.request(DEV_B, "plan infra@slow b"),
  ];
  expect(await team.ask(DEV_B, "plan infra aws/dev")).toContain("limit of 2 queued runs");
  cards.push(await team.request(DEV_A, "plan infra aws/dev"));

  gate.open();
  for (const card of cards) await team.said(card, "no changes");
  expect(textOf(await team.plan(DEV_B, "infra aws/dev"))).toContain("No changes");
});

test("plan_megabytes", async () => {
  const main = 'resource "terraform_data" "big" {\n  input = sensitive(format("%500000s", "x"))\n}\n';
  expect(textOf(await planNew(team, "big", main))).toContain("limits.plan_megabytes");
});

test("output_megabytes", async () => {
  const main = resource("loud", "x".repeat(60_000));
  const failing = 'locals {\n  broken = [for index in range(500) : index + "text"]\n}\n';
  expect(textOf(await planNew(team, "loud", `${main}\n${failing}`))).toContain("limits.output_megabytes");
});

test("work_folders", async () => {
  await team.bot.stop();
  expect(readdirSync(join(team.dir, "bot/work"))).toHaveLength(1);
});
