import { join } from "node:path";
import { z } from "zod";
import { NO_EXTRA_ARGUMENTS } from "../arguments.ts";
import { isPinned } from "../discovery/module-source.ts";
import { EngineFailure } from "../engine-failure.ts";
import { MODULES } from "./init-record.ts";
import { readTextAt, removeAt } from "../files/job-files.ts";
import type { Unit } from "../unit.ts";

const manifest = z.object({ Modules: z.array(z.object({ Source: z.string() })) });

/** Whether a module may change while the code stays the same. The modules that modules call count too. */
export async function hasMovingModules(unit: Unit): Promise<boolean> {
  if (unit.root.modules.some(({ pinned }) => !pinned)) return true;
  const text = await readTextAt(unit.site.folder.tree, join(unit.workingDir, MODULES, "modules.json"));
  const installed = text ? manifest.parse(JSON.parse(text)).Modules : [];
  return installed.some(({ Source }) => Source.startsWith("git::") && !isPinned(Source, undefined));
}

export async function refreshModules(unit: Unit, variables: string[]): Promise<void> {
  const { folder, sandbox, gitEnv } = unit.site;
  // Git must not run, with credentials, in a clone that an earlier job could edit.
  await removeAt(folder.tree, join(unit.workingDir, MODULES));
  const result = await sandbox.run(
    unit.engine(["get", "-no-color", ...variables], { ...gitEnv, ...NO_EXTRA_ARGUMENTS }),
  );
  if (result.code !== 0) throw new EngineFailure(result);
}
