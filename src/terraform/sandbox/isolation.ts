import { homedir, tmpdir } from "node:os";
import { isAbsolute, resolve } from "node:path";
import { execa } from "execa";
import { LRUCache } from "lru-cache";
import which from "which";
import { Refusal } from "../../support/errors.ts";
import type { Command } from "../../support/shell.ts";
import { credentialPaths, expandHome } from "./credential-files.ts";
import { isWithin, mountArguments, realPathOf, traceAll, type Moved, type Trace } from "./mount-table.ts";
import { forbidden, NOT_INSTALLED, NOT_LINUX, type Obstacle } from "./remedies.ts";
import { SYSTEM_PATHS, toolPaths } from "./tool-paths.ts";

const PROBE_TIMEOUT_MS = 30_000;
/** A drift check starts many sandboxes a second, and the system's paths are hundreds. */
const TRACES_MS = 1000;
const SPARE_HOME = "/tmp/home";
const CONFINEMENT = [
  "--unshare-user",
  "--unshare-pid",
  "--unshare-ipc",
  "--new-session",
  "--cap-drop",
  "ALL",
];

export interface Access {
  writable: string[];
  /** The work folder's clone. Without a sandbox it cannot be moved. */
  clone?: Moved;
  /** Those that do not exist are left out. */
  readable: string[];
}

/** A path on the worker as a job names it. */
function seenByJob(path: string, clone: Moved | undefined): string {
  return clone && isWithin(path, clone.dir) ? clone.seenAt + path.slice(clone.dir.length) : path;
}

/** Runs a branch's code under bubblewrap, where it sees its own folder, tools and its own credentials. */
export class Isolation {
  readonly active: boolean;
  /** Why `auto` runs without a sandbox. */
  readonly fallbackReason: string | undefined;
  readonly #bwrap: string | undefined;
  readonly #hidden: string[];
  readonly #toolsByPath = new Map<string, string[]>();
  readonly #tracesByPath = new LRUCache<string, Trace[]>({ max: 10, ttl: TRACES_MS });

  private constructor(o: { bwrap?: string; hidden?: string[]; fallbackReason?: string }) {
    this.active = o.bwrap !== undefined;
    this.fallbackReason = o.fallbackReason;
    this.#bwrap = o.bwrap;
    this.#hidden = o.hidden ?? [];
  }

  /** `hidden` paths stay invisible even under a mounted folder, but for the parts of them that `wrap` is given. */
  static async probe(
    mode: "auto" | "bubblewrap" | "none",
    o: { env: Record<string, string>; hidden: string[] },
  ): Promise<Isolation> {
    if (mode === "none") return new Isolation({});
    const bwrap = await which("bwrap", { path: o.env.PATH ?? "/usr/bin", nothrow: true });
    const hidden = [...o.hidden, ".env"].map((path) => resolve(path));
    const isolation = new Isolation({ bwrap: bwrap ? resolve(bwrap) : undefined, hidden });
    const obstacle = await isolation.#obstacle(o.env);
    if (!obstacle) return isolation;
    if (mode === "auto") return new Isolation({ fallbackReason: obstacle.reason });
    throw new Refusal(
      `A worker needs its sandbox, but ${obstacle.reason}.\n${obstacle.remedy}\n\n` +
        "Or write isolation: none in tfchat.yml. Whoever may plan can then read the bot's tokens and change its store.",
    );
  }

  /** Paths keep their names inside, but for the clone's. System, tool and credential paths are added here. */
  wrap(command: Command, access: Access): Command {
    if (!this.#bwrap) return command;
    const env = { ...command.env };
    const home = env.HOME && isAbsolute(env.HOME) && env.HOME !== "/" ? env.HOME : SPARE_HOME;
    env.HOME = home;
    const { clone } = access;
    const writable = [...access.writable, ...(clone ? [clone.dir, clone.seenAt] : [])];
    if (!access.writable.some((folder) => isWithin(env.TMPDIR ?? "", resolve(folder)))) delete env.TMPDIR;

    const credentials = credentialPaths(env, home, writable);
    // A service account's home is often the data folder itself. Its dot files are still the operator's.
    const dotFiles = credentials.readable.filter((path) => path.startsWith(`${home}/.`));
    const homeIsHidden = this.#hidden.some((path) => isWithin(realPathOf(home), realPathOf(path)));
    const program = isAbsolute(command.file) ? [command.file] : [];
    const mounts = mountArguments({
      writable: access.writable,
      moved: clone,
      named: [
        ...access.readable.map((path) => expandHome(path, home)),
        ...program,
        ...(homeIsHidden ? dotFiles : []),
      ],
      implied: credentials.readable,
      system: this.#system(env.PATH ?? "", home),
      scratch: ["/tmp", "/var/tmp", home, ...credentials.scratch],
      hidden: this.#hidden,
    });
    const args = [
      CONFINEMENT,
      ["--dev", "/dev"],
      mounts,
      ["--proc", "/proc", "--remount-ro", "/", "--chdir", seenByJob(resolve(command.cwd), clone)],
      ["--", command.file, ...command.args],
    ].flat();
    return { file: this.#bwrap, args, cwd: command.cwd, env, isSandbox: true };
  }

  #system(searchPath: string, home: string): Trace[] {
    const known = this.#tracesByPath.get(searchPath);
    const traces = known ?? traceAll([...SYSTEM_PATHS, ...this.#tools(searchPath, home)]);
    if (!known) this.#tracesByPath.set(searchPath, traces);
    return traces;
  }

  #tools(searchPath: string, home: string): string[] {
    const privatePaths = [home, homedir(), tmpdir(), process.cwd(), ...this.#hidden];
    const tools = this.#toolsByPath.get(searchPath) ?? toolPaths(searchPath, privatePaths);
    this.#toolsByPath.set(searchPath, tools);
    return tools;
  }

  /** Builds a real sandbox, since many systems have bubblewrap but forbid its namespaces. */
  async #obstacle(botEnv: Record<string, string>): Promise<Obstacle | undefined> {
    if (process.platform !== "linux") return NOT_LINUX;
    if (!this.#bwrap) return NOT_INSTALLED;
    const env = { PATH: botEnv.PATH ?? "", HOME: botEnv.HOME ?? "" };
    const trial = this.wrap(
      { file: "/bin/sh", args: ["-c", ":"], cwd: "/", env },
      { writable: [], readable: [] },
    );
    const result = await execa(trial.file, trial.args, {
      env: trial.env,
      extendEnv: false,
      stdio: ["ignore", "ignore", "pipe"],
      timeout: PROBE_TIMEOUT_MS,
      reject: false,
    });
    if (!result.failed) return undefined;
    const cause =
      result.stderr.trim() || (result.timedOut ? "no answer" : (result.code ?? `exit ${result.exitCode}`));
    return forbidden(realPathOf(this.#bwrap), cause);
  }
}
