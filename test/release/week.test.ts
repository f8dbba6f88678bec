import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { startMoto } from "../support/moto.ts";
import { providerConfig } from "../support/providers.ts";
import { DEV_A, DEV_B, labelsOf, runIdOf, SRE_A, SRE_GROUP, Team, textOf } from "../support/team.ts";

const PAGE = "docs/week.md";
/** On the page, a comment names the message that the next code block shows. */
const SHOWN = /(?<=<!-- message: (\S+) -->\n\n```text\n)[^]*?(?=```)/g;

const NAMES = { [DEV_A]: "you", [DEV_B]: "teammate", [SRE_A]: "approver", [SRE_GROUP]: "sre" };

const logGroup = (days) => `resource "aws_cloudwatch_log_group" "app" {
  name              = "app"
  retention_in_days = ${days}
}
`;
const WORKERS = `resource "aws_ssm_parameter" "workers" {
  name  = "/app/workers"
  type  = "String"
  value = "4"
}
`;
const bucket = (name) => `resource "aws_s3_bucket" "${name}" {\n  bucket = "acme-${name}"\n}\n`;

const VERSIONS = `terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.0" }
  }
}
`;

async function lockFile(dir, env) {
  mkdirSync(dir);
  writeFileSync(join(dir, "versions.tf"), VERSIONS);
  await execa("terraform", ["init"], { cwd: dir, env });
  return readFileSync(join(dir, ".terraform.lock.hcl"), "utf8");
}

/** Gives each value the next of these stand-ins, and the same one whenever it comes again. */
function renaming(standIns: string) {
  const unused = standIns.split(" ");
  const given = {};
  return (value) => (given[value] ??= unused.shift());
}

/** Writes a message as a person reads it, with fixed values for what differs from one run to the next. */
function reader(team: Team) {
  const runId = renaming("k7m2xq4p d4wn8rt3 h9bz5ce2 p3vy6fa8 t8gq2mk5 w5rx9dn4 c2jh7sb6 n6fe3yu9");
  const commit = renaming("3f2a9c1 8be41d7 c05d6e2 71ac3b9 e94f0a6 2d7b85c a6c19f4 5e08d3b b43e7a0 09fd62e");
  return (message) => {
    const runs = team.slack.transcript().match(/(?<=\brun )[a-z\d]{8}\b/g);
    const commits = team.repository.git("rev-list", "--all").split("\n");
    const buttons = labelsOf(message).map((label) => `[ ${label} ]`);
    return `${[textOf(message), buttons.join(" ")].join("\n").trim()}\n`
      .replaceAll(/<(?:@|!subteam\^)(\w+)>/g, (_, id) => `@${NAMES[id]}`)
      .replaceAll(/\b[a-z\d]{7,40}\b/g, (word) => {
        if (runs.includes(word)) return runId(word);
        const whole = commits.find((sha) => sha.startsWith(word));
        return whole ? commit(whole) : word;
      })
      .replaceAll(/(?<=Applied in )[^:]+/g, "4.1s")
      .replaceAll(/(?<=terraform )1\.\d+\.\d+/gi, "1.15.5")
      .replaceAll(/\d{4}-\d\d-\d\d \d\d:\d\d/g, "2026-03-02 10:15");
  };
}

test("docs/week.md shows what the bot posts in that week", async () => {
  const moto = await startMoto();
  await using _ = { [Symbol.asyncDispose]: () => moto.stop() };
  await moto.createBucket("acme-state");
  await using team = await Team.create({
    files: () => ({ "README.md": "Infrastructure\n" }),
    repo: { env: moto.env, push_reverts: true },
  });
  const { repository } = team;
  const env = { TF_CLI_CONFIG_FILE: providerConfig(team.dir) };
  const lock = await lockFile(join(team.dir, "lock"), env);
  const root = (dir) => ({
    [`${dir}/setup.tf`]: moto.backend("acme-state", `${dir}.tfstate`) + moto.provider,
    [`${dir}/versions.tf`]: VERSIONS,
    [`${dir}/.terraform.lock.hcl`]: lock,
  });
  repository.commit("main", {
    ...root("app"),
    "app/logs.tf": logGroup(90),
    "app/workers.tf": WORKERS,
    ...root("reports"),
    "reports/main.tf": bucket("reports"),
  });
  await team.startBot({ env });
  const read = reader(team);
  const posted = {};
  const keep = (name, message) => (posted[name] = read(message));
  const merge = async (branch) => {
    repository.merge(branch);
    // Asking ends the branch's hold now, so that no later message depends on when the bot next looks.
    expect(await team.ask(DEV_A, "locks")).not.toContain(branch);
  };

  const before = await team.plan(DEV_A, "infra --all");
  await team.shows(before, "2 awaiting approval");
  await team.apply(before);

  repository.commit(
    "add-uploads",
    { "app/uploads.tf": bucket("uploads") },
    { message: "Add a bucket for uploads", author: "you" },
  );
  const uploads = await team.plan(DEV_A, "infra@add-uploads");
  keep("plan", uploads);
  await team.apply(uploads);
  keep("result", await team.said(uploads, "Applied in"));

  repository.commit(
    "short-logs",
    { "app/logs.tf": logGroup(7) },
    { message: "Keep logs for a week", author: "teammate" },
  );
  const logs = await team.plan(DEV_B, "infra@short-logs");
  keep("held", logs);
  repository.merge("add-uploads");
  await team.said(logs, "is planned again");
  await team.waitFor(() => labelsOf(logs).includes("Approve"));
  keep("released", logs);
  await team.apply(logs);
  await merge("short-logs");

  await moto.ssm("PutParameter", { Name: "/app/workers", Type: "String", Value: "16", Overwrite: true });
  const report = await team.request(DEV_A, "drift infra");
  await team.shows(report, /^\S+ Drift report/);
  keep("drift", report);
  const reconcile = await team.cardAfter(() => team.press(DEV_A, report, "Reconcile"));
  await team.shows(reconcile, "Awaiting approval");
  keep("reconcile", reconcile);
  await team.apply(reconcile);

  const revert = await team.cardAfter(() => team.press(DEV_B, logs, "Revert"));
  await team.shows(revert, "Awaiting approval");
  keep("revert", revert);
  await team.apply(revert);
  await merge(`tfchat/revert-${runIdOf(logs)}`);

  const destroy = await team.plan(DEV_A, 'infra reports --destroy --reason "Nobody reads these reports"');
  keep("destroy", destroy);
  await team.apply(destroy);
  await team.ask(DEV_A, "roots infra");
  keep("roots", team.slack.privateReplies(DEV_A).at(-1));

  const page = readFileSync(PAGE, "utf8");
  expect([...page.matchAll(SHOWN)].map(([, name]) => name)).toEqual(Object.keys(posted));
  await expect(page.replaceAll(SHOWN, (_shown, name) => posted[name])).toMatchFileSnapshot(`../../${PAGE}`);
}, 900_000);
