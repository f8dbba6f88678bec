import { expect, test } from "vitest";
import { parseCommand } from "../../src/slack/grammar/parse.ts";

const parse = (text) => parseCommand(`import ${text}`, 4000);

test.each([
  ["my-logs", "my-logs"],
  ["“two words”", "two words"],
  ["`arn:aws:iam::1:role/a`", "arn:aws:iam::1:role/a"],
  ["<arn:aws:iam::1:role/a>", "arn:aws:iam::1:role/a"],
  ["<s3://logs/key>", "s3://logs/key"],
  ["<https://sqs.example.com/1/q?a=1&amp;b=2>", "https://sqs.example.com/1/q?a=1&b=2"],
  ["<http://logs.example.com|logs.example.com>", "logs.example.com"],
  ["<mailto:a@example.com|a@example.com>", "a@example.com"],
  ["a|b,${c}\\d", "a|b,${c}\\d"],
  ["-Zx9", "-Zx9"],
  ["-1", "-1"],
  ["'--w'", "--w"],
  ["-- --odd", "--odd"],
])("the ID %s is %s", (typed, id) => {
  for (const rest of [`a_b.c ${typed} -w prod`, `-w="prod" a_b.c ${typed}`])
    expect(parse(`infra@x prod.eu ${rest} --reason it is ours`)).toEqual({
      verb: "import",
      target: { repo: "infra", branch: "x" },
      dir: "prod.eu",
      workspace: "prod",
      address: "a_b.c",
      id,
      reason: "it is ours",
    });
});

test.each([
  ["aws_s3_bucket.logs my-logs", "Name the repository, the branch and the root's directory"],
  [
    "infra@x aws_s3_bucket.logs my-logs",
    "Name the root's directory, the resource's address and the object's ID",
  ],
  ["infra@x app a.b", "the object's ID"],
  ["infra@x app a.b two words", "Put an ID that has spaces in quotes"],
  ["infra@x app a.b ''", "The ID is empty"],
  ["infra@x app a.b 'open", "never closed"],
  ["infra@x app a.b.id x", "not the address of one resource"],
  ["infra@x app module.m x", "is a module"],
  ["infra@x app data.a.b x", "nothing to import"],
  ["infra@x app a.b x --raeson y", "Did you mean --reason?"],
])("import %s is refused", (text, cause) => {
  expect(() => parse(text)).toThrow(cause);
  expect(() => parse(text)).toThrow("Usage: /tf import");
});
