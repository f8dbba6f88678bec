import { writeFile } from "node:fs/promises";
import { Inspection } from "../store/inspection.ts";
import { keptSecretKey } from "../store/key-files.ts";
import { messageOf, Refusal } from "../support/errors.ts";
import { createLog } from "../support/log.ts";
import { Redactor } from "../support/redact.ts";
import { statesIn } from "../terraform/state/state-file.ts";
import { findStore, keySource, withStoreAddress } from "./data-folder.ts";

export async function stateCopyCommand(run: string, file: string, { config }: { config: string }) {
  const environment = await findStore(config);
  const key = environment.secretKey ?? (await keptSecretKey(environment.dataDir));
  if (key === undefined) throw new Refusal("The copy is encrypted. Set TFCHAT_SECRET_KEY as the bot has it.");
  const log = createLog(new Redactor(), "silent");
  const copy = await withStoreAddress(environment, log, (address) =>
    Inspection.of(address, log, (store) => store.stateCopy(run.toLowerCase(), key)),
  );
  if (copy === "unreadable")
    throw new Refusal(
      `${keySource(environment)} does not decrypt this copy. Set TFCHAT_SECRET_KEY to the key that the bot had at the edit.`,
    );
  if (!copy)
    throw new Refusal(`There is no copy for the run ${run}: it edited no state, or its copy has expired.`);
  await writeFile(file, copy.state, { flag: "wx", mode: 0o600 }).catch((error: NodeJS.ErrnoException) => {
    throw new Refusal(error.code === "EEXIST" ? `${file} exists. Name a new file.` : messageOf(error));
  });
  process.stdout.write(
    `Wrote ${file}. It holds the state's secrets in clear, so delete it when you are done.\n` +
      "To restore it, run terraform state push -force with it in the root. That also undoes every later change of the state.\n" +
      `It overwrites any state, so first check that terraform state pull shows the lineage ${statesIn(copy.state)[0]?.lineage} there.\n`,
  );
}
