import { afterAll, beforeAll, expect, test } from "vitest";
import { inputsOf, valueOf } from "../../src/demo/slack/payloads.ts";
import { managedFile, startWithFiles } from "../support/hand-made.ts";
import { ADMIN, CHANNEL, DEV_A, labelsOf, resource, SRE_A, textOf, type Team } from "../support/team.ts";

const DATA_CHANNEL = "C0DATA";
let team: Team;

beforeAll(async () => {
  team = await startWithFiles({
    files: (team) => ({
      ...team.root("kinds/edited", managedFile(team, "motd").code),
      ...team.root("kinds/forgotten", resource("queue")),
      ...team.root("kinds/held"),
      ...team.root("kinds/broken", 'output "x" {\n  value = var.missing\n}\n'),
      ...team.root("kinds/clean"),
      ...team.root("data", resource("table")),
      ...team.root("hotfix", resource("limit")),
    }),
    repo: { rules: [{ match: "data", drift_channel: DATA_CHANNEL }] },
    config: { concurrency: { plans: 1 } },
  });
  team.slack.setChannel(DATA_CHANNEL);
});
afterAll(() => team.stop());

async function check(dirs: string) {
  const card = await team.request(DEV_A, `drift infra ${dirs}`);
  await team.shows(card, /^\S+ (Drift report|No drift)/);
  return card;
}

test("one report tells the kinds of drift apart, and Reconcile mends those that it can", async () => {
  const motd = managedFile(team, "motd");
  await team.apply(await team.plan(DEV_A, "infra kinds/edited"));
  motd.edit();
  team.repository.commit("trial", { "kinds/held/main.tf": resource("trial") });
  await team.apply(await team.plan(DEV_A, "infra@trial"));
  const before = team.backend.requests.length;

  const report = await check("kinds");
  const text = textOf(report);
  expect(text).toContain("3 drifted, 1 could not be checked, 1 clean");
  expect(text).toMatch(/New in kinds\/edited\s+Changed outside Terraform: local_file.motd \(deleted\)/);
  expect(text).toMatch(/New in kinds\/forgotten\s+Merged but never applied: terraform_data.queue/);
  expect(text).toMatch(/New in kinds\/held\s+Ahead of the default branch: held by <@U0DEVA> on trial/);
  expect(text).toMatch(/New in kinds\/broken\s+Could not be checked: .*undeclared input variable/);
  expect(new Set(team.backend.requests.slice(before).map(({ method }) => method))).toEqual(new Set(["GET"]));
  expect(motd.read()).toBe("by hand");
  const audited = await team.audit();
  const { run: checkRun, reason } = audited.findLast(({ event }) => event === "drift checked");
  expect(reason).toBe("1 of 5 roots clean");
  expect(
    audited
      .flatMap((entry) => (entry.run === checkRun && entry.dir) || [])
      .map(String)
      .toSorted(),
  ).toEqual(["broken", "edited", "forgotten", "held"].map((name) => `kinds/${name}`));

  const run = await team.cardAfter(() => team.press(DEV_A, report, "Reconcile"));
  await team.shows(run, /Awaiting approval.*2 roots/);
  expect(await team.refusal(DEV_A, run, "Approve all")).toContain("cannot approve your own change");
  await team.apply(run);
  expect(motd.read()).toBe("from code");
  expect(team.inState("kinds/forgotten")).toEqual(["terraform_data.queue"]);
  expect(team.inState("kinds/held")).toEqual(["terraform_data.trial"]);

  const next = await check("kinds");
  expect(textOf(next)).toMatch(/Resolved kinds\/edited.*Resolved kinds\/forgotten/s);
  expect(textOf(next)).toMatch(/Still there after \d+ \w+ kinds\/held/);
  expect(labelsOf(next)).toEqual(["Acknowledge"]);
});

test("a rule sends its roots' drift to their team, who can reconcile it there", async () => {
  const report = await team.cardAfter(() => check("data"), DATA_CHANNEL);
  expect(textOf(report)).toMatch(/New in data\s+Merged but never applied/);

  await team.apply(await team.cardAfter(() => team.press(DEV_A, report, "Reconcile"), DATA_CHANNEL));
  expect(team.inState("data")).toEqual(["terraform_data.table"]);
});

test("an approver can acknowledge drift, which silences it until it changes", async () => {
  const report = await check("hotfix");
  const acknowledge = async (user: string) => {
    await team.press(user, report, "Acknowledge");
    await team.waitFor(() => team.slack.modal(user));
  };
  const entries = { reason: "Incident 7", expiry: "4 hours" };
  await acknowledge(DEV_A);
  expect(await team.formRefusal(DEV_A, entries)).toContain(`<@${ADMIN}> may acknowledge`);
  // A refusal that misses Slack's three seconds comes back to the form too.
  const form = team.slack.modal(DEV_A)!;
  team.slack.faults.delayMs = 2100;
  await team.slack.submit(DEV_A);
  team.slack.faults.delayMs = 0;
  expect(textOf(form)).toContain("Working on it");
  await team.shows(form, "may acknowledge");
  expect(inputsOf(form).map((input) => valueOf(form, input))).toMatchObject([
    [{ text: { text: "hotfix" } }],
    "Incident 7",
    [{ value: "4" }],
  ]);

  await acknowledge(SRE_A);
  await team.slack.submit(SRE_A, entries);
  await team.shows(report, /Acknowledged hotfix by <@U0SREA> until .* UTC: Incident 7/);
  expect(labelsOf(report)).toEqual([]);
  expect(textOf(await check("hotfix"))).toContain("Acknowledged hotfix");
  expect(await team.audit()).toContainEqual(
    expect.objectContaining({ event: "drift acknowledged", by: SRE_A, dir: "hotfix", reason: "Incident 7" }),
  );

  team.repository.commit("main", { "hotfix/main.tf": resource("limit", "higher") });
  expect(textOf(await check("hotfix"))).toMatch(/Changed, drifting for \d+ \w+ hotfix/);
});

test("a person's plan goes before the rest of a drift check", async () => {
  const gate = await team.gate();
  const slow = `terraform {\n  backend "http" {\n    address = "${gate.url}"\n  }\n}\n`;
  team.repository.commit("main", {
    "sweep/a/main.tf": slow,
    ...team.root("sweep/b"),
    ...team.root("urgent"),
  });
  const report = await team.request(DEV_A, "drift infra sweep");
  await gate.reached();
  const card = await team.request(SRE_A, "plan infra urgent");
  await team.shows(card, "Waiting for a worker");
  gate.open();

  await team.shows(report, "No drift");
  const read = team.backend.requests.map(({ name }) => name);
  expect([...new Set(read)].slice(-2)).toEqual(["urgent", "sweep-b"]);
  expect(team.slack.messages(CHANNEL).at(-1)).toBe(card);
  expect(team.slack.api.rejections).toEqual([]);
});
