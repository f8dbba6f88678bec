// `providers lock` ignores the mirrors in the CLI config, though init takes its providers from them.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import picomatch from "picomatch";
import { bodiesOf, parseHcl } from "../../discovery/hcl.ts";
import { LOCK_FILE } from "../../discovery/names.ts";
import type { EngineName } from "../../runs/engines.ts";
import { readLinkedTextAt, unlessMissing } from "../files/job-files.ts";
import type { RootFolder } from "../root-folder.ts";
import type { Finished } from "../sandbox/sandbox.ts";
import { parseLockFile } from "./lock-file.ts";
import { REGISTRIES } from "./provider-needs.ts";

const ONLY_IN_STATE = /is not required by the\s+current\s+configuration/;

interface Source {
  /** What tells `providers lock` to use it. None for a provider's own registry. */
  flags: string[];
  include: string[];
  exclude: string[];
}

/** Has the engine add the checksums for `platforms` to the lock file of an initialised folder. */
export async function lockProviders(folder: RootFolder, platforms: string[]): Promise<Finished> {
  const { env } = folder.stepSite.sandbox;
  const lock = (more: string[]) =>
    folder.run("engine", ["providers", "lock", ...platforms.map((one) => `-platform=${one}`), ...more], {
      env: { TF_CLI_ARGS: "-no-color" },
    });
  const isChosen = /-(?:fs|net|oci)-mirror\b/.test(env.TF_CLI_ARGS_providers_lock ?? "");
  const sources = isChosen ? [] : await sourcesIn(env, folder.engine.name);
  if (sources.every(({ flags }) => flags.length === 0)) return lock([]);

  const { tree, workingDir } = folder.codePlace;
  for (const { address } of await parseLockFile(await readLinkedTextAt(tree, join(workingDir, LOCK_FILE)))) {
    const failures: Finished[] = [];
    const serving = sources.filter((source) => serves(source, address, folder.engine.name));
    if (serving.length === 0) {
      const stderr = `No registry, network mirror or filesystem mirror in the worker's CLI config serves ${address}. Name a source of its checksums in TF_CLI_ARGS_providers_lock.`;
      return { code: 1, stdout: "", stderr };
    }
    for (const { flags } of serving) {
      const result = await lock([...flags, address]);
      if (result.code === 0 || ONLY_IN_STATE.test(result.stderr)) break;
      failures.push(result);
    }
    const [first] = failures;
    if (first && failures.length === serving.length)
      return { ...first, stderr: failures.map(({ stderr }) => stderr).join("") };
  }
  return { code: 0, stdout: "", stderr: "" };
}

/** Registries come first, since only they give signed checksums for every platform. */
async function sourcesIn(env: Record<string, string>, engine: EngineName): Promise<Source[]> {
  const inHome =
    engine === "opentofu" ? [".tofurc", ".terraformrc", ".config/opentofu/tofurc"] : [".terraformrc"];
  const paths = env.TF_CLI_CONFIG_FILE
    ? [env.TF_CLI_CONFIG_FILE]
    : inHome.map((name) => join(env.HOME ?? "/", name));
  const texts = await Promise.all(paths.map((path) => unlessMissing(readFile(path, "utf8"))));
  const parsed = await parseHcl(texts.find((text) => text !== undefined) ?? "");
  const [methods] = "value" in parsed ? bodiesOf(parsed.value.provider_installation) : [];
  const of = (method: string, flags: (body: Record<string, unknown>) => string[]) =>
    bodiesOf(methods?.[method]).map((body) => ({
      flags: flags(body),
      include: [body.include ?? []].flat().map(String),
      exclude: [body.exclude ?? []].flat().map(String),
    }));
  return [
    ...of("direct", () => []),
    ...of("network_mirror", ({ url }) => [`-net-mirror=${String(url)}`]),
    ...of("filesystem_mirror", ({ path }) => [`-fs-mirror=${String(path)}`]),
  ];
}

function serves({ include, exclude }: Source, address: string, engine: EngineName): boolean {
  const matches = (pattern: string) =>
    picomatch.isMatch(
      address,
      pattern.split("/").length === 2 ? `${REGISTRIES[engine]}/${pattern}` : pattern,
      {
        nocase: true,
      },
    );
  return (include.length === 0 || include.some(matches)) && !exclude.some(matches);
}
