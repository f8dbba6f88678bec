import { existsSync } from "node:fs";
import { join } from "node:path";
import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import semver from "semver";
import type { Environment } from "../../config/environment.ts";
import { poolsIn } from "../../config/rules.ts";
import type { Config } from "../../config/schema.ts";
import { connect, IMPATIENT, refuseEviction } from "../../store/connection.ts";
import { EmbeddedServer } from "../../store/embedded.ts";
import { QUEUE_PREFIX, queueName } from "../../store/queues.ts";
import { refuseOtherFormat } from "../../store/store.ts";
import { Transaction } from "../../store/transaction.ts";
import type { Log } from "../../support/log.ts";
import { OLDEST_REDIS } from "../programs.ts";
import type { Report } from "./report.ts";

export async function checkStore(
  report: Report,
  environment: Environment,
  config: Config | undefined,
  log: Log,
): Promise<void> {
  const { redisUrl, dataDir } = environment;
  const pools = config ? poolsIn(config) : [];
  for (const pool of redisUrl ? [] : pools.filter((name) => !environment.pools.includes(name))) {
    report.problem(
      `Nothing would run the roots of the pool ${pool}. Add it to TFCHAT_POOLS, or set REDIS_URL and start a worker for it.`,
    );
  }
  const address = redisUrl ?? (await runningEmbedded(dataDir));
  if (!address) return report.ok("Without REDIS_URL, the bot starts a store of its own in the data folder.");

  const redis = await connect(address, IMPATIENT, log);
  try {
    report.ok(redisUrl ? "Redis answers." : "The embedded store is running.");
    await report.attempt(() => refuseEviction(redis));
    await report.attempt(() => refuseOtherFormat(new Transaction(redis)));
    await checkServer(report, redis);
    if (redisUrl) for (const pool of pools) await checkWorkers(report, redis, pool);
  } finally {
    redis.disconnect();
  }
}

async function runningEmbedded(dataDir: string): Promise<string | undefined> {
  if (!existsSync(join(dataDir, "store"))) return undefined;
  const server = await EmbeddedServer.in(dataDir);
  return (await server.isRunning()) ? server.socket : undefined;
}

async function checkServer(report: Report, redis: Redis): Promise<void> {
  const info = await redis.info();
  const version = semver.coerce(/^redis_version:(\S+)/m.exec(info)?.[1]);
  if (version && semver.lt(version, OLDEST_REDIS))
    report.problem(`This is Redis ${version.version}. Upgrade it to ${OLDEST_REDIS} or later.`);
  if (/^aof_enabled:0/m.test(info)) {
    report.warn(
      "A crash of this Redis may lose holds and the record of a running apply. Set appendonly to yes, and appendfsync to always.",
    );
  }
}

async function checkWorkers(report: Report, connection: Redis, pool: string): Promise<void> {
  const options = { connection, prefix: QUEUE_PREFIX, skipMetasUpdate: true, skipVersionCheck: true };
  const queue = new Queue(queueName("plan", pool), options);
  const workers = await queue.getWorkersCount().finally(() => queue.close());
  if (workers > 0) report.ok(`A worker serves the pool ${pool}.`);
  else report.warn(`No worker serves the pool ${pool} just now. Start one with TFCHAT_POOLS=${pool}.`);
}
