import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import { DEV_A, labelsOf, Team, textOf } from "../support/team.ts";

const json = JSON.stringify;
const data = (name, ...lines) =>
  `resource "terraform_data" "${name}" {\n${lines.map((line) => `  ${line}\n`).join("")}}\n`;
const over = (name, list, read = `${list}[count.index]`) =>
  data(name, `count = length(${list})`, `triggers_replace = ${read}`);
const local = (name, value) => `locals {\n  ${name} = ${value}\n}\n`;
const call = (source, list) => `module "m" {\n  source = "../modules/${source}"\n  l = ${json(list)}\n}\n`;
const names = (after) => (after ? ["b", "c"] : ["a", "b", "c"]);
const DONE = /by a second plan|not verified,|cannot write/;

const ODD = ['say "hi"', "a.b[0].c", "naïve 東京 🙂", "back\\slash", "two\nlines", "%%{x}", "007"];
const forms = (after) =>
  local("odd", json(after ? ["new", ...ODD.slice(1)].toReversed() : ODD)) +
  over("odd", "local.odd", '"/app/${element(local.odd, count.index)}"') +
  local("first", json(names(after))) +
  over("joined", 'concat(local.first, ["z"])') +
  local("ports", after ? "[8080, 0.5, 443, 12345678901234567890]" : "[22, 0.5, 12345678901234567890, 443]") +
  over("port", "local.ports") +
  local(
    "grants",
    json(
      [
        { user: "u", role: "r" },
        { user: "u", role: "w" },
        { user: "v", role: "r" },
      ].slice(+after),
    ),
  ) +
  over("grant", "local.grants", '[local.grants[count.index].user, local.grants[count.index]["role"]]') +
  local("hosts", json(after ? ["n.io", "b.io", "c.io"] : ["b.io", "a.io", "c.io"])) +
  over("host", "local.hosts", 'replace(upper(local.hosts[count.index]), ".", "-")');

const MODULES = {
  "modules/optional/main.tf":
    'variable "l" { type = list(string) }\n' +
    data("x", "count = var.l != null ? length(var.l) : 0", "triggers_replace = var.l[count.index]") +
    'output "ids" { value = terraform_data.x[*].id }\n',
  ...Object.fromEntries(
    ["pinned", "reordered", "late"].map((name) => [
      `modules/${name}/main.tf`,
      'variable "l" {}\n' +
        data("x", "count = length(var.l)", "input = var.l[count.index]") +
        'output "ids" { value = terraform_data.x[*].id }\noutput "names" { value = terraform_data.x[*].input }\n',
    ]),
  ),
};
const ROOTS = {
  forms,
  tofu: forms,
  optional: (after) => call("optional", names(after)),
  unset: () => call("optional", null),
  template: (after) =>
    local("l", json(names(after))) +
    data(
      "x",
      "count = length(local.l)",
      "triggers_replace = local.l[count.index]",
      'input = sensitive("hunter2-${local.l[count.index]}")',
    ),
  short: (after) =>
    local("l", json(names(after))) +
    data(
      "x",
      "count = length(local.l)",
      "triggers_replace = local.l[count.index]",
      "",
      'input = sensitive("hunter2")',
    ),
  pinned: (after) => call("pinned", names(after)) + data("db", "triggers_replace = module.m.names[1]"),
  numbered: (after) =>
    local("l", json(names(after))) + over("x", "local.l") + over("disk", "local.l", '"disk-${count.index}"'),
  renamed: (after) =>
    local("l", json(names(after))) +
    over(after ? "x" : "old", "local.l", `[local.l[count.index], ${after}]`) +
    (after ? "moved {\n  from = terraform_data.old\n  to = terraform_data.x\n}\n" : ""),
  lookup: (after) =>
    local("l", json(names(after))) +
    local("sizes", json({ a: "10", b: "20", c: after ? "40" : "30" })) +
    data("x", "count = length(local.l)", "input = local.sizes[local.l[count.index]]"),
  unrelated: (after) => local("l", json(names(after))) + over("x", "local.l") + (after ? "" : data("old")),
  partial: (after) =>
    local("l", json(names(after))) +
    over("x", "local.l") +
    local("other", json(["p", "q", "r"].slice(+after))) +
    data("y", `count = ${3 - after}`, "triggers_replace = local.other[count.index]"),
  host: (after) => call("reordered", names(after)),
  guest: (after) =>
    call("reordered", after ? ["q", "p"] : ["p", "q"]) + data("db", "triggers_replace = module.m.ids[0]"),
  killed: (after) => local("l", json(names(after))) + over("x", "local.l"),
  early: (after) => call("late", names(after)),
  late: (after) => call("late", after ? ["o", "p", "q"] : ["p", "q"]),
};

let team;
beforeAll(async () => {
  team = await Team.start({
    files: (t) =>
      Object.assign({}, MODULES, ...Object.entries(ROOTS).map(([dir, code]) => t.root(dir, code(false)))),
    repo: { push_fixes: true, rules: [{ match: "tofu", engine: "opentofu" }] },
  });
  return () => team.stop();
});

