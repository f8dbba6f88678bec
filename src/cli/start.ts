import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { readEnvironment, type Environment, type Role } from "../config/environment.ts";
import { loadConfig } from "../config/load.ts";
import { listen } from "../http/server.ts";
import { advanceRun } from "../jobs/scheduler/advance.ts";
import { sweep } from "../jobs/scheduler/sweep.ts";
import { startWorker } from "../jobs/worker.ts";
import { withConfigInForce, type Services } from "../requests/services.ts";
import { startSlack } from "../slack/app.ts";
import { Consumers } from "../store/consumers.ts";
import { EmbeddedServer } from "../store/embedded.ts";
import { noticeKeyChange } from "../store/key-change.ts";
import { memoryReturner } from "../support/idle-memory.ts";
import { createLog } from "../support/log.ts";
import { Redactor } from "../support/redact.ts";
import { repeat } from "../support/repeat.ts";
import type { Isolation } from "../terraform/sandbox/isolation.ts";
import {
  backUpBeforeMigrating,
  keySource,
  lockDataFolder,
  openStore,
  refuseStrayData,
} from "./data-folder.ts";
import { LiveConfig } from "./live-config.ts";
import { ensurePrograms, programsToStart } from "./programs.ts";
import { isolationFor } from "./sandbox.ts";

const ADVANCE_CONCURRENCY = 8;
const STORE_WATCH_MS = 1000;
const MEMORY_WATCH_MS = 1000;
/** For each step of shutting down that needs Redis or Slack, either of which may be away. */
const PATIENCE_MS = 5000;

type Ending = () => Promise<unknown> | void;

export async function startCommand({
  config: configPath,
  role,
}: {
  config: string;
  role: Role;
}): Promise<void> {
  // V8 would let the heap grow fourfold between collections, and a larger process is also slower to fork.
  setFlagsFromString("--heap-growing-percent=30");
  // Listening from the first moment, since SIGHUP would otherwise end the process. A reload waits for the start.
  const progress = new EventEmitter<{ ready: [LiveConfig] }>();
  const started = once(progress, "ready") as Promise<[LiveConfig]>;
  const shutdown = new AbortController();
  process.on(
    "SIGHUP",
    () => void started.then(([live]) => (shutdown.signal.aborted ? undefined : live.reload())),
  );

  const environment = readEnvironment(process.env, role, configPath);
  const config = await loadConfig(configPath, role === "slack" ? undefined : environment.github);
  if (role !== "slack") await refuseStrayData(environment);
  await ensurePrograms(
    programsToStart(role, environment.redisUrl, { isolated: config.isolation !== "none" }),
  );
  environment.variables.PATH = process.env.PATH ?? "";
  const redactor = new Redactor().add(environment.secrets);
  const log = createLog(redactor, environment.logLevel);
  // Before the store is opened, so that a worker that cannot start has migrated nothing.
  const isolation =
    role === "slack" ? undefined : await isolationFor(config.isolation, environment, configPath);
  if (isolation?.fallbackReason)
    log.warn(
      `NO ISOLATION: a planned branch can read all that this process can. ${isolation.fallbackReason}`,
    );

  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => shutdown.abort());
  // Ending in order keeps running applies safe, which a crash on the spot would leave unwatched.
  process.on("unhandledRejection", (error) => {
    log.fatal({ err: error }, "an unexpected error; shutting down");
    process.exitCode = 1;
    shutdown.abort();
  });

  const endings: Ending[] = [];
  try {
    if (role !== "slack") endings.push(await lockDataFolder(environment.dataDir, log));
    const address = environment.redisUrl ?? (await startEmbedded(environment, log, endings));
    const store = await openStore(environment, config, address, log);
    endings.push(() => patiently(store.close()));
    await store.watchForLoss(role === "slack" ? undefined : environment.dataDir);
    await noticeKeyChange(store, log, { source: keySource(environment), isWorker: role === "worker" });
    const live = await LiveConfig.start({ store, redactor, log, environment, role }, config);
    await startRoles(live, { environment, role, isolation, signal: shutdown.signal }, endings);
    progress.emit("ready", live);
    const { signal } = shutdown;
    void repeat("giving back memory", MEMORY_WATCH_MS, { signal, log }, memoryReturner(signal));
    if (!shutdown.signal.aborted) await once(shutdown.signal, "abort");
    log.info({ graceSeconds: live.services().config.shutdown_grace_seconds }, "shutting down");
  } catch (error) {
    if (!shutdown.signal.aborted || error !== shutdown.signal.reason) throw error;
  } finally {
    shutdown.abort();
    for (const end of endings.toReversed())
      await end()?.catch((error: unknown) => log.warn({ err: error }, "a step of shutting down failed"));
  }
}

