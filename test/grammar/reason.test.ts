import { expect, test } from "vitest";
import { parseCommand } from "../../src/slack/grammar/parse.ts";

const parse = (text) => parseCommand(text, 4000);

test.each([
  `aws/dev -w prod --reason "it's full, see OPS-1"`,
  "aws/dev -w prod --reason it's full, see OPS-1",
  "aws/dev --reason it's full, see OPS-1 -w prod",
  "aws/dev --reason=it's full, see OPS-1 —workspace=prod",
  "—Reason “it's full, see OPS-1” aws/dev -w prod",
  `--reason="it's full, see OPS-1" aws/dev -w prod`,
  "-reason ‘it's full, see OPS-1’ aws/dev -w prod",
  `aws/dev -w prod --reason " it's full,\n see\u00a0OPS-1 "`,
])("plan infra@b %s", (rest) => {
  expect(parse(`plan infra@b ${rest}`)).toMatchObject({
    target: { repo: "infra", branch: "b" },
    dirs: ["aws/dev"],
    workspace: "prod",
    reason: "it's full, see OPS-1",
  });
});

test.each([
  ['"--destroy was wrong"', "--destroy was wrong"],
  ['retry "--destroy" - or -5 % &amp; `x`', 'retry "--destroy" - or -5 % & `x`'],
  ["see <https://example.com/OPS-1>", "see https://example.com/OPS-1"],
  ["ディスク　増設", "ディスク 増設"],
])("--reason %s is text", (typed, reason) => {
  expect(parse(`plan infra --reason ${typed}`)).toMatchObject({ reason, destroy: false, dirs: [] });
});

test("a reason alone is for the run whose thread it is typed in", () => {
  expect(parse("plan --reason once more")).toMatchObject({ target: undefined, reason: "once more" });
});

test.each([
  ["--reason", "--reason needs some words"],
  ['--reason ""', "--reason needs some words"],
  ["--reason --destroy", "--reason needs some words"],
  ["--reason only the queue --taget a.b", /no flag "--taget"\. Did you mean --target.*in quotes/],
  [`--reason ${"x".repeat(501)}`, "501 characters; the limit is 500"],
])("%s is refused", (rest, cause) => {
  expect(() => parse(`plan infra ${rest}`)).toThrow(cause);
});
