import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { listChanges } from "../../src/review/changes.ts";
import { parseCommand } from "../../src/slack/grammar/parse.ts";
import { habitMessage } from "../../src/slack/messages/habits.ts";

const data = (name, body = "") => `resource "terraform_data" "${name}" {\n${body}\n}\n`;
const call = (name, body = "") => `module "${name}" {\nsource = "./m"\n${body}\n}\n`;
const each = (...keys) => `for_each = toset(${JSON.stringify(keys)})`;
const blockFor = (typed) =>
  habitMessage(parseCommand(typed, 4000), ["infra"]).blocks.at(-1).elements[0].elements[0].text;

test.each(["terraform", "tofu"])("%s does with each advised block what was typed", async (engine) => {
  const cwd = mkdtempSync(join(tmpdir(), "tfchat-habits-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const run = (...args) => execa(engine, args, { cwd, env: { CHECKPOINT_DISABLE: "1" } });
  const write = async (...blocks) => {
    writeFileSync(join(cwd, "main.tf"), blocks.join("\n"));
    await run("init");
  };
  mkdirSync(join(cwd, "m"));
  writeFileSync(join(cwd, "m/main.tf"), data("x"));
  await write(...["a", "inner"].map((name) => data(name)), data("list", "count = 1"), call("old"));
  await run("apply", "-auto-approve");

  await write(
    data("b"),
    data("list", each("x y")),
    call("new", "count = 1"),
    call("home"),
    ...[
      "state mv infra one terraform_data.a terraform_data.b",
      "state mv -lock-timeout 5s 'terraform_data.list[0]' ‘terraform_data.list[“x y”]’",
      "state mv infra module.old module.new[0]",
      "state mv terraform_data.inner module.home.terraform_data.x",
    ].map(blockFor),
  );
  await run("plan", "-out=saved");
  const { resource_changes: all } = JSON.parse((await run("show", "-json", "saved")).stdout);
  const changes = listChanges(all).map(({ action, from, address }) => `${action} ${from ?? address}`);
  expect(changes.toSorted()).toEqual([
    "move module.old.terraform_data.x",
    "move terraform_data.a",
    "move terraform_data.inner",
    "move terraform_data.list[0]",
  ]);
});
