import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readdir, rm, stat, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { copyOf, matching, sentOf, stepsOf } from "../support/dockerfile.ts";
import { expectWholePage } from "../support/installed-page.ts";

const TIMEOUT = 900_000;
const QUIET_NPM = { npm_config_prefer_offline: "true", npm_config_audit: "false", npm_config_fund: "false" };
let dir: string;

beforeAll(async () => {
  dir = await mkdtemp(join(tmpdir(), "tfchat-image-"));
  const clone = join(dir, "clone");
  const { stdout } = await execa("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const file of stdout.split("\0").filter(existsSync)) await cp(file, join(clone, file));
  await symlink(resolve("node_modules"), join(clone, "node_modules"));
  await execa("npm", ["pack", "--pack-destination", dir], { cwd: clone });
  await rm(join(clone, "dist"), { recursive: true });
  await execa("tar", ["-xf", `tfchat-${manifest.version}.tgz`], { cwd: dir });
}, TIMEOUT);

afterAll(() => rm(dir, { recursive: true, force: true }), TIMEOUT);

/** Each stage is a folder. Of the RUN steps, only those of `build` can do without their image. */
async function replay(context: string): Promise<string> {
  const stages = await mkdtemp(join(dir, "stages-"));
  const sent = sentOf(context, await readdir(context));
  let workdir = "/";
  for (const step of stepsOf(context)) {
    const at = (path: string) => join(stages, step.stage, resolve(workdir, path));
    if (step.verb === "FROM") workdir = "/";
    if (step.verb === "WORKDIR") workdir = step.text;
    if (step.verb === "RUN" && step.stage === "build")
      await execa("sh", ["-c", step.text], { cwd: at("."), env: { ...QUIET_NPM, NODE_ENV: undefined } });
    if (step.verb !== "COPY") continue;
    const { from, sources, target } = copyOf(step);
    if (from === "tools") continue;
    for (const source of sources) {
      const paths = from
        ? [join(stages, from, source)]
        : matching(sent, source).map((it) => join(context, it));
      expect(paths).not.toEqual([]);
      for (const path of paths) {
        const isNamed = source === "." || (await stat(path)).isFile();
        const copy = isNamed ? join(at(target), basename(path)) : at(target);
        await mkdir(dirname(copy), { recursive: true });
        await cp(path, copy, { recursive: true, verbatimSymlinks: true });
      }
    }
  }
  return join(stages, "image/opt/tfchat");
}

test.for(["clone", "package"])(
  "the image's files, built from the %s, run the demo",
  { timeout: TIMEOUT },
  async (name) => {
    const installed = await replay(join(dir, name));
    expect(existsSync(join(installed, "node_modules/vitest"))).toBe(false);
    const tfchat = async (command: string) => {
      const cwd = await mkdtemp(join(dir, "cwd-"));
      return (await execa("node", [join(installed, "dist/cli/main.js"), command], { cwd, stdin: "ignore" }))
        .stdout;
    };
    expect(await tfchat("init")).toContain("manifest_json=");
    expect(await tfchat("demo")).toMatch(/@Alice.*Applied in .*1 added/);
    await expectWholePage(join(installed, "dist/cli/main.js"), { cwd: dir });
  },
);
