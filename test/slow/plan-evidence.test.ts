import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startOnGitHub } from "../support/github-team.ts";
import { watchSweeps } from "../support/sweeps.ts";
import { CHANNEL, DEV_A, labelsOf, resource, Team, textOf } from "../support/team.ts";

const PASSWORD = "made-up-Zebra-4471";
const check = (name, condition, message, data = "") =>
  `check "${name}" {\n${data}  assert {\n    condition     = ${condition}\n    error_message = "${message}"\n  }\n}\n`;
const reading = (team: Team, dir: string) => {
  const address = /address\s*=\s*(".*?")/.exec(team.backend.block(dir))![1];
  const data = `  data "terraform_remote_state" "net" {\n    backend = "http"\n    config  = { address = ${address} }\n  }\n`;
  return check("net", "data.terraform_remote_state.net.outputs.up", "The network is down.", data);
};
const secretCode = (name, size, key) => `${resource(name, "cluster-one")}
resource "terraform_data" "copy" {
  input = { creds = var.creds, size = ${size} }
}
resource "terraform_data" "keyed" {
  for_each = toset([${key}])
  input    = "kept"
}
`;

describe.each(["terraform", "opentofu"])("%s", (engine) => {
  let world: Awaited<ReturnType<typeof startOnGitHub>>;
  let team: Team;

  beforeAll(async () => {
    world = await startOnGitHub({
      files: (team) => ({
        ...team.root("checked"),
        ...team.root("many", resource("a") + "locals {\n  up = false\n}\n"),
        ...team.root("db", secretCode("postgres", 1, "nonsensitive(jsondecode(var.creds).password)")),
        "db/variables.tf": 'variable "creds" {\n  type      = string\n  sensitive = true\n}\n',
        "db/terraform.tfvars": `creds = ${JSON.stringify(JSON.stringify({ user: "postgres", password: PASSWORD }))}\n`,
      }),
      repo: { engine, push_fixes: true },
    });
    team = world.team;
  });
  afterAll(() => team.stop());

  const commentSays = (pull, text) =>
    world.github.until(() =>
      world.hosted.comments.find((comment) => comment.pull === pull.number && comment.body.includes(text)),
    );
  const drift = async (dir) => {
    const card = await team.request(DEV_A, `drift infra ${dir}`);
    await team.shows(card, /^\S+ (Drift report|No drift)/);
    return card;
  };

  test("check blocks are on the card, in the comment and in drift reports", async () => {
    const code = (expected) =>
      resource("a", "x") +
      check("certificate", `terraform_data.a.input == "${expected}"`, "It expires soon, <!channel>.") +
      check("health", 'terraform_data.a.output == "x"', "The site is down.");
    team.repository.commit("checks", { "checked/main.tf": code("y") });
    const pull = world.hosted.openPull("checks");
    const card = await team.plan(DEV_A, `infra#${pull.number}`);
    expect(textOf(card)).toMatch(
      /check.certificate fails: It expires soon.*check.health: known only after the apply/s,
    );
    expect(textOf(card)).not.toContain("Check block assertion");
    expect(JSON.stringify(card.blocks)).not.toContain("<!channel>");
    await commentSays(pull, "**Failed:** `check.certificate` in `checked`: It expires soon");
    await team.apply(card);
    expect(textOf(card)).not.toContain("known only after the apply");

    team.repository.squash("checks");
    const unchanged = textOf(await team.plan(DEV_A, "infra checked"));
    expect(unchanged).toMatch(/No changes.*check.certificate fails: It expires soon/s);
    const report = await drift("checked");
    expect(textOf(report)).toMatch(
      /1 with check blocks that do not pass.*New in checked.*check.certificate \(It expires/s,
    );
    expect(labelsOf(report)).toEqual(["Acknowledge"]);
    await team.said(await team.plan(DEV_A, "infra --all"), /checked.*check.certificate: It expires soon/s);

    team.repository.commit("main", { "checked/main.tf": code("x") });
    expect(textOf(await drift("checked"))).toContain("Resolved checked: its check blocks pass again");
  });

  test("check blocks that the card has no room for are in the thread", async () => {
    const blocks = Array.from({ length: 7 }, (_, index) => check(`c${index}`, "local.up", `Fault ${index}.`));
    team.repository.commit("many", { "many/checks.tf": blocks.join("") });
    const card = await team.plan(DEV_A, "infra@many");
    expect(textOf(card)).toContain("2 more check blocks, listed in the thread");
    await team.said(card, "check.c6: Fault 6.");
  });

  test("a name that is also a secret is shown and moved, and a secret key is neither", async () => {
    await team.apply(await team.plan(DEV_A, "infra db"));
    team.repository.commit("rename", { "db/main.tf": secretCode("postgres_main", 2, '"plain"') });
    const pull = world.hosted.openPull("rename");
    const card = await team.plan(DEV_A, `infra#${pull.number}`);
    await team.shows(card, "Verified by a second plan, with this 1 block: 1 to destroy.");
    expect(textOf(card)).toMatch(
      /destroy terraform_data.keyed\["\(sensitive\)"\]\n- destroy terraform_data.postgres\n/,
    );
    const comment = await commentSays(pull, "# terraform_data.postgres will be destroyed");
    expect(comment!.body).toMatch(/user += "\(sensitive\)"/);

    await team.shows(await team.cardAfter(() => team.press(DEV_A, card, "Commit fix")), "1 to move");
    expect(team.repository.read("rename", "db/moved.tf")).toBe(
      "moved {\n  from = terraform_data.postgres\n  to   = terraform_data.postgres_main\n}\n",
    );
    team.repository.commit("main", { "db/main.tf": "" });
    expect(textOf(await drift("db"))).toContain("terraform_data.postgres");
    expect(JSON.stringify([team.slack.requests, world.hosted.comments])).not.toContain("Zebra");
  });

  test("a plan that only reads data has no changes, and converge says nothing", async () => {
    await using team = await Team.start({
      files: (team) => ({
        ...team.root("net", 'output "up" {\n  value = true\n}\n'),
        ...team.root("app", resource("a") + reading(team, "net")),
      }),
      repo: { engine },
    });
    await team.apply(await team.plan(DEV_A, "infra net"));
    await team.apply(await team.plan(DEV_A, "infra app"));
    const card = await team.plan(DEV_A, "infra app");
    expect(textOf(card)).toMatch(/^\S+ No changes/);
    expect(labelsOf(card)).toEqual([]);
    await team.shows(await team.request(DEV_A, "drift infra"), "No drift");

    await team.bot.stop();
    const posted = team.slack.messages().length;
    team.configure({ repo: { converge: { channel: CHANNEL, poll_seconds: 1 } } });
    await team.startBot();
    using sweeps = await watchSweeps(team);
    const head = team.repository.commit("main", { "README.md": "A merge\n" });
    await sweeps.ended("converge", (run) => run.source?.head === head);
    expect(team.slack.messages()).toHaveLength(posted);
  });
});
