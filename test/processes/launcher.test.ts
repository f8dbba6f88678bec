import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { attach, launch } from "../../src/support/launcher.ts";
import { identify, isRunning } from "../../src/support/process-identity.ts";
import { Isolation } from "../../src/terraform/sandbox/isolation.ts";
import { folder, outputOf, PATH, put, scratch, startTied, untilPrinted } from "./support.ts";
import { HAS_SANDBOX, ISOLATIONS } from "../support/sandbox.ts";

const UNTIL_RELEASED = "echo ready; until [ -e release ]; do sleep 0.02; done";
const recordIn = (dir) => JSON.parse(readFileSync(`${dir}/processes`, "utf8"));
const ended = (process) => vi.waitFor(async () => expect(await isRunning(process)).toBe(false), 30_000);

/** The two ways to start a command, behind one face. */
const WAYS = {
  "as an apply": async (dir, command) => {
    const started = await launch(dir, command);
    return Object.assign(started, { exited: started.wait().then(({ code }) => code) });
  },
  "tied to the bot": startTied,
};

async function startAndKillBot(module, start, path, command, stdoutPath) {
  const script = `const [module, path, command] = process.argv.slice(1);
    import(module).then((it) => it.${start}(path, JSON.parse(command))).then(() => console.log("started"));`;
  const args = [join(process.env.TFCHAT_DIST, "support", module), path, JSON.stringify(command)];
  const bot = execa(process.execPath, ["-e", script, ...args], { reject: false });
  await once(bot.stdout, "data");
  await untilPrinted({ stdoutPath, stderrPath: stdoutPath }, "ready");
  bot.kill("SIGKILL");
  await bot;
}

async function commandLines() {
  return (await execa("ps", ["-A", "-ww", "-o", "args="])).stdout;
}

