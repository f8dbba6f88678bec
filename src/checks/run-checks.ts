import { conflictMarkers } from "../git/conflict-markers.ts";
import type { Tree } from "../git/tree.ts";
import { messageOf } from "../support/errors.ts";
import { checkFormat } from "./format.ts";
import type { CheckJob } from "./job.ts";
import { checkLockFile } from "./lock-file.ts";
import { checkPinning } from "./pinning.ts";
import { checkPolicies, policyFiles } from "./policies.ts";
import type { CheckResult, Problem, Report } from "./result.ts";
import { checkTflint, tflintConfig } from "./tflint.ts";
import { checkValidity, problemsIn } from "./validate.ts";

export type { CheckJob };

/** Undefined: there is nothing for this check to look at. */
type Check<Job> = (job: Job) => Promise<Report | undefined> | Report | undefined;

type Code = Pick<CheckJob, "mirror" | "layout" | "root" | "rules">;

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

/** All that can be said of a root that does not parse or initialise. `failure` is the text of that error. */
export async function unloadedChecks(code: Code, failure: string): Promise<CheckResult[]> {
  const located = problemsIn(failure, code.root);
  const problems = bounded(located.length > 0 ? located : [{ message: failure }]);
  return [
    { name: "validate", status: located.length > 0 ? "failed" : "error", blocks: true, problems },
    ...(await run(code, "conflict_markers", checkConflictMarkers)),
  ];
}

export function policyChecks(job: CheckJob, planJsonPath: string): Promise<CheckResult[]> {
  return run(job, "policies", () => checkPolicies(job, planJsonPath));
}

/** All that a root's checks read from the default branch. */
export function rulesOnDefaultBranch(tree: Tree, { checks, policies }: CheckJob["rules"]): Promise<unknown> {
  return Promise.all([
    checks.tflint !== "off" && tflintConfig(tree),
    checks.policies !== "off" && policyFiles(tree, policies),
  ]);
}

async function run<Job extends Code>(
  job: Job,
  name: CheckResult["name"],
  check: Check<Job>,
): Promise<CheckResult[]> {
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

async function checkConflictMarkers({ layout, root }: Code): Promise<Report> {
  const places = [];
  for (const [part, paths] of layout.tree.byPart(root.files)) {
    const found = await conflictMarkers(
      part.mirror,
      part.files.commit,
      paths.map((path) => part.inner(path)),
    );
    places.push(...found.map(({ file, line }) => ({ file: part.outer(file), line })));
  }
  const message = "A merge conflict marker was left here. Resolve the conflict and push again.";
  return { problems: places.map((place) => ({ message, ...place })) };
}

function bounded(problems: Problem[]): Problem[] {
  const distinct = [...new Map(problems.map((problem) => [JSON.stringify(problem), problem])).values()];
  const shown = distinct.slice(0, MOST_PROBLEMS);
  const more = distinct.length - shown.length;
  return more > 0 ? [...shown, { message: `${more} more not shown.` }] : shown;
}
