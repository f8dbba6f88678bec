import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ALL_STEPS, appliesOf, midApply, planNew, QUICK, runOf, signalApplies } from "../support/faults.ts";
import { DEV_A, DEV_B, labelsOf, resource, SRE_A, Team, textOf } from "../support/team.ts";
import { ISOLATIONS } from "../support/sandbox.ts";

describe.each(ISOLATIONS)("with isolation: %s", (isolation) => {
  let team: Team;
  beforeAll(async () => {
    const rules = [
      { match: "slow-apply", apply_timeout_minutes: 0.1 },
      { match: "slow-plan", plan_timeout_minutes: 0.05 },
      // More milliseconds than a timer can hold.
      { match: "killed", apply_timeout_minutes: 100_000 },
    ];
    team = await Team.start({ config: { ...QUICK, isolation }, repo: { rules } });
  });
  afterAll(() => team.stop());

  test("Cancel stops an apply, which keeps its lock until it has saved its state", async () => {
    const { card } = await midApply(team, "cancelled");
    await team.shows(card, "Applying");
    expect(await team.refusal(DEV_B, card, "Cancel")).toContain(
      "Only the requester, an approver or an admin",
    );

    signalApplies(team, "bot", "SIGSTOP");
    try {
      await team.press(DEV_A, card, "Cancel");
      await team.shows(card, "Terraform is stopping");
      await team.waitFor(() => team.slack.modal(DEV_A));
      await team.slack.submit(DEV_A, { reason: "wrong account" });
      expect(await team.ask(DEV_A, `cancel ${runOf(card)}`)).toContain("already stopping");
      expect(await team.ask(DEV_B, "locks infra")).toContain("Being applied by");
    } finally {
      signalApplies(team, "bot", "SIGCONT");
    }
    const result = textOf(await team.said(card, "Interrupted after"));
    expect(result).toContain(`<@${DEV_A}> cancelled it`);
    expect(result).toMatch(/done +create terraform_data.first/);
    expect(result).toMatch(/not started +create terraform_data.third/);
    expect(team.inState("cancelled")).toContain("terraform_data.first");
    expect(team.inState("cancelled")).not.toContain("terraform_data.third");
    expect(team.backend.locks.has("cancelled")).toBe(false);
    expect(await team.ask(DEV_B, "locks infra")).toContain("Held after an interrupted apply");

    await team.shows(card, `Cancelled by <@${DEV_A}>: wrong account`);
    await team.request(DEV_A, "unlock infra cancelled");
    const left = await team.ask(DEV_B, "locks infra");
    expect(left).toContain(`infra cancelled: Held by <@${DEV_A}> on cancelled`);
    expect(left).not.toContain("Held after an interrupted apply");
  });

  test("a bot that is killed during an apply finds it again, and nobody gets the root meanwhile", async () => {
    const gate = await team.gate();
    const main = [resource("first"), gate.resource("second"), resource("third")].join("\n");
    const card = await planNew(team, "killed", main);
    team.repository.commit("rival", team.root("killed", resource("rival")));
    const rival = await team.plan(DEV_B, "infra@rival killed");
    await team.press(SRE_A, card, "Approve");
    await gate.reached();

    await team.bot.stop("SIGKILL");
    await team.startBot();
    await team.press(SRE_A, rival, "Approve");
    await team.shows(rival, "Waiting for lock");
    // The kill may have cut short the job that redraws the card.
    await team.shows(card, "Applying");

    gate.open();
    await team.said(card, "Applied in");
    await team.shows(rival, "Held by");
    expect(team.inState("killed")).toEqual(ALL_STEPS);
    expect(appliesOf(team, "killed")).toBe(1);
  });

  test("an apply and a plan each end at their time-out", async () => {
    const gate = await team.gate();
    const { card } = await midApply(team, "slow-apply");
    const slowPlan = await planNew(team, "slow-plan", gate.module("slow"));
    expect(textOf(slowPlan)).toContain("Timed out after 0.05 minutes (plan_timeout_minutes)");

    await team.said(card, "It timed out after 0.1 minutes (apply_timeout_minutes)");
    expect(team.inState("slow-apply")).toContain("terraform_data.first");
    expect(team.backend.locks.has("slow-apply")).toBe(false);
  });

  test("/tf cancel stops a plan", async () => {
    const gate = await team.gate();
    team.repository.commit("unwanted", team.root("unwanted", gate.module("slow")));
    const card = await team.request(DEV_A, "plan infra@unwanted unwanted");
    await gate.reached();
    await team.shows(card, "Planning");

    expect(await team.ask(DEV_A, `cancel ${runOf(card)}`)).toContain("Cancelling");
    await team.shows(card, "Cancelled by");
    await gate.deserted();
    expect(labelsOf(card)).toEqual(["Re-plan"]);
  });
});
