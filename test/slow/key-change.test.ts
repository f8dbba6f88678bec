import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { planNew, QUICK } from "../support/faults.ts";
import { DEV_A, SRE_A, Team, textOf } from "../support/team.ts";

const SECRET = "known-only-to-the-plan";

test("a changed key is noticed, and what it cannot decrypt costs only itself", async () => {
  await using team = await Team.start({ config: { ...QUICK, shutdown_grace_seconds: 600 } });
  const doctor = async () => {
    const command = team.spawn(["doctor"]);
    await command.exited;
    return command.output.replaceAll(/\s+/g, " ");
  };
  const gate = await team.gate();
  const main = `${gate.resource("waits", `for_each = toset([nonsensitive(var.word)])`)}
variable "word" {
  sensitive = true
  default   = "${SECRET}"
}
output "word" { value = nonsensitive(var.word) }`;
  const waiting = await planNew(team, "waiting");
  const running = await planNew(team, "running", main);
  await team.press(SRE_A, running, "Approve");
  await gate.reached();
  await team.bot.stop("SIGKILL");

  writeFileSync(join(team.dir, "bot/secret-key"), "");
  gate.open();
  expect(await doctor()).toMatch(/The secret key has changed: \S+secret-key is missing or empty/);
  const bot = await team.startBot();
  expect(bot.output).toMatch(/The secret key has changed: \S+secret-key is not the one/);
  expect(textOf(await team.said(running, "Applied in"))).toContain(
    "the plan's secrets have expired or cannot be decrypted",
  );
  expect(team.slack.thread(running).map(textOf).join()).not.toContain(SECRET);

  await team.press(SRE_A, waiting, "Approve");
  await team.said(waiting, /Nothing was applied.*cannot be decrypted.*plan again/);
  await team.apply(await team.plan(DEV_A, "infra@waiting waiting"));
  expect(await bot.stop()).toBe(0);

  writeFileSync(join(team.dir, "bot/secret-key"), "a third key, which the stopped store has never seen");
  expect(await doctor()).toMatch(/The secret key has changed: \S+secret-key is not the one/);
});
