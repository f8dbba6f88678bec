import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import which from "which";
import { credentialEnv } from "../../src/git/credentials.ts";
import { RemoteUnreachable } from "../../src/git/mirror.ts";
import { pushFiles, repository, served } from "./setup.ts";

const { PATH } = process.env;

/** An environment whose git writes down its arguments. */
function recordingGit(dir) {
  const [bin, record] = [join(dir, "bin"), join(dir, "arguments")];
  mkdirSync(bin);
  const script = `#!/bin/sh\necho "$@ $SLACK_BOT_TOKEN" >> ${record}\nexec ${which.sync("git")} "$@"\n`;
  writeFileSync(join(bin, "git"), script, { mode: 0o755 });
  const env = { PATH: `${bin}:${PATH}`, SLACK_BOT_TOKEN: "bot-token" };
  return { env, recorded: () => readFileSync(record, "utf8") };
}

describe("credentials", () => {
  test.each([
    ["a callback", "token-0123456789", ""],
    ["the URL, encoded", "p@ss/w0rd:1", "bot:p%40ss%2Fw0rd%3A1@"],
    ["the URL, as pasted", "p@ss#100%", "bot:p@ss#100%@"],
    ["the URL, as the user name", "token-0123456789", "token-0123456789@"],
  ])("from %s work and leave no trace", async (_source, token, login) => {
    const repo = repository();
    const remote = await served(repo, token);
    const { env, recorded } = recordingGit(repo.dir);
    const credentials = login ? undefined : async () => ({ origin: remote.origin, token });
    const mirror = repo.mirror({ url: remote.url.replace("//", `//${login}`), env, credentials });
    expect((await mirror.fetch()).base).toBe(repo.head());

    remote.token = "rotated";
    const error = await mirror.fetch().catch((failure) => failure);
    expect(error).toBeInstanceOf(RemoteUnreachable);
    expect(error.message).toContain(`Could not read from ${remote.url}`);
    expect(recorded()).toContain(remote.url);
    const traces = [error.stack, recorded(), readFileSync(join(mirror.git.dir, "config"), "utf8")].join();
    for (const secret of [token, encodeURIComponent(token), "bot-token"])
      expect(traces).not.toContain(secret);
  });

  test("a URL that cannot be parsed is refused without being repeated", () => {
    expect(() => repository().mirror({ url: "http://bot:pass/word@127.0.0.1/infra.git" })).toThrow(
      /^The repository's url is not valid. Write a \/ in its password as %2F.$/,
    );
  });

  test("the operator's own helper supplies the password of a user named in the URL", async () => {
    const repo = repository();
    const remote = await served(repo);
    const helper = `!echo password=${remote.token} #`;
    const env = {
      PATH,
      GIT_CONFIG_COUNT: "1",
      GIT_CONFIG_KEY_0: "credential.helper",
      GIT_CONFIG_VALUE_0: helper,
    };
    expect(await repo.mirror({ url: remote.url.replace("//", "//bot@"), env }).branches()).toEqual(["main"]);
  });

  test("credentialEnv sends the token to its own origin only", async () => {
    const repo = repository();
    const [ours, theirs] = [await served(repo), await served(repo)];
    const env = { PATH, GIT_TERMINAL_PROMPT: "0", ...credentialEnv(ours) };
    const list = (url) => promisify(execFile)("git", ["ls-remote", url], { env, cwd: repo.dir });
    expect((await list(ours.url)).stdout).toContain(repo.head());
    await expect(list(theirs.url)).rejects.toThrow("could not read Username");
    expect(theirs.requests.map(({ authorization }) => authorization)).toEqual([undefined]);
  });
});

