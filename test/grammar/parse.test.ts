import { describe, expect, test } from "vitest";
import { parseCommand } from "../../src/slack/grammar/parse.ts";
import { USAGE } from "../../src/slack/grammar/usage.ts";
import { Refusal } from "../../src/support/errors.ts";

const parse = (text) => parseCommand(text, 4000);
const emptyPlan = { verb: "plan", dirs: [], all: false, targets: [], replace: [], destroy: false };
const plan = (rest) => ({ ...emptyPlan, target: { repo: "infra" }, ...rest });

describe("clean commands", () => {
  test.each([
    ["", { verb: "form" }],
    ["/tf", { verb: "form" }],
    ["help plan", { verb: "help" }],
    ["plan --help", { verb: "help" }],
    ["plan", emptyPlan],
    ["plan infra --all", plan({ all: true })],
    ["plan acme/infra#12", plan({ target: { repo: "acme/infra", pull: 12 } })],
    ["plan infra . aws/** a, a/", plan({ dirs: [".", "aws/**", "a"] })],
    [
      "plan infra -w prod --target module.a[0] --target data.b_c.d --replace module.a.b_c.d[1]",
      plan({ workspace: "prod", targets: ["module.a[0]", "data.b_c.d"], replace: ["module.a.b_c.d[1]"] }),
    ],
    ["plan infra a --destroy", plan({ dirs: ["a"], destroy: true })],
    [
      "lint infra@b a --fix",
      { verb: "lint", target: { repo: "infra", branch: "b" }, dirs: ["a"], fix: true },
    ],
    ["roots infra@b", { verb: "roots", target: { repo: "infra", branch: "b" } }],
    ["output infra a url -w p", { verb: "output", repo: "infra", dir: "a", name: "url", workspace: "p" }],
    ["output infra url -d a", { verb: "output", repo: "infra", dir: "a", name: "url" }],
    ["drift infra aws/*", { verb: "drift", repo: "infra", dirs: ["aws/*"] }],
    ["status", { verb: "status" }],
    ["status aB3", { verb: "status", run: "aB3" }],
    ["cancel aB3", { verb: "cancel", run: "aB3" }],
    ["locks", { verb: "locks" }],
    ["locks infra", { verb: "locks", repo: "infra" }],
    ["history infra", { verb: "history", repo: "infra" }],
    ["history infra a -w p", { verb: "history", repo: "infra", dir: "a", workspace: "p" }],
    ["lock infra a", { verb: "lock", repo: "infra", dir: "a" }],
    ["unlock infra a —hold", { verb: "unlock", repo: "infra", dir: "a", kind: "hold" }],
    ["cancel aB3 wrong --target", { verb: "cancel", run: "aB3", reason: "wrong --target" }],
    ["unlock infra a -w p", { verb: "unlock", repo: "infra", dir: "a", workspace: "p" }],
    [
      "terraform APPLY -auto-approve",
      { verb: "habit", typed: "apply", words: [expect.objectContaining({ text: "-auto-approve" })] },
    ],
    [
      `state mv 'a.b["x y"]' a.c`,
      {
        verb: "habit",
        typed: "state",
        words: ["mv", 'a.b["x y"]', "a.c"].map((text) => expect.objectContaining({ text })),
      },
    ],
  ])("%j", (text, command) => expect(parse(text)).toEqual(command));

  test.each(USAGE)("the required words of $syntax are a command", ({ verb, syntax }) => {
    const required = syntax.replaceAll(/\[.*?\](?:\.\.\.)?/g, "").replace(/\((.*?) \|.*\)/, "$1");
    expect(parse(required.replace(/ADDRESS\.*/, "a.b")).verb).toBe(verb);
  });
});

