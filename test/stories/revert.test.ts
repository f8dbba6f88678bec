import { expect, test } from "vitest";
import { startOnGitHub } from "../support/github-team.ts";
import { CHANNEL, DEV_A, labelsOf, resource, runIdOf, SRE_A, textOf } from "../support/team.ts";

test("a merged run is reverted before its merge, once, and only by tfchat's own commit", async () => {
  const { team, hosted } = await startOnGitHub({
    files: (made) => ({
      ...made.root("app", resource("server", "good") + resource("disk")),
      ...made.root("net"),
    }),
    repo: { apply_from: "default_branch" },
  });
  await using _ = team;
  const { repository } = team;
  const inputs = () =>
    team.backend.state("app").resources.map(({ instances }: any) => instances[0].attributes.input.value);
  await team.apply(await team.plan(DEV_A, "infra app"));

  repository.commit("bad", { "app/main.tf": resource("server", "bad") });
  const merge = repository.merge("bad");
  repository.commit("main", { "net/main.tf": resource("vpc") });
  const bad = await team.apply(await team.plan(DEV_A, "infra app"));
  const branch = `tfchat/revert-${runIdOf(bad)}`;
  expect(inputs()).toEqual(["bad"]);

  const preview = await team.cardAfter(() => team.press(DEV_A, bad, "Revert"));
  await team.shows(preview, /^\S+ Preview.*cannot bring back.*destroyed terraform_data.disk/s);
  await team.said(preview, `git revert --no-edit -m 1 ${merge.slice(0, 12)} &&\n`);
  expect(labelsOf(preview)).toEqual([]);
  expect(repository.git("branch", "--list", branch)).toBe("");
  expect(await team.ask(DEV_A, `revert ${runIdOf(preview)}`)).toContain("applied nothing");
  expect(await team.ask(DEV_A, "revert zzzzzzzz")).toContain("There is no run");

  await team.reconfigure({ repo: { push_reverts: true } });
  await team.shows(await team.request(DEV_A, `revert ${runIdOf(bad)}`), "Awaiting approval");
  const commit = repository.head(branch);
  expect(repository.git("diff", "--name-only", "main", branch)).toBe("app/main.tf");
  const card = await team.request(DEV_A, `revert run ${runIdOf(bad).toUpperCase()}`);
  await team.shows(card, /Awaiting approval.*cannot bring back.*pull request #1/s);
  expect(repository.head(branch)).toBe(commit);
  expect(hosted.pulls).toMatchObject([{ branch, title: 'Revert "Merge bad"' }]);

  // The same tree, author and message.
  const identity = ["-c", "user.name=tfchat", "-c", "user.email=tfchat@localhost"];
  const message = repository.git("log", "-1", "--format=%B", commit);
  const copy = repository.git(...identity, "commit-tree", "-p", "main", "-m", message, `${commit}^{tree}`);
  repository.git("update-ref", "refs/heads/copy", copy);
  expect(textOf(await team.plan(DEV_A, "infra@copy"))).toContain("applied only from the default branch");

  expect(await team.refusal(DEV_A, card, "Approve")).toContain("cannot approve your own change");
  await team.apply(card, SRE_A);
  expect(inputs()).toEqual(["disk", "good"]);

  const converge = await team.cardAfter(() =>
    team.reconfigure({ repo: { push_reverts: true, converge: { channel: CHANNEL, apply: "always" } } }),
  );
  await team.shows(converge, new RegExp(`Skipped app.*\\n\\s+Held by <@${DEV_A}> on ${branch}`));
  expect(inputs()).toEqual(["disk", "good"]);

  repository.squash(branch);
  await team.shows(await team.request(DEV_A, `revert ${runIdOf(bad)}`), "main no longer has what");
  expect(team.slack.api.rejections).toEqual([]);
});
