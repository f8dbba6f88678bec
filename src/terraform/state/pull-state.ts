import { join } from "node:path";
import semver from "semver";
import { z } from "zod";
import { LOCK_FILE } from "../../discovery/names.ts";
import { stateValues, type StateValues } from "../../review/plan-json.ts";
import { secretsInState } from "../../review/secrets.ts";
import { readSkeleton, type Skeleton } from "../../support/large-json.ts";
import { NO_EXTRA_ARGUMENTS } from "../arguments.ts";
import { EngineFailure } from "../engine-failure.ts";
import { readLinkedTextAt } from "../files/job-files.ts";
import { documentsIn } from "../outputs.ts";
import { parseLockFile } from "../providers/lock-file.ts";
import { invocationSchema, type Finished, type Invocation, type Sandbox } from "../sandbox/sandbox.ts";
import { outputLimitSchema, type OutputLimit } from "../size-limits.ts";
import type { Unit } from "../unit.ts";
import { providerSchemasJson, secretsBySchema, SHOWS_MARKS_SINCE } from "./schema-marks.ts";
import { NO_STATE, statesIn, type StateFile } from "./state-file.ts";

/**
 * How to read a root's state, as data that a restarted worker can use. Each list is tried in order: a unit may
 * exclude the command, and then only the engine alone answers.
 */
export const stateCommandsSchema = z.object({
  pull: z.array(invocationSchema),
  /** For an engine whose states do not mark all that a provider's schema calls sensitive. */
  show: z.object({ commands: z.array(invocationSchema), forDataOnly: z.boolean() }).optional(),
  /** For an engine whose `show` does not mark it either. These read the state too, so they need the unit's login. */
  schemas: z.array(invocationSchema).optional(),
  limit: outputLimitSchema.optional(),
});
export type StateCommands = z.output<typeof stateCommandsSchema>;

/** The first versions known to write the schema's marks to the state. OpenTofu writes none for data sources. */
const MARKS_SINCE = { terraform: "1.8.0", opentofu: "1.9.1" };

export async function stateCommands(unit: Unit): Promise<StateCommands> {
  const { engine, limits } = unit.context;
  const pull = ["state", "pull", "-no-color", ...(await unit.variablesFor("state pull"))];
  const env = { ...NO_EXTRA_ARGUMENTS, TF_REATTACH_PROVIDERS: await absentProviders(unit) };
  const marksResources = semver.gte(engine.version, MARKS_SINCE[engine.name]);
  const marksAll = marksResources && engine.name === "terraform";
  return {
    pull: waysToRun(unit, pull, env),
    show: marksAll ? undefined : { commands: await showCommands(unit), forDataOnly: marksResources },
    schemas: semver.lt(engine.version, SHOWS_MARKS_SINCE)
      ? waysToRun(unit, ["providers", "schema", "-json", "-no-color"], NO_EXTRA_ARGUMENTS)
      : undefined,
    limit: { megabytes: limits.plan_megabytes, key: "plan_megabytes" },
  };
}

export async function showCommands(unit: Unit): Promise<Invocation[]> {
  return waysToRun(
    unit,
    ["show", "-json", "-no-color", ...(await unit.variablesFor("show"))],
    NO_EXTRA_ARGUMENTS,
  );
}

function waysToRun(unit: Unit, args: string[], env: Record<string, string>): Invocation[] {
  return [unit.command(args, env), ...(unit.isTerragrunt ? [unit.engine(args, env)] : [])];
}

/**
 * Every command hashes the installed providers, which takes over a second for AWS's, unless it is told that they
 * are running already. `state pull` never calls one.
 */
async function absentProviders({ context, workingDir }: Unit): Promise<string> {
  const providers = await parseLockFile(
    await readLinkedTextAt(context.folder.tree, join(workingDir, LOCK_FILE)),
  );
  const nowhere = { Protocol: "grpc", Test: true, Addr: { Network: "unix", String: "/dev/null" } };
  return JSON.stringify(Object.fromEntries(providers.map(({ address }) => [address, nowhere])));
}

export async function pullState(sandbox: Sandbox, { pull, limit }: StateCommands): Promise<StateFile> {
  const results: Finished[] = [];
  for (const command of pull) {
    const result = await run(sandbox, command, limit);
    const [state, ...others] = statesIn(result.stdout, result.parse);
    // Of several, some are a hook's.
    if (result.code === 0 && state && others.length === 0) return state;
    results.push(result);
  }
  const failure = results.find(({ code }) => code !== 0);
  // Silence from Terragrunt proves nothing, but the last command is the engine's own.
  if (!failure && !results.at(-1)?.stdout.includes("{")) return NO_STATE;
  throw unreadable(failure);
}

const shownState = z.object({ format_version: z.string(), values: stateValues.nullish() });

/** The sensitive values that the engine's state does not mark. It starts the providers, so it is slow. */
export async function schemaSecrets(
  sandbox: Sandbox,
  commands: StateCommands,
  { ofData }: { ofData: boolean },
): Promise<string[]> {
  const { show, limit } = commands;
  if (!show || (show.forDataOnly && !ofData)) return [];
  const states = await shownStates(sandbox, show.commands, limit);
  const marked = states.flatMap((state) => secretsInState(state));
  return [...marked, ...(await unshownSecrets(sandbox, commands, states))];
}

/** The sensitive values in these states that even `show` does not mark. */
export async function unshownSecrets(
  sandbox: Sandbox,
  { schemas, limit }: StateCommands,
  states: (StateValues | null | undefined)[],
): Promise<string[]> {
  if (!schemas) return [];
  const printed = await firstPrinted(sandbox, schemas, limit, providerSchemasJson);
  return printed.flatMap((one) => states.flatMap((state) => secretsBySchema(state?.root_module, one)));
}

/** A hook may add a state of its own. */
export async function shownStates(
  sandbox: Sandbox,
  commands: Invocation[],
  limit: OutputLimit | undefined,
): Promise<(StateValues | null | undefined)[]> {
  return (await firstPrinted(sandbox, commands, limit, shownState)).map(({ values }) => values);
}

/** The documents of one shape that the first command that works prints, with any from its hooks. */
async function firstPrinted<T>(
  sandbox: Sandbox,
  commands: Invocation[],
  limit: OutputLimit | undefined,
  shape: z.ZodType<T>,
): Promise<T[]> {
  let result: Printed | undefined;
  for (const command of commands) {
    result = await run(sandbox, command, limit);
    const found = [...documentsIn(result.stdout, result.parse)].flatMap(
      (json) => shape.safeParse(json).data ?? [],
    );
    if (result.code === 0 && found.length > 0) return found;
  }
  throw unreadable(result);
}

type Printed = Finished & Partial<Pick<Skeleton, "parse">>;

/** A state is as large as a plan's JSON, which may be far above the limit for other output. */
async function run(sandbox: Sandbox, command: Invocation, limit: OutputLimit | undefined): Promise<Printed> {
  if (!limit) return sandbox.run(command);
  const { stdoutPath, ...result } = await sandbox.runToFile(command, limit);
  const { text, parse } = await readSkeleton(stdoutPath);
  return { ...result, stdout: text, parse };
}

/** Never with standard output, which may be the state. */
function unreadable(result: Finished | undefined): EngineFailure {
  const stderr = result?.stderr.trim() || "The engine printed no state that tfchat can read.";
  return new EngineFailure({ code: result?.code ?? 0, stdout: "", stderr });
}