function clone(branch) {
  const cwd = mkdtempSync(join(team.dir, "clone-"));
  execFileSync("git", ["clone", "--quiet", "--branch", branch, team.repository.url, cwd]);
  return cwd;
}

async function bare(checkout, dir, ...args) {
  const run = execa({ cwd: join(checkout, dir), env: { CHECKPOINT_DISABLE: "1" } });
  const engine = dir === "tofu" ? "tofu" : "terraform";
  await run(engine, ["init"]);
  return (await run(engine, [...args, "-no-color"])).stdout;
}

/** The card of the first root, once its fix has been tried. */
async function shifted(...dirs) {
  const main = clone("main");
  await Promise.all(dirs.map((dir) => bare(main, dir, "apply", "-auto-approve")));
  const changed = dirs.filter((dir) => dir !== "late");
  team.repository.commit(
    dirs[0],
    Object.fromEntries(changed.map((dir) => [`${dir}/main.tf`, ROOTS[dir](true)])),
  );
  const card = await team.plan(DEV_A, `infra@${dirs[0]} ${dirs[0]}`);
  await team.shows(card, DONE);
  return card;
}

async function patched(card, branch) {
  expect(textOf(card)).toContain("Verified by a second plan");
  await team.said(card, "The whole fix");
  const cwd = clone(branch);
  const patch = team.slack.files(card).find(({ name }) => name.endsWith(".patch"));
  execFileSync("git", ["apply"], { cwd, input: patch.content });
  return cwd;
}

test.each(["forms", "tofu"])(
  "%s: with the patch, the bare tool destroys only what left each list",
  async (dir) => {
    const plan = await bare(await patched(await shifted(dir), dir), dir, "plan");
    expect(plan).toContain("3 to add, 0 to change, 5 to destroy");
    expect(
      Array.from(plan.matchAll(/# terraform_data\.(.*) will be destroyed/g), ([, name]) => name),
    ).toEqual(["grant[0]", "host[1]", 'joined["a"]', 'odd["say \\"hi\\""]', 'port["22"]']);
  },
);

test("a caller whose optional list is null still plans", async () => {
  const checkout = await patched(await shifted("optional", "unset"), "optional");
  expect(await bare(checkout, "optional", "plan")).toContain("0 to add, 0 to change, 1 to destroy");
  expect(await bare(checkout, "unset", "plan")).toContain("No changes");
});

test.each(["template", "short"])("a patch does not give away a %s secret", async (dir) => {
  const card = await shifted(dir);
  expect(textOf(card)).toContain("Verified by");
  if (dir === "short") await patched(card, dir);
  expect(textOf(card)).toContain(dir === "short" ? "The patch is in the thread" : "There is no patch");
  expect(json(team.slack.files(card).filter(({ name }) => name.endsWith(".patch")))).not.toContain("hunter2");
});

test.each([
  [["pinned"], "terraform_data.db would be lost"],
  [["numbered"], "terraform_data.disk[2] would be lost"],
  [["renamed"], 'terraform_data.x["c"] would be lost'],
  [["lookup"], "edited as well as shifted"],
  [["host", "guest"], "guest uses that code too, and would lose terraform_data.db"],
])("%s would lose something that stays, and gets no fix", async (dirs, reason) => {
  const card = await shifted(...dirs);
  expect(textOf(card)).toContain(reason);
  expect(textOf(card)).not.toContain("Verified");
  expect(labelsOf(card)).not.toContain("Commit fix");
});

test("what the branch destroys besides does not count against the fix", async () => {
  expect(textOf(await shifted("unrelated"))).toMatch(/Verified by .*: 2 to destroy/);
});

test("a fix that leaves a shift is not called verified, or whole", async () => {
  const card = await shifted("partial");
  expect(textOf(card)).toContain("has no count = length(LIST)");
  expect(textOf(card)).not.toContain("Verified");
  await team.said(card, "A part of the fix");
});

test("Commit fix pushes nothing once another caller has changed on the default branch", async () => {
  const card = await shifted("early", "late");
  const head = team.repository.git("rev-parse", "early");
  team.repository.commit("main", { "late/main.tf": ROOTS.late(true) });
  await team.press(DEV_A, card, "Commit fix");
  await team.said(card, /Commit fix failed|had the fix pushed/);
  expect(team.repository.git("rev-parse", "early")).toBe(head);
  await team.said(card, "late has changed on the default branch");
});

test("a verification whose bot is killed is taken up again", async () => {
  await bare(clone("main"), "killed", "apply", "-auto-approve");
  team.repository.commit("killed", { "killed/main.tf": ROOTS.killed(true) });
  const card = await team.plan(DEV_A, "infra@killed killed");
  await team.bot.stop("SIGKILL");
  expect(textOf(card)).toContain("A second plan is checking");
  await team.startBot();
  await team.shows(card, "Verified by a second plan");
});
