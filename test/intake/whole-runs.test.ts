import { expect, test } from "vitest";
import { takeDecision } from "../../src/requests/decide.ts";
import { changeRoot, readRoots, readRun } from "../../src/store/runs.ts";
import { slackRoles } from "../support/slack-role.ts";

test("all roots of a large run are cancelled in one step, however busy the run is", async () => {
  await using world = await slackRoles();
  const { store } = world;
  await world.seed("large222", 300);
  const run = await readRun(store, "large222");

  const seen = new Set<number>();
  const done = new AbortController();
  const meanwhile = async (step: (round: number) => Promise<unknown>) => {
    for (let round = 0; !done.signal.aborted; round++) await step(round);
  };
  const count = async () =>
    seen.add((await readRoots(store, run)).filter(({ status }) => status === "cancelled").length);
  await count();
  const others = [
    meanwhile(count),
    ...[0, 150, 299].map((index) =>
      meanwhile((round) =>
        changeRoot(store, { run: run.id, index }, (root) => ({ ...root, reason: `${round}` })),
      ),
    ),
  ];
  const all = { run: run.id, index: undefined, concerns: () => true };
  const taken = await takeDecision(
    world,
    "cancel",
    all,
    { user: "UDEV", groups: {} },
    () => undefined,
  ).finally(() => done.abort());
  await Promise.all(others);
  await count();

  expect(taken).toEqual({ count: 300, refusals: [] });
  expect([...seen]).toEqual([0, 300]);
  expect(await store.redis.keys("tfchat:reservation:*")).toEqual([]);
});
