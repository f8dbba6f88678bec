import { describe, expect, test } from "vitest";
import { unmetRequirements } from "../../src/github/requirements.ts";
import { connect, SLUG } from "./setup.ts";

async function requiring(rule, overrides = {}) {
  const world = await connect();
  const pull = world.repo.openPull("a", overrides);
  const unmet = async (changes = {}) => {
    const wanted = {
      slug: SLUG,
      pull: 1,
      head: pull.head,
      require: [rule],
      defaultBranch: "main",
      ...changes,
    };
    return (await unmetRequirements(world.github, wanted)).join(" ");
  };
  const report = (context, state) => world.repo.statuses.push({ sha: pull.head, context, state });
  const run = (name, conclusion?, more = {}) =>
    world.repo.checkRuns.push({ sha: pull.head, name, conclusion, ...more });
  return { ...world, pull, unmet, report, run };
}

test("what cannot be checked is not met", async () => {
  const { hub, repo, pull, unmet } = await requiring("pr_approved");
  repo.review(pull);
  expect(await unmet()).toBe("");
  const wanted = { slug: SLUG, pull: 1, head: pull.head, defaultBranch: "main" };
  expect(await unmetRequirements(undefined, { ...wanted, require: [] })).toEqual([]);
  expect((await unmetRequirements(undefined, { ...wanted, require: ["pr_approved"] }))[0]).toMatch(
    "GITHUB_TOKEN",
  );
  expect(await unmet({ slug: undefined })).toMatch("not on GitHub");
  expect(await unmet({ pull: undefined })).toMatch("no open pull request");
  expect(await unmet({ head: "f".repeat(40) })).toMatch("not fffffff");
  expect(await unmet({ defaultBranch: "trunk" })).toMatch("Change its base to trunk");
  hub.fail({ reply: 500, on: /permission/, times: Infinity });
  expect(await unmet()).toMatch("Could not check pr_approved: GitHub answered 500");
  repo.closePull(pull);
  expect(await unmet()).toMatch("closed without merging");
});

describe("pr_approved", () => {
  test.each([
    ["", /needs an approving review/],
    ["reviewer:APPROVED reviewer:COMMENTED", /^$/],
    ["reviewer:APPROVED reviewer:DISMISSED", /needs an approving review/],
    ["outsider:APPROVED helper[bot]:APPROVED author:APPROVED", /needs an approving review/],
    ["reviewer:APPROVED outsider:CHANGES_REQUESTED", /^$/],
    [
      "reviewer:APPROVED maintainer:CHANGES_REQUESTED maintainer:COMMENTED",
      /changes requested by maintainer/,
    ],
    ["reviewer:CHANGES_REQUESTED reviewer:APPROVED", /^$/],
    ["reviewer:APPROVED push", /approved by reviewer before its last push/],
    ["maintainer:CHANGES_REQUESTED push reviewer:APPROVED", /changes requested by maintainer/],
  ])("after %j", async (story, expected) => {
    const { repo, pull, unmet } = await requiring("pr_approved");
    for (let n = 0; n < 100; n++) repo.review(pull, "reviewer", "COMMENTED");
    for (const [login, state] of story.match(/\S+/g)?.map((step) => step.split(":")) ?? []) {
      if (login === "push") pull.head = "e".repeat(40);
      else repo.review(pull, login, state);
    }
    expect(await unmet()).toMatch(expected);
  });
});

