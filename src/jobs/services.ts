import type { Config } from "../config/schema.ts";
import type { GitHub } from "../github/github.ts";
import type { Store } from "../store/store.ts";
import type { Log } from "../support/log.ts";
import type { Redactor } from "../support/redact.ts";
import type { Engines } from "../terraform/engines/engines.ts";
import type { Workbench } from "../terraform/workbench.ts";
import type { Leases } from "./leases.ts";
import type { Repositories } from "./repositories.ts";

/** What both roles have. */
export interface Services {
  config: Config;
  store: Store;
  redactor: Redactor;
  log: Log;
}

export interface WorkerServices extends Services {
  dataDir: string;
  botEnv: Record<string, string>;
  repositories: Repositories;
  workbench: Workbench;
  engines: Engines;
  github: GitHub | undefined;
  leases: Leases;
  /** Aborts when shutdown begins. */
  stopping: AbortSignal;
  /** Aborts when the grace that running applies get at shutdown is over. */
  graceOver: AbortSignal;
}

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;

/** How often a step that changes nothing is started before its crashes are reported. */
export const MOST_ATTEMPTS = 3;
