import { expect, test } from "vitest";
import { hasLanded } from "../../src/git/landed.ts";
import { repository } from "./setup.ts";

const lines = (first, last) => `${first}\n2\n3\n4\n5\n6\n${last}\n`;

function start() {
  const repo = repository({ "main.tf": lines(1, 7) });
  const mirror = repo.mirror();
  const landed = async (branch) => {
    const { head, base } = await mirror.fetch({ branch });
    return hasLanded(mirror, head, base);
  };
  return { repo, landed };
}

test.each(["merge", "squash", "rebase"])("a %s lands a branch, but not one stacked on it", async (method) => {
  const { repo, landed } = start();
  repo.commit("a", { "main.tf": lines("draft", 7) });
  repo.commit("a", { "main.tf": lines("a", 7), "a.tf": "a\n" });
  repo.commit("stacked", { "b.tf": "b\n" }, { from: "a" });
  expect(await landed("a")).toBe(false);
  repo.commit("main", { "main.tf": lines(1, "meanwhile") });
  expect(await landed("a")).toBe(false);

  repo[method]("a");
  repo.commit("main", { "main.tf": lines("edited again", "meanwhile"), "a.tf": null });
  expect(await landed("a")).toBe(true);
  expect(await landed("stacked")).toBe(false);
});

test("a stacked branch that only takes something back has not landed until that is gone", async () => {
  const { repo, landed } = start();
  repo.commit("a", { "bucket.tf": "bucket\n", "queue.tf": "queue\n" });
  repo.commit("stacked", { "queue.tf": null }, { from: "a" });
  repo.squash("a");
  expect([await landed("a"), await landed("stacked")]).toEqual([true, false]);
  repo.commit("main", { "queue.tf": null });
  expect(await landed("stacked")).toBe(true);
});

test("a branch with no net change does not land by other people's commits", async () => {
  const { repo, landed } = start();
  repo.commit("a", { "a.tf": "a\n" });
  repo.commit("a", { "a.tf": null });
  repo.commit("main", { "other.tf": "other\n" });
  expect(await landed("a")).toBe(false);
});

test("a squash is found after the branch caught up and the file was renamed", async () => {
  const { repo, landed } = start();
  repo.commit("a", { "main.tf": lines("a", 7) });
  repo.commit("main", { "other.tf": "other\n" });
  repo.merge("main", "a");
  repo.commit("main", { "main.tf": null, "renamed.tf": lines(1, 7) });
  expect(await landed("a")).toBe(false);
  repo.squash("a");
  expect(await landed("a")).toBe(true);
});
