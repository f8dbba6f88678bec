import { expect, test } from "vitest";
import { parseCommand } from "../../src/slack/grammar/parse.ts";

const parse = (text) => parseCommand(text, 4000);

test.each([
  "upgrade infra@b aws/* -w prod",
  "terraform init -upgrade infra@b aws/* -w prod",
  "init -upgrade -reconfigure -backend=false infra@b aws/* -w prod",
  "init infra@b aws/* —upgrade -w prod",
  "tofu init infra@b -upgrade=true -d aws/* --workspace=prod",
])("%s", (text) => {
  const target = { repo: "infra", branch: "b" };
  expect(parse(text)).toEqual({ verb: "upgrade", target, dirs: ["aws/*"], all: false, workspace: "prod" });
});

test.each([
  ["upgrade", /Usage: \/tf upgrade REPO@BRANCH/],
  ["terraform init -upgrade", /Usage: \/tf upgrade REPO@BRANCH/],
  ["upgrade infra@b app --all", /not both/],
  ["upgrade infra@b -platform=darwin_arm64", /platforms in tfchat.yml/],
  ["providers lock", /Did you mean .?upgrade/],
])("%s is refused", (text, answer) => {
  expect(() => parse(text)).toThrow(answer);
});

test("an init that upgrades nothing is only answered", () => {
  expect(parse("init -upgrade=false infra")).toMatchObject({ verb: "habit", typed: "init" });
});
