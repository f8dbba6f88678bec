import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { DEV_A, labelsOf, SRE_A, Team, textOf } from "../support/team.ts";

const json = JSON.stringify;
const data = (name, ...lines) =>
  `resource "terraform_data" "${name}" {\n${lines.map((line) => `  ${line}\n`).join("")}}\n`;
const over = (list, read = `${list}[count.index]`, name = "x") =>
  data(name, `count = length(${list})`, `triggers_replace = ${read}`);
const locals = (list) => `locals {\n  l = ${typeof list === "string" ? list : json(list)}\n}\n`;
const call = (name, source, ...lines) =>
  `module "${name}" {\n  source = "../modules/${source}"\n  ${lines.join("\n  ")}\n}\n`;
const LIST_MODULE = `variable "l" { type = list(string) }\n${over("var.l")}`;
const ABC = [
  ["a", "b", "c"],
  ["b", "c"],
];
const users = (...names) => names.map((name) => ({ age: name.charCodeAt(0), name }));
const DONE = /Verified by|Not verified by|not verified,|cannot write/;

/** By root: its code for a list, the list before and after, and the real plan once the patch is applied. */
const FIXED = {
  hidden: [
    (l) =>
      locals(
        `[for name in ${json(l)} : { name = name, id = sensitive("hunter2-\${name}"), later = terraform_data.new_${l.length}.id }]`,
      ) +
      data(`new_${l.length}`, `input = ${l.length}`) +
      over("local.l", "local.l[count.index].name"),
    ABC,
    "1 to add, 0 to change, 2 to destroy",
  ],
  family: [
    (l) =>
      locals(l) +
      over("local.l") +
      data("password", "count = length(local.l)") +
      data(
        "child",
        "count = length(terraform_data.x)",
        "triggers_replace = [terraform_data.x[count.index].id, terraform_data.password[count.index].id]",
      ) +
      'output "ids" {\n\tvalue = terraform_data.x[*].id\n}\n',
    ABC,
    "0 to add, 0 to change, 3 to destroy",
  ],
  overwritten: [
    (l) =>
      locals(l) + data("x", "count = true ? length(local.l) : 0", "input = element(local.l, count.index)"),
    [
      ["a", 'b"${c}'.replace("$", "$$$$"), "é"],
      ["a", "new", 'b"${c}'.replace("$", "$$$$"), "é"],
    ],
    "1 to add, 0 to change, 0 to destroy",
  ],
  objects: [
    (l) => locals(l) + data("x", "count = length(local.l)", "input = local.l[count.index]"),
    [users("a", "b", "c"), [...users("b"), { age: 7, name: "c" }]],
    "0 to add, 1 to change, 1 to destroy",
  ],
  numbers: [
    (l) => locals(l) + over("local.l"),
    [
      [22, 80, 443],
      [80, 443],
    ],
    "0 to add, 0 to change, 1 to destroy",
  ],
  deduplicated: [
    (l) => locals(l) + over("local.l"),
    [
      ["a", "b", "b", "c"],
      ["a", "b", "c"],
    ],
    "0 to add, 0 to change, 1 to destroy",
  ],
  calls: [
    (l) =>
      locals(l) +
      call("m", "one", "count = length(local.l)", "name = local.l[count.index]") +
      'output "o" { value = module.m[*].id }\n',
    ABC,
    "0 to add, 0 to change, 1 to destroy",
  ],
  repeated: [
    (l) =>
      call("twice", "many", 'l = ["c", "z"]') +
      call("each", "many", `for_each = { eu = ${json(l)}, us = ["q"] }`, "l = each.value") +
      call("counted", "many", "count = 2", `l = ${json(l)}`),
    ABC,
    "0 to add, 0 to change, 3 to destroy",
  ],
};
/** The same, with what the card says. */
const REFUSED = {
  twice: [
    (l) => locals(l) + over("local.l"),
    [
      ["a", "b", "b", "c"],
      ["b", "b", "c"],
    ],
    "has an item twice",
  ],
  secret: [
    (l) => locals(`sensitive(${json(l)})`) + over("local.l"),
    [
      ["hunter2-one", "hunter2-two", "hunter2-three"],
      ["hunter2-two", "hunter2-three"],
    ],
    "holds sensitive values",
  ],
  first: [
    (l) => locals(l) + over("local.l") + data("reader", "triggers_replace = terraform_data.x[0].id"),
    ABC,
    "first/main.tf:9 reads terraform_data.x[0], which is now another item",
  ],
  indirect: [
    (l) =>
      `${locals(l) + over("local.l")}locals {\n  ids = terraform_data.x[*].id\n}\n${over("local.ids", undefined, "y")}`,
    ABC,
    "The items of terraform_data.y would still shift",
  ],
  neighbour: [
    (l) => call("m", "broken", `l = ${json(l)}`),
    ABC,
    "unplannable uses that code too, and could not be planned",
  ],
  guest: [
    (l) => call("m", "guarded", `l = ${json(l)}`),
    ABC,
    "closed uses that code too, and the requester may not plan it",
  ],
  shared: [(l) => call("m", "shared", `l = ${json(l)}`), ABC, "in doubled has an item twice"],
};
const spaces = (other) => (l) =>
  locals(`terraform.workspace == "a" ? ${json(l)} : ${json(other)}`) + over("local.l");

