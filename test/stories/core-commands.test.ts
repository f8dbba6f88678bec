import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { buttonsOf } from "../../src/demo/slack/reading.ts";
import { CHANNEL, DEV_A, DEV_B, labelsOf, resource, runIdOf, SRE_A, Team, textOf } from "../support/team.ts";

const ROOTS = ["aws/dev", "flags", "refactor", "outputs", "inert", "secrets", "large", "guarded"];
const [UNINVITED, ELSEWHERE] = ["C0UNINVITED", "C0ELSEWHERE"];
const CONFIGURED_SECRET = "configured-9f3a7c21";
let team: Team;

beforeAll(async () => {
  team = await Team.start({
    files: (world) =>
      Object.assign({}, ...ROOTS.map((dir) => world.root(dir)), {
        "local/main.tf": resource("a"),
        "committed/main.tf": resource("a"),
        "committed/terraform.tfstate": '{"version":4,"serial":1,"lineage":"x"}',
        outside: { symlink: "../.." },
      }),
    env: { DEPLOY_KEY: CONFIGURED_SECRET },
    repo: {
      channels: [CHANNEL, UNINVITED],
      rules: [
        { match: "local", workspaces: ["default", "staging"] },
        { match: "secrets", env: { TF_VAR_configured: "${DEPLOY_KEY}" } },
        { match: "guarded", planners: [DEV_B] },
      ],
    },
  });
  team.slack.setChannel(UNINVITED, { botIsMember: false });
  team.slack.setChannel(ELSEWHERE);
});

afterAll(() => team.stop());

async function planMain(dir: string, main: string, flags = "") {
  team.repository.commit("main", { [`${dir}/main.tf`]: main });
  return team.plan(DEV_A, `infra ${dir} ${flags}`);
}

describe("a command", () => {
  test("pasted from a document plans what the clean one does, and apply points to its card", async () => {
    expect(await team.ask(DEV_A, "apply")).toContain("No plan is waiting");
    team.repository.commit("機能/バケット@2", { "aws/dev/main.tf": resource("a") + resource("b") });
    const card = await team.request(
      DEV_A,
      "`PLAN\u00a0infra＠機能/バケット@2\u3000-d ./aws/dev/ —target “terraform_data.a”`",
    );
    await team.shows(
      card,
      /^📋 Awaiting approval · infra@機能\/バケット@2 aws\/dev\n🎯 --target terraform_data\.a:[^]*\n1 to add/,
    );

    const run = runIdOf(card);
    const line = `run ${run} · infra@機能/バケット@2 aws/dev · awaiting approval · <@${DEV_A}>`;
    expect(await team.ask(DEV_B, "apply infra aws/dev")).toContain(line);
    expect(await team.ask(DEV_B, "status")).toContain(line);
    expect(await team.ask(DEV_B, `status ${run.toUpperCase()}`)).toContain("1 to add, 0 to change");
    expect(await team.ask(DEV_B, `status ${run.slice(1)}`)).toContain(`Did you mean ${run}?`);
    expect(await team.ask(DEV_B, `cancel ${run}`)).toMatch(/^Only the requester, an approver or an admin/);
    await team.ask(DEV_A, `cancel ${run}`);
    await team.shows(card, `Cancelled by <@${DEV_A}>`);
    expect(team.backend.state("aws-dev")).toBeUndefined();
  });

  test.each([
    ["plan infar aws/dev", "There is no repository called infar. Did you mean infra?"],
    ["plan infra aws/dev --destory", "Did you mean --destroy?"],
    ["plna infra", "Did you mean plan?"],
    ["plan infra ../secrets", "outside the repository"],
    ["plan infra /etc", "outside the repository"],
    [
      "history infra aws/dve",
      "Nothing has been applied to infra aws/dve through tfchat yet. Did you mean aws/dev?",
    ],
    ["help", "Repositories in this channel: infra."],
    ["import aws_s3_bucket.logs my-logs", "Usage: /tf import REPO@BRANCH DIR ADDRESS ID"],
    ["state mv a.b a.c", "moved {\n  from = a.b\n  to   = a.c\n}"],
    ["taint aws_instance.web", "--replace aws_instance.web"],
  ])("%s is answered in private", async (text, answer) => {
    expect(await team.ask(DEV_A, text)).toContain(answer);
  });

  test.each([
    ["infra@mian aws/dev", "infra has no branch mian. Did you mean main?"],
    ["infra aws/dve", "No root matches aws/dve. Did you mean aws/dev?"],
    ["infra outside", "a symbolic link that leads out of the repository"],
    ["infra local -w stagign", "local has no workspace stagign. Did you mean staging?"],
    ["infra committed", "committed/terraform.tfstate is a state file in the repository"],
    ["infra guarded", `Only <@${DEV_B}> may plan this root.`],
  ])("plan %s is refused on its card", async (text, answer) => {
    const card = await team.plan(DEV_A, text);
    expect(textOf(card)).toContain(answer);
    expect(labelsOf(card)).not.toContain("Approve");
  });

  test("for a branch that conflicts lists the files", async () => {
    team.repository.commit("conflict", { "a.txt": "mine", "b.txt": "mine" });
    team.repository.commit("main", { "a.txt": "theirs", "b.txt": "theirs" });
    expect(textOf(await team.plan(DEV_A, "infra@conflict aws/dev"))).toContain(
      "conflicts with the default branch in a.txt, b.txt",
    );
  });

  test.each([
    [UNINVITED, "Invite me with /invite @tfchat"],
    [ELSEWHERE, "infra may not be used in this channel"],
  ])("in %s says what to do", async (channel, answer) => {
    expect(
      await team.replyAfter(DEV_A, () => team.slack.command(DEV_A, channel, "plan infra aws/dev")),
    ).toContain(answer);
    expect(team.slack.messages(channel)).toEqual([]);
  });
});

