import { posix } from "node:path";
import { moduleFormat, plainText } from "./documents.ts";
import type { Body } from "./hcl.ts";
import type { Mention } from "./mentions.ts";
import { summarise, type Backend, type ModuleFile, type Resource } from "./module-file.ts";
import { isModuleFile } from "./names.ts";
import type { Reader } from "./reader.ts";

export interface Provider {
  name: string;
  source: string;
  constraint?: string;
  file: string;
}

export interface LoadedFile {
  path: string;
  content: ModuleFile;
}

/** A folder's files as one, with override files applied. */
export interface Module {
  backend?: Backend;
  encryption: Body[];
  requiredVersions: string[];
  providers: Provider[];
  configuresProviders: boolean;
  hasEffects: boolean;
  resources: Resource[];
  calls: Map<string, { block: Body; file: string }>;
  remoteStates: Map<string, Body>;
  variables: Map<string, Body>;
  locals: Body;
  mentions: Mention[];
}

const OVERRIDE = /(^|[/_])override\.(tf|tofu)(\.json)?$/;

/** OpenTofu reads x.tofu in place of x.tf; Terraform does not read it at all. */
export function moduleFilesIn(reader: Pick<Reader, "list">, dir: string, engine: string): string[] {
  const paths = reader.list(dir).filter(isModuleFile);
  if (engine !== "opentofu") return paths.filter((path) => /\.tf(\.json)?$/.test(path));
  const tofuFiles = new Set(paths.filter((path) => /\.tofu(\.json)?$/.test(path)));
  return paths.filter(
    (path) => tofuFiles.has(path) || !tofuFiles.has(path.replace(/\.tf(?=(\.json)?$)/, ".tofu")),
  );
}

/** The local modules that a broken file seems to call, which must not be taken for roots meanwhile. */
async function salvage(reader: Reader, path: string): Promise<ModuleFile> {
  const text = (await reader.read(path, plainText)) ?? "";
  const sources = [...text.matchAll(/\bsource"?\s*[=:]\s*"(\.\.?\/[^"$]*)"/g)];
  return summarise({
    module: sources.map(([, source], index) => ({ [`${posix.basename(path)}-${index}`]: { source } })),
  });
}

export async function loadFiles(reader: Reader, paths: string[]): Promise<LoadedFile[]> {
  const files = [];
  for (const path of paths) {
    if (reader.peek(path).kind === "missing")
      reader.errors.add(`${path} is a symbolic link to a file that does not exist.`);
    files.push({
      path,
      content: (await reader.read(path, moduleFormat(path))) ?? (await salvage(reader, path)),
    });
  }
  return files;
}

function providersOf(files: LoadedFile[], resources: Map<string, Resource & { file: string }>): Provider[] {
  const providers = new Map<string, Provider>();
  for (const { path, content } of files) {
    for (const { name, source = `hashicorp/${name}`, constraint } of content.requiredProviders) {
      providers.set(name, {
        name,
        source: source.includes("/") ? source : `hashicorp/${source}`,
        constraint,
        file: path,
      });
    }
  }
  const use = (name: string, file: string, constraint?: string) => {
    const known = providers.get(name) ?? { name, source: `hashicorp/${name}`, file };
    const constraints = new Set([known.constraint, constraint].filter(Boolean));
    providers.set(name, { ...known, constraint: [...constraints].join(", ") || undefined });
  };
  for (const { path, content } of files) {
    for (const { name, constraint } of content.providerBlocks) use(name, path, constraint);
  }
  for (const { provider, implied, file } of resources.values()) {
    if (!providers.has(provider ?? implied)) use(provider ?? implied, file);
  }
  return [...providers.values()]
    .filter(({ source }) => source !== "hashicorp/terraform" && !source.startsWith("terraform.io/builtin/"))
    .toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

function overlay(blocks: [string, Body][]): Map<string, Body> {
  const merged = new Map<string, Body>();
  for (const [name, block] of blocks) merged.set(name, { ...merged.get(name), ...block });
  return merged;
}

/** Override files come last. */
export function inMergeOrder<File extends { path: string }>(files: File[]): File[] {
  return files.toSorted((a, b) => Number(OVERRIDE.test(a.path)) - Number(OVERRIDE.test(b.path)));
}

export function mergeFiles(loaded: LoadedFile[]): Module {
  const files = inMergeOrder(loaded);
  const contents = files.map(({ content }) => content);
  const resources = new Map<string, Resource & { file: string }>();
  const calls: Module["calls"] = new Map();
  let requiredVersions: string[] = [];
  for (const { path, content } of files) {
    for (const resource of content.resources) {
      resources.set(resource.address, { file: path, ...resources.get(resource.address), ...resource });
    }
    for (const [name, block] of content.calls) {
      const earlier = calls.get(name);
      calls.set(name, {
        block: { ...earlier?.block, ...block },
        file: earlier && !block.source ? earlier.file : path,
      });
    }
    if (OVERRIDE.test(path) && content.requiredVersions.length > 0) requiredVersions = [];
    requiredVersions.push(...content.requiredVersions);
  }
  return {
    backend: contents.findLast((content) => content.backend)?.backend,
    encryption: contents.flatMap((content) => content.encryption),
    requiredVersions,
    providers: providersOf(files, resources),
    configuresProviders: contents.some((content) => content.providerBlocks.length > 0),
    hasEffects: contents.some((content) => content.hasEffects),
    resources: [...resources.values()],
    calls,
    remoteStates: overlay(contents.flatMap((content) => content.remoteStates)),
    variables: overlay(contents.flatMap((content) => content.variables)),
    locals: Object.fromEntries(contents.flatMap((content) => content.locals)),
    mentions: contents.flatMap((content) => content.mentions),
  };
}
