import { expect, test } from "vitest";
import { serveGit } from "../support/git-http.ts";
import { startOnGitHub } from "../support/github-team.ts";
import { Repository } from "../support/repository.ts";
import { CHANNEL, DEV_A, resource, SRE_A, textOf } from "../support/team.ts";

const SECRET = "hunter2-hunter2";
const PASSWORD = `variable "password" {\n  default   = "${SECRET}"\n  sensitive = true\n}\n`;

test("a card says why, from the request to the default branch, and names a new version that changes nothing", async () => {
  const modules = new Repository({ "main.tf": "" });
  modules.git("tag", "v1.0.0", "main");
  modules.git("tag", "v1.1.0", "main");
  const served = await serveGit(modules);
  served.public = true;
  const pinned = (ref) => ({
    "app/net.tf": `module "net" {\n  source = "git::${served.url}?ref=${ref}"\n}\n`,
  });
  const world = await startOnGitHub({
    files: (team) => ({ ...team.root("app", PASSWORD), ...pinned("v1.0.0") }),
  });
  await using team = world.team;
  team.atEnd(() => modules.remove());
  team.atEnd(() => served.close());
  const { github, hosted } = world;
  const { repository, slack } = team;

  const base = repository.head();
  repository.commit("queue", { "app/queue.tf": resource("first") });
  const pull = hosted.openPull("queue", { title: "Add a queue" });
  const first = await team.plan(DEV_A, "infra@queue —reason “mail is late”");
  expect(textOf(first)).toMatch(/\nWhy: mail is late\n“Add a queue”\nby .+ · code diff\n/);
  expect(JSON.stringify(first.blocks)).toContain(
    `/acme/infra/compare/${base}...${repository.head("queue")}|`,
  );
  await github.until(() =>
    hosted.comments
      .find((comment) => comment.pull === pull.number)
      ?.body.includes("**Why:** mail is late\n“Add a queue”"),
  );

  const applied = repository.commit("queue", { "app/queue.tf": resource("queue") });
  await team.press(SRE_A, first, "Approve");
  const second = await team.cardAfter(() => team.press(DEV_A, first, "Re-plan"));
  await team.apply(second);
  expect(textOf(second)).toContain("Why: mail is late");
  const log = await team.audit();
  expect(log.filter(({ event }) => event === "plan requested").map(({ reason }) => reason)).toEqual([
    "mail is late",
    "mail is late",
  ]);
  expect(log.find(({ event }) => event === "applied").requestReason).toBe("mail is late");

  repository.merge("queue");
  repository.commit(
    "main",
    { "app/topic.tf": resource("topic") },
    { message: `Add a topic for ${SECRET}\n\nThe body.` },
  );
  const head = repository.commit("main", { "README.md": "Hello\n" }, { message: "Write a README" });
  await slack.command(DEV_A, CHANNEL, "");
  await team.waitFor(() => slack.modal(DEV_A));
  const onMain = await team.cardAfter(() => slack.submit(DEV_A, { Reason: " catch  up " }));
  await team.shows(onMain, "Why: catch up\n“Add a topic for (sensitive)”, since the last apply\n");
  expect(JSON.stringify(onMain.blocks)).toContain(`/compare/${applied}...${head}|`);

  repository.commit("bump", { ...pinned("v1.1.0"), "app/topic.tf": null }, { message: "Take net 1.1" });
  const bump = await team.plan(DEV_A, "infra@bump");
  expect(textOf(bump)).toMatch(
    /^✅ No changes.*\nWhy: “Take net 1\.1”\n.*\nModule module\.net v1\.0\.0 → v1\.1\.0\n/,
  );
});
