import { lintFixes } from "../../checks/fixes.ts";
import type { CheckResult } from "../../checks/result.ts";
import { codeChecks, unloadedChecks } from "../../checks/run-checks.ts";
import { rulesFor } from "../../config/rules.ts";
import { rootIn } from "../../discovery/layout.ts";
import { code, counted, listOf, say, sha, type Phrase } from "../../runs/phrase.ts";
import { describeProblems } from "../../runs/plan.ts";
import { withNote, type RunRoot } from "../../runs/root.ts";
import { onDefaultBranch, type Run, type StartedRun } from "../../runs/run.ts";
import { shortChecks } from "../../runs/summary.ts";
import { moveTo } from "../../runs/transitions.ts";
import { whileLeased } from "../../store/leases.ts";
import { loadFiles, saveFiles, saveText } from "../../store/plans.ts";
import { repoOf } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import { EngineFailure } from "../../terraform/engine-failure.ts";
import { checkJob, withRoot, type RootCode, type RootWork } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { pushEdits } from "./edits.ts";

type Needs = Pick<
  WorkerServices,
  "config" | "store" | "dataDir" | "botEnv" | "repositories" | "workbench" | "github" | "redactor"
>;

const LONGEST_REMARK = 500;

interface Linted {
  checks: CheckResult[];
  files?: Record<string, string>;
  /** What was left undone. */
  remark?: string;
}

export async function lintRoot(
  worker: Needs,
  { lease, run, code: rootCode, redactor }: RootWork,
): Promise<void> {
  const rules = rulesFor(rootCode.repo, rootCode.root);
  const fix = run.request.fix === true && rules.push_fixes && !whyUnpushable(run);
  const opening = { phase: "lint", scratch: fix, redactor, signal: lease.abandon.signal } as const;
  const { files, ...found } = await withRoot(worker, rootCode, opening, async (open): Promise<Linted> => {
    const job = await checkJob(worker, rootCode, open);
    const checks = await codeChecks(job, { validate: true });
    if (!fix) return { checks };
    try {
      return { checks, files: await lintFixes(job, await job.mirror.tree(rootCode.head)) };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return { checks, remark: `Not fixed: ${error.message}` };
    }
  }).catch((error: unknown) => lintUnloaded(worker, rootCode, error));

  const { checks, remark } = redactor.scrubAll(found);
  const problems = [describeProblems(checks), remark].filter(Boolean).join("\n");
  const attachment = problems === "" ? undefined : await saveText(worker.store, problems);
  const fixes = files && (await saveFiles(worker.store, files));
  const why = remark ? [remark.slice(0, LONGEST_REMARK)] : undefined;
  await whileLeased(worker.store, lease, "planning", (root) => {
    const checked = moveTo({ ...root, lint: { checks: shortChecks(checks), fixes } }, "checked", why);
    return attachment ? withNote(checked, { text: say`What the checks found:`, attachment }) : checked;
  });
}

/** Code that does not parse or initialise is what linting is for, so that is a result. Other errors are thrown on. */
async function lintUnloaded(
  { repositories }: Needs,
  { repo, base, head, root: name }: RootCode,
  error: unknown,
): Promise<Linted> {
  if (!(error instanceof Refusal)) throw error;
  const layout = await repositories.layout(repo, base, head);
  const root = rootIn(layout, name);
  if (!root || !(error instanceof EngineFailure || error.message === root.error)) throw error;
  const unloaded = { mirror: repositories.mirror(repo), layout, root, rules: rulesFor(repo, name) };
  return {
    checks: await unloadedChecks(unloaded, error.message),
    remark: "The other checks run once this root loads.",
  };
}

function whyUnpushable({ source }: Run): string | undefined {
  if (onDefaultBranch(source)) return "tfchat never pushes to the default branch. Name a branch.";
  return source?.pull?.fork ? "the branch is in a fork." : undefined;
}

/** Pushes the fixes of all roots as one commit. */
export async function concludeLint(
  worker: Needs,
  run: StartedRun,
  roots: RunRoot[],
): Promise<Phrase | undefined> {
  if (!run.request.fix) return undefined;
  const { branch, head } = run.source;
  const repo = repoOf(worker.config, run.repo);
  const unpushable = whyUnpushable(run);
  if (unpushable) return say`Nothing was pushed: ${unpushable}`;
  if (roots.some(({ status }) => status === "cancelled"))
    return say`Nothing was pushed: the run was cancelled.`;

  const unfixed = roots.filter((root) => !root.lint?.fixes);
  const barred = unfixed.filter((root) => !rulesFor(repo, root).push_fixes);
  const names = (some: RunRoot[]) => listOf([...new Set(some.map(({ dir }) => dir))].map((dir) => code(dir)));
  const failed = unfixed.filter((root) => !barred.includes(root));
  const leftOut = [
    barred.length > 0 ? say` To fix ${names(barred)}, set ${code("push_fixes: true")} in tfchat.yml.` : [],
    failed.length > 0 ? say` ${names(failed)} could not be fixed.` : [],
  ].flat();
  const stored = roots.flatMap((root) => root.lint?.fixes ?? []);
  if (stored.length === 0) return say`Nothing was pushed.${leftOut}`;

  const byRoot = await Promise.all(stored.map((id) => loadFiles(worker.store, id)));
  if (byRoot.includes(undefined))
    return say`Nothing was pushed: the stored fixes have expired or cannot be decrypted. Lint again.`;
  const files = Object.fromEntries(byRoot.flatMap((ofRoot) => Object.entries(ofRoot ?? {})));
  const count = Object.keys(files).length;
  if (count === 0) return say`There was nothing to push.${leftOut}`;
  try {
    const pushed = await pushEdits(worker, {
      repo,
      run,
      by: run.requester,
      reason: "lint --fix",
      branch,
      parent: head,
      files,
      message: "Format Terraform code and refresh lock files",
    });
    return say`Pushed fixes to ${counted(count, "file")} on ${code(branch)} as ${sha(pushed)}. This card shows the code before that commit.${leftOut}`;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return say`The push failed. ${worker.redactor.scrub(error.message)}`;
  }
}
