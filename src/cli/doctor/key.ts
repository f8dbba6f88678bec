import type { Environment, Role } from "../../config/environment.ts";
import type { Inspection } from "../../store/inspection.ts";
import { KEY_CHANGE_COSTS } from "../../store/key-change.ts";
import { keptSecretKey, notedOtherKey } from "../../store/key-files.ts";
import { keySource } from "../data-folder.ts";
import type { Report } from "./report.ts";

/** `store` is absent while the embedded one is stopped. */
export async function checkKey(
  report: Report,
  store: Inspection | undefined,
  environment: Environment,
  role: Role,
): Promise<void> {
  const source = keySource(environment);
  const key = environment.secretKey ?? (await keptSecretKey(environment.dataDir));
  // That REDIS_URL needs a key has been reported.
  if (key === undefined && environment.redisUrl) return;
  const { isOther, changedAt } = store
    ? await store.key(key ?? "none")
    : { isOther: await notedOtherKey(environment.dataDir, key), changedAt: undefined };
  if (isOther && role === "worker")
    report.problem(
      `${source} is not the secret key that the Slack role last started with, so neither can decrypt what the other saves. Give every process the same key.`,
    );
  else if (isOther)
    report.problem(
      `The secret key has changed: ${source} ${key === undefined ? "is missing or empty" : "is not the one that the store was last used with"}. Put the old key back. If the change is meant, start tfchat all the same. ${KEY_CHANGE_COSTS}`,
    );
  else if (changedAt)
    report.warn(`The secret key changed at ${new Date(changedAt).toISOString()}. ${KEY_CHANGE_COSTS}`);
  else if (isOther === false) report.ok("The store was not last used with another secret key.");
}
