import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { checkout, isStillRight, strayFiles } from "../../src/git/checkout.ts";
import { repository } from "./setup.ts";

const FILES = {
  ".gitignore": "*.zip\n",
  "app/main.tf": "one\n",
  "app/run.sh": { executable: "run\n" },
  "app/link.tf": { symlink: "../shared/a.tf" },
  "shared/a.tf": "a\n",
  "vendor/module": { submodule: "1".repeat(40) },
};

async function workFolder(files = FILES) {
  const repo = repository(files);
  const mirror = repo.mirror();
  const options = { dir: join(repo.dir, "tree"), indexFile: join(repo.dir, "index"), spare: [".terraform"] };
  const at = (path) => join(options.dir, path);
  const write = (path, content) => {
    fs.mkdirSync(dirname(at(path)), { recursive: true });
    fs.writeFileSync(at(path), content);
  };
  const update = async () => checkout(mirror, { ...options, commit: (await mirror.fetch()).base });
  await update();
  return { repo, mirror, options, at, write, update };
}

function contentsOf(dir, prefix = "") {
  const entries = fs.readdirSync(dir, { withFileTypes: true }).flatMap((entry) => {
    const [file, path] = [join(dir, entry.name), prefix + entry.name];
    if (entry.isDirectory()) return [[path, "folder"], ...Object.entries(contentsOf(file, `${path}/`))];
    if (entry.isSymbolicLink()) return [[path, { symlink: fs.readlinkSync(file) }]];
    const text = fs.readFileSync(file, "utf8");
    return [[path, fs.statSync(file).mode & 0o100 ? { executable: text } : text]];
  });
  return Object.fromEntries(entries);
}

const CHECKED_OUT = {
  ...FILES,
  app: "folder",
  shared: "folder",
  vendor: "folder",
  "vendor/module": "folder",
};

test("undoes whatever a plan did, but for spared folders", async () => {
  const { repo, options, at, write, update } = await workFolder();
  const { atime, mtime } = fs.statSync(at("app/main.tf"));
  write("app/main.tf", "two\n");
  fs.utimesSync(at("app/main.tf"), atime, mtime);
  fs.chmodSync(at("app/run.sh"), 0o644);
  fs.rmSync(at("app/link.tf"));
  for (const path of ["app/out.zip", ".git/config", "app/.git", "vendor/module/x.tf", "cache/deep/x"])
    write(path, "");
  fs.chmodSync(at("cache/deep"), 0o500);
  fs.mkdirSync(at("empty/inside"), { recursive: true });
  const elsewhere = join(repo.dir, "elsewhere");
  fs.renameSync(at("shared"), elsewhere);
  fs.symlinkSync(elsewhere, at("shared"));
  fs.symlinkSync(elsewhere, at(".terraform"));
  write("app/.terraform/kept", "kept");

  await update();
  expect(contentsOf(options.dir)).toEqual({
    ...CHECKED_OUT,
    "app/.terraform": "folder",
    "app/.terraform/kept": "kept",
  });
  expect(contentsOf(elsewhere)).toEqual({ "a.tf": "a\n" });
});

test("an untouched folder costs no process, and a new commit writes only what differs", async () => {
  const { repo, mirror, options, at, update } = await workFolder();
  const run = vi.spyOn(mirror.git, "run");
  await update();
  expect(run).not.toHaveBeenCalled();

  const { ctimeMs } = fs.statSync(at(".gitignore"));
  repo.commit("main", {
    shared: "now a file",
    "app/main.tf": null,
    "app/main.tf/x": "x",
    "app/run.sh": "run\n",
    vendor: null,
  });
  await update();
  expect(contentsOf(options.dir)).toEqual({
    ".gitignore": "*.zip\n",
    app: "folder",
    "app/link.tf": FILES["app/link.tf"],
    "app/main.tf": "folder",
    "app/main.tf/x": "x",
    "app/run.sh": "run\n",
    shared: "now a file",
  });
  expect(fs.statSync(at(".gitignore")).ctimeMs).toBe(ctimeMs);
});

