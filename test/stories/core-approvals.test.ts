import { afterAll, beforeAll, expect, test } from "vitest";
import { buttonsOf } from "../../src/demo/slack/reading.ts";
import {
  ADMIN,
  CHANNEL,
  DEV_A,
  DEV_B,
  labelsOf,
  resource,
  runIdOf,
  SRE_A,
  SRE_B,
  SRE_GROUP,
  Team,
  textOf,
} from "../support/team.ts";

const ROOTS = ["pair", "rejected", "crowd", "queue", "failing", "prod", "dev"];
const CROWD = Array.from({ length: 20 }, (_, index) => `U0CROWD${index}`);
let team: Team;

beforeAll(async () => {
  team = await Team.create({
    files: (world) =>
      Object.assign({}, ...ROOTS.map((dir) => world.root(dir)), {
        "vault/main.tf": 'terraform {\n  backend "http" {}\n}\n',
        "spaces/main.tf": 'terraform {\n  backend "http" {}\n}\n',
        "vault/vault.tfbackend": Object.entries(world.backend.settings("vault"))
          .map(([name, value]) => `${name} = "${value}"\n`)
          .join(""),
      }),
    repo: {
      rules: [
        { match: "pair", approvals: 2, approvers: [SRE_GROUP, ADMIN] },
        { match: ["crowd", "queue"], approvers: ["S0CROWD"] },
        { match: ["prod", "vault", "spaces"], apply_from: "default_branch", approvers: [ADMIN] },
        { match: "vault", backend_config: ["vault.tfbackend"] },
        { match: "spaces", workspaces: ["blue"], backend_config: { address: "${STATES}{workspace}" } },
      ],
    },
  });
  await team.startBot({ env: { STATES: team.backend.address("") } });
  for (const user of CROWD) team.slack.setUser(user);
  team.slack.setGroup("S0CROWD", CROWD);
});

afterAll(() => team.stop());

const appliesOf = (state: string) =>
  team.backend.requests.filter(({ method, name }) => method === "LOCK" && name === state).length;

test("two distinct approvers are needed, and each refusal is private and says why", async () => {
  team.repository.commit("main", { "pair/a.tf": resource("a") });
  const card = await team.plan(SRE_A, "infra pair");
  expect(textOf(card)).toContain(`Needs 2 approvals from <!subteam^${SRE_GROUP}>, <@${ADMIN}>.`);

  expect(await team.refusal(SRE_A, card, "Approve")).toContain("you cannot approve your own change");
  expect(await team.refusal(DEV_A, card, "Approve")).toContain("You are not an approver of this root");
  expect(await team.refusal(SRE_B, card, "Approve", { team: "T0OTHER" })).toContain("its own workspace");
  team.slack.faults.failNext("usergroups.users.list", "internal_error");
  expect(await team.refusal(SRE_B, card, "Approve")).toContain("Slack did not list the members");

  await team.press(SRE_B, card, "Approve");
  await team.shows(card, `(1 of 2 so far). Approved by <@${SRE_B}>.`);
  expect(await team.refusal(SRE_B, card, "Approve")).toContain("It needs another approver");
  expect(team.inState("pair")).toEqual([]);

  await team.apply(card, ADMIN);
  expect(textOf(card)).toContain(`Approved by <@${SRE_B}>, <@${ADMIN}>.`);
  expect(team.inState("pair")).toEqual(["terraform_data.a"]);
});

test("a rejected plan cannot be approved", async () => {
  team.repository.commit("rejected", { "rejected/a.tf": resource("a") });
  const card = await team.plan(DEV_A, "infra@rejected rejected");
  const [approve] = buttonsOf(card);
  expect(await team.refusal(DEV_B, card, "Reject")).toBe(
    "Only the requester, an approver or an admin may reject this.",
  );

  await team.press(SRE_A, card, "Reject");
  await team.shows(card, `Rejected by <@${SRE_A}>`);
  expect(labelsOf(card)).toEqual(["Re-plan"]);
  expect(await team.replyAfter(SRE_B, () => team.slack.click(SRE_B, card, approve!))).toContain(
    "already rejected",
  );
  expect(appliesOf("rejected")).toBe(0);
});

test("twenty simultaneous approvals, each a double click, on three rival plans give one apply", async () => {
  const cards = [];
  for (const name of ["a", "b", "c"]) {
    team.repository.commit(`crowd-${name}`, { [`crowd/${name}.tf`]: resource(name) });
    cards.push(await team.plan(DEV_A, `infra@crowd-${name} crowd`));
  }
  const buttons = cards.map((card) => buttonsOf(card)[0]!);
  await Promise.all(
    [...CROWD, ...CROWD].map((user, index) => team.slack.click(user, cards[index % 3]!, buttons[index % 3]!)),
  );

  const headed = (heading: string) => cards.filter((card) => textOf(card).startsWith(heading));
  await team.waitFor(
    () => headed("✅ Applied").length === 1 && headed("⛔ Planned, but blocked").length === 2,
  );
  await team.waitFor(() => CROWD.flatMap((user) => team.slack.privateReplies(user)).length >= 37);
  expect(appliesOf("crowd")).toBe(1);
  expect(team.inState("crowd")).toEqual([`terraform_data.${"abc"[cards.indexOf(headed("✅ Applied")[0]!)]}`]);
});

