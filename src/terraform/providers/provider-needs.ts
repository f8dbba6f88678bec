import picomatch from "picomatch";
import { Refusal } from "../../support/errors.ts";
import type { Engine } from "../engines/engines.ts";
import type { LockedProvider } from "./lock-file.ts";

/** With hashes, `constraint` is the exact version that a lock file names. */
export interface ProviderNeed {
  address: string;
  constraint: string;
  hashes: string[];
}

export const REGISTRIES = { terraform: "registry.terraform.io", opentofu: "registry.opentofu.org" };
const SEARCH =
  /- (?:Finding latest version of (\S+)\.\.\.|Finding (\S+) versions matching "(.*)"\.\.\.|Reusing previous version of (\S+) from the dependency lock file)/g;

export function needOf({ address, version, hashes }: LockedProvider): ProviderNeed {
  return { address, constraint: version, hashes };
}

/**
 * The providers that an init looked for. Only the engine knows them all, with their merged constraints:
 * modules from elsewhere ask for some, and so do resources that are in the state alone.
 */
export function needsIn(
  initOutput: string,
  engine: Engine["name"],
  locked: LockedProvider[],
): ProviderNeed[] {
  return [...initOutput.matchAll(SEARCH)].map(([, latest, constrained, constraint = "", reused]) => {
    const source = latest ?? constrained ?? reused ?? "";
    const address = source.split("/").length === 2 ? `${REGISTRIES[engine]}/${source}` : source;
    const entry = locked.find((provider) => provider.address === address);
    if (entry) return needOf(entry);
    // OpenTofu keeps the versions of a lock file that Terraform wrote, but has builds of its own.
    const foreign = locked.find((provider) => provider.address === `${REGISTRIES.terraform}/${source}`);
    return { address, constraint: (reused && foreign?.version) || constraint, hashes: [] };
  });
}

/** A glob without a host stands for either public registry, and for no other host. */
export function isAllowed(address: string, globs: string[] | undefined): boolean {
  const [host = "", ...name] = address.split("/");
  const spellings = Object.values(REGISTRIES).includes(host)
    ? [name.join("/"), ...Object.values(REGISTRIES).map((registry) => [registry, ...name].join("/"))]
    : [address];
  return !globs || spellings.some((spelling) => picomatch.isMatch(spelling, globs, { nocase: true }));
}

export function refuseForbidden(providers: { address: string }[], globs: string[] | undefined): void {
  const forbidden = new Set(providers.map(({ address }) => address).filter((it) => !isAllowed(it, globs)));
  if (forbidden.size === 0) return;
  throw new Refusal(
    `This root, a module that it calls or its state needs ${[...forbidden].join(", ")}, which allowed_providers ` +
      `(${globs?.join(", ") || "none"}) does not include. Do without it, or ask the operator to allow it.`,
  );
}
