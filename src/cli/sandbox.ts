import { dirname, join } from "node:path";
import type { Environment } from "../config/environment.ts";
import type { Config } from "../config/schema.ts";
import { Isolation } from "../terraform/sandbox/isolation.ts";
import { findPrograms, SANDBOX, startWillInstall } from "./programs.ts";

/** The sandbox that a worker with these settings has. Jobs see none of the bot's own files. */
export function isolationFor(
  mode: Config["isolation"],
  { variables, dataDir }: Environment,
  configPath: string,
): Promise<Isolation> {
  const hidden = [dataDir, configPath, join(dirname(configPath), ".env")];
  return Isolation.probe(mode, { env: variables, hidden });
}

/** Undefined where it works, or where only bubblewrap is missing and start will install it. */
export async function whyNoSandbox(): Promise<string | undefined> {
  await findPrograms(SANDBOX);
  if (await startWillInstall(SANDBOX)) return undefined;
  const env = { PATH: process.env.PATH ?? "" };
  return (await Isolation.probe("auto", { env, hidden: [] })).fallbackReason;
}
