import { expect, test } from "vitest";
import { DEV_A, labelsOf, resource, SRE_A, Team, textOf } from "../support/team.ts";

test("a root is retired whether its destroy or the deletion of its folder comes first", async () => {
  await using team = await Team.start({
    files: (team) => ({
      ...team.root("queue", resource("queue")),
      ...team.root("db", 'module "m" {\n  source = "../modules/table"\n}\n'),
      "modules/table/main.tf": resource("table"),
    }),
  });
  await team.apply(await team.plan(DEV_A, "infra queue"));
  await team.apply(await team.plan(DEV_A, "infra db"));

  const destroyed = await team.apply(await team.plan(DEV_A, "infra queue --destroy"));
  expect(textOf(destroyed)).toContain("This retired the root");
  expect(team.inState("queue")).toEqual([]);
  const last = team.repository.git("rev-parse", "main").trim();
  team.repository.commit("main", { db: null, modules: null });

  const roots = await team.ask(DEV_A, "roots infra");
  expect(roots).toMatch(/queue .* retired .* from main/);
  expect(roots).toMatch(/db {2}orphaned\. .*\/db is left.*\/tf plan infra db --destroy/);
  const report = await team.request(DEV_A, "drift infra");
  await team.shows(report, /^\S+ Drift report.* · 1 orphaned, 1 retired\n/);
  expect(labelsOf(report)).toEqual(["Acknowledge"]);
  await team.slack.openHome(SRE_A);
  await team.waitFor(() => team.slack.home(SRE_A));
  expect(textOf(team.slack.home(SRE_A)!)).toContain("infra db is orphaned");

  const typo = textOf(await team.plan(DEV_A, "infra queu --destroy"));
  expect(typo).toContain("No root matches queu.");
  expect(typo).not.toContain("queue");
  expect(textOf(await team.plan(DEV_A, "infra db"))).toContain("db is orphaned");

  const card = await team.plan(DEV_A, "infra db/ --destroy");
  expect(textOf(card)).toContain(`Its code is from ${last.slice(0, 7)}`);
  expect(team.inState("db")).toHaveLength(1);
  await team.apply(card);
  expect(team.inState("db")).toEqual([]);
  expect(await team.ask(DEV_A, "roots infra")).not.toContain("orphan");
  expect(await team.audit()).toContainEqual(
    expect.objectContaining({
      event: "applied",
      dir: "db",
      approvers: [SRE_A],
      counts: expect.objectContaining({ destroy: 1 }),
    }),
  );
});
