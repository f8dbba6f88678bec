import { mkdir } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import type { RootRules } from "../config/rules.ts";
import type { Config, Limits } from "../config/schema.ts";
import { Refusal } from "../support/errors.ts";
import { freeBytes } from "../support/free-space.ts";
import type { Log } from "../support/log.ts";
import type { Redactor } from "../support/redact.ts";
import { refuseWhatCannotRun } from "./admission.ts";
import { Applies } from "./apply/applies.ts";
import type { RunningApply } from "./apply/running-apply.ts";
import { openBundle, type Bundle } from "./bundle.ts";
import type { Engines } from "./engines/engines.ts";
import { cloneName, ClonePaths } from "./files/clone-path.ts";
import { makeClone, type Clone, type CloneRequest } from "./files/clone.ts";
import { removeAt } from "./files/job-files.ts";
import { WorkFolders, type WorkFolder } from "./files/work-folders.ts";
import { gitSecrets, initGitEnv } from "./init/init-git-env.ts";
import { BACKEND_STATE, Snapshots } from "./init/init-record.ts";
import { ProviderStore } from "./providers/provider-store.ts";
import { RootFolder } from "./root-folder.ts";
import { engineEnv, expandReferences, reservedVariables, type EnvRules } from "./sandbox/environment.ts";
import type { Isolation } from "./sandbox/isolation.ts";
import { realPathOf } from "./sandbox/mount-table.ts";
import { Sandbox, type Mounts } from "./sandbox/sandbox.ts";
import { SchemaStore } from "./schemas/schema-store.ts";
import { MEGABYTE } from "./size-limits.ts";
import { declaredLocalState, initMayRunCode } from "./state/backend.ts";
import { LocalStateAccess } from "./state/local-state-access.ts";
import { LocalStates } from "./state/local-state.ts";
import type { StepSite } from "./step-site.ts";
import type { Intent } from "./terragrunt/exclusion.ts";
import { Unit, type JobContext } from "./unit.ts";

export interface RootJob extends CloneRequest {
  config: Config;
  /** The repository's ID. */
  repo: string;
  workspace: string;
  rules: RootRules;
  phase: "plan" | "apply" | "lint";
  /** Is told every secret that the job comes across. */
  redactor: Redactor;
  /** Cancels all but a started apply: one SIGINT, and once the process has ended its reason is thrown. */
  signal: AbortSignal;
  /** For init only. */
  gitEnv?: Record<string, string>;
  /** Its token could not be narrowed to reading, so no code of the branch may see it. */
  gitEnvMayWrite?: boolean;
  /** Set when the root is to be planned or applied, which a Terragrunt unit may rule out. */
  intent?: Intent;
  /** Is told the units that this one depends on, where only Terragrunt can tell. */
  onDependencies?: (dirs: string[]) => Promise<void>;
  /** Runs the operator's steps of a phase, and throws if they block. A saved plan has their files already. */
  runSteps?: (phase: "before_init" | "before_plan", site: StepSite) => Promise<void>;
  /** For phase apply. */
  bundle?: Buffer;
  /** What before_apply steps have set. */
  variables?: Record<string, string>;
  /** Exact; the one that planned. */
  engineVersion?: string;
  /** Files will be edited: what the job leaves is never used again. */
  scratch?: boolean;
  /** Init ignores lock files, and takes the providers that were the newest at this time or later. */
  upgradesSince?: number;
}

interface Options {
  dataDir: string;
  /** The newest, for what is done outside a job. */
  limits: () => Limits;
  botEnv: Record<string, string>;
  isolation: Isolation;
  engines: Engines;
  sharedWorkers: boolean;
  log: Log;
}

const DAY_MS = 24 * 60 * 60 * 1000;
const SCHEMA_TIMEOUT_MS = 120_000;

/** Where a worker runs Terraform. It must be the only one at work in its data folder. */
export class Workbench {
  readonly #options: Options;
  readonly #dataDir: string;
  readonly #folders: WorkFolders;
  readonly #clonePaths: ClonePaths;
  readonly #applies: Applies;
  readonly #shared: Pick<JobContext, "providers" | "schemas" | "snapshots" | "localStates">;
  readonly #openJobs = new Map<WorkFolder, Sandbox>();
  #loaded: Promise<void> | undefined;

