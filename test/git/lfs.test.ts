import { existsSync, mkdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import which from "which";
import { commitFiles } from "../../src/git/push.ts";
import { sha256 } from "../../src/support/hash.ts";
import { LFS_ATTRIBUTES, lfsPointer } from "../support/lfs-server.ts";
import { cloner, reading, ROOT, running } from "./clone-setup.ts";
import { repository, served } from "./setup.ts";

afterEach(() => vi.useRealTimers());

const FILES = {
  ".gitattributes": `*.zip ${LFS_ATTRIBUTES}*.tfvars ${LFS_ATTRIBUTES}`,
  "app/main.tf": reading("../assets/a, [b].zip"),
  "assets/a, [b].zip": { executable: lfsPointer("code") },
  "app/empty.zip": lfsPointer(""),
  "app/untracked.zip": "committed before LFS",
  "plain/main.tf": ROOT["app/main.tf"],
  "lost/gone.zip": lfsPointer("gone"),
};

async function withServer(files = {}) {
  const repo = repository({ ...FILES, ...files });
  const remote = await served(repo);
  remote.lfs.push("code");
  const worker = (options = {}) =>
    cloner(repo, { url: remote.url, credentials: async () => remote, ...options });
  return { repo, remote, worker, ...worker() };
}

test("a root gets the contents of its own files, once, and no pointer is ever written", async () => {
  const { repo, remote, clone, read, at, git, mirror, affectedBy } = await withServer();
  const made = await clone();
  const contents = () => ["assets/a, [b].zip", "app/empty.zip", "app/untracked.zip"].map(read);
  expect(contents()).toEqual(["code", "", "committed before LFS"]);
  expect(statSync(at("assets/a, [b].zip")).mode & 0o100).toBeTruthy();
  expect([existsSync(at("lost/gone.zip")), git("status", "--porcelain"), await made.strays()]).toEqual([
    false,
    "",
    [],
  ]);

  writeFileSync(at("assets/a, [b].zip"), "edit");
  expect(await made.strays()).toEqual(["assets/a, [b].zip"]);
  remote.lfs.length = 0;
  await clone({ dir: "plain" });
  expect(existsSync(at("assets/a, [b].zip"))).toBe(false);
  await clone();
  expect(contents()[0]).toBe("code");

  const parent = repo.commit("next", { "assets/a, [b].zip": lfsPointer("new code") });
  expect(await affectedBy("next")).toEqual({ selected: ["app"], changed: ["app"] });
  await expect(clone({ branch: "next" })).rejects.toThrow(
    /^The Git LFS file assets\/a, \[b\].zip cannot be fetched.*Object does not exist/s,
  );
  const edit = { parent, files: { "app/empty.zip": "x" }, message: "Edit" };
  await expect(commitFiles(mirror, edit)).rejects.toThrow("is in Git LFS");

  await mirror.collect([], 14);
  await clone();
  vi.setSystemTime(Date.now() + 15 * 86_400_000);
  await mirror.collect([], 14);
  await expect(clone()).rejects.toThrow("cannot be fetched");
});

test("a program or an unknown path gets all that can be had, and the apply gets the same", async () => {
  const { remote, clone, read, at, worker } = await withServer({
    "runs/main.tf": running("sh build.sh"),
    "runs/build.sh": "cat ../*/*.zip\n",
    "names/main.tf": running("sh build.sh"),
    "names/build.sh": "cat ../lost/gone.zip\n",
    "unknown/main.tf": `variable "path" {}\n${reading("${var.path}")}`,
  });
  await expect(clone({ dir: "names" })).rejects.toThrow(
    /^names\/build.sh seems to read lost\/gone.zip. The Git LFS/,
  );
  await clone({ dir: "unknown" });
  expect(read("assets/a, [b].zip")).toBe("code");
  const { saved, leftOut } = await clone({ dir: "runs" });
  expect([read("assets/a, [b].zip"), leftOut]).toEqual(["code", ["lost/gone.zip"]]);

  remote.lfs = ["gone"];
  await clone({ dir: "runs", saved });
  expect(existsSync(at("lost/gone.zip"))).toBe(false);
  await expect(worker().clone({ dir: "runs", saved })).rejects.toThrow("a, [b].zip cannot be fetched");
});

test("discovery reads a var file that is in LFS, and tries again after a failure", async () => {
  const values = 'path = "../assets/a, [b].zip"\n';
  const { remote, layoutOf } = await withServer({
    "app/main.tf": `variable "path" {}\n${reading("${var.path}")}`,
    "app/terraform.tfvars": lfsPointer(values),
  });
  const [app, plain] = (await layoutOf()).roots;
  expect([app.error, plain.error]).toEqual([
    expect.stringContaining("app/terraform.tfvars cannot be fetched"),
    undefined,
  ]);
  remote.lfs.push(values);
  expect((await layoutOf()).roots[0]).toMatchObject({
    error: undefined,
    files: expect.arrayContaining(["assets/a, [b].zip"]),
  });
});

test("a server that only the branch's .lfsconfig names gets no credential", async () => {
  const { repo, worker } = await withServer();
  const other = await served(repo);
  other.lfs.push("code");
  const home = join(repo.dir, "home");
  mkdirSync(home);
  writeFileSync(join(home, ".netrc"), `machine 127.0.0.1 login bot password ${other.token}\n`);
  writeFileSync(
    join(home, ".gitconfig"),
    `[credential]\nhelper = "!echo username=bot; echo password=${other.token} #"\n`,
  );
  const env = { PATH: process.env.PATH, HOME: home };
  repo.commit("local", { ".lfsconfig": `[lfs]\nurl = file://${repo.url}\n` });
  repo.commit("moved", { ".lfsconfig": `[lfs]\nurl = ${other.origin}/store\n` });

  const { clone, read } = worker({ env });
  await clone();
  await expect(clone({ branch: "local" })).rejects.toThrow(/Its URL is file:.*trusted_urls/);
  await expect(clone({ branch: "moved" })).rejects.toThrow("trusted_urls");
  expect(new Set(other.requests.map(({ authorization }) => authorization))).toEqual(new Set([undefined]));
  await worker({ env, trustedUrls: [other.origin] }).clone({ branch: "moved" });
  repo.merge("moved");
  await clone();
  expect(read("assets/a, [b].zip")).toBe("code");
});

test("a local repository serves its own LFS files, and a worker without git-lfs says so", async () => {
  const repo = repository(FILES);
  const oid = sha256("code");
  const stored = join(repo.url, "lfs/objects", oid.slice(0, 2), oid.slice(2, 4), oid);
  await expect(cloner(repo).clone()).rejects.toThrow("a, [b].zip cannot be fetched");
  mkdirSync(dirname(stored), { recursive: true });
  writeFileSync(stored, "code");
  const { clone, read } = cloner(repo);
  await clone();
  expect(read("assets/a, [b].zip")).toBe("code");

  const bin = join(repo.dir, "bin");
  mkdirSync(bin);
  symlinkSync(which.sync("git"), join(bin, "git"));
  await expect(cloner(repo, { env: { PATH: bin } }).clone()).rejects.toThrow("This worker has no git-lfs");
});
