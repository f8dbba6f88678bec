import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { entriesAt } from "../../src/review/state-listing.ts";
import { pushOf } from "../../src/terraform/apply/state-push.ts";
import { bindingOf, objectsIn, savedEdit, selectObjects } from "../../src/terraform/state/state-edit.ts";
import { statesIn } from "../../src/terraform/state/state-file.ts";
import { putState } from "../support/states.ts";
import { ADMIN, DEV_A, labelsOf, resource, runIdOf, SRE_A, Team, textOf } from "../support/team.ts";

function bare(engine: string, files: Record<string, string>) {
  const cwd = mkdtempSync(join(tmpdir(), "tfchat-state-edit-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(join(cwd, path, ".."), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  const run = async (...args) =>
    (await execa(engine, args, { cwd, env: { CHECKPOINT_DISABLE: "1" } })).stdout;
  return { cwd, run };
}

test.each(["terraform", "tofu"])("an edit names what %s names, and leaves what it leaves", async (engine) => {
  const { cwd, run } = bare(engine, {
    "main.tf": `resource "terraform_data" "a" { count = 11 }
      resource "terraform_data" "ab" { input = 12345678901234567890123 }
      resource "terraform_data" "set" { for_each = toset(["x.y", "q\\"]", "0", "$\${é}"]) }
      module "m" {
        source = "./m"
        count  = 2
      }
      data "terraform_remote_state" "a" {
        backend = "local"
        config  = { path = "other.json" }
      }`,
    "m/main.tf": `${resource("a")}module "n" { source = "./n" }`,
    "m/n/main.tf": resource("a"),
    "other.json": '{"version":4,"serial":1,"lineage":"other"}',
  });
  await run("init");
  await run("apply", "-auto-approve");
  const path = join(cwd, "terraform.tfstate");
  const text = readFileSync(path, "utf8").replace(
    /"index_key": ?1,/,
    '"index_key": 1, "deposed": "00000001", "attributes": {"id": "old"}}, {"index_key": 1, "status": "tainted",',
  );
  writeFileSync(path, text);
  const pull = async () => statesIn(await run("state", "pull"))[0];
  const state = await pull();
  const all = [...new Set(objectsIn(state).map(({ address }) => address))];

  for (const asked of [
    ...all.filter((address) => address.includes("set")),
    ...["a", "a[1]", "ab[0]", "set", "set[0]", "nothing"].map((name) => `terraform_data.${name}`),
    ...["", "[1]", ".module.n", "[0].module.n", ".terraform_data.a"].map((rest) => `module.m${rest}`),
    "data.terraform_remote_state.a",
  ]) {
    const named = [...(await run("state", "rm", "-dry-run", asked)).matchAll(/^Would remove (.*)/gm)];
    const ours = new Set(entriesAt(objectsIn(state), asked).map(({ address }) => address));
    expect({ [asked]: ours }).toEqual({ [asked]: new Set(named.map(([, address]) => address)) });
  }

  for (const [action, ...addresses] of [
    ["untaint", "terraform_data.a[1]"],
    ["rm", "terraform_data.a[1]", "module.m[0]", "terraform_data.set", "data.terraform_remote_state.a"],
  ]) {
    writeFileSync(path, text);
    await run(...(action === "rm" ? ["state", "rm"] : [action]), ...addresses);
    const theirs = await pull();
    writeFileSync(path, text);
    const objects = selectObjects(state, { action, addresses });
    const saved = JSON.stringify(savedEdit({ action, objects, state: bindingOf(state) }));
    const push = pushOf(Buffer.from(saved), state);
    writeFileSync(join(cwd, "next.json"), push.state);
    await run("state", "push", "next.json");
    expect((await pull()).document.resources).toEqual(theirs.document.resources);
    expect(bindingOf(theirs).digest).toBe(push.edit.after);
  }
});

const ENCRYPTION = `terraform {
  encryption {
    key_provider "pbkdf2" "it" {
      passphrase = var.key
    }
    method "aes_gcm" "it" {
      keys = key_provider.pbkdf2.it
    }
    state {
      method = method.aes_gcm.it
    }
    plan {
      method = method.aes_gcm.it
    }
  }
}

variable "key" {}
`;
const KEY = "-var=key=a-passphrase-of-some-length";
const TWO = resource("a", "plain-marker") + resource("b");

async function edit(team: Team, text: string) {
  const card = await team.request(DEV_A, text);
  await team.waitFor(() => !/^\S+ (Queued|Planning)/.test(textOf(card)));
  return card;
}

test("local, encrypted and Terragrunt states are edited, and an encrypted one is restored", async () => {
  await using team = await Team.start({
    files: (team) => ({
      "local/main.tf": TWO,
      ...team.root("sealed", ENCRYPTION + TWO),
      ...team.root("unit", TWO),
      "unit/terragrunt.hcl": 'terraform_binary = "terraform"\n',
    }),
    repo: { rules: [{ match: "sealed", engine: "opentofu", plan_args: [KEY] }] },
  });
  const cards = {};
  for (const dir of ["local", "sealed", "unit"]) {
    await team.apply(await team.plan(DEV_A, `infra ${dir}`));
    cards[dir] = await edit(team, `state rm infra ${dir} terraform_data.a`);
    expect(textOf(cards[dir])).toContain("The code still has terraform_data.a");
    await team.apply(cards[dir]);
    expect(textOf(await team.plan(DEV_A, `infra ${dir}`))).toMatch(/1 to add, 0 to change, 0 to destroy/);
  }
  expect(team.inState("unit")).toEqual(["terraform_data.b"]);
  expect(Object.keys(team.backend.state("sealed"))).toContain("encrypted_data");
  const left = readdirSync(join(team.dir, "bot/work"), { recursive: true, encoding: "utf8" });
  expect(left.filter((name) => /\.backup$|tfplan$/.test(name))).toEqual([]);

  const { cwd, run } = bare("tofu", { "main.tf": team.backend.block("sealed") + ENCRYPTION + TWO });
  const copy = (run: string, env = {}) => team.spawn(["state-copy", run, join(cwd, "copy.json")], { env });
  const [unknown, otherKey] = [
    copy("nosuchrun"),
    copy(runIdOf(cards.sealed), { TFCHAT_SECRET_KEY: "k".repeat(44) }),
  ];
  expect([await unknown.exited, await otherKey.exited]).toEqual([1, 1]);
  expect(unknown.output + otherKey.output).toMatch(/There is no copy[^]*does not decrypt/);
  expect(await copy(runIdOf(cards.sealed)).exited).toBe(0);
  await run("init", KEY);
  await run("state", "push", "-force", KEY, "copy.json");
  expect(team.backend.texts.get("sealed")).not.toContain("plain-marker");
  expect(textOf(await team.plan(DEV_A, "infra sealed"))).toContain("No changes");
}, 300_000);

test("an edit meets policies, locks, holds and a backend that refuses it", async () => {
  await using team = await Team.start({
    files: (team) => ({
      ...team.root("app", resource("a")),
      ...team.root("broken", 'output "x" {\n  value = var.missing\n}\n'),
      ...team.root("envs"),
      "policy/main.rego": `package main
deny contains "db must stay" if {
  some it in input.resource_changes
  it.name == "db"
  it.change.actions == ["delete"]
}
`,
    }),
    repo: {
      rules: [
        { match: "app", policies: "policy" },
        { match: "envs", workspaces: ["dev", "prod"], terraform_workspace: "default" },
      ],
    },
  });
  for (const name of ["app", "broken"]) await putState(team, name, name, ["a", "b", "c", "db"]);
  const text = async (typed: string) => textOf(await edit(team, typed));
  expect(await text("state rm infra app terraform_data.db")).toContain("db must stay");
  expect(await text("state rm infra app terraform_data.a terraform_data.bb")).toContain(
    "nothing at terraform_data.bb",
  );
  expect(await text("untaint infra app terraform_data.a")).toContain("is not tainted");
  expect(await text("state rm infra envs terraform_data.a")).toContain("one root");
  expect(await text("state rm infra broken terraform_data.a")).toContain("could not find out");

  const locked = await edit(team, "state rm infra app terraform_data.b");
  expect(textOf(locked)).not.toContain("created-again");
  team.backend.holdLock("app");
  await team.press(SRE_A, locked, "Approve");
  await team.shows(locked, /Nothing was changed.*held by ci@runner/);
  team.backend.locks.delete("app");

  team.backend.refuseWrites = true;
  const refused = await team.cardAfter(() => team.press(DEV_A, locked, "Re-plan"));
  await team.press(SRE_A, refused, "Approve");
  await team.shows(refused, /Apply failed[^]*Nothing was changed/);
  team.backend.refuseWrites = false;
  expect(team.inState("app")).toHaveLength(4);

  // A plan that waited is made again, and the hold that it then places outlasts an edit.
  team.repository.commit("work", {
    "app/more.tf": ["b", "c", "db", "new"].map((it) => resource(it)).join(""),
  });
  const waiting = await team.plan(DEV_A, "infra@work app");
  await team.apply(await edit(team, "state rm infra app terraform_data.b"));
  await team.press(SRE_A, waiting, "Approve");
  await team.said(waiting, "needs approval again");
  await team.shows(waiting, "2 to add");
  await team.apply(waiting);
  const held = await edit(team, "state rm infra app terraform_data.c");
  expect(labelsOf(held)).not.toContain("Approve");
  await team.apply(await edit(team, "state rm infra@work app terraform_data.c"));
  expect(await team.ask(ADMIN, "locks infra")).toContain("work");
}, 300_000);

test.each(["terraform", "opentofu"])(
  "%s refuses an edit when the state is written just before its lock, and a restart finds the result",
  async (engine) => {
    await using team = await Team.create({ repo: { engine } });
    // Stands between the engine and the backend's lock.
    let beforeLock, atUnlock;
    const locks = createServer((request, response) => {
      void Promise.resolve((request.method === "LOCK" ? beforeLock : atUnlock)?.()).then(() =>
        response.end(),
      );
    }).listen(0, "127.0.0.1");
    team.atEnd(() => locks.close().closeAllConnections());
    await new Promise((resolve) => locks.once("listening", resolve));
    const lock = `http://127.0.0.1:${locks.address().port}/`;
    team.repository.commit("main", {
      "app/main.tf": team.backend.block("app").replaceAll(/(lock_address +)= .*/g, `$1= "${lock}"`),
    });
    await putState(team, "app", "one", ["a", "b"]);
    await team.startBot();

    const card = await edit(team, "state rm infra app terraform_data.a");
    beforeLock = () => putState(team, "app", "one", ["a", "b", "theirs"], 2);
    await team.press(SRE_A, card, "Approve");
    await team.said(card, "needs approval again");
    expect(team.inState("app")).toHaveLength(3);

    const killed = new Promise((resolve) => {
      beforeLock = async () => resolve(await team.bot.stop("SIGKILL"));
    });
    await team.shows(card, "serial 2");
    await team.press(SRE_A, card, "Approve");
    await killed;
    await team.startBot();
    await team.shows(card, /^✅ Applied/);
    expect(team.inState("app")).toEqual(["terraform_data.b", "terraform_data.theirs"]);
    expect(team.backend.requests.filter(({ method }) => method === "POST")).toHaveLength(3);

    // The edit is made, but the backend then lets nobody read the state.
    [beforeLock, atUnlock] = [undefined, () => (team.backend.logins = {})];
    const unread = await edit(team, "state rm infra app terraform_data.b");
    await team.press(SRE_A, unread, "Approve");
    await team.shows(unread, /Outcome unknown: the state could not be read[^]*left the root held/);
    expect(await team.ask(DEV_A, "history infra --address terraform_data.b")).toContain("outcome unknown");
  },
  300_000,
);

test("-w edits that workspace alone", async () => {
  await using team = await Team.start({
    files: () => ({ "app/main.tf": TWO }),
    repo: { workspaces: ["dev", "prod"] },
  });
  for (const name of ["dev", "prod"]) await team.apply(await team.plan(DEV_A, `infra app -w ${name}`));
  await team.apply(await edit(team, "state rm infra app terraform_data.a -w prod"));
  expect(await team.ask(DEV_A, "state list infra app -w prod")).not.toContain("terraform_data.a");
  expect(await team.ask(DEV_A, "state list infra app -w dev")).toContain("terraform_data.a");
}, 300_000);