test("recovers from a crash's leftovers and from a deleted folder", async () => {
  const { options, write, update } = await workFolder();
  for (const suffix of ["", ".lock", ".stamps"]) fs.writeFileSync(options.indexFile + suffix, "cut sh");
  write("app/main.tf", "two\n");
  await update();
  expect(contentsOf(options.dir)).toEqual(CHECKED_OUT);
  fs.rmSync(options.dir, { recursive: true });
  await update();
  expect(contentsOf(options.dir)).toEqual(CHECKED_OUT);
});

test("a file in a spared folder, and one whose name is not UTF-8, follow the commit", async () => {
  const { repo, options, at, update } = await workFolder({ ".terraform/committed": "", "main.tf": "" });
  expect(fs.existsSync(at(".terraform/committed"))).toBe(true);
  const entry = `100644 blob ${repo.git("rev-parse", "main:main.tf")}\tcaf\xe9`;
  const tree = execFileSync("git", ["mktree"], { cwd: repo.url, input: Buffer.from(entry, "latin1") });
  repo.git("update-ref", "refs/heads/main", repo.git("commit-tree", "-m", "Odd", tree.toString().trim()));
  await update();
  expect(fs.readdirSync(options.dir, "latin1").toSorted()).toEqual([".terraform", "caf\xe9"]);
  expect(fs.existsSync(at(".terraform/committed"))).toBe(false);
});

test("strayFiles names additions, removals and real changes, ignored files included", async () => {
  const { options, at, write } = await workFolder();
  expect(await strayFiles(options)).toEqual([]);
  write("app/main.tf", "two\n");
  write("shared/a.tf", "a\n");
  write("app/build/関数.zip", "zip");
  write("app/.terraform/provider", "");
  fs.chmodSync(at("app/run.sh"), 0o644);
  fs.rmSync(at(".gitignore"));
  expect(await strayFiles(options)).toEqual([
    ".gitignore",
    "app/build/関数.zip",
    "app/main.tf",
    "app/run.sh",
  ]);
});

test("a root is still right only while its own folders are untouched, at the same commit", async () => {
  const { repo, options, at, write, update } = await workFolder();
  const files = ["app/main.tf", "app/run.sh", "shared/a.tf"];
  const isRight = (commit = repo.head()) => isStillRight({ ...options, commit, files });
  write("elsewhere/out.zip", "x");
  write("app/.terraform/cache", "x");
  expect(await isRight()).toBe(true);
  expect(await isRight("0".repeat(40))).toBe(false);

  for (const spoil of [
    () => write("app/main.tf", "two\n"),
    () => write("shared/b.tf", "b\n"),
    () => fs.rmSync(at("app/run.sh")),
  ]) {
    spoil();
    expect(await isRight()).toBe(false);
    await update();
    expect(await isRight()).toBe(true);
  }
});

test("git reads nothing that a job left, such as a pipe on which it would wait for ever", async () => {
  const { repo, options, at, write, update } = await workFolder();
  const pipe = join(repo.dir, "pipe");
  execFileSync("mkfifo", [pipe]);
  fs.linkSync(pipe, at("app/.gitattributes"));
  // These are removed first, and git looks again at files that are no older than its index.
  for (let count = 0; count < 1000; count++) write(`stray-${count}`, "");
  fs.utimesSync(options.indexFile, 1, 1);
  repo.commit("main", { "shared/a.tf": "b\n" });

  let hadReader = false;
  const watch = setInterval(() => {
    try {
      fs.closeSync(fs.openSync(pipe, fs.constants.O_WRONLY | fs.constants.O_NONBLOCK));
      hadReader = true;
    } catch {
      // Without a reader, a pipe cannot be opened.
    }
  }, 10);
  await update().finally(() => clearInterval(watch));
  expect(hadReader).toBe(false);
  expect(contentsOf(options.dir)).toEqual({ ...CHECKED_OUT, "shared/a.tf": "b\n" });
});
