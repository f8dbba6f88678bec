import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { putState } from "../support/states.ts";
import { ADMIN, DEV_A, labelsOf, resource, runIdOf, SRE_A, SRE_B, Team, textOf } from "../support/team.ts";

const GUARDED = 'resource "terraform_data" "db" {\n  lifecycle {\n    prevent_destroy = true\n  }\n}\n';

test("a state is edited only as it was approved, and its copy brings it back", async () => {
  await using team = await Team.start({
    files: (team) => team.root("app", `${GUARDED}\n${resource("web")}`),
    repo: { approval_rules: [{ actions: "destroy", approvers: [ADMIN] }] },
  });
  await putState(team, "app", "one", ["db", "old", "web"]);
  const write = (state) =>
    fetch(team.backend.address("app"), { method: "POST", body: JSON.stringify(state) });

  const card = await team.request(
    DEV_A,
    "state rm infra app terraform_data.db terraform_data.old --reason Moved",
  );
  await team.shows(card, /^📋 Awaiting approval/);
  expect(textOf(card)).toMatch(/forget {2}terraform_data\.db\n. forget {2}terraform_data\.old/);
  expect(textOf(card)).toContain("The code still has terraform_data.db, so");
  expect(textOf(card)).toContain("The code protects terraform_data.db with prevent_destroy");

  // Somebody else writes the state, and changes none of the objects to be forgotten.
  const outside = team.backend.state("app");
  outside.serial++;
  outside.resources[2].instances[0].status = "tainted";
  await write(outside);
  await team.press(SRE_A, card, "Approve");
  await team.shows(card, "waits for an approval rule");
  await team.press(ADMIN, card, "Approve");
  await team.said(card, /The state changed after this plan was made.* it needs approval again/);
  expect(team.backend.state("app")).toEqual(outside);

  await team.shows(card, "serial 2");
  await team.press(SRE_B, card, "Approve");
  await team.shows(card, "waits for an approval rule");
  await team.apply(card, ADMIN);
  expect(team.inState("app")).toEqual(["terraform_data.web"]);
  expect(textOf(card)).toContain(`tfchat state-copy ${runIdOf(card)} FILE`);
  expect(team.backend.requests.findLast(({ method }) => method === "POST").lockId).toBeDefined();

  expect(await team.ask(DEV_A, `revert ${runIdOf(card)}`)).toContain("edited the state, so it has no commit");

  const untaint = await team.request(
    DEV_A,
    "terraform untaint -lock-timeout 5s infra app terraform_data.web",
  );
  await team.shows(untaint, "1 to untaint");
  expect(labelsOf(untaint)).toContain("Approve");
  await team.apply(untaint);
  expect(team.backend.state("app").resources[0].instances[0]).not.toHaveProperty("status");

  expect(await team.ask(DEV_A, "history infra --address terraform_data.*")).toMatch(
    /untainted terraform_data\.web[^]*Moved[^]*forgot terraform_data\.db\s+forgot terraform_data\.old/,
  );
  const files = readdirSync(join(team.dir, "bot/work"), { recursive: true, encoding: "utf8" });
  expect(files.filter((name) => name.endsWith(".backup"))).toEqual([]);

  const file = join(team.dir, "before.tfstate");
  const copying = team.spawn(["state-copy", runIdOf(card), file]);
  expect(await copying.exited).toBe(0);
  expect(copying.output).toContain("shows the lineage one");
  expect(statSync(file).mode & 0o077).toBe(0);
  expect(JSON.parse(readFileSync(file, "utf8"))).toMatchObject({
    lineage: "one",
    serial: 2,
    resources: outside.resources,
  });
});