test("no answer is a failure, never the last known heads", async () => {
  const repo = repository();
  const remote = await served(repo);
  const options = { dir: join(repo.dir, "m.git"), url: remote.url, credentials: async () => remote };
  const mirror = repo.mirror(options);
  const { base } = await mirror.fetch();
  remote.state = "down";
  await expect(mirror.fetch()).rejects.toThrow(RemoteUnreachable);
  await expect(mirror.ensure(["1".repeat(40)])).rejects.toThrow("503");
  expect(await repo.mirror(options).ensure([base])).toBe(true);
  remote.state = "silent";
  await expect(repo.mirror({ ...options, timeoutSeconds: 0.2 }).fetch()).rejects.toThrow(
    "did not answer in time",
  );
  remote.state = "up";
  expect(await mirror.ensure([base, "1".repeat(40)])).toBe(false);
  expect(await repo.mirror().ensure(["1".repeat(40)])).toBe(false);
});

test("a burst of requests downloads a commit once", async () => {
  const repo = repository();
  const { env, recorded } = recordingGit(repo.dir);
  const mirror = repo.mirror({ env });
  await Promise.all(Array.from({ length: 10 }, () => mirror.fetch()));
  expect(recorded().match(/^fetch /gm)).toHaveLength(1);
  expect(recorded().match(/^ls-remote /gm)).toHaveLength(10);
});

describe("a push", () => {
  const edit = { branch: "work", files: { "app/moved.tf": "moved\n" }, message: "Add moved blocks" };

  test("adds one commit with write credentials, keeping modes", async () => {
    const repo = repository();
    const remote = await served(repo);
    const parent = repo.commit("work", { run: { executable: "old\n" } });
    const asked = [];
    const mirror = repo.mirror({
      url: remote.url,
      credentials: async (access) => asked.push(access) && remote,
    });
    const files = { ...edit.files, run: "new\n" };
    const head = await pushFiles(mirror, { ...edit, parent, files });
    expect(repo.git("log", "-1", "--format=%H %P %s", "work")).toBe(`${head} ${parent} Add moved blocks`);
    expect([repo.read("work", "app/moved.tf"), repo.read("work", "run")]).toEqual(["moved\n", "new\n"]);
    expect(repo.git("ls-tree", "work", "run")).toMatch(/^100755/);
    expect(await pushFiles(mirror, { ...edit, parent: head, files })).toBe(head);
    expect(asked.filter((access) => access === "write")).toHaveLength(1);
  });

  test.each([
    ["reset", ["branch", "--force", "work", "main"]],
    ["deleted", ["branch", "-D", "work"]],
  ])("does not bring back a branch that is %s just before the push", async (_case, command) => {
    const repo = repository();
    const remote = await served(repo);
    const parent = repo.commit("work", { b: "" });
    let refs;
    const credentials = async (access) => {
      if (access === "write") {
        repo.git(...command);
        refs = repo.git("for-each-ref");
      }
      return remote;
    };
    const mirror = repo.mirror({ url: remote.url, credentials });
    await expect(pushFiles(mirror, { ...edit, parent })).rejects.toThrow(/has moved|no longer exists/);
    expect(repo.git("for-each-ref")).toBe(refs);
  });

  test("leaves the remote alone when it must not push", async () => {
    const repo = repository();
    const mirror = repo.mirror();
    const stale = repo.commit("work", { link: { symlink: "README.md" } });
    const parent = repo.commit("work", { b: "" });
    const refs = repo.git("for-each-ref");
    const push = (changes) => pushFiles(mirror, { ...edit, parent, ...changes });
    await expect(push({ branch: "main", parent: repo.head() })).rejects.toThrow(
      "never pushes to the default branch",
    );
    await expect(push({ parent: stale })).rejects.toThrow("has moved");
    await expect(push({ branch: "deleted" })).rejects.toThrow("no longer exists");
    await expect(push({ files: { link: "text" } })).rejects.toThrow("is a link");
    await expect(push({ files: { "../outside": "text" } })).rejects.toThrow("Invalid path");
    mkdirSync(join(repo.url, "hooks"));
    writeFileSync(join(repo.url, "hooks/pre-receive"), "#!/bin/sh\necho Protected\nexit 1\n", {
      mode: 0o755,
    });
    await expect(push({})).rejects.toThrow(/^Could not push to .*: remote: Protected/);
    expect(repo.git("for-each-ref")).toBe(refs);
  });
});