async function startEmbedded(
  { dataDir }: Environment,
  log: Services["log"],
  endings: Ending[],
): Promise<string> {
  const server = await EmbeddedServer.in(dataDir);
  await server.start();
  await backUpBeforeMigrating(server, dataDir, log).catch(async (error: unknown) => {
    await server.stop();
    throw error;
  });
  const watching = new AbortController();
  const watch = repeat(
    "watching the embedded store",
    STORE_WATCH_MS,
    { signal: watching.signal, log },
    async () => ((await server.isRunning()) ? server.guardFiles() : server.start()),
  );
  endings.push(async () => {
    watching.abort();
    await patiently(watch.then(() => server.stop()));
  });
  return server.socket;
}

interface Launch {
  environment: Environment;
  role: Role;
  /** Of a process that is a worker. */
  isolation: Isolation | undefined;
  signal: AbortSignal;
}

/** Each part adds how it ends. They end in reverse: requests first, then applies, then the messages about them. */
async function startRoles(
  { services, followers }: LiveConfig,
  { environment, role, isolation, signal }: Launch,
  endings: Ending[],
): Promise<void> {
  const { config, log } = services();
  const slack = role === "worker" ? undefined : await startSlack(services, environment, { signal });
  if (slack) {
    followers.push(slack.follow);
    endings.push(() => patiently(drained(services()).then(slack.close)));
  }

  const consumers = await Consumers.open(services());
  consumers.serve("advance", ADVANCE_CONCURRENCY, {
    advance: async (job) => advanceRun(await withConfigInForce(services()), job),
  });
  endings.push(() => patiently(consumers.close()));

  let ready = false;
  let port: unknown;
  // Without PORT, only a bot that must be reached takes a port: several may then share a machine.
  if (
    environment.port !== undefined ||
    slack?.requestListener ||
    (slack && environment.github.webhookSecret)
  ) {
    const slackEvents: Parameters<typeof listen>[2]["slackEvents"] =
      slack?.requestListener &&
      ((request, response) =>
        signal.aborted ? response.writeHead(503).end() : slack.requestListener?.(request, response));
    const server = await listen(services, environment, {
      slackEvents,
      isReady: () => ready && !signal.aborted && (slack?.isConnected() ?? true),
    });
    port = (server.address() as { port: number }).port;
    endings.push(() => void server.close());
  }

  if (isolation) {
    const worker = await startWorker(services, environment, isolation);
    followers.push(worker.follow);
    endings.push(worker.close);
  }
  void repeat(
    "the sweep",
    () => services().config.sweep_seconds * 1000,
    { signal, log },
    () => sweep(services()),
  );
  if (slack) {
    await slack.connect();
    endings.push(() => patiently(slack.disconnect()));
  }
  if (signal.aborted) return;
  ready = true;
  log.info({ role, port, repos: Object.values(config.repos).map(({ name }) => name) }, "tfchat is ready");
}

/** Lets the messages about the last results go out. What is left is sent after the next start. */
async function drained({ store }: Services): Promise<void> {
  while ((await store.queues.count("deliver", "waiting", "active")) > 0) await sleep(50);
}

function patiently(step: Promise<unknown>): Promise<unknown> {
  return Promise.race([step, sleep(PATIENCE_MS)]);
}
