import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packOf, unpack } from "../../src/git/packs.ts";
import { commitFiles, pushOnce, PushRejected } from "../../src/git/push.ts";
import { repository } from "./setup.ts";

async function written() {
  const repo = repository();
  const parent = repo.commit("a", { "a.tf": "a\n" });
  const mirror = repo.mirror();
  await mirror.fetch({ branch: "a" });
  const commit = await commitFiles(mirror, { parent, files: { "b.tf": "b\n" }, message: "Add b" });
  return { repo, mirror, parent, commit };
}

test("another mirror pushes a packed commit, and a repeat changes nothing, even after a later push", async () => {
  const { repo, mirror, parent, commit } = await written();
  const other = repo.mirror();
  await other.ensure([parent]);
  await unpack(other, await packOf(mirror, commit, parent));
  await pushOnce(other, { branch: "a", commit, parent });
  expect(repo.head("a")).toBe(commit);
  const later = repo.commit("a", { "c.tf": "c\n" });
  await pushOnce(mirror, { branch: "a", commit, parent });
  expect(repo.head("a")).toBe(later);
});

test("a branch that has moved, has gone or was meant to be new is left as it is", async () => {
  const { repo, mirror, parent, commit } = await written();
  await expect(pushOnce(mirror, { branch: "a", commit })).rejects.toThrow("exists already");
  await expect(pushOnce(mirror, { branch: "main", commit, parent: repo.head() })).rejects.toThrow(
    "default branch",
  );
  const moved = repo.forcePush("a", { "c.tf": "c\n" });
  await expect(pushOnce(mirror, { branch: "a", commit, parent })).rejects.toThrow("has moved");
  expect(repo.head("a")).toBe(moved);
  repo.deleteBranch("a");
  await expect(pushOnce(mirror, { branch: "a", commit, parent })).rejects.toThrow("no longer exists");
  await pushOnce(mirror, { branch: "a", commit });
  expect(repo.head("a")).toBe(commit);
});

test("a remote that answers and declines has rejected the push", async () => {
  const { repo, mirror, parent, commit } = await written();
  mkdirSync(join(repo.url, "hooks"));
  writeFileSync(join(repo.url, "hooks/pre-receive"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  await expect(pushOnce(mirror, { branch: "a", commit, parent })).rejects.toThrow(PushRejected);
});
