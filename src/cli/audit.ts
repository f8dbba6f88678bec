import { pipeline } from "node:stream/promises";
import { Inspection } from "../store/inspection.ts";
import { createLog } from "../support/log.ts";
import { Redactor } from "../support/redact.ts";
import { findStore, withStoreAddress } from "./data-folder.ts";

export async function auditCommand({ config }: { config: string }): Promise<void> {
  const environment = await findStore(config);
  const log = createLog(new Redactor(), "silent");
  await withStoreAddress(environment, log, (address) =>
    Inspection.of(address, log, async (store) => {
      await store.format();
      await pipeline(store.auditLines(), process.stdout, { end: false }).catch(
        (error: NodeJS.ErrnoException) => {
          // A reader such as head has seen enough.
          if (error.code !== "EPIPE") throw error;
        },
      );
    }),
  );
}
