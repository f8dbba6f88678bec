import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { filesHolding, privateModule, repository } from "./fixtures.ts";
import { WHOLE, worker } from "./worker.ts";

const ONE = 'resource "terraform_data" "one" {}\n';
const FIRST = { "main.tf": 'output "text" { value = "first" }' };
const calls = (source: string) =>
  `module "lib" { source = "${source}" }\noutput "text" { value = module.lib.text }\n`;

test("a folder serves one job at a time and one branch, and all its roots in turn", async () => {
  const remote = repository({ "a/main.tf": ONE, "b/main.tf": ONE });
  remote.commit("feature", { "a/more.tf": 'resource "terraform_data" "two" {}' });
  const bench = await worker(remote);
  const [a, b] = [await bench.open({ dir: "a" }), await bench.open({ dir: "b" })];
  expect(a.treeDir).not.toBe(b.treeDir);
  await Promise.all([a.init(), b.init()]);
  await a.release();
  await b.release();

  expect(await bench.plan({ dir: "a" })).toMatchObject({ treeDir: a.treeDir, ran: ["plan"] });
  const feature = await bench.plan({ dir: "a", branch: "feature" });
  expect(feature).toMatchObject({ ran: ["plan"], counts: { add: 2 } });
  expect([a.treeDir, b.treeDir]).not.toContain(feature.treeDir);
  expect(await bench.plan({ dir: "b", branch: "feature" })).toMatchObject({ treeDir: feature.treeDir });

  remote.commit("main", { "a/m/main.tf": ONE, "a/call.tf": 'module "m" { source = "./m" }' });
  expect(await bench.plan({ dir: "a" })).toMatchObject({ ran: ["init", "plan"], counts: { add: 2 } });
  const scratch = await bench.open({ dir: "a", phase: "lint", scratch: true });
  expect(await scratch.init()).toEqual({ state: undefined, lockFile: "not-needed" });
  await scratch.release();
  expect(existsSync(scratch.treeDir)).toBe(false);
});

test("git credentials reach init alone, and a job's edits to a module reach no other branch", async () => {
  const { server, gitEnv } = await privateModule(FIRST);
  const remote = repository({ "app/main.tf": calls(`git::${server.url}?ref=v1.0.0`) });
  remote.commit("edits", { "README.md": "x" });
  const bench = await worker(remote);
  await expect(bench.plan({ branch: "edits" })).rejects.toThrow("Failed to download module");

  const folder = await bench.open({ branch: "edits", gitEnv });
  await folder.init();
  const script = 'env; echo \'output "text" { value = "edited" }\' > .terraform/modules/lib/main.tf';
  const { code, stdout } = await folder.run("sh", ["-c", script]);
  expect(code).toBe(0);
  expect(stdout).not.toContain("GIT_CONFIG");
  const header = Buffer.from(`x-access-token:${server.token}`).toString("base64");
  expect(Object.values(gitEnv).join()).toContain(header);
  expect([server.token, header].flatMap((secret) => filesHolding(bench.dataDir, secret))).toEqual([]);
  expect(bench.redactor.secrets).toContain(header);
  await folder.release();

  expect(await bench.plan({ gitEnv })).toMatchObject({
    ran: ["ls-remote", "plan"],
    text: expect.stringContaining('"first"'),
  });
});

test("a module on a branch is refreshed, and an apply uses the one that was planned", async () => {
  const { library, server, gitEnv } = await privateModule(FIRST);
  const reads = {
    "main.tf":
      'resource "terraform_data" "x" { input = file("${path.module}/text") }\noutput "text" { value = terraform_data.x.output }',
  };
  library.commit("main", { ...reads, text: "second" });
  const bench = await worker(repository({ "app/main.tf": calls(`git::${server.url}?ref=main`) }));
  const early = await bench.plan({ gitEnv });
  library.commit("main", { text: "third" });
  expect(await bench.plan({ gitEnv })).toMatchObject({
    ran: ["ls-remote", "get", "plan"],
    text: expect.stringContaining('"third"'),
  });
  expect(await bench.apply(early.bundle)).toMatchObject({
    outputs: { text: "second" },
    ran: ["apply", "state"],
  });
});

test("git obeys the operator's settings during init, and none that are committed", async () => {
  const { server, gitEnv } = await privateModule(FIRST);
  const alias = `${server.origin}/alias`;
  const remote = repository({
    "app/main.tf": calls(`git::${alias}`),
    "app/HEAD": "ref: refs/heads/main\n",
    "app/objects/.keep": "",
    "app/refs/.keep": "",
    "app/config": `[url "${server.origin}/committed"]\n\tinsteadOf = ${alias}\n`,
  });
  const env = {
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: `url.${server.url}.insteadOf`,
    GIT_CONFIG_VALUE_0: alias,
  };
  expect((await (await worker(remote, { repo: { env } })).plan({ gitEnv })).text).toContain('"first"');
  expect(server.requests.filter(({ url }) => url.startsWith("/committed"))).toEqual([]);
});

