import { describe, expect, test } from "vitest";
import { applied, arrows, ofKind } from "./workspace.ts";

const data = (name, ...lines) => `resource "terraform_data" "${name}" {\n${lines.join("\n")}\n}\n`;
const call = (name, source, ...lines) =>
  `module "${name}" {\nsource = "./${source}"\n${lines.join("\n")}\n}\n`;
const NOTHING = { add: 0, change: 0, destroy: 0 };

const modules = {
  "app/main.tf": `variable "name" {}\noutput "id" { value = terraform_data.server.id }
    ${data("server", "triggers_replace = var.name")}${data("twin_a")}${data("twin_b")}`,
  "item/main.tf": `variable "name" {}\n${data("this", "triggers_replace = var.name")}`,
};

describe.each(["terraform", "tofu"])("%s", (engine) => {
  test("the proposed blocks turn every kind of refactoring into a plan that destroys nothing", async () => {
    const keyed = (name) => data(name, `for_each = toset(["x", "y"])`, `input = "set-\${each.key}"`);
    const root = await applied(engine, {
      ...modules,
      "main.tf": [
        data("old", `input = "renamed"`),
        data("child_a", "input = terraform_data.old.id"),
        data("grandchild_a", `input = "of-\${terraform_data.child_a.id}"`),
        data("outside", `triggers_replace = "goes in"`),
        call("out", "item", `name = "comes out"`),
        call("web", "app", `name = "web"`),
        data("reader_a", "input = module.web.id"),
        call("zones", "item", "count = 2", `name = ["eu", "us"][count.index]`),
        call("single", "item", `name = "single"`),
        data("users", "count = 2", `input = ["ann", "a \\"b\\" $\${c}.d"][count.index]`),
        data("keys", "count = 2", "input = terraform_data.users[count.index].id"),
        keyed("set_a"),
      ].join(""),
    });
    const review = await root.review({
      "main.tf": [
        data("new", `input = "renamed"`),
        data("child_b", "input = terraform_data.new.id"),
        data("grandchild_b", `input = "of-\${terraform_data.child_b.id}"`),
        call("in", "item", `name = "goes in"`),
        data("freed", `triggers_replace = "comes out"`),
        call("site", "app", `name = "web"`),
        data("reader_b", "input = module.site.id"),
        call("zones", "item", `for_each = toset(["eu", "us"])`, "name = each.key"),
        call("single", "item", `for_each = toset(["single"])`, "name = each.key"),
        data("users", `for_each = toset(["ann", "a \\"b\\" $\${c}.d"])`, "input = each.key"),
        data("keys", "for_each = terraform_data.users", "input = each.value.id"),
        keyed("set_b"),
      ].join(""),
    });

    expect(arrows(review)).toEqual([
      "module.out.terraform_data.this -> terraform_data.freed",
      'module.single -> module.single["single"]',
      "module.web -> module.site",
      'module.zones[0] -> module.zones["eu"]',
      'module.zones[1] -> module.zones["us"]',
      "terraform_data.child_a -> terraform_data.child_b",
      "terraform_data.grandchild_a -> terraform_data.grandchild_b",
      'terraform_data.keys[0] -> terraform_data.keys["ann"]',
      'terraform_data.keys[1] -> terraform_data.keys["a \\"b\\" $${c}.d"]',
      "terraform_data.old -> terraform_data.new",
      "terraform_data.outside -> module.in.terraform_data.this",
      "terraform_data.reader_a -> terraform_data.reader_b",
      "terraform_data.set_a -> terraform_data.set_b",
      'terraform_data.users[0] -> terraform_data.users["ann"]',
      'terraform_data.users[1] -> terraform_data.users["a \\"b\\" $${c}.d"]',
    ]);
    expect(review.findings.map(({ kind }) => kind)).toEqual(["missing-move"]);

    const after = await root.review({ "moved.tf": review.findings[0].fix });
    expect(after.counts).toMatchObject({ ...NOTHING, move: review.counts.destroy });
    expect(after.findings).toEqual([]);
    await root.run(["fmt", "-check", "moved.tf"]);
  });

  test("shifted lists get for_each blocks that work, and no moves", async () => {
    const names = (list) => `variable "names" { default = ${JSON.stringify(list)} }\n`;
    const code = (list) =>
      names(list) +
      data("param", "count = length(var.names)", `triggers_replace = "/app/\${var.names[count.index]}/key"`) +
      `locals { zones = ${JSON.stringify(list.filter((name) => name !== "b" || list.length === 3))} }\n` +
      call("zone", "item", "count = length(local.zones)", "name = local.zones[count.index]");
    const root = await applied(engine, { ...modules, "main.tf": code(["a", "b", "c"]) });
    const review = await root.review({ "main.tf": code(["x", "y", "a", "b", "c"]) });

    expect(review.moves).toEqual([]);
    expect(review.findings.map(({ kind }) => kind)).toEqual(["index-shift", "index-shift"]);
    const param = review.findings.find(({ addresses }) => addresses.includes("terraform_data.param[0]"));
    expect(param.message).toContain(
      `3 items of terraform_data.param only shifted ("a" [0] → [2], "b" [1] → [3] and "c" [2] → [4])`,
    );

    const after = await root.review({
      "main.tf":
        names(["x", "y", "a", "b", "c"]) +
        data("param", "for_each = toset(var.names)", `triggers_replace = "/app/\${each.key}/key"`) +
        call("zone", "item", `for_each = toset(["x", "y", "a", "c"])`, "name = each.key"),
      "moved.tf": review.findings.map(({ fix }) => fix).join("\n"),
    });
    expect(after.counts).toMatchObject({ add: 4, change: 0, destroy: 1, move: 6 });
    expect(after.changes.find(({ action }) => action === "destroy").address).toBe(
      'module.zone["b"].terraform_data.this',
    );
  });

  test("twins, look-alikes and strangers are never moves", async () => {
    const root = await applied(engine, {
      "main.tf": [
        data("twin_1", `input = "twin"`),
        data("twin_2", `input = "twin"`),
        data("gone", `input = "one thing"`),
        data("gone_child", "triggers_replace = terraform_data.gone.id"),
        data("secret_a", `input = sensitive("first-password")`),
        data("number_a", "input = 7"),
        data("subset_a", `input = { app = "shop", env = "prod" }`),
        data("tail", "count = 3", `input = ["p", "q", "r"][count.index]`),
        data("kept", `input = "leaves a block that stays"`),
      ].join(""),
    });
    const review = await root.review({
      "main.tf": [
        data("twin_3", `input = "twin"`),
        data("twin_4", `input = "twin"`),
        data("fresh", `input = "another thing"`),
        data("secret_b", `input = sensitive("second-password")`),
        data("number_b", "input = 7"),
        data("subset_b", `input = { app = "shop" }`),
        data("tail", "count = 2", `input = ["p", "q"][count.index]`),
        data("kept", `for_each = toset([])`),
        data("taken", `input = "leaves a block that stays"`),
      ].join(""),
    });

    expect(review.moves).toEqual([]);
    const short = ({ kind, addresses, fix }) => [
      kind,
      addresses.join().replaceAll("terraform_data.", ""),
      fix,
    ];
    expect(review.findings.map(short)).toEqual([
      ["ambiguous-move", "number_a,number_b", undefined],
      ["ambiguous-move", "kept,taken", undefined],
      ["ambiguous-move", "twin_1,twin_2,twin_3,twin_4", undefined],
    ]);
  });

  test("twins whose blocks pair up get that pairing, as unproven", async () => {
    const code = (block, module) =>
      data(block, 'for_each = toset(["a", "b"])', 'input = "twin"') + call(module, "pair");
    const root = await applied(engine, {
      "pair/main.tf": data("left", "input = 1") + data("right", "input = 1"),
      "main.tf": code("old", "old"),
    });
    const review = await root.review({ "main.tf": code("new", "new") });
    const fixes = ofKind(review, "ambiguous-move").map(({ fix }) => fix);
    expect(review.moves).toEqual([]);
    expect(fixes).toEqual([
      expect.stringMatching(/^# Likely, but unproven[^]*old\["b"\]\n.*new\["b"\]/),
      expect.stringMatching(/^# Likely, but unproven[^]*old.terraform_data.left\n.*new.terraform_data.left/),
    ]);
    const fixed = await root.review({ "moved.tf": fixes.join("\n") });
    expect(fixed.counts).toMatchObject({ add: 0, destroy: 0, move: 4 });
  });

  test("a module that is only partly the same gets blocks for that part alone", async () => {
    const inner = (second) =>
      data("first", `input = "first"`) + data("second", `triggers_replace = "${second}"`);
    const root = await applied(engine, {
      "a/main.tf": inner("old"),
      "b/main.tf": inner("new"),
      "main.tf": call("a", "a"),
    });
    const review = await root.review({ "main.tf": call("b", "b") });
    expect(arrows(review)).toEqual(["module.a.terraform_data.first -> module.b.terraform_data.first"]);
  });

  test("a shifted list of secrets is reported without its values", async () => {
    const code = (list) =>
      `variable "tokens" {\nsensitive = true\ndefault = ${JSON.stringify(list)}\n}\n` +
      data("marked", `count = ${list.length}`, "input = var.tokens[count.index]") +
      data(
        "copied",
        `count = ${list.length}`,
        `triggers_replace = "Bearer \${nonsensitive(var.tokens[count.index])}"`,
      );
    const root = await applied(engine, { "main.tf": code(["hunter2-one", "hunter2-two", "hunter2-three"]) });
    const { secrets, ...shown } = await root.review({ "main.tf": code(["hunter2-one", "hunter2-three"]) });

    expect(ofKind(shown, "index-shift")).toHaveLength(2);
    expect(JSON.stringify(shown)).not.toContain("hunter2");
    expect(secrets.toSorted()).toEqual(["hunter2-one", "hunter2-three", "hunter2-two"]);
  });
});

test("resources without a name move on their keepers or triggers, and not without", async () => {
  const code = (suffix, text) => `
    resource "random_id" "kept_${suffix}" {
      byte_length = 4
      keepers     = { app = "shop" }
    }
    resource "random_password" "bare_${suffix}" { length = 16 }
    resource "null_resource" "hook_${suffix}" { triggers = { id = random_id.kept_${suffix}.hex } }
    resource "local_file" "note_${suffix}" {
      filename = "note.txt"
      content  = "${text}"
    }`;
  const root = await applied("terraform", { "main.tf": code("a", "first") });
  const review = await root.review({ "main.tf": code("b", "edited") });
  expect(arrows(review)).toEqual([
    "local_file.note_a -> local_file.note_b",
    "null_resource.hook_a -> null_resource.hook_b",
    "random_id.kept_a -> random_id.kept_b",
  ]);
  expect(ofKind(review, "ambiguous-move")).toMatchObject([
    { addresses: ["random_password.bare_a", "random_password.bare_b"] },
  ]);
});
