import { expect, test } from "vitest";
import { putState } from "../support/states.ts";
import { ADMIN, CHANNEL, DEV_A, labelsOf, resource, SRE_A, Team } from "../support/team.ts";

test("a state edit passes no apply_from, moved branch or freeze", async () => {
  await using team = await Team.start({
    files: (made) => ({ ...made.root("app", resource("web")), ...made.root("prod", resource("web")) }),
    repo: { rules: [{ match: "prod", apply_from: "default_branch" }] },
  });
  for (const dir of ["app", "prod"]) await putState(team, dir, dir, ["old", "web"]);
  const states = () => ["app", "prod"].map((dir) => team.backend.state(dir));
  const before = states();
  const remove = (place) => team.request(DEV_A, `state rm ${place} terraform_data.old`);
  team.repository.commit("tidy", { "NOTES.md": "One\n" });

  const fromBranch = await remove("infra@tidy prod");
  await team.shows(fromBranch, "applied only from the default branch");
  expect(labelsOf(fromBranch)).not.toContain("Approve");

  const moved = await remove("infra@tidy app");
  await team.shows(moved, /^📋 Awaiting approval/);
  team.repository.commit("tidy", { "NOTES.md": "Two\n" });
  await team.press(SRE_A, moved, "Approve");
  await team.shows(moved, /^⌛ Stale/);

  await team.cardAfter(() => team.slack.command(ADMIN, CHANNEL, "freeze infra --for 90m Release"));
  const frozen = await remove("infra app");
  await team.shows(frozen, /frozen/i);
  expect(labelsOf(frozen)).not.toContain("Approve");
  expect(states()).toEqual(before);

  await team.cardAfter(() => team.slack.command(ADMIN, CHANNEL, "unfreeze infra"));
  await team.waitFor(() => labelsOf(frozen).includes("Approve"));
  await team.apply(frozen);
  expect(team.inState("app")).toEqual(["terraform_data.web"]);
});
