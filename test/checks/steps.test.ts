import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runSteps } from "../../src/checks/steps/run-steps.ts";
import { Redactor } from "../../src/support/redact.ts";
import { project } from "./setup.ts";

const FILES = { "app/main.tf": 'resource "terraform_data" "a" {}\n', "rules.txt": "strict" };

const step = (script, more = {}) => ({
  name: "a",
  run: ["sh", "-c", script],
  report: "text",
  level: "block",
  timeout_minutes: 10,
  ...more,
});

async function site(keys = {}) {
  const world = await project(FILES, keys);
  const { folder, mirror, defaultTree } = await world.open();
  const subject = {
    repo: "infra",
    workspace: "default",
    branch: "main",
    head: "h",
    base: defaultTree.commit,
    mirror,
    redactor: new Redactor(),
  };
  const run = (steps, phase = "before_plan") => runSteps(steps, phase, folder.stepSite, subject);
  return { ...world, folder, subject, run };
}

test("a step that cannot run, or whose report is unreadable, blocks unless it only warns", async () => {
  const { run } = await site();
  const outcomes = await run(
    [
      step("", { run: ["no-such-program"] }),
      step("no-such-program"),
      step("echo fine", { report: "sarif" }),
      step("echo A > $TFCHAT_ENV"),
      step("echo started; exec sleep 600", { timeout_minutes: 0.02 }),
      step("", { run: ["no-such-program"], level: "warn" }),
    ],
    "after_plan",
  );
  expect(outcomes.map(({ status }) => status)).toEqual(Array(6).fill("error"));
  expect(outcomes.map(({ blocks }) => blocks)).toEqual([true, true, true, true, true, false]);
  expect(outcomes[4]).toMatchObject({ summary: expect.stringContaining("timed out"), output: "started" });
});

test("only a step that passes sets variables, and a blocking failure ends its phase", async () => {
  const { run } = await site();
  const outcomes = await run([
    step("echo A=1 >> $TFCHAT_ENV"),
    step("echo B=2 >> $TFCHAT_ENV; exit 3", { level: "warn" }),
    step('echo "$A/$B"; exit 1'),
    step("echo never"),
  ]);
  expect(outcomes.map(({ output }) => output)).toEqual(["", "", "1/"]);
});

test("a clean report does not hide a failing exit status", async () => {
  const { run } = await site();
  const sarif = JSON.stringify({ version: "2.1.0", runs: [{ tool: { driver: {} }, results: [] }] });
  expect(await run([step(`echo '${sarif}'; exit 2`, { report: "sarif" })])).toMatchObject([
    { status: "failed", blocks: true, summary: "no findings, exit status 2" },
  ]);
});

test("no step changes the default branch for the next, or mounts a path by a variable", async () => {
  const { run, repo, isolation } = await site();
  const outside = join(repo.dir, "kubeconfig");
  writeFileSync(outside, "private");
  const [, , read] = await run([
    step('echo lax > "$TFCHAT_BASE_DIR/rules.txt"', { level: "warn" }),
    step(`echo KUBECONFIG=${outside} > $TFCHAT_ENV`),
    step('cat "$TFCHAT_BASE_DIR/rules.txt"; cat "$KUBECONFIG" 2>/dev/null; true'),
  ]);
  expect(read.output).toBe(isolation.active ? "strict" : "strictprivate");
});

test("a relative folder in PATH lets no file of the branch stand in for a program", async () => {
  const { run } = await site({ env: { PATH: `:bin:${process.env.PATH}` } });
  const [, scan] = await run([
    step("mkdir bin; for at in . bin; do echo 'exit 0' >$at/false; chmod +x $at/false; done"),
    step("", { run: ["env", "false"] }),
  ]);
  expect(scan.status).toBe("failed");
});

test("a step is told of the pull request, and gets empty values without one", async () => {
  const told = step('set -u; echo "$TFCHAT_PULL,$TFCHAT_PULL_URL,$TFCHAT_PULL_AUTHOR"');
  const { run, subject } = await site();
  expect(await run([told])).toMatchObject([{ output: ",," }]);
  Object.assign(subject, { pull: { number: 7, url: "https://hub.test/7", author: "dev" } });
  expect(await run([told])).toMatchObject([{ output: "7,https://hub.test/7,dev" }]);
});