describe.each(ISOLATIONS)("with isolation: %s", async (mode) => {
  const isolation = await Isolation.probe(mode, { env: { PATH }, hidden: [] });

  function setUp() {
    const at = scratch();
    const work = folder(at("work"));
    const command = (file, args, { env = {} } = {}) =>
      isolation.wrap(
        { file, args, cwd: work, env: { PATH, HOME: at("home"), CHECKPOINT_DISABLE: "1", ...env } },
        { writable: [work], readable: [] },
      );
    const shell = (script, options) => command("/bin/sh", ["-c", script], options);
    return { at, dir: at("launch"), command, shell, release: () => put(at("work/release")) };
  }

  describe.each(Object.entries(WAYS))("started %s", (_way, start) => {
    const run = async (dir, command) => {
      const started = await start(dir, command);
      return { code: await started.exited, ...outputOf(started) };
    };

    test("records output and status", async () => {
      const { dir, shell } = setUp();
      const result = await run(dir, shell("cat; echo out; echo err >&2; exit 3"));
      expect(result).toEqual({ code: 3, stdout: "out\n", stderr: "err\n" });
    });

    test("arguments stay text", async () => {
      const { dir, command } = setUp();
      const args = ["", "a b", "$(echo x)", "`y`;*", `it's "日本語"\n`, "-n"];
      const { stdout } = await run(dir, command("printf", ["%s|", ...args]));
      expect(stdout).toBe(args.map((arg) => `${arg}|`).join(""));
    });

    test("any variable arrives, and none is in a file or an argument", async () => {
      const { dir, command, shell, release } = setUp();
      const planted = randomUUID();
      const env = {
        KEY: `${planted} one`,
        "TF_VAR_db-name": `${planted} 'two' \${KEY}\n#`,
        "TF_VAR_it's\\名": planted,
      };
      const printed = (await run(dir, command("env", ["-0"], { env }))).stdout.split("\0");
      expect(printed).toEqual(expect.arrayContaining(Object.entries(env).map((pair) => pair.join("="))));
      expect(printed.filter((line) => /^tfchat_/i.test(line))).toEqual([]);

      const waiting = await start(`${dir}-2`, shell(UNTIL_RELEASED, { env }));
      await untilPrinted(waiting, "ready");
      const running = await commandLines();
      release();
      await waiting.exited;
      expect(running).toContain(UNTIL_RELEASED);
      expect(running).not.toContain(planted);
      for (const name of readdirSync(`${dir}-2`))
        expect(readFileSync(`${dir}-2/${name}`, "utf8")).not.toContain(planted);
    });

    test("the command gets no descriptor of the launcher's", async () => {
      const { dir, shell } = setUp();
      const script = "for fd in 1 3 4 5 6 7 8 9; do (true >&$fd) 2>/dev/null && echo $fd; done";
      expect((await run(dir, shell(script))).stdout).toBe("1\n");
    });

    test("a program that waits for all its children has none of the launcher's", async () => {
      const { dir, command } = setUp();
      expect((await run(dir, command("perl", ["-e", "alarm 20; print wait"]))).stdout).toBe("-1");
    });

    test("a missing program is a failure that names it", async () => {
      const { dir, command } = setUp();
      const result = await run(dir, command("no-such-engine", []));
      expect(result.code).toBeGreaterThan(0);
      expect(result.stderr).toContain("no-such-engine");
    });

    test("one SIGINT reaches the engine and its children, whoever asks and however often", async () => {
      const { at, dir, command, release } = setUp();
      put(
        at("work/engine.cjs"),
        `const role = process.argv[2];
         process.on("SIGINT", () => console.log(role, "interrupted"));
         if (role === "engine") require("child_process").fork(__filename, ["provider"]);
         else console.log("ready");
         const poll = setInterval(() => require("fs").existsSync("release") && clearInterval(poll), 20);`,
      );
      const started = await start(dir, command(process.execPath, ["engine.cjs", "engine"]));
      await untilPrinted(started, "ready");
      await Promise.all([started.interrupt(), started.interrupt()]);
      await untilPrinted(started, "engine interrupted");
      await untilPrinted(started, "provider interrupted");
      await started.interrupt();
      await (await attach(dir)).interrupt();
      release();
      expect(await started.exited).toBe(0);
      const lines = outputOf(started).stdout.trim().split("\n");
      expect(lines.sort()).toEqual(["engine interrupted", "provider interrupted", "ready"]);
    });

    test("an interrupt straight after the start is not missed", async () => {
      const { dir, command } = setUp();
      for (let round = 0; round < 6; round++) {
        const started = await start(dir, command("sleep", ["20"]));
        await started.interrupt();
        expect(await started.exited).toBe(130);
      }
    });
  });

  test.each([true, false])("kill ends what ignores the interrupt (once it runs: %s)", async (waits) => {
    const { dir, shell } = setUp();
    const mark = randomUUID();
    const started = await startTied(dir, shell(`trap "" INT; ${UNTIL_RELEASED}; : ${mark}`));
    if (waits) {
      await untilPrinted(started, "ready");
      await started.interrupt();
    }
    expect(started.isRunning).toBe(true);
    await started.kill();
    expect(await started.exited).toBe(137);
    await vi.waitFor(async () => expect(await commandLines()).not.toContain(mark), 30_000);
  });

  test("an apply outlives the bot, and the next bot learns its result", async () => {
    const { dir, shell, release } = setUp();
    const apply = shell(`${UNTIL_RELEASED}; echo applied; exit 7`);
    await startAndKillBot("launcher.js", "launch", dir, apply, `${dir}/stdout`);
    const found = await attach(dir);
    expect(await found.running()).toBe(true);
    release();
    expect(await found.wait()).toEqual({ code: 7 });
    expect(outputOf(found).stdout).toBe("ready\napplied\n");
  });

  test("a plan dies with the bot, and so do its children", async () => {
    const { dir, shell } = setUp();
    const mark = randomUUID();
    const plan = shell(`(${UNTIL_RELEASED}); : ${mark}`);
    await startAndKillBot("tied-process.js", "TiedProcess.start", dir, plan, `${dir}.stdout`);
    await vi.waitFor(async () => expect(await commandLines()).not.toContain(mark), 30_000);
  });

  test("the next bot can interrupt real Terraform, which saves its state", async () => {
    const { at, dir, command } = setUp();
    put(
      at("work/main.tf"),
      `resource "terraform_data" "first" {}
       resource "terraform_data" "slow" {
         input = terraform_data.first.id
         provisioner "local-exec" { command = "echo started-$((1 + 1)); sleep 60" }
       }`,
    );
    await untilPrinted(
      await launch(dir, command("terraform", ["apply", "-auto-approve", "-no-color"])),
      "started-2",
    );
    const found = await attach(dir);
    await found.interrupt();
    expect(await found.wait()).toEqual({ code: 1 });
    const { resources } = JSON.parse(readFileSync(at("work/terraform.tfstate"), "utf8"));
    expect(resources.map(({ name, instances }) => [name, instances[0].status])).toEqual([
      ["first", undefined],
      ["slow", "tainted"],
    ]);
  });

  const watchers = mode === "none" ? [["wrapper"]] : [["wrapper"], ["command"], ["wrapper", "command"]];
  test.each(watchers.map((names) => [names]))("is not lost while the engine outlives %j", async (names) => {
    const { at, dir, shell } = setUp();
    const script = `trap "sleep 0.15; touch finished; exit" INT; ${UNTIL_RELEASED}`;
    const started = await launch(dir, shell(script));
    await untilPrinted(started, "ready");
    for (const name of names) process.kill(recordIn(dir)[name].pid, "SIGKILL");
    await ended(recordIn(dir).wrapper);

    const found = await attach(dir);
    const outcomes = [started, found].map(async (one) => [await one.wait(), existsSync(at("work/finished"))]);
    expect(await found.running()).toBe(true);
    await found.interrupt();
    for (const outcome of await Promise.all(outcomes)) expect(outcome).toEqual([{ lost: true }, true]);
  });
});

