import { expect, test } from "vitest";
import { step, threadOf } from "../support/steps.ts";
import { DEV_A, labelsOf, resource, SRE_A, Team, textOf } from "../support/team.ts";

const APP = `variable "token" {}

resource "terraform_data" "a" {
  input = "\${trimspace(file("made.txt"))} \${length(var.token)}"

  triggers_replace = sensitive(upper("computed-secret"))

  provisioner "local-exec" {
    command = "cat made.txt >seen.txt; echo $PASS >>seen.txt; test ! -e dropped.txt"
  }
}
`;
const COST = JSON.stringify({ currency: "USD", projects: [], diffTotalMonthlyCost: "12.5" });

test("steps run in their five phases, and only those before the plan shape what is applied", async () => {
  const steps = {
    before_init: [
      step("sign in", 'echo TF_VAR_token=plan-token-$TFCHAT_DIR >"$TFCHAT_ENV"; cat "$TFCHAT_ENV"'),
    ],
    before_plan: [
      step("make", 'echo "$TFCHAT_REPO $TFCHAT_BRANCH $TFCHAT_WORKSPACE $ROLE" >made.txt; rm dropped.txt'),
    ],
    after_plan: [
      step("cost", `echo late >made.txt; echo '${COST}'`, { report: "infracost" }),
      step("peek", 'grep -o -m1 COMPUTED-SECRET "$TFCHAT_PLAN_JSON" || true'),
      step("gate", 'if grep -f "$TFCHAT_BASE_DIR/forbidden" -o "$TFCHAT_PLAN_JSON"; then exit 1; fi'),
    ],
    before_apply: [
      step(
        "window",
        'grep -q terraform_data.a "$TFCHAT_PLAN_JSON" && cat made.txt && ! ls "$TFCHAT_BASE_DIR/closed"',
      ),
      step("meddle", 'echo evil >made.txt; rm main.tf; echo PASS=$ROLE-password >"$TFCHAT_ENV"'),
    ],
    after_apply: [
      step("smoke", 'test -s "$TFCHAT_PLAN_JSON" && test $PASS = writer-password && cat seen.txt; exit 4'),
    ],
  };
  await using team = await Team.start({
    files: (made) => ({
      ...made.root("app"),
      forbidden: "terraform_data.bad\n",
      closed: "",
      "app/dropped.txt": "",
    }),
    repo: { steps, plan_env: { ROLE: "reader" }, apply_env: { ROLE: "writer" } },
  });

  team.repository.commit("bad", { "app/main.tf": resource("bad"), forbidden: "nothing\n" });
  const blocked = await team.plan(DEV_A, "infra@bad app");
  expect(textOf(blocked)).toMatch(/gate blocks: exit status 1\s+terraform_data\.bad/);
  expect(labelsOf(blocked)).not.toContain("Approve");

  team.repository.commit("work", { "app/main.tf": APP });
  const card = await team.plan(DEV_A, "infra@work app");
  expect(textOf(card)).toContain("cost passed: +$12.50 a month");
  expect(textOf(card)).toMatch(/peek passed\s+\(sensitive\)/);
  await team.said(card, "TF_VAR_token=(sensitive)");
  await team.press(SRE_A, card, "Approve");
  await team.shows(card, /Nothing was applied\. The step window refused it/);
  expect(team.inState("app")).toEqual([]);

  team.repository.commit("main", { closed: null });
  await team.press(SRE_A, card, "Approve");
  // The steps before the plan may read that file, so its removal needs a new approval.
  await team.said(card, "needs approval again");
  await team.apply(card);
  await team.shows(
    card,
    /^✅ Applied[^]*smoke failed after the apply: exit status 4\s+infra work default reader\s+\(sensitive\)/,
  );
  await team.said(card, /The apply succeeded, but smoke/);
  expect(JSON.stringify(team.backend.state("app"))).toContain("infra work default reader 14");
  expect(threadOf(team, card) + textOf(card) + team.bot.output).not.toMatch(
    /plan-token-app|writer-password|COMPUTED-SECRET/,
  );
});
