import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, rmSync, truncateSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { describeUnsavedState } from "../../src/jobs/apply/unsaved-state.ts";
import { plainText } from "../../src/runs/phrase.ts";
import { Gate } from "../support/gate.ts";
import { SmallDisk } from "../support/small-disk.ts";
import { httpBackend, repository } from "../workbench/fixtures.ts";

const BIG_NUMBER = "12345678901234567891";
const OLD = `resource "terraform_data" "old" { input = ${BIG_NUMBER} }\n`;
/** The engine has then made its own backup, and goes on to rewrite the state itself. */
const FIRST = 'resource "terraform_data" "first" {}\n';
/** Makes the state grow by many blocks once the gate has opened. */
const LATE = `resource "terraform_data" "late" {
  input = join("", [for n in range(1000) : sha256("\${n}\${terraform_data.waits.id}")])
}\n`;

let disk: SmallDisk;
let bot: ChildProcess;

beforeAll(async () => {
  disk = await SmallDisk.mount(24);
  const [file, ...args] = [
    ...disk.enter,
    process.execPath,
    "--import",
    "tsx",
    "test/workbench/cramped-bot.ts",
  ];
  bot = spawn(file!, args, { stdio: ["ignore", "inherit", "inherit", "ipc"] });
});

afterAll(async () => {
  bot.kill();
  await disk[Symbol.asyncDispose]();
});

async function setUp(more = "", repo = {}) {
  const gate = await Gate.start();
  const remote = repository({ "app/main.tf": OLD + more });
  const dataDir = join(disk.dir, basename(remote.dir));
  onTestFinished(() => {
    gate.close();
    disk.clear();
    rmSync(disk.seen(dataDir), { recursive: true, force: true });
  });
  const apply = async (firstOnPath?: string) => {
    bot.send({ dir: remote.dir, url: remote.url, dataDir, repo, firstOnPath });
    return (await once(bot, "message"))[0];
  };
  /** The disk fills while the engine waits at the gate. With `again`, whatever is freed is taken too. */
  const applyWhileFilling = async ({ again = true, firstOnPath = "" } = {}) => {
    remote.commit("main", {
      "app/more.tf": FIRST + gate.resource("waits", "depends_on = [terraform_data.first]") + LATE,
    });
    const outcome = apply(firstOnPath);
    await Promise.race([gate.reached(), outcome.then((early) => expect.fail(JSON.stringify(early)))]);
    await disk.fillDuringApply(dataDir);
    if (again) disk.fill();
    gate.open();
    return outcome;
  };
  return { remote, dataDir, apply, applyWhileFilling };
}

const read = (path: string) => readFileSync(disk.seen(path), "utf8");
const namesIn = (path: string) => JSON.parse(read(path)).resources.map(({ name }) => name);
const root: any = { dir: "app", workspace: "default", plan: { engine: { name: "terraform" } } };
const words = ({ unsaved }) => plainText(describeUnsavedState("infra", root, unsaved));

test("a disk that fills once costs nothing, and one that stays full loses no local state", async () => {
  const first = await setUp();
  expect(await first.applyWhileFilling({ again: false })).toMatchObject({ exit: "succeeded", errors: "" });
  disk.clear();

  const { apply, applyWhileFilling, dataDir } = await setUp();
  await apply();
  const outcome = await applyWhileFilling();
  expect(outcome).toMatchObject({ exit: "failed", touchedNothing: false, withheld: false });
  const { local } = outcome.unsaved;
  expect(namesIn(local.file)).toEqual(["first", "late", "old", "waits"]);
  expect(read(local.file)).toContain(BIG_NUMBER);
  expect(namesIn(local.copy)).toEqual(["old"]);
  expect(readdirSync(disk.seen(join(dataDir, "rescued")))).toEqual([]);
  expect(words(outcome)).toContain("has put the whole new state in its place");

  disk.clear();
  expect(await apply()).toMatchObject({ exit: "succeeded", counts: { add: 0, destroy: 0 } });
});

test("OpenTofu's state survives a backend that refuses it and a disk that stays full", async () => {
  const backend = await httpBackend();
  const { applyWhileFilling } = await setUp(backend.block("app"), { engine: "opentofu" });
  backend.refuseWrites = true;
  const outcome = await applyWhileFilling();
  expect(namesIn(outcome.unsaved.rescued)).toEqual(["first", "late", "old", "waits"]);
  expect(words(outcome)).toContain(`state push ${outcome.unsaved.rescued}`);
});

test("where output cannot have room of its own, the earlier state is put back, and no copy is promised", async () => {
  const { remote, apply, applyWhileFilling } = await setUp();
  const firstOnPath = join(remote.dir, "bin");
  mkdirSync(firstOnPath);
  writeFileSync(join(firstOnPath, "fallocate"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  await apply();
  const outcome = await applyWhileFilling({ firstOnPath });
  const { rescued, local, pieces } = outcome.unsaved;
  expect(rescued).toBeUndefined();
  expect(namesIn(local.file)).toEqual(["old"]);
  expect(pieces.map(read).join()).toContain('"name": "late"');
  expect(pieces.map(read)).not.toContain("");
  expect(words(outcome)).toMatch(/no whole copy of the new state survives.*as it was before the apply/);
});

test("an apply that cannot have its room is not started", async () => {
  const { apply, dataDir } = await setUp();
  disk.fill();
  const filler = disk.seen(join(disk.dir, "filler"));
  truncateSync(filler, statSync(filler).size - 3 * 2 ** 20);
  expect((await apply()).refusal).toMatch(/has 2 MB free .* needs 5 MB there for its state and its output/);
  expect(readdirSync(disk.seen(join(dataDir, "applies")))).toEqual([]);
});

test("a file that does not fit leaves the old one whole", async () => {
  onTestFinished(() => disk.clear());
  const path = join(disk.dir, "note");
  writeFileSync(disk.seen(path), "old");
  disk.fill();
  const filler = disk.seen(join(disk.dir, "filler"));
  truncateSync(filler, statSync(filler).size - 8192);
  const write = `import("./src/support/whole-file.ts").then((it) => it.writeWhole(process.argv[1], "x".repeat(1e5)))`;
  const [file, ...args] = [...disk.enter, process.execPath, "--import", "tsx", "-e", write, path];
  await expect(execa(file!, args)).rejects.toThrow("ENOSPC");
  expect(read(path)).toBe("old");
});
