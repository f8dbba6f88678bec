import { stat } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import semver from "semver";
import { valuesOf } from "../config/engine-arguments.ts";
import { terraformWorkspace } from "../config/placeholders.ts";
import type { RootRules } from "../config/rules.ts";
import type { Limits } from "../config/schema.ts";
import type { RootDefinition } from "../discovery/layout.ts";
import type { Tree } from "../git/tree.ts";
import { RootArguments } from "./arguments.ts";
import type { Engine } from "./engines/engines.ts";
import type { ClonePath } from "./files/clone-path.ts";
import type { Clone } from "./files/clone.ts";
import { leavesBase, namesAt, readLinkedTextAt, unlessMissing } from "./files/job-files.ts";
import type { WorkFolder } from "./files/work-folders.ts";
import type { Snapshots } from "./init/init-record.ts";
import type { ProviderStore } from "./providers/provider-store.ts";
import type { Invocation, Sandbox } from "./sandbox/sandbox.ts";
import type { SchemaStore } from "./schemas/schema-store.ts";
import type { LocalStateAccess } from "./state/local-state-access.ts";
import type { LocalStates } from "./state/local-state.ts";
import { configurationMentions, render, type Rendered } from "./terragrunt/configuration.ts";
import { throughTerragrunt } from "./terragrunt/invocation.ts";
import { generatedFilesMention } from "./terragrunt/stack.ts";
import { variablesOf, type UnitVariables } from "./terragrunt/variables.ts";