describe("as people type and paste", () => {
  test.each([
    "PLAN infra@add-bucket ./aws/dev/ -W prod",
    "  plan\u00a0infra@add-bucket\u3000aws//dev\t--workspace=prod\n",
    "\ufeffplan in\u200bfra@add-bucket\u200d aws/dev\u2060 -w prod",
    "ｐｌａｎ　ｉｎｆｒａ＠ａｄｄーｂｕｃｋｅｔ　ａｗｓ／ｄｅｖ　ーｗ　ｐｒｏｄ",
    "plan “infra@add-bucket” ‘aws/dev’ —workspace „prod“",
    'plan infra@"add-bucket" aws\\dev –w prod',
    "plan infra@add‑bucket aws/dev −w prod",
    "`/tf plan infra@add-bucket aws/dev -w prod`",
    "plan `infra@add-bucket` `aws/dev` `-w prod`",
    "```sh\n$ terraform plan infra@add-bucket \\\n  aws/dev -w prod\n```",
    "<@U0BOT> ```plan infra@add-bucket aws/dev -w prod```",
    "<@U0BOT|tfchat>: /tf /tf plan infra @add-bucket aws/dev -w prod",
    "@tfchat plan infra @ add-bucket aws/dev -w prod",
    "atlantis plan -d aws/dev -w prod infra@add-bucket --",
    "plan <mailto:infra@add-bucket|infra@add-bucket> <http://aws/dev|aws/dev> -w prod",
  ])("%j", (text) => {
    const target = { repo: "infra", branch: "add-bucket" };
    expect(parse(text)).toEqual(plan({ target, dirs: ["aws/dev"], workspace: "prod" }));
  });

  test.each([
    "acme/infra #123",
    "acme/infra＃１２３",
    "acme/infra <#C0ABC|123>",
    "https://github.com/acme/infra/pull/123",
    "github.com/acme/infra/pull/123/",
    "<https://git.example.com/acme/infra/pull/123/files?w=1&amp;x=2#diff-1>",
    "<https://github.com/acme/infra/pull/123|Add a bucket by ann · Pull Request>",
  ])("pull request %j", (text) => {
    expect(parse(`plan ${text} a`)).toEqual(plan({ target: { repo: "acme/infra", pull: 123 }, dirs: ["a"] }));
  });

  test("a repository's URL names it", () => {
    expect(parse("roots https://github.com/acme/infra.git").target).toEqual({ repo: "acme/infra" });
  });

  test.each([
    "feature/a@b",
    "fix#12",
    "#12",
    "ann's",
    "機能/サーバー追加",
    "修正（１）＠東京",
    "ﾃｽﾄ",
    "release-①",
    "👩\u200d💻",
  ])("the name %j is kept", (name) => {
    const command = parse(`plan infra＠${name} ./${name}/`);
    expect(command).toEqual(plan({ target: { repo: "infra", branch: name }, dirs: [name] }));
  });

  test("quotes keep spaces and full-width letters", () => {
    expect(parse('plan infra@"ＡＢＣ" "my dir", "ＡＢＣ"')).toMatchObject({
      target: { branch: "ＡＢＣ" },
      dirs: ["my dir", "ＡＢＣ"],
    });
  });

  test("entities are decoded once", () => {
    expect(parse("plan infra@r&amp;d a&amp;lt;")).toMatchObject({
      target: { branch: "r&d" },
      dirs: ["a&lt;"],
    });
  });

  test.each([
    '--target aws_x.y["a b"]',
    '-- -target=aws_x.y["a\u00a0b"]',
    "—target aws_x.y[“a b”]",
    `-target='aws_x.y["a b"]'`,
    `'-target=aws_x.y["a b"]'`,
    '--target "aws_x.y["a b"]"',
    String.raw`--target "aws_x.y[\"a b\"]"`,
    "--target ‘aws_x.y[‘a b’]’",
    '--target `aws_x.y["a b"]`',
    "－－ｔａｒｇｅｔ＝ａｗｓ＿ｘ．ｙ［＂a b＂］",
  ])("address %j", (text) => expect(parse(`plan infra ${text}`).targets).toEqual(['aws_x.y["a b"]']));

  test.each([
    'aws_x.本番["東京　１"]',
    'aws_x.y["ＡＢＣ"]',
    'module.a["x.y"].aws_x.y["a=b — `c`"]',
    `aws_x.y["it's"]`,
    String.raw`aws_x.y["say \"hi\"]"]`,
  ])("the key in %j is kept", (address) => {
    expect(parse(`plan infra --replace=${address}`).replace).toEqual([address]);
  });

  test.each([
    "don't touch, it's Ann’s",
    "'til the users' move ends",
    '"half quoted',
    "running `state mv` — no --destroy or -d please",
    "移行中（１２月まで）",
    "<!channel> $(date) ../..",
  ])("the reason %j is just text", (reason) => {
    const locked = { verb: "lock", repo: "infra", dir: "a", workspace: "prod", reason };
    expect(parse(`lock infra a -w prod ${reason}`)).toEqual(locked);
    expect(parse(`lock infra -d a ${reason} -w prod`)).toMatchObject({
      reason: `${reason} -w prod`,
      otherReading: { workspace: "prod", reason },
    });
  });

  test.each([
    "running plan -w prod by hand",
    "never pass -w",
    "mind the -w flag!",
    "no --workspace=prod today",
  ])("the reason %j names no workspace", (reason) =>
    expect(parse(`lock infra a ${reason}`)).toEqual({ verb: "lock", repo: "infra", dir: "a", reason }),
  );

  test("a reason loses the quotes around it", () => {
    expect(parse("lock infra a “Ann’s -w move”").reason).toBe("Ann’s -w move");
  });
});

