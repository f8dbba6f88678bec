import { expect, test } from "vitest";
import { ADMIN, CHANNEL, DEV_A, labelsOf, resource, SRE_A, SRE_B, Team, textOf } from "../support/team.ts";

const DESTROY_FAILS = `resource "terraform_data" "stuck" {
  provisioner "local-exec" {
    when    = destroy
    command = "exit 1"
  }
}
`;

const applied = async (team: Team, what: string) => team.apply(await team.plan(DEV_A, `infra${what}`));
const planText = async (team: Team, what: string) => textOf(await team.plan(DEV_A, `infra${what}`));
const roots = (team: Team) => team.ask(DEV_A, "roots infra");

test("converge leaves a retired root alone, goes on past it, and does not undo half a destroy", async () => {
  const rules = [{ match: "app", depends_on: "net" }];
  await using team = await Team.start({
    files: (team) => ({
      ...team.root("net", resource("vpc")),
      ...team.root("app", resource("web")),
      ...team.root("half", resource("gone") + DESTROY_FAILS),
    }),
    repo: { rules },
  });
  for (const dir of ["net", "half"]) await applied(team, ` ${dir}`);
  await applied(team, " net --destroy");
  const half = await team.plan(DEV_A, "infra half --destroy");
  await team.press(SRE_A, half, "Approve");
  await team.shows(half, "Apply failed");
  expect(await roots(team)).toMatch(/half .* apply failed[^]*net .* retired/);

  const converge = await team.cardAfter(() =>
    team.reconfigure({ repo: { converge: { channel: CHANNEL, apply: "always" } } }),
  );
  await team.shows(converge, /Applied app/);
  await team.said(converge, /Converge asks because .* left halfway/);
  expect(textOf(converge)).toContain("It is retired");
  expect([team.inState("net"), team.inState("app"), team.inState("half")]).toEqual([
    [],
    ["terraform_data.web"],
    ["terraform_data.stuck"],
  ]);

  team.repository.commit("tidy", { net: null });
  expect(await planText(team, "@tidy net --destroy")).toContain("leave out the branch");
  const again = await team.plan(DEV_A, "infra net");
  expect(textOf(again)).toContain("This plan makes it again");
  await team.apply(again);
  expect(team.inState("net")).toEqual(["terraform_data.vpc"]);
  expect(await roots(team)).not.toContain("retired");
});

test("a destroy from a branch retires the root, a targeted one does not, and a module's change passes it by", async () => {
  const call = 'module "m" {\n  source = "../modules/m"\n}\n';
  await using team = await Team.start({
    files: (team) => ({
      ...team.root("a", call),
      ...team.root("b", call),
      "modules/m/main.tf": resource("x"),
    }),
  });
  for (const dir of ["a", "b"]) await applied(team, ` ${dir}`);
  await applied(team, " b --destroy --target module.m");
  team.repository.commit("end", { "README.md": "a is no longer needed.\n" });
  await applied(team, "@end a --destroy");
  team.repository.squash("end");
  expect(await roots(team)).toMatch(/\ba .* retired .* from end.*\nb .* applied/);

  team.repository.commit("module", { "modules/m/main.tf": resource("x", "new") });
  const card = await team.plan(DEV_A, "infra@module");
  await team.press(SRE_A, card, "Approve all");
  await team.shows(card, "1 retired, 1 applied");
  expect(labelsOf(card).join()).not.toContain("Re-plan");
  expect([team.inState("a"), team.inState("b")]).toEqual([[], ["module.m.terraform_data.x"]]);

  team.repository.commit("remove", { a: null });
  expect(await planText(team, "@remove")).not.toContain("Orphaned");
});

