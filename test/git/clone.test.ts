import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { makeClone } from "../../src/terraform/files/clone.ts";
import { cloner, gitIn, ROOT } from "./clone-setup.ts";
import { repository, served } from "./setup.ts";

afterEach(() => vi.useRealTimers());

test("git answers as in a plain clone, wherever the folder is shown", async () => {
  const repo = repository(ROOT);
  repo.git("tag", "-a", "-m", "One", "v1", "main");
  repo.git("tag", "light", repo.commit("other", { other: "" }));
  repo.commit("main", { second: "" });
  repo.commit('a/"b"#c', { third: "" });
  const { clone, folder } = cloner(repo);
  await clone({ branch: 'a/"b"#c' });
  const [moved, plain] = [join(repo.dir, "moved"), join(repo.dir, "plain")];
  renameSync(folder.tree, moved);
  gitIn(repo.dir, "clone", repo.url, plain);
  gitIn(plain, "checkout", 'a/"b"#c');
  for (const path of [".git/HEAD", ".git/refs/heads/main", '.git/refs/heads/a/"b"#c']) {
    expect(readFileSync(join(moved, path), "utf8")).toBe(readFileSync(join(plain, path), "utf8"));
  }
  for (const question of [
    "rev-parse HEAD main origin/HEAD @{upstream} --show-prefix",
    "branch --show-current",
    "describe --dirty",
    "status --porcelain --branch",
    "log --format=%H%d",
    "for-each-ref",
    "remote get-url origin",
    "show light --stat",
    "ls-files",
  ]) {
    const answer = (dir) => gitIn(join(dir, "app"), ...question.split(" "));
    expect([question, answer(moved)]).toEqual([question, answer(plain)]);
  }
});

test("a merge carries its later parent's date, and a fork's run has a branch", async () => {
  const repo = repository(ROOT);
  const head = repo.commit("work", { a: "" });
  const base = repo.commit("main", { b: "" });
  const { layoutOf, mirror, folder, git } = cloner(repo);
  const { commit, roots } = await layoutOf("work");
  await makeClone({ mirror, commit, base, head, branch: "fork:7", root: roots[0] }, folder);
  expect(git("log", "-1", "--format=%P %ct")).toBe(
    `${base} ${head} ${repo.git("log", "-1", "--format=%ct")}`,
  );
  expect(git("status", "--porcelain", "--branch")).toBe("## pull/7");
});

test("tags follow the remote, but an apply on another worker sees those of its plan", async () => {
  const repo = repository(ROOT);
  for (const tag of ["moved", "deleted"]) repo.git("tag", "-a", "-m", tag, tag, "main");
  repo.commit("short-lived", { a: "" });
  repo.commit("main", { b: "" });
  const planner = cloner(repo);
  const { saved } = await planner.clone();
  const planned = planner.git("show-ref", "--tags");

  repo.git("tag", "-f", "moved", "main");
  repo.git("tag", "-d", "deleted");
  repo.git("tag", "new", "main");
  await planner.clone();
  expect(planner.git("show-ref", "--tags")).toBe(repo.git("show-ref", "--tags"));
  const applier = cloner(repo);
  await applier.clone({ saved });
  expect(applier.git("show-ref", "--tags")).toBe(planned);

  const later = await planner.clone();
  repo.deleteBranch("short-lived");
  repo.git("gc", "--prune=now");
  await expect(cloner(repo).clone({ saved: later.saved })).resolves.toBeDefined();
  await expect(cloner(repo).clone({ saved })).rejects.toThrow(/The tag deleted of .* Plan again/);
});

test("a branch that the remote lists but cannot serve stops no other", async () => {
  const repo = repository(ROOT);
  const { clone, mirror, git } = cloner(repo);
  const gone = {
    defaultBranch: "main",
    targets: [
      ["refs/heads/main", repo.head()],
      ["refs/heads/gone", "1".repeat(40)],
    ],
  };
  vi.spyOn(mirror.remote, "refs").mockResolvedValue(gone);
  await clone({ fetchedAt: Infinity });
  expect(git("branch", "--remotes", "--format=%(refname)")).toBe(
    "refs/remotes/origin/HEAD\nrefs/remotes/origin/main",
  );
});

