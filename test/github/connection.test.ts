import { describe, expect, onTestFinished, test, vi } from "vitest";
import { credentialEnv } from "../../src/git/credentials.ts";
import { GitHub, GitHubUnavailable } from "../../src/github/github.ts";
import { Redactor } from "../../src/support/redact.ts";
import { unmetRequirements } from "../../src/github/requirements.ts";
import { WRITES } from "../support/github-stand-in.ts";
import { connect, SLUG } from "./setup.ts";

const STATUS = { context: "tfchat/plan", state: "success", description: "Planned" } as const;

/** Only the date moves, and timers stay real. */
function letPass(ms: number) {
  vi.setSystemTime(Date.now() + ms);
  onTestFinished(() => void vi.useRealTimers());
}

describe("credentials", () => {
  test("without a token or an App there is no GitHub", () => {
    expect(GitHub.from({ webhookSecret: "secret" }, new Redactor())).toBeUndefined();
  });

  test.each([
    [undefined, "https://github.com"],
    ["https://git.example.com/api/v3/", "https://git.example.com"],
    ["https://api.example.com/api/v3", "https://api.example.com"],
    ["https://api.acme.ghe.com", "https://acme.ghe.com"],
  ])("the API at %s gives git a token for %s and no other host", async (apiUrl, origin) => {
    const github = GitHub.from({ apiUrl, token: "ghp_0123456789" }, new Redactor())!;
    const credentialsFor = (url) => github.gitCredentials(SLUG, url, "read");
    expect(await credentialsFor(`${origin}/acme/infra.git`)).toEqual({ origin, token: "ghp_0123456789" });
    const others = [`${origin}.example/a`, `${origin}@example.org/a`, origin.replace("https", "http")];
    for (const url of [...others, "git@github.com:acme/infra.git", "/srv/infra"]) {
      expect(await credentialsFor(url)).toBeUndefined();
    }
    expect(github.hasReadOnlyTokens).toBe(false);
  });

  test("an App reads its whole installation, and writes to one repository", async () => {
    const { hub, github, redactor } = await connect({ auth: "app" });
    const read = (await github.gitCredentials(SLUG, `${hub.origin}/${SLUG}.git`, "read"))!;
    const write = (await github.gitCredentials(SLUG, `${hub.origin}/${SLUG}.git`, "write"))!;
    const app = { login: "tfchat-test[bot]", owner: "acme" };
    expect(hub.grants.get(read.token)).toEqual({ ...app, permissions: { contents: "read" } });
    expect(hub.grants.get(write.token)).toEqual({
      ...app,
      repositories: ["infra"],
      permissions: { contents: "write" },
    });
    expect(redactor.scrub(`${read.token} ${write.token}`)).toBe("(sensitive) (sensitive)");
    expect(redactor.scrub(credentialEnv(read).GIT_CONFIG_VALUE_0)).toBe("Authorization: Basic (sensitive)");
  });

  test("an App finds each repository's installation once, and renews a revoked token", async () => {
    const { hub, repo, github, count } = await connect({ auth: "app" });
    repo.openPull("a");
    hub.addRepository("other/net").openPull("b");
    const pulls = await Promise.all([SLUG, SLUG, "other/net"].map((slug) => github.pull(slug, 1)));
    expect(pulls.map(({ branch }) => branch)).toEqual(["a", "a", "b"]);
    expect(count(/access_tokens/)).toBe(2);
    hub.grants.clear();
    letPass(60_000);
    expect((await github.pull(SLUG, 1)).branch).toBe("a");
  });

  test("a new token that draws 401 is tried again, and git gets none before GitHub accepts it", async () => {
    const { hub, repo, github, count } = await connect({ auth: "app" });
    const { head } = repo.openPull("a");
    hub.fail({ reply: "new-token" });
    await github.setStatus(SLUG, head, STATUS);
    expect([repo.statuses.length, count(/access_tokens/)]).toEqual([1, 1]);

    hub.fail({ reply: "new-token", times: 2 });
    await github.gitCredentials(SLUG, `${hub.origin}/${SLUG}.git`, "read");
    expect(count(/^GET \/repos\/acme\/infra$/)).toBe(3);
  });

  test("a new token that goes on drawing 401 is an outage, and not a wrong setting", async () => {
    const { hub, github } = await connect({ auth: "app" });
    const refusing = github.connection.call(SLUG, "read", (octokit, repo) => {
      letPass(6000);
      return octokit.rest.pulls.list(repo);
    });
    hub.fail({ reply: 401, on: /pulls/, times: Infinity });
    await expect(refusing).rejects.toMatchObject({ transient: true });
  });

  test("an App that is not installed says so, and works once it is", async () => {
    const { repo, github } = await connect({ auth: "app" });
    repo.openPull("a");
    repo.appInstalled = false;
    await expect(github.pull(SLUG, 1)).rejects.toThrow("not installed on acme/infra");
    repo.appInstalled = true;
    expect((await github.pull(SLUG, 1)).number).toBe(1);
  });

  test("wrong credentials name the settings, and are not tried again", async () => {
    const { hub, count } = await connect();
    for (const wrong of [{ token: "ghp_wrong" }, { app: { ...hub.app, id: "1" } }]) {
      const github = GitHub.from({ apiUrl: hub.apiUrl, ...wrong }, new Redactor())!;
      const message = expect.stringMatching(/401.*Check GITHUB_TOKEN/);
      await expect(github.pull(SLUG, 1)).rejects.toMatchObject({ message, transient: false });
    }
    expect(count(/./)).toBe(2);
  });
});

