import { join } from "node:path";
import { LOCK_FILE } from "../../discovery/names.ts";
import { Refusal } from "../../support/errors.ts";
import { hashOf } from "../../support/hash.ts";
import { unpackBundle, type Bundle } from "../bundle.ts";
import { entryAt, readLinkedTextAt, removeTree } from "../files/job-files.ts";
import { packFiles, unpackFiles } from "../files/packed-files.ts";
import { readCached, writeRecord } from "../files/records.ts";
import { isAllowed } from "../providers/provider-needs.ts";
import { declaredLocalState, givenSettings, initMayRunCode, mountLocalState } from "../state/backend.ts";
import type { LocalState } from "../state/local-state.ts";
import type { Unit } from "../unit.ts";
import { clear, freshInit, type InitRequest } from "./fresh-init.ts";
import { initRecordSchema, recordPath, restore, type InitRecord } from "./init-record.ts";
import { fetchModulesAgain, findMovingModules, haveMoved, MODULES } from "./modules.ts";

const INIT_HOOK = /_hook\b[^]*"init(-from-module)?"/;

/** Brings a root's folder to where `init` would: from this folder's last init, a snapshot, or a real one. */
export class Initialiser {
  /** Whether the engine's own init ran. If not, it may yet ask for one. */
  ranInit = false;
  readonly #unit: Unit;
  readonly #request: InitRequest;
  /** Whether init runs no code of the branch, and reads nothing but what the key covers. */
  readonly #shareable: boolean;

  private constructor(unit: Unit, request: InitRequest, shareable: boolean) {
    this.#unit = unit;
    this.#request = request;
    this.#shareable = shareable;
  }

  static async of(
    unit: Unit,
    o: { state: "none" | "readable" | "writable"; bundle?: Bundle },
  ): Promise<Initialiser> {
    const { folder } = unit.context;
    const withBackend = o.state !== "none";
    const access = o.state === "writable" ? "writable" : "readable";
    const mountState = (state: LocalState) => mountLocalState(unit, state, access);
    const request = {
      withBackend,
      variables: await unit.variablesFor("init"),
      localState: withBackend && !unit.isTerragrunt ? await declaredLocalState(unit) : undefined,
      committedLock: await readLinkedTextAt(folder.tree, join(unit.root.dir, LOCK_FILE)),
    };
    const key = hashOf([request, await initInputs(unit)]);
    if (request.localState) await mountState(request.localState);
    const shareable = !(await initMayRunCode(unit));
    return new Initialiser(unit, { ...request, key, bundle: o.bundle, mountState }, shareable);
  }

