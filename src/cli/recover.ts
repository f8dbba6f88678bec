import { existsSync } from "node:fs";
import { join } from "node:path";
import { Connections } from "../store/connection.ts";
import { DamagedStore, EmbeddedServer } from "../store/embedded.ts";
import { readFormat } from "../store/format.ts";
import { acceptLoss, noteDamage, openLoss, Witness } from "../store/loss.ts";
import { Transaction } from "../store/transaction.ts";
import { Refusal } from "../support/errors.ts";
import { createLog, type Log } from "../support/log.ts";
import { Redactor } from "../support/redact.ts";
import { findStore, lockDataFolder, withStoreAddress } from "./data-folder.ts";

export interface RecoverOptions {
  config: string;
  resume?: boolean;
  discard?: boolean;
}

const STEPS = `Holds, locks, freezes and decisions may be missing, so nothing is applied. An admin must do this:

  1. Wait for any Terraform to end, then restart every tfchat process.
  2. Cancel the runs that /tf status lists: one may already have been applied or rejected.
  3. Read the channels for branches that were applied and not merged, and for locks. Look for
     "apply without a run" in tfchat audit too. Protect those roots with /tf lock, unless
     /tf locks shows them. Set any freeze again that was announced and that /tf locks lacks.
  4. Let applies go on, with the same options as now:

       tfchat recover --resume`;

export async function recoverCommand({ config, resume, discard = false }: RecoverOptions): Promise<void> {
  const environment = await findStore(config);
  const { dataDir, redisUrl } = environment;
  const log = createLog(new Redactor(), "silent");
  const wasRepaired = !redisUrl && (await repair(dataDir, discard, log));

  await withStoreAddress(environment, log, async (address) => {
    const redis = await new Connections(address, log).brief();
    try {
      await readFormat(new Transaction(redis));
      const known = await openLoss(new Transaction(redis));
      await Witness.open(redis, log, existsSync(dataDir) ? dataDir : undefined);
      const loss = await openLoss(new Transaction(redis));
      if (!loss) return console.log("No loss of data is known, so nothing keeps applies back.");
      // Nobody can have looked into a loss that has only now come to light.
      const by = `tfchat recover (${process.env.USER ?? `uid ${process.getuid?.()}`})`;
      if (resume && known && !wasRepaired && (await acceptLoss(redis, known, by)))
        return console.log("Applies may go on.");
      console.log(`The store has lost data. ${loss.why}\n\n${STEPS}`);
      if (resume) process.exitCode = 1;
    } finally {
      redis.disconnect();
    }
  });
}

/** Makes the embedded store start again, with all that can still be read. */
async function repair(dataDir: string, discard: boolean, log: Log): Promise<boolean> {
  const server = await EmbeddedServer.in(dataDir);
  if (await server.isRunning()) return false;
  const unlock = await lockDataFolder(dataDir, log);
  try {
    const damage = await server.start().then(
      () => undefined,
      (error: unknown) => (error instanceof DamagedStore ? error.damage : Promise.reject(error)),
    );
    if (!damage) return false;
    const copy = join(
      dataDir,
      `store-damaged-${new Date().toISOString().replaceAll(/\D/g, "").slice(0, 17)}`,
    );
    await server.copyTo(copy);
    console.log(`The store's files, as they were found, are kept in ${copy}.`);
    await noteDamage(dataDir, damage);
    await server.salvage({ discard });
    await server.start().catch((error: unknown) => {
      if (!(error instanceof DamagedStore)) throw error;
      throw new Refusal(
        `${error.damage} Mend what that says, or replace ${join(dataDir, "store")} with a backup. ` +
          "To begin again with no runs, holds or audit log instead:\n\n  tfchat recover --discard",
      );
    });
    return true;
  } finally {
    await server.stop();
    await unlock();
  }
}
