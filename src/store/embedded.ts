import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdir, open, readdir, realpath, rename, rm } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import { Redis } from "ioredis";
import pRetry, { AbortError } from "p-retry";
import which from "which";
import { Refusal } from "../support/errors.ts";
import { freeBytes } from "../support/free-space.ts";
import { readUnlessBlank, writeWhole } from "../support/whole-file.ts";
import { AppendOnlyFiles } from "./append-only-files.ts";
import { privateTempDir } from "./private-temp-dir.ts";

const SERVERS = ["valkey-server", "redis-server"];
/** The longest socket path that both Linux and macOS accept. */
const LONGEST_SOCKET_PATH = 103;
const POLL = { retries: 6000, factor: 1, minTimeout: 10, maxRetryTime: 60_000 };
const ANSWER_MS = 5000;
const LEAST_FREE_BYTES = 64 * 1024;

export class DamagedStore extends Refusal {
  readonly damage: string;

  constructor(damage: string) {
    super(
      `${damage}\nIf the store is damaged, holds and locks may be missing. Stop tfchat, and run this with the bot's --config or TFCHAT_DATA_DIR. It keeps a copy of the files, and saves what can be read:\n\n  tfchat recover`,
    );
    this.damage = damage;
  }
}

/** The Redis or Valkey of a bot that runs alone. Whoever starts it must hold the data folder's lock. */
export class EmbeddedServer {
  readonly socket: string;
  readonly #dir: string;
  readonly #files: AppendOnlyFiles;

  private constructor(dir: string, socket: string) {
    this.#dir = dir;
    this.#files = new AppendOnlyFiles(dir);
    this.socket = socket;
  }

  static async in(dataDir: string): Promise<EmbeddedServer> {
    await mkdir(join(dataDir, "store"), { recursive: true, mode: 0o700 });
    const dir = await realpath(join(dataDir, "store"));
    const fits = Buffer.byteLength(join(dir, "redis.sock")) <= LONGEST_SOCKET_PATH;
    return new EmbeddedServer(dir, join(fits ? dir : await privateTempDir(dir), "redis.sock"));
  }

  /** A server that is frozen or still loading is running too: only a socket that nobody holds says otherwise. */
  async isRunning(): Promise<boolean> {
    const socket = connect(this.socket);
    try {
      await once(socket, "connect");
      return true;
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === "EAGAIN";
    } finally {
      socket.destroy();
    }
  }

  /** Adopts the server that outlived a killed bot: a second one on the same files would diverge from it. */
  async start(): Promise<void> {
    const log = join(this.#dir, "server.log");
    const program = (await this.isRunning()) ? undefined : await this.#program();
    if (program) {
      // The server would end at its first write, with no room to log why, and that would look like damage.
      if ((await freeBytes(this.#dir)) < LEAST_FREE_BYTES)
        throw new Refusal(
          `The embedded store cannot start, since the disk of ${this.#dir} is full. Free some space.`,
        );
      await this.refuseDamage();
      // The server cuts off a command that a kill left half written.
      await this.#files.forgetSums();
    }
    const child =
      program &&
      spawn(program.path, this.#arguments(log), {
        // Its own process group, so that Ctrl-C does not take the store from under a running apply.
        detached: true,
        stdio: "ignore",
        env: {},
      });
    if (child) await once(child, "spawn");
    child?.unref();
    await pRetry(async () => {
      if (await this.#ask((redis) => redis.dbsize().then(() => true))) return;
      if (child && (child.exitCode ?? child.signalCode) !== null)
        throw new AbortError(new DamagedStore(`The embedded store did not start. See ${log}.`));
      throw new Refusal(`The embedded store does not answer. See ${log}.`);
    }, POLL);
    // Only now, so that a server which could not read the data is not named as its maker.
    if (program?.isNew) await writeWhole(join(this.#dir, "server"), program.name);
    await this.#files.extendSums().catch(() => {});
  }

  /** For a server that is not running. */
  async refuseDamage(): Promise<void> {
    const damage = await this.#files.findDamage();
    if (damage) throw new DamagedStore(damage);
  }

  /** Keeps the checksums up with a running server. It still has in memory what its files have lost. */
  async guardFiles(): Promise<void> {
    if (!(await this.#files.extendSums())) await this.#ask((redis) => redis.bgrewriteaof());
  }

  /** Cuts the files of a stopped server back to what it can read. */
  async salvage({ discard }: { discard: boolean }): Promise<void> {
    await this.#files.forgetSums();
    if (discard) return this.#files.remove();
    await this.#files.mendManifest();
    const { name, path } = await this.#program();
    // Under this name, the server is its own checker. The next start shows whether it succeeded.
    const argv0 = name.replace("server", "check-aof");
    const options = { argv0, input: "y\n", extendEnv: false, reject: false };
    for (const file of await this.#files.logs()) await execa(path, ["--fix", file], options);
  }

  async stop(): Promise<void> {
    if (!(await this.isRunning())) return;
    await this.#ask((redis) => redis.shutdown());
    await this.#files.extendSums().catch(() => {});
  }

  /** Copies the store's files to `backup`, in place of any older copy. The server is stopped meanwhile. */
  async backUp(backup: string): Promise<void> {
    await this.stop();
    await pRetry(async () => {
      if (await this.isRunning())
        throw new Refusal("The embedded store does not stop, so it cannot be backed up.");
    }, POLL);
    await this.copyTo(backup);
    await this.start();
  }

  /** For a server that is not running. */
  async copyTo(backup: string): Promise<void> {
    const draft = `${backup}.partial`;
    await rm(draft, { recursive: true, force: true });
    await cp(this.#dir, draft, { recursive: true, filter: (path) => path !== this.socket });
    for (const name of [...(await readdir(draft, { recursive: true })), "."]) {
      const file = await open(join(draft, name));
      await file.sync().finally(() => file.close());
    }
    await rm(backup, { recursive: true, force: true });
    await rename(draft, backup);
  }

  /** Redis cannot read what Valkey wrote, so the data stays with the server that made it. */
  async #program(): Promise<{ name: string; path: string; isNew: boolean }> {
    const recorded = (await readUnlessBlank(join(this.#dir, "server")))?.trim() ?? "";
    const candidates = SERVERS.includes(recorded) ? [recorded] : SERVERS;
    for (const name of candidates) {
      const path = await which(name, { nothrow: true });
      if (path) return { name, path, isNew: name !== recorded };
    }
    throw new Refusal(
      `The embedded store needs ${candidates.join(" or ")} on PATH. Install it, or set REDIS_URL.`,
    );
  }

  #arguments(log: string): string[] {
    const settings = {
      port: "0",
      unixsocket: this.socket,
      unixsocketperm: "600",
      dir: this.#dir,
      logfile: log,
      appendonly: "yes",
      appendfsync: "always",
      save: "",
      "maxmemory-policy": "noeviction",
    };
    return Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value]);
  }

  async #ask<T>(question: (redis: Redis) => Promise<T>): Promise<T | undefined> {
    const redis = new Redis(this.socket, {
      lazyConnect: true,
      retryStrategy: () => null,
      enableReadyCheck: false,
      commandTimeout: ANSWER_MS,
    });
    // A server that is not there is an answer, given below.
    redis.on("error", () => {});
    try {
      await redis.connect();
      return await question(redis);
    } catch {
      return undefined;
    } finally {
      redis.disconnect();
    }
  }
}