test("--target, --replace and --destroy do their jobs, and lead the card", async () => {
  const id = () => team.backend.state("flags").resources[0].instances[0].attributes.id;
  await team.apply(await planMain("flags", resource("a") + resource("b"), "--target terraform_data.a"));
  expect(team.inState("flags")).toEqual(["terraform_data.a"]);
  const original = id();

  const replacing = await team.plan(DEV_A, "infra flags --replace terraform_data.a");
  expect(textOf(replacing)).toMatch(
    /^.*\n♻️ --replace terraform_data\.a\n(.*\n)*⚠️ This plan replaces 1 resource\n.*: --replace asked for it\./,
  );
  await team.apply(replacing);
  expect(id()).not.toBe(original);

  const destroying = await team.plan(DEV_A, "infra flags --destroy");
  expect(textOf(destroying)).toMatch(/^.*\n🔥 --destroy: (.*\n)+⚠️ This plan destroys 2 resources\n/);
  expect(buttonsOf(destroying)[0]!.confirm!.text.text).toBe(
    "Apply infra flags. It will destroy 2 resources.",
  );
  await team.apply(destroying);
  expect(team.inState("flags")).toEqual([]);
});

test("a plan of only an import, or only a move, is applied, and one without changes has no Approve", async () => {
  const bare = (name: string) => `resource "terraform_data" "${name}" {}\n`;
  const importing = await planMain(
    "refactor",
    `${bare("old")}import {\n  to = terraform_data.old\n  id = "by-hand"\n}\n`,
  );
  expect(textOf(importing)).toContain(
    "0 to add, 0 to change, 0 to destroy, 1 to import\n< import  terraform_data.old",
  );
  await team.apply(importing);

  const moving = await planMain(
    "refactor",
    `${bare("new")}moved {\n  from = terraform_data.old\n  to   = terraform_data.new\n}\n`,
  );
  expect(textOf(moving)).toContain("> move    terraform_data.new (moved from terraform_data.old)");
  await team.apply(moving);
  expect(team.backend.state("refactor").resources).toMatchObject([
    { name: "new", instances: [{ attributes: { id: "by-hand" } }] },
  ]);

  const unchanged = await team.plan(DEV_A, "infra refactor");
  expect(textOf(unchanged)).toMatch(/^✅ No changes/);
  expect(labelsOf(unchanged)).toEqual([]);
  const ending = await team.said(unchanged, "no changes");
  expect(team.slack.thread(unchanged)).toEqual([ending]);
});

