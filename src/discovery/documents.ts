import { posix } from "node:path";
import { parse as parseWithRepeats, type OnDuplicateKey } from "lossless-json";
import { LRUCache } from "lru-cache";
import { parse as parseToml, TomlError } from "smol-toml";
import { isFile } from "../git/commit-files.ts";
import type { Tree } from "../git/tree.ts";
import { extractFromHcl, isBody, parseHcl, type Body } from "./hcl.ts";
import { summarise, type ModuleFile } from "./module-file.ts";
import { LOCK_FILE } from "./names.ts";
import type { Parsed } from "./parser-process.ts";

const MAX_MEGABYTES = 16;
const MAX_BYTES = MAX_MEGABYTES * 2 ** 20;
const FILE_NAME = /\b(template)?file\(\s*"(?:[^"\n]*\/)?([^"/\n]+)"/g;
const TOO_LARGE = { error: `it is larger than ${MAX_MEGABYTES} MB` };

/** One way to read blobs, remembered by blob id across commits and repositories. */
class Format<T> {
  readonly #parse: (text: string) => Promise<Parsed<T>>;
  readonly #known = new LRUCache<string, Parsed<T>>({
    maxSize: 8_000_000,
    sizeCalculation: (parsed) => JSON.stringify(parsed).length + 100,
  });

  constructor(parse: (text: string) => Promise<Parsed<T>>) {
    this.#parse = parse;
  }

  /** Reads what is not yet known with one git process. */
  async readAll(tree: Tree, paths: string[]): Promise<Map<string, Parsed<T>>> {
    const oid = (path: string) => tree.entries.get(path)?.lfs?.oid ?? tree.entries.get(path)?.oid ?? "";
    const found = new Map<string, Parsed<T>>();
    for (const path of paths) {
      const isHuge = (tree.entries.get(path)?.lfs?.size ?? 0) > MAX_BYTES;
      const known = isHuge ? TOO_LARGE : this.#known.get(oid(path));
      if (known) found.set(path, known);
    }
    const missing = paths.filter((path) => !found.has(path));
    for (const [path, text] of missing.length > 0 ? await tree.read(missing) : []) {
      const parsed =
        text.length > MAX_BYTES
          ? TOO_LARGE
          : (this.#known.get(oid(path)) ?? (await this.#parse(text.replace(/^\uFEFF/, ""))));
      if (!this.#known.has(oid(path))) this.#known.set(oid(path), parsed);
      found.set(path, parsed);
    }
    return found;
  }

  async read(tree: Tree, path: string): Promise<Parsed<T>> {
    return (await this.readAll(tree, [path])).get(path) ?? { error: "it is missing" };
  }
}
export type { Format };

/** In HCL's JSON syntax, a repeated key and a list of objects both mean several blocks. */
function repeated(earlier: unknown, later: unknown): unknown {
  const both = [earlier, later].flat();
  return both.every(isBody) ? both : later;
}

async function parseJson(text: string): Promise<Parsed<Body>> {
  try {
    // With a reviver, nesting too deep to walk later fails here.
    JSON.parse(text, (_, inner) => inner);
    const onDuplicateKey: OnDuplicateKey = ({ oldValue, newValue }) => repeated(oldValue, newValue);
    const parts = [parseWithRepeats(text, null, { parseNumber: Number, onDuplicateKey })].flat();
    if (!parts.every(isBody)) return { error: "it is not a JSON object" };
    const body = new Map<string, unknown>();
    for (const [key, value] of parts.flatMap((part) => Object.entries(part)))
      body.set(key, body.has(key) ? repeated(body.get(key), value) : value);
    return { value: Object.fromEntries(body) };
  } catch {
    // JSON.parse's own message quotes the text, which may hold a secret.
    return { error: "it is not valid JSON" };
  }
}

export const plainText = new Format(async (value) => ({ value }));
export const tomlBody = new Format<Body>(async (text) => {
  try {
    return { value: parseToml(text) };
  } catch (error) {
    // The library's own message quotes the text, which may hold a secret.
    return { error: `${error instanceof TomlError ? `line ${error.line}: ` : ""}it is not valid TOML` };
  }
});
/** The hosts of the providers in a lock file. */
export const lockedRegistries = new Format(async (text) => ({
  value: [...text.matchAll(/^provider\s+"([^"/]+)/gm)].map(([, host]) => host),
}));
// Terragrunt takes an include without a label beside labelled ones; the converter does not.
const hclBody = new Format((text) => parseHcl(text.replace(/^include\s*\{/m, 'include "" {')));
const jsonBody = new Format(parseJson);
const hclModuleFile = new Format((text) => extractFromHcl(text, summarise));
const jsonModuleFile = new Format<ModuleFile>(async (text) => {
  const parsed = await parseJson(text);
  return "error" in parsed ? parsed : { value: summarise(parsed.value) };
});

export function bodyFormat(path: string): Format<Body> {
  return path.endsWith(".json") ? jsonBody : hclBody;
}

export function moduleFormat(path: string): Format<ModuleFile> {
  return path.endsWith(".json") ? jsonModuleFile : hclModuleFile;
}

type AnyFormat = Pick<Format<unknown>, "readAll">;

function formatOf(path: string): AnyFormat | undefined {
  if (/\.(tf|tofu)(\.json)?$/.test(path)) return moduleFormat(path);
  if (/(\.(terraform|opentofu)-version|\.tool-versions|mise\.toml)$/.test(path)) return plainText;
  if (path.endsWith(LOCK_FILE)) return lockedRegistries;
  return /((?<!\.tm|\.tftest)\.hcl|\.tfvars|\.tfbackend)(\.json)?$/.test(path) ? bodyFormat(path) : undefined;
}

/** An LFS file is downloaded only for a root that reads it. */
function isAtHand(tree: Tree, path: string): boolean {
  const entry = tree.entries.get(path);
  return entry !== undefined && isFile(entry) && !entry.lfs;
}

/** The files that are named like a template in these calls. Only a root's own scope can tell the whole path. */
function likelyTemplates(tree: Tree, code: Iterable<Parsed<ModuleFile>>): string[] {
  const names = new Set<string | undefined>();
  for (const parsed of code)
    for (const { attribute, text } of "value" in parsed ? parsed.value.mentions : [])
      for (const [, isTemplate, name] of text.matchAll(FILE_NAME))
        if (isTemplate || attribute === "template") names.add(name);
  if (names.size === 0) return [];
  return [...tree.entries.keys()].filter((path) => names.has(posix.basename(path)) && isAtHand(tree, path));
}

/** Saves a git process for each file that would otherwise be read by itself. */
export async function readAhead(tree: Tree, paths: string[]): Promise<void> {
  const batches = new Map<AnyFormat, string[]>();
  for (const path of paths) {
    const format = isAtHand(tree, path) ? formatOf(path) : undefined;
    if (format && !batches.get(format)?.push(path)) batches.set(format, [path]);
  }
  const code = await hclModuleFile.readAll(tree, batches.get(hclModuleFile) ?? []);
  batches.delete(hclModuleFile);
  for (const [format, batch] of batches) await format.readAll(tree, batch);
  await plainText.readAll(tree, likelyTemplates(tree, code.values()));
}
