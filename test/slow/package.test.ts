import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, test } from "vitest";

const TIMEOUT = 600_000;
let dir, source;

const run = (cwd, file, ...args) =>
  execa(file, args, { cwd, stdin: "ignore", env: { XDG_CACHE_HOME: join(dir, "cache") } });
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

test.for([
  ["npm pack", fromTarball],
  ["a git URL", fromGit],
])(
  "installed from %s, the demo applies and init finds its files",
  { timeout: TIMEOUT },
  async ([, install]) => {
    const tfchat = await install();
    const elsewhere = await mkdtemp(join(dir, "elsewhere-"));

    expect((await run(elsewhere, tfchat, "demo")).stdout).toMatch(/\bApplied\b/);
    expect((await run(elsewhere, tfchat, "init")).stdout).toContain("manifest_json=");
  },
);