test("a plan of only outputs is applied", async () => {
  const card = await planMain("outputs", 'output "region" {\n  value = "eu"\n}\n');
  expect(textOf(card)).toContain("1 output change\n+ output  region");
  await team.apply(card);
  expect(team.backend.state("outputs").outputs.region.value).toBe("eu");
});

test("a large diff is a file in the thread, and it is whole", async () => {
  const card = await planMain("large", 'resource "terraform_data" "many" {\n  count = 120\n}\n');
  expect(textOf(card)).toMatch(/create {2}120 × terraform_data: .* and 117 more\n/);
  const { file } = await team.said(card, "The diff for large");
  expect(file!.content.match(/will be created/g)).toHaveLength(120);
});

test("local state is kept in the data folder, by workspace, and outlives the work folders", async () => {
  const card = await team.plan(DEV_A, "infra local -w staging");
  expect(textOf(card)).toMatch(/^.* local -w staging\n[^]*Local state, kept in tfchat's data folder/);
  await team.apply(card);
  expect(textOf(await team.plan(DEV_A, "infra local -w default"))).toContain("1 to add");

  rmSync(join(team.dir, "bot/work"), { recursive: true });
  expect(textOf(await team.plan(DEV_A, "infra local -w staging"))).toMatch(/^✅ No changes/);
});

test("<!channel> in a branch, an address, a value or an output pings nobody", async () => {
  team.repository.commit("<!here>", {
    "inert/main.tf": `resource "terraform_data" "a" {
  for_each = toset(["<!channel>"])
  input    = "\`\`\` <!everyone> <@U0DEVB>"
}

output "loud" {
  value = "<!channel>"
}
`,
  });
  const card = await team.apply(await team.plan(DEV_A, "infra@&lt;!here&gt; inert"));
  await team.said(card, 'loud = "<!channel>"');
  expect(textOf(card)).toMatch(/infra@<!here>[^]*terraform_data\.a\["<!channel>"\]/);

  const versions = [card, ...team.slack.thread(card)].flatMap((message) => [message, ...message.history]);
  const parsed = versions.map(({ text, blocks }) => [
    text,
    blocks.filter(({ type }) => type !== "rich_text"),
  ]);
  expect(JSON.stringify(parsed)).not.toMatch(/<!(channel|here|everyone)|<@U0DEVB/);
});

test("no secret reaches Slack, the log or the store's files, and no token reaches Terraform", async () => {
  const marked = "marked-5be81d44";
  const main = `variable "configured" {}

variable "password" {
  default   = "${marked}"
  sensitive = true
}

resource "terraform_data" "a" {
  input = [var.configured, var.password, nonsensitive(var.password), "plain-6c0de1"]

  provisioner "local-exec" {
    command = "! env | grep -E 'xoxb-|xapp-|^DEPLOY_KEY='"
  }
}

output "hidden" {
  value     = var.password
  sensitive = true
}

output "copied" {
  value = "key \${var.configured}"
}
`;
  const card = await planMain("secrets", main);
  await team.said(card, "plain-6c0de1");
  await team.apply(card, SRE_A);
  expect(textOf(await team.said(card, "Applied in"))).toMatch(/copied = "key \(sensitive\)"$/);
  expect(team.backend.state("secrets").outputs.copied.value).toBe(`key ${CONFIGURED_SECRET}`);

  const failure =
    'output "bad" {\n  value = tonumber("${var.configured} ${nonsensitive(var.password)}")\n}\n';
  expect(textOf(await planMain("secrets", main + failure))).toMatch(
    /^❌ Plan failed[^]*\(sensitive\)\s+\(sensitive\)/,
  );

  const folder = join(team.dir, "bot/store/appendonlydir");
  const stored = readdirSync(folder)
    .map((name) => readFileSync(join(folder, name), "latin1"))
    .join("");
  expect(stored).toContain("vault:bundle-");
  expect(stored).not.toContain("plain-6c0de1");
  const sent = team.slack.requests.map(({ body }) => body).join("\n");
  for (const text of [sent, team.bot.output, stored]) {
    for (const secret of [marked, CONFIGURED_SECRET]) expect(text.includes(secret)).toBe(false);
  }
  expect(team.bot.output).not.toContain(team.slack.api.botToken);
});
