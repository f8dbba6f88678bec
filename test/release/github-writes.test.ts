import { expect, onTestFinished, test } from "vitest";
import { startOnGitHub } from "../support/github-team.ts";
import { DEV_A, labelsOf, resource, SRE_A } from "../support/team.ts";

const ROOTS = Array.from({ length: 24 }, (_, index) => `big/r${index + 10}`);

test("a run of 24 roots writes to GitHub a few times, and not for each root", async () => {
  const { team, github, hosted } = await startOnGitHub({
    files: (team) => Object.assign({}, ...ROOTS.map((dir) => team.root(dir))),
  });
  onTestFinished(() => team.stop());
  team.repository.commit("large", Object.fromEntries(ROOTS.map((dir) => [`${dir}/main.tf`, resource("a")])));
  const { head } = hosted.openPull("large");
  const began = Date.now();
  const commentHas = (status: string) =>
    github.until(() => ROOTS.every((dir) => hosted.comments[0]?.body.includes(`\`${dir}\`: ${status}`)));

  const card = await team.request(DEV_A, "plan infra@large");
  await commentHas("awaiting approval");
  await team.waitFor(() => labelsOf(card).includes("Approve all"));
  await team.press(SRE_A, card, "Approve all");
  await commentHas("applied");
  await github.until(() => hosted.status(head, "tfchat/apply")?.state === "success");

  const writes = github.requests.filter((line) => !line.startsWith("GET"));
  console.log(`${writes.length} writes, ${github.requests.length} requests, ${Date.now() - began} ms`);
  expect(hosted.status(head, "tfchat/plan")?.description).toBe("24 roots planned");
  expect(writes.length).toBeLessThan(ROOTS.length / 2);
}, 600_000);
