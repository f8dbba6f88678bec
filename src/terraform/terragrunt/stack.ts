import { join } from "node:path";
import { isPinned, isRemoteUnitSource, refOf, splitSource } from "../../discovery/module-source.ts";
import { Refusal } from "../../support/errors.ts";
import { EngineFailure } from "../engine-failure.ts";
import { entryAt, namesAt, readLinkedTextAt } from "../files/job-files.ts";
import type { Unit } from "../unit.ts";

/** Has Terragrunt write the units of this unit's stack, unless they are `done`. A checkout removes them again. */
export async function generateStack(unit: Unit, done: Set<string>): Promise<void> {
  const { stackDir, dir } = unit.root;
  if (stackDir === undefined) return;
  const { sandbox, folder, gitEnvFor } = unit.context;
  if (!done.has(stackDir)) {
    const command = unit.command([], await gitEnvFor(unit));
    const cwd = join(folder.tree, stackDir);
    const result = await sandbox.run({ ...command, args: ["stack", "generate"], cwd });
    if (result.code !== 0) throw new EngineFailure(result);
    done.add(stackDir);
  }
  for (const name of ["terragrunt.hcl", "terragrunt.hcl.json"])
    if (await entryAt(folder.tree, join(dir, name))) return;
  throw new Refusal(`Terragrunt generated the stack in ${stackDir}, but no unit at ${dir}.`);
}

/** Whether the Terragrunt files that a stack has put in the unit's folder match. */
export async function generatedFilesMention({ root, context }: Unit, pattern: RegExp): Promise<boolean> {
  if (root.stackDir === undefined) return false;
  for (const name of await namesAt(context.folder.tree, root.dir)) {
    if (!/^[^.].*\.hcl(\.json)?$/.test(name)) continue;
    if (pattern.test((await readLinkedTextAt(context.folder.tree, join(root.dir, name))) ?? "")) return true;
  }
  return false;
}

/** Terragrunt keeps no clone of a remote unit that could tell. */
async function comesFromTag(unit: Unit, source: string): Promise<boolean> {
  const ref = refOf(source)?.replace(/^(refs\/)?tags\//, "");
  if (ref === undefined) return false;
  const { address } = splitSource(source);
  const url = /^[\w-]+(\.[\w-]+)+\//.test(address) ? `https://${address}` : address;
  const { sandbox, gitEnvFor } = unit.context;
  const args = ["ls-remote", "--exit-code", "--", url, `refs/tags/${ref}`];
  return (await sandbox.run({ file: "git", args, cwd: "/", env: await gitEnvFor(unit) })).code === 0;
}

/** Whether a unit's source is pinned, where neither the commit nor a clone tells. */
export async function provesPinned(unit: Unit, source: string): Promise<boolean> {
  if (unit.root.isOpaque) return comesFromTag(unit, source);
  // Discovery shows what it could not work out as *.
  if (!source.includes("*")) return false;
  const actual = (await unit.rendered().catch(() => undefined))?.terraform?.source;
  if (!actual) return false;
  return !isRemoteUnitSource(actual) || isPinned(actual, undefined) || comesFromTag(unit, actual);
}
