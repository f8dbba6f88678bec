import { expect, test } from "vitest";
import { parseCommand } from "../../src/slack/grammar/parse.ts";

const parse = (text: string) => parseCommand(text, 4000);

test.each([
  `state rm infra app aws_s3_bucket.b["x y"] module.m`,
  `$ terraform state RM -dry-run -lock=false -lock-timeout 5s -backup=old.json infra app 'aws_s3_bucket.b["x y"]' module.m`,
  `tofu -chdir=./app/ state remove infra aws_s3_bucket.b[“x y”], module.m module.m`,
  String.raw`state rm infra -d app -- "aws_s3_bucket.b[\"x y\"]" ${"`module.m`"}`,
])("%s is the same removal", (typed) => {
  expect(parse(typed)).toEqual({
    verb: "state rm",
    target: { repo: "infra" },
    dirs: ["app"],
    stateEdit: { action: "rm", addresses: ['aws_s3_bucket.b["x y"]', "module.m"] },
  });
});

test("a repository and a folder may have dots", () => {
  expect(parse("untaint example.com@fix prod.eu aws_vpc.a[web] -w dev --reason it works")).toEqual({
    verb: "untaint",
    target: { repo: "example.com", branch: "fix" },
    dirs: ["prod.eu"],
    workspace: "dev",
    reason: "it works",
    stateEdit: { action: "untaint", addresses: ['aws_vpc.a["web"]'] },
  });
});

test.each([
  ["state rm", "Name the repository."],
  ["state rm aws_vpc.a aws_vpc.b", "Name the repository and the root's directory before the address."],
  ["terraform -chdir=app untaint aws_vpc.a", "Name the repository before the address."],
  ["state rm infra aws_vpc.a aws_vpc.b", "Name the root's directory between"],
  ["state rm infra app", "Name the address."],
  ["state rm infra app aws_vpc.*", "is not an address"],
  ["state rm infra app aws_vpc.a.id", "is not an address"],
  ["state rm infra aws/* aws_vpc.a", "one root"],
  ["state rm -state=other.tfstate infra app aws_vpc.a", "leave out -state"],
  ["state rm infra app aws_vpc.a --destroy", "no flag"],
  ["untaint infra app aws_vpc.a aws_vpc.b", "one address at a time"],
  ["untaint infra app module.m", "cannot be tainted"],
  ["untaint infra app module.m.data.aws_ami.a", "cannot be tainted"],
])("%s is refused", (typed, why) => expect(() => parse(typed)).toThrow(why));
