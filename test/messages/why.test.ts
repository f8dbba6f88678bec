import { expect, test } from "vitest";
import { phrase } from "../../src/github/markdown.ts";
import { summariseCodeChange } from "../../src/jobs/plan/code-change.ts";
import { plainText } from "../../src/runs/phrase.ts";
import { describeVersions } from "../../src/runs/versions.ts";
import { whyLines } from "../../src/runs/why.ts";
import { mrkdwn } from "../../src/slack/messages/blocks.ts";
import { Redactor } from "../../src/support/redact.ts";

const SECRET = "hunter2-hunter2";
const commit = (subject, author = "Ann") => ({ id: subject, subject, author });

function rootWith(dir, commits, more = {}, reason?) {
  const history = { commits, from: "a", sinceApply: false, diffUrl: "https://forge.test/diff", ...more };
  const plan = summariseCodeChange({ history }, { changed: true, reason }, new Redactor().add([SECRET]));
  return { dir, workspace: "default", plan };
}
const shown = (roots, reason?) => whyLines({ request: { reason } }, roots).map(plainText);

test("a reason is masked although nothing is known of the commits", () => {
  const reason = `rotate ${SECRET}`;
  const plan = summariseCodeChange({}, { changed: true, reason }, new Redactor().add([SECRET]));
  expect(shown([{ dir: "dev", workspace: "default", plan }], reason)).toEqual(["Why: rotate (sensitive)"]);
});

test("a long history takes three lines, however many roots share it", () => {
  const commits = ["f", "e", "d", "c", "b", "a"].map((name) => commit(name, name.toUpperCase()));
  expect(shown([rootWith("dev", commits), rootWith("prod", commits)], "OPS-1")).toEqual([
    "Why: OPS-1",
    "“f”, “e”, “d” and 3 more commits",
    "by F, E, D, C and others · code diff",
  ]);
  expect(shown([rootWith("dev", commits, { title: "Add a queue" })])[0]).toBe("Why: “Add a queue”");
  expect(shown([{ dir: "dev", workspace: "default" }])).toEqual([]);
});

test("roots that were applied at different times get a diff each, and no count that is not known", () => {
  const since = (dir, names) =>
    rootWith(
      dir,
      names.map((name) => commit(name)),
      { sinceApply: true, diffUrl: names[0] && `https://forge.test/${dir}` },
    );
  expect(shown([since("dev", ["e"]), since("prod", ["e", "d", "c", "b", "a"]), since("dns", [])])).toEqual([
    "Why: “e”, “d”, “c” and at least 2 more commits, since the last apply",
    "by Ann · code diff for dev, code diff for prod",
  ]);
  expect(shown([since("dns", [])])).toEqual([
    "Why: No commit has changed this root's files since the last apply.",
  ]);
  expect(shown([since("dns", []), { dir: "new", workspace: "default" }])).toEqual([
    "Why: No commit has changed the files of dns since the last apply.",
  ]);
});

test("a secret is masked before its subject is cut short, and in the reason too", () => {
  const reason = `rotate ${SECRET}`;
  const root = rootWith("dev", [commit(`${"x".repeat(90)}${SECRET} and more`, SECRET)], {}, reason);
  expect(shown([root], reason)).toEqual([
    "Why: rotate (sensitive)",
    `“${"x".repeat(90)}(sensitiv…”`,
    "by (sensitive) · code diff",
  ]);
});

test("people's words stay text in Slack and on GitHub", () => {
  const subject = "<!channel> *Safe* _yes_ log_group `a` ``` @team #1 [x](//y)\u202e";
  const [line] = whyLines({ request: {} }, [rootWith("dev", [commit(subject)])]);
  expect(mrkdwn(line)).toBe(
    "*Why:* “&lt;!channel&gt; `*Safe*` `_yes_` log_group `a` `ˋˋˋ` @team #1 [x](//y)”",
  );
  expect(phrase(line)).toBe(
    "**Why:** “`<!channel>` `*Safe*` `_yes_` `log_group` `a` ```` ``` ```` `@team #1 [x](//y)`”",
  );
});

test("like changes of version share a line, which names its roots unless it is true of all", () => {
  const aws = { kind: "provider", name: "hashicorp/aws", from: "5.1.0", to: "~> 6.0" };
  const pinned = (name) => ({ kind: "module", name, from: "v1", to: "a".repeat(40) });
  const added = { kind: "provider", name: "acme/dns", to: "1.0.0" };
  const roots = [
    {
      dir: "dev",
      workspace: "default",
      plan: { versions: [added, aws, pinned("module.a"), pinned("module.b")] },
    },
    { dir: "prod", workspace: "default", plan: { versions: [aws] } },
  ];
  expect(describeVersions(roots, 10).map((line) => mrkdwn(line))).toEqual([
    "*Provider* `hashicorp/aws` 5.1.0 → `~&gt; 6.0`",
    "*Module* `module.a`, `module.b` v1 → `aaaaaaa` in `dev`",
    "*Provider* `acme/dns` is new, at 1.0.0 in `dev`",
  ]);
  expect(plainText(describeVersions(roots, 1)[1])).toBe("… and 2 more changes of version.");
});
