import { describe, expect, onTestFinished, test } from "vitest";
import { GitHub } from "../../src/github/github.ts";
import { Redactor } from "../../src/support/redact.ts";
import { Repository } from "../support/repository.ts";
import { connect, SLUG } from "./setup.ts";

describe("pull requests", () => {
  test("are read with their fork, draft and merged states", async () => {
    const { repo, github } = await connect();
    const { head } = repo.openPull("機能/a#1", { title: "Add", draft: true });
    repo.openPull("b", { fork: true, state: "merged" });
    repo.openPull("c", { fork: "deleted", state: "closed" });
    expect(await github.openPullFor(SLUG, "機能/a#1")).toEqual({
      number: 1,
      url: "https://github.example/acme/infra/pull/1",
      title: "Add",
      author: "author",
      branch: "機能/a#1",
      head,
      baseBranch: "main",
      fork: false,
      draft: true,
      state: "open",
    });
    expect(await github.pull(SLUG, 2)).toMatchObject({ fork: true, state: "merged" });
    expect(await github.pull(SLUG, 3)).toMatchObject({ fork: true, state: "closed" });
    await expect(github.pull(SLUG, 4)).rejects.toThrow(
      "Could not read acme/infra#4: GitHub answered 404 (Not Found).",
    );
  });

  test("a branch's is the open one into the default branch, never a fork's", async () => {
    const { repo, github } = await connect();
    repo.openPull("a", { state: "closed" });
    repo.openPull("a", { fork: true, author: "acme" });
    expect(await github.openPullFor(SLUG, "a")).toBeUndefined();
    const { number } = repo.openPull("a");
    for (let n = 0; n < 100; n++) repo.openPull("a", { base: `release-${n}` });
    expect((await github.openPullFor(SLUG, "a"))?.number).toBe(number);
  });

  test("only a merge of the given commits into the default branch counts as merged", async () => {
    const { repo, github } = await connect();
    const commits = Array.from({ length: 120 }, (_, n) => `commit-${n}`);
    const merged = repo.openPull("a", { state: "merged", commits });
    const closed = repo.openPull("a", { state: "closed" });
    const stacked = repo.openPull("a", { state: "merged", base: "b" });
    expect(await github.hasMerged(SLUG, "a", [merged.head])).toBe(true);
    expect(await github.hasMerged(SLUG, "a", ["other", "commit-110"])).toBe(true);
    expect(await github.hasMerged(SLUG, "a", [closed.head, stacked.head, "other"])).toBe(false);
    expect(await github.hasMerged(SLUG, "a", [stacked.head], "b")).toBe(true);
  });
});

describe("the comment", () => {
  test.each(["token", "app"])("with a %s, is found behind 150 others and updated", async (auth) => {
    const { repo, github, count } = await connect({ auth });
    repo.openPull("a");
    const forged = { pull: 1, login: "other[bot]", body: "<!-- tfchat -->\nforged" };
    repo.comments.push(...Array.from({ length: 150 }, (_, n) => ({ ...forged, id: -n })));
    await Promise.all(["one", "two", "two"].map((body) => github.upsertComment(SLUG, 1, body)));
    expect(repo.comments.map(({ body }) => body)).toEqual([
      ...Array(150).fill(forged.body),
      "<!-- tfchat -->\ntwo",
    ]);
    expect([count(/^POST .*comments/), count(/^PATCH/)]).toEqual([1, 1]);
  });

  test("leaves the token owner's own words, and removes a duplicate", async () => {
    const { repo, github } = await connect();
    repo.openPull("a");
    const bodies = ["> <!-- tfchat -->\nLooks good", "<!-- tfchat -->\nold", "<!-- tfchat -->\nolder"];
    repo.comments.push(...bodies.map((body, id) => ({ id, pull: 1, login: "tfchat-user", body })));
    await github.upsertComment(SLUG, 1, "new");
    expect(repo.comments.map(({ body }) => body)).toEqual([bodies[0], "<!-- tfchat -->\nnew"]);
  });

  test("is found with an installation's token given as the token", async () => {
    const { hub, repo } = await connect();
    repo.openPull("a");
    hub.grants.set("ghs_installed", { login: "deploy[bot]", owner: "acme" });
    const github = GitHub.from({ apiUrl: hub.apiUrl, token: "ghs_installed" }, new Redactor())!;
    for (const body of ["one", "two"]) await github.upsertComment(SLUG, 1, body);
    expect(repo.comments).toMatchObject([{ body: "<!-- tfchat -->\ntwo" }]);
  });

  test("is not posted twice when the answer is lost", async () => {
    const { hub, repo, github } = await connect();
    repo.openPull("a");
    hub.fail({ reply: "lose-reply", on: /^POST/ });
    await expect(github.upsertComment(SLUG, 1, "one")).rejects.toThrow("did not answer");
    await github.upsertComment(SLUG, 1, "two");
    expect(repo.comments).toMatchObject([{ body: "<!-- tfchat -->\ntwo" }]);
  });

  test("is scrubbed, and cut between lines when too long", async () => {
    const { hub, repo, github } = await connect();
    repo.openPull("a");
    await github.upsertComment(SLUG, 1, hub.token + "\n`@someone`".repeat(7000));
    expect(repo.comments[0].body).toMatch(/^<!-- tfchat -->\n\(sensitive\)(\n`@someone`)+\n\(cut to fit\)$/);
  });
});