  /** Outputs can be read with any version of the modules, so an upstream unit's remotes are not asked. */
  async run({ forOutputs = false } = {}): Promise<InitRecord> {
    const unit = this.#unit;
    if (unit.context.upgradesSince !== undefined) return this.runAfresh();
    const { bundle } = this.#request;
    const isCurrent = async ({ movingModules }: InitRecord) =>
      forOutputs || !(await haveMoved(unit, movingModules));
    const last = await readCached(initRecordSchema, recordPath(unit));
    const isWarm = last !== undefined && (await this.#serves(last)) && (await this.#isIntact(last));
    if (isWarm && !bundle && (await isCurrent(last))) return this.#settle(last);
    return this.#recorded(async () => {
      const record = isWarm ? last : await this.#fromSnapshot();
      if (!record) return this.#fresh(this.#shareable);
      if (bundle || (!isWarm && (await isCurrent(record)))) return record;
      if (unit.isTerragrunt) return this.#fresh(false);
      await fetchModulesAgain(unit);
      return { ...record, movingModules: await findMovingModules(unit) };
    });
  }

  /** For when the engine asks for an init that the code gives no reason for, as when the state needs a provider. */
  async runAfresh(): Promise<InitRecord> {
    return this.#recorded(() => this.#fresh(false));
  }

  /** Until the work has succeeded, the folder has no record, and so is not warm. */
  async #recorded(work: () => Promise<InitRecord>): Promise<InitRecord> {
    await removeTree(recordPath(this.#unit));
    const record = await this.#settle(await work());
    // A bundle's modules replace those whose commits were noted.
    const movingModules = record.movingModules.map((it) =>
      this.#request.bundle ? { addresses: it.addresses } : it,
    );
    await writeRecord(recordPath(this.#unit), { ...record, movingModules });
    return record;
  }

  async #settle(record: InitRecord): Promise<InitRecord> {
    const { tree } = this.#unit.context.folder;
    const { bundle, mountState } = this.#request;
    if (record.localState) await mountState(record.localState);
    if (bundle) await unpackBundle(tree, record.workingDir, bundle);
    await restore(this.#unit, record);
    return record;
  }

  async #serves(record: InitRecord): Promise<boolean> {
    const { context, rules } = this.#unit;
    const { key, bundle } = this.#request;
    if (record.key !== key) return false;
    if (bundle ? record.lock !== bundle.lock : (record.expires ?? Infinity) < Date.now()) return false;
    for (const provider of record.providers) {
      const usable =
        isAllowed(provider.address, rules.allowed_providers) && (await context.providers.use(provider));
      if (!usable) return false;
    }
    return true;
  }

  async #isIntact({ workingDir }: InitRecord): Promise<boolean> {
    const { folder, tree } = this.#unit.context;
    // Its source is named in a file that the key does not cover.
    if (this.#unit.root.isOpaque) return false;
    // A step may have written any file that init reads.
    if (this.#unit.rules.steps.before_init.length > 0) return false;
    // The checkout has removed whatever such a hook wrote.
    if (await this.#unit.configures(INIT_HOOK)) return false;
    // The checkout has written any committed files of .terraform over what init left.
    const committed = join(this.#unit.root.dir, ".terraform/");
    for (const path of tree.entries.keys()) if (path.startsWith(committed)) return false;
    return (await entryAt(folder.tree, join(workingDir, ".terraform")))?.isDirectory() ?? false;
  }

  async #fromSnapshot(): Promise<InitRecord | undefined> {
    const { snapshots, folder } = this.#unit.context;
    const snapshot = this.#shareable ? await snapshots.find(this.#request.key) : undefined;
    if (!snapshot || !(await this.#serves(snapshot.record))) return undefined;
    await clear(this.#unit);
    await unpackFiles(folder.tree, ".", snapshot.modules);
    return snapshot.record;
  }

  async #fresh(share: boolean): Promise<InitRecord> {
    const { snapshots, folder, limits } = this.#unit.context;
    this.ranInit = true;
    const record = await freshInit(this.#unit, this.#request);
    // A bundle's modules come from a folder in which the branch's code has run.
    if (!share || this.#request.bundle) return record;
    try {
      const paths = [join(record.workingDir, MODULES)];
      await snapshots.save(record, await packFiles(folder.tree, paths, { megabytes: limits.plan_megabytes }));
    } catch (error) {
      // Modules too large to keep are fetched again for each branch.
      if (!(error instanceof Refusal)) throw error;
    }
    return record;
  }
}

async function initInputs(unit: Unit): Promise<unknown> {
  const { context, root, terraformWorkspace, args } = unit;
  const { env } = context.sandbox;
  // Terragrunt and early evaluation can build the backend and module sources from any file or variable.
  const anything = (unit.isTerragrunt || (await unit.evaluatesEarly())) && {
    files: root.files.map((path) => [path, context.tree.entries.get(path)]),
    possibleFiles: root.unknownInputs?.digest,
    path: context.clonePath.path,
    env: { ...env, TF_PLUGIN_CACHE_DIR: undefined },
    variables: args.variables,
  };
  return {
    root: [context.repo, root.dir, root.kind, root.initKey, terraformWorkspace],
    engine: [context.engine.name, context.engine.version, env.TF_CLI_CONFIG_FILE],
    args: [args.allOfInit, await givenSettings(unit)],
    anything,
    steps: unit.rules.steps.before_init,
  };
}
