import { execa } from "execa";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { pullWebhook, pushWebhook, reviewWebhook } from "../support/github-payloads.ts";
import type { Pull } from "../support/github-repository.ts";
import { startOnGitHub } from "../support/github-team.ts";
import { DEV_A, labelsOf, resource, SRE_A, SRE_B, textOf } from "../support/team.ts";

const ROOTS = ["web", "db", "gated", "outage", "pushed", "closed", "own", "prod"];
let world: Awaited<ReturnType<typeof startOnGitHub>>;
let team: typeof world.team;
let github: typeof world.github;
let hosted: typeof world.hosted;

beforeAll(async () => {
  world = await startOnGitHub({
    files: (team) => Object.assign({}, ...ROOTS.map((dir) => team.root(dir))),
    repo: {
      rules: [
        { match: "gated", require: ["pr_approved", "pr_mergeable", "checks_passed"] },
        { match: "prod", apply_from: "default_branch" },
      ],
    },
    config: { github_users: { Sam: SRE_B }, sweep_seconds: 0.5 },
  });
  ({ team, github, hosted } = world);
});
afterEach(() => github.recover());
afterAll(() => team.stop());

/** A pull request that adds a resource to each root, on a branch named after the first. */
function propose(dirs: string[], more: Partial<Pull> = {}) {
  team.repository.commit(
    dirs[0]!,
    Object.fromEntries(dirs.map((dir) => [`${dir}/main.tf`, resource("app")])),
  );
  return hosted.openPull(dirs[0]!, more);
}

const commentsOn = ({ number }: Pull) => hosted.comments.filter(({ pull }) => pull === number);
const commentSays = (pull: Pull, text: string) =>
  github.until(() => commentsOn(pull)[0]?.body.includes(text));
const statusSays = (pull: Pull, context: string, text: string) =>
  github.until(() => {
    const status = hosted.status(pull.head, `tfchat/${context}`);
    return status && `${status.state}: ${status.description}` === text && status;
  });

test("a pull request gets one comment, and statuses on its own head that wait for every affected root", async () => {
  const pull = propose(["web", "db"]);
  team.repository.commit("main", { "README.md": "The plan is made on a merge, not on the head.\n" });

  const web = await team.plan(DEV_A, `infra#${pull.number} web`);
  expect(JSON.stringify(web.blocks)).toContain(`https://github.example/acme/infra/pull/${pull.number}`);
  await commentSays(pull, "`web`: awaiting approval (1 to add)");
  await commentSays(pull, `/p${web.ts.replace(".", "")}`);
  expect(commentsOn(pull)[0]!.body).toMatch(
    /`db`: not planned.*<details>.*terraform_data.app will be created/s,
  );
  await team.apply(web);
  await statusSays(pull, "plan", "pending: 1 root left to plan");
  await statusSays(pull, "apply", "pending: 1 root left to apply");

  await team.apply(
    await team.plan(DEV_A, `<https://github.example/acme/infra/pull/${pull.number}/files> db`),
  );
  await statusSays(pull, "plan", "success: 2 roots planned");
  await statusSays(pull, "apply", "success: Applied");
  await commentSays(pull, "`db`: applied");
  expect(commentsOn(pull)).toHaveLength(1);
  expect(new Set(hosted.statuses.map(({ sha }) => sha))).toEqual(new Set([team.repository.head("web")]));
  expect(hosted.merges).toEqual([]);
});

test("a failed plan fails the status, and a root that waits for the merge does not hold it up", async () => {
  team.repository.commit("prod", { "prod/main.tf": 'output "x" {\n  value = var.missing\n}\n' });
  const pull = hosted.openPull("prod");
  expect(textOf(await team.plan(DEV_A, "infra@prod"))).toContain(`pull request #${pull.number}`);
  await statusSays(pull, "plan", "failure: 1 root failed");
  await commentSays(pull, "undeclared input variable");

  team.repository.commit("prod", { "prod/main.tf": resource("app") });
  await team.plan(DEV_A, "infra@prod");
  await statusSays(pull, "plan", "success: 1 root planned");
  await statusSays(pull, "apply", "success: Nothing to apply before the merge");
});

test("nor does a renamed folder whose state is applied only after the merge", async () => {
  team.repository.commit("renamed", {
    "prod/backend.tf": null,
    "prod/main.tf": null,
    "production/backend.tf": team.backend.block("prod"),
    "production/main.tf": resource("app"),
  });
  const pull = hosted.openPull("renamed");
  expect(textOf(await team.plan(DEV_A, "infra@renamed"))).toContain("applied only from the default branch");
  await statusSays(pull, "plan", "success: 1 root planned");
  await statusSays(pull, "apply", "success: Nothing to apply before the merge");
}, 45_000);

test("a fork is refused", async () => {
  team.repository.commit("theirs", { "web/more.tf": resource("more") });
  const pull = hosted.openPull("theirs", { fork: true, author: "stranger" });
  expect(textOf(await team.plan(DEV_A, `infra#${pull.number}`))).toMatch(
    /Could not plan.*comes from a fork/s,
  );
});

