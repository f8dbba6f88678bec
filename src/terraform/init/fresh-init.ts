import { join } from "node:path";
import { valuesOf } from "../../config/engine-arguments.ts";
import { LOCK_FILE } from "../../discovery/names.ts";
import { Refusal } from "../../support/errors.ts";
import type { Bundle } from "../bundle.ts";
import { readLinkedTextAt, readTextAt, removeAt, writeFileAt } from "../files/job-files.ts";
import { unpackFiles } from "../files/packed-files.ts";
import { formatLockFile, lockFileStatus, parseLockFile } from "../providers/lock-file.ts";
import { FLOATING_MS } from "../providers/provider-store.ts";
import { backendIn, localStateOf, refuseHostedBackend } from "../state/backend.ts";
import { BACKEND_BLOCK, BACKEND_FILE, type LocalState } from "../state/local-state.ts";
import { UnitExcluded } from "../terragrunt/exclusion.ts";
import { CACHE, findWorkingDir } from "../terragrunt/invocation.ts";
import type { Unit } from "../unit.ts";
import { InitCommand } from "./init-command.ts";
import { BACKEND_STATE, type InitRecord } from "./init-record.ts";
import { findMovingModules } from "./modules.ts";

export interface InitRequest {
  key: string;
  /** False for lint, which needs no state. */
  withBackend: boolean;
  variables: string[];
  /** Undefined for a remote backend, and for Terragrunt, whose backend only init reveals. */
  localState: LocalState | undefined;
  committedLock: string | undefined;
  bundle: Bundle | undefined;
  mountState: (state: LocalState) => Promise<void>;
}

export async function clear(unit: Unit): Promise<void> {
  unit.workingDir = unit.root.dir;
  for (const name of [".terraform", CACHE])
    await removeAt(unit.context.folder.tree, join(unit.root.dir, name));
}

/** Initialises from nothing, so that no earlier job has a say in the result. */
export async function freshInit(unit: Unit, request: InitRequest): Promise<InitRecord> {
  const { tree } = unit.context.folder;
  const { bundle, committedLock } = request;
  const committed = await parseLockFile(bundle ? bundle.lock : committedLock);
  const renews = unit.context.upgradesSince !== undefined;
  const upgrade = renews || (!bundle && unit.args.allOfInit.some((arg) => /^--?upgrade(=true)?$/.test(arg)));
  const init = new InitCommand(unit, upgrade ? [] : committed);
  await clear(unit);
  const backend = await (unit.isTerragrunt ? initTerragrunt : initPlain)(unit, init, request);

  const locked = await parseLockFile(await readLinkedTextAt(tree, join(unit.workingDir, LOCK_FILE)));
  const providers = locked.flatMap(({ address }) => init.provided.get(address) ?? []);
  const lockFile =
    bundle?.lockFile ?? lockFileStatus(committedLock === undefined ? undefined : committed, providers);
  const isSettled = lockFile === "unchanged" || lockFile === "not-needed";
  if (!isSettled && !renews && valuesOf(unit.args.allOfInit, "lockfile").includes("readonly")) {
    throw new Refusal(
      `${LOCK_FILE} is ${lockFile === "missing" ? "missing" : "out of date"}, and -lockfile=readonly is set. Run providers lock, and commit it.`,
    );
  }
  return {
    key: request.key,
    workingDir: unit.workingDir,
    lock: bundle ? bundle.lock : isSettled ? committedLock : formatLockFile(providers),
    lockFile,
    providers,
    backendState: await readTextAt(tree, join(unit.workingDir, BACKEND_STATE)),
    ...backend,
    movingModules: await findMovingModules(unit),
    expires: isSettled && !upgrade ? undefined : Date.now() + FLOATING_MS,
  };
}

type BackendFacts = Pick<InitRecord, "addedBackend" | "localState">;

async function initPlain(unit: Unit, init: InitCommand, request: InitRequest): Promise<BackendFacts> {
  const { tree } = unit.context.folder;
  const { localState, bundle } = request;
  const addedBackend = localState !== undefined && !unit.root.backend;
  if (addedBackend) await writeFileAt(tree, join(unit.root.dir, BACKEND_FILE), BACKEND_BLOCK);
  if (bundle) await unpackFiles(tree, ".", bundle.tree);
  const ownArgs = addedBackend ? unit.rules.init_args : argsFor(unit, request);
  await init.run(
    [...ownArgs, ...(localState?.initArgs ?? []), ...request.variables, ...(bundle ? ["-get=false"] : [])],
    "engine",
  );
  if (request.withBackend) {
    const type = (await backendOf(unit))?.type ?? "none";
    if (type === "none" || (type === "local") !== (localState !== undefined)) {
      throw new Refusal(
        `The engine found another backend (${type}) in ${unit.root.dir} than tfchat did. Declare it once, in a .tf file.`,
      );
    }
  }
  return { addedBackend, localState };
}

async function initTerragrunt(unit: Unit, init: InitCommand, request: InitRequest): Promise<BackendFacts> {
  const { tree } = unit.context.folder;
  const engineRan = await init.run([...argsFor(unit, request), ...request.variables], "terragrunt");
  unit.workingDir = await findWorkingDir(tree, unit.root.dir);
  const initDirectly = async (more: string[]) => {
    await unit.learnVariables();
    await init.run([...more, ...(await unit.variablesFor("init"))], "engine");
  };
  if (!engineRan) {
    // The unit is excluded from init. Terragrunt has laid out its code, and others may still read its outputs.
    const { remote_state: state } = await unit.rendered();
    if (state && !state.generate && state.backend !== "local")
      throw new UnitExcluded(`Terragrunt excludes ${unit.root.dir} from init, so it cannot run.`);
    await initDirectly(argsFor(unit, request));
  }
  const backend = await backendOf(unit);
  if (!request.withBackend || (backend && backend.type !== "local")) {
    return { addedBackend: false, localState: undefined };
  }
  // It would be lost with Terragrunt's cache.
  const localState = await localStateOf(unit, backend?.config ?? {});
  await request.mountState(localState);
  if (!backend) await writeFileAt(tree, join(unit.workingDir, BACKEND_FILE), BACKEND_BLOCK);
  await initDirectly(["-reconfigure", "-get=false", ...localState.initArgs]);
  return { addedBackend: !backend, localState };
}

function argsFor(unit: Unit, { withBackend }: InitRequest): string[] {
  return withBackend ? unit.args.init : ["-backend=false", ...unit.rules.init_args];
}

async function backendOf(unit: Unit) {
  const backend = backendIn(await readTextAt(unit.context.folder.tree, join(unit.workingDir, BACKEND_STATE)));
  refuseHostedBackend(unit.root.dir, backend?.type);
  return backend;
}
