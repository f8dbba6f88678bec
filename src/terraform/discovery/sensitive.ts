import { bodyFormat } from "./documents.ts";
import { parseHcl, unescaped } from "./hcl.ts";
import type { Layout, RootDefinition } from "./layout.ts";
import { autoVarFiles } from "./rule-settings.ts";
import { fromDir, isKnown } from "./values.ts";

function textsIn(value: unknown): string[] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(textsIn);
  if (typeof value === "number") return [String(value)];
  // JSON files and the environment have no escapes, so both readings count.
  return typeof value === "string" ? [value, unescaped(value)] : [];
}

/**
 * The values of sensitive variables that are known before any plan, so that even a failed plan's errors can be
 * scrubbed. `varFiles` are relative to the root, and `env` is the engine's.
 */
export async function sensitiveValues(
  layout: Layout,
  root: RootDefinition,
  o: { varFiles: string[]; env: Record<string, string> },
): Promise<string[]> {
  const { sensitiveVariables: names = [], secrets = [] } = layout.candidates.get(root.dir) ?? {};
  const values: unknown[] = [...secrets];
  const paths = [
    ...autoVarFiles(layout.folders.filesIn(root.dir)),
    ...o.varFiles.map((file) => fromDir(root.dir, file)),
  ];
  for (const path of names.length > 0 ? paths : []) {
    const parsed = await bodyFormat(path).read(layout.tree, layout.folders.locate(path).path);
    if ("value" in parsed) values.push(...names.map((name) => parsed.value[name]));
  }
  for (const text of names.flatMap((name) => o.env[`TF_VAR_${name}`] ?? [])) {
    // A list or map is written in HCL, and an error may show one element of it.
    const parsed = /^\s*[[{]/.test(text) ? await parseHcl(`value = ${text}\n`) : undefined;
    values.push(text, parsed && "value" in parsed ? parsed.value : undefined);
  }
  return [...new Set(textsIn(values))].filter((text) => text !== "" && isKnown(text));
}
