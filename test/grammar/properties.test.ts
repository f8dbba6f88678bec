import fc from "fast-check";
import { expect, test } from "vitest";
import { parseCommand } from "../../src/slack/grammar/parse.ts";
import { Refusal } from "../../src/support/errors.ts";

const settings = { seed: 20_261_225, numRuns: 500 };
const joined = (parts, glue, maxLength) =>
  fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength }).map((picked) => picked.join(glue));
const wide = (text) => text.replaceAll(/[!-~]/g, (c) => String.fromCharCode(c.charCodeAt(0) + 0xfee0));
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const path = joined(["aws", "add-bucket", "v1.2", "r&d", "a@b", "x#1", "本番（１）", "サーバー"], "/", 3);
const meaning = fc.record({
  branch: path,
  dir: path,
  key: joined(["a", " ", "it's", "<b>", "=", "--", "東京　１", "Ａ"], "", 4),
  destroy: fc.boolean(),
});
const style = fc.record({
  prefix: fc.constantFrom("", "/tf ", "terraform ", "atlantis "),
  mention: fc.constantFrom("", "<@U0BOT> "),
  verb: fc.constantFrom("plan", "Plan", "PLAN", wide("plan")),
  gap: fc.constantFrom(" ", "  ", "\u00a0", "\u3000", "\n", "\u200b "),
  at: fc.constantFrom("@", "＠", " @"),
  dashes: fc.constantFrom("--", "-", "—", "–", "－－"),
  equals: fc.constantFrom(" ", "="),
  dirFlag: fc.constantFrom("", "-d "),
  dot: fc.constantFrom("", "./"),
  outer: fc.constantFrom(["", ""], ["'", "'"], ["“", "”"], ["‘", "’"]),
  inner: fc.constantFrom(['"', '"'], ["“", "”"]),
  code: fc.constantFrom("", "`", "```"),
});

test("however a plan is typed, it means the same", () => {
  const property = fc.property(meaning, style, ({ branch, dir, key, destroy }, s) => {
    const address = `aws_x.y[${s.inner.join(key)}]`;
    const words = [
      s.prefix + s.verb,
      `infra${s.at}${branch}`,
      s.dirFlag + s.outer.join(s.dot + dir),
      `${s.dashes}target${s.equals}${s.outer.join(address)}`,
      ...(destroy ? [`${s.dashes}destroy`] : []),
    ];
    expect(parseCommand(s.mention + s.code + escaped(words.join(s.gap)) + s.code, 4000)).toEqual({
      verb: "plan",
      target: { repo: "infra", branch },
      dirs: [dir],
      all: false,
      targets: [`aws_x.y["${key}"]`],
      replace: [],
      destroy,
    });
  });
  fc.assert(property, settings);
});

test("any text gives a command that stays inside the repository, or a short refusal with the usage", () => {
  const fragments = [...Array.from(" /\\.\"'“`[]@#=<>．／\n\u200b"), "..", " -d ", " -w ", "a", " a", "本"];
  const verbs = fc.constantFrom("plan r ", "lock r ", "drift r ", "output ", "plan r --target a.b", "");
  const outcomes = new Set();
  const property = fc.property(verbs, joined(fragments, "", 10), (verb, rest) => {
    let command;
    try {
      command = parseCommand(verb + rest, 4000);
    } catch (error) {
      outcomes.add("refused");
      return error instanceof Refusal && /^.{1,200}\nUsage: \/tf .+$/.test(error.message);
    }
    outcomes.add("read");
    const dirs = command.dirs ?? [command.dir ?? "."];
    return dirs.flatMap((dir) => dir.split("/")).every((segment) => segment !== "" && segment !== "..");
  });
  fc.assert(property, { ...settings, numRuns: 2000 });
  expect(outcomes.size).toBe(2);
});
