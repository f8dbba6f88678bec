import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { landedCommits, mainlineCommits, revertCommands, revertCommits } from "../../src/git/revert.ts";
import { repository } from "./setup.ts";

const lines = (first, last) => `${first}\n2\n3\n4\n5\n6\n${last}\n`;

/** A branch of two commits that change one line in turn, planned on a default branch that has moved since. */
async function start() {
  const repo = repository({ "main.tf": lines(1, 7) });
  const mirror = repo.mirror();
  const first = repo.commit("a", { "main.tf": lines("draft", 7), "a.tf": "a\n" });
  const head = repo.commit("a", { "main.tf": lines("bad", 7) });
  const planned = repo.commit("main", { "other.tf": "other\n" });
  await mirror.fetch({ branch: "a" });
  repo.commit("main", { "meanwhile.tf": "meanwhile\n" });

  const revert = async (without = [planned]) => {
    const { base } = await mirror.fetch();
    return revertCommits(mirror, base, await landedCommits(mirror, { head, without, base })) as any;
  };
  /** Runs the commands in a new clone, and expects them to push the tree that tfchat made. */
  const byHand = ({ commits, tree }, unlisted = []) => {
    const commands = revertCommands({ branch: "undo", defaultBranch: "main", commits, unlisted });
    const script = `git clone -q file://${repo.url} user; cd user; git config user.name A; git config user.email a@example.com\n${commands}`;
    const env = { PATH: process.env.PATH, HOME: join(repo.dir, "home") };
    execFileSync("sh", ["-ec", script], { cwd: repo.dir, env, stdio: "pipe" });
    expect(repo.git("rev-parse", "undo^{tree}")).toBe(tree);
    return repo.git("ls-tree", "--name-only", "undo").split("\n");
  };
  return { repo, mirror, first, head, planned, revert, byHand };
}

test.each([
  ["merge", 1],
  ["squash", 1],
  ["rebase", 2],
])("a %s is reverted by the default branch's own commits, as git does it", async (method, count) => {
  const { repo, revert, byHand } = await start();
  const landing = repo[method]("a");
  repo.deleteBranch("a");
  repo.commit("main", { "main.tf": lines("bad", "later") });

  const reverted = await revert();
  expect(reverted.commits).toHaveLength(count);
  expect(reverted.commits[0].id).toBe(landing);
  expect(byHand(reverted)).toEqual(["main.tf", "meanwhile.tf", "other.tf"]);
  expect(repo.read("undo", "main.tf")).toBe(lines(1, "later"));

  repo.squash("undo");
  expect((await revert()).commits).toEqual([]);
});

test("what was applied before the run, or added after it, stays although one squash has it all", async () => {
  const { repo, first, head, planned, revert, byHand } = await start();
  repo.commit("a", { "after.tf": "after\n" });
  repo.squash("a");
  repo.deleteBranch("a");

  const reverted = await revert([planned, first]);
  expect(reverted.commits.map(({ id }) => id)).toEqual([head]);
  expect(byHand(reverted, [head])).toEqual(["a.tf", "after.tf", "main.tf", "meanwhile.tf", "other.tf"]);
  expect(repo.read("undo", "main.tf")).toBe(lines("draft", 7));
});

test("a conflict names the files of every commit", async () => {
  const { repo, revert } = await start();
  repo.rebase("a");
  repo.commit("main", { "main.tf": lines("worse", 7), "a.tf": "edited\n" });
  expect(await revert()).toEqual({ conflicts: ["a.tf", "main.tf"] });
});

test("on the default branch, a merge is one commit with all its files, and merges revert beside other commits", async () => {
  const { repo, mirror, planned, byHand } = await start();
  repo.merge("a");
  repo.commit("main", {});
  const head = repo.commit("main", { 'é "x".tf': "x\n" });
  await mirror.fetch();

  const commits = await mainlineCommits(mirror, { head, since: planned });
  expect(commits.map(({ files }) => files)).toEqual([
    ['é "x".tf'],
    [],
    ["a.tf", "main.tf"],
    ["meanwhile.tf"],
  ]);
  expect(await mainlineCommits(mirror, { head, paths: ["main.tf", "."], most: 1 })).toMatchObject([
    { id: head },
  ]);
  expect(await mainlineCommits(mirror, { head, paths: ["main.tf"], most: 1 })).toMatchObject([
    { subject: "Merge a" },
  ]);
  expect(byHand((await revertCommits(mirror, head, commits)) as any)).toEqual(["main.tf", "other.tf"]);
});

test("the commands fetch every line of work that a clone lacks, and give a shell no branch name to run", () => {
  const commits = [
    { id: "c", parents: ["merge"], subject: "" },
    { id: "b", parents: ["a"], subject: "" },
    { id: "a", parents: ["fork"], subject: "" },
  ];
  const defaultBranch = "$(echo)'`echo`;x";
  const commands = revertCommands({ branch: "undo", defaultBranch, commits, unlisted: ["c", "b", "a"] });
  const said = execFileSync("sh", ["-ec", `git() { echo "$@"; }\n${commands}`], { encoding: "utf8" });
  expect(said).toContain(`fetch origin c b\nswitch --no-track -c undo origin/${defaultBranch}\n`);
});

test("pasted commands stop at the first that fails, so nothing is reverted on the branch that is checked out", () => {
  const commits = [{ id: "a", parents: ["fork"], subject: "" }];
  const commands = revertCommands({ branch: "undo", defaultBranch: "main", commits, unlisted: [] });
  const script = `git() { echo "$1"; [ "$1" != switch ]; }\n${commands}\ntrue`;
  expect(execFileSync("sh", ["-c", script], { encoding: "utf8" })).toBe("fetch\nswitch\n");
});
