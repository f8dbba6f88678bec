import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { revertCommands, revertCommits } from "../../src/git/revert.ts";
import { Repositories } from "../../src/jobs/repositories.ts";
import { broughtBy } from "../../src/jobs/reverts/brought.ts";
import { repository } from "./setup.ts";

const BACKEND = 'terraform {\n  backend "http" {}\n}\n';
const at = (base, head = base) => ({ repo: "infra", base, head });

function start(files = {}) {
  const remote = repository({ "app/main.tf": BACKEND, "net/main.tf": BACKEND, ...files });
  const repos = { infra: { url: remote.url, channels: ["C0INFRA"], approvers: ["U0SRE"] } };
  const repo = parseConfig(JSON.stringify({ repos }), "tfchat.yml").repos.infra!;
  const botEnv = { PATH: process.env.PATH! };
  const repositories = new Repositories({ dataDir: remote.dir, botEnv, github: undefined });
  const mirror = repositories.mirror(repo);

  /** Of a run that applied `plan` to app. The printed commands must make tfchat's tree. */
  async function revert(plan, before) {
    const { base } = await mirror.fetch();
    const source = { ...plan, branch: plan.head === plan.base ? "main" : "work", defaultBranch: "main" };
    const roots = [{ dir: "app", workspace: "default", plan, apply: { before } }];
    const brought = await broughtBy({ repositories } as any, { repo, run: { source }, roots, base } as any);
    const { tree, commits } = (await revertCommits(mirror, base, brought.commits)) as any;
    if (commits.length === 0) return { ...brought, changed: [] };
    const commands = revertCommands({ branch: "undo", defaultBranch: "main", commits, unlisted: [] });
    const script = `git clone -q ${remote.url} user; cd user; git config user.name A; git config user.email a@example.com\n${commands}`;
    const env = { ...botEnv, HOME: join(remote.dir, "home") };
    execFileSync("sh", ["-ec", script], { cwd: remote.dir, env, stdio: "pipe" });
    expect(remote.git("rev-parse", "undo^{tree}")).toBe(tree);
    return { ...brought, changed: remote.git("diff", "--name-only", "main", "undo").split("\n") };
  }
  return { remote, first: remote.head(), revert };
}

test.each(["merge", "squash"])("a branch that was approved only after its %s is reverted", async (method) => {
  const { remote, first, revert } = start();
  const head = remote.commit("work", { "app/bad.tf": "# bad\n" });
  const merged = remote[method]("work");
  expect(await revert(at(merged, head), at(first))).toMatchObject({
    changed: ["app/bad.tf"],
    unrestored: [],
  });
});

test("applied work stays although a pushed `git pull` made it a merge's second parent", async () => {
  const { remote, revert } = start();
  remote.commit("laptop", { "app/bad.tf": "# bad\n" });
  const applied = remote.commit("main", { "app/good.tf": "# good\n" });
  remote.commit("main", { "app/worse.tf": "# worse\n" });
  remote.git("update-ref", "refs/heads/main", remote.merge("main", "laptop"));
  const head = remote.commit("main", { "app/worst.tf": "# worst\n" });
  expect((await revert(at(head), at(applied))).changed).toEqual([
    "app/bad.tf",
    "app/worse.tf",
    "app/worst.tf",
  ]);
});

test("after a force push, the code before the run is not taken for known", async () => {
  const { remote, revert } = start();
  const applied = remote.commit("main", { "app/good.tf": "# good\n" });
  remote.git("update-ref", "refs/heads/kept", applied);
  remote.forcePush("main", { "README.md": "Rewritten\n" });
  const head = remote.commit("main", { "app/bad.tf": "# bad\n" });
  expect(await revert(at(head), at(applied))).toMatchObject({ changed: ["app/bad.tf"], unknown: [{}] });
});

test.each(["merge", "squash"])("the branch below a stacked one stays after its own %s", async (method) => {
  const { remote, first, revert } = start();
  remote.commit("below", { "net/theirs.tf": "# theirs\n" });
  const head = remote.commit("work", { "app/bad.tf": "# bad\n" }, { from: "below" });
  remote[method]("below");
  remote[method]("work");
  expect((await revert(at(first, head), at(first))).changed).toEqual(["app/bad.tf"]);
});

test("a root with unknown inputs takes along only commits to files that it may read", async () => {
  const { remote, first, revert } = start({ "app/data.tf": "locals {\n  a = file(var.path)\n}\n" });
  remote.commit("main", { "net/theirs.tf": "# theirs\n" });
  remote.commit("main", { "README.md": "Stays\n" });
  const head = remote.commit("main", { "data/sizes.json": "{}\n" });
  expect((await revert(at(head), at(first))).changed).toEqual(["data/sizes.json"]);
});

test("files are named that the run changed, and that the revert leaves", async () => {
  const { remote, first, revert } = start();
  const unapplied = remote.commit("main", { "app/theirs.tf": "# theirs\n", "net/theirs.tf": "# theirs\n" });
  const head = remote.commit("work", { "app/bad.tf": "# bad\n" });
  remote.merge("work");
  expect(await revert(at(unapplied, head), at(first))).toMatchObject({
    changed: ["app/bad.tf"],
    unrestored: ["app/theirs.tf"],
  });
});
