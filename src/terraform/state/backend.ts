import { readFile } from "node:fs/promises";
import { isAbsolute, join, relative } from "node:path";
import { z } from "zod";
import { valuesOf } from "../../config/engine-arguments.ts";
import { parseHcl } from "../../discovery/hcl.ts";
import { Refusal } from "../../support/errors.ts";
import { leavesBase, readLinkedTextAt, unlessMissing } from "../files/job-files.ts";
import type { Unit } from "../unit.ts";
import type { LocalSettings, LocalState } from "./local-state.ts";
import type { Backend } from "./state-location.ts";

const backendState = z.object({
  backend: z.object({ type: z.string(), config: z.record(z.string(), z.unknown()).nullish() }).nullish(),
});

/** Reads what init wrote to .terraform/terraform.tfstate. */
export function backendIn(text: string | undefined): Backend | undefined {
  const backend = text ? backendState.parse(JSON.parse(text)).backend : undefined;
  return backend ? { type: backend.type, config: backend.config ?? {} } : undefined;
}

export function refuseHostedBackend(dir: string, type: string | undefined): void {
  if (type !== "cloud" && type !== "remote") return;
  throw new Refusal(
    `${dir} has a ${type === "cloud" ? "cloud block" : "remote backend"}, which plans on the service's own machines ` +
      "and saves no plan here that tfchat could have approved. Move its state to a backend such as s3, gcs or azurerm.",
  );
}

/** What -backend-config sets, from pairs and from files. */
export async function givenSettings(unit: Unit): Promise<Record<string, unknown>> {
  const { tree } = unit.context.folder;
  const settings: Record<string, unknown> = {};
  for (const item of valuesOf(unit.args.allOfInit, "backend-config")) {
    const [, name, value] = /^([^=]+)=([^]*)$/.exec(item) ?? [];
    if (name) {
      settings[name] = value;
      continue;
    }
    const inTree = isAbsolute(item) ? relative(unit.context.clonePath.path, item) : join(unit.root.dir, item);
    const operators = isAbsolute(item) && leavesBase(inTree);
    const text = await (operators ? unlessMissing(readFile(item, "utf8")) : readLinkedTextAt(tree, inTree));
    const parsed = text ? await parseHcl(text) : undefined;
    // Init reports a file that is missing or does not parse.
    if (parsed && "value" in parsed) Object.assign(settings, parsed.value);
  }
  return settings;
}

/** Through steps, Terragrunt's hooks, a key provider, or a program that a kubeconfig or AWS config file of the branch names. */
export async function initMayRunCode(unit: Unit): Promise<boolean> {
  if (unit.rules.steps.before_init.length + Object.keys(unit.context.sandbox.variables).length > 0)
    return true;
  if (unit.isTerragrunt || (await unit.evaluatesEarly())) return true;
  const { backend } = unit.root;
  if (backend?.type !== "s3") return backend?.type === "kubernetes";
  const names = Object.keys({ ...backend.config, ...(await givenSettings(unit)) });
  return names.some((name) => /^shared_(config|credentials)_files?$/.test(name));
}

/** The state of a root whose backend, as given here, is local or absent. */
export async function localStateOf(unit: Unit, config: Record<string, unknown>): Promise<LocalState> {
  const { repo, localStates, clonePath, tree } = unit.context;
  const { dir, committedState } = unit.root;
  const setting = (name: keyof LocalSettings) => {
    const value = config[name];
    if (typeof value !== "string") return undefined;
    if (value.includes("${")) throw new Refusal(`The local backend of ${dir} must spell out its ${name}.`);
    // Terragrunt's functions give absolute paths into the checkout.
    const inCheckout = isAbsolute(value) && !leavesBase(relative(clonePath.path, value));
    return inCheckout ? relative(unit.seenDir, value) : value;
  };
  const settings = { path: setting("path"), workspace_dir: setting("workspace_dir") };
  const state = await localStates.locate({ repo, dir, workspace: unit.terraformWorkspace, settings });
  refuseCommittedState(tree.entries.has(state.origin) ? state.origin : committedState);
  return state;
}

export function refuseCommittedState(path: string | undefined): void {
  if (path === undefined) return;
  throw new Refusal(
    `${path} is a state file in the repository, and tfchat cannot commit what an apply writes. ` +
      "Move the state to a remote backend with init -migrate-state, and delete the file.",
  );
}

/** Known before init for all but Terragrunt units. Undefined for a remote backend. */
export async function declaredLocalState(unit: Unit): Promise<LocalState | undefined> {
  const { backend } = unit.root;
  if (!backend) return localStateOf(unit, {});
  if (backend.type !== "local") return undefined;
  return localStateOf(unit, { ...backend.config, ...(await givenSettings(unit)) });
}

/** The only way that a local state gets into a job's sandbox. */
export async function mountLocalState(
  unit: Unit,
  state: LocalState,
  access: "readable" | "writable",
): Promise<void> {
  const { stateAccess, localStates, sandbox } = unit.context;
  await stateAccess.admit({ dir: unit.root.dir, workspace: unit.workspace }, state);
  for (const path of await localStates.prepare(state, access)) sandbox.allow(access, path);
}