test.runIf(HAS_SANDBOX).each(Object.entries(WAYS))(
  "nothing stays behind in a sandbox started %s",
  async (_way, start) => {
    const isolation = await Isolation.probe("bubblewrap", { env: { PATH }, hidden: [] });
    const mark = randomUUID();
    const command = { file: "sh", args: ["-c", `sh -c 'sleep 600; : ${mark}' &`], cwd: "/", env: { PATH } };
    const started = await start(scratch()(), isolation.wrap(command, { writable: [], readable: [] }));
    expect(await started.exited).toBe(0);
    await vi.waitFor(async () => expect(await commandLines()).not.toContain(mark), 30_000);
  },
);

describe("after a restart", () => {
  async function stranger() {
    const child = spawn("sleep", ["60"], { detached: true, stdio: "ignore" });
    onTestFinished(() => void child.kill("SIGKILL"));
    return identify(child.pid);
  }

  test.each([
    ["a reused pid", (started) => started.replace(/\d+$/, "1")],
    ["a reboot", (started) => started.replace(/^\S+/, "another-boot")],
  ])("%s is not taken for the engine, and is sent nothing", async (_case, earlier) => {
    const at = scratch();
    const other = await stranger();
    const old = { pid: other.pid, started: earlier(other.started) };
    put(at("processes"), `${JSON.stringify({ wrapper: old, command: old })}\n`);
    put(at("uninterrupted"));
    const found = await attach(at());
    await found.interrupt();
    expect(await found.wait()).toEqual({ lost: true });
    expect(await isRunning(other)).toBe(true);
  });

  test.each(["linux", "darwin"])("a zombie does not count as running, asked as on %s", async (platform) => {
    vi.spyOn(process, "platform", "get").mockReturnValue(platform);
    onTestFinished(() => void vi.restoreAllMocks());
    const parent = spawn("/bin/sh", ["-c", "sleep 60 & echo $!; exec cat"]);
    onTestFinished(() => void parent.kill("SIGKILL"));
    const child = await identify(Number(String(await once(parent.stdout, "data"))));
    // Until it has become cat, the shell would collect its child.
    parent.stdin.write("ready");
    await once(parent.stdout, "data");
    expect(await isRunning(child)).toBe(true);
    process.kill(child.pid, "SIGKILL");
    await ended(child);
    expect((await execa("ps", ["-o", "stat=", "-p", child.pid])).stdout).toMatch(/^Z/);
    expect(await identify((await execa("/bin/sh", ["-c", "echo $$"])).stdout)).toBeUndefined();
  });

  test.each([undefined, "", '{"wrapper":{"pid":1'])("a launch with the record %j is lost", async (record) => {
    const at = scratch();
    if (record !== undefined) put(at("launch/processes"), record);
    const found = await attach(at("launch"));
    expect(await found.wait()).toEqual({ lost: true });
    for await (const line of found.lines()) expect.unreachable(line);
  });
});

test("lines arrive as they are written, whole, up to an unfinished last one", async () => {
  const at = scratch();
  const long = "日本語".repeat(30_000);
  writeFileSync(at("long"), `${long}\n\n`);
  const script = `cat long; ${UNTIL_RELEASED}; printf last`;
  const started = await launch(at("launch"), { file: "sh", args: ["-c", script], cwd: at(), env: { PATH } });
  const lines = [];
  for await (const line of started.lines()) {
    lines.push(line);
    if (line === "ready") put(at("release"));
  }
  expect(lines).toEqual([long, "", "ready", "last"]);
});

test("a folder serves one command at a time", async () => {
  const at = scratch();
  const command = { file: "sh", args: ["-c", UNTIL_RELEASED], cwd: at(), env: { PATH } };
  const first = await launch(at("launch"), command);
  await expect(launch(at("launch"), command)).rejects.toThrow("still running");
  put(at("release"));
  expect(await first.wait()).toEqual({ code: 0 });
});

test("a missing working folder is named", async () => {
  const at = scratch();
  const command = { file: "true", args: [], cwd: at("gone"), env: { PATH } };
  await expect(launch(at("launch"), command)).rejects.toThrow(at("gone"));
  expect(await (await attach(at("launch"))).wait()).toEqual({ lost: true });
});
