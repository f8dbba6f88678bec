import { expect, test } from "vitest";
import { DEV_A, resource, Team, textOf } from "../support/team.ts";

test("a deleted root is an orphan although its state was never read, and a schedule for it alone reports it", async () => {
  await using team = await Team.start({
    files: (team) => ({
      ...team.root("old/unplanned", resource("a")),
      ...team.root("elsewhere", resource("a")),
      ...team.root("moved", resource("a")),
      "example/main.tf": resource("a"),
    }),
  });
  team.repository.commit("end", { "elsewhere/backend.tf": team.backend.block("scratch") });
  await team.apply(await team.plan(DEV_A, "infra@end elsewhere"));
  await team.apply(await team.plan(DEV_A, "infra@end elsewhere --destroy"));
  team.repository.commit("tidy", { elsewhere: null });
  expect(textOf(await team.plan(DEV_A, "infra@tidy"))).toContain("Orphaned: elsewhere");

  team.repository.commit("main", team.root("brief", resource("a")));
  team.repository.commit("main", {
    old: null,
    brief: null,
    elsewhere: null,
    example: null,
    moved: null,
    "new/backend.tf": team.backend.block("moved"),
    "new/main.tf": resource("a"),
  });
  const roots = await team.ask(DEV_A, "roots infra");
  expect(roots.match(/\S+(?= {2}orphaned)/g)).toEqual(["brief", "elsewhere", "old/unplanned"]);
  expect(roots).toMatch(/\/elsewhere is left/);

  team.slack.setChannel("C0DRIFT");
  const drift = { cron: "* * * * * *", channel: "C0DRIFT", match: "old/**" };
  const report = await team.cardAfter(() => team.reconfigure({ repo: { drift } }), "C0DRIFT");
  expect(textOf(report)).toMatch(/^\S+ Drift report.* · 1 orphaned\n.*old\/unplanned/);
  expect(textOf(report)).not.toContain("no root");
});
