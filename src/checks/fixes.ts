import { posix } from "node:path";
import { LOCK_FILE } from "../discovery/names.ts";
import { SYMLINK, type Tree } from "../git/tree.ts";
import { Refusal } from "../support/errors.ts";
import { readTextAt } from "../terraform/files/job-files.ts";
import { lockProviders } from "../terraform/providers/lock-providers.ts";
import { findWorkingDir } from "../terraform/terragrunt/invocation.ts";
import { withBlocks } from "./added-blocks.ts";
import { formattedFiles, reformat } from "./format.ts";
import type { CheckJob } from "./job.ts";
import { failureOf } from "./tool-output.ts";

/**
 * New contents by repository path, for a commit on top of `branch`. Pass the branch's own tree when
 * the job is on a merge, or the fixes would carry the default branch's changes with them.
 */
export async function lintFixes(
  job: CheckJob,
  branch: Tree = job.layout.tree,
): Promise<Record<string, string>> {
  const { changes } = await reformat(job, branch, formattedFiles(job, branch));
  // Bytes that are not UTF-8 were replaced on reading, and writing the text back would destroy them.
  const formatted = [...changes].filter(([, { before }]) => !before.includes("\uFFFD"));
  return {
    ...Object.fromEntries(formatted.map(([file, { after }]) => [file, after])),
    ...(await refreshedLockFile(job, branch)),
  };
}

export function withMovedBlocks(
  branch: Tree,
  merged: Tree,
  dir: string,
  blocks: string,
  edited: Record<string, string> = {},
): Promise<Record<string, string>> {
  return withBlocks(branch, merged, posix.join(dir, "moved.tf"), blocks, { edited });
}

async function refreshedLockFile(job: CheckJob, branch: Tree): Promise<Record<string, string>> {
  const { folder, root, rules } = job;
  const path = posix.join(root.dir, LOCK_FILE);
  if (!wantsLockFile(job) || !root.files.some((file) => branch.entries.has(file))) return {};
  // Nothing in a generated folder is committed.
  if (root.stackDir !== undefined) return {};
  // A linked lock file serves other roots too, whose providers this one would drop.
  if (branch.entries.get(path)?.mode === SYMLINK) return {};

  const finished = await lockProviders(folder, rules.platforms);
  if (finished.code !== 0) throw failureOf(`providers lock in ${root.dir}`, finished);
  const workingDir = root.kind === "terragrunt" ? await findWorkingDir(folder.treeDir, root.dir) : root.dir;
  // The checkout may have given it other line ends.
  const refreshed = (await readTextAt(folder.treeDir, posix.join(workingDir, LOCK_FILE)))?.replaceAll(
    "\r\n",
    "\n",
  );
  const merged = job.layout.tree;
  const committed = (await merged.read([path])).get(path);
  if (refreshed === undefined || refreshed === committed?.replaceAll("\r\n", "\n")) return {};
  if (branch.entries.get(path)?.oid !== merged.entries.get(path)?.oid) {
    throw new Refusal(
      `${path} has changed on the default branch. Merge that into the branch, and try again.`,
    );
  }
  return { [path]: refreshed };
}

function wantsLockFile({ lockFile, rules }: CheckJob): boolean {
  if (lockFile === "unchanged") return rules.platforms.length > 0;
  if (lockFile === "missing") return rules.checks.lock_file !== "off";
  return lockFile === "changed";
}