describe("a GitHub in trouble", () => {
  const faults = [502, "drop", "cut-body", "rate-limit", "secondary-limit"] as const;

  test.each(faults)("a read outlasts %s twice", async (reply) => {
    const { hub, repo, github } = await connect();
    repo.openPull("a");
    hub.fail({ reply, times: 2 });
    expect((await github.openPullFor(SLUG, "a"))?.number).toBe(1);
  });

  test.each(faults)("lasting %s is reported after three tries", async (reply) => {
    const { hub, github, count } = await connect();
    hub.fail({ reply, times: Infinity });
    const error = await github.openPullFor(SLUG, "a").catch((thrown) => thrown);
    expect(error).toBeInstanceOf(GitHubUnavailable);
    expect(error).toMatchObject({
      transient: true,
      message: expect.stringMatching(/^Could not find .* Try again/),
    });
    expect(count(/./)).toBe(3);
  });

  test.each([{ request: 30 }, { call: 30 }])("silence ends at the limit %j", async (patience) => {
    const { hub, github } = await connect({ patience });
    hub.fail({ reply: "hang", times: Infinity });
    await expect(github.pull(SLUG, 1)).rejects.toThrow("timed out");
  });

  test("a short rate limit is waited out", async () => {
    const { hub, repo, github } = await connect();
    repo.openPull("a");
    hub.fail({ reply: "secondary-limit", seconds: 0.05 });
    expect((await github.pull(SLUG, 1)).number).toBe(1);
  });

  test.each(["rate-limit", "secondary-limit"] as const)("a long %s stops further requests", async (reply) => {
    const { hub, github, count } = await connect();
    hub.fail({ reply, seconds: 630 });
    await expect(github.pull(SLUG, 1)).rejects.toThrow("Try again in about 10 minutes");
    await expect(github.pull(SLUG, 2)).rejects.toThrow("rate limit");
    expect(count(/./)).toBe(1);
  });

  test.each(["token", "app"])(
    "a limit that a write has met stops writes and no reads, with a %s",
    async (auth) => {
      const { hub, repo, github, count } = await connect({ auth });
      const pull = repo.openPull("a");
      repo.protection.checks = ["tfchat/apply"];
      hub.fail({ reply: "secondary-limit", on: WRITES, seconds: 600 });
      await expect(github.setStatus(SLUG, pull.head, STATUS)).rejects.toMatchObject({ transient: true });
      await expect(github.upsertComment(SLUG, 1, "Hello")).rejects.toThrow("rate limit");
      expect(count(WRITES)).toBe(1);

      const wanted = { slug: SLUG, pull: 1, head: pull.head, defaultBranch: "main" };
      expect(await unmetRequirements(github, { ...wanted, require: ["pr_mergeable"] })).toEqual([]);
      expect(await github.gitCredentials(SLUG, `${hub.origin}/${SLUG}.git`, "read")).toBeDefined();
    },
  );

  test("an App whose installation has used up its limit still gets tokens for git", async () => {
    const { hub, github } = await connect({ auth: "app" });
    hub.fail({ reply: "rate-limit", on: /pulls/, seconds: 600 });
    await expect(github.pull(SLUG, 1)).rejects.toThrow("rate limit");
    for (const access of ["read", "write"] as const)
      expect(await github.gitCredentials(SLUG, `${hub.origin}/${SLUG}.git`, access)).toBeDefined();
  });

  test("writes keep a second apart, and reads pass them, GraphQL's too", async () => {
    const { hub, repo, github } = await connect({ patience: { spacesWrites: true } });
    const { head } = repo.openPull("a");
    repo.protection.checks = ["tfchat/apply"];
    const began = Date.now();
    const writes = Promise.all([1, 2, 3].map(() => github.setStatus(SLUG, head, STATUS)));
    await unmetRequirements(github, {
      slug: SLUG,
      pull: 1,
      head,
      defaultBranch: "main",
      require: ["pr_mergeable"],
    });
    await writes;
    expect(Date.now() - began).toBeGreaterThan(1900);
    expect(hub.requests).toContain("POST /api/graphql");
    expect(hub.requests.at(-1)).toMatch(WRITES);
  });

  test("a web page is not taken for an empty list", async () => {
    const { hub, github } = await connect();
    hub.fail({ reply: "html", times: Infinity });
    await expect(github.openPullFor(SLUG, "a")).rejects.toThrow("Check GITHUB_API_URL");
  });
});

describe.each(["token", "app"])("with a %s, a repository is followed", (auth) => {
  test.each(["acme/platform", "umbrella/infra"])("to %s", async (slug) => {
    const { hub, repo, github } = await connect({ auth });
    hub.addRepository("acme/other");
    const { head } = repo.openPull("a");
    repo.protection.checks = ["tfchat/apply"];
    repo.rename(slug);
    expect((await github.openPullFor(SLUG, "a"))?.number).toBe(1);
    const wanted = { slug: SLUG, pull: 1, head, defaultBranch: "main" };
    expect(await unmetRequirements(github, { ...wanted, require: ["pr_mergeable"] })).toEqual([]);

    repo.rename(`${slug}-2`);
    await github.setStatus(SLUG, head, STATUS);
    expect(repo.statuses).toHaveLength(1);
    expect(await github.gitCredentials(SLUG, `${hub.origin}/${SLUG}.git`, "write")).toBeDefined();
  });
});
