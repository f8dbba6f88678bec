import type { Config } from "../config/schema.ts";
import { isInForce, type Freeze, type StoredFreeze } from "../runs/freezes.ts";
import { HOUR_MS } from "../support/time.ts";
import { keys } from "./keys.ts";
import type { Reader } from "./store.ts";
import type { Transaction } from "./transaction.ts";

/** How long an ended freeze is kept at the least. */
const REMEMBERED_MS = 30 * 24 * HOUR_MS;

/** Of every repository, since a state can be shared between them. */
export async function readStoredFreezes(reader: Reader): Promise<StoredFreeze[]> {
  return (await reader.read(keys.freezes)) ?? [];
}

/** With those that ended lately. Nobody could lift one whose repository has left tfchat.yml, so it does not count. */
export async function readFreezes(reader: Reader, { repos }: Config): Promise<Freeze[]> {
  return (await readStoredFreezes(reader)).flatMap((freeze) => {
    const repo = repos[freeze.repo];
    return repo ? [{ ...freeze, repoName: repo.name, ended: !isInForce(freeze, reader.now) }] : [];
  });
}

export async function freezesOn(reader: Reader, config: Config, repo: string): Promise<Freeze[]> {
  return (await readFreezes(reader, config)).filter((freeze) => freeze.repo === repo && !freeze.ended);
}

/** An ended freeze is forgotten once every plan from before its end has expired. */
export function saveFreezes(tx: Transaction, config: Config, freezes: StoredFreeze[]): void {
  const oldest = tx.now - Math.max(REMEMBERED_MS, 2 * config.plan_expiry_hours * HOUR_MS);
  tx.write(
    keys.freezes,
    freezes.filter(({ ended, until }) => !ended || until > oldest),
  );
}
