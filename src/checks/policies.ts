import { readdir, stat } from "node:fs/promises";
import { isAbsolute, posix } from "node:path";
import { z } from "zod";
import type { Tree } from "../git/tree.ts";
import { Refusal } from "../support/errors.ts";
import { readRules } from "./default-branch.ts";
import type { CheckJob } from "./job.ts";
import type { Report } from "./result.ts";
import { withScratch } from "./scratch.ts";
import { failureOf, reportOf } from "./tool-output.ts";

/** A folder of its own, so that no conftest.toml can come to lie in the working folder. */
const COPIES = "default-branch";
const DATA_FILE = /\.(json|ya?ml)$/;

const messages = z.array(z.object({ msg: z.string() })).default([]);
const results = z.array(
  z.object({ successes: z.number(), failures: messages, warnings: messages, exceptions: messages }),
);

export async function checkPolicies(job: CheckJob, planJsonPath: string): Promise<Report | undefined> {
  const { policies } = job.rules;
  if (policies.length === 0) return undefined;
  const operators = policies.filter((path) => isAbsolute(path));
  for (const path of operators) await assertPresent(path);
  const copies = await policyFiles(job.defaultTree, policies);

  const sources = [...operators, ...inRepository(policies).map((path) => posix.join(COPIES, path))];
  const args = [
    "test",
    planJsonPath,
    "--parser=json",
    "--output=json",
    "--no-color",
    // Without this, policies outside `package main` pass unread.
    "--all-namespaces",
    ...sources.map((path) => `--${DATA_FILE.test(path) ? "data" : "policy"}=${quoted(path)}`),
  ];
  const finished = await withScratch(job.dataDir, copies, async (dir) => {
    const options = { cwd: dir, readable: [dir, planJsonPath, ...operators] };
    const current = await job.folder.run("conftest", args, options);
    if (!current.stderr.includes("rego_parse_error")) return current;
    const older = await job.folder.run("conftest", [...args, "--rego-version=v0"], options);
    return older.stdout ? older : current;
  });

  const namespaces = reportOf("conftest", finished, results);
  const [problems = [], advice = [], exceptions = []] = (["failures", "warnings", "exceptions"] as const).map(
    (kind) => namespaces.flatMap((namespace) => namespace[kind].map(({ msg }) => ({ message: msg }))),
  );
  const outcomes = problems.length + advice.length;
  if (outcomes === 0 && finished.code !== 0) throw failureOf("conftest", finished);
  if (outcomes + exceptions.length === 0 && namespaces.every(({ successes }) => successes === 0)) {
    throw new Refusal(
      `There is no deny, violation or warn rule in ${policies.join(", ")}, so nothing was checked.`,
    );
  }
  return { problems, advice };
}

function inRepository(policies: string[]): string[] {
  return policies.filter((path) => !isAbsolute(path)).map((path) => posix.join(path, "."));
}

/** Those that the default branch holds, each with its content. */
export async function policyFiles(defaultTree: Tree, policies: string[]): Promise<[string, string][]> {
  return (await Promise.all(inRepository(policies).map((path) => copiesOf(defaultTree, path)))).flat();
}

async function copiesOf(defaultTree: Tree, path: string): Promise<[string, string][]> {
  const files = await readRules(defaultTree, path, (file) => DATA_FILE.test(path) || file.endsWith(".rego"));
  if (files.size === 0) {
    throw new Refusal(
      `The default branch has no policies at ${path}. Merge them first, or correct policies in tfchat.yml.`,
    );
  }
  return [...files].map(([file, content]) => [posix.join(COPIES, file), content]);
}

/** conftest accepts an empty folder, such as a volume that was not mounted, if another path has policies. */
async function assertPresent(path: string): Promise<void> {
  const stats = await stat(path).catch(() => undefined);
  if (stats?.isFile()) return;
  if (stats && (await readdir(path, { recursive: true })).some((file) => file.endsWith(".rego"))) return;
  throw new Refusal(
    `The worker has no policies at ${path}. Put them there, or correct policies in tfchat.yml.`,
  );
}

/** conftest reads these flags as comma-separated values. */
function quoted(path: string): string {
  return `"${path.replaceAll('"', '""')}"`;
}
