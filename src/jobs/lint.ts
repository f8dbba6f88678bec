import { lintFixes } from "../checks/fixes.ts";
import { codeChecks } from "../checks/run-checks.ts";
import { pushFiles } from "../git/push.ts";
import { code, counted, say, sha, type Phrase } from "../runs/phrase.ts";
import { describeProblems } from "../runs/plan.ts";
import { withNote, type RunRoot } from "../runs/root.ts";
import { onDefaultBranch, sourceOf, type Run } from "../runs/run.ts";
import { shortChecks } from "../runs/summary.ts";
import { moveTo } from "../runs/transitions.ts";
import { loadText, saveText } from "../store/plans.ts";
import { repoOf } from "../store/views.ts";
import { Refusal } from "../support/errors.ts";
import type { Redactor } from "../support/redact.ts";
import type { Lease } from "./leases.ts";
import { checkJob } from "./make-plan.ts";
import { withRoot, type RootCode } from "./open-root.ts";
import type { WorkerServices } from "./services.ts";
import { whileHeld } from "./while-held.ts";

export async function lintRoot(
  worker: WorkerServices,
  lease: Lease,
  run: Run,
  rootCode: RootCode,
  redactor: Redactor,
): Promise<void> {
  const fix = run.request.fix === true && !onDefaultBranch(run.source);
  const { found, files } = await withRoot(
    worker,
    rootCode,
    { phase: "lint", scratch: fix, redactor, signal: lease.abandon.signal },
    async (open) => {
      const job = await checkJob(worker, rootCode, open);
      return {
        found: await codeChecks(job, { validate: true }),
        files:
          fix && open.rules.push_fixes
            ? await lintFixes(job, await job.mirror.tree(rootCode.head))
            : undefined,
      };
    },
  );
  const checks = redactor.scrubAll(found);
  const problems = describeProblems(checks);
  const attachment = problems === "" ? undefined : await saveText(worker.store, problems);
  const fixes = files && (await saveText(worker.store, JSON.stringify(files)));
  await whileHeld(worker, lease, "planning", (root) => {
    const checked = { ...moveTo(root, "checked"), lint: { checks: shortChecks(checks), fixes } };
    return attachment ? withNote(checked, { text: say`What the checks found:`, attachment }) : checked;
  });
}

/** Pushes the fixes of all roots as one commit. */
export async function concludeLint(
  worker: WorkerServices,
  run: Run,
  roots: RunRoot[],
): Promise<Phrase | undefined> {
  if (!run.request.fix) return undefined;
  const { branch, head, pull } = sourceOf(run);
  if (onDefaultBranch(run.source))
    return say`Nothing was pushed: tfchat never pushes to the default branch. Name a branch.`;
  if (pull?.fork) return say`Nothing was pushed: the branch is in a fork.`;
  const stored = roots.flatMap((root) => root.lint?.fixes ?? []);
  if (stored.length === 0)
    return say`Nothing was pushed: --fix needs ${code("push_fixes: true")} in tfchat.yml, and a root that could be checked.`;

  const texts = await Promise.all(stored.map((id) => loadText(worker.store, id)));
  const files = Object.fromEntries(
    texts.flatMap((text) => Object.entries(JSON.parse(text ?? "{}") as Record<string, string>)),
  );
  const count = Object.keys(files).length;
  if (count === 0) return say`There was nothing to push.`;
  const mirror = worker.repositories.mirror(repoOf(worker.config, run.repo));
  try {
    const pushed = await pushFiles(mirror, {
      branch,
      parent: head,
      files,
      message: "Format Terraform code and refresh lock files",
    });
    return say`Pushed fixes to ${counted(count, "file")} on ${code(branch)} as ${sha(pushed)}.`;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return say`Nothing was pushed: ${worker.redactor.scrub(error.message)}`;
  }
}
