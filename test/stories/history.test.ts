import { expect, test } from "vitest";
import { DEV_A, DEV_B, resource, runIdOf, SRE_A, SRE_B, Team } from "../support/team.ts";

const SECRET = "hunter2-hunter2";
const KEYED = `variable "password" {
  default   = "${SECRET}"
  sensitive = true
}
resource "terraform_data" "keyed" {
  for_each = toset([nonsensitive(var.password)])
  input    = var.password
}
`;
const RENAMED = `${resource("db", "second-value")}
moved {
  from = terraform_data.old
  to   = terraform_data.db
}
resource "terraform_data" "broken" {
  depends_on = [terraform_data.db]
  provisioner "local-exec" { command = "exit 1" }
}
resource "terraform_data" "never" {
  depends_on = [terraform_data.broken]
}
`;

test("history tells who changed an object and why, across a move and a failure", async () => {
  await using team = await Team.start({ files: (made) => made.root("app") });
  const head = team.repository.commit("work", { "app/main.tf": resource("old", "first-value") + KEYED });
  const first = await team.apply(await team.plan(DEV_A, `infra@work --reason replaces ${SECRET}`));
  team.repository.commit("work", { "app/main.tf": RENAMED + KEYED });
  const second = await team.plan(DEV_B, "infra@work --reason a better name");
  await team.press(SRE_B, second, "Approve");
  await team.shows(second, "Before that");
  expect(team.inState("app")).toContain("terraform_data.db");

  const answer = await team.ask(DEV_A, "history infra --address terraform_data.db --since yesterday");
  expect(
    answer
      .split("\n")
      .slice(1, -1)
      .map((line) => line.trim()),
  ).toEqual([
    expect.stringMatching(
      `app apply failed .* requested by <@${DEV_B}> · approved by <@${SRE_B}> · why: a better name · .*run ${runIdOf(second)}`,
    ),
    "moved terraform_data.old to terraform_data.db",
    "updated terraform_data.db",
    expect.stringContaining(
      `work at ${head.slice(0, 7)} · requested by <@${DEV_A}> · approved by <@${SRE_A}> · why: replaces (sensitive) · `,
    ),
    "created terraform_data.old",
  ]);
  const all = await team.ask(DEV_A, "history infra app --address terraform_data.*");
  expect(all).toContain(`run ${runIdOf(first)}`);
  expect(all).toContain("failed to create terraform_data.broken");
  expect(all).toContain('created terraform_data.keyed["(sensitive)"]');
  expect(all).not.toContain("never");

  const log = await team.audit();
  expect(log.find(({ event }) => event === "applied").created).toContain("terraform_data.old");
  const ends = JSON.stringify(log.filter(({ changes }) => changes));
  expect(ends).toContain('"address":"terraform_data.never","outcome":"not started"');
  expect(ends).not.toMatch(/hunter2|-value/);
});
