import { expect, test, vi } from "vitest";
import { concludeDrift } from "../../src/jobs/drift/conclude.ts";
import { advanceRun } from "../../src/jobs/scheduler/advance.ts";
import { queueNextRoots } from "../../src/jobs/scheduler/next-roots.ts";
import { cancelRun } from "../../src/requests/cancel.ts";
import { queuedRoot } from "../../src/runs/root.ts";
import { failPlan, moveTo } from "../../src/runs/transitions.ts";
import { addRoot, changeRoot, readRoots, saveRun } from "../../src/store/runs.ts";
import { viewWith } from "../runs/views.ts";
import { slackRoles } from "../support/slack-role.ts";
import { labelsOf, textOf } from "../support/team.ts";

/** A drift check whose request names each root, which makes the run's own record as large as it gets. */
async function seed({ store }, rootCount, change = (root) => root) {
  const names = Array.from({ length: rootCount }, (_, at) => ({ dir: `live/r${at}`, workspace: "default" }));
  const { run: sample } = viewWith({ branch: "main", run: { rootCount, operation: "drift check" } });
  const run = { ...sample, createdAt: Date.now(), request: { ...sample.request, dirs: [], roots: names } };
  const roots = names.map((name, index) =>
    change(queuedRoot({ ...name, run: run.id, index, reason: "", upstream: [], since: Date.now() })),
  );
  await store.transact((tx) => {
    saveRun(tx, run);
    for (const root of roots) addRoot(tx, root);
  });
  return { run, roots };
}

test("a planned root passes its place on, within parallel_roots, to the root that the scheduler would take", async () => {
  await using world = await slackRoles({ repo: { parallel_roots: 3 } });
  const { store } = world;
  const { run, roots } = await seed(world, 12);
  const queue = store.queues.named("plan-default");
  const queuedBy = async (step) => {
    await step;
    const jobs = await queue.getPrioritized();
    for (const job of jobs) await job.remove();
    return jobs.map(({ data }) => data.index).toSorted((a, b) => a - b);
  };
  for (const index of [0, 1, 11]) await changeRoot(store, roots[index], (root) => moveTo(root, "planning"));
  expect(await queuedBy(queueNextRoots(world, roots[0]))).toEqual([]);

  await changeRoot(store, roots[0], (root) => failPlan(root, ["No credentials."]));
  expect(await queuedBy(queueNextRoots(world, roots[0]))).toEqual([2]);
  // As when its state is being applied.
  await changeRoot(store, roots[1], (root) => moveTo(root, "queued"));
  expect(await queuedBy(queueNextRoots(world, roots[1]))).toEqual([]);
  await changeRoot(store, roots[11], (root) => failPlan(root, ["No credentials."]));
  expect(await queuedBy(queueNextRoots(world, roots[11]))).toEqual([3]);
  expect(await queuedBy(advanceRun(world, { run: run.id }))).toEqual([1, 2, 3]);
});

test("the roots of a large run share a wake while it is planned, and nothing else waits", async () => {
  await using world = await slackRoles();
  const { store } = world;
  const { run, roots } = await seed(world, 2000);
  const wake = vi.spyOn(store, "wake");
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  try {
    for (const root of roots.slice(0, 3)) await changeRoot(store, root, (it) => moveTo(it, "planning"));
    expect(wake).not.toHaveBeenCalled();
    vi.advanceTimersByTime(1250);
    expect(wake.mock.calls).toEqual([[[run.id]]]);

    await changeRoot(store, roots[0], (root) => failPlan(root, ["No credentials."]));
    await store.transact((tx) => saveRun(tx, run));
    expect(wake).toHaveBeenCalledTimes(2);
    vi.advanceTimersByTime(1250);
    expect(wake).toHaveBeenCalledTimes(2);
  } finally {
    vi.useRealTimers();
  }
});

test("the last planned root of a large run wakes it at once", async () => {
  await using world = await slackRoles();
  const { run, roots } = await seed(world, 12, (root) => failPlan(moveTo(root, "planning"), ["No."]));
  const wake = vi.spyOn(world.store, "wake");
  await queueNextRoots(world, roots[11]);
  expect(wake.mock.calls).toEqual([[[run.id]]]);
});

test("a run of as many roots as the default limit allows is cancelled in one step", async () => {
  await using world = await slackRoles();
  const { run } = await seed(world, world.config.limits.roots_per_run);
  await cancelRun(world, run.id, { by: "UDEV" });
  const statuses = (await readRoots(world.store, run)).map(({ status }) => status);
  expect(statuses).toEqual(Array(2500).fill("cancelled"));
  expect(await world.store.redis.keys("tfchat:unplanned:*")).toEqual([]);
});

test("a report of that many drifted roots fits Slack, and its file names them all", async () => {
  await using world = await slackRoles();
  const { store, slack } = world;
  const { plan: sample, state } = viewWith().root;
  const plan = { ...sample, unapplied: { total: 1, addresses: ["terraform_data.a"] } };
  const drifted = (root) => ({ ...viewWith().root, ...root, status: "checked", state, plan });
  const { run, roots } = await seed(world, world.config.limits.roots_per_run, drifted);
  await world.start();
  await store.transact(async (tx) =>
    saveRun(tx, { ...run, conclusion: await concludeDrift(tx, world, run, roots) }),
  );

  const card = await world.waitFor(() => slack.messages().find((one) => /Drift report/.test(textOf(one))));
  expect(textOf(card)).toContain("2500 drifted");
  expect(labelsOf(card)).toEqual(["Reconcile", "Acknowledge"]);
  const file = await world.waitFor(() => slack.thread(card).find((reply) => reply.file)?.file);
  expect(new Set(String(file.content).match(/live\/r\d+/g)).size).toBe(2500);
});
