import { existsSync, statSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, rm, writeFile } from "node:fs/promises";
import { delimiter, dirname, join, resolve } from "node:path";
import { execa } from "execa";
import semver from "semver";
import which from "which";
import type { Config } from "../../config/schema.ts";
import { Refusal } from "../../support/errors.ts";
import { PROGRAMS, TITLES, type EngineName } from "../../runs/engines.ts";
import { ReleaseSite } from "./engine-releases.ts";
import { parseConstraint } from "../../discovery/version-constraint.ts";

export interface Engine {
  name: EngineName;
  version: string;
  path: string;
}

interface Options {
  /** Where downloads are kept. */
  dir: string;
  env: Record<string, string>;
  mirrors: Config["engine_mirrors"];
  /** How long a release site may say nothing. */
  silenceMs?: number;
}

const SILENCE_MS = 30_000;
const VERSION_TIMEOUT_MS = 60_000;

/** Finds the Terraform or OpenTofu that a root asks for. */
export class Engines {
  readonly #options: Options;
  readonly #banners = new Map<string, Promise<string>>();
  readonly #downloads = new Map<string, Promise<Engine>>();

  constructor(options: Options) {
    this.#options = { ...options, dir: resolve(options.dir) };
  }

  /** An installed engine if one matches, or else the newest matching release, downloaded once. */
  async resolve(name: EngineName, constraint?: string): Promise<Engine> {
    const installed = await this.installed(name, constraint);
    if (installed) return installed;
    const text = constraint?.trim() || "latest";
    const { exact, allows } = parseConstraint(text);
    const { env, mirrors, silenceMs = SILENCE_MS } = this.#options;
    const site = new ReleaseSite(name, { mirror: mirrors[name], env, silenceMs });
    try {
      const [version] = semver.rsort((exact ? [exact] : await site.versions()).filter(allows));
      if (!version) throw new Refusal("No release matches it either.");
      return await this.#downloadOnce(name, version, site);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const versions = new Set((await this.#all(name)).map((engine) => engine.version));
      throw new Refusal(
        `This worker has no ${TITLES[name]} that matches "${text}" (it has ${[...versions].join(", ") || "none"}). ${error.message} ` +
          `Check the version, put a matching ${PROGRAMS[name]} on the worker's PATH, or set engine_mirrors in tfchat.yml.`,
      );
    }
  }

  /** The first match on PATH, then the newest among earlier downloads. Never asks the network. */
  async installed(name: EngineName, constraint?: string): Promise<Engine | undefined> {
    const wanted = constraint?.trim() ? parseConstraint(constraint) : undefined;
    const matches = (await this.#all(name)).filter((engine) => wanted?.allows(engine.version) ?? true);
    if (wanted?.newest) matches.sort((a, b) => semver.rcompare(a.version, b.version));
    return matches[0];
  }

  async #all(name: EngineName): Promise<Engine[]> {
    const folders = (this.#options.env.PATH ?? "").split(delimiter).filter((folder) => folder !== "");
    const onPath = await Promise.all(
      [...new Set(folders)].map(async (folder) => {
        const file = resolve(folder, PROGRAMS[name]);
        const path = existsSync(file) && which.sync(file, { nothrow: true });
        const version = path && (await this.#versionOf(name, path));
        return path && version ? [{ name, version, path }] : [];
      }),
    );
    const store = join(this.#options.dir, name);
    const versions = existsSync(store) ? (await readdir(store)).filter((entry) => semver.valid(entry)) : [];
    const downloaded = semver.rsort(versions).map((version) => this.#downloaded(name, version));
    return [...onPath.flat(), ...downloaded.filter((engine) => existsSync(engine.path))];
  }

  /** Undefined for a program that does not run or is the other engine. An upgrade in place is noticed. */
  async #versionOf(name: EngineName, path: string): Promise<string | undefined> {
    const { dev, ino, size, mtimeMs } = statSync(path);
    const key = [name, dev, ino, size, mtimeMs].join();
    const banner = this.#banners.get(key) ?? this.#askVersion(key, path);
    this.#banners.set(key, banner);
    const printed = new RegExp(`^${TITLES[name]} v(\\S+)`, "m").exec(await banner)?.[1];
    return semver.valid(printed) ?? undefined;
  }

  async #askVersion(key: string, path: string): Promise<string> {
    const { PATH, HOME } = this.#options.env;
    const result = await execa(path, ["version"], {
      cwd: "/",
      env: { PATH, HOME, CHECKPOINT_DISABLE: "1" },
      extendEnv: false,
      stdin: "ignore",
      timeout: VERSION_TIMEOUT_MS,
      reject: false,
    });
    // A busy machine's failure to run it says nothing about the next attempt.
    if (result.exitCode === undefined) this.#banners.delete(key);
    return result.failed ? "" : result.stdout;
  }

  #downloaded(name: EngineName, version: string): Engine {
    return { name, version, path: join(this.#options.dir, name, version, PROGRAMS[name]) };
  }

  #downloadOnce(name: EngineName, version: string, site: ReleaseSite): Promise<Engine> {
    const engine = this.#downloaded(name, version);
    const download =
      this.#downloads.get(engine.path) ??
      this.#download(engine, site).finally(() => this.#downloads.delete(engine.path));
    this.#downloads.set(engine.path, download);
    return download;
  }

  /** The program gets its final name only when it is whole and has been seen to run. */
  async #download(engine: Engine, site: ReleaseSite): Promise<Engine> {
    if (existsSync(engine.path)) return engine;
    const program = await site.program(engine.version);
    await mkdir(this.#options.dir, { recursive: true });
    const staging = await mkdtemp(join(this.#options.dir, "download-"));
    try {
      const draft = join(staging, PROGRAMS[engine.name]);
      await writeFile(draft, program, { mode: 0o755, flush: true });
      const version = await this.#versionOf(engine.name, draft);
      if (version !== engine.version) {
        const fault = version ? `calls itself ${version}` : "does not run on this worker";
        throw new Refusal(`The download of ${engine.version} ${fault}, so it was discarded.`);
      }
      await mkdir(dirname(engine.path), { recursive: true });
      await rename(draft, engine.path);
      return engine;
    } finally {
      await rm(staging, { recursive: true, force: true });
    }
  }
}
