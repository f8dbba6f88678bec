import { expect, test } from "vitest";
import {
  ALL_STEPS,
  appliesOf,
  midApply,
  planNew,
  QUICK,
  signalApplies,
  threeSteps,
} from "../support/faults.ts";
import { RedisServer } from "../support/redis-server.ts";
import { ADMIN, CHANNEL, DEV_A, DEV_B, labelsOf, resource, SRE_A, Team, textOf } from "../support/team.ts";

/** A Slack process on a shared Redis, and no worker yet. */
async function cluster(config = {}) {
  const redis = await RedisServer.start();
  const team = await Team.create({ config: { ...QUICK, ...config }, env: redis.env });
  team.atEnd(() => redis.stop());
  await team.startBot({ name: "slack", role: "slack" });
  return { team, redis, worker: (name: string) => team.startBot({ name, role: "worker" }) };
}

test("a worker and its Terraform are lost: the root is held, and the runbook frees it", async () => {
  const { team, worker } = await cluster();
  await using _ = team;
  const lost = await worker("lost");
  const { card, gate } = await midApply(team, "app");
  await team.said(card, /done +create terraform_data.first/);
  await lost.stop("SIGKILL");
  signalApplies(team, "lost", "SIGKILL");
  await worker("other");

  const told = textOf(await team.said(card, "Outcome unknown"));
  expect(told).toMatch(/done +create terraform_data.first/);
  expect(told).toMatch(/unknown +create terraform_data.second/);
  expect(told).toContain("/tf unlock infra app");
  expect(textOf(card)).toContain("Interrupted");
  const next = await team.plan(DEV_A, "infra@app app");
  expect(labelsOf(next)).not.toContain("Approve");
  expect([gate.arrivals, appliesOf(team, "app")]).toEqual([1, 1]);

  gate.open();
  await team.slack.command(ADMIN, CHANNEL, "unlock infra app");
  await team.press(SRE_A, next, "Approve");
  await team.press(ADMIN, next, "Force-unlock");
  await team.said(next, "force-unlocked");
  await team.apply(await team.plan(DEV_A, "infra@app app"));
  expect(team.inState("app")).toEqual(ALL_STEPS);
});

test("a restarted bot whose Terraform is gone says so, and never runs it again", async () => {
  await using team = await Team.start({ config: QUICK });
  const { card, gate } = await midApply(team, "app");
  await team.bot.stop("SIGKILL");
  signalApplies(team, "bot", "SIGKILL");
  await team.startBot();

  const told = textOf(await team.said(card, "Interrupted, outcome unknown"));
  expect(told).toMatch(/done +create terraform_data.first/);
  expect(told).toMatch(/unknown +create terraform_data.third/);
  expect(await team.ask(DEV_B, "locks infra")).toContain("Held after an interrupted apply");
  expect([gate.arrivals, appliesOf(team, "app")]).toEqual([1, 1]);
});

test("a worker that comes back late replaces the unknown outcome with the true one", async () => {
  const { team, worker } = await cluster();
  await using _ = team;
  const late = await worker("late");
  const { card, gate } = await midApply(team, "app");
  await late.stop("SIGKILL");
  await team.said(card, "Outcome unknown");
  gate.open();
  await worker("late");

  await team.said(card, "Applied in");
  expect(textOf(card)).toMatch(/^✅ Applied/);
  expect(team.inState("app")).toEqual(ALL_STEPS);
  expect(await team.ask(DEV_B, "locks infra")).not.toContain("interrupted");
});

test("a late result that nothing ran gives the hold back to the apply before", async () => {
  const { team, worker } = await cluster();
  await using _ = team;
  const late = await worker("late");
  const gate = await team.gate();
  await team.apply(await planNew(team, "app"));
  const held = await team.ask(DEV_B, "locks infra");
  const fail = `require('node:http').get('${gate.url}', () => process.exit(1))`;
  team.repository.commit("app", {
    "app/more.tf": resource("more"),
    "app/terragrunt.hcl": `terraform {
      before_hook "wait" {
        commands = ["apply"]
        execute  = ["node", "-e", "${fail}"]
      }
    }`,
  });
  const card = await team.plan(DEV_B, "infra@app app");
  await team.press(SRE_A, card, "Approve");
  await gate.reached();
  await late.stop("SIGKILL");
  await team.said(card, "Outcome unknown");
  gate.open();
  await worker("late");

  await team.shows(card, /^❌ Not applied/);
  expect(await team.ask(DEV_B, "locks infra")).toBe(held);
});

