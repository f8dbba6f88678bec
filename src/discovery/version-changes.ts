// The versions of providers and modules that differ between two commits, as far as their code tells.
import { posix } from "node:path";
import type { RootName } from "../runs/names.ts";
import type { VersionChange } from "../runs/versions.ts";
import { plainText } from "./documents.ts";
import { labelled, parseHcl } from "./hcl.ts";
import { variantIn, type Layout, type RootDefinition, type Variant } from "./layout.ts";
import { refOf, type ExternalModule } from "./module-source.ts";
import { LOCK_FILE } from "./names.ts";
import { Reader } from "./reader.ts";
import { textOf } from "./values.ts";

const UNIT_SOURCE = "terraform.source";
const ANY = "any version";
const LOCAL = "a local folder";

/** Undefined for a new root, which has nothing to compare with. */
export async function versionChanges(
  before: Layout,
  after: Layout,
  root: RootName,
): Promise<VersionChange[] | undefined> {
  const [was, is] = [variantIn(before, root), variantIn(after, root)];
  if (!was || !is) return undefined;
  if (was.definition.initKey === is.definition.initKey) return [];
  const [old, now] = await Promise.all([providersOf(before, was), providersOf(after, is)]);
  const providers = [...now.versions].flatMap(([name, to]): VersionChange[] => {
    // Without a lock file, nothing tells which providers the modules brought in.
    const from = old.versions.get(name) ?? (old.isLocked || !now.isLocked ? undefined : ANY);
    return from === to ? [] : [{ kind: "provider", name, from, to }];
  });
  const changes = [...providers, ...moduleChanges(was.definition, is.definition)];
  // What seems new may have been in a file that did not parse.
  return was.definition.error ? changes.filter(({ from }) => from !== undefined) : changes;
}

/** Each provider's locked version, or else its constraint. */
async function providersOf({ folders }: Layout, { definition, candidate }: Variant) {
  const reader = new Reader(folders);
  // Terragrunt puts the unit's own lock file over its source's.
  const paths = [definition.dir, ...candidate.wraps.slice(0, 1)].map((dir) => posix.join(dir, LOCK_FILE));
  const text = (await reader.glanceAll(paths, plainText)).find((found) => found !== undefined);
  const parsed = text === undefined ? undefined : await parseHcl(text);
  const locked = parsed && "value" in parsed ? labelled(parsed.value.provider) : [];
  const versions = new Map([
    ...definition.providers.map(
      ({ source, constraint }) => [providerName(source), constraint ?? ANY] as const,
    ),
    ...locked.map(([address, { version }]) => [providerName(address), textOf(version)] as const),
  ]);
  return { versions, isLocked: locked.length > 0 };
}

export function providerName(address: string): string {
  return address.toLowerCase().replace(/^registry\.(?:terraform\.io|opentofu\.org)\//, "");
}

function moduleChanges(before: RootDefinition, after: RootDefinition): VersionChange[] {
  const [old, now] = [callsOf(before), callsOf(after)];
  return [...new Set([...now.keys(), ...old.keys()])].flatMap((address): VersionChange[] => {
    const [was, is] = [
      old.get(address) ?? localCall(before, address),
      now.get(address) ?? localCall(after, address),
    ];
    if (!is || (was?.source === is.source && was.version === is.version)) return [];
    const isSameSource = was?.source === is.source;
    const told = ({ source, version }: Call) =>
      isSameSource ? (version ?? "the latest") : [source, version].filter(Boolean).join(" ");
    const name = address === UNIT_SOURCE && isSameSource ? is.source : address;
    return [{ kind: "module", name, from: was && told(was), to: told(is) }];
  });
}

interface Call {
  source: string;
  version?: string;
}

function callsOf({ modules }: RootDefinition): Map<string, Call> {
  return new Map(modules.map((module) => [module.address, callOf(module)]));
}

function localCall({ kind, declared }: RootDefinition, address: string): Call | undefined {
  const exists = address === UNIT_SOURCE ? kind === "terragrunt" : declared.includes(address);
  return exists ? { source: LOCAL } : undefined;
}

/** A login or a query may hold a key, and a change of protocol is no change of version. */
function callOf({ source, version }: ExternalModule): Call {
  const [address = "", query] = source.split("?");
  const settings = new URLSearchParams(query);
  return {
    source: address
      .replace(/^(?:\w+::)?(?:[\w+]+:\/\/(?:[^/]*@)?\/?|[^/@]+@)?/, "")
      .replace(/^([^/:]+):(?!\d+\/)/, "$1/")
      .replace(/\.git(?=\/\/|$)/, ""),
    version:
      version?.replace(/^\s*=\s*/, "") ??
      refOf(source) ??
      settings.get("version") ??
      settings.get("digest") ??
      undefined,
  };
}
