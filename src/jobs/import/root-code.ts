import { posix } from "node:path";
import { entriesOf, labelled, type Body } from "../../discovery/hcl.ts";
import type { RootDefinition } from "../../discovery/layout.ts";
import { moduleFilesIn } from "../../discovery/module.ts";
import { LOCK_FILE } from "../../discovery/names.ts";
import { SourceFile } from "../../review/source/source-file.ts";
import { Refusal } from "../../support/errors.ts";
import { filesAt, type CodePlace } from "../../terraform/files/root-files.ts";
import { parseLockFile } from "../../terraform/providers/lock-file.ts";

/** The root module as the engine has it, and so with what Terragrunt has fetched and generated. */
export interface RootModule {
  /** Of all its files. */
  names: string[];
  /** With the paths that they would have in the root's folder. */
  files: SourceFile[];
  resources: Set<string>;
  /** The last part of each installed provider's address, and the names that the code gives them. */
  providers: string[];
}

export async function readRootModule(place: CodePlace, root: RootDefinition): Promise<RootModule> {
  const folder = filesAt(place);
  const names = await folder.list(".");
  const files: SourceFile[] = [];
  const resources = new Set<string>();
  for (const name of moduleFilesIn({ list: () => names }, ".", place.engine)) {
    const text = (await folder.read(name)) ?? "";
    const file = name.endsWith(".json") ? undefined : SourceFile.parse(posix.join(root.dir, name), text);
    if (file) files.push(file);
    const declared = file?.blocks.filter(({ type }) => type === "resource").map(({ address }) => address);
    for (const address of declared ?? resourcesInJson(name, text)) resources.add(address);
  }
  const locked = await parseLockFile(await folder.read(LOCK_FILE));
  const providers = [
    ...locked.map(({ address }) => posix.basename(address)),
    ...root.providers.map(({ name }) => name),
  ];
  return { names, files, resources, providers: [...new Set(providers)] };
}

function resourcesInJson(name: string, text: string): string[] {
  try {
    return [JSON.parse(text.replace(/^\uFEFF/, "")) as Body]
      .flat()
      .flatMap(({ resource }) => entriesOf(resource))
      .flatMap(([type, named]) => labelled(named).map(([label]) => `${type}.${label}`));
  } catch {
    throw new Refusal(`${name} does not parse. Correct it, and ask again.`);
  }
}