test("a plan whose worker is killed is run again, three times at most", async () => {
  const { team, worker } = await cluster();
  await using _ = team;
  const [doomedGate, luckyGate] = [await team.gate(), await team.gate()];
  team.repository.commit("plans", {
    ...team.root("doomed", doomedGate.data("slow")),
    ...team.root("lucky", `${luckyGate.data("slow")}\n${resource("only")}`),
  });
  const doomed = await team.request(DEV_A, "plan infra@plans doomed");
  const lucky = await team.request(DEV_A, "plan infra@plans lucky");

  for (const attempt of [1, 2, 3]) {
    const bot = await worker(`worker-${attempt}`);
    await doomedGate.reached(attempt);
    await (attempt === 1 ? luckyGate.reached() : team.shows(lucky, "Awaiting approval"));
    await bot.stop("SIGKILL");
    await doomedGate.deserted();
    luckyGate.open();
  }
  await worker("worker-4");
  await team.shows(doomed, "Planning was cut short 3 times");
  expect(doomedGate.arrivals).toBe(3);
});

test("a worker that lost its lease neither applies nor frees its successor's lock", async () => {
  const { team, worker } = await cluster();
  await using _ = team;
  const frozen = await worker("frozen");
  const [planGate, applyGate] = [await team.gate(), await team.gate()];
  planGate.open();
  team.repository.git("branch", "app", "main");
  team.repository.commit("main", { "README.md": "Moved\n" });
  const card = await planNew(team, "app", `${planGate.data("slow")}\n${threeSteps(applyGate)}`);
  // A rewritten default branch has the worker plan again while it has the lock.
  team.repository.forcePush("main", { "README.md": "Rewritten\n" });
  planGate.shut();
  const arrivals = planGate.arrivals;
  await team.press(SRE_A, card, "Approve");
  await planGate.reached(arrivals + 1);
  frozen.signal("SIGSTOP");
  planGate.open();

  await worker("successor");
  await applyGate.reached();
  frozen.signal("SIGCONT");
  await frozen.logged("a job gave up its root");
  expect(await team.ask(DEV_B, "locks infra")).toContain("Being applied by");

  applyGate.open();
  await team.said(card, "Applied in");
  expect([applyGate.arrivals, appliesOf(team, "app")]).toEqual([1, 1]);
});

test("on SIGTERM a worker takes no new work, lets one apply finish, and interrupts one that outlasts the grace", async () => {
  const { team, worker } = await cluster({ shutdown_grace_seconds: 10 });
  await using _ = team;
  const leaving = await worker("leaving");
  const brief = await midApply(team, "brief");
  const endless = await midApply(team, "endless");
  leaving.signal("SIGTERM");
  await leaving.logged("shutting down");
  const later = await team.request(DEV_B, "plan infra aws/dev");
  brief.gate.open();

  expect(await leaving.exited).toBe(0);
  await team.said(brief.card, "Applied in");
  await team.said(endless.card, "outlasted its grace");
  expect(team.inState("brief")).toEqual(ALL_STEPS);
  expect(team.inState("endless")).toContain("terraform_data.first");
  expect(team.backend.locks.size).toBe(0);
  expect(textOf(later)).toContain("Queued");
});

test("SIGTERM ends a bot whose Redis is down, and the next start records its apply", async () => {
  await using redis = await RedisServer.start();
  await using team = await Team.start({ config: QUICK, env: redis.env });
  const { card } = await midApply(team, "app");
  await redis.kill();
  expect(await team.bot.stop()).toBe(0);

  await redis.restart();
  await team.startBot();
  await team.said(card, /Interrupted after.*The root is held/);
  expect(team.inState("app")).toContain("terraform_data.first");
  expect(appliesOf(team, "app")).toBe(1);
});
