import { expect, test } from "vitest";
import { providerConfig } from "../support/providers.ts";
import { DEV_A, labelsOf, resource, SRE_A, Team, textOf } from "../support/team.ts";

const hook = (kind: string, script: string) =>
  `terraform {\n  ${kind}_hook "it" {\n    commands = ["apply"]\n    execute  = ["sh", "-c", "${script}"]\n  }\n}\n`;

const SECRETS = `variable "db" {
  default   = { user = "postgres" }
  sensitive = true
}
resource "random_password" "postgres" {
  length  = 20
  special = false
}
resource "terraform_data" "copy" {
  input = random_password.postgres.result
}
check "health" {
  assert {
    condition     = terraform_data.copy.id == ""
    error_message = "The site is down for \${nonsensitive(random_password.postgres.result)}."
  }
}
output "copy" {
  value = nonsensitive(random_password.postgres.result)
}
output "id" {
  value = 1234567890123456789
}
`;

const REFACTORED = `${resource("new", "old")}
moved {
  from = terraform_data.old
  to   = terraform_data.new
}
removed {
  from = terraform_data.kept
  lifecycle {
    destroy = false
  }
}
resource "terraform_data" "broken" {
  depends_on = [terraform_data.extra]
  provisioner "local-exec" {
    command = "exit 1"
  }
}
${resource("extra")}`;

test("a result says what the engine did, and keeps the secrets that it made", async () => {
  await using team = await Team.create({
    files: (made) => ({
      ...made.root("secrets", SECRETS),
      ...made.root("moves", resource("old") + resource("kept")),
      ...made.root("early", resource("a")),
      "early/terragrunt.hcl": hook("before", "echo no ticket >&2; exit 1"),
      ...made.root("late", resource("a")),
      "late/terragrunt.hcl": hook("after", "echo no pager >&2; exit 1"),
    }),
  });
  await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
  team.repository.commit("work", { "notes.md": "" });
  const card = await team.plan(DEV_A, "infra@work --all");
  await team.press(SRE_A, card, "Approve all");
  await team.shows(card, "Ended with failures");

  const secrets = textOf(await team.said(card, "secrets: Applied in"));
  expect(secrets).toContain("2 added, 0 changed, 0 destroyed. ⚠️ 1 check failed after the apply");
  expect(secrets).toContain("check.health: The site is down for (sensitive).");
  expect(secrets).toContain('copy = "(sensitive)"\nid = 1234567890123456789');
  expect(await team.ask(DEV_A, "output infra secrets")).toContain(
    'copy = "(sensitive)"\nid = 1234567890123456789',
  );
  await team.said(card, /done +create random_password\.postgres/);

  await team.said(
    card,
    /early: Nothing was applied\. Terragrunt, or one of its hooks, failed before[^]*no ticket/,
  );
  await team.said(card, /late: Applied in .*1 added.*one of its hooks, failed after the apply[^]*no pager/);
  const locks = await team.ask(DEV_A, "locks infra");
  expect(locks).toContain("infra late");
  expect(locks).not.toContain("infra early");
  expect(await team.ask(DEV_A, "history infra early")).not.toContain("early applied");

  team.repository.commit("work", { "moves/main.tf": REFACTORED });
  const failing = await team.plan(DEV_A, "infra@work moves");
  await team.press(SRE_A, failing, "Approve");
  const partly = "1 added, 0 changed, 0 destroyed, 1 moved, 1 forgotten";
  await team.shows(failing, `Before that: ${partly}`);
  expect(labelsOf(failing)).toEqual(["Re-plan", "Revert"]);
  expect(await team.ask(DEV_A, "history infra moves")).toMatch(new RegExp(`apply failed.*${partly}`));

  const audit = await team.audit();
  expect(audit.find(({ event }) => event === "not applied")).not.toHaveProperty("counts");
  expect(audit.find(({ event, dir }) => event === "applied" && dir === "secrets").created).toContain(
    "random_password.postgres",
  );
});
