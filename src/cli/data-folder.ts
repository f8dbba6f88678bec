import { existsSync } from "node:fs";
import { mkdir, readdir } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { lock } from "proper-lockfile";
import { join as shellWords } from "shlex";
import { DATA_FOLDER, examineEnvironment, type Environment } from "../config/environment.ts";
import type { Config } from "../config/schema.ts";
import { EmbeddedServer } from "../store/embedded.ts";
import { FORMAT_VERSION } from "../store/format.ts";
import { Inspection } from "../store/inspection.ts";
import { KEY_FILE, localSecretKey, noteKey } from "../store/key-files.ts";
import { Store } from "../store/store.ts";
import { messageOf, Refusal } from "../support/errors.ts";
import type { Log } from "../support/log.ts";
import { HOUR_MS } from "../support/time.ts";
import { realPathOf } from "../terraform/sandbox/mount-table.ts";
import { ensurePrograms, STORE } from "./programs.ts";

/** A killed bot's lock is free after this long. */
const STALE_MS = 4000;

/** Going on beside the config file would begin with no holds and empty local states, or with stale ones. */
export async function refuseStrayData({ dataDir, variables }: Environment): Promise<void> {
  const stray = resolve(DATA_FOLDER);
  if (variables.TFCHAT_DATA_DIR || realPathOf(stray) === realPathOf(dataDir)) return;
  if (!(await holdsData(stray))) return;
  const where = `The data folder is ${dataDir}, beside the config file`;
  throw new Refusal(
    (await holdsData(dataDir))
      ? `${where}, but ${stray} in the working folder holds data too. Set TFCHAT_DATA_DIR to the one that is this bot's.`
      : `${where}, but the data is in the working folder. Stop any tfchat that uses it, and move it:\n\n` +
          `  ${shellWords(["mv", stray, `${dirname(dataDir)}/`])}\n\n` +
          `Or leave it there, and set TFCHAT_DATA_DIR=${shellWords([stray])}`,
  );
}

/** A folder that cannot be read may well be the bot's, from when it ran as another user. */
function holdsData(folder: string): Promise<boolean> {
  return readdir(folder).then(
    (names) => names.some((name) => name !== "lock"),
    () => existsSync(folder),
  );
}

/** Two bots on one data folder would share work folders, or start two stores on the same files. */
export async function lockDataFolder(dataDir: string, log: Log): Promise<() => Promise<void>> {
  const options = {
    lockfilePath: join(dataDir, "lock"),
    stale: STALE_MS,
    update: 1000,
    retries: { retries: 25, factor: 1, minTimeout: 250 },
    onCompromised: (error: Error) => {
      log.fatal({ err: error }, "the data folder's lock was taken");
      // Ending in order would interrupt applies and stop the store, which are now the other bot's.
      process.exit(1);
    },
  };
  try {
    await mkdir(dataDir, { recursive: true, mode: 0o700 });
    return await lock(dataDir, options);
  } catch (error) {
    throw new Refusal(
      (error as NodeJS.ErrnoException).code === "ELOCKED"
        ? `Another tfchat is using the data folder ${dataDir}. Stop it, or give this one its own TFCHAT_DATA_DIR.`
        : `Cannot write to the data folder ${dataDir}: ${messageOf(error)}. Mend that, or set TFCHAT_DATA_DIR.`,
    );
  }
}

/** A migration that was cut short has the new format's number already, and keeps the backup from before it. */
export async function backUpBeforeMigrating(
  server: EmbeddedServer,
  dataDir: string,
  log: Log,
): Promise<void> {
  const format = await Inspection.of(server.socket, log, (store) => store.format());
  if (format === FORMAT_VERSION) return;
  const backup = join(dataDir, `store-format-${format}`);
  await server.backUp(backup).catch((error: unknown) => {
    throw new Refusal(
      `The store must be migrated, but could not be backed up to ${backup} first: ${messageOf(error)}`,
    );
  });
  log.info({ backup }, "backed up the store");
}

export function keySource({ secretKey, dataDir }: Environment): string {
  return secretKey ? "TFCHAT_SECRET_KEY" : join(dataDir, KEY_FILE);
}

export async function openStore(
  environment: Environment,
  config: Pick<Config, "limits">,
  address: string,
  log: Log,
): Promise<Store> {
  const secretKey = environment.secretKey ?? (await localSecretKey(environment.dataDir));
  if (!environment.redisUrl) await noteKey(environment.dataDir, secretKey);
  return Store.open({ address, secretKey, retentionMs: config.limits.run_days * 24 * HOUR_MS, log });
}

/** For a command that needs only the store's address: no token, and not the key to the plans. */
export async function findStore(config: string): Promise<Environment> {
  const { environment, mistakes } = examineEnvironment(process.env, "all", config);
  const badAddress = mistakes.find((mistake) => mistake.startsWith("REDIS_URL"));
  if (badAddress) throw new Refusal(badAddress);
  if (!environment.redisUrl) {
    await refuseStrayData(environment);
    if (!existsSync(join(environment.dataDir, "store")))
      throw new Refusal(
        `${environment.dataDir} holds no store. Give --config, TFCHAT_DATA_DIR or REDIS_URL as the bot has it.`,
      );
    if (!(await (await EmbeddedServer.in(environment.dataDir)).isRunning())) await ensurePrograms([STORE]);
  }
  return environment;
}

/** The store's address for a short command: REDIS_URL, the running bot's own server, or one started for the occasion. */
export async function withStoreAddress<T>(
  environment: Environment,
  log: Log,
  work: (address: string) => Promise<T>,
): Promise<T> {
  if (environment.redisUrl) return work(environment.redisUrl);
  const server = await EmbeddedServer.in(environment.dataDir);
  if (await server.isRunning()) return work(server.socket);
  const unlock = await lockDataFolder(environment.dataDir, log);
  try {
    await server.start();
    return await work(server.socket);
  } finally {
    await server.stop();
    await unlock();
  }
}
