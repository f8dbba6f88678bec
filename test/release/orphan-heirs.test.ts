import { expect, test } from "vitest";
import { CHANNEL, DEV_A, resource, SRE_A, Team, textOf } from "../support/team.ts";

const applied = async (team: Team, what: string) => team.apply(await team.plan(DEV_A, `infra${what}`));
const planText = async (team: Team, what: string) => textOf(await team.plan(DEV_A, `infra${what}`));

/** As `terraform init -migrate-state` leaves it: the old state stays, and the new one has another lineage. */
async function migrate(team: Team, from: string, to: string) {
  const body = JSON.stringify({ ...team.backend.state(from), lineage: crypto.randomUUID(), serial: 1 });
  await fetch(team.backend.address(to), { method: "POST", body });
}

test("an orphan is not destroyed while a living root has its objects under another lineage", async () => {
  await using team = await Team.start({ files: (team) => team.root("old", resource("a")) });
  await applied(team, " old");
  team.repository.commit("main", { old: null, ...team.root("new", `${resource("a")}broken {\n`) });
  expect(await planText(team, " old --destroy")).toContain("may have moved to new");

  team.repository.commit("main", team.root("new", resource("a")));
  const card = await team.plan(DEV_A, "infra old --destroy");
  await migrate(team, "old", "new");
  await team.press(SRE_A, card, "Approve");
  await team.shows(card, /Nothing was applied.*terraform_data.a is in the state of new too/s);
  expect(await planText(team, " old --destroy")).toContain("is in the state of new too");
  expect(team.inState("old")).toHaveLength(1);

  team.backend.remove("old");
  expect(await planText(team, " old --destroy")).toContain("There is nothing to destroy");
  expect(await team.ask(DEV_A, "roots infra")).not.toContain("orphan");
});

test("an orphan forgets the objects that a living root has taken over", async () => {
  await using team = await Team.start({ files: (team) => team.root("old", resource("a")) });
  await applied(team, " old");
  team.repository.commit("main", { old: null, ...team.root("new", resource("a")) });
  team.repository.commit("work", { "new/more.tf": resource("b") });
  await migrate(team, "old", "new");
  const onBranch = await team.request(DEV_A, "state rm infra@work old terraform_data.a");
  await team.shows(onBranch, "leave out the branch");
  expect.soft(textOf(onBranch)).not.toContain("--destroy");

  const card = await team.request(DEV_A, "state rm infra old terraform_data.a");
  await team.waitFor(() => !/^\S+ (Queued|Planning)/.test(textOf(card)));
  expect(textOf(card)).toContain("Awaiting approval");
  await team.apply(card);
  expect([team.inState("old"), team.inState("new")]).toEqual([[], ["terraform_data.a"]]);
  expect(await team.ask(DEV_A, "roots infra")).not.toContain("orphan");
});

test("a root is retired only while its code leads to no resources", async () => {
  await using team = await Team.start({
    files: (team) => ({
      ...team.root("db", resource("a")),
      ...team.root("db-v2", resource("a")),
      ...team.root("queue", resource("b")),
    }),
  });
  for (const dir of ["db", "db-v2", "queue"]) await applied(team, ` ${dir}`);
  const backup = team.backend.texts.get("queue");
  for (const dir of ["db", "queue"]) await applied(team, ` ${dir} --destroy`);
  team.repository.commit("main", {
    "db-v2": null,
    "db/backend.tf": team.backend.block("db-v2"),
    "db/main.tf": resource("a", "changed"),
    "queue/backend.tf": team.backend.block("elsewhere"),
  });
  await team.shows(await team.request(DEV_A, "drift infra"), / · 1 drifted, 1 retired\n/);

  await fetch(team.backend.address("queue"), { method: "POST", body: backup });
  team.repository.commit("main", team.root("queue", resource("b", "changed")));
  expect(await planText(team, " queue")).not.toContain("retired");
  expect(await team.ask(DEV_A, "roots infra")).not.toContain("retired");
});

test("a schedule reports an orphan", async () => {
  await using team = await Team.start({
    files: (team) => ({ ...team.root("old", resource("a")), ...team.root("empty") }),
  });
  await applied(team, " old");
  team.repository.commit("main", { old: null });
  const report = await team.cardAfter(() =>
    team.reconfigure({ repo: { drift: [{ cron: "*/3 * * * * *", channel: CHANNEL }] } }),
  );
  await team.shows(report, /1 orphaned, 1 clean/);
  expect(textOf(report)).toContain("/tf plan infra old --destroy");
});
