import { lstat, lutimes, mkdir, mkdtemp, readFile, realpath, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { LOCK_FILE } from "../../discovery/names.ts";
import { Refusal } from "../../support/errors.ts";
import { hashOf } from "../../support/hash.ts";
import { EngineFailure } from "../engine-failure.ts";
import type { Engine } from "../engines/engines.ts";
import { linkAt, removeTree, unlessMissing } from "../files/job-files.ts";
import { namesIn, readCached, writeRecord } from "../files/records.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { formatLockFile, lockedProviderSchema, parseLockFile } from "./lock-file.ts";
import type { ProviderNeed } from "./provider-needs.ts";

/** How long "the newest version that fits" stays the answer, for a provider that no lock file names. */
export const FLOATING_MS = 24 * 60 * 60 * 1000;

const ADDRESS = /^[a-z0-9][a-z0-9.:-]*(\/[a-z0-9][a-z0-9_-]*){2}$/;

export const storedProviderSchema = lockedProviderSchema.extend({
  platform: z.string(),
  /** The unpacked package: in the store, or in the operator's own unpacked mirror. */
  path: z.string(),
});
export type StoredProvider = z.output<typeof storedProviderSchema>;

const answerSchema = z.object({ provider: storedProviderSchema, expires: z.number().optional() });
type Answer = z.output<typeof answerSchema>;

/** The job on whose behalf, and with whose CLI config, a provider is fetched. */
export interface Installer {
  engine: Engine;
  sandbox: Sandbox;
  signal: AbortSignal;
  /** An earlier answer to which version is the newest does not count. */
  upgradesSince?: number;
}

/** Where a package lies below a plugin folder. */
export function packagePath({ address, version, platform }: StoredProvider): string {
  return join(address, version, platform);
}

/**
 * Providers, unpacked once for all roots. A package is installed by an init of the bot's own making, which
 * reads nothing of any branch and starts no provider. It enters by one rename and is never written again.
 */
export class ProviderStore {
  readonly #packages: string;
  readonly #answers: string;
  readonly #staging: string;
  readonly #installing = new Map<string, Promise<unknown>>();

  constructor(dir: string) {
    this.#packages = join(dir, "packages");
    this.#answers = join(dir, "answers");
    this.#staging = join(dir, "staging");
  }

  /** Deletes the downloads that a killed bot left unfinished. */
  async load(): Promise<void> {
    await removeTree(this.#staging).catch(() => undefined);
  }

  async known(need: ProviderNeed, installer: Installer): Promise<StoredProvider | undefined> {
    const answer = await readCached(answerSchema, this.#answerPath(need, installer));
    if (!answer) return undefined;
    const { expires = Infinity } = answer;
    if (expires < Date.now() || expires - FLOATING_MS < (installer.upgradesSince ?? 0)) return undefined;
    return (await this.use(answer.provider)) ? answer.provider : undefined;
  }

  async provide(need: ProviderNeed, installer: Installer): Promise<StoredProvider> {
    if (!ADDRESS.test(need.address)) throw new Refusal(`${need.address} is not a provider's source address.`);
    for (;;) {
      const known = await this.known(need, installer);
      if (known) return known;
      const other = this.#installing.get(need.address);
      if (!other) break;
      await settledOrAborted(other, installer.signal);
    }
    const installing = this.#install(need, installer).finally(() => this.#installing.delete(need.address));
    this.#installing.set(need.address, installing);
    return installing;
  }

  /** Notes the use, which spares the package from collection. False if it is gone. */
  async use(provider: StoredProvider): Promise<boolean> {
    const entry = join(this.#packages, packagePath(provider));
    await unlessMissing(lutimes(entry, new Date(), new Date()));
    return (await unlessMissing(realpath(entry))) === provider.path;
  }

  /** Deletes the packages last used before `cutoff`, but for the paths in use. */
  async collect(cutoff: number, inUse: string[]): Promise<void> {
    for (const path of await pathsBelow(this.#packages, 5)) {
      const entry = join(this.#packages, path);
      if (inUse.includes(entry) || (await lstat(entry)).mtimeMs >= cutoff) continue;
      const staging = await this.#newStaging();
      await rename(entry, join(staging, "old"));
      await removeTree(staging);
    }
    for (const name of await namesIn(this.#answers)) {
      const answer = name.endsWith(".json") && (await readCached(answerSchema, join(this.#answers, name)));
      if (answer && !(await unlessMissing(lstat(join(this.#packages, packagePath(answer.provider)))))) {
        await removeTree(join(this.#answers, name));
      }
    }
  }

  async #install(need: ProviderNeed, installer: Installer): Promise<StoredProvider> {
    const { address, constraint, hashes } = need;
    const staging = await this.#newStaging();
    try {
      const cache = join(staging, "cache");
      await mkdir(cache);
      const it = { source: address, version: constraint || undefined };
      const configuration = { terraform: { required_providers: { [address.split("/")[2] ?? ""]: it } } };
      await writeFile(join(staging, "main.tf.json"), JSON.stringify(configuration));
      await this.#init(need, staging, installer);

      const [locked] = await parseLockFile(await readFile(join(staging, LOCK_FILE), "utf8"));
      if (!locked) throw new Error(`The engine locked no version of ${address}.`);
      const release = join(address, locked.version);
      const platforms = await namesIn(join(staging, ".terraform/providers", release));
      const platform = platforms.find((name) => !name.endsWith(".lock")) ?? "";
      const entry = join(this.#packages, release, platform);
      if (!(await unlessMissing(realpath(entry)))) {
        // The cache holds a download, or a link to an unpacked mirror.
        await mkdir(dirname(entry), { recursive: true });
        await removeTree(entry);
        await rename(join(cache, release, platform), entry);
      }
      const provider = { ...locked, platform, path: await realpath(entry) };
      await this.use(provider);
      const expires = hashes.length > 0 ? undefined : Date.now() + FLOATING_MS;
      await writeRecord(this.#answerPath(need, installer), { provider, expires } satisfies Answer);
      return provider;
    } finally {
      await removeTree(staging);
    }
  }

  async #init({ address, constraint, hashes }: ProviderNeed, cwd: string, { engine, sandbox }: Installer) {
    const cache = join(cwd, "cache");
    const init = (args: string[]) =>
      sandbox.run({
        file: engine.path,
        args: ["init", "-backend=false", "-input=false", "-no-color", ...args],
        cwd,
        writable: [cwd],
        readable: [this.#packages],
        env: {
          TF_CLI_ARGS: "",
          TF_CLI_ARGS_init: "",
          TF_WORKSPACE: "default",
          TF_PLUGIN_CACHE_DIR: cache,
          TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE: hashes.length > 0 ? "" : "1",
        },
      });
    const stored = await pathsBelow(join(this.#packages, address), 2);
    if (hashes.length > 0) {
      await writeFile(join(cwd, LOCK_FILE), formatLockFile([{ address, version: constraint, hashes }]));
      // The stored package may match already. Hashes of zip files can be checked only against a download.
      const isStored = stored.some((path) => dirname(path) === constraint);
      if (isStored && (await init([`-plugin-dir=${this.#packages}`])).code === 0) return;
      await removeTree(join(cwd, ".terraform"));
      await removeTree(join(cache, address));
    } else {
      // With no hashes to match, the engine takes a cached package as it is, and downloads only a new version.
      for (const path of stored)
        await linkAt(cache, join(address, path), join(this.#packages, address, path));
    }
    const result = await init([]);
    if (result.code !== 0) throw new EngineFailure(result);
  }

  async #newStaging(): Promise<string> {
    await mkdir(this.#staging, { recursive: true });
    return mkdtemp(`${this.#staging}/`);
  }

  #answerPath(need: ProviderNeed, { sandbox }: Installer): string {
    return join(this.#answers, `${hashOf([need, sandbox.env.TF_CLI_CONFIG_FILE])}.json`);
  }
}

async function pathsBelow(dir: string, depth: number): Promise<string[]> {
  if (depth === 0) return [""];
  const paths = (await namesIn(dir)).map(async (name) =>
    (await pathsBelow(join(dir, name), depth - 1)).map((path) => join(name, path)),
  );
  return (await Promise.all(paths)).flat();
}

async function settledOrAborted(promise: Promise<unknown>, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  await new Promise((resolve) => {
    signal.addEventListener("abort", resolve, { once: true });
    promise.then(resolve, resolve);
  });
  signal.throwIfAborted();
}