const pair = (l) => call("m", "pair", `l = ${json(l)}`).replace("../", "../../");
const leaky = (l) =>
  locals(l) +
  data(
    "x",
    "count = length(local.l)",
    'input = sensitive("hunter2-in-code")',
    "# So that the lines above are aligned by themselves",
    "triggers_replace = local.l[count.index]",
  );

let team;
beforeAll(async () => {
  team = await Team.start({
    files: (t) => ({
      ...Object.assign(
        {},
        ...Object.entries<any>({ ...FIXED, ...REFUSED }).map(([dir, [code, [before]]]) =>
          t.root(dir, code(before)),
        ),
      ),
      ...Object.fromEntries(
        ["many", "broken", "guarded", "shared", "unit", "pair"].map((name) => [
          `modules/${name}/main.tf`,
          LIST_MODULE,
        ]),
      ),
      "modules/one/main.tf": `variable "name" {}\n${data("x", "triggers_replace = var.name")}output "id" { value = terraform_data.x.id }\n`,
      ...t.root("unplannable", call("m", "broken", 'l = [file("missing")]')),
      ...t.root("closed", call("m", "guarded", 'l = ["a"]')),
      ...t.root("doubled", call("m", "shared", 'l = ["a", "a"]')),
      ...t.root("leaky", leaky(ABC[0])),
      ...t.root("pair/a", pair(ABC[0])),
      ...t.root("pair/b", pair(ABC[0])),
      "common/x.tf": over("local.l"),
      ...t.root("linked/one"),
      ...t.root("linked/two"),
      "linked/one/x.tf": { symlink: "../../common/x.tf" },
      "linked/two/x.tf": { symlink: "../../common/x.tf" },
      "linked/one/list.tf": locals(ABC[0]),
      "linked/two/list.tf": locals(["c", "x"]),
      "apart/main.tf": spaces(["c", "a"])(ABC[0]),
      "alike/main.tf": spaces(["a", "b"])(ABC[0]),
      "units/one/terragrunt.hcl": unit(t, "one", ABC[0]),
      "units/two/terragrunt.hcl": unit(t, "two", ["c", "x"]),
    }),
    repo: {
      rules: [
        { match: "closed", planners: [SRE_A] },
        { match: ["apart", "alike"], workspaces: ["a", "b"] },
      ],
    },
  });
  return () => team.stop();
});

function unit(t, name, list) {
  const backend = `generate "backend" {\n  path = "backend.tf"\n  if_exists = "overwrite"\n  contents = <<EOT\n${t.backend.block(name)}\nEOT\n}\n`;
  return `terraform {\n  source = "../../modules/unit"\n}\n${backend}inputs = { l = ${json(list)} }\n`;
}

async function shifted(branch, dir, files, applies = [dir]) {
  for (const root of applies) await team.apply(await team.plan(DEV_A, `infra ${root}`));
  team.repository.commit(branch, files);
  const card = await team.plan(DEV_A, `infra@${branch} ${dir}`);
  await team.shows(card, DONE);
  expect(labelsOf(card)).not.toContain("Commit fix");
  return card;
}

