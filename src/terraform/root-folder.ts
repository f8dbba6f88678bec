import { createReadStream } from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import type { RepoConfig } from "../config/schema.ts";
import { stepsBeforePlan } from "../config/steps.ts";
import { listed } from "../review/findings.ts";
import type { PlannedEdit } from "../review/state-edit.ts";
import { Refusal } from "../support/errors.ts";
import type { Applies } from "./apply/applies.ts";
import { backendIn, givenSettings } from "./state/backend.ts";
import { unpackPlanJson, type Bundle } from "./bundle.ts";
import { EngineFailure } from "./engine-failure.ts";
import type { Engine } from "./engines/engines.ts";
import { restore, type InitRecord } from "./init/init-record.ts";
import { Initialiser } from "./init/initialise.ts";
import { makeClone } from "./files/clone.ts";
import { leavesBase, removeAt } from "./files/job-files.ts";
import { streamHolds, unpackFiles } from "./files/packed-files.ts";
import type { CodePlace } from "./files/root-files.ts";
import type { LockFileStatus } from "./providers/lock-file.ts";
import { usedMocks } from "./terragrunt/mock-outputs.ts";
import { refuseExcluded } from "./terragrunt/exclusion.ts";
import { hasChanges, ownPlanFile } from "./terragrunt/plan.ts";
import { RootState } from "./state/root-state.ts";
import { stateText } from "./state/state-edit.ts";
import { generateStack, provesPinned } from "./terragrunt/stack.ts";
import { prepareApply } from "./apply/prepare-apply.ts";
import { pushOf } from "./apply/state-push.ts";
import { readPlanOutput } from "./plan-output.ts";
import { readPlanText, type PlanText } from "./plan-text.ts";
import type { RunningApply } from "./apply/running-apply.ts";
import type { Finished } from "./sandbox/sandbox.ts";
import { SavedPlan } from "./saved-plan.ts";
import { usedOverrides } from "./schemas/show-plan.ts";
import { backendSecrets, localLocation, remoteLocation, type StateLocation } from "./state/state-location.ts";
import type { StepSite } from "./step-site.ts";
import type { Unit } from "./unit.ts";
import { openUpstream, type Upstream } from "./upstream.ts";
import type { RootJob } from "./workbench.ts";

export { EngineFailure } from "./engine-failure.ts";
export type { StateLocation } from "./state/state-location.ts";

const PLAN = "tfplan";
const STATE_ACCESS = { lint: "none", plan: "readable", apply: "writable" } as const;
/** Terraform 1.15 reports a var file that it cannot read, plans without it, and exits as if all were well. */
const ANY_ERROR = /(^|\n)\nError: .+\n\n/;
/** Terragrunt's output also has the errors of tries that it repeated. */
const UNREAD_VAR_FILE = /Error: Failed to read variables file/;
const WANTS_INIT =
  /Error: (Inconsistent dependency lock file|Required plugins are not installed|Module not installed|Module source has changed|Module version requirements have changed|Backend initialization required|Missing required provider|Failed to load plugin schemas)/;

interface Parts {
  job: RootJob;
  unit: Unit;
  repo: RepoConfig | undefined;
  bundle: Bundle | undefined;
  applies: Applies;
  release: (initialised: string[]) => Promise<void>;
}

interface Initialised {
  record: InitRecord;
  ranInit: boolean;
}

/** One root, checked out for one job. */
export class RootFolder {
  readonly engine: Engine;
  readonly treeDir: string;
  readonly rootDir: string;
  readonly state: RootState;
  /** The calls of modules whose `ref` init has found to be no branch. */
  pinnedModules: string[] = [];
  readonly #parts: Parts;
  readonly #unit: Unit;
  readonly #upstream: Upstream = { units: [], links: new Set(), stacks: new Set() };
  #ready: Promise<Initialised> | undefined;
  #prepared: Promise<void> | undefined;
  #ownPlanFile: string | undefined;
  #saved: SavedPlan | undefined;
  #released: Promise<void> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#unit = parts.unit;
    this.engine = parts.unit.context.engine;
    this.treeDir = parts.unit.context.folder.tree;
    this.rootDir = parts.unit.rootDir;
    this.state = new RootState(() => this.#initialised().then(() => parts.unit), parts.job.redactor);
  }

