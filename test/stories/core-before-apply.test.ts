import { renameSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { buttonsOf } from "../../src/demo/slack/reading.ts";
import { Gate } from "../support/gate.ts";
import { step, threadOf, waitAt } from "../support/steps.ts";
import { DEV_A, DEV_B, labelsOf, resource, runIdOf, SRE_A, SRE_B, Team, textOf } from "../support/team.ts";

const ROOTS = ["stale", "harmless", "changed", "trap", "outside", "offline", "twice", "late"];
let team: Team;
let gate: Gate;

beforeAll(async () => {
  gate = await Gate.start();
  const steps = {
    before_apply: [step("wait", waitAt(gate))],
    after_apply: [step("read", 'cat "$TFCHAT_BASE_DIR/README.md"')],
  };
  team = await Team.start({
    files: (world) => Object.assign({}, ...ROOTS.map((dir) => world.root(dir))),
    repo: {
      rules: [
        { match: ["harmless", "late"], steps },
        { match: "strict", approvals: 2 },
      ],
    },
  });
  team.atEnd(() => gate.close());
});

afterAll(() => team.stop());

function planNew(root: string, branch = root) {
  team.repository.commit(branch, { [`${root}/a.tf`]: resource("a") });
  return team.plan(DEV_A, `infra@${branch} ${root}`);
}

describe("after the plan", () => {
  const more = { "stale/b.tf": resource("b") };

  test.each([
    ["push", (branch) => team.repository.commit(branch, more), /push moved from \w{7} to \w{7}/],
    [
      "force-push",
      (branch) => team.repository.forcePush(branch, more),
      /force-push moved from \w{7} to \w{7}/,
    ],
    ["deletion", (branch) => team.repository.deleteBranch(branch), /deletion was deleted/],
  ])("a %s means that nothing is applied", async (branch, change, reason) => {
    const card = await planNew("stale", branch);
    change(branch);
    await team.press(SRE_A, card, "Approve");
    await team.shows(card, /^⌛ Stale/);
    expect(textOf(card)).toMatch(reason);
    expect(textOf(card)).not.toContain("Approved by");
    expect(labelsOf(card)).toEqual(["Re-plan"]);
    expect(team.backend.state("stale")).toBeUndefined();
    if (branch !== "push") return;

    const again = await team.cardAfter(() => team.slack.click(DEV_A, card, "Re-plan"));
    await team.shows(again, /2 to add[^]*Needs 1 approval from \S+\.\n/);
  });

  test("a remote that does not answer means no apply, and Approve tries again", async () => {
    const card = await planNew("offline");
    const { url } = team.repository;
    renameSync(url, `${url}.away`);
    try {
      await team.press(SRE_A, card, "Approve");
      await team.shows(card, /Nothing was applied\.[^]*Press Approve to try again/);
    } finally {
      renameSync(`${url}.away`, url);
    }
    expect(team.backend.state("offline")).toBeUndefined();
    await team.apply(card);
    expect(team.inState("offline")).toEqual(["terraform_data.a"]);
  });
});

describe("when the default branch moves", () => {
  test("harmlessly, also while the folder is made ready, the saved plan is applied", async () => {
    const base = team.repository.head();
    const card = await planNew("harmless");
    team.repository.commit("main", { "README.md": "Read me\n", "twice/note.tf": "# A note.\n" });
    let latest;
    gate.on("arrival", () => {
      for (let edit = 1; edit <= 6; edit++)
        latest = team.repository.commit("main", { "README.md": `Edit ${gate.arrivals}.${edit}\n` });
      gate.open();
      gate.shut();
    });
    await team.apply(card).finally(() => gate.removeAllListeners());
    await team.said(card, `moved from ${base.slice(0, 7)} to ${latest.slice(0, 7)}. That does not affect`);
    await team.said(card, "Edit 1.6");
    expect(threadOf(team, card)).not.toContain("planned again");
    expect(textOf(card)).toContain(`base ${base.slice(0, 7)}`);
    expect((await team.audit()).findLast(({ event }) => event === "applying")).toMatchObject({
      base,
      latestBase: latest,
    });
    expect(team.inState("harmless")).toEqual(["terraform_data.a"]);
  });

  test("at the last moment, and gives the state to a stricter root too, that root's rules count", async () => {
    const card = await planNew("late");
    const arrivals = gate.arrivals;
    await team.press(SRE_A, card, "Approve");
    await gate.reached(arrivals + 1);
    team.repository.commit("main", { "strict/backend.tf": team.backend.block("late") });
    gate.open();
    await team.shows(card, /Awaiting approval[^]*1 of 2/);
    expect(team.backend.state("late")).toBeUndefined();
  });

  test("and changes this root, approval is asked again, and the old button is void", async () => {
    const card = await planNew("changed");
    const [oldApprove] = buttonsOf(card);
    team.repository.commit("main", { "changed/b.tf": resource("b") });
    await team.press(SRE_A, card, "Approve");
    await team.shows(card, /needs approval again.* Now also changes: terraform_data\.b/);
    expect(await team.replyAfter(SRE_B, () => team.slack.click(SRE_B, card, oldApprove!))).toContain(
      "The plan has changed since that card was drawn",
    );
    expect(team.inState("changed")).toEqual([]);

    await team.apply(card);
    expect(team.inState("changed")).toEqual(["terraform_data.a", "terraform_data.b"]);
  });

  test("so that the plan looks the same but grants admin, approval is asked again", async () => {
    const role = (name: string) => ({ "trap/role.tf": `locals {\n  role = "${name}"\n}\n` });
    const policy = `resource "terraform_data" "policy" {
  input = jsonencode({ role = local.role, id = terraform_data.a.id })
}\n`;
    team.repository.commit("main", role("read"));
    team.repository.commit("trap", { "trap/policy.tf": policy });
    const card = await planNew("trap");
    team.repository.commit("main", role("admin"));

    await team.press(SRE_A, card, "Approve");
    await team.shows(
      card,
      "The changes look the same as in the previous plan, but the code behind them differs",
    );
    expect(labelsOf(card)).toEqual(["Approve", "Reject"]);
    expect(team.backend.state("trap")).toBeUndefined();
  });
});

test("a plan that Terraform calls stale is made again, and applied if it is the same", async () => {
  const write = (serial: number) =>
    fetch(team.backend.address("outside"), {
      method: "POST",
      body: JSON.stringify({
        version: 4,
        terraform_version: "1.9.0",
        serial,
        lineage: "by-hand",
        resources: [],
      }),
    });
  await write(1);
  const card = await planNew("outside");
  await write(2);
  await team.apply(card);
  await team.said(card, /The state changed after this plan was made.* the approvals stand/);
  await team.said(card, "Applied in");
  expect(team.slack.thread(card).map(textOf).join()).not.toContain("This message will update");
  expect(team.inState("outside")).toEqual(["terraform_data.a"]);
});

test("a newer plan of the branch and root supersedes the older, whose buttons go", async () => {
  const older = await planNew("twice");
  const [approve] = buttonsOf(older);
  team.repository.commit("twice", { "twice/b.tf": resource("b") });
  const newer = await team.plan(DEV_B, "infra@twice twice");

  await team.shows(older, new RegExp(`^⌛ Superseded[^]*replaces this one: run ${runIdOf(newer)}`));
  expect(labelsOf(older)).toEqual([]);
  expect(await team.replyAfter(SRE_A, () => team.slack.click(SRE_A, older, approve!))).toContain(
    "already superseded",
  );
  await team.said(newer, "Now also changes: terraform_data.b");
  expect(team.backend.state("twice")).toBeUndefined();
});