const ENCRYPTION = /\bencryption\b["\s:]*[{[]/;
const CONST = /\bconst"?\s*[=:]\s*true/;
const EPHEMERAL = /\bephemeral"?\s*[=:]\s*true/;
const VARIABLE_ARGUMENTS = /"--?var\b|_var_files\b/;

/** What one job works with. */
export interface JobContext {
  repo: string;
  tree: Tree;
  clone: Clone;
  clonePath: ClonePath;
  folder: WorkFolder;
  engine: Engine;
  sandbox: Sandbox;
  signal: AbortSignal;
  /** What git needs to fetch a unit's modules. */
  gitEnvFor: (unit: Unit) => Promise<Record<string, string>>;
  limits: Limits;
  providers: ProviderStore;
  schemas: SchemaStore;
  snapshots: Snapshots;
  localStates: LocalStates;
  stateAccess: LocalStateAccess;
  /** Replaces ${NAME}, and tells the redactor. */
  expand: (text: string) => string;
  upgradesSince?: number;
}

/** A root in a job's folder: the job's own, or one whose outputs that one reads. */
export class Unit {
  readonly context: JobContext;
  readonly root: RootDefinition;
  readonly rules: RootRules;
  /** As people name it. */
  readonly workspace: string;
  /** What the engine selects. */
  readonly terraformWorkspace: string;
  readonly args: RootArguments;
  /** Where the engine runs, relative to the tree. Terragrunt moves it into its cache. */
  workingDir: string;
  /** What Terragrunt runs as the engine. */
  wrappedEngine: string;
  #rendered: Promise<Rendered> | undefined;
  #terragrunt: UnitVariables | undefined;

  constructor(
    context: JobContext,
    root: RootDefinition,
    rules: RootRules,
    workspace: string,
    selected = terraformWorkspace(rules, workspace),
  ) {
    this.context = context;
    this.root = root;
    this.rules = rules;
    this.workspace = workspace;
    this.terraformWorkspace = selected;
    this.workingDir = root.dir;
    this.wrappedEngine = context.engine.path;
    const locate = (file: string) => (this.isTerragrunt ? resolve(this.seenDir, file) : file);
    this.args = new RootArguments({
      rules,
      workspace,
      env: context.sandbox.env,
      expand: context.expand,
      locate,
    });
  }

  get isTerragrunt(): boolean {
    return this.root.kind === "terragrunt";
  }

  get rootDir(): string {
    return join(this.context.folder.tree, this.root.dir);
  }

  /** The root's folder as its own code names it. */
  get seenDir(): string {
    return join(this.context.clonePath.path, this.root.dir);
  }

  /** The engine alone, without Terragrunt's hooks. */
  engine(args: string[], env?: Record<string, string>): Invocation {
    return this.#invocation(args, { ...this.#terragrunt?.engineEnv, ...env });
  }

  /** The engine as the root's authors run it. */
  command(args: string[], env?: Record<string, string>): Invocation {
    const direct = this.#invocation(args, env);
    return this.isTerragrunt
      ? throughTerragrunt({ ...direct, file: this.wrappedEngine }, this.rootDir)
      : direct;
  }

  /** Asks Terragrunt what it gives the plan, which other commands then get too. */
  async learnVariables(): Promise<void> {
    if (this.isTerragrunt) this.#terragrunt ??= await variablesOf(this);
  }

  /** The -var and -var-file arguments that a subcommand other than plan needs. */
  async variablesFor(subcommand: string): Promise<string[]> {
    if (!(await this.#needsVariables(subcommand))) return [];
    // Terragrunt gives init what it needs, and units seldom list the commands that read the state.
    if (subcommand !== "init" && (await this.configures(VARIABLE_ARGUMENTS))) await this.learnVariables();
    const { clonePath, folder } = this.context;
    const given = [...(this.#terragrunt?.args ?? []), ...this.args.variables];
    const kept = given.map(async (arg) => {
      const [file] = valuesOf([arg], "var-file");
      if (file === undefined) return [arg];
      const inClone = relative(clonePath.path, resolve(clonePath.path, this.workingDir, file));
      // A file may be optional, or be made for the plan. If it is simply missing, the plan says so.
      const exists = await unlessMissing(
        stat(leavesBase(inClone) ? resolve(this.seenDir, file) : join(folder.tree, inClone)),
      );
      return exists ? [arg] : [];
    });
    return (await Promise.all(kept)).flat();
  }

  rendered(): Promise<Rendered> {
    this.#rendered ??= render(this);
    return this.#rendered;
  }

  /** Whether the unit's Terragrunt files match. */
  async configures(pattern: RegExp): Promise<boolean> {
    return (
      (await configurationMentions(this.context.tree, this.root, pattern)) ||
      generatedFilesMention(this, pattern)
    );
  }

  /** Whether the root module's code matches; a cheap test for what few roots use. */
  async mentions(pattern: RegExp): Promise<boolean> {
    const { tree } = this.context.folder;
    for (const name of await namesAt(tree, this.workingDir)) {
      if (!/\.(tf|tofu)(\.json)?$/.test(name)) continue;
      if (pattern.test((await readLinkedTextAt(tree, join(this.workingDir, name))) ?? "")) return true;
    }
    return false;
  }

  /** Whether the backend, a remote module's source or the encryption is made from variables. */
  async evaluatesEarly(): Promise<boolean> {
    return JSON.stringify([this.root.backend, this.root.modules]).includes("${") || this.usesEncryption();
  }

  async usesEncryption(): Promise<boolean> {
    const { engine, sandbox } = this.context;
    if (engine.name !== "opentofu") return false;
    return (
      "TF_ENCRYPTION" in sandbox.env || (await this.mentions(ENCRYPTION)) || this.configures(/TF_ENCRYPTION/)
    );
  }

  /** Whether a saved plan cannot be read or applied without its variables. */
  async planLacksVariables(): Promise<boolean> {
    return (await this.usesEncryption()) || (await this.mentions(EPHEMERAL)) || this.mentions(CONST);
  }

  /** Engines that do not evaluate variables early refuse them in most subcommands. */
  async #needsVariables(subcommand: string): Promise<boolean> {
    const { name, version } = this.context.engine;
    // From 1.11, an apply takes variables, and fails if those that it finds by itself differ from its plan's.
    if (name === "opentofu") return semver.gte(version, subcommand === "apply" ? "1.11.0" : "1.8.0");
    if (subcommand === "apply") return this.planLacksVariables();
    if (subcommand === "init") return semver.gte(version, "1.15.0");
    return !["output", "force-unlock"].includes(subcommand) && this.mentions(CONST);
  }

  #invocation(args: string[], env: Record<string, string> | undefined): Invocation {
    const cwd = join(this.context.folder.tree, this.workingDir);
    return {
      file: this.context.engine.path,
      args,
      cwd,
      env: { ...this.#terragrunt?.env, TF_WORKSPACE: this.terraformWorkspace, ...env },
    };
  }
}