describe("refusals", () => {
  test.each([
    ["paln infra", "Did you mean plan?"],
    ["validate infra", "Did you mean lint?"],
    ["constructor", "no command"],
    ["plan infra --destory", "Did you mean --destroy?"],
    ["lock infra a --worksapce p", "Did you mean --workspace?"],
    ["plan infra -var=password=hunter2", 'no flag "-var". Variables come from'],
    ["plan infra --destroy=false", "takes no value"],
    ["plan infra --target", "needs a value"],
    ["plan infra -w --destroy", "needs a value"],
    ["plan --destroy", "Name the repository"],
    ["plan @branch", "Name the repository"],
    ["plan infra@ aws/dev", "right after the @"],
    ["plan infra@--upload-pack=x", "git allows"],
    ["plan infra@a..b", "git allows"],
    ["plan infra@a:b", "git allows"],
    ["plan infra#main", "not a pull request's number"],
    ["plan infra#0", "not a pull request's number"],
    ["plan https://github.com/acme/infra/tree/main", "not to a pull request"],
    ...["..", "a/../../b", "/etc", "~/a", "C:\\a", "..\\a", "．．／ａ", ".\u200b./a", '"../a"'].map((dir) => [
      `plan infra ${dir}`,
      "outside the repository",
    ]),
    ['plan infra ""', "directory is empty"],
    ['plan infra "a b', "never closed"],
    ["plan infra a\u0000b", "control character"],
    ["plan infra -w ../x", "not a workspace name"],
    ["plan infra -w a -w b", "one workspace"],
    ...["web", "a.b.id", "a.b[key]", "a.b;ls", "var.x", "module.a.b", 'a.b["x'].map((address) => [
      `plan infra --target ${address}`,
      "not an address",
    ]),
    ["plan infra --replace module.a", "one resource"],
    ["plan infra --replace data.a.b", "one resource"],
    ["plan infra a --all", "not both"],
    ["plan infra --destroy --replace a.b", "not both"],
    ["drift infra@b", "takes no branch"],
    ["unlock infra", "Name the root's directory"],
    ["unlock infra a --hold --lock", "One command ends one hold"],
    ["unlock infra a b", "more than this command takes"],
    ["cancel", "Name the run"],
    ["plan infra --refresh-only --destroy", "cannot go with --destroy"],
    ["plan infra -replace=a.b —refresh-only", "cannot go with --replace"],
    ["plan infra --refresh-only -refresh=false", "Every plan refreshes"],
    ["state show infra a.b", "and then an address"],
    ["state show infra app a.b.id", "is not an address"],
    ["state list infra@fix app", "takes no branch"],
    [`plan infra /${"a".repeat(3000)}`, "outside the repository"],
    [`plan infra ${"a".repeat(4000)}`, "the limit is 4000"],
  ])("case %#", (text, cause) => {
    expect(() => parse(text)).toThrow(Refusal);
    expect(() => parse(text)).toThrow(cause);
    expect(() => parse(text)).toThrow(/^.{1,200}\nUsage: \/tf .+$/);
  });

  test("the usage is that of the verb", () => {
    expect(() => parse("unlock")).toThrow("Name the repository.\nUsage: /tf unlock REPO DIR");
  });
});
