import { inWorkspace, terraformWorkspace } from "../../config/placeholders.ts";
import { rootsAt, rulesFor } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { bodyFormat } from "../../discovery/documents.ts";
import type { Body } from "../../discovery/hcl.ts";
import { variantIn, type Layout } from "../../discovery/layout.ts";
import { autoVarFiles } from "../../discovery/rule-settings.ts";
import { fromDir } from "../../discovery/values.ts";
import type { Guard } from "../../review/imports/import-block.ts";
import type { RootName } from "../../runs/names.ts";
import { Refusal } from "../../support/errors.ts";

const NAMES_A_PLACE = /^(?:env|environment|stage|workspace)(?:_name)?$/;

/** What tells this workspace from the others that have the same code. Undefined if there are none. */
export async function guardFor(repo: RepoConfig, layout: Layout, root: RootName): Promise<Guard | undefined> {
  const others = rootsAt(repo, root.dir).filter(({ workspace }) => workspace !== root.workspace);
  if (others.length === 0) return undefined;
  const selected = (one: RootName) => terraformWorkspace(rulesFor(repo, one), one.workspace);
  if (others.every((other) => selected(other) !== selected(root)))
    return { expression: "terraform.workspace", value: selected(root) };

  const { variables = [], sensitiveVariables = [] } = variantIn(layout, root)?.candidate ?? {};
  const [own = {}, ...theirs] = await Promise.all(
    [root, ...others].map((one) => valuesOf(repo, layout, one)),
  );
  const telling = variables.find((name) => {
    const value = own[name];
    return (
      typeof value === "string" &&
      /^[\w.-]+$/.test(value) &&
      !sensitiveVariables.includes(name) &&
      (value === root.workspace || NAMES_A_PLACE.test(name)) &&
      theirs.every((values) => typeof values[name] === "string" && values[name] !== value)
    );
  });
  if (telling) return { expression: `var.${telling}`, value: String(own[telling]) };
  throw new Refusal(
    `The workspaces of ${root.dir} share their code and their terraform.workspace, so each would import the object. Declare a variable such as environment, and give it the workspace's name in each one's var file.`,
  );
}

async function valuesOf(repo: RepoConfig, { folders, tree }: Layout, root: RootName): Promise<Body> {
  const named = rulesFor(repo, root).var_files.map((file) =>
    fromDir(root.dir, inWorkspace(file, root.workspace)),
  );
  const values: Body = {};
  for (const path of [...autoVarFiles(folders.filesIn(root.dir)), ...named]) {
    const parsed = await bodyFormat(path).read(tree, folders.locate(path).path);
    if ("value" in parsed) Object.assign(values, parsed.value);
  }
  return values;
}