test("waiters queue in order, see whom they wait for, and are judged again at their turn", async () => {
  const gate = await team.gate();
  team.repository.commit("first", {
    "queue/a.tf": resource("quick") + gate.resource("slow", "depends_on = [terraform_data.quick]"),
  });
  team.repository.commit("second", { "queue/b.tf": resource("b") }, { from: "first" });
  team.repository.commit("third", { "queue/c.tf": resource("c") }, { from: "second" });
  const first = await team.plan(DEV_A, "infra@first queue");
  const second = await team.plan(DEV_B, "infra@second queue");
  const third = await team.plan(DEV_B, "infra@third queue");

  await team.press(CROWD[0]!, first, "Approve");
  await gate.reached();
  await team.said(first, /running +create terraform_data\.slow.*\ndone +create terraform_data\.quick/);
  await team.press(CROWD[1]!, second, "Approve");
  await team.shows(
    second,
    new RegExp(`Waiting for <@${DEV_A}> on first .*run ${runIdOf(first)}.* 1 run ahead`),
  );
  team.slack.setGroup("S0CROWD", CROWD.slice(2));
  await team.press(CROWD[2]!, third, "Approve");
  await team.shows(third, "2 runs ahead");
  expect(await team.ask(DEV_B, "locks")).toMatch(
    /Being applied by .* on first [^]*Waiting for the lock: .* on second .* on third /,
  );
  expect(await team.ask(ADMIN, "unlock infra queue")).toContain("An apply is running");

  const late = await team.request(DEV_A, "plan infra queue");
  await team.shows(late, `Waiting for the apply by <@${DEV_A}> on first`);

  gate.open();
  await team.shows(second, "Nothing was applied. The approvals no longer satisfy the rules.");
  await team.shows(third, /The state changed after this plan was made.* needs approval again/);
  await team.shows(late, "0 to add, 0 to change, 2 to destroy");
  expect(team.inState("queue")).toEqual(["terraform_data.quick", "terraform_data.slow"]);
  expect(appliesOf("queue")).toBe(1);
});

test("a failed apply shows Terraform's error, and what did and did not complete", async () => {
  team.repository.commit("failing", {
    "failing/main.tf": `${resource("before")}
resource "terraform_data" "broken" {
  input = terraform_data.before.id

  provisioner "local-exec" {
    command = "echo the quota is used up; exit 3"
  }
}

resource "terraform_data" "after" {
  input = terraform_data.broken.id
}
`,
  });
  const card = await team.plan(DEV_A, "infra@failing failing");
  await team.press(SRE_A, card, "Approve");

  const result = textOf(await team.said(card, "Apply failed after"));
  expect(result).toContain("Some changes may have been made. The root is held for failing");
  expect(result).toMatch(/exit status 3[^]*the quota\s+is\s+used\s+up/);
  expect(result).toMatch(
    /failed +create terraform_data\.broken.*\nnot started create terraform_data\.after\ndone +create terraform_data\.before/,
  );
  expect(labelsOf(card)).toEqual(["Re-plan", "Revert"]);
  expect(team.inState("failing")).toEqual(["terraform_data.before", "terraform_data.broken"]);
});

test.each([
  ["prod", "prod"],
  ["vault", "vault"],
  ["spaces -w blue", "blue"],
])("a branch that points dev at the state of %s gets that root's rules", async (root, state) => {
  team.repository.commit(`to-${state}`, {
    "dev/backend.tf": team.backend.block(state),
    "dev/a.tf": resource("a"),
  });
  const card = await team.plan(DEV_A, `infra@to-${state} dev`);
  expect(textOf(card)).toContain(`Shares its state with ${root}, whose rules also apply`);
  expect(textOf(card)).toContain(`from <!subteam^${SRE_GROUP}>, who is also among <@${ADMIN}>`);
  expect(labelsOf(card)).toEqual(["Reject", "Re-plan"]);
});

test("apply_from: default_branch plans any branch, whatever its own tfchat.yml says, and applies only the default one", async () => {
  team.repository.commit("release", {
    "prod/a.tf": resource("a"),
    "tfchat.yml": "repos:\n  infra:\n    apply_from: any_branch\n",
  });
  const card = await team.plan(DEV_A, "infra@release prod");
  expect(textOf(card)).toMatch(/1 to add[^]*applied only from the default branch\. Merge, then plan main\./);
  expect(labelsOf(card)).toEqual(["Reject", "Re-plan"]);

  team.repository.merge("release");
  await team.apply(await team.plan(DEV_A, "infra prod"), ADMIN);
  expect(team.inState("prod")).toEqual(["terraform_data.a"]);
  expect(
    team.slack.messages(CHANNEL).filter((message) => /cannot approve|not an approver/.test(message.text)),
  ).toEqual([]);
});
