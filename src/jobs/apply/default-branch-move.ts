// Whether a move of the default branch could affect a root that is about to be applied.
import { isDeepStrictEqual } from "node:util";
import { rulesOnDefaultBranch } from "../../checks/run-checks.ts";
import { rootsAt, type RootRules } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { stepsBeforePlan, type Step } from "../../config/steps.ts";
import { inputsOf } from "../../discovery/inputs.ts";
import { rootIn, type Layout } from "../../discovery/layout.ts";
import { isDocumentation, isIncidental } from "../../discovery/names.ts";
import { selectAffected, type Affected } from "../../discovery/selection.ts";
import { filesThatMayBeRead } from "../../discovery/unknown-inputs.ts";
import type { RootName } from "../../runs/names.ts";
import type { Plan } from "../../runs/plan.ts";
import { Refusal } from "../../support/errors.ts";
import type { RootCode } from "../open-root.ts";
import { backendOf } from "../plan/address-facts.ts";
import { waitsFor } from "../plan/prerequisites.ts";
import type { WorkerServices } from "../services.ts";

type Needs = Pick<WorkerServices, "repositories">;
type Commits = Pick<RootCode, "base" | "head">;

interface Change extends Affected {
  before: Layout;
  after: Layout;
  files: string[];
}

/** Whether the root must be planned again, now that its code is `code`. Also true if that cannot be judged. */
export function outdatesPlan(
  worker: Needs,
  code: RootCode,
  plan: Pick<Plan, "base" | "head" | "emptyState">,
  rules: RootRules,
): Promise<boolean> {
  const { repo, root, base } = code;
  return judge(worker, code, plan.base, async (move) => {
    // An orphan's code is that of an old commit, whatever the default branch does.
    if (root.lastCommit === undefined) {
      // Findings compare the merged code with the default branch's, so a merge of the branch itself counts.
      const merged = code.head === base ? [] : [await changeBetween(worker, repo, plan, code)];
      if ([move, ...merged].some((change) => affects(change, repo, root, rules))) return true;
    }
    // A root that has gone may be this one under its former name.
    if (plan.emptyState !== undefined && move.orphanedRoots.length > 0) return true;
    if (mayBeReadBy(stepsThatMayReadMore(rules), move)) return true;
    const [then, now] = await Promise.all(
      [move.before, move.after].map(({ tree }) => rulesOnDefaultBranch(tree, rules)),
    );
    return !isDeepStrictEqual(then, now);
  });
}

/**
 * Whether what was checked under the lock at `checked` must be checked again: who shares the state, who has an
 * orphan's resources, and the verdict of the steps before the apply.
 */
export function outdatesChecks(
  worker: Needs,
  code: RootCode,
  checked: string,
  rules: RootRules,
): Promise<boolean> {
  return judge(worker, code, checked, (move) => {
    const { before, after, picked } = move;
    if (code.root.lastCommit !== undefined && picked.length > 0) return true;
    const hasOtherAddress = (name: RootName) => backendOf(before, name) !== backendOf(after, name);
    return touchedRoots(move, code.repo).some(hasOtherAddress) || mayBeReadBy(rules.steps.before_apply, move);
  });
}

async function judge(
  worker: Needs,
  { repo, base }: RootCode,
  from: string,
  matters: (move: Change) => boolean | Promise<boolean>,
): Promise<boolean> {
  if (from === base) return false;
  try {
    const move = await changeBetween(worker, repo, { base: from, head: from }, { base, head: base });
    // After a rewrite, the commit that would be recorded as applied is no longer the default branch's.
    return !(await worker.repositories.mirror(repo).isAncestor(from, base)) || (await matters(move));
  } catch (error) {
    // A conflict, or a commit that is gone. The new plan gives the reason.
    if (error instanceof Refusal) return true;
    throw error;
  }
}

async function changeBetween(
  { repositories }: Needs,
  repo: RepoConfig,
  from: Commits,
  to: Commits,
): Promise<Change> {
  const before = await repositories.layout(repo, from.base, from.head);
  const after = await repositories.layout(repo, to.base, to.head);
  const files = await repositories.mirror(repo).changedFiles(before.tree.commit, after.tree.commit);
  return { ...selectAffected(before, after, files), before, after, files };
}

/** Those that the change selects, deletes or makes roots, which a module can become with no change of its own. */
function touchedRoots({ before, after, picked }: Change, repo: RepoConfig): RootName[] {
  const deleted = before.roots.filter(({ dir }) => !after.variants.has(dir));
  const added = after.roots.filter(({ dir }) => !before.variants.has(dir));
  return [...picked, ...deleted, ...added].flatMap(({ dir }) => rootsAt(repo, dir));
}

function affects(change: Change, repo: RepoConfig, root: RootName, rules: RootRules): boolean {
  // Promotion asks for the very inputs that the earlier roots had when this one was planned.
  if (touchedRoots(change, repo).some((other) => other.dir === root.dir || waitsFor(root, rules, other)))
    return true;
  // Another root can become its upstream, or cease to be, without a change to any file of this one.
  const factsIn = (layout: Layout) => {
    const { dependsOn, reads, mayDependOn, error } = rootIn(layout, root) ?? {};
    return [dependsOn, reads, mayDependOn, error, inputsOf(layout, repo, root)];
  };
  return !isDeepStrictEqual(factsIn(change.before), factsIn(change.after));
}

/** `inputs` lists what a plan is made from, which says nothing of the default branch's scripts that judge it. */
function stepsThatMayReadMore({ steps, inputs }: RootRules): Step[] {
  const readsBase = (step: Step) => mentions(step, "TFCHAT_BASE_DIR");
  const earlier = stepsBeforePlan(steps).filter((step) => !inputs || readsBase(step));
  // Before the apply, the copy of the default branch is fresh, but the files around a step are the plan's.
  const later = steps.before_apply.filter((step) => !inputs && !readsBase(step));
  return [...earlier, ...steps.after_plan, ...later];
}

/** The guess for unknown inputs, with the ignored folders, and the documentation and CI settings that a step names. */
function mayBeReadBy(steps: Step[], { before, after, files }: Change): boolean {
  if (steps.length === 0) return false;
  const guessed = [before, after].map(({ folders, roots }) => filesThatMayBeRead(folders, roots, []).files);
  return files.some((path) =>
    isIncidental(path) || isDocumentation(path)
      ? steps.some((step) => mentions(step, path.split("/")[0]!))
      : guessed.some((paths) => paths.has(path)),
  );
}

function mentions({ run }: Step, text: string): boolean {
  return run.some((word) => word.includes(text));
}
