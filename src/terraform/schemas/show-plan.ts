// `show -json` hashes and starts each provider only to ask for its schema, which for AWS's takes seconds.
import { readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { LOCK_FILE } from "../../discovery/names.ts";
import { Refusal } from "../../support/errors.ts";
import { bytesOf, zipEntries } from "../../support/zip.ts";
import { NO_EXTRA_ARGUMENTS } from "../arguments.ts";
import { EngineFailure } from "../engine-failure.ts";
import { readLinkedTextAt, removeTree, unlessMissing } from "../files/job-files.ts";
import type { InitRecord } from "../init/init-record.ts";
import { packagePath } from "../providers/provider-store.ts";
import type { Finished, Invocation } from "../sandbox/sandbox.ts";
import { MEGABYTE } from "../size-limits.ts";
import type { Unit } from "../unit.ts";
import type { ProviderSchema } from "./plugin-protocol.ts";
import { maySwitchSchema } from "./schema-switches.ts";

const DEV_OVERRIDES = "Provider development overrides are in effect";
/** More than this is not searched on the main thread. */
const MOST_SEARCHED = 8 * MEGABYTE;

/** Writes the saved plan as JSON, and gives the path. */
export async function showPlan(
  unit: Unit,
  init: InitRecord,
  o: { usedOverrides: boolean; onStart: () => void },
): Promise<string> {
  const { sandbox, folder, limits, schemas } = unit.context;
  const args = ["show", "-json", "-no-color", ...(await unit.variablesFor("show")), folder.savedPlan];
  // The engine alone: no hook of Terragrunt's meets a stand-in.
  const show = unit.engine(args, NO_EXTRA_ARGUMENTS);
  const run = (env: Invocation["env"] = {}, readable: string[] = []) => {
    o.onStart();
    return sandbox.runToFile(
      { ...show, env: { ...show.env, ...env }, readable: [folder.savedPlan, ...readable] },
      { megabytes: limits.plan_megabytes, key: "plan_megabytes" },
    );
  };

  const variables = Object.keys({ ...sandbox.env, ...show.env });
  const providers = init.providers.filter(({ address }) => !maySwitchSchema(address, variables));
  if (!o.usedOverrides && providers.length > 0) {
    try {
      const path = await fromRecords(unit, { lock: init.lock, providers }, run);
      if (path) return path;
    } catch (error) {
      unit.context.signal.throwIfAborted();
      // A limit holds either way.
      if (error instanceof Refusal) throw error;
      schemas.log.info({ err: error, dir: unit.root.dir }, "Could not show a plan from recorded schemas");
    }
  }
  const { code, stdoutPath, stderr } = await run();
  if (code !== 0) throw new EngineFailure({ code, stdout: "", stderr });
  return stdoutPath;
}

/** Whether the CLI config had a plan use other programs than those that init installed. */
export function usedOverrides({ stdout, stderr }: Finished): boolean {
  return stdout.includes(DEV_OVERRIDES) || stderr.includes(DEV_OVERRIDES);
}

/** A provider without a record is started as usual. */
async function fromRecords(
  { context, workingDir }: Unit,
  init: Pick<InitRecord, "lock" | "providers">,
  run: (env: Invocation["env"], readable: string[]) => Promise<{ code: number; stdoutPath: string }>,
): Promise<string | undefined> {
  const { tree, savedPlan } = context.folder;
  // The branch's code has run since init, and may have put a provider of its own in place.
  if ((await readLinkedTextAt(tree, join(workingDir, LOCK_FILE))) !== init.lock) return undefined;
  const { onlyTypes } = await import("./messages.ts");
  const words = await wordsIn(savedPlan);
  const schemas = new Map<string, ProviderSchema>();
  await Promise.all(
    init.providers.map(async (provider) => {
      const link = join(tree, workingDir, ".terraform/providers", packagePath(provider));
      if ((await unlessMissing(realpath(link))) !== provider.path) return;
      const found = await context.schemas.find(provider);
      if (found) schemas.set(provider.address, words ? onlyTypes(found, words) : found);
    }),
  );
  if (schemas.size === 0) return undefined;
  const { serveSchemas } = await import("./serve-schemas.ts");
  const { result, unanswered } = await serveSchemas(schemas, (reattach, dir) =>
    run({ TF_REATTACH_PROVIDERS: reattach }, [dir]),
  );
  if (result.code === 0 && unanswered.length === 0) return result.stdoutPath;
  await removeTree(result.stdoutPath);
  // Not what the engine printed, which may hold secrets.
  throw new Error(unanswered[0] ? `The engine called ${unanswered[0]}.` : `Exit code ${result.code}.`);
}

/**
 * The words of a plan's code and states, among which are all its types; were one missed, `show` would fail.
 * Undefined for a plan that is encrypted or large.
 */
async function wordsIn(savedPlan: string): Promise<Set<string> | undefined> {
  if ((await stat(savedPlan)).size > MOST_SEARCHED) return undefined;
  const entries = await zipEntries(await readFile(savedPlan)).catch(() => undefined);
  entries?.delete("tfplan");
  const files = [...(entries?.values() ?? [])];
  if (!entries || files.reduce((sum, { size }) => sum + size, 0) > MOST_SEARCHED) return undefined;
  const words = new Set<string>();
  for (const file of files)
    for (const [word] of String(await bytesOf(file)).matchAll(/[\w-]+/g)) words.add(word);
  return words;
}
