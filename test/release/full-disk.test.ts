import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { QUICK } from "../support/faults.ts";
import { SmallDisk } from "../support/small-disk.ts";
import { ADMIN, DEV_A, resource, SRE_A, Team, textOf } from "../support/team.ts";

const LATE = `resource "terraform_data" "late" {
  input = join("", [for n in range(1000) : sha256("\${n}\${terraform_data.waits.id}")])
}\n`;

test(
  "the bot's whole data folder fills during an apply, and all goes on once it is cleared",
  { timeout: 300_000 },
  async () => {
    await using disk = await SmallDisk.mount(32);
    const dataDir = join(disk.dir, "bot");
    await using team = await Team.create({
      files: () => ({ "app/main.tf": resource("old") }),
      config: { ...QUICK, limits: { min_free_megabytes: 1 } },
      env: { TFCHAT_DATA_DIR: dataDir },
    });
    team.under = disk.enter;
    await team.startBot();
    await team.apply(await team.plan(DEV_A, "infra app"));

    const gate = await team.gate();
    team.repository.commit("main", { "app/more.tf": gate.resource("waits") + LATE });
    const card = await team.plan(DEV_A, "infra app");
    await team.press(SRE_A, card, "Approve");
    await gate.reached();
    await disk.fillDuringApply(dataDir);
    disk.fill();
    gate.open();
    expect(textOf(await team.said(card, "Apply failed"))).toContain(
      "has put the whole new state in its place",
    );

    await team.bot.stop();
    disk.fill();
    await expect(team.startBot()).rejects.toThrow("is full. Free some space.");
    disk.clear();
    await team.startBot();
    expect(readFileSync(disk.seen(join(dataDir, "store/server")), "utf8")).toMatch(/-server$/);
    await team.slack.command(ADMIN, "C0INFRA", "unlock infra app");
    const rest = await team.apply(await team.plan(DEV_A, "infra app"));
    expect(textOf(rest)).toContain("1 added, 0 changed, 0 destroyed");
    expect(gate.arrivals).toBe(1);
  },
);
