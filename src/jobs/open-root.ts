import type { CheckJob } from "../checks/run-checks.ts";
import { refuseIfBlocked } from "../checks/steps/outcomes.ts";
import { runSteps, type StepOutcome, type StepSubject } from "../checks/steps/run-steps.ts";
import { inWorkspace } from "../config/placeholders.ts";
import { rulesFor, type RootRules } from "../config/rules.ts";
import type { RepoConfig } from "../config/schema.ts";
import { NO_STEPS, type Steps } from "../config/steps.ts";
import type { RootName } from "../runs/names.ts";
import { operationOf } from "../runs/operations.ts";
import type { RunRoot } from "../runs/root.ts";
import { onDefaultBranch, type Run, type Source, type StartedRun } from "../runs/run.ts";
import type { Lease } from "../store/leases.ts";
import { repoOf } from "../store/views.ts";
import { Refusal } from "../support/errors.ts";
import type { Redactor } from "../support/redact.ts";
import { MINUTE_MS } from "../support/time.ts";
import { rootIn, type Layout, type RootDefinition } from "../discovery/layout.ts";
import { sensitiveValues } from "../discovery/sensitive.ts";
import { PathInPlan } from "../terraform/files/clone-path.ts";
import type { RootFolder } from "../terraform/root-folder.ts";
import { engineEnv } from "../terraform/sandbox/environment.ts";
import type { Intent } from "../terraform/terragrunt/exclusion.ts";
import type { RootJob } from "../terraform/workbench.ts";
import type { WorkerServices } from "./services.ts";

type Needs = Pick<WorkerServices, "config" | "dataDir" | "botEnv" | "repositories" | "workbench" | "github">;

export interface RootCode {
  repo: RepoConfig;
  branch: string;
  base: string;
  head: string;
  /** When the run read the remote. */
  fetchedAt?: number;
  pull?: Source["pull"];
  root: RootName & Pick<RunRoot, "lastCommit" | "singledOut">;
}

export interface OpenRoot {
  folder: RootFolder;
  layout: Layout;
  definition: RootDefinition;
  rules: RootRules;
  init: Awaited<ReturnType<RootFolder["init"]>>;
  /** Of the steps that have run before init and before the plan. */
  stepOutcomes: StepOutcome[];
}

export type Opening = Pick<
  RootJob,
  | "phase"
  | "bundle"
  | "engineVersion"
  | "intent"
  | "scratch"
  | "upgradesSince"
  | "neverApplied"
  | "onDependencies"
  | "variables"
> & {
  redactor: Redactor;
  signal?: AbortSignal;
  /** With those of the roots that share its state. Default: the root's own. */
  steps?: Steps;
};

/** Lends `work` an initialised folder with the merged code. All but a running apply ends at the plan time-out. */
export function withRoot<T>(
  worker: Needs,
  code: RootCode,
  opening: Opening,
  work: (open: OpenRoot) => Promise<T>,
): Promise<T> {
  const attempt = () =>
    withFolder(worker, code, opening, async (open) => work({ ...open, init: await open.folder.init() }));
  return attempt().catch((error: unknown) => {
    if (!(error instanceof PathInPlan)) throw error;
    return attempt();
  });
}

