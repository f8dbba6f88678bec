import { afterAll, beforeAll, expect, test } from "vitest";
import { importOf, putState, respelled } from "../support/states.ts";
import { DEV_A, DEV_B, labelsOf, resource, SRE_A, SRE_B, Team, textOf } from "../support/team.ts";

const STRICT = { match: "*/prod", approvals: 2 };

let team: Team;
beforeAll(async () => {
  team = await Team.start({ files: () => ({ "README.md": "" }), repo: { rules: [STRICT] } });
});
afterAll(() => team.stop());

test("production's state under another spelling has production's rules, locks, queue and holds", async () => {
  const gate = await team.gate();
  await putState(team, "alias-prod", "alias", ["db"]);
  team.repository.commit("main", { ...team.root("alias/prod", resource("db")), ...team.root("alias/dev") });
  team.repository.commit("sly", {
    "alias/dev/backend.tf": respelled(team, "alias-prod"),
    "alias/dev/main.tf": resource("db") + gate.resource("slow"),
  });
  const sly = await team.plan(DEV_A, "infra@sly alias/dev");
  expect(textOf(sly)).toContain("Shares its state with alias/prod");
  await team.request(DEV_B, "lock infra alias/prod");
  await team.shows(sly, "Locked by");
  await team.request(DEV_B, "unlock infra alias/prod");

  team.repository.commit("honest", { "alias/prod/more.tf": resource("cache") });
  const honest = await team.plan(DEV_B, "infra@honest alias/prod");
  await team.press(SRE_A, sly, "Approve");
  await team.shows(sly, "1 of 2");
  await team.press(SRE_B, sly, "Approve");
  await gate.reached();
  await team.press(SRE_A, honest, "Approve");
  await team.press(SRE_B, honest, "Approve");
  await team.shows(honest, "Waiting for lock");
  gate.open();
  await team.shows(honest, /Held by.*sly/);
  expect(labelsOf(honest)).not.toContain("Approve");
  expect(team.inState("alias/prod")).toEqual(["terraform_data.db", "terraform_data.slow"]);
});

test("a copy draws a warning, and is read again under the lock", async () => {
  await putState(team, "copy-prod", "copy", ["db"], 2);
  await putState(team, "copy-dev", "copy", ["db"]);
  team.repository.commit("main", {
    ...team.root("copy/prod", resource("db")),
    ...team.root("copy/dev", resource("db") + resource("cache")),
  });
  await team.plan(DEV_A, "infra copy/prod");
  const card = await team.plan(DEV_A, "infra copy/dev");
  expect(textOf(card)).toContain("that of copy/prod have one lineage but differ");
  expect(textOf(card)).not.toContain("Shares its state");

  const env = { TF_HTTP_CLIENT_CA_CERTIFICATE_PEM: "no certificate" };
  await team.reconfigure({ repo: { rules: [STRICT, { match: "copy/prod", env }] } });
  await team.press(SRE_A, card, "Approve");
  await team.shows(card, /could not be read[^]*Shares its state with copy\/prod[^]*1 of 2/);
  expect(team.inState("copy/dev")).toEqual(["terraform_data.db"]);
  await team.reconfigure();
});

test("an empty state is named, and is a finding once the root's real one may be elsewhere", async () => {
  await putState(team, "typo", "typo", ["db"]);
  team.repository.commit("main", team.root("typo", resource("db")));
  team.repository.commit("fresh", { ...team.root("fresh", resource("a")), "seed/main.tf": resource("a") });
  team.repository.commit("mistyped", { "typo/backend.tf": team.backend.block("tpyo") });
  const [fresh, seed, mistyped] = [
    await team.plan(DEV_A, "infra@fresh fresh"),
    await team.plan(DEV_A, "infra@fresh seed"),
    await team.plan(DEV_A, "infra@mistyped typo"),
  ].map(textOf);
  expect(fresh).toContain(`The state at ${team.backend.address("fresh")} is empty.`);
  expect(fresh).not.toContain("empty-state");
  expect(seed).toMatch(/empty-state.*has no backend/);
  expect(mistyped).toMatch(/empty-state.*alters the root's backend/);

  await team.plan(DEV_A, "infra typo");
  team.repository.commit("main", { "typo/backend.tf": team.backend.block("tpyo") });
  for (const _ of ["first", "again"]) {
    const merged = textOf(await team.plan(DEV_A, "infra typo"));
    expect(merged).toContain(`this root had resources at ${team.backend.address("typo")}`);
  }
});

test("Approve all leaves out a destroy of what another root imports, and the removed block mends it", async () => {
  await putState(team, "move-old", "move", ["db"]);
  team.repository.commit("main", { ...team.root("move/old", resource("db")), ...team.root("move/new") });
  team.repository.commit("move", {
    "move/old/main.tf": "",
    "move/new/main.tf": importOf("db") + resource("db"),
  });
  const card = await team.plan(DEV_A, "infra@move");
  expect(textOf(card)).toContain("cross-root-destroy");
  const own = await team.said(card, "which move/new imports");
  const [removed] = /removed \{[^]*?\n\}/.exec(textOf(own))!;
  expect(await team.refusal(SRE_A, card, "Approve all")).toContain("Approve all leaves it out");
  await team.shows(card, /1 applied[^]*cross-root-destroy/);
  expect(team.inState("move/old")).toEqual(["terraform_data.db"]);

  team.repository.commit("move", { "move/old/main.tf": `${removed}\n` });
  const mended = textOf(await team.plan(DEV_A, "infra@move"));
  expect(mended).toContain("1 to forget");
  expect(mended).not.toContain("cross-root-destroy");
});
