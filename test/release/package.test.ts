import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { expectWholePage } from "../support/installed-page.ts";
import { DEV_A, resource, Team } from "../support/team.ts";

const TIMEOUT = 600_000;
let dir, source;

const run = (cwd, file, ...args) => execa(file, args, { cwd, stdin: "ignore" });
const npm = (cwd, ...args) => run(cwd, "npm", ...args, "--prefer-offline", "--no-audit", "--no-fund");

// A repository of the work tree as it is now, so that uncommitted changes are tested and dist/ is not reused.
beforeAll(async () => {
  dir = await mkdtemp(join(tmpdir(), "tfchat-package-"));
  source = join(dir, "source");
  const { stdout } = await execa("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const file of stdout.split("\0").filter(existsSync)) await cp(file, join(source, file));
  await run(source, "git", "init");
  await run(source, "git", "add", ".");
  const settings = ["user.name=tfchat", "user.email=tfchat@localhost", "commit.gpgsign=false"];
  await run(source, "git", ...settings.flatMap((setting) => ["-c", setting]), "commit", "-m", "Package");
}, TIMEOUT);

afterAll(() => rm(dir, { recursive: true, force: true }), TIMEOUT);

async function fromTarball() {
  await symlink(resolve("node_modules"), join(source, "node_modules"));
  await npm(source, "pack");
  const { stdout: version } = await run(source, "node", "-p", "require('./package.json').version");
  await npm(
    dir,
    "install",
    "--global",
    "--prefix",
    join(dir, "global"),
    join(source, `tfchat-${version}.tgz`),
  );
  return join(dir, "global/bin/tfchat");
}

async function fromGit() {
  const project = join(dir, "project");
  await mkdir(project);
  await writeFile(join(project, "package.json"), "{}");
  await npm(project, "install", "--allow-git=all", `git+file://${source}`);
  return join(project, "node_modules/.bin/tfchat");
}

/** A machine whose Redis and Valkey do not run, so that tfchat has to get one for itself. */
async function withoutStore(home) {
  const bin = join(home, "bin");
  await mkdir(bin);
  for (const name of ["valkey-server", "redis-server"])
    await writeFile(join(bin, name), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  return { PATH: [bin, process.env.PATH].join(delimiter), XDG_CACHE_HOME: join(home, "cache") };
}

test.for([
  ["npm pack", fromTarball],
  ["a git URL", fromGit],
])("installed from %s, demo and start run the main job", { timeout: TIMEOUT }, async ([, install]) => {
  const tfchat = await install();
  const elsewhere = await mkdtemp(join(dir, "elsewhere-"));
  const env = await withoutStore(elsewhere);
  const installed = execa({ cwd: elsewhere, stdin: "ignore", env });

  expect((await installed(tfchat, ["demo"])).stdout).toMatch(/@Alice.*Applied in .*1 added/);
  expect(existsSync(join(env.XDG_CACHE_HOME, "tfchat/tools/env/bin/valkey-server"))).toBe(true);
  await expectWholePage(tfchat, { cwd: elsewhere, env });
  expect((await installed(tfchat, ["init"])).stdout).toContain("manifest_json=");

  vi.stubEnv("TFCHAT_BIN", tfchat);
  onTestFinished(() => vi.unstubAllEnvs());
  await using team = await Team.start({ env });
  team.repository.commit("add-bucket", { "aws/dev/main.tf": resource("bucket") });
  await team.apply(await team.plan(DEV_A, "infra@add-bucket aws/dev"));
  expect(team.inState("aws/dev")).toEqual(["terraform_data.bucket"]);

  const doctor = team.spawn(["doctor"]);
  expect(await doctor.exited).toBe(0);
});
