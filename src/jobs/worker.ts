import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { join } from "node:path";
import type { Environment } from "../config/environment.ts";
import { poolsIn } from "../config/rules.ts";
import { GitHub } from "../github/github.ts";
import { withConfigInForce, type Latest, type Services } from "../requests/services.ts";
import type { RootId } from "../runs/names.ts";
import { announceWorker } from "../store/config-in-force.ts";
import { Consumers, type Handlers } from "../store/consumers.ts";
import { Leases } from "../store/leases.ts";
import { queueName } from "../store/queues.ts";
import { findState, recordsOf } from "../store/states.ts";
import { readRootView } from "../store/views.ts";
import { repeat } from "../support/repeat.ts";
import { MINUTE_MS } from "../support/time.ts";
import { Engines } from "../terraform/engines/engines.ts";
import type { Isolation } from "../terraform/sandbox/isolation.ts";
import { Workbench } from "../terraform/workbench.ts";
import { applyRoot } from "./apply/apply.ts";
import { resumeApplies } from "./apply/supervise.ts";
import { CONVERGE_DELAY_MS, convergeRepo } from "./converge/converge.ts";
import { startDriftCheck } from "./drift/drift.ts";
import { editRun } from "./edits/edit.ts";
import { commitFix, verifyMoves } from "./fixes/moved-blocks.ts";
import { forceUnlock } from "./holds/force-unlock.ts";
import { settleHolds } from "./holds/settle-holds.ts";
import { conclude, prepare } from "./operations.ts";
import { settleDeletedRoots } from "./orphans/deleted-roots.ts";
import { followWebhook } from "./pulls/events.ts";
import { reportMergeQueue } from "./pulls/merge-queue.ts";
import { autoplan, reviewBranch, warnOfClosedPull } from "./pulls/pull-requests.ts";
import { reportBranch } from "./pulls/report.ts";
import { answerQuestion } from "./questions.ts";
import { Repositories } from "./repositories.ts";
import type { WorkerServices } from "./services.ts";
import { startRun } from "./start/start.ts";

/** For jobs that mostly wait on git or GitHub. */
const LIGHT_CONCURRENCY = 4;
const COLLECT_MS = 10 * MINUTE_MS;

const ANNOUNCE_MS = 10_000;

export interface WorkerRole {
  /** Follows a reloaded config. */
  follow: () => Promise<void>;
  /** Gives running applies their grace. */
  close: () => Promise<void>;
}

export async function startWorker(
  services: Latest<Services>,
  environment: Environment,
  isolation: Isolation,
): Promise<WorkerRole> {
  const { config, store, log } = services();
  const [stopping, graceOver] = [new AbortController(), new AbortController()];
  setMaxListeners(0, stopping.signal, graceOver.signal);
  const signals = { stopping: stopping.signal, graceOver: graceOver.signal };
  const equipment = { ...equip(services, environment, isolation), ...signals };
  const worker = () => ({ ...services(), ...equipment });

  const stopWatching = await equipment.leases.watchForStops(environment.pools);
  const resumed = resumeApplies(worker()).catch((error: unknown) =>
    log.error({ err: error }, "could not resume an apply"),
  );

  const consumers = await Consumers.open(services());
  const handlers = handlersOf(worker);
  for (const queue of ["start", "repo", "report"]) consumers.serve(queue, LIGHT_CONCURRENCY, handlers);
  for (const pool of [undefined, ...environment.pools])
    consumers.consume(queueName("ask", pool), LIGHT_CONCURRENCY, (job) => answerQuestion(worker(), job));
  for (const pool of environment.pools) {
    consumers.serve(queueName("plan", pool), config.concurrency.plans, handlers);
    consumers.serve(queueName("apply", pool), config.concurrency.applies, handlers);
  }

  const until = { signal: stopping.signal, log };
  const announce = (lifeMs = ANNOUNCE_MS * 3) =>
    announceWorker(store, equipment.name, services().config, lifeMs);
  void repeat("announcing", ANNOUNCE_MS, until, announce);
  void repeat("collecting", COLLECT_MS, until, () => collect(worker()));
  let polling = pollForMerges(services());

  return {
    async follow() {
      const { concurrency } = services().config;
      for (const pool of environment.pools) {
        consumers.setConcurrency(queueName("plan", pool), concurrency.plans);
        consumers.setConcurrency(queueName("apply", pool), concurrency.applies);
      }
      polling.abort();
      polling = pollForMerges(services());
      await announce();
    },
    async close() {
      stopping.abort();
      polling.abort();
      equipment.leases.close();
      void announce(1).catch(() => {});
      const grace = setTimeout(() => graceOver.abort(), services().config.shutdown_grace_seconds * 1000);
      await Promise.all([consumers.close(), resumed]);
      clearTimeout(grace);
      stopWatching();
    },
  };
}

