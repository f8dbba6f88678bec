import { expect, test } from "vitest";
import { scopeContains, scopeCovers } from "../../src/config/freeze-scope.ts";
import { freeze } from "../../src/requests/freeze.ts";
import { blockersOf } from "../../src/runs/blockers.ts";
import { readStoredFreezes, saveFreezes } from "../../src/store/freezes.ts";
import { saveRecord } from "../../src/store/states.ts";
import { viewOf } from "../../src/store/views.ts";
import { viewWith } from "../runs/views.ts";
import { CHANNEL, slackRoles } from "../support/slack-role.ts";
import { labelsOf, textOf } from "../support/team.ts";

const OPTIONS = {
  slack: { channels: { [CHANNEL]: {}, COTHER: {} } },
  repo: { channels: [CHANNEL, "COTHER"] },
  config: { admins: ["UANN"], sweep_seconds: 3600 },
};

const posted = (world, pattern, channel = CHANNEL) =>
  world.waitFor(() => world.slack.messages(channel).find((message) => pattern.test(textOf(message))));

test("admins set and lift overlapping freezes, and each answer says what is still frozen", async () => {
  await using world = await slackRoles(OPTIONS);
  await world.start();
  await world.store.transact((tx) => {
    for (const dir of ["aws/dev", "aws/prod"])
      saveRecord(tx, { repo: "infra", dir, workspace: "default", promotedInputs: [] });
  });
  const type = (text, user = "UANN") => world.slack.command(user, CHANNEL, text);
  const ask = (text, user = "UANN") => world.replyAfter(user, () => type(text, user));

  expect(await ask("freeze infra --for 1h x", "UBOB")).toContain("Only an admin (<@UANN>)");
  expect(await ask("unfreeze infra")).toContain("infra has no freeze");
  await type("freeze infra aws --for 2h Sale &lt;!channel&gt;");
  for (const channel of [CHANNEL, "COTHER"]) {
    const { text } = await posted(world, /froze infra aws until/, channel);
    expect(text).toMatch(
      /until <!date\^\d+\^\{date_short_pretty\} at \{time\}\|.* UTC>: Sale &lt;!channel&gt;/,
    );
  }
  await type(`freeze infra aws/prod --until ${new Date(Date.now() + 2e8).toISOString().slice(0, 10)} Audit`);
  await posted(
    world,
    /froze infra aws\/prod.*the day itself is not frozen.*Also in force:\n• infra aws is frozen/s,
  );
  expect(await ask("locks")).toMatch(/infra aws is frozen.*infra aws\/prod is frozen/s);
  await world.slack.openHome("UBOB");
  expect(textOf(await world.waitFor(() => world.slack.home("UBOB")))).toContain("infra aws is frozen");

  expect(await ask("unfreeze infra aws", "UBOB")).toContain("Only an admin");
  expect(await ask("unfreeze infra aws/dev")).toMatch(/Nothing was lifted.*wider.*unfreeze infra aws\./s);
  expect(await ask("unfreeze infra gcp")).toContain("no freeze is set on just infra gcp");
  await type("unfreeze infra aws/**");
  await posted(world, /lifted the freeze of infra aws\..*Still frozen:\n• infra aws\/prod/s, "COTHER");
  await type("unfreeze infra");
  await posted(world, /lifted the freeze of infra aws\/prod\./);
  expect(await ask("locks")).toContain("No root is locked or held");
  expect(await ask("history infra aws/prod")).toMatch(/aws\/prod unfrozen by <@UANN>/);
  expect(await world.events()).toEqual(["frozen", "frozen", "unfrozen", "unfrozen"]);
  expect(world.slack.messages(CHANNEL)).toHaveLength(4);
});

test("a freeze ends by itself in another process, once, and its cards get Approve back", async () => {
  await using world = await slackRoles(OPTIONS);
  const first = await world.start();
  const card = await world.card("abcdefgh");
  await world.slack.command("UANN", CHANNEL, "freeze infra --for 1h Failover");
  await world.waitFor(() => textOf(card).includes("infra is frozen") && !labelsOf(card).includes("Approve"));
  await first.role.disconnect();
  await first.role.close();
  // Its time runs out while no process runs.
  await world.store.transact(async (tx) => {
    const stored = await readStoredFreezes(tx);
    saveFreezes(tx, world.config, [{ ...stored[0], until: tx.now }]);
  });
  await Promise.all([world.start(), world.start()]);
  await posted(world, /The freeze of infra by <@UANN> ended/);
  await world.waitFor(() => labelsOf(card).includes("Approve"));
  expect(await world.events()).toEqual(["frozen", "freeze ended"]);
});

test("a freeze holds for its workspace, and for a root of another repository that shares the state", async () => {
  await using world = await slackRoles();
  const { store } = world;
  const { infra } = world.config.repos;
  const config = { ...world.config, repos: { infra, apps: { ...infra, id: "apps", name: "apps" } } };
  const asked = { dir: "*/prod", workspace: "eu", user: "UANN", reason: "Sale", until: Date.now() + 60_000 };
  await freeze({ store, config }, infra, asked);
  const isFrozen = async (repo, dir, workspace, sharedWith = []) => {
    const { run, root } = viewWith({ run: { repo }, root: { dir, workspace } });
    const view = await viewOf(store.reader(), config, run, { ...root, plan: { ...root.plan, sharedWith } });
    return blockersOf(view).some(({ kind }) => kind === "freeze");
  };
  expect(await isFrozen("infra", "aws/prod", "eu")).toBe(true);
  expect(await isFrozen("infra", "aws/prod/vpc", "eu")).toBe(true);
  expect(await isFrozen("infra", "aws/prod", "us")).toBe(false);
  expect(await isFrozen("infra", "aws/dev", "eu")).toBe(false);
  expect(await isFrozen("apps", "aws/prod", "eu")).toBe(false);
  expect(await isFrozen("apps", "web", "us", [{ repo: "infra", dir: "aws/prod", workspace: "eu" }])).toBe(
    true,
  );
});

test.each([
  ["aws", "aws/**", true],
  ["aws/**", "aws", true],
  ["aws", "aws/*", true],
  ["*/prod", "aws/prod", true],
  ["aws/*/**", "aws/*", true],
  ["aws/*", "aws/**", false],
  ["aws", "aws-legacy", false],
  ["aws", "*/prod", false],
  ["aws", undefined, false],
])("whether %s contains %s is %s", (outer, inner, expected) => {
  expect(scopeContains({ dir: outer }, { dir: inner })).toBe(expected);
});

test.each(["aws/prod-eu/**", "aws/prod-*", "aws/prod-*/**"])(
  "%s covers the folder and what is in it",
  (glob) => {
    const covers = (dir) => scopeCovers({ dir: glob }, { dir, workspace: "default" });
    expect(["aws/prod-eu", "aws/prod-eu/vpc", "aws/dev", "aws"].map(covers)).toEqual([
      true,
      true,
      false,
      false,
    ]);
  },
);
