import { writeFileSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startOnGitHub } from "../support/github-team.ts";
import {
  ADMIN,
  CHANNEL,
  DEV_A,
  DEV_B,
  labelsOf,
  resource,
  runIdOf,
  SRE_A,
  Team,
  textOf,
} from "../support/team.ts";

const FAILS =
  'resource "terraform_data" "broken" {\n  depends_on = [terraform_data.server]\n  provisioner "local-exec" {\n    command = "false"\n  }\n}\n';

const inputsIn = (team, name) =>
  team.backend.state(name).resources.map(({ instances }) => instances[0].attributes.input?.value);

async function revert(team, card, shown: RegExp | string = "Awaiting approval", user = DEV_A) {
  const next = await team.request(user, `revert ${runIdOf(card)}`);
  await team.shows(next, shown);
  return next;
}

test("an unmerged branch is rolled back; once squashed, a run's own commits are reverted, or their conflict named", async () => {
  await using team = await Team.start({
    files: (made) => made.root("app", resource("server", "good")),
    repo: { push_reverts: true },
  });
  const { repository } = team;
  const initial = await team.apply(await team.plan(DEV_A, "infra app"));
  await revert(team, initial, "the first code that app ever had");

  repository.commit("work", { "app/queue.tf": resource("queue") });
  const first = await team.apply(await team.plan(DEV_A, "infra@work"));
  const rollBack = await revert(team, first, "Held by", DEV_B);
  await team.said(rollBack, "work is not merged");
  expect(await team.refusal(DEV_B, rollBack, "Roll back")).toContain("may give up this hold");
  await team.press(DEV_A, rollBack, "Roll back");
  await team.apply(rollBack);
  expect(inputsIn(team, "app")).toEqual(["good"]);
  await revert(team, rollBack, "brought no commit");

  await team.apply(await team.plan(DEV_A, "infra@work"));
  repository.commit("work", { "app/main.tf": resource("server", "bad") });
  const second = await team.apply(await team.plan(DEV_A, "infra@work"));
  repository.squash("work");
  repository.deleteBranch("work");
  repository.commit("main", { "app/main.tf": resource("server", "worse") });
  await revert(team, second, /Could not revert.*conflict with this revert in app\/main.tf/s);
  repository.commit("main", { "app/main.tf": resource("server", "bad") });

  const hook = join(repository.url, "hooks/pre-receive");
  mkdirSync(join(repository.url, "hooks"));
  writeFileSync(hook, "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  expect(labelsOf(await revert(team, second, /^\S+ Preview/))).toEqual([]);
  rmSync(hook);

  const card = await revert(team, second);
  await team.said(card, "into main yourself");
  await team.apply(card);
  expect(inputsIn(team, "app")).toEqual(["queue", "good"]);

  repository.commit(`tfchat/revert-${runIdOf(second)}`, { "app/more.tf": resource("more") });
  await revert(team, second, "not a commit that tfchat made");
});

test("a converge run of several merges that failed halfway is reverted, but for the root that it added", async () => {
  await using team = await Team.start({
    files: (made) => ({
      ...made.root("app", resource("server", "good")),
      ...made.root("net", resource("vpc", "good")),
    }),
    repo: { push_reverts: true },
  });
  const { repository } = team;
  const initial = await team.plan(DEV_A, "infra");
  await team.shows(initial, "2 awaiting approval");
  await team.apply(initial);

  repository.commit("a", { "app/main.tf": resource("server", "bad") + FAILS });
  repository.merge("a");
  repository.commit("main", { "README.md": "Stays\n" });
  repository.commit("b", { "net/dns.tf": resource("dns") });
  repository.commit("b", {
    "net/dns.tf": null,
    "net/zone.tf": resource("dns"),
    ...team.root("new", resource("x")),
  });
  repository.rebase("b");
  const converge = await team.cardAfter(() =>
    team.reconfigure({ repo: { converge: { channel: CHANNEL, apply: "always", poll_seconds: 3600 } } }),
  );
  await team.shows(converge, "Ended with failures");

  const card = await team.cardAfter(() => team.press(DEV_A, converge, "Revert"));
  await team.shows(card, "2 awaiting approval");
  expect(textOf(card)).toContain("/tf plan infra new --destroy");
  expect(repository.git("diff", "--name-only", "main~4", `tfchat/revert-${runIdOf(converge)}`)).toBe(
    "README.md",
  );
  await team.apply(card);
  expect([inputsIn(team, "app"), inputsIn(team, "net")]).toEqual([["good"], ["good"]]);

  const destroy = await team.apply(await team.plan(DEV_A, "infra new --destroy"));
  expect(labelsOf(destroy)).toEqual([]);
  expect(await team.ask(DEV_A, `revert ${runIdOf(destroy)}`)).toContain("was a destroy");
  expect(team.slack.api.rejections).toEqual([]);
});

test("the exception to apply_from passes no flag or freeze, and is judged again under the lock", async () => {
  const { team, github, hosted } = await startOnGitHub({
    files: (made) => made.root("app", resource("server", "good")),
    repo: { apply_from: "default_branch", push_reverts: true },
  });
  await using _ = team;
  const { repository } = team;
  await team.apply(await team.plan(DEV_A, "infra app"));
  repository.commit("main", { "app/main.tf": resource("server", "bad") });
  const bad = await team.apply(await team.plan(DEV_A, "infra app"));
  const branch = `tfchat/revert-${runIdOf(bad)}`;

  github.fail({ reply: 403, on: /^POST .*\/pulls$/, times: Infinity });
  await team.said(await revert(team, bad), "It has no pull request");
  github.recover();
  github.fail({ reply: "lose-reply", on: /^POST .*\/pulls$/ });
  await team.said(await revert(team, bad), "pull request #1");
  expect(hosted.pulls).toHaveLength(1);
  expect(textOf(await team.plan(DEV_A, `infra@${branch} app --destroy`))).toContain(
    "only from the default branch",
  );

  await team.cardAfter(() => team.slack.command(ADMIN, CHANNEL, "freeze infra --for 90m Release"));
  const card = await revert(team, bad, /blocked.*Release/s);
  await team.cardAfter(() => team.slack.command(ADMIN, CHANNEL, "unfreeze infra"));

  repository.commit("main", { "app/more.tf": "# Changes the inputs, and not the plan.\n" });
  await team.press(SRE_A, card, "Approve");
  await team.shows(card, /blocked.*inputs that were once applied/s);
  expect(inputsIn(team, "app")).toEqual(["bad"]);
});
