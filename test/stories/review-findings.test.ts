import { afterAll, assert, beforeAll, expect, test } from "vitest";
import { DEV_A, DEV_B, labelsOf, resource, SRE_A, SRE_B, Team, textOf } from "../support/team.ts";

const guarded = `resource "terraform_data" "db" {
  lifecycle {
    prevent_destroy = true
  }
}
`;
const volume = (zone) => `resource "terraform_data" "volume" {\n  triggers_replace = "${zone}"\n}\n`;
const list = (...names) => `variable "names" {
  default = ${JSON.stringify(names)}
}

resource "terraform_data" "secret" {
  count            = length(var.names)
  triggers_replace = "/app/\${var.names[count.index]}"
}
`;

let team;
beforeAll(async () => {
  team = await Team.start({
    files: (t) => ({
      ...t.root("guarded", guarded),
      ...t.root("shared"),
      ...t.root("data", volume("a") + list("DB", "API")),
      ...t.root("renamed", resource("old", "logs")),
    }),
    repo: {
      push_fixes: true,
      rules: [{ match: "data", data_loss_types: ["terraform_*"], destroy_approvals: 2 }],
    },
  });
  return () => team.stop();
});
afterAll(() => assert.deepEqual(team.slack.api.rejections, []));

const stateOf = async (dir) => (await fetch(team.backend.address(dir))).text();
const applied = async (dir) => team.apply(await team.plan(DEV_A, `infra ${dir}`));

test("removing a protected block is called out, on its branch and after the merge", async () => {
  await applied("guarded");
  team.repository.commit("drop-db", { "guarded/main.tf": "" });
  const warning = "unprotected-destroy: terraform_data.db had prevent_destroy before this change";

  const onBranch = await team.plan(DEV_A, "infra@drop-db guarded");
  expect(textOf(onBranch)).toContain(warning);
  expect(textOf(onBranch)).not.toContain("foreign-destroy");

  // The removal is not the last commit, so only the commit last applied shows the protection.
  team.repository.merge("drop-db");
  team.repository.commit("main", { "README.md": "Later\n" });
  const onDefault = await team.plan(DEV_A, "infra guarded");
  expect(textOf(onDefault)).toContain(warning);
  expect(textOf(onDefault)).not.toContain("foreign-destroy");
  expect(team.inState("guarded")).toEqual(["terraform_data.db"]);
});

test("a destroy that is not the branch's own names the creator only when tfchat saw the creation", async () => {
  team.repository.commit("add-queue", { "shared/queue.tf": resource("queue") });
  await team.apply(await team.plan(DEV_A, "infra@add-queue shared"));
  const state = JSON.parse(await stateOf("shared"));
  const byHand = { ...state.resources[0], name: "by_hand" };
  const body = JSON.stringify({
    ...state,
    serial: state.serial + 1,
    resources: [...state.resources, byHand],
  });
  await fetch(team.backend.address("shared"), { method: "POST", body });

  team.repository.commit("add-topic", { "shared/topic.tf": resource("topic") });
  const card = textOf(await team.plan(DEV_B, "infra@add-topic shared"));
  expect(card).toContain(
    `foreign-destroy: The destroy of terraform_data.queue does not come from this change. Created from branch add-queue by <@${DEV_A}>.`,
  );
  expect(card).toContain(
    "foreign-destroy: The destroy of terraform_data.by_hand does not come from this change. The state has what the code lacks",
  );
});

test("a shifted list and a replaced volume are explained, and destroying takes two approvers", async () => {
  const creating = await team.plan(DEV_A, "infra data");
  expect(textOf(creating)).toContain("Needs 1 approval");
  await team.apply(creating);
  team.repository.commit("grow", { "data/main.tf": volume("b") + list("DB", "CACHE", "API") });

  const card = await team.plan(DEV_A, "infra@grow data");
  expect(textOf(card)).toContain(
    'index-shift: 1 item of terraform_data.secret only shifted ("API" [1] → [2])',
  );
  expect(textOf(card)).toMatch(
    /data-loss: .*terraform_data.volume because a change to triggers_replace forces/,
  );

  await team.press(SRE_A, card, "Approve");
  await team.shows(card, /Needs 2 approvals .*\(1 of 2 so far\)/);
  expect(await stateOf("data")).not.toContain("CACHE");
  await team.apply(card, SRE_B);
  expect(await stateOf("data")).toContain("CACHE");
});

test("a rename gets verified blocks, which Commit fix pushes to a branch that has not moved, and nowhere else", async () => {
  const { repository } = team;
  await applied("renamed");
  const planned = repository.commit("rename", { "renamed/main.tf": resource("new", "logs") });
  const block = "moved {\n  from = terraform_data.old\n  to   = terraform_data.new\n}";
  const verified = "Verified by a second plan, with this 1 block: 0 to destroy.";

  const card = await team.plan(DEV_A, "infra@rename renamed");
  expect(textOf(card)).toContain(block);
  await team.shows(card, verified);
  expect(textOf(card)).toContain("1 to add, 0 to change, 1 to destroy");
  expect(await team.refusal(DEV_B, card, "Commit fix")).toContain(
    "Only the requester, an approver or an admin",
  );

  const theirs = repository.commit("rename", { "README.md": "A teammate's push\n" });
  await team.press(DEV_A, card, "Commit fix");
  await team.said(card, "has moved since the request, so nothing was pushed. Plan or lint it again.");
  expect(repository.head("rename")).toBe(theirs);

  repository.git("update-ref", "refs/heads/rename", planned);
  const fixed = await team.cardAfter(() => team.press(SRE_A, card, "Commit fix"));
  await team.shows(fixed, "0 to add, 0 to change, 0 to destroy, 1 to move");
  expect(repository.read("rename", "renamed/moved.tf")).toBe(`${block}\n`);
  expect(repository.git("rev-parse", "rename~1")).toBe(planned);
  expect(textOf(fixed)).toContain(`Requested by <@${DEV_A}>`);
  const pushes = (await team.audit()).filter(({ reason }) => reason === "commit fix");
  expect(pushes).toMatchObject([
    { event: "push started", by: DEV_A },
    { event: "push failed", by: DEV_A },
    { event: "push started", by: SRE_A },
    { event: "pushed", by: SRE_A, repo: "infra", branch: "rename", head: repository.head("rename") },
  ]);
  await team.shows(card, "Superseded");

  const main = repository.commit("main", { "renamed/main.tf": resource("new", "logs") });
  const onDefault = await team.plan(DEV_A, "infra renamed");
  await team.shows(onDefault, verified);
  expect(labelsOf(onDefault)).toEqual(["Approve", "Reject"]);
  expect(repository.head()).toBe(main);

  await team.apply(fixed);
  expect(team.inState("renamed")).toEqual(["terraform_data.new"]);
});
