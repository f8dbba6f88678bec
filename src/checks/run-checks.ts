import { conflictMarkers } from "../git/conflict-markers.ts";
import { messageOf } from "../support/errors.ts";
import { checkFormat } from "./format.ts";
import type { CheckJob } from "./job.ts";
import { checkLockFile } from "./lock-file.ts";
import { checkPinning } from "./pinning.ts";
import { checkPolicies } from "./policies.ts";
import type { CheckResult, Problem, Report } from "./result.ts";
import { checkTflint } from "./tflint.ts";
import { checkValidity } from "./validate.ts";

export type { CheckJob };

/** Undefined: there is nothing for this check to look at. */
type Check = (job: CheckJob) => Promise<Report | undefined> | Report | undefined;

const MOST_PROBLEMS = 100;

/** Every check that needs no plan. A plan validates by itself, so only linting asks for `validate`. */
export async function codeChecks(job: CheckJob, o: { validate: boolean }): Promise<CheckResult[]> {
  const results = await Promise.all([
    run(job, "fmt", checkFormat),
    o.validate ? run(job, "validate", checkValidity) : [],
    run(job, "tflint", checkTflint),
    run(job, "lock_file", checkLockFile),
    run(job, "pinning", checkPinning),
    run(job, "conflict_markers", checkConflictMarkers),
  ]);
  return results.flat();
}

export function policyChecks(job: CheckJob, planJsonPath: string): Promise<CheckResult[]> {
  return run(job, "policies", () => checkPolicies(job, planJsonPath));
}

async function run(job: CheckJob, name: CheckResult["name"], check: Check): Promise<CheckResult[]> {
  const level = job.rules.checks[name];
  if (level === "off") return [];
  try {
    const report = await check(job);
    if (!report) return [];
    const problems = bounded([...report.problems, ...(report.advice ?? [])]);
    const blocks = level === "block" && report.problems.length > 0;
    return [{ name, status: problems.length > 0 ? "failed" : "passed", blocks, problems }];
  } catch (error) {
    // At level warn too: the approver was promised its warnings.
    return [{ name, status: "error", blocks: true, problems: bounded([{ message: messageOf(error) }]) }];
  }
}

async function checkConflictMarkers({ mirror, layout, root }: CheckJob): Promise<Report> {
  const places = await conflictMarkers(mirror, layout.tree.commit, root.files);
  const message = "A merge conflict marker was left here. Resolve the conflict and push again.";
  return { problems: places.map((place) => ({ message, ...place })) };
}

function bounded(problems: Problem[]): Problem[] {
  const distinct = [...new Map(problems.map((problem) => [JSON.stringify(problem), problem])).values()];
  const shown = distinct.slice(0, MOST_PROBLEMS);
  const more = distinct.length - shown.length;
  return more > 0 ? [...shown, { message: `${more} more not shown.` }] : shown;
}
