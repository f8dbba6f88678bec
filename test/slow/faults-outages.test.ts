import { readFileSync, renameSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ALL_STEPS, appliesOf, midApply, planNew, QUICK } from "../support/faults.ts";
import { RedisServer } from "../support/redis-server.ts";
import { ADMIN, CHANNEL, DEV_A, DEV_B, labelsOf, resource, SRE_A, Team, textOf } from "../support/team.ts";

let redis: RedisServer;
let team: Team;
beforeAll(async () => {
  redis = await RedisServer.start();
  team = await Team.start({ config: QUICK, env: redis.env });
  team.atEnd(() => redis.stop());
});
afterAll(() => team.stop());

function unlocked(name: string) {
  return team.backend.waitFor((request) => request.name === name && request.method === "UNLOCK");
}

function expectNoRepeats(card: Parameters<Team["said"]>[0]) {
  const replies = team.slack.thread(card).map(textOf);
  expect(replies).toEqual([...new Set(replies)]);
}

describe("Redis", () => {
  test.each([
    { name: "down", fail: () => redis.kill(), mend: () => redis.restart() },
    { name: "frozen", fail: async () => redis.freeze(), mend: async () => redis.thaw() },
  ])(
    "$name: commands are refused, and an apply goes on and is recorded later",
    async ({ name, fail, mend }) => {
      const { card, gate } = await midApply(team, name);
      const cards = team.slack.messages(CHANNEL).length;
      await fail();
      try {
        expect(await team.ask(DEV_B, "plan infra aws/dev")).toContain("cannot reach its store");
        gate.open();
        await unlocked(name);
        expect(team.inState(name)).toEqual(ALL_STEPS);
      } finally {
        await mend();
      }

      await team.said(card, "Applied in");
      expect(appliesOf(team, name)).toBe(1);
      expect(team.slack.messages(CHANNEL)).toHaveLength(cards);
      expect(team.bot.output).not.toContain(redis.password);
    },
  );
});

describe("Slack", () => {
  test("down: Terraform finishes, and the result arrives once Slack is back", async () => {
    const { card, gate } = await midApply(team, "unheard");
    team.slack.faults.down = true;
    gate.open();
    await unlocked("unheard");
    await team.bot.logged("could not deliver to Slack yet");
    expect(team.inState("unheard")).toEqual(ALL_STEPS);
    expect(textOf(card)).not.toContain("Applied");

    team.slack.faults.down = false;
    await team.said(card, "Applied in");
    expect(textOf(card)).toMatch(/^✅ Applied/);
    expectNoRepeats(card);
  });

  test("slow and rate-limiting: everything arrives, once", async () => {
    const { faults } = team.slack;
    const cards = team.slack.messages(CHANNEL).length;
    faults.delayMs = 200;
    faults.failNext("chat.postMessage", "429");
    faults.failNext("chat.update", "429");
    const card = await team.apply(await planNew(team, "limited"));
    await team.said(card, "Applied in");
    faults.delayMs = 0;

    expect(team.slack.messages(CHANNEL)).toHaveLength(cards + 1);
    expectNoRepeats(card);
  });

  test("a deleted card is posted again, with its diff and result", async () => {
    const { card, gate } = await midApply(team, "deleted");
    await team.said(card, "The diff for");
    const again = await team.cardAfter(async () => {
      team.slack.deleteMessage(card);
      gate.open();
    });
    await team.shows(again, /^✅ Applied/);
    await team.said(again, /\+ input\s+= "first"/);
    await team.said(again, "Applied in");
    expect(team.inState("deleted")).toEqual(ALL_STEPS);
  });

  test("with edits refused, an apply still ends in a true card and a result", async () => {
    const card = await planNew(team, "uneditable");
    const mend = team.slack.faults.refuse("chat.update", "edit_window_closed");
    try {
      await team.slack.click(SRE_A, card, "Approve");
      const cards = () =>
        team.slack.messages(CHANNEL).filter((shown) => textOf(shown).includes("uneditable"));
      await team.waitFor(() => cards().length === 1 && textOf(cards()[0]!).startsWith("✅ Applied"));
      await team.said(cards()[0]!, "Applied in");
      expect(labelsOf(cards()[0]!)).not.toContain("Approve");
    } finally {
      mend();
    }
  });

  test("without uploads, a long diff is read page by page", async () => {
    team.slack.faults.uploadsDisabled = true;
    const names = Array.from({ length: 30 }, (_, index) => `item_${index + 10}`);
    const card = await planNew(team, "paged", names.map((name) => resource(name)).join("\n"));
    let page = await team.said(card, "Page 1 of");
    team.slack.faults.uploadsDisabled = false;

    let diff = textOf(page);
    while (labelsOf(page).includes("Next page")) {
      const shown = textOf(page);
      await team.slack.click(DEV_B, page, "Next page");
      page = await team.waitFor(() =>
        team.slack
          .privateReplies(DEV_B)
          .find((reply) => /Page \d/.test(textOf(reply)) && textOf(reply) !== shown),
      );
      diff += textOf(page);
    }
    for (const name of names) expect(diff).toContain(`terraform_data.${name} will be created`);
  });
});

test("with the git remote down nothing is applied, and Approve works again later", async () => {
  const card = await planNew(team, "unconfirmed");
  const { url } = team.repository;
  renameSync(url, `${url}.away`);
  try {
    await team.press(SRE_A, card, "Approve");
    await team.said(card, /Nothing was applied. The git remote could not be reached. Press Approve/);
    expect(appliesOf(team, "unconfirmed")).toBe(0);
  } finally {
    renameSync(`${url}.away`, url);
  }
  await team.apply(card);
  expect(team.inState("unconfirmed")).toEqual(["terraform_data.only"]);
});

test("a state lock left behind is shown, and an admin can clear that lock and no other", async () => {
  const card = await planNew(team, "locked");
  const lock = team.backend.holdLock("locked");
  await team.press(SRE_A, card, "Approve");
  await team.said(card, `state lock ${lock.ID} is held by ci@runner since 2026-01-02`);
  expect(await team.refusal(SRE_A, card, "Force-unlock")).toContain("Only an admin");

  const newer = team.backend.holdLock("locked", { Who: "dana@laptop" });
  await team.press(ADMIN, card, "Force-unlock");
  expect(textOf(await team.said(card, "was not cleared"))).toContain(newer.ID);
  expect(team.backend.locks.get("locked")).toBe(newer);

  team.backend.holdLock("locked", lock);
  await team.press(ADMIN, card, "Force-unlock");
  await team.said(card, `force-unlocked the state lock ${lock.ID}`);
  expect(team.backend.locks.has("locked")).toBe(false);
  expect((await team.audit()).filter(({ event }) => event === "force-unlocked")).toMatchObject([
    { by: ADMIN, lockId: lock.ID, dir: "locked" },
  ]);
});

test("a state that cannot be written is rescued, and the root is held", async () => {
  const card = await planNew(team, "unwritten");
  team.backend.refuseWrites = true;
  await team.press(SRE_A, card, "Approve");
  const result = textOf(await team.said(card, "The state could not be written"));
  team.backend.refuseWrites = false;

  const [, path] = /terraform state push (\S+) and only then run \/tf unlock infra unwritten/.exec(result)!;
  expect(JSON.parse(readFileSync(path!, "utf8")).resources).toMatchObject([{ name: "only" }]);
  expect(team.inState("unwritten")).toEqual([]);
  const next = await team.plan(DEV_A, "infra@unwritten unwritten");
  expect(textOf(next)).toContain("Held after an interrupted apply");
  expect(labelsOf(next)).not.toContain("Approve");
});
