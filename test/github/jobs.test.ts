import { mkdtempSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { findRepo } from "../../src/config/repos.ts";
import { readWebhook, type GitHubEvent } from "../../src/github/webhooks.ts";
import { acceptWebhook, followWebhook } from "../../src/jobs/pulls/events.ts";
import { reportMergeQueue } from "../../src/jobs/pulls/merge-queue.ts";
import { autoplan, warnOfClosedPull } from "../../src/jobs/pulls/pull-requests.ts";
import { reportBranch } from "../../src/jobs/pulls/report.ts";
import { Repositories } from "../../src/jobs/repositories.ts";
import { sweep } from "../../src/jobs/scheduler/sweep.ts";
import { startRun } from "../../src/jobs/start/start.ts";
import { saveBranchRecord, unreportedBranches } from "../../src/store/branches.ts";
import { keys } from "../../src/store/keys.ts";
import { readGitHubNames } from "../../src/store/repositories.ts";
import { unfinishedRuns } from "../../src/store/run-lists.ts";
import { readRun, saveRun } from "../../src/store/runs.ts";
import { Store } from "../../src/store/store.ts";
import { viewWith } from "../runs/views.ts";
import { mergeGroupWebhook, pullWebhook, type Webhook } from "../support/github-payloads.ts";
import type { Pull } from "../support/github-repository.ts";
import { WRITES } from "../support/github-stand-in.ts";
import { RedisServer } from "../support/redis-server.ts";
import { Repository } from "../support/repository.ts";
import { configWith, connect, SLUG } from "./setup.ts";

const log = pino({ level: "silent" });
const HANDLERS = {
  autoplan,
  "pull-closed": warnOfClosedPull,
  webhook: followWebhook,
  "merge-queue": reportMergeQueue,
};
let redis: RedisServer;

beforeAll(async () => void (redis = await RedisServer.start()));
afterAll(() => redis.stop());

/** The jobs, without a bot: the test says when the queued ones run. */
async function working() {
  const git = new Repository();
  const dataDir = mkdtempSync(join(tmpdir(), "tfchat-jobs-"));
  const world = await connect({ git });
  const { hub, github, repo, redactor } = world;
  await redis.command("flushall");
  const store = await Store.open({ address: redis.url, secretKey: "k".repeat(32), retentionMs: 1e9, log });
  onTestFinished(async () => {
    vi.useRealTimers();
    await store.close();
    git.remove();
    rmSync(dataDir, { recursive: true, force: true });
  });
  const config = configWith({ url: git.url, github: SLUG, autoplan: true, allow_forks: true });
  const repositories = new Repositories({ dataDir, botEnv: { PATH: process.env.PATH! }, github });
  const worker = { config, store, log, github, redactor, repositories };

  /** Runs what is queued and what that queues, and returns how many jobs that was. The worker dies in `killedIn`. */
  async function drain(killedIn?: string): Promise<number> {
    const queued = await Promise.all(["repo", "report"].map((name) => store.queues.named(name).getJobs()));
    const jobs = queued.flat().filter(({ name }) => name in HANDLERS);
    for (const job of jobs) {
      await job.remove();
      if (job.name !== killedIn) await HANDLERS[job.name](worker, job.data);
    }
    return jobs.length && jobs.length + (await drain(killedIn));
  }
  /** The same, after a sweep some minutes later. */
  async function work() {
    letPass(300);
    await sweep(worker);
    return drain();
  }
  async function accept({ event, payload }: Webhook, waitMs?: number) {
    const body = JSON.stringify(payload);
    const read = await readWebhook({ secret: hub.webhookSecret, signature: hub.sign(body), event, body });
    return acceptWebhook(worker, read as GitHubEvent, waitMs);
  }
  async function send(webhook: Webhook, killedIn?: string) {
    await accept(webhook);
    await drain(killedIn);
  }
  function propose(branch: string, more: Partial<Pull> = {}) {
    git.commit(branch, { [`${branch}.tf`]: "# one\n" });
    return repo.openPull(branch, more);
  }
  /** Stores a run of the pull request with a root in each status, and reports its branch. */
  async function report({ branch, head, number }: Pull, statuses: string[]) {
    const { run, root } = viewWith({ branch, run: { id: `run-${branch}`, rootCount: statuses.length } });
    const pull = { number, url: "", author: "author", fork: false };
    const roots = statuses.map((status, index) => ({
      ...root,
      run: run.id,
      index,
      dir: `r${index}`,
      status,
    }));
    await store.transact((tx) => {
      saveRun(tx, { ...run, source: { ...run.source!, head, pull, onGitHub: true } });
      for (const one of roots) tx.write(keys.root(one), one as typeof root);
      saveBranchRecord(
        tx,
        { repo: "infra", branch },
        {
          latestRun: run.id,
          createdAt: 0,
          affected: roots,
          roots: Object.fromEntries(roots.map(({ dir, index }) => [dir, [{ run: run.id, index }]])),
        },
      );
    });
    await reportBranch(worker, { repo: "infra", branch });
  }
  const runs = async () => (await unfinishedRuns(store)).length;
  const isBehind = async () => (await unreportedBranches(store)).length > 0;
  return { ...world, git, store, config, worker, work, accept, send, propose, report, runs, isBehind };
}

const letPass = (seconds: number) => vi.setSystemTime(Date.now() + seconds * 1000);
const [BUSY, WAITING, DONE] = ["waiting for lock", "awaiting approval", "no changes"];

describe("just after a webhook", () => {
  test("autoplan outlasts 404 and the previous head, and plans each head once", async () => {
    const { hub, repo, git, send, work, propose, runs } = await working();
    const pull = propose("a");
    hub.fail({ reply: "stale", times: 3 });
    await send(pullWebhook(repo, pull, "opened"));
    expect([await runs(), await work(), await runs()]).toEqual([0, 1, 1]);

    git.commit("a", { "a.tf": "# two\n" });
    hub.fail({ reply: "stale", times: 2 });
    await send(pullWebhook(repo, pull, "synchronize"));
    await work();
    expect([await runs(), await work(), await runs(), await work()]).toEqual([1, 1, 2, 0]);
  });

  test("autoplan waits for a draft to be ready, and for git to have a fork's head", async () => {
    const { repo, git, send, work, propose, runs } = await working();
    const pull = propose("a", { fork: true });
    const ready = pullWebhook(repo, pull, "ready_for_review");
    pull.draft = true;
    await send(ready);
    pull.draft = false;
    git.git("update-ref", "--no-deref", "refs/pull/1/head", git.head("main"));
    expect([await work(), await runs()]).toEqual([1, 0]);
    git.git("update-ref", "--no-deref", "refs/pull/1/head", pull.head);
    expect([await work(), await runs(), await work()]).toEqual([1, 1, 0]);
  });

  test("a closed pull request that still shows as open is looked at again, but not for ever", async () => {
    const { repo, send, work, propose } = await working();
    const pull = propose("a");
    pull.state = "closed";
    const closed = pullWebhook(repo, pull, "closed");
    pull.state = "open";
    await send(closed);
    let looks = 0;
    while (looks < 20 && (await work())) looks++;
    expect(looks).toBe(8);
  });

  test("a renamed repository's webhooks and links are followed, and another's are not", async () => {
    const { hub, repo, store, config, send, work, propose, runs } = await working();
    const other = hub.addRepository("acme/other");
    const pull = propose("a");
    await send(pullWebhook(other, other.openPull("a"), "opened"));
    expect(await work()).toBe(0);
    repo.rename("umbrella/platform");
    await send(pullWebhook(repo, pull, "opened"));
    expect(await runs()).toBe(1);
    expect(findRepo(config, "Umbrella/platform", "C0INFRA", await readGitHubNames(store)).id).toBe("infra");
  });
});

describe("an accepted webhook", () => {
  test("outlasts the death of a worker in any of its jobs, and is then forgotten", async () => {
    const { repo, send, work, propose, runs } = await working();
    for (const job of ["webhook", "autoplan"]) await send(pullWebhook(repo, propose(job), "opened"), job);
    const group = repo.enqueue(propose("c"));
    await send(mergeGroupWebhook(repo, group), "merge-queue");
    expect([await runs(), repo.statuses]).toEqual([0, []]);
    await work();
    expect([await runs(), repo.statuses.length]).toEqual([2, 2]);
    await work();
    expect(await work()).toBe(0);
  });

  test("has its plan started again during an outage of GitHub, for an hour", async () => {
    const { hub, repo, git, store, worker, send, propose } = await working();
    for (const branch of ["a", "b"]) await send(pullWebhook(repo, propose(branch), "opened"));
    const [first, second] = await unfinishedRuns(store);
    async function start({ id }) {
      await startRun({ ...worker, botEnv: {} }, { run: id });
      const { refusal, source } = await readRun(store, id);
      return refusal ? JSON.stringify(refusal) : source ? "started" : "waits";
    }
    hub.fail({ reply: 502, times: Infinity });
    for (let tries = 0; tries < 2; tries++) expect(await start(first!)).toBe("waits");
    hub.recover();
    renameSync(git.url, `${git.url}.away`);
    for (let tries = 0; tries < 2; tries++) expect(await start(first!)).toBe("waits");
    renameSync(`${git.url}.away`, git.url);
    expect(await start(first!)).toBe("started");

    hub.fail({ reply: 502, times: Infinity });
    letPass(3600);
    expect(await start(second!)).toContain("502");
  });

  test("that comes while Redis is away is stored when it is back", async () => {
    const { repo, accept, work, propose, runs } = await working();
    await redis.kill();
    const isStored = await accept(pullWebhook(repo, propose("a"), "opened"), 50);
    await redis.restart();
    expect(isStored).toBe(false);
    await vi.waitFor(async () => expect(await work().then(runs)).toBe(1), 20_000);
  });
});

describe("reports", () => {
  test("a passing status is taken back however long GitHub refuses", async () => {
    const { hub, repo, propose, report, isBehind } = await working();
    const pull = propose("a");
    await report(pull, [DONE]);
    hub.fail({ reply: 403, on: /statuses/, times: Infinity });
    for (let days = 0; days < 4; days++) {
      letPass(24 * 3600);
      await report(pull, [WAITING]);
    }
    expect(await isBehind()).toBe(true);
    hub.recover();
    letPass(300);
    await report(pull, [WAITING]);
    expect(repo.status(pull.head, "tfchat/apply")?.state).toBe("pending");
  });

  test.each([401, 422])("what GitHub refuses with %d is sent later, ever less often", async (reply) => {
    const { hub, repo, count, propose, report, isBehind } = await working();
    const pull = propose("a");
    hub.fail({ reply, on: /statuses/, times: Infinity });
    for (let sweeps = 0; sweeps < 10; sweeps++) {
      await report(pull, [WAITING]);
      letPass(10);
    }
    expect(count(/statuses/)).toBeLessThanOrEqual(10);
    expect([repo.comments.length, await isBehind()]).toEqual([1, true]);
    hub.recover();
    letPass(100);
    await report(pull, [WAITING]);
    expect([repo.statuses.length, await isBehind()]).toEqual([2, false]);
  });

  test("a passing status whose answer was lost is taken back like any other", async () => {
    const { hub, repo, propose, report } = await working();
    const pull = propose("a");
    await report(pull, [WAITING]);
    hub.fail({ reply: "lose-reply", on: WRITES, times: 3 });
    await expect(report(pull, [DONE])).rejects.toThrow("did not answer");
    await report(pull, [WAITING]);
    expect(repo.status(pull.head, "tfchat/apply")?.state).toBe("pending");
  });

  test("progress is gathered, and an outcome or the end of the work goes at once", async () => {
    const { repo, count, propose, report, isBehind } = await working();
    const pull = propose("a");
    const left = (n: number, status: string) =>
      Array.from({ length: 24 }, (_, index) => (index < n ? status : DONE));
    const says = () => repo.status(pull.head, "tfchat/apply")?.description;
    for (let n = 24; n > 12; n--) await report(pull, left(n, BUSY));
    expect([count(WRITES), await isBehind()]).toEqual([3, true]);
    await report(pull, left(12, WAITING));
    expect([says(), await isBehind()]).toEqual(["12 roots left to apply", false]);

    // Approved one by one.
    for (let n = 11; n > 1; n--) for (const status of [BUSY, WAITING]) await report(pull, left(n, status));
    expect(count(WRITES)).toBe(5);
    letPass(30);
    await report(pull, left(2, WAITING));
    expect(says()).toBe("2 roots left to apply");
    await report(pull, left(0, DONE));
    expect(repo.status(pull.head, "tfchat/apply")?.state).toBe("success");
    await report(pull, left(1, BUSY));
    expect(says()).toBe("1 root left to apply");
  });
});

test("a merge group passes only while the head of each of its pull requests does", async () => {
  const { hub, repo, count, send, work, propose, report } = await working();
  const [first, second, unplanned, last] = ["a", "b", "c", "d"].map((branch) => propose(branch));
  for (const pull of [second!, last!, first!]) await report(pull, [DONE]);
  const groups = [repo.enqueue(first!)];
  for (const pull of [second!, unplanned!, last!]) groups.push(repo.enqueue(pull, groups.at(-1)));
  const says = (context: string) =>
    groups
      .map(({ head }) => repo.status(head, context))
      .map((status) => `${status?.state}: ${status?.description}`);

  hub.fail({ reply: 404, on: /compare/ });
  await send(mergeGroupWebhook(repo, groups[3]!));
  await work();
  const failure = "failure: Has not passed on #3";
  for (const context of ["tfchat/plan", "tfchat/apply"])
    expect(says(context)).toEqual(["success: Passed on #1", "success: Passed on #1, #2", failure, failure]);
  const writes = count(WRITES);
  await send(mergeGroupWebhook(repo, groups[1]!));
  expect(count(WRITES)).toBe(writes);

  // GitHub still shows the pull request as passed.
  hub.fail({ reply: 502, on: new RegExp(`POST.*${second!.head}`), times: Infinity });
  await expect(report(second!, [WAITING])).rejects.toThrow("502");
  await work();
  expect(says("tfchat/apply").slice(0, 2)).toEqual([
    "success: Passed on #1",
    "failure: Has not passed on #2",
  ]);
});

test("a merge group gets no status while one ahead cannot be seen, nor does a branch that is only named like one", async () => {
  const { repo, git, send, work, propose, report } = await working();
  const [unplanned, planned] = ["a", "b"].map((branch) => propose(branch));
  await report(planned!, [DONE]);
  const ahead = repo.enqueue(unplanned!);
  const group = repo.enqueue(planned!, ahead);
  git.git("update-ref", "-d", ahead.ref);
  git.git("update-ref", `refs/heads/gh-readonly-queue/main/pr-2-${git.head("main")}`, unplanned!.head);
  await send(mergeGroupWebhook(repo, group));
  for (const { head } of [group, unplanned!]) expect(repo.status(head, "tfchat/apply")).toBeUndefined();
  git.git("update-ref", ahead.ref, ahead.head);
  await work();
  expect(repo.status(group.head, "tfchat/apply")?.description).toBe("Has not passed on #1");
});