/** As `withRoot`, before init. */
export async function withFolder<T>(
  worker: Needs,
  code: RootCode,
  opening: Opening,
  work: (open: Omit<OpenRoot, "init">) => Promise<T>,
): Promise<T> {
  const { repo, branch, fetchedAt, root } = code;
  // Only an orphan's own code is old. Its rules, policies and holds are today's.
  const [base, head] = [root.lastCommit ?? code.base, root.lastCommit ?? code.head];
  const layout = await worker.repositories.layoutFor(root.dir, repo, base, head);
  const definition = rootIn(layout, root);
  if (!definition) throw new Refusal(`${root.dir} is no longer a root in the merged code.`);
  const own = rulesFor(repo, root);
  // Linting has no credentials to give a step.
  const rules = { ...own, steps: opening.phase === "lint" ? NO_STEPS : (opening.steps ?? own.steps) };
  const { env, secrets } = engineEnv({ botEnv: worker.botEnv, rules, phase: opening.phase });
  const varFiles = rules.var_files.map((file) => inWorkspace(file, root.workspace));
  opening.redactor
    .add(secrets)
    .add(await sensitiveValues(layout, definition, { varFiles, env }))
    .spare(definition.declared);
  if (definition.error) throw new Refusal(definition.error);

  // Its own signal, cut loose when `work` ends: an apply that `work` started must not be stopped by the caller's.
  const stop = new AbortController();
  const forward = () => stop.abort(opening.signal?.reason);
  opening.signal?.throwIfAborted();
  opening.signal?.addEventListener("abort", forward);
  const minutes = rules.plan_timeout_minutes;
  const timer = setTimeout(
    () => stop.abort(new Refusal(`Timed out after ${minutes} minutes (plan_timeout_minutes).`)),
    minutes * MINUTE_MS,
  );
  const stepOutcomes: StepOutcome[] = [];
  let folder: RootFolder | undefined;
  try {
    folder = await worker.workbench.open({
      ...opening,
      // A warm folder keeps what after_plan wrote under .terraform.
      scratch: opening.scratch || (opening.bundle !== undefined && rules.steps.after_plan.length > 0),
      config: worker.config,
      repo: repo.id,
      branch,
      mirror: worker.repositories.mirror(repo),
      commit: layout.tree.commit,
      tree: layout.tree,
      base,
      head,
      fetchedAt,
      root: definition,
      workspace: root.workspace,
      rules,
      signal: stop.signal,
      gitEnv: await worker.repositories.moduleEnv(repo, definition),
      gitEnvMayWrite: worker.github?.hasReadOnlyTokens === false,
      async runSteps(phase, site) {
        // A plan that asks for another init starts over.
        if (phase === "before_init") stepOutcomes.length = 0;
        const subject = stepSubject(worker, code, opening.redactor);
        stepOutcomes.push(...(await runSteps(rules.steps[phase], phase, site, subject)));
        refuseIfBlocked(stepOutcomes);
      },
    });
    return await work({ folder, layout, definition, rules, stepOutcomes });
  } finally {
    clearTimeout(timer);
    opening.signal?.removeEventListener("abort", forward);
    await folder?.release();
  }
}

export function stepSubject(
  { repositories }: Pick<Needs, "repositories">,
  { repo, branch, base, head, pull, root }: RootCode,
  redactor: Redactor,
): StepSubject {
  return {
    repo: repo.name,
    workspace: root.workspace,
    branch,
    base,
    head,
    pull,
    mirror: repositories.mirror(repo),
    redactor,
  };
}

/** On the default branch, the head is whatever that branch has reached. */
export function codeOf(worker: Needs, run: StartedRun, root: RootCode["root"], base: string): RootCode {
  const { source } = run;
  return {
    repo: repoOf(worker.config, run.repo),
    branch: source.branch,
    base,
    head: onDefaultBranch(source) ? base : source.head,
    fetchedAt: source.fetchedAt,
    pull: source.pull,
    root,
  };
}

export function intentOf(run: Run, action: "plan" | "apply"): Intent {
  return { action: operationOf(run).destroys ? "destroy" : action, dirs: run.request.dirs };
}

/** A job that has its root's lease. */
export interface RootWork {
  lease: Lease;
  run: StartedRun;
  code: RootCode;
  redactor: Redactor;
}

export async function checkJob(worker: Needs, { repo, base }: RootCode, open: OpenRoot): Promise<CheckJob> {
  const mirror = worker.repositories.mirror(repo);
  const { folder, layout, definition, rules, init } = open;
  return {
    folder,
    mirror,
    layout,
    defaultTree: await mirror.tree(base, base),
    root: definition,
    rules,
    lockFile: init.lockFile,
    dataDir: worker.dataDir,
  };
}