test("workspaces are retired and orphaned one by one", async () => {
  const rule = { match: "svc", workspaces: ["dev", "prod"] };
  await using team = await Team.start({
    files: () => ({ "svc/main.tf": resource("a"), "other/main.tf": resource("b") }),
    repo: { rules: [rule] },
  });
  for (const workspace of rule.workspaces) await applied(team, ` svc -w ${workspace}`);
  await applied(team, " svc -w dev --destroy");
  expect(await planText(team, " svc")).toMatch(/Skipped svc -w dev\s+It is retired/);

  await team.reconfigure({ repo: { rules: [{ ...rule, workspaces: ["dev"] }] } });
  expect(await roots(team)).toMatch(/svc -w prod {2}orphaned\. tfchat.yml no longer lists its workspace/);
  const unlisted = await planText(team, " svc -w prod --destroy");
  expect(unlisted).toContain("An operator must list it under workspaces again");
  expect(unlisted).not.toContain("dev");
  team.repository.commit("main", { svc: null });
  expect(await planText(team, " svc --destroy")).toContain("no longer lists the workspace prod of svc");

  await team.reconfigure();
  expect(textOf(await applied(team, " svc -w prod --destroy"))).toContain("1 destroyed");
  expect(await roots(team)).not.toContain("svc");
});

test("an orphan's destroy passes every gate, and is refused once its folder is back", async () => {
  const rules = [{ match: "prod/*", destroy_approvals: 2 }];
  let files;
  await using team = await Team.start({
    files: (team) => ({ ...(files = team.root("prod/db", resource("db"))), ...team.root("dev") }),
    repo: { rules },
  });
  await applied(team, " prod/db");
  team.repository.commit("main", { prod: null });

  await team.reconfigure({ repo: { rules: [] } });
  expect(await planText(team, " prod/db --destroy")).toContain("gone from tfchat.yml: match: prod/*");
  await team.reconfigure();
  const first = await team.plan(DEV_A, "infra prod/db --destroy");
  expect(textOf(first)).toContain("Needs 2 approvals");
  await team.reconfigure({ repo: { rules: [] } });
  await team.shows(first, /⛔.*gone from tfchat.yml/);
  expect(labelsOf(first)).not.toContain("Approve");
  await team.reconfigure();

  await team.request(SRE_A, "lock infra prod/db");
  await team.shows(first, "Locked by");
  await team.request(SRE_A, "unlock infra prod/db");
  await team.request(ADMIN, "freeze infra --for 90m Release");
  await team.shows(first, /⛔.*Release/s);
  await team.request(ADMIN, "unfreeze infra");

  await team.press(SRE_A, first, "Approve");
  await team.shows(first, "1 of 2");
  team.repository.commit("main", files!);
  await team.press(SRE_B, first, "Approve");
  await team.shows(first, "is back on the default branch");
  expect(team.inState("prod/db")).toHaveLength(1);
  expect(await roots(team)).not.toContain("orphan");

  team.repository.commit("main", { prod: null });
  const second = await team.plan(DEV_A, "infra prod/db --destroy");
  team.repository.commit("main", { "README.md": "Moved on.\n" });
  await team.press(SRE_A, second, "Approve");
  await team.shows(second, "1 of 2");
  await team.apply(second, SRE_B);
  expect(team.inState("prod/db")).toEqual([]);
});

test("a folder that moved is no orphan, nor is one whose state is empty", async () => {
  await using team = await Team.start({
    files: (team) => ({
      ...team.root("old", resource("a")),
      ...team.root("unread", resource("b")),
      ...team.root("net", resource("vpc")),
      ...team.root("net/dns", resource("zone")),
    }),
  });
  for (const dir of ["old", "net"]) await applied(team, ` ${dir}`);
  team.repository.commit("tidy", {
    old: null,
    unread: null,
    "net/main.tf": null,
    "net/backend.tf": null,
    "new/backend.tf": team.backend.block("old"),
    "new/main.tf": resource("a"),
  });
  expect(await planText(team, "@tidy")).toMatch(/Orphaned: net .*unread /);
  expect(await roots(team)).not.toContain("orphan");
  team.repository.squash("tidy");

  const listed = await roots(team);
  expect(listed).toMatch(/2 orphans[^]*net {2}orphaned[^]*unread {2}orphaned/);
  expect(await planText(team, " old --destroy")).toContain(
    "old is no orphan: its resources now belong to new",
  );
  expect(team.inState("old")).toHaveLength(1);
  expect(await planText(team, " unread --destroy")).toContain("There is nothing to destroy");
  // The deleted root is meant, and not the living one beneath it.
  await applied(team, " net --destroy");
  expect(team.inState("net")).toEqual([]);
  expect(await roots(team)).not.toContain("orphan");

  team.repository.commit("main", { new: null });
  expect(await roots(team)).toMatch(/1 orphan\.[^]*new {2}orphaned/);
  expect(await planText(team, " old --destroy")).toContain("its state went to another root");
});

