import { join } from "node:path";
import { nanoid } from "nanoid";
import { z } from "zod";
import type { Tree } from "../../git/tree.ts";
import { plainText } from "../../discovery/documents.ts";
import type { RootDefinition } from "../../discovery/layout.ts";
import { EngineFailure } from "../engine-failure.ts";
import { readTextAt } from "../files/job-files.ts";
import type { Unit } from "../unit.ts";

/** An `errors` block's `retry`, or the settings that came before it. */
export const RETRY = /\bretry/;

const values = z.record(z.string(), z.unknown());
const texts = z.array(z.string()).nullish();

export const excludeBlock = z.object({
  if: z.boolean(),
  actions: texts,
  no_run: z.boolean().nullish(),
  exclude_dependencies: z.boolean().nullish(),
});

const extraArguments = z.object({
  commands: z.array(z.string()),
  arguments: texts,
  required_var_files: texts,
  optional_var_files: texts,
  env_vars: z.record(z.string(), z.string()).nullish(),
});

const dependency = z.object({
  config_path: z.string(),
  enabled: z.boolean().nullish(),
  skip_outputs: z.boolean().nullish(),
  mock_outputs: values.nullish(),
  mock_outputs_merge_with_state: z.boolean().nullish(),
  mock_outputs_merge_strategy_with_state: z.string().nullish(),
});

const rendered = z.object({
  dependency: z.record(z.string(), dependency).nullish(),
  exclude: excludeBlock.nullish(),
  /** Before Terragrunt 1. */
  skip: z.boolean().nullish(),
  prevent_destroy: z.boolean().nullish(),
  iam_role: z.string().nullish(),
  inputs: values.nullish(),
  remote_state: z.object({ backend: z.string(), generate: z.unknown() }).nullish(),
  terraform: z
    .object({ source: z.string().nullish(), extra_arguments: z.record(z.string(), extraArguments).nullish() })
    .nullish(),
});

export type Rendered = z.output<typeof rendered>;

/** A unit's configuration as Terragrunt itself works it out, which costs a process and its dependencies' outputs. */
export async function render(unit: Unit): Promise<Rendered> {
  const { sandbox, folder } = unit.context;
  // Standard output also has whatever run_cmd prints.
  const name = `${nanoid()}.json`;
  const args = ["render", "--json", "--write", "--out", join(folder.out, name)];
  const result = await sandbox.run({ ...unit.command([]), args });
  const json = result.code === 0 ? await readTextAt(folder.out, name) : undefined;
  if (json === undefined) throw new EngineFailure(result);
  return rendered.parse(JSON.parse(json));
}

/** Whether a unit's Terragrunt files match. It spares most units the questions that only some need. */
export async function configurationMentions(
  tree: Tree,
  root: RootDefinition,
  pattern: RegExp,
): Promise<boolean> {
  if (root.kind !== "terragrunt") return false;
  const files = await plainText.readAll(
    tree,
    root.files.filter((file) => /\.hcl(\.json)?$/.test(file)),
  );
  return [...files.values()].some((file) => "error" in file || pattern.test(file.value));
}

/** What the unit's `extra_arguments` add to a subcommand. A variable file that is listed may not exist. */
export function extraFor({ terraform }: Rendered, subcommand: string) {
  const blocks = Object.values(terraform?.extra_arguments ?? {}).filter(({ commands }) =>
    commands.includes(subcommand),
  );
  return {
    args: blocks.flatMap((block) => [
      ...(block.arguments ?? []),
      ...[block.required_var_files ?? [], block.optional_var_files ?? []]
        .flat()
        .map((file) => `-var-file=${file}`),
    ]),
    env: Object.fromEntries(blocks.flatMap((block) => Object.entries(block.env_vars ?? {}))),
  };
}
