import { expect, test } from "vitest";
import { providerConfig } from "../support/providers.ts";
import { ADMIN, CHANNEL, DEV_A, SRE_A, Team, textOf } from "../support/team.ts";

const ENCRYPTION = `terraform {
  encryption {
    key_provider "pbkdf2" "it" { passphrase = "a-passphrase-of-some-length" }
    method "aes_gcm" "it" { keys = key_provider.pbkdf2.it }
    state { method = method.aes_gcm.it }
    plan { method = method.aes_gcm.it }
  }
}
`;

test("an encrypted refresh waits for a freeze and a lock, and other drift needs another approval", async () => {
  // Each job has a fresh clone, so the provider finds a file gone unless it is committed.
  const file = (name: string) =>
    `resource "local_file" "${name}" {\n  filename = "${name}.txt"\n  content  = "hello"\n}\n`;
  const main = ENCRYPTION + file("a") + file("b");
  await using team = await Team.create({
    files: (team) => ({ ...team.root("app", main), "app/b.txt": "hello" }),
    repo: { engine: "opentofu" },
  });
  await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
  await team.apply(await team.plan(DEV_A, "infra app"));
  const before = team.backend.texts.get("app");
  const card = await team.plan(DEV_A, "infra app --refresh-only");
  expect(textOf(card)).toContain("1 to forget");

  for (const [block, shown, lift] of [
    ["freeze infra --for 1h Release", "frozen", "unfreeze infra"],
    ["lock infra app", "ocked by", "unlock infra app"],
  ]) {
    const approve = structuredClone(card);
    await team.slack.command(ADMIN, CHANNEL, block);
    await team.shows(card, shown);
    expect(await team.refusal(SRE_A, approve, "Approve")).toContain(shown);
    await team.slack.command(ADMIN, CHANNEL, lift);
    await team.shows(card, /^📋 Awaiting approval/);
  }

  team.repository.commit("main", { "app/b.txt": null });
  await team.press(SRE_A, card, "Approve");
  await team.shows(card, /^📋 Awaiting approval[^]*2 to forget/);
  expect(team.backend.texts.get("app")).toBe(before);

  await team.apply(card);
  expect(team.backend.texts.get("app")).not.toBe(before);
  expect(team.backend.texts.get("app")).toContain("encrypted_data");
  expect(textOf(await team.plan(DEV_A, "infra app --refresh-only"))).toMatch(/^🔄 Nothing to refresh/);
}, 600_000);
