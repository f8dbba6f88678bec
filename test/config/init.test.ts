import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterEach, beforeEach, expect, test } from "vitest";
import { parse } from "yaml";
import { loadConfig, parseConfig } from "../../src/config/load.ts";
import { rulesFor } from "../../src/config/rules.ts";

let dir, path;

beforeEach(async () => {
  dir = await mkdtemp(join(tmpdir(), "tfchat-init-"));
  path = join(dir, "tfchat.yml");
});
afterEach(() => rm(dir, { recursive: true }));

/** Without `input`, stdin stays open and silent. */
function init(options, input, env = {}) {
  const module = JSON.stringify(join(process.env.TFCHAT_DIST, "cli/init.js"));
  const script = `import(${module}).then(({ initCommand }) => initCommand(${JSON.stringify(options)}))`;
  return execa(process.execPath, ["-e", script], { cwd: dir, input, env, reject: false });
}

test("piped answers give a config that loads, and a link that holds the manifest", async () => {
  const { stdout } = await init({}, "git@github.com:acme/platform.git\r\nC1\r\nU1, S2\r\nY\r\nyes\r\n\r\n");

  const { platform } = (await loadConfig(path)).repos;
  expect(platform).toMatchObject({ channels: ["C1"], approvers: ["U1", "S2"], self_approval: true });
  expect(
    ["aws/prod/db", "production", "aws/dev"].map(
      (root) => rulesFor(platform, { dir: root, workspace: "default" }).apply_from,
    ),
  ).toEqual(["default_branch", "default_branch", "any_branch"]);
  const link = new URL(/https:\S+/.exec(stdout)[0]);
  expect(JSON.parse(link.searchParams.get("manifest_json"))).toEqual(
    parse(await readFile("manifest.yml", "utf8")),
  );
});

test("flags need no input, and their text stays text", async () => {
  const url = '/srv/a "b": #c';
  await init({ url, channel: "C1", approvers: "U1", alone: false, production: "./live/", isolation: "none" });
  expect((await loadConfig(path)).repos.infra).toMatchObject({
    url,
    self_approval: false,
    rules: [{ match: ["live/**"] }],
  });
});

test("without answers the file loads only once it is filled in, commented examples included", async () => {
  expect((await init({}, "")).stdout).toContain("Fill in url, channels, approvers.");
  await expect(loadConfig(path)).rejects.toThrow("repos.infra.url has no value");

  const filled = (await readFile(path, "utf8"))
    .replace(/url:$/m, "url: /srv/infra")
    .replace(/channels:$/m, "channels: C1")
    .replace(/approvers:$/m, "approvers: U1")
    .replaceAll(/# (?=\w+:$| )/gm, "");
  expect(parseConfig(filled, path).repos.infra).toMatchObject({
    env: { AWS_PROFILE: "dev" },
    rules: [{ apply_from: "default_branch" }],
    drift: [{ timezone: "UTC" }],
  });
});

test.each([
  ["yes\n", "none"],
  ["\n", "bubblewrap"],
  ["", "bubblewrap"],
])("where the sandbox does not work it asks, and %j gives isolation: %s", async (answer, isolation) => {
  await writeFile(join(dir, "bwrap"), '#!/bin/sh\n[ "$1" = --version ] && echo bubblewrap 0.11.1\n', {
    mode: 0o755,
  });
  const given = { url: "/srv/infra", channel: "C1", approvers: "U1", alone: false, production: "prod" };
  const { stdout } = await init(given, answer, { PATH: dir });
  expect(stdout).toContain("can read the bot's tokens");
  expect((await loadConfig(path)).isolation).toBe(isolation);
});

test("it does not offer to do without a sandbox that start will install", async () => {
  await writeFile(join(dir, "micromamba"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  const given = { url: "/srv/infra", channel: "C1", approvers: "U1", alone: false, production: "prod" };
  const { stdout } = await init(given, "yes\n", { PATH: dir, XDG_CACHE_HOME: dir });
  expect(stdout).not.toContain("sandbox");
  expect((await loadConfig(path)).isolation).toBe("bubblewrap");
});

test("a wrong answer writes nothing", async () => {
  expect((await init({}, "/srv/infra\n#infra\n")).stderr).toContain('"#infra" must be a Slack channel ID');
  expect(existsSync(path)).toBe(false);
});

test("an existing file is never overwritten", async () => {
  await writeFile(path, "mine");
  expect((await init({ yes: true })).stderr).toContain("tfchat.yml already exists");
  expect(await readFile(path, "utf8")).toBe("mine");
});