  constructor(options: Options) {
    this.#options = options;
    // Terragrunt and the engines report paths with their links resolved.
    const dataDir = (this.#dataDir = realPathOf(resolve(options.dataDir)));
    this.#folders = new WorkFolders(join(dataDir, "work"));
    this.#clonePaths = new ClonePaths(options.isolation.active);
    this.#shared = {
      providers: new ProviderStore(join(dataDir, "providers")),
      schemas: new SchemaStore(
        join(dataDir, "schemas"),
        { isolation: options.isolation, searchPath: options.botEnv.PATH ?? "", timeoutMs: SCHEMA_TIMEOUT_MS },
        options.log,
      ),
      snapshots: new Snapshots(join(dataDir, "snapshots")),
      localStates: new LocalStates(dataDir, options.sharedWorkers),
    };
    this.#applies = new Applies(dataDir, {
      folderOf: (id) => this.#folders.reserved(id),
      sandboxFor: (folder, { rules, mounts, variables }, signal) =>
        this.#sandbox(folder, mounts, { rules, variables, phase: "apply", signal, limits: options.limits() }),
      release: (folder, initialised) => this.#release(folder, initialised),
    });
  }

  /** Takes a work folder and checks the commit out. */
  async open(job: RootJob): Promise<RootFolder> {
    const { engines } = this.#options;
    const { config, root, rules, signal } = job;
    await refuseWhatCannotRun(job, this.#options.botEnv);
    await this.#load();
    await this.#refuseWithoutSpace(config.limits.min_free_megabytes);
    const bundle = job.bundle && (await openBundle(job.bundle));
    const engine = await engines.resolve(root.engine, job.engineVersion ?? root.version?.constraint);
    signal.throwIfAborted();
    const inClone = { name: cloneName(job.mirror.remote.url), dir: root.dir, workspace: job.workspace };
    const id = await this.#unlessApplying(this.#clonePaths.folderFor(inClone, bundle?.path), job);
    const { folder, clone } = await this.#checkOut(job, { name: inClone.name, id }, bundle);
    try {
      const clonePath = this.#clonePaths.pathOf(folder, inClone, bundle?.path);
      const mounts = {
        clone: { dir: folder.tree, seenAt: clonePath.path },
        writable: [folder.out],
        readable: [...config.mounts, ...rules.mounts, ...clone.readable, engine.path],
      };
      const { sandbox, secrets } = this.#sandbox(folder, mounts, {
        ...job,
        limits: config.limits,
        reserved: reservedVariables(config),
      });
      const gitEnvFor = async (unit: Unit) => {
        const withheld = job.gitEnvMayWrite && (await initMayRunCode(unit));
        return initGitEnv(sandbox.env, (!withheld && job.gitEnv) || {}, { terragrunt: unit.isTerragrunt });
      };
      job.redactor.add([...secrets, ...gitSecrets(sandbox.env), ...gitSecrets(job.gitEnv ?? {})]);
      const expand = (text: string) => {
        const { value, secrets } = expandReferences(text, this.#options.botEnv, "backend_config");
        job.redactor.add(secrets);
        return value;
      };
      const context = {
        ...this.#shared,
        limits: config.limits,
        repo: job.repo,
        stateAccess: new LocalStateAccess(job, config.repos[job.repo]!),
        tree: clone.tree,
        clone,
        clonePath,
        folder,
        engine,
        sandbox,
        signal,
        gitEnvFor,
        expand,
        upgradesSince: job.upgradesSince,
      };
      const unit = new Unit(context, root, rules, job.workspace);
      if (job.phase !== "lint" && !unit.isTerragrunt) await declaredLocalState(unit);
      this.#openJobs.set(folder, sandbox);
      const release = (initialised: string[]) => this.#release(folder, initialised);
      return new RootFolder({
        job,
        unit,
        bundle,
        release,
        repo: config.repos[job.repo],
        applies: this.#applies,
      });
    } catch (error) {
      await this.#release(folder, []);
      throw error;
    }
  }

  async attachApply(applyId: string): Promise<RunningApply> {
    await this.#load();
    return this.#applies.attach(applyId);
  }

  async pendingApplies(): Promise<string[]> {
    return (await this.#applies.pending()).map(({ id }) => id);
  }

  /** Deletes what the limits no longer allow. Never a state, nor anything that a job or an apply is using. */
  async collect(): Promise<void> {
    const { providers, schemas, snapshots } = this.#shared;
    const limits = this.#options.limits();
    const cutoff = Date.now() - Math.floor(limits.unused_days * DAY_MS);
    await this.#load();
    await this.#folders.collect(limits.work_folders, cutoff);
    await snapshots.collect(cutoff);
    await schemas.collect(cutoff);
    const users = [...(await this.#applies.pending()), ...this.#openJobs.values()];
    await providers.collect(
      cutoff,
      users.flatMap(({ mounts }) => mounts.readable),
    );
  }

  #load(): Promise<void> {
    this.#loaded ??= (async () => {
      await mkdir(this.#dataDir, { recursive: true, mode: 0o700 });
      await this.#applies.removeUnrecorded();
      const applying = await this.#applies.pending();
      await this.#folders.load(
        new Map(applying.map(({ folder, mounts }) => [folder, basename(mounts.clone?.dir ?? "")])),
      );
      await this.#shared.providers.load();
    })().catch((error: unknown) => {
      this.#loaded = undefined;
      throw error;
    });
    return this.#loaded;
  }

  async #refuseWithoutSpace(needed: number): Promise<void> {
    const free = async () => Math.floor((await freeBytes(this.#dataDir)) / MEGABYTE);
    if ((await free()) >= needed) return;
    await this.#folders.collect(0, 0);
    await this.collect();
    const left = await free();
    if (left >= needed) return;
    throw new Refusal(
      `The worker's disk has ${left} MB free, and a job starts only with ${needed} MB (limits.min_free_megabytes). Free some space, and try again.`,
    );
  }

  /** An apply can keep its folder for hours, and a plan of its root would only be told to wait for the state. */
  async #unlessApplying(id: string | undefined, job: RootJob): Promise<string | undefined> {
    if (id === undefined || job.bundle) return id;
    return (await this.#applies.pending()).some(({ folder }) => folder === id) ? undefined : id;
  }

  async #checkOut(
    job: RootJob,
    wanted: { name: string; id: string | undefined },
    bundle: Bundle | undefined,
  ): Promise<{ folder: WorkFolder; clone: Clone }> {
    const { repo, branch, signal, scratch = false } = job;
    for (;;) {
      const { folder, isNew } = await this.#folders.take({
        ...wanted,
        repo,
        branch,
        dir: job.root.dir,
        scratch,
        signal,
      });
      try {
        return { folder, clone: await makeClone(job, folder, bundle?.clone) };
      } catch (error) {
        await this.#folders.discard(folder);
        if (isNew || error instanceof Refusal) throw error;
        this.#options.log.warn({ err: error }, "Dropped a work folder that could not be cleaned");
      }
    }
  }

  #sandbox(
    folder: WorkFolder,
    mounts: Mounts,
    job: Pick<RootJob, "phase" | "signal" | "variables"> & {
      rules: EnvRules;
      limits: Limits;
      reserved?: string[];
    },
  ) {
    const { botEnv, isolation } = this.#options;
    const { env, secrets } = engineEnv({
      botEnv,
      rules: job.rules,
      phase: job.phase,
      reserved: job.reserved,
    });
    const sandbox = new Sandbox({
      isolation,
      env: {
        ...env,
        // Overrides the operator's plugin cache, which jobs must neither share nor miss.
        TF_PLUGIN_CACHE_DIR: folder.out,
        // Without the sandbox, the data folder may lie in somebody's checkout.
        ...(!isolation.active && { GIT_CEILING_DIRECTORIES: this.#dataDir }),
      },
      mounts,
      outputDir: folder.job,
      outputMegabytes: job.limits.output_megabytes,
      signal: job.signal,
    });
    sandbox.setVariables(job.variables ?? {});
    return { sandbox, secrets: [...secrets, ...Object.values(sandbox.variables)] };
  }

  /** Never throws: the job's result matters more than its folder. */
  async #release(folder: WorkFolder, initialised: string[]): Promise<void> {
    this.#openJobs.delete(folder);
    try {
      // The backend's settings may hold credentials, and the next job may be another root's.
      for (const dir of initialised) await removeAt(folder.tree, join(dir, BACKEND_STATE));
    } catch {
      folder.usage = undefined;
    }
    try {
      await this.#folders.giveBack(folder);
      await this.#folders.collect(this.#options.limits().work_folders, 0);
    } catch (error) {
      this.#options.log.warn({ err: error }, "Could not clean a work folder");
    }
  }
}