describe("checks_passed", () => {
  test("reads the latest statuses and check runs of every page, without tfchat's own", async () => {
    const { unmet, report, run } = await requiring("checks_passed");
    report("tfchat/plan", "failure");
    report("tfchat/apply", "pending");
    expect(await unmet()).toBe("");
    report("ci", "error");
    for (let n = 0; n < 110; n++) {
      report(`status-${n}`, "success");
      run(`run-${n}`, ["success", "skipped", "neutral"][n % 3]);
    }
    expect(await unmet()).toBe("Checks failed: ci.");
    report("ci", "success");
    run("test", "cancelled");
    expect(await unmet()).toBe("Checks failed: test.");
    run("test", "success");
    expect(await unmet()).toBe("");
    run("lint", "success");
    run("lint", "failure");
    run("build");
    expect(await unmet()).toBe("Checks failed: lint. Checks have not finished: build.");
    expect(await unmet({ pull: undefined })).toBe("Checks failed: lint. Checks have not finished: build.");
  });

  test("only the newest run of a check counts, and another app's or workflow's is another check", async () => {
    const { hub, unmet, run } = await requiring("checks_passed");
    for (const conclusion of ["failure", "timed_out", undefined, "success"]) run("lint", conclusion);
    expect(await unmet()).toBe("");
    run("lint");
    expect(await unmet()).toBe("Checks have not finished: lint.");
    run("lint", "failure");
    run("lint", "success", { app: 2 });
    run("test", "failure", { workflow: 1 });
    run("test", "success", { workflow: 2 });
    expect(await unmet()).toBe("Checks failed: lint, test.");
    run("lint", "success");
    run("test", "success", { workflow: 1 });
    expect(await unmet()).toBe("");
    run("test", "failure", { workflow: 2 });
    run("test", "skipped", { workflow: 2 });
    expect(await unmet()).toBe("Checks failed: test.");
    hub.fail({ reply: 502, on: /actions/, times: Infinity });
    expect(await unmet()).toMatch("GitHub answered 502");
  });

  test("without the Actions permission, only a re-run replaces a job's failure", async () => {
    const { hub, unmet, run } = await requiring("checks_passed");
    hub.fail({ reply: 403, on: /actions/, times: Infinity });
    run("test", "failure", { workflow: 1, suite: 100 });
    run("test", "success", { workflow: 2, suite: 200 });
    expect(await unmet()).toMatch(/^Checks failed: test\. .*Re-run.*Actions permission/);
    run("test", "success", { workflow: 1, suite: 100 });
    expect(await unmet()).toBe("");
  });

  test("a head that lags behind a push is asked for again", async () => {
    const { hub, pull, unmet } = await requiring("checks_passed");
    pull.previousHead = "e".repeat(40);
    hub.fail({ reply: "stale", times: 2 });
    expect(await unmet()).toBe("");
  });

  test("waits for a required check that has not started, also where there are no rulesets", async () => {
    const { hub, repo, unmet } = await requiring("checks_passed");
    repo.protection.checks = ["ci", "tfchat/apply"];
    hub.fail({ reply: 404, on: /rules/ });
    expect(await unmet()).toBe("Checks have not finished: ci.");
    expect(await unmet({ pull: undefined })).toBe("Checks have not finished: ci.");
  });

  test("an answer that breaks off is not an absence of failures", async () => {
    const { hub, unmet } = await requiring("checks_passed");
    hub.fail({ reply: "cut-body", on: /statuses/, times: Infinity });
    expect(await unmet()).toMatch("GitHub did not answer");
  });
});

describe("pr_mergeable", () => {
  test.each([
    [{}, /^$/],
    [{ mergeState: "unstable" }, /^$/],
    [{ computing: 1 }, /^$/],
    [{ computing: Infinity }, /not yet worked out/],
    [{ mergeState: "dirty" }, /conflicts with main/],
    [{ mergeState: "behind" }, /up to date with main/],
    [{ mergeState: "blocked" }, /blocked by the rules of main/],
    [{ draft: true }, /is a draft/],
    [{ base: "other" }, /Change its base to main/],
  ])("%o", async (overrides, expected) => {
    const { unmet } = await requiring("pr_mergeable", overrides);
    expect(await unmet()).toMatch(expected);
  });

  test.each([false, true])(
    "a required tfchat/apply hides no other blocker (ruleset: %s)",
    async (ruleset) => {
      const { repo, pull, unmet, report, run } = await requiring("pr_mergeable", { openThreads: 1 });
      Object.assign(repo.protection, {
        checks: ["ci", "tfchat/apply"],
        approvals: 2,
        resolvedThreads: true,
        ruleset,
      });
      report("tfchat/apply", "pending");
      run("optional", "failure");
      repo.review(pull);
      expect(await unmet()).toMatch(
        /^Checks have not finished: ci\. .*lacks the reviews.*conversations to resolve\.$/,
      );
      run("ci", "success");
      repo.review(pull, "maintainer");
      pull.openThreads = 0;
      expect(repo.mergeState(pull)).toBe("blocked");
      expect(await unmet()).toBe("");
    },
  );
});