test("a status is scrubbed, fitted to GitHub's limits and retried", async () => {
  const { hub, repo, github } = await connect();
  const { head } = repo.openPull("a");
  hub.fail({ reply: 503 });
  const status = { context: "tfchat/plan", state: "success", url: "https://slack.example/thread" } as const;
  const arrived = hub.until(() => repo.status(head, "tfchat/plan"));
  await github.setStatus(SLUG, head, { ...status, description: `${hub.token} 🚀 ${"本".repeat(200)}` });
  expect(await arrived).toEqual({
    ...status,
    sha: head,
    description: `(sensitive) \ufffd ${"本".repeat(125)}…`,
  });
});

describe("merging", () => {
  test.each(["merge", "squash", "rebase"] as const)(
    "by %s lands the applied commit and no later one",
    async (method) => {
      const git = new Repository();
      onTestFinished(() => git.remove());
      const { repo, github } = await connect({ git });
      const first = git.commit("a", { "a.tf": "# one\n" });
      repo.openPull("a");
      const second = git.commit("a", { "a.tf": "# two\n" });
      expect(git.git("rev-parse", "refs/pull/1/head")).toBe(second);

      await expect(github.merge(SLUG, 1, first, method)).rejects.toThrow("Head branch was modified");
      await github.merge(SLUG, 1, second, method);
      git.deleteBranch("a");
      expect(git.read("main", "a.tf")).toBe("# two\n");
      expect(git.git("rev-parse", "refs/pull/1/head")).toBe(second);
      expect(repo.merges).toEqual([{ pull: 1, sha: second, method }]);
      expect(await github.hasMerged(SLUG, "a", [first])).toBe(true);
    },
  );

  test("is tried again when the base was modified, at once and then later", async () => {
    const { hub, repo, github } = await connect();
    const { head } = repo.openPull("a");
    hub.fail({ reply: "base-modified", times: 5 });
    await expect(github.merge(SLUG, 1, head, "merge")).rejects.toMatchObject({ transient: true });
    await github.merge(SLUG, 1, head, "merge");
    expect(repo.merges).toHaveLength(1);
  });

  test("is asked for once, and a lost answer is looked up", async () => {
    const { hub, repo, github, count } = await connect();
    const { head } = repo.openPull("a");
    hub.fail({ reply: 502, on: /^PUT/ });
    await expect(github.merge(SLUG, 1, head, "merge")).rejects.toThrow("502");
    hub.fail({ reply: "lose-reply", on: /^PUT/ });
    await github.merge(SLUG, 1, head, "merge");
    expect([count(/^PUT/), repo.merges.length]).toEqual([2, 1]);
    await expect(github.merge(SLUG, 1, "f".repeat(40), "merge")).rejects.toThrow("not mergeable");
  });
});

test("commits that GitHub cannot compare are not taken to have no authors", async () => {
  const { github } = await connect();
  const authors = github.commitAuthors(SLUG, { base: "b".repeat(40), head: "c".repeat(40) });
  await expect(authors).rejects.toThrow("GitHub answered 404");
});
