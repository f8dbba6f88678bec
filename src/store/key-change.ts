// The key is never stored. Whether it has changed shows in what the store has sealed.
import type { Log } from "../support/log.ts";
import { audit } from "./audit.ts";
import { CONFIG_SEALED_AS } from "./config-in-force.ts";
import { keyName, keys } from "./keys.ts";
import type { Store } from "./store.ts";
import { Transaction } from "./transaction.ts";

const SAMPLES = 5;

export const KEY_CHANGE_COSTS =
  "Plans and texts that were saved with the other key cannot be decrypted: plan those again. Holds, locks and the audit log are not affected.";

/** Whether the store was last used with another key. False for one that has sealed nothing. */
export async function hasOtherKey({ redis, vault }: Pick<Store, "redis" | "vault">): Promise<boolean> {
  // Each start of the Slack role seals its config anew.
  const config = await new Transaction(redis).read(keys.config);
  if (config !== undefined) return !vault.unseal(CONFIG_SEALED_AS, Buffer.from(config, "base64"));
  // Format version 1 published none.
  const prefix = keyName("vault", "");
  let unreadable = 0;
  for await (const found of redis.scanStream({ match: `${prefix}*`, count: 1000 })) {
    for (const key of found as string[]) {
      if (!(await vault.isUnreadable(decodeURIComponent(key.slice(prefix.length))))) return false;
      if (++unreadable === SAMPLES) return true;
    }
  }
  return unreadable > 0;
}

/** To be called at start-up, before the config is published. `source` is where the key came from. */
export async function noticeKeyChange(
  store: Store,
  log: Log,
  { source, isWorker }: { source: string; isWorker: boolean },
): Promise<void> {
  if (!(await hasOtherKey(store))) return;
  if (isWorker) {
    log.error(
      `The secret key has changed, or differs between processes: this worker's ${source} is not the one that the Slack role last started with. Neither can decrypt what the other saves, and this worker starts no apply. Give every process the same key.`,
    );
    return;
  }
  log.warn(
    `The secret key has changed: ${source} is not the one that the store was last used with. ${KEY_CHANGE_COSTS} If the change was a mistake, put the old key back and restart.`,
  );
  await store.transact((tx) => {
    audit(tx, { event: "secret key changed" });
    tx.write(keys.keyChangedAt, tx.now, store.retentionMs);
  });
}