function pollForMerges({ config, store, log }: Services): AbortController {
  const polling = new AbortController();
  setMaxListeners(0, polling.signal);
  for (const { id: repo, converge } of Object.values(config.repos)) {
    if (converge)
      void repeat("polling", converge.poll_seconds * 1000, { signal: polling.signal, log }, () =>
        store.queues.add("converge", { repo }, { delay: CONVERGE_DELAY_MS }),
      );
  }
  return polling;
}

function equip(services: Latest<Services>, environment: Environment, isolation: Isolation) {
  const { config, store, log, redactor } = services();
  const { dataDir, variables: botEnv } = environment;
  const github = GitHub.from(environment.github, redactor);
  const engines = new Engines({ dir: join(dataDir, "engines"), env: botEnv, mirrors: config.engine_mirrors });
  return {
    name: `${hostname()}:${process.pid}`,
    pools: environment.pools,
    dataDir,
    botEnv,
    github,
    engines,
    repositories: new Repositories({ dataDir, botEnv, github }),
    workbench: new Workbench({
      dataDir,
      limits: () => services().config.limits,
      botEnv,
      isolation,
      engines,
      sharedWorkers: environment.redisUrl !== undefined,
      log,
    }),
    leases: new Leases(store, config.lease_seconds * 1000, log),
  };
}

function handlersOf(worker: Latest<WorkerServices>): Handlers {
  return {
    start: (job) => startRun(worker(), job),
    edit: (job) => editRun(worker(), job),
    plan: (job) => inPool(worker(), job, prepare),
    apply: (job) => inPool(worker(), job, applyRoot),
    conclude: (job) => conclude(worker(), job),
    "verify-moves": (job) => inPool(worker(), job, verifyMoves),
    "commit-fix": (job) => commitFix(worker(), job),
    "force-unlock": (job) => inPool(worker(), job, forceUnlock),
    "drop-deleted-roots": async (job) => {
      await settleDeletedRoots(worker(), job);
    },
    "settle-holds": (job) => settleHolds(worker(), job),
    "review-branch": (job) => reviewBranch(worker(), job),
    "pull-closed": (job) => warnOfClosedPull(worker(), job),
    autoplan: (job) => autoplan(worker(), job),
    webhook: (job) => followWebhook(worker(), job),
    "merge-queue": (job) => reportMergeQueue(worker(), job),
    report: (job) => reportBranch(worker(), job),
    converge: (job) => convergeRepo(worker(), job),
    drift: (job, tick) => startDriftCheck(worker(), job, tick),
  };
}

/** A job may have been queued before its root's pool changed. The scheduler then queues it again. */
async function inPool(
  worker: WorkerServices,
  id: RootId,
  job: (worker: WorkerServices, id: RootId) => Promise<void>,
): Promise<void> {
  const { config, store, pools } = await withConfigInForce(worker);
  const isOurs = (pool: string) => pools.includes(pool);
  if (poolsIn(config).every(isOurs) || isOurs((await readRootView(store.reader(), config, id)).policy.pool))
    await job(worker, id);
}

/** Keeps the commits that holds, orphans, reverts and "before" comparisons still need. */
async function collect({ config, store, workbench, repositories }: WorkerServices): Promise<void> {
  await workbench.collect();
  for (const repo of Object.values(config.repos)) {
    const records = await recordsOf(store, repo.id);
    const stateKeys = records.flatMap((record) => record.stateKey ?? []);
    const states = await Promise.all(stateKeys.map((key) => findState(store, key)));
    const commits = states.flatMap((state) => [
      state?.branchHold?.head,
      state?.branchHold?.seenHead,
      state?.matchesCommit?.head,
    ]);
    const revertible = records.flatMap(({ appliedCode = [] }) => appliedCode.map(({ head }) => head));
    await repositories.mirror(repo).collect(
      [...commits, ...revertible, ...records.map(({ orphan }) => orphan?.commit)].filter(
        (commit) => commit !== undefined,
      ),
      config.limits.unused_days,
    );
  }
}