test("roots that share a state are retired together, and neither is a way past the other's rule", async () => {
  const rules = [{ match: "strict", destroy_approvals: 1 }];
  let files;
  await using team = await Team.start({
    files: (team) =>
      (files = {
        ...team.root("strict", resource("a")),
        "lax/backend.tf": team.backend.block("strict"),
        "lax/main.tf": resource("a"),
        "README.md": "Two roots, one state.\n",
      }),
    repo: { rules },
  });
  await applied(team, " strict");
  await team.plan(DEV_A, "infra lax");
  team.repository.commit("main", { strict: null, lax: null });
  await team.reconfigure({ repo: { rules: [] } });
  expect(await planText(team, " lax --destroy")).toContain("gone from tfchat.yml: match: strict");

  await team.reconfigure();
  await applied(team, " lax --destroy");
  expect(await roots(team)).not.toContain("orphan");
  team.repository.commit("main", files!);
  expect(await planText(team, " --all")).toContain("2 retired");
  expect(team.inState("strict")).toEqual([]);
});

test("an orphan whose resources a root that was never planned has copied is not destroyed", async () => {
  await using team = await Team.start({ files: (team) => team.root("old", resource("a")) });
  await applied(team, " old");
  const addressOf = (name: string) => /address\s*=\s*"(.*?)"/.exec(team.backend.block(name))![1]!;
  await fetch(addressOf("new"), { method: "POST", body: await (await fetch(addressOf("old"))).text() });
  team.repository.commit("main", { old: null, ...team.root("new", resource("a")) });
  expect(await planText(team, " old --destroy")).toContain("its resources now belong to new");
  expect(await roots(team)).not.toContain("orphan");
  expect(team.inState("old")).toHaveLength(1);
});

test("Terragrunt units that were deleted together are destroyed in reverse order", async () => {
  const unit = 'terraform {\n  source = "../../modules/m"\n}\n';
  const backend = (team: Team, name: string) =>
    `generate "backend" {\n  path = "backend.tf"\n  if_exists = "overwrite"\n  contents = <<EOF\n${team.backend.block(name)}\nEOF\n}\n`;
  await using team = await Team.start({
    files: (team) => ({
      "modules/m/main.tf": `${resource("a")}output "id" {\n  value = terraform_data.a.id\n}\n`,
      "live/net/terragrunt.hcl": unit + backend(team, "net"),
      "live/app/terragrunt.hcl": `${unit}${backend(team, "app")}dependency "net" {\n  config_path = "../net"\n}\ninputs = { net = dependency.net.outputs.id }\n`,
    }),
  });
  for (const dir of ["net", "app"]) await applied(team, ` live/${dir}`);
  team.repository.commit("main", { live: null, modules: null, "README.md": "Empty.\n" });
  expect(await roots(team)).toMatch(/live\/app {2}orphaned[^]*live\/net {2}orphaned/);

  const card = await team.plan(DEV_A, "infra live/net live/app --destroy");
  expect(textOf(card)).toContain("after live/app");
  await team.press(SRE_A, card, "Approve all");
  await team.shows(card, /^✅ Applied/);
  expect([team.inState("net"), team.inState("app")]).toEqual([[], []]);
});
