import { expect, test } from "vitest";
import { checkGitHub } from "../../src/cli/doctor/github.ts";
import type { Report } from "../../src/cli/doctor/report.ts";
import { configWith, connect, SLUG } from "./setup.ts";

const EVERYTHING = { require: ["pr_approved", "pr_mergeable", "checks_passed"], merge_after_apply: true };
const READ_ONLY = { contents: "read", pull_requests: "read", statuses: "read" };

async function examining(auth: string) {
  const world = await connect({ auth });
  const doctor = async (keys = {}) => {
    const found = { ok: [], skip: [], warn: [], problem: [] } as Record<string, string[]>;
    const report = Object.fromEntries(
      Object.entries(found).map(([level, lines]) => [level, (line) => lines.push(line)]),
    );
    await checkGitHub(report as unknown as Report, configWith(keys).repos.infra!, world.github, true);
    return found;
  };
  return { ...world, doctor };
}

const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

test.each(["token", "app"])("a %s that may do everything passes, and nothing is changed", async (auth) => {
  const { repo, doctor } = await examining(auth);
  expect(await doctor(EVERYTHING)).toMatchObject({
    problem: [],
    skip: matching(/read reviews/, /review decisions/),
  });
  repo.openPull("a");
  expect(await doctor(EVERYTHING)).toMatchObject({ problem: [], warn: [], skip: [] });
  expect([repo.statuses, repo.comments, repo.merges, repo.pulls.length]).toEqual([[], [], [], 1]);
});

test("a fine-grained token is a problem only where checks are required", async () => {
  const { hub, repo, doctor } = await examining("token");
  repo.openPull("a");
  hub.grants.get(hub.token)!.permissions = { contents: "read", pull_requests: "write", statuses: "write" };
  expect(await doctor({ require: ["pr_approved"] })).toMatchObject({ problem: [], warn: [] });
  expect(await doctor({ rules: [{ match: "prod", require: ["checks_passed"] }] })).toMatchObject({
    problem: matching(/for checks_passed.*fine-grained token cannot read checks. Use a GitHub App/),
    warn: matching(/actions=read.*until it is re-run/),
  });
});

test("push_reverts needs to write contents and to open pull requests", async () => {
  const { hub, repo, doctor } = await examining("app");
  repo.openPull("a");
  hub.appPermissions = READ_ONLY;
  const { problem } = await doctor({ rules: [{ match: "prod", push_reverts: true }] });
  expect(problem!.filter((line) => line.includes("push_reverts"))).toEqual(
    matching(/open pull requests.*pull_requests=write/, /write contents.*contents=write/),
  );
});

test("each missing permission is named, and so are a new name and a merge method that is not allowed", async () => {
  const { hub, repo, doctor } = await examining("app");
  hub.appPermissions = READ_ONLY;
  expect((await doctor()).problem).toEqual(matching(/statuses=write/, /pull_requests=write/));
  repo.openPull("a");
  repo.rename("acme/platform");
  repo.mergeMethods.delete("merge");
  const { problem, warn } = await doctor(EVERYTHING);
  expect(problem).toEqual(
    matching(
      /merge_method: merge/,
      /statuses=write/,
      /pull_requests=write/,
      /checks=read/,
      /merge_after_apply.*contents=write/,
    ),
  );
  expect(warn[0]).toContain(`${SLUG} is now acme/platform`);
});