  /** Runs no process when the folder is warm. In phase lint there is no backend, and so no state. */
  async init(): Promise<{ state: StateLocation | undefined; lockFile: LockFileStatus }> {
    const { record } = await this.#initialised();
    return { state: this.#stateOf(record), lockFile: record.lockFile };
  }

  /** Where the operator's steps run. */
  get stepSite(): StepSite {
    const { root, terraformWorkspace, context } = this.#unit;
    const { folder, sandbox, signal, engine } = context;
    return { dir: root.dir, engine: engine.path, terraformWorkspace, folder, sandbox, signal };
  }

  /** Runs the before_plan steps, once. `plan` does so too: this is for what reads the folder beside it. */
  async prepare(): Promise<void> {
    const { record } = await this.#initialised();
    if (this.#unit.rules.steps.before_plan.length > 0) await (this.#prepared ??= this.#runBeforePlan(record));
  }

  /** Lays out the files and the JSON of the saved plan for steps, without an init. */
  async unpackPlan(): Promise<StepSite> {
    const { bundle } = this.#parts;
    if (!bundle) throw new Error("Only a job with a bundle has a plan to unpack.");
    await unpackFiles(this.treeDir, ".", bundle.tree);
    return { ...this.stepSite, planJson: await unpackPlanJson(this.#unit.context.folder, bundle) };
  }

  async plan(o: {
    targets: string[];
    replace: string[];
    destroy: boolean;
    refreshOnly?: boolean;
    /** A new file in the working folder, for the code of imports that have none. */
    generateConfigOut?: string;
    skipsRefresh?: boolean;
  }): Promise<PlanText & { changed: boolean; usesMockOutputs: boolean }> {
    const unit = this.#unit;
    const { sandbox, folder, clonePath, schemas } = unit.context;
    const ready = await this.#initialised();
    // Beside the plan, so that even the first `show` need not start a provider.
    for (const provider of ready.record.providers) void schemas.record(provider);
    await this.prepare();
    const own = (this.#ownPlanFile = await ownPlanFile(unit));
    if (own) await removeAt(folder.tree, own);
    const args = [
      ["plan", "-input=false", "-no-color", ...unit.args.plan],
      ["-lock=false", `-detailed-exitcode=${!unit.isTerragrunt}`],
      `-out=${own ? join(clonePath.path, own) : join(folder.out, PLAN)}`,
      o.targets.map((address) => `-target=${address}`),
      o.replace.map((address) => `-replace=${address}`),
      o.destroy ? ["-destroy"] : [],
      o.refreshOnly ? ["-refresh-only"] : [],
      o.generateConfigOut ? [`-generate-config-out=${o.generateConfigOut}`] : [],
      o.skipsRefresh ? ["-refresh=false"] : [],
    ].flat();
    const run = async () => {
      const limit = { megabytes: unit.context.limits.output_megabytes, key: "output_megabytes" } as const;
      const finished = await sandbox.runToFile(unit.command(args), limit);
      const { outline, expand } = await readPlanOutput(finished.stdoutPath);
      return { ...finished, stdout: outline, expand };
    };
    let result = await run();
    if (!ready.ranInit && WANTS_INIT.test(result.stderr)) {
      // Init may have credentials, so it must not meet what the branch's code has left.
      await makeClone({ ...this.#parts.job, neverApplied: false }, folder, unit.context.clone.saved);
      const again = await (this.#ready = this.#initialise({ afresh: true }));
      if (this.#stateOf(again.record)?.key !== this.#stateOf(ready.record)?.key) {
        throw new Refusal("The root's backend changed while it was being planned. Plan again.");
      }
      this.#prepared = undefined;
      await this.prepare();
      result = await run();
    }
    const exitedWell = result.code === 0 || (result.code === 2 && !unit.isTerragrunt);
    if (!exitedWell || (unit.isTerragrunt ? UNREAD_VAR_FILE : ANY_ERROR).test(result.stderr)) {
      // Another path than the state's may be the cause, as when it replaces what prevent_destroy guards.
      if (await streamHolds(createReadStream(result.stdoutPath), clonePath.marker)) clonePath.keep();
      throw new EngineFailure(result);
    }
    this.#saved = await SavedPlan.fromFile(
      await this.#planOrigin(),
      own ? [folder.tree, own] : [folder.out, PLAN],
      { usedOverrides: usedOverrides(result) },
    );
    const isSaved = this.#saved !== undefined;
    const saysChanged = unit.isTerragrunt ? hasChanges(unit, result, isSaved) : result.code === 2;
    // Of a refresh only the JSON tells: Terraform may exit with 2 for nothing, and OpenTofu with 0 for a move.
    const changed = saysChanged || o.refreshOnly === true;
    if (!isSaved) throw new EngineFailure(result);
    if (changed) await this.state.learnDataSecrets(this.saved);
    const usesMockOutputs = unit.isTerragrunt && (await usedMocks(unit, this.#upstream.units, result.stderr));
    const text = readPlanText(result.stdout, changed, result.expand);
    const { leftOut } = unit.context.clone;
    if (leftOut.length > 0)
      text.warnings.unshift(`Planned without ${listed(leftOut)}, which could not be fetched.`);
    return { ...text, changed, usesMockOutputs };
  }

  /** Terragrunt's own `prevent_destroy`, which guards the whole unit. */
  async preventsDestroy(): Promise<boolean> {
    const unit = this.#unit;
    if (!unit.isTerragrunt || !(await unit.configures(/\bprevent_destroy\b/))) return false;
    await this.#initialised();
    return (await unit.rendered()).prevent_destroy === true;
  }

  /** Makes a state edit the folder's saved plan. */
  async saveEdit(edit: PlannedEdit): Promise<void> {
    this.#saved = await SavedPlan.fromEdit(await this.#planOrigin(), edit);
    // It would be bundled, and is not what is applied.
    if (this.#ownPlanFile) await removeAt(this.treeDir, this.#ownPlanFile);
  }

  /** The last plan or state edit. */
  get saved(): SavedPlan {
    if (!this.#saved) throw new Error("The job has made no plan.");
    return this.#saved;
  }

  /** Valid from init until release. */
  get codePlace(): CodePlace {
    return { tree: this.treeDir, workingDir: this.#unit.workingDir, engine: this.engine.name };
  }

  /** Runs a check in the job's sandbox. "engine" is the root's engine in its working folder. */
  async run(
    program: string,
    args: string[],
    o: { cwd?: string; env?: Record<string, string>; readable?: string[]; writable?: string[] } = {},
  ): Promise<Finished> {
    const base =
      program === "engine"
        ? this.#unit.engine(await this.#withVariables(args), o.env)
        : { file: program, args, cwd: this.rootDir, env: o.env };
    return this.#unit.context.sandbox.run({ ...o, ...base, cwd: o.cwd ?? base.cwd });
  }

  /**
   * Puts the apply on record. From here on the RunningApply owns the folder, and only it starts or stops the engine.
   * `keepState` says that the bundle holds a state edit, and is given the state before it.
   */
  async readyApply(applyId: string, keepState?: (state: string) => Promise<void>): Promise<RunningApply> {
    const { job, bundle, applies } = this.#parts;
    if (job.phase !== "apply" || !bundle)
      throw new Error("Only a job of phase apply, with a bundle, can apply.");
    const { sandbox } = this.#unit.context;
    const { record: init } = await this.#initialised();
    const state = keepState && (await this.state.pull());
    const push = state && pushOf(bundle.plan, state);
    await keepState?.(stateText(state?.document));
    const { command, sizes, record } = await prepareApply(this.#unit, { bundle, init, push });
    // The bundle brings that copy of the plan along, and its secrets must not stay behind.
    if (await ownPlanFile(this.#unit)) this.#unit.context.folder.usage = undefined;
    const note = { ...record, id: applyId, initialised: this.#workingDirs() };
    job.signal.throwIfAborted();
    if (this.#released) throw new Error("The job has ended.");
    const running = await applies.start(note, { sizes, localState: init.localState }, (dir) =>
      sandbox.start(dir, command),
    );
    this.#released = Promise.resolve();
    return running;
  }

  /** Ends what still runs, and deletes the plan and its JSON. */
  async release(): Promise<void> {
    this.#released ??= (async () => {
      await this.#unit.context.sandbox.close();
      await this.#ready?.catch(() => undefined);
      // It holds secrets, and a checkout leaves Terragrunt's cache alone.
      if (this.#ownPlanFile) await removeAt(this.treeDir, this.#ownPlanFile).catch(() => undefined);
      await this.#parts.release(this.#workingDirs());
    })();
    return this.#released;
  }

  /** The state, and with it the rules and the lock, was settled by init. A step cannot choose another. */
  async #runBeforePlan(record: InitRecord): Promise<void> {
    const before = this.#stateOf(record)?.key;
    await this.#parts.job.runSteps?.("before_plan", this.stepSite);
    await restore(this.#unit, record);
    if (this.#stateOf(record)?.key !== before)
      throw new Refusal("A before_plan step changed where the root keeps its state. Move it to before_init.");
  }

  #initialised(): Promise<Initialised> {
    return (this.#ready ??= this.#initialise({ afresh: false }));
  }

  async #initialise({ afresh }: { afresh: boolean }): Promise<Initialised> {
    const { job, repo, bundle } = this.#parts;
    const unit = this.#unit;
    await this.#generateStacks();
    if (!bundle) await job.runSteps?.("before_init", this.stepSite);
    // Init may read what steps made for the plan, such as a backend's settings.
    else if (stepsBeforePlan(unit.rules.steps).length > 0) await unpackFiles(this.treeDir, ".", bundle.tree);
    job.redactor.add(backendSecrets({ ...job.root.backend?.config, ...(await givenSettings(unit)) }));
    const initialiser = await Initialiser.of(unit, { state: STATE_ACCESS[job.phase], bundle });
    // Terragrunt reads outputs even for init. Any other root's init comes before upstream units can run hooks.
    if (unit.isTerragrunt) await openUpstream(unit, repo, this.#upstream, job.onDependencies);
    if (job.intent) await refuseExcluded(unit, repo, job.intent);
    const record = await (afresh ? initialiser.runAfresh() : initialiser.run());
    job.redactor.add(backendSecrets(backendIn(record.backendState)?.config ?? {}));
    if (!unit.isTerragrunt && job.phase !== "lint") await openUpstream(unit, repo, this.#upstream);
    if (unit.isTerragrunt && (await unit.planLacksVariables())) await unit.learnVariables();
    this.pinnedModules = record.movingModules.flatMap(({ git, addresses }) =>
      git?.isPinned ? addresses : [],
    );
    const remote = bundle
      ? undefined
      : job.root.modules.find(({ address }) => address === "terraform.source");
    if (remote && !remote.pinned && (await provesPinned(unit, remote.source)))
      this.pinnedModules.push(remote.address);
    return { record, ranInit: initialiser.ranInit };
  }

  /** An apply gets the units that its plan had, wherever their remote sources have moved since. */
  async #generateStacks(): Promise<void> {
    const { bundle, job } = this.#parts;
    const { stacks } = this.#upstream;
    stacks.clear();
    if (bundle && job.root.stackDir !== undefined) {
      await unpackFiles(this.treeDir, ".", bundle.tree);
      stacks.add(job.root.stackDir);
    }
    await generateStack(this.#unit, stacks);
  }

  async #planOrigin() {
    return { unit: this.#unit, init: (await this.#initialised()).record, leaveOut: this.#upstream.links };
  }

  #stateOf({ localState, backendState }: InitRecord): StateLocation | undefined {
    const { context, terraformWorkspace, rules, seenDir } = this.#unit;
    if (localState) return localLocation(context.repo, localState);
    const backend = this.#parts.job.phase === "lint" ? undefined : backendIn(backendState);
    const fileName = (path: string) => {
      const inClone = relative(context.clonePath.path, resolve(seenDir, path));
      return leavesBase(inClone) && isAbsolute(path) ? join(path) : `${context.repo}:${inClone}`;
    };
    const planEnv = { ...rules.env, ...rules.plan_env };
    return (
      backend && remoteLocation(backend, terraformWorkspace, { env: context.sandbox.env, planEnv, fileName })
    );
  }

  async #withVariables(args: string[]): Promise<string[]> {
    const firstFlag = args.findIndex((arg) => arg.startsWith("-"));
    const subcommand = firstFlag < 0 ? args : args.slice(0, firstFlag);
    await this.#unit.learnVariables();
    return [
      ...subcommand,
      ...(await this.#unit.variablesFor(subcommand.join(" "))),
      ...args.slice(subcommand.length),
    ];
  }

  #workingDirs(): string[] {
    return [this.#unit, ...this.#upstream.units].map(({ workingDir }) => workingDir);
  }
}
