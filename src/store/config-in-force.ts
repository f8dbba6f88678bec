// The Slack role publishes its config. Every process schedules by that one, and only a worker that has it applies.
import { z } from "zod";
import { withIds } from "../config/identity.ts";
import { changedKeys, parseConfig } from "../config/load.ts";
import type { Config } from "../config/schema.ts";
import { Refusal } from "../support/errors.ts";
import { audit } from "./audit.ts";
import { keys, parseStored } from "./keys.ts";
import type { Reader, Store } from "./store.ts";

const publishedSchema = z.object({
  path: z.string(),
  text: z.string(),
  ids: z.record(z.string(), z.string()),
});
export const CONFIG_SEALED_AS = "config";

/** Sealed, since the file may hold secrets. `event` is what the audit log calls a change. */
export function publishConfig(store: Store, config: Config, event: string): Promise<void> {
  const ids = Object.fromEntries(Object.values(config.repos).map(({ name, id }) => [name, id]));
  const sealed = store.vault
    .seal(CONFIG_SEALED_AS, JSON.stringify({ ...config.file, ids }))
    .toString("base64");
  return store.transact(async (tx) => {
    const { digest } = config;
    const before = await tx.read(keys.configDigest);
    if (before !== undefined && before !== digest) {
      const previous = await readPublished(store, tx);
      audit(tx, { event, reason: previous && `changed ${changedKeys(previous, config).join(", ")}` });
    }
    tx.write(keys.configDigest, digest);
    tx.write(keys.config, sealed);
  });
}

/** Until a Slack role has published one, every config is. */
export async function isInForce(reader: Reader, config: Config): Promise<boolean> {
  const digest = await reader.read(keys.configDigest);
  return digest === undefined || digest === config.digest;
}

/** For deciding only: the paths in another process's config are those of its machine. */
export async function configInForce(store: Store, own: Config): Promise<Config> {
  if (await isInForce(store, own)) return own;
  const published = await readPublished(store, store);
  if (published) return published;
  throw new Refusal(
    "The config in force cannot be read. The Slack role has another TFCHAT_SECRET_KEY, or is another release.",
  );
}

let last: { sealed: string; config: Config } | undefined;

async function readPublished({ vault }: Store, reader: Reader): Promise<Config | undefined> {
  const sealed = await reader.read(keys.config);
  if (sealed === undefined || sealed === last?.sealed) return sealed === undefined ? undefined : last?.config;
  const json = vault.unseal(CONFIG_SEALED_AS, Buffer.from(sealed, "base64"));
  if (!json) return undefined;
  const { path, text, ids } = parseStored(
    { name: keys.config.name, schema: publishedSchema },
    json.toString(),
  );
  try {
    last = { sealed, config: withIds(parseConfig(text, path), ids) };
    return last.config;
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

/** Lets `doctor` name the workers whose config differs. It is forgotten after `lifeMs`. */
export function announceWorker(store: Store, name: string, config: Config, lifeMs: number): Promise<void> {
  const worker = { name, configDigest: config.digest };
  return store.transact((tx) => tx.write(keys.worker(name), worker, lifeMs));
}