/** As a person does it, in a clone. */
async function applyPatch(card, branch, flags: string[] = []) {
  expect(textOf(card)).toContain("Verified by a second plan");
  await team.said(card, "The whole fix");
  const patches = team.slack.files(card).filter(({ name }) => name.endsWith(".patch"));
  expect(patches).toHaveLength(1);
  const cwd = mkdtempSync(join(team.dir, "clone-"));
  const git = (args, input = "") =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
      cwd,
      input,
      stdio: "pipe",
    });
  git(["clone", "--branch", branch, team.repository.url, "."]);
  git(["apply", "--index", ...flags], patches[0].content);
  git(["commit", "-m", "Fix"]);
  git(["push"]);
}

test.each(Object.entries<any>(FIXED))(
  "the patch for %s leaves only the real change",
  async (dir, [code, [, after], counts]) => {
    await applyPatch(await shifted(dir, dir, { [`${dir}/main.tf`]: code(after) }), dir);
    expect(textOf(await team.plan(DEV_A, `infra@${dir} ${dir}`))).toContain(counts);
  },
);

test.each(Object.entries<any>(REFUSED))(
  "%s gets the reason, and no patch",
  async (dir, [code, [, after], reason]) => {
    const card = await shifted(dir, dir, { [`${dir}/main.tf`]: code(after) });
    expect(textOf(card)).toContain(reason);
    expect(textOf(card)).not.toMatch(/Verified|hunter2/);
    expect(team.slack.files(card).filter(({ name }) => name.endsWith(".patch"))).toEqual([]);
  },
);

test("a file that roots share through links is edited once", async () => {
  const files = { "linked/one/list.tf": locals(ABC[1]) };
  await applyPatch(await shifted("linked", "linked/one", files, ["linked/one", "linked/two"]), "linked");
  expect(team.repository.read("linked", "common/x.tf")).toContain("each.value");
  expect(textOf(await team.plan(DEV_A, "infra@linked linked/two"))).toContain("0 to destroy, 2 to move");
});

test("two roots of a run that shift in one module get one patch", async () => {
  const files = { "pair/a/main.tf": pair(ABC[1]), "pair/b/main.tf": pair(ABC[1]) };
  for (const dir of ["pair/a", "pair/b"]) await team.apply(await team.plan(DEV_A, `infra ${dir}`));
  team.repository.commit("pair", files);
  const card = await team.plan(DEV_A, "infra@pair");
  const verified = () => team.slack.thread(card).filter((reply) => textOf(reply).includes("Verified by"));
  await team.waitFor(() => verified().length === 2);
  await team.said(card, "The whole fix");
  expect(team.slack.files(card).filter(({ name }) => name.endsWith(".patch"))).toHaveLength(1);
});

test("a patch leaves out a secret next to a changed line, and still applies", async () => {
  const card = await shifted("leaky", "leaky", { "leaky/main.tf": leaky(ABC[1]) });
  await team.said(card, /git apply --unidiff-zero.*run fmt/);
  await applyPatch(card, "leaky", ["--unidiff-zero"]);
  expect(json([team.slack.files(card), team.slack.thread(card)])).not.toContain("hunter2");
  expect(textOf(await team.plan(DEV_A, "infra@leaky leaky"))).toContain("0 to change, 1 to destroy");
});

test("workspaces share their moved blocks, which must then fit them all", async () => {
  const inBoth = (dir, other) =>
    shifted(dir, `${dir} -w a`, { [`${dir}/main.tf`]: spaces(other)(ABC[1]) }, [
      `${dir} -w a`,
      `${dir} -w b`,
    ]);
  expect(textOf(await inBoth("apart", ["c", "a"]))).toContain("differs between the workspaces of apart");
  await applyPatch(await inBoth("alike", ["a", "b"]), "alike");
  expect(textOf(await team.plan(DEV_A, "infra@alike alike -w b"))).toContain("0 to destroy, 2 to move");
});

test("Terragrunt units with one source each get their own blocks, in one patch", async () => {
  const files = { "units/one/terragrunt.hcl": unit(team, "one", ABC[1]) };
  await applyPatch(await shifted("units", "units/one", files, ["units/one", "units/two"]), "units");
  expect(textOf(await team.plan(DEV_A, "infra@units units/one"))).toContain("0 to change, 1 to destroy");
  expect(textOf(await team.plan(DEV_A, "infra@units units/two"))).toContain("0 to destroy, 2 to move");
});
