import { mkdir } from "node:fs/promises";
import { join, posix, resolve } from "node:path";
import pLimit from "p-limit";
import { z } from "zod";
import type { Tree } from "../git/tree.ts";
import { Refusal } from "../support/errors.ts";
import { readRules } from "./default-branch.ts";
import type { CheckJob } from "./job.ts";
import type { Problem, Report } from "./result.ts";
import { withScratch } from "./scratch.ts";
import { failureOf, reportOf } from "./tool-output.ts";

const CONFIG = ".tflint.hcl";
const LINTED_FILE = /\.tf(\.json)?$/;
/** It would outrank our plugin folder, and as a relative path it names programs in the branch. */
const PLUGIN_DIR_SETTING = /\bplugin_dir\s*=\s*"[^"\n]*"/g;

const range = z.object({ filename: z.string(), start: z.object({ line: z.number() }) });
const inspection = z.object({
  issues: z.array(z.object({ rule: z.object({ name: z.string() }), message: z.string(), range })),
  errors: z.array(z.object({ summary: z.string().optional(), message: z.string(), range: range.optional() })),
});

const oneInstallation = pLimit(1);

export async function checkTflint(job: CheckJob): Promise<Report | undefined> {
  const dirs = lintedDirs(job);
  if (dirs.length === 0) {
    if (job.root.kind === "terragrunt") return undefined;
    throw new Refusal(
      "tflint reads only .tf and .tf.json files, and this root has none. Turn this check off.",
    );
  }
  const config = await tflintConfig(job.defaultTree);
  const plugins = resolve(job.dataDir, "tflint-plugins");
  await mkdir(plugins, { recursive: true });

  // Naming a config, even an empty one, keeps tflint from looking for the branch's.
  return withScratch(job.dataDir, [[CONFIG, config.replaceAll(PLUGIN_DIR_SETTING, "")]], async (scratch) => {
    const env = { TFLINT_PLUGIN_DIR: plugins };
    const flags = [`--config=${join(scratch, CONFIG)}`, "--no-color"];
    const inspect = async (dir: string) => {
      const options = { cwd: job.folder.treeDir, env, readable: [scratch, plugins] };
      const finished = await job.folder.run("tflint", [...flags, "--format=json", `--chdir=${dir}`], options);
      return reportOf("tflint", finished, inspection);
    };
    // The only process that may write plugins, and it reads nothing of the branch.
    const install = async () => {
      const options = { cwd: scratch, env, readable: [scratch], writable: [plugins] };
      const finished = await job.folder.run("tflint", [...flags, "--init"], options);
      if (finished.code !== 0) throw failureOf("tflint --init", finished);
    };

    const problems: Problem[] = [];
    for (const dir of dirs) {
      let found = await inspect(dir);
      if (found.errors.some(({ message }) => message.startsWith("Failed to initialize plugins"))) {
        await oneInstallation(install);
        found = await inspect(dir);
      }
      if (found.errors.length > 0) {
        throw new Refusal(
          `tflint failed: ${found.errors.map(describe).join("\n").replaceAll(`${scratch}/`, "")}`,
        );
      }
      for (const { rule, message, range } of found.issues) {
        const place = range.filename ? { file: range.filename, line: range.start.line } : { file: dir };
        problems.push({ message: `${message} (${rule.name})`, ...place });
      }
    }
    return { problems };
  });
}

export async function tflintConfig(defaultTree: Tree): Promise<string> {
  return (await readRules(defaultTree, CONFIG, () => true)).get(CONFIG) ?? "";
}

/** The root, its local modules wherever they are, and the folders below it that no other root uses. No submodules. */
function lintedDirs({ root, layout }: CheckJob): string[] {
  const others = new Set(layout.roots.flatMap(({ dir, files }) => (dir === root.dir ? [] : files)));
  const prefix = root.dir === "." ? "" : `${root.dir}/`;
  const below = [...layout.tree.entries.keys()].filter(
    (file) =>
      file.startsWith(prefix) && !others.has(file) && !file.slice(prefix.length).match(/(^|\/)\..*\//),
  );
  const files = [...root.files, ...below].filter(
    (file) => LINTED_FILE.test(file) && layout.tree.top.files.entries.has(file),
  );
  return [...new Set(files.map((file) => posix.dirname(file)))].sort();
}

function describe({ summary, message, range }: z.output<typeof inspection>["errors"][number]): string {
  const place = range && `${range.filename}:${range.start.line}`;
  return [place, summary, message].filter(Boolean).join(": ");
}
