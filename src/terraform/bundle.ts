import { createReadStream, createWriteStream } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { zipSync } from "fflate";
import { z } from "zod";
import { LOCK_FILE } from "../discovery/names.ts";
import { Refusal } from "../support/errors.ts";
import { noteGarbage } from "../support/garbage.ts";
import { bytesOf, zipEntries } from "../support/zip.ts";
import { savedCloneSchema } from "./files/clone.ts";
import { entryAt, namesAt, removeAt } from "./files/job-files.ts";
import { packFiles, packHolds, removeFiles, unpackFiles, type PackedFiles } from "./files/packed-files.ts";
import type { WorkFolder } from "./files/work-folders.ts";
import type { InitRecord } from "./init/init-record.ts";
import { MODULES } from "./init/modules.ts";
import { lockFileStatusSchema } from "./providers/lock-file.ts";
import { MEGABYTE, pastLimit } from "./size-limits.ts";
import { sourceDirOf } from "./terragrunt/invocation.ts";
import type { Unit } from "./unit.ts";

const FORMAT = 2;
/** Each worker makes these itself; the backend's settings may hold credentials. */
const MADE_BY_INIT =
  /(^|\/)(\.terraform\/(providers|terraform\.tfstate|plugin_path|environment)|\.terragrunt-[\w-]+)$/;

/** All that another worker needs, besides the commit, to apply a plan. */
export interface Bundle extends Omit<Manifest, "format" | "links" | "removed"> {
  plan: Uint8Array;
  /** Gzipped. Only for a root with steps around its apply. */
  json?: Uint8Array;
  /** What the plan added to the checkout, with the modules that it used. */
  tree: PackedFiles;
  /** Terragrunt's copy of the unit's source, whose path differs from folder to folder. */
  source: PackedFiles;
}

const manifestSchema = z.object({
  format: z.literal(FORMAT),
  lock: z.string().optional(),
  lockFile: lockFileStatusSchema,
  clone: savedCloneSchema,
  /** Where the clone was, if the plan or its files hold that path. */
  path: z.string().optional(),
  /** The folder of a local state. The plan holds this path, and its apply writes there. */
  stateHome: z.string().optional(),
  links: z.record(z.enum(["tree", "source"]), z.record(z.string(), z.string())),
  /** Files of the commit that were gone when the plan was made. */
  removed: z.array(z.string()).optional(),
});
type Manifest = z.output<typeof manifestSchema>;

/** A bundle but for the plan itself, which may be large and stays on the disk until the bundle is stored. */
export type BundleFiles = Record<string, Uint8Array>;

export async function packBundle(
  unit: Unit,
  init: InitRecord,
  {
    leaveOut,
    shown,
  }: { leaveOut: Set<string>; shown: () => Promise<{ path: string; holdsClonePath: boolean }> },
): Promise<BundleFiles> {
  const { folder, clone, clonePath, limits } = unit.context;
  const megabytes = limits.plan_megabytes;
  const strays = await clone.strays();
  const removed: string[] = [];
  for (const path of strays)
    if (!path.endsWith(LOCK_FILE) && !(await entryAt(folder.tree, path))) removed.push(path);
  // Code also writes to "${path.module}/.terraform", where the checkout does not look.
  const hidden = [unit.root.dir, ...unit.root.files.map(dirname)].map((dir) => join(dir, ".terraform"));
  const ownModules = join(unit.root.dir, MODULES);
  const tree = await packFiles(folder.tree, [...strays, ...hidden], {
    megabytes,
    skip: (path) =>
      leaveOut.has(path) ||
      MADE_BY_INIT.test(path) ||
      path.endsWith(LOCK_FILE) ||
      (path.endsWith(MODULES) && path !== ownModules),
  });
  const sourceDir = sourceDirOf(init.workingDir);
  const source = sourceDir
    ? await packFiles(join(folder.tree, sourceDir), await namesAt(folder.tree, sourceDir), {
        megabytes,
        skip: (path) => MADE_BY_INIT.test(path),
      })
    : { archive: new Uint8Array(), links: {} };
  const { marker } = clonePath;
  const holdsPath =
    (await packHolds(tree, marker)) || (await packHolds(source, marker)) || (await shown()).holdsClonePath;
  if (holdsPath) clonePath.keep();
  const links = { tree: tree.links, source: source.links };
  const manifest: Manifest = {
    format: FORMAT,
    lock: init.lock,
    lockFile: init.lockFile,
    clone: clone.saved,
    path: holdsPath ? clonePath.path : undefined,
    stateHome: init.localState?.home,
    links,
    removed,
  };
  const { before_apply, after_apply } = unit.rules.steps;
  const wantsJson = before_apply.length + after_apply.length > 0;
  return {
    manifest: Buffer.from(JSON.stringify(manifest)),
    tree: tree.archive,
    source: source.archive,
    ...(wantsJson && { json: await buffer(createReadStream((await shown()).path).compose(createGzip())) }),
  };
}

export async function makeBundle({ context }: Unit, files: BundleFiles): Promise<Buffer> {
  const megabytes = context.limits.plan_megabytes;
  const bundle = zipSync({ ...files, plan: await readFile(context.folder.savedPlan) }, { level: 0 });
  if (bundle.length > megabytes * MEGABYTE) throw pastLimit({ megabytes, key: "plan_megabytes" });
  noteGarbage(bundle.length);
  return Buffer.from(bundle.buffer, bundle.byteOffset, bundle.length);
}

/** It was planned in a folder that is not what this release makes of the same commit. */
export class OtherBundleFormat extends Refusal {
  override name = "OtherBundleFormat";
}

export async function openBundle(bytes: Buffer): Promise<Bundle> {
  const { manifest, plan, json, tree, source } = await partsOf(bytes);
  const { data } = manifestSchema.safeParse(JSON.parse(new TextDecoder().decode(manifest)));
  if (!data || !plan || !tree || !source)
    throw new OtherBundleFormat("The saved plan was made by another version of tfchat. Plan again.");
  const { links, removed, format: _format, ...rest } = data;
  return {
    ...rest,
    plan,
    json,
    tree: { archive: tree, links: links.tree, removed },
    source: { archive: source, links: links.source },
  };
}

/** Gives an initialised folder the plan's own files. Its init may have fetched later ones. */
export async function unpackBundle(tree: string, workingDir: string, bundle: Bundle): Promise<void> {
  await removeAt(tree, join(workingDir, MODULES));
  await unpackFiles(tree, ".", bundle.tree);
  const sourceDir = sourceDirOf(workingDir);
  if (!sourceDir) return;
  await removeFiles(tree, sourceDir, (path) => MADE_BY_INIT.test(path));
  await unpackFiles(tree, sourceDir, bundle.source);
}

/** Where steps find the plan's JSON, in the job that applies it. */
export function planJsonIn(folder: WorkFolder): string {
  return join(folder.job, "plan.json");
}

export async function unpackPlanJson(folder: WorkFolder, { json }: Bundle): Promise<string> {
  if (!json) throw new OtherBundleFormat("The plan was saved without what its steps need. Plan again.");
  await pipeline(createGunzip().end(json), createWriteStream(planJsonIn(folder), { mode: 0o600 }));
  return planJsonIn(folder);
}

async function partsOf(bytes: Buffer) {
  try {
    const parts: Partial<Record<string, Buffer>> = {};
    for (const [name, entry] of await zipEntries(bytes)) parts[name] = await bytesOf(entry);
    return parts;
  } catch {
    throw new Refusal("The saved plan is damaged. Plan again.");
  }
}
