import { describe, expect, test } from "vitest";
import { textOf } from "../../src/demo/slack/reading.ts";
import { messageContent } from "../../src/demo/slack/validation.ts";
import { homeView } from "../../src/slack/messages/home.ts";
import { postsOf } from "../../src/slack/messages/outbox.ts";
import { noteContents } from "../../src/slack/messages/replies.ts";
import { HOLD, planWith, stateWith, viewWith } from "../runs/views.ts";

const UNCHANGED = { status: "no changes", plan: { ...planWith([]), changed: false } };
const ended = (status: string, id = "apply") => ({
  status,
  apply: { id, startedAt: 0, endedAt: 1, progress: { done: 0, steps: [], omitted: 0 } },
});
const HELD = { policy: { state: stateWith({ branchHold: HOLD }) } };

/** The card of a run with these roots, and the replies that mention someone. */
async function told(roots: any[], run: any = {}, sent: string[] = []) {
  const views = roots.map(({ policy, ...root }, index) =>
    viewWith({
      run: { rootCount: roots.length, ...run },
      root: { index, dir: `r${index}`, ...root },
      policy,
    }),
  );
  const view = { run: views[0]?.run ?? viewWith({ run }).run, repoName: "infra", roots: views };
  const repo: any = { rules: [], notify: [] };
  const posts = postsOf({ view, repo, wasSent: (key) => sent.includes(key), enclosures: async () => ({}) });
  const read = (message) => textOf(messageContent(JSON.parse(JSON.stringify(message))) as any);
  const replies = await Promise.all(posts.map(async (post) => ("contents" in post ? post.contents() : [])));
  return {
    card: read((posts[0] as any).message),
    mentions: replies
      .flat()
      .map(read)
      .filter((text) => text.startsWith("<@")),
    keys: posts.flatMap((post) => ("covers" in post && post.covers) || []),
  };
}

describe("a drift check", () => {
  const concluded = (drift: any[] = []) => ({ operation: "drift check", conclusion: { drift } });
  const entry = {
    dir: "r0",
    workspace: "default",
    channel: "CINFRA",
    kinds: ["outside"],
    digest: "d",
    since: 0,
  };
  const cancelled = Array.from({ length: 71 }, () => ({ status: "cancelled", plan: undefined }));

  test("that was cancelled says how much it did not check", async () => {
    const { card } = await told([UNCHANGED, ...cancelled], concluded());
    expect(card).toMatch(/^🚫 Cancelled: 71 not checked · .* · 1 clean\n/);
    expect(card).not.toMatch(/No drift|nothing to do/);
    const found = await told([{ status: "checked" }, ...cancelled], concluded([{ ...entry, news: "new" }]));
    expect(found.card).toMatch(/^🚫 Cancelled: 71 not checked · .* · 1 drifted\n/);
  });

  test("names the roots that it skipped, and why", async () => {
    const { card } = await told(
      [UNCHANGED, { status: "skipped", why: ["Only they may plan."] }],
      concluded(),
    );
    expect(card).toMatch(/^⏭️ Partly checked · .* · 1 clean, 1 skipped\n/);
    expect(card).toContain("Not checked: r1. Only they may plan.");
  });

  test("of no root has checked nothing", async () => {
    expect((await told([], concluded())).card).toMatch(/^⏭️ Nothing was checked/);
  });

  test("of some folders says which", async () => {
    expect((await told([UNCHANGED], concluded())).card).toContain("Only aws/dev was checked");
  });

  test("shows an acknowledgement that the drift has outgrown", async () => {
    const acknowledgement = { by: "UANN", reason: "Incident 7", until: 0, digest: "earlier" };
    const { card } = await told(
      [{ status: "checked" }],
      concluded([{ ...entry, news: "changed", acknowledgement }]),
    );
    expect(card).toMatch(
      /Changed.*r0[^]*Acknowledged before it changed, by <@UANN> until 1970-01-01 00:00 UTC/,
    );
  });
});

