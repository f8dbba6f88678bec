import { expect, test } from "vitest";
import { textOf } from "../../src/demo/slack/reading.ts";
import { parseCommand } from "../../src/slack/grammar/parse.ts";
import { habitMessage } from "../../src/slack/messages/habits.ts";

function answer(typed: string): string {
  try {
    return textOf(habitMessage(parseCommand(typed, 4000), ["infra", "example.com"]));
  } catch (error) {
    return `Refused: ${error.message}`;
  }
}

test.each([
  ["state mv a.b a.c", "REPO@BRANCH DIR"],
  ["state mv infra one a.b a.c", "infra@BRANCH one"],
  ["state mv infra a.b a.c", "infra@BRANCH DIR"],
  ["state mv aws/dev a.b a.c", "REPO@BRANCH aws/dev"],
  ["state mv infra@fix ./one/ -w prod a.b a.c", "infra@fix one -w prod"],
  ["state mv infra#12 . a.b to a.c", "infra#12 ."],
  ["state mv example.com prod.eu a.b a.c", "example.com@BRANCH prod.eu"],
  ["$ terraform state MV -dry-run -lock=false -lock-timeout 5s -state x.tfstate a.b a.c", "REPO@BRANCH DIR"],
  ["state mv —lock-timeout 5s infra -d one -- ‘a.b’ -> “a.c”", "infra@BRANCH one"],
  ["terraform -chdir=aws/dev state mv a.b a.c", "REPO@BRANCH aws/dev"],
  ["state mv -var secret=hunter2 `a.b` `a.c`.", "REPO@BRANCH DIR"],
])("%s moves a.b to a.c", (typed, place) => {
  expect(answer(typed)).toContain("moved {\n  from = a.b\n  to   = a.c\n}");
  expect(answer(typed)).toContain(`/tf plan ${place}:`);
});

test.each([`'a.b["x y"]'`, "a.b[“x y”]", "a.b['x y']", String.raw`"a.b[\"x y\"]"`, `‘a.b[“x y”]’`])(
  "the key in %s is written as Terraform writes it",
  (typed) =>
    expect(answer(`state mv infra one a.b[0] ${typed}`)).toContain('from = a.b[0]\n  to   = a.b["x y"]'),
);

test.each([
  ["state mv a.b[0] a.b[web]", 'to   = a.b["web"]'],
  ["state mv infra one", "from = OLD_ADDRESS"],
  ["state mv infra one a.b", "Refused: A move takes two addresses"],
  ["state mv a.b a.c a.d", "Refused: A move takes two addresses"],
  ["state mv a.b a.b", "Refused: The old address and the new one are the same"],
  ["state mv a.b.id a.c", 'Refused: "a.b.id" is not an address'],
  ["state mv a.b module.m", "write module.m.a.b."],
  ["state mv module.m a.b", "can only move to a module's address"],
  ["state mv data.a.b data.a.c", "changing its code is enough"],
  ["state mv a.b z.b", "The type changes"],
  ["state mv -state-out=../other.tfstate a.b a.b", "cannot lead to another state"],
  ["state pull infra one", /\/tf state list REPO DIR.*\n[^]*\/tf state rm .*\n\/tf state mv/],
  ["state constructor", "/tf state mv"],
  ["taint infra one", "/tf plan infra one --replace ADDRESS"],
  ["taint infra one a.b[“k”] -lock-timeout 5s", '/tf plan infra one --replace a.b["k"]'],
  [
    "destroy infra one -auto-approve -target a.b -target=module.m",
    "one --destroy --target a.b --target module.m",
  ],
  ["destroy infra one a.b", "Write --target before an address"],
  ["destroy infra one -exclude a.b", "Refused"],
  ["destroy infra one -taget=a.b", /^Refused: .*-taget.*Did you mean -target/],
  ["destroy infra one -w", "Refused: -workspace needs a value"],
  ["destroy infra one -target a.b -target", "Refused: -target needs a value"],
  ["destroy infra one -w -auto-approve", "Refused: -workspace needs a value"],
  ["destroy infra -d one -d two", "Refused: Give one -dir"],
  ["state mv infra one --to a.c --from a.b", /^Refused: .*-to/],
  ["taint -allow-missing a.b", "--replace a.b"],
  ["init -reconfigure -backend=false", "Every plan runs init"],
  ["state list -id=i-1", /^Refused: .*-id.* Give the address/],
  ["refresh infra one -target a.b", "/tf plan infra one --refresh-only --target a.b"],
])("%s gets the reviewed way, or the reason why there is none", (typed, advice) => {
  expect(answer(typed)).toMatch(advice);
});
