import { join } from "node:path";
import { execa } from "execa";
import { identify, isRunning, type ProcessIdentity } from "../../src/support/process-identity.ts";
import type { Bot } from "../support/bot.ts";
import type { Team } from "../support/team.ts";

export const WORKERS = ["worker-1", "worker-2", "worker-3"];
export const SLACK_PROCESSES = ["slack-1", "slack-2"];

/** The bot's five processes. It signals only these and their descendants. */
export class Fleet {
  readonly #team: Team;
  readonly #current = new Map<string, Bot>();
  readonly #started: { name: string; bot: Bot }[] = [];
  readonly #killed = new Set<Bot>();
  /** What killed workers left running. */
  readonly #orphans: ProcessIdentity[] = [];

  /** Where the Slack process that started last takes webhooks. */
  webhookPort = 0;

  constructor(team: Team) {
    this.#team = team;
  }

  async startAll() {
    await Promise.all([...SLACK_PROCESSES, ...WORKERS].map((name) => this.start(name)));
  }

  /** On the same data folder as the last process of that name. */
  async start(name: string) {
    const role = WORKERS.includes(name) ? "worker" : "slack";
    const bot = this.#team.spawn(["start", "--config", this.#team.configPath, "--role", role], { name });
    this.#current.set(name, bot);
    this.#started.push({ name, bot });
    const { port } = await bot.logged("tfchat is ready");
    if (role === "slack") this.webhookPort = port;
  }

  /** Workers first, as the manual says. Resolves with how many processes refused the file. */
  async reload() {
    let refusals = 0;
    for (const names of [WORKERS, SLACK_PROCESSES]) {
      const outcomes = await Promise.all(names.map((name) => this.#current.get(name)!.reload()));
      refusals += outcomes.filter(({ problem }) => problem).length;
    }
    return refusals;
  }

  workerOf(folder: string) {
    return WORKERS.find((name) => folder.includes(join("/", name, "/")));
  }

  async kill(name: string, { withTerraform = false } = {}) {
    const bot = this.#current.get(name);
    if (!bot?.isRunning) return;
    this.#killed.add(bot);
    // Stopped, it starts nothing while its descendants are listed.
    bot.signal("SIGSTOP");
    const descendants = await descendantsOf(bot.pid);
    bot.signal("SIGKILL");
    if (withTerraform) await killAll(descendants);
    else this.#orphans.push(...descendants);
  }

  /** What an admin makes sure of before an unlock. An apply's command line names its run. */
  async isApplying(runs: string[]) {
    const ours = (await processes()).filter(({ command }) => command.includes(this.#team.dir));
    return ours.some(({ command }) => runs.some((run) => command.includes(`/applies/${run}`)));
  }

  get crashes() {
    return this.#started
      .filter(({ bot }) => !bot.isRunning && !this.#killed.has(bot))
      .map(({ name, bot }) => `${name} ended by itself: ${bot.lines.at(-1)}`);
  }

  get logs() {
    return Object.fromEntries(
      this.#started.map(({ name, bot }, index) => [`${name}.${index}.log`, bot.output]),
    );
  }

  async stop() {
    await Promise.all([...this.#current.keys()].map((name) => this.kill(name, { withTerraform: true })));
    await killAll(this.#orphans);
  }
}

async function processes() {
  const { stdout } = await execa("ps", ["-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args="]);
  return [...stdout.matchAll(/^ *(\d+) +(\d+) (.*)$/gm)].map(([, pid, parent, command]) => ({
    pid: Number(pid),
    parent: Number(parent),
    command: command!,
  }));
}

async function descendantsOf(pid: number) {
  const all = await processes();
  const below = (parent: number): number[] =>
    all.filter((child) => child.parent === parent).flatMap((child) => [child.pid, ...below(child.pid)]);
  return (await Promise.all(below(pid).map(identify))).filter((identity) => identity !== undefined);
}

async function killAll(identities: ProcessIdentity[]) {
  for (const identity of identities) {
    try {
      if (await isRunning(identity)) process.kill(identity.pid, "SIGKILL");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
    }
  }
}