describe("a plan without changes", () => {
  const mocked = { ...UNCHANGED, plan: { ...UNCHANGED.plan, usesMockOutputs: true } };
  const missed = {
    ...UNCHANGED,
    plan: { ...UNCHANGED.plan, unmatched: [{ flag: "--target", address: "a.b", nearest: "a.c" }] },
  };

  test.each([
    [mocked, "Planned on mock outputs"],
    [missed, "--target a.b matches nothing. Did you mean a.c?"],
  ])("is not green if it proves nothing (%#)", async (root, words) => {
    for (const roots of [[root], [root, root]]) {
      const { card, mentions } = await told(roots);
      expect(card).toMatch(/^⚠️/);
      expect(card).toContain(words);
      expect(card).not.toContain("already matches");
      expect(mentions.join()).not.toMatch(/"no changes"|2 unchanged/);
    }
  });

  test("is green if each address matches in some root", async () => {
    expect((await told([UNCHANGED, missed])).card).toMatch(/^✅ No changes[^]*1 without a match/);
  });

  test("of a branch speaks of the merged code", async () => {
    expect((await told([UNCHANGED])).card).toContain("already matches this code, merged onto main.");
  });

  test("is not what a run without roots, or a deleted root, comes to", async () => {
    const all = { request: { ...viewWith().run.request, all: true } };
    for (const run of [all, { orphanedRoots: [{ dir: "old", state: "s3://old" }] }])
      expect((await told([], run)).card).toMatch(/^⚠️ Nothing was planned/);
    const beside = await told([UNCHANGED, { status: "skipped" }]);
    expect(beside.card).not.toMatch(/^✅/);
  });
});

describe("lint", () => {
  const run = { operation: "lint", conclusion: {} };
  const linted = (...names: string[]) => ({
    status: "checked",
    lint: { checks: names.map((name) => ({ name, status: "passed", blocks: false, problems: [] })) },
  });

  test("does not pass where no check ran", async () => {
    for (const roots of [[], [linted()], [linted("fmt"), linted()]])
      expect((await told(roots, run)).card).toMatch(/^⚠️/);
  });

  test("says so when a check passed in only some roots", async () => {
    const { card } = await told([linted("fmt", "tflint"), linted("fmt")], run);
    expect(card).toContain("Passed: fmt, tflint (ran in 1 of 2)");
  });
});

describe("an apply that fails while another root is open", () => {
  test.each([
    ["apply failed", HELD, "❌ Apply failed in r0"],
    ["not applied", {}, "❌ Apply failed in r0"],
    ["interrupted", ended("applying", "other"), "⚠️ Interrupted in r0"],
    ["apply failed", { status: "planning" }, "❌ Apply failed in r0"],
  ])("as %s leads the card, and the requester hears once (%#)", async (status, other, heading) => {
    const roots = [ended(status), other];
    const { card, mentions, keys } = await told(roots);
    expect(card.slice(0, heading.length)).toBe(heading);
    expect(mentions).toEqual([expect.stringMatching(/^<@UDEV> .*r0/)]);
    expect((await told(roots, {}, keys)).mentions).toEqual([]);
  });

  test("is told with the run's end, if that follows from it", async () => {
    expect((await told([ended("apply failed"), { status: "approved", upstream: [0] }])).mentions).toEqual([]);
  });

  test("is told to the author of a pull request that was planned automatically", async () => {
    const run = { trigger: "pull request", requester: undefined };
    const { mentions } = await told([{ ...ended("apply failed"), policy: { author: "UAUTHOR" } }], run);
    expect(mentions).toEqual([expect.stringMatching(/^<@UAUTHOR> .*r0/)]);
  });
});

test("Home does not say that nothing waits while a group's members are unknown, or that nothing has drifted", () => {
  const home = { awaitingViewer: [], ownRuns: [], holds: [], drifted: [], hasRepos: true };
  const read = (unread: string[]) => textOf(homeView({ ...home, unread }) as any);
  expect(read([])).toMatch(/Nothing waits for you[^]*A root that no check covers may have drifted/);
  expect(read(["SSRE"])).toMatch(/^⚠️ Slack did not list[^]*It is not known whether anything waits/);
});

test.each([
  [[true, false], "Fix it, push, and plan again."],
  [[false, false], "These are only warnings."],
])("checks that block (%j) are told from those that warn", (blocking, advice) => {
  const checks = blocking.map((blocks) => ({
    name: "fmt",
    status: "failed",
    blocks,
    problems: [{ message: "No." }],
  }));
  const detail: any = { diff: "", findings: [], checks };
  expect(JSON.stringify(noteContents(viewWith(), { text: [], plan: "plan" }, { detail }))).toContain(advice);
});