test("requirements are checked again under the lock, and are not met while GitHub cannot answer", async () => {
  const pull = propose(["gated"]);
  hosted.protection.checks = ["tfchat/apply"];
  const card = await team.plan(DEV_A, "infra@gated");
  expect(textOf(card)).toContain("needs an approving review");
  hosted.review(pull);
  await world.send(reviewWebhook(hosted, pull));
  await team.waitFor(() => !textOf(card).includes("needs an approving review"));

  const refused = async (why: RegExp) => {
    await team.press(SRE_A, card, "Approve");
    await team.said(card, new RegExp(`Nothing was applied\\. ${why.source}`));
    await team.shows(card, new RegExp(`Nothing was applied.*Before it can be applied: ${why.source}`, "s"));
    expect(team.inState("gated")).toEqual([]);
  };
  pull.reviews[0]!.state = "DISMISSED";
  await refused(/Pull request #\d+ needs an approving review/);
  hosted.review(pull);
  github.fail({ reply: 502, times: Infinity });
  await refused(/Could not check .* GitHub answered 502/);
  github.recover();

  await team.apply(card);
  expect(team.inState("gated")).toEqual(["terraform_data.app"]);
});

test("a branch is planned and applied while GitHub is down, and GitHub hears of it afterwards", async () => {
  const pull = propose(["outage"]);
  github.fail({ reply: 503, times: Infinity });
  await team.apply(await team.plan(DEV_A, "infra@outage"));
  expect(team.inState("outage")).toEqual(["terraform_data.app"]);
  expect(hosted.status(pull.head, "tfchat/apply")).toBeUndefined();

  github.recover();
  await statusSays(pull, "apply", "success: Applied");
});

test("a push marks the waiting card stale, and statuses that GitHub refuses do not cost the comment", async () => {
  github.fail({ reply: 403, on: /POST .*statuses/, times: Infinity });
  const pull = propose(["pushed"]);
  const card = await team.plan(DEV_A, "infra@pushed");
  await commentSays(pull, "awaiting approval");
  const webhook = pushWebhook(hosted, "pushed", team.repository.commit("pushed", { "README.md": "More\n" }));
  const unsigned = {
    method: "POST",
    body: JSON.stringify(webhook.payload),
    headers: { "x-github-event": "push" },
  };
  expect((await fetch(world.webhookUrl, unsigned)).status).toBe(401);

  await world.send(webhook);
  await team.shows(card, /^\S+ Stale.*The branch pushed moved/s);
  expect(labelsOf(card)).toEqual(["Re-plan"]);
  await commentSays(pull, "`pushed`: stale");
});

test("a pull request that is closed after an apply warns its thread, and offers the way back", async () => {
  const pull = propose(["closed"]);
  const card = await team.apply(await team.plan(DEV_A, "infra@closed"));
  hosted.closePull(pull);
  await world.send(pullWebhook(hosted, pull, "closed"));

  const warning = await team.said(
    card,
    `<@${DEV_A}>, pull request #${pull.number} was closed without merging`,
  );
  const back = await team.cardAfter(() => team.press(DEV_A, warning, "Plan"));
  await team.press(DEV_A, back, "Roll back");
  await team.apply(back);
  expect(team.inState("closed")).toEqual([]);
  await statusSays(pull, "apply", "pending: 1 root left to apply");
  await commentSays(pull, "since rolled back or taken over");
});

test("a branch that only deletes a root is not said to affect none", async () => {
  team.repository.commit("deleted", { "prod/main.tf": null, "prod/backend.tf": null });
  const pull = hosted.openPull("deleted");
  expect(textOf(await team.plan(DEV_A, "infra@deleted"))).toMatch(/^⚠️ Nothing was planned/);
  await statusSays(pull, "apply", "success: Nothing was applied; resources left behind in prod");
});

test("an author cannot approve, whoever asked, even if the pull request was opened after the plan", async () => {
  team.repository.commit("own", { "own/main.tf": resource("app") });
  const card = await team.plan(DEV_A, "infra@own");
  hosted.openPull("own", { author: "sam" });
  await team.press(SRE_B, card, "Approve");
  await team.said(card, "Nothing was applied. The approvals no longer satisfy the rules.");
  await team.shows(card, /^\S+ Awaiting approval/);
  expect(await team.refusal(SRE_B, card, "Approve")).toContain("You are the author of this pull request");
  expect(team.inState("own")).toEqual([]);
  await team.apply(card, SRE_A);
});

test("nor can a commit's author, even if GitHub did not name them when the plan was made", async () => {
  hosted.commitAuthors.set(team.repository.commit("helped", { "helped/a.tf": resource("a") }), "Sam");
  team.repository.commit("helped", team.root("helped"));
  github.fail({ reply: 403, on: /compare/ });
  const card = await team.plan(DEV_A, "infra@helped");
  await team.press(SRE_B, card, "Approve");
  await team.said(card, "Nothing was applied. The approvals no longer satisfy the rules.");

  const again = await team.plan(DEV_A, "infra@helped");
  expect(await team.refusal(SRE_B, again, "Approve")).toContain("You are the author of a commit");
  expect(team.inState("helped")).toEqual([]);
});

test("the token is in no log, message or file", async () => {
  expect(team.bot.output + team.slack.transcript()).not.toContain(github.token);
  const found = await execa("grep", ["-rlsF", "-e", github.token, team.dir], { reject: false });
  expect(found.stdout).toBe("");
  expect(team.slack.api.rejections).toEqual([]);
});