test("a job finds no credential, and what it does to .git reaches neither tfchat nor the next job", async () => {
  const repo = repository({ ...ROOT, ".gitattributes": "* filter=mine\n" });
  const remote = await served(repo);
  const { clone, mirror, at, git } = cloner(repo, {
    url: remote.url.replace("//", `//bot:${remote.token}@`),
  });
  const first = await clone();
  expect(first.readable).toEqual([join(mirror.git.dir, "objects")]);
  expect(git("remote", "get-url", "origin")).toBe(remote.url);
  expect(readFileSync(at(".git/config"), "utf8")).not.toContain(remote.token);

  const ran = join(repo.dir, "ran");
  git("commit", "--allow-empty", "-m", "Mine");
  git("tag", "mine");
  git("config", "filter.mine.smudge", `touch ${ran}`);
  mkdirSync(at(".git/hooks"));
  writeFileSync(at(".git/hooks/post-index-change"), `#!/bin/sh\ntouch ${ran}\n`, { mode: 0o755 });
  expect(await first.strays()).toEqual([]);
  repo.commit("main", { "app/more.tf": "" });
  await clone();
  expect([git("tag"), git("rev-parse", "HEAD"), git("status", "--porcelain")]).toEqual(["", repo.head(), ""]);
  expect(existsSync(ran)).toBe(false);
});

test("a warm folder costs no process and no call to the remote", async () => {
  const repo = repository(ROOT);
  repo.git("tag", "-a", "-m", "One", "v1", "main");
  const remote = await served(repo);
  const { layoutOf, mirror, folder } = cloner(repo, { url: remote.url, credentials: async () => remote });
  const fetchedAt = Date.now();
  const { commit, roots } = await layoutOf();
  const job = { mirror, commit, fetchedAt, branch: "main", root: roots[0] };
  await makeClone(job, folder);
  const [run, requests] = [vi.spyOn(mirror.git, "run"), remote.requests.length];
  await makeClone(job, folder);
  await makeClone({ ...job, neverApplied: true }, folder);
  expect([run.mock.calls, remote.requests.length]).toEqual([[], requests]);
});

test("a report keeps the folder's .git only if no job has changed it", async () => {
  const { clone, at, read } = cloner(repository(ROOT));
  const report = () => clone({ neverApplied: true });
  const contents = () =>
    readdirSync(at(".git"), { recursive: true, withFileTypes: true })
      .map((entry) => {
        const path = join(entry.parentPath, entry.name);
        return `${path} ${entry.isFile() ? readFileSync(path, "base64") : entry.isDirectory()}`;
      })
      .toSorted();
  await report();
  const [clean, { ctimeMs }] = [contents(), statSync(at(".git/index"))];
  await report();
  expect(statSync(at(".git/index")).ctimeMs).toBe(ctimeMs);

  for (const change of [
    () => writeFileSync(at(".git/config"), read(".git/config").replace("false", "true ")),
    () => writeFileSync(at(".git/index"), Buffer.alloc(statSync(at(".git/index")).size)),
    () => writeFileSync(at(".git/refs/heads/other"), read(".git/refs/heads/main")),
    () => mkdirSync(at(".git/hooks")),
    () => rmSync(at(".git/HEAD")),
    () => {
      renameSync(at(".git/HEAD"), at("../HEAD"));
      symlinkSync(at("../HEAD"), at(".git/HEAD"));
    },
  ]) {
    // An index that has been equal for a while is no longer read.
    vi.setSystemTime(Date.now() + 1000);
    await report();
    vi.useRealTimers();
    change();
    await report();
    expect(contents()).toEqual(clean);
  }
});

test("collection keeps the remote's refs, and a deleted one for two more days", async () => {
  const repo = repository(ROOT);
  const [stays, goes] = ["stays", "goes"].map((name) => repo.commit(name, { [name]: "" }));
  const { clone, mirror } = cloner(repo);
  await clone();
  repo.deleteBranch("goes");
  await mirror.fetch();
  const collect = async () => {
    vi.setSystemTime(Date.now() + 3 * 86_400_000);
    await mirror.collect([], 14);
    return new Set(await mirror.git.list(["for-each-ref", "--format=%(objectname)"]));
  };
  expect(await collect()).toEqual(new Set([repo.head(), stays, goes]));
  expect(await collect()).toEqual(new Set([repo.head(), stays]));
});
