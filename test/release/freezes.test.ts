import { join } from "node:path";
import { Redis } from "ioredis";
import { expect, test } from "vitest";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { keys } from "../../src/store/keys.ts";
import { Transaction } from "../../src/store/transaction.ts";
import { step, waitAt } from "../support/steps.ts";
import { ADMIN, CHANNEL, DEV_A, labelsOf, resource, SRE_A, SRE_B, Team, textOf } from "../support/team.ts";

const command = (team, text) => team.cardAfter(() => team.slack.command(ADMIN, CHANNEL, text));

async function inStore(team: Team, how: (redis: Redis) => Promise<unknown>) {
  const redis = new Redis((await EmbeddedServer.in(join(team.dir, "bot"))).socket);
  await how(redis).finally(() => redis.disconnect());
}

function planChange(team: Team, branch = "feature", dir = "aws/dev") {
  team.repository.commit(branch, team.root(dir, resource(branch)));
  return team.plan(DEV_A, `infra@${branch} ${dir}`);
}

test("the transaction that starts an apply finds a freeze that nothing else has noticed", async () => {
  await using team = await Team.start({ config: { sweep_seconds: 3600 } });
  const gate = await team.gate();
  await team.reconfigure({ repo: { steps: { before_apply: [step("wait", waitAt(gate))] } } });
  const card = await planChange(team);
  await team.press(SRE_A, card, "Approve");
  await gate.reached();
  // Without waking the run, whose scheduler would send it back first.
  await inStore(team, (redis) => {
    const tx = new Transaction(redis);
    const times = { since: tx.now, until: tx.now + 3_600_000 };
    tx.write(keys.freezes, [{ id: "late", repo: "infra", user: ADMIN, reason: "Sale", ...times }]);
    return tx.commit();
  });
  gate.open();
  await team.said(card, /Nothing was applied.*infra is frozen/s);
  expect(team.inState("aws/dev")).toEqual([]);

  await command(team, "unfreeze infra");
  await team.shows(card, "press Approve once more");
  await team.apply(card);
});

test("nothing is applied after the store has lost a freeze, which can be set again before applies go on", async () => {
  await using team = await Team.start({ repo: { break_glass: [SRE_A] } });
  await command(team, "freeze infra --for 1h Sale");
  await inStore(team, (redis) => redis.flushall());
  await team.bot.stop();
  await team.startBot();
  const card = await planChange(team);
  expect(textOf(card)).toContain("has lost data");
  expect(labelsOf(card)).toEqual(["Reject", "Re-plan"]);

  await command(team, "freeze infra --for 1h Sale");
  expect(await team.spawn(["recover", "--resume"]).exited).toBe(0);
  await team.waitFor(() => labelsOf(card).includes("Break glass"));
  expect(labelsOf(card)).not.toContain("Approve");
});

test("converge asks for a merge from during a freeze that it first sees afterwards", async () => {
  await using team = await Team.start({
    files: (team) => ({ ...team.root("aws/dev"), ...team.root("aws/prod") }),
    repo: { converge: { channel: CHANNEL, poll_seconds: 3600, apply: "always" } },
  });
  await command(team, "freeze infra aws/prod --for 1h Sale");
  team.repository.commit("main", { "aws/dev/main.tf": resource("a"), "aws/prod/main.tf": resource("a") });
  await command(team, "unfreeze infra");
  const card = await team.waitFor(() => team.slack.messages().find((one) => /2 roots/.test(textOf(one))));
  await team.shows(card, /1 applied, 1 awaiting approval|2 applied/);
  expect([team.inState("aws/dev").length, team.inState("aws/prod").length]).toEqual([1, 0]);
});

test("a reload that drops an approval rule starts no apply, and one that adds an idle rule stops none", async () => {
  const approval_rules = [{ addresses: "*.gated", approvers: SRE_B }];
  await using team = await Team.start({ repo: { approval_rules }, config: { concurrency: { applies: 1 } } });
  const card = await planChange(team, "gated");
  await team.press(SRE_A, card, "Approve");
  await team.shows(card, "waits for an approval rule");
  await team.reconfigure({ repo: { approval_rules: [] } });
  await team.said(card, "rules changed");
  await team.shows(card, /^✅ Applied|It has the approvals that it needs/);
  expect(team.inState("aws/dev")).toEqual([]);

  const gate = await team.gate();
  team.repository.commit("slow", team.root("aws/slow", gate.resource("slow")));
  await team.press(SRE_A, await team.plan(DEV_A, "infra@slow aws/slow"), "Approve");
  await gate.reached();
  await team.press(SRE_A, card, "Approve");
  await team.shows(card, "Checking before the apply");
  await team.reconfigure({ repo: { approval_rules: [{ types: "aws_iam_*", approvers: SRE_B }] } });
  gate.open();
  await team.shows(card, /^✅ Applied/);
  expect(JSON.stringify(team.slack.thread(card))).not.toContain("Nothing was applied");
});