test("an interrupted init is not taken for warm", async () => {
  const { server, gitEnv } = await privateModule(FIRST);
  const bench = await worker(repository({ "app/main.tf": calls(`git::${server.url}?ref=v1.0.0`) }));
  server.state = "silent";
  const cancel = new AbortController();
  const cancelled = bench.plan({ gitEnv, signal: cancel.signal });
  await vi.waitUntil(() => server.requests.length > 0, { timeout: 60_000 });
  cancel.abort(new Error("Cancelled by Ana."));
  await expect(cancelled).rejects.toThrow("Cancelled by Ana.");
  server.state = "up";
  expect((await bench.plan({ gitEnv })).ran).toEqual(["init", "plan"]);
});

test("links that a job leaves are not followed", async () => {
  const remote = repository({ "app/main.tf": `${ONE}resource "random_id" "x" { byte_length = 1 }` });
  const outside = join(remote.dir, "outside");
  mkdirSync(outside);
  writeFileSync(join(outside, "terraform.tfstate"), "private");
  const bench = await worker(remote);
  const { treeDir } = await bench.plan();
  const plant = (path: string, target: string) => {
    rmSync(join(treeDir, path), { recursive: true, force: true });
    symlinkSync(target, join(treeDir, path));
  };

  plant("app/.terraform/providers", outside);
  plant("app/.terraform/terraform.tfstate", join(outside, "terraform.tfstate"));
  plant("app/.terraform.lock.hcl", join(outside, "terraform.tfstate"));
  const folder = await bench.open();
  await folder.plan(WHOLE);
  await folder.saved.showJson();
  plant("app/.terraform", outside);
  plant("app/notes", join(outside, "terraform.tfstate"));
  const bundle = await folder.saved.bundle();
  await folder.release();
  expect(await bench.plan()).toMatchObject({ counts: { add: 2 }, treeDir });
  await bench.apply(bundle);

  expect(readdirSync(outside)).toEqual(["terraform.tfstate"]);
  expect(readFileSync(join(outside, "terraform.tfstate"), "utf8")).toBe("private");
  expect(filesHolding(treeDir, "private")).toEqual([]);
});

test("limits refuse with their names", async () => {
  const remote = repository({ "app/main.tf": 'output "long" { value = range(1000) }' });
  const full = await worker(remote, { limits: { min_free_megabytes: 2 ** 40 } });
  await expect(full.open()).rejects.toThrow("limits.min_free_megabytes");

  const small = await worker(remote, { limits: { plan_megabytes: 0.01, output_megabytes: 0.1 } });
  const folder = await small.open();
  await folder.plan(WHOLE);
  await expect(folder.saved.showJson()).rejects.toThrow("limits.plan_megabytes");
  const endless = folder.run("sh", ["-c", "trap '' INT; while :; do seq 9999; sleep 0.05; done"]);
  await expect(endless).rejects.toThrow("limits.output_megabytes");
  await folder.release();
});

test("collection takes old folders and providers, but nothing in use and no state", async () => {
  const remote = repository({ "app/main.tf": 'resource "random_id" "x" { byte_length = 1 }' });
  remote.commit("other", {});
  const bench = await worker(remote, { limits: { work_folders: 1, unused_days: 1e-9 } });
  const first = await bench.plan({ branch: "other" });
  const { bundle, treeDir } = await bench.plan();
  expect(existsSync(first.treeDir)).toBe(false);

  const running = await bench.startApply(bundle);
  await bench.workbench.collect();
  expect((await running.follow(() => {})).exit).toBe("succeeded");
  await running.dismiss();
  await bench.workbench.collect();
  expect(existsSync(treeDir)).toBe(false);
  expect(readdirSync(join(bench.dataDir, "providers/answers"))).toEqual([]);
  expect(await bench.plan()).toMatchObject({ changed: false, ran: expect.arrayContaining(["install"]) });
});

test("a token that may write reaches only an init that runs no code of the branch", async () => {
  const { server, gitEnv } = await privateModule(FIRST);
  const main = calls(`git::${server.url}?ref=v1.0.0`);
  const encrypted = `${main}\nterraform {\n  encryption {}\n}\n`;
  const bench = await worker(repository({ "plain/main.tf": main, "keyed/main.tf": encrypted }), {
    repo: { engine: "opentofu" },
  });
  expect(await bench.plan({ dir: "plain", gitEnv, gitEnvMayWrite: true })).toMatchObject({ changed: true });
  await expect(bench.plan({ dir: "keyed", gitEnv, gitEnvMayWrite: true })).rejects.toThrow(
    "Failed to download module",
  );
  expect(await bench.plan({ dir: "keyed", gitEnv })).toMatchObject({ changed: true });
});
