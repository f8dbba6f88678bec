import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { parsePlan } from "../../src/review/plan-json.ts";
import { reviewPlan } from "../../src/review/review.ts";
import { GO_TUNING } from "../support/go-tuning.ts";
import { installedProviders, quickAwsMirror } from "../support/providers.ts";

/** A root in a temporary folder, driven by a real engine. Providers come only from the local mirror. */
export async function workspace(engine, files, env = {}, moreMirrors: string[] = []) {
  const dir = await mkdtemp(join(tmpdir(), "tfchat-review-"));
  onTestFinished(() => rm(dir, { recursive: true, force: true }));
  const run = (args, options = {}) =>
    execa(engine, args, {
      cwd: dir,
      extendEnv: false,
      env: {
        ...GO_TUNING,
        PATH: process.env.PATH,
        HOME: dir,
        CHECKPOINT_DISABLE: "1",
        TF_CLI_ARGS: "-no-color",
        ...env,
      },
      ...options,
    });

  async function write(changed) {
    for (const [path, text] of Object.entries(changed)) {
      await mkdir(dirname(join(dir, path)), { recursive: true });
      await writeFile(join(dir, path), text);
    }
    if (Object.values(changed).some((text) => /^\s*module "/m.test(text))) await run(["get"]);
  }

  async function planJson(changed = {}, args = []) {
    await write(changed);
    await run(["plan", "-input=false", "-out=tfplan", ...args]);
    return (await run(["show", "-json", "tfplan"])).stdout;
  }

  await write(files);
  const mirrors = [...quickAwsMirror(dir), installedProviders(), ...moreMirrors];
  await run(["init", "-input=false", ...mirrors.map((mirror) => `-plugin-dir=${mirror}`)]);
  return {
    dir,
    run,
    write,
    planJson,
    apply: () => run(["apply", "-input=false", "-auto-approve"]),
    review: async (changed = {}, args = []) => reviewPlan(parsePlan(await planJson(changed, args))),
  };
}

/** A workspace whose files have been applied. */
export async function applied(engine, files, env = {}) {
  const root = await workspace(engine, files, env);
  await root.apply();
  return root;
}

export const ofKind = (review, kind) => review.findings.filter((finding) => finding.kind === kind);
export const arrows = (review) => review.moves.map(({ from, to }) => `${from} -> ${to}`).toSorted();
