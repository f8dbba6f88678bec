import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import semver from "semver";
import type { Environment, Role } from "../../config/environment.ts";
import { poolsIn } from "../../config/rules.ts";
import type { Config } from "../../config/schema.ts";
import { EmbeddedServer } from "../../store/embedded.ts";
import { FORMAT_VERSION } from "../../store/format.ts";
import { Inspection } from "../../store/inspection.ts";
import type { Log } from "../../support/log.ts";
import type { Redactor } from "../../support/redact.ts";
import { histories } from "../live-config.ts";
import { OLDEST_REDIS } from "../programs.ts";
import { checkKey } from "./key.ts";
import type { Report } from "./report.ts";

/** Resolves to whether a running bot is connected to Slack in Socket Mode. */
export async function checkStore(
  report: Report,
  environment: Environment,
  config: Config | undefined,
  role: Role,
  { log, redactor }: { log: Log; redactor: Redactor },
): Promise<boolean> {
  const { redisUrl, dataDir } = environment;
  const pools = config ? poolsIn(config) : [];
  for (const pool of redisUrl ? [] : pools.filter((name) => !environment.pools.includes(name))) {
    report.problem(
      `Nothing would run the roots of the pool ${pool}. Add it to TFCHAT_POOLS, or set REDIS_URL and start a worker for it.`,
    );
  }
  const address = redisUrl ?? (await runningEmbedded(dataDir));
  if (!address) {
    report.ok("Without REDIS_URL, the bot starts a store of its own in the data folder.");
    await checkKey(report, undefined, environment, role);
    return false;
  }

  return Inspection.of(address, log, async (store) => {
    report.ok(redisUrl ? "Redis answers." : "The embedded store is running.");
    await store.refuseUnfit();
    await report.attempt(() => store.refuseEviction());
    await report.attempt(async () => {
      const format = await store.format();
      if (format < FORMAT_VERSION)
        report.ok(`The stored data has format version ${format}. The bot migrates it when it next starts.`);
    });
    const loss = await store.loss();
    if (loss)
      report.problem(`The store has lost data, so nothing is applied. ${loss.why} Run tfchat recover.`);
    await checkServer(report, store);
    await checkKey(report, store, environment, role);
    await checkConfigs(report, store, config, role);
    if (config) await report.attempt(() => checkIdentities(store, config, { environment, role, redactor }));
    if (redisUrl) for (const pool of pools) await checkWorkers(report, store, pool);
    return store.hasSlackSocket();
  });
}

async function runningEmbedded(dataDir: string): Promise<string | undefined> {
  if (!existsSync(join(dataDir, "store"))) return undefined;
  const server = await EmbeddedServer.in(dataDir);
  if (await server.isRunning()) return server.socket;
  await server.refuseDamage();
  return undefined;
}

async function checkServer(report: Report, store: Inspection): Promise<void> {
  const server = await store.server();
  const version = semver.coerce(server.version);
  if (!version) report.skip(`This server does not give its version. It must be ${OLDEST_REDIS} or later.`);
  else if (semver.lt(version, OLDEST_REDIS))
    report.problem(`This is Redis ${version.version}. Upgrade it to ${OLDEST_REDIS} or later.`);
  if (server.mayLoseWrites) {
    report.warn(
      "A crash of this Redis may lose holds and the record of a running apply. Set appendonly to yes, and appendfsync to always.",
    );
  }
}

async function checkWorkers(report: Report, store: Inspection, pool: string): Promise<void> {
  if ((await store.workersOf(pool)) > 0) report.ok(`A worker serves the pool ${pool}.`);
  else report.warn(`No worker serves the pool ${pool} just now. Start one with TFCHAT_POOLS=${pool}.`);
}

async function checkConfigs(
  report: Report,
  store: Inspection,
  config: Config | undefined,
  role: Role,
): Promise<void> {
  const { inForce, differing } = await store.configs();
  for (const worker of differing)
    report.problem(
      `The tfchat.yml of the worker ${worker} differs from the config in force, so it starts no apply. Give it the Slack role's file, and send it SIGHUP.`,
    );
  if (!config || !inForce) return;
  if (config.digest === inForce) report.ok(`${config.file.path} is the config in force.`);
  else if (role === "worker")
    report.problem(
      `${config.file.path} differs from the config in force, so a worker that has it starts no apply. Use the Slack role's file, or have that role reload.`,
    );
  else
    report.warn(
      `${config.file.path} differs from the config in force. Send SIGHUP to each tfchat process, or restart it.`,
    );
}

async function checkIdentities(
  store: Inspection,
  config: Config,
  self: Parameters<typeof histories>[0],
): Promise<void> {
  // A running bot may be using the data folder.
  const dataDir = await mkdtemp(join(tmpdir(), "tfchat-doctor-"));
  try {
    await store.refuseUnidentified(
      config,
      histories({ ...self, environment: { ...self.environment, dataDir } }),
    );
  } finally {
    await rm(dataDir, { recursive: true, force: true });
  }
}
