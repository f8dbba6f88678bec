import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { stringify } from "yaml";
import { labelsOf, textOf } from "../../src/demo/slack/reading.ts";
import { SlackStandIn } from "../../src/demo/slack/stand-in.ts";
import type { Message } from "../../src/demo/slack/workspace.ts";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { Bot } from "./bot.ts";
import { Gate } from "./gate.ts";
import { GO_TUNING } from "./go-tuning.ts";
import { HttpBackend } from "./http-backend.ts";
import { Repository, type Files } from "./repository.ts";
import { HAS_SANDBOX } from "./sandbox.ts";

export { labelsOf, textOf };

export const CHANNEL = "C0INFRA";
/** Two developers, who may plan but not approve. */
export const [DEV_A, DEV_B] = ["U0DEVA", "U0DEVB"];
/** Two members of the approving group. */
export const [SRE_A, SRE_B] = ["U0SREA", "U0SREB"];
export const SRE_GROUP = "S0SRE";
export const ADMIN = "U0ADMIN";

export function resource(name: string, input = name) {
  return `resource "terraform_data" "${name}" {\n  input = ${JSON.stringify(input)}\n}\n`;
}

export interface TeamOptions {
  /** The default branch's files. By default one root, aws/dev, with its state on the HTTP backend. */
  files?: (team: Team) => Files;
  /** Keys of the repository `infra`, over the defaults. */
  repo?: Record<string, unknown>;
  /** Top-level keys of tfchat.yml, over the defaults. */
  config?: Record<string, unknown>;
  env?: Record<string, string>;
  mode?: "socket" | "http";
}

/** A team's whole world: a git remote, a state backend, Slack, and the unmodified bot. */
export class Team {
  readonly dir = mkdtempSync(join(tmpdir(), "tfchat-team-"));
  readonly configPath = join(this.dir, "tfchat.yml");
  readonly bots: Bot[] = [];
  /** A command that every tfchat process is run through. */
  under: string[] = [];
  readonly slack: SlackStandIn;
  readonly backend: HttpBackend;
  readonly repository: Repository;
  readonly #options: TeamOptions;
  readonly #endings: (() => unknown)[] = [];
  readonly #dataDirs = new Set<string>();

  private constructor(slack: SlackStandIn, backend: HttpBackend, options: TeamOptions) {
    this.slack = slack;
    this.backend = backend;
    this.#options = options;
    this.repository = new Repository(options.files?.(this) ?? this.root("aws/dev"));
    mkdirSync(join(this.dir, "home"));
    this.configure();
  }

  /** Everything but the bot. Use `await using`, or call `stop`. */
  static async create(options: TeamOptions = {}) {
    const slack = await SlackStandIn.start({
      users: Object.fromEntries([DEV_A, DEV_B, SRE_A, SRE_B, ADMIN].map((id) => [id, {}])),
      groups: { [SRE_GROUP]: [SRE_A, SRE_B] },
      channels: { [CHANNEL]: {} },
      triggerLifetimeMs: 60_000,
    });
    return new Team(slack, await HttpBackend.start(), options);
  }

  static async start(options: TeamOptions = {}) {
    const team = await Team.create(options);
    await team.startBot().catch(async (error) => {
      await team.stop();
      throw error;
    });
    return team;
  }

  /** The files of a root whose state is on the HTTP backend, named after its directory. */
  root(dir: string, main = ""): Files {
    return { [`${dir}/backend.tf`]: this.backend.block(stateName(dir)), [`${dir}/main.tf`]: main };
  }

  /** The resources in that root's real state. */
  inState(dir: string) {
    return this.backend.addresses(stateName(dir));
  }

  /** Writes tfchat.yml, for the next bot that starts or reloads. */
  configure({ repo, config, key = "infra" }: Pick<TeamOptions, "repo" | "config"> & { key?: string } = {}) {
    const infra = {
      url: this.repository.url,
      channels: [CHANNEL],
      approvers: [SRE_GROUP],
      ...this.#options.repo,
      ...repo,
    };
    const whole = {
      admins: [ADMIN],
      shutdown_grace_seconds: 0,
      ...(!HAS_SANDBOX && { isolation: "none" }),
      repos: { [key]: infra },
      ...this.#options.config,
      ...config,
    };
    writeFileSync(this.configPath, stringify(whole));
  }

  /** Writes tfchat.yml, and has the bot that was started last reload it. */
  async reconfigure(changes?: Parameters<Team["configure"]>[0]) {
    this.configure(changes);
    const outcome = await this.bot.reload();
    if (outcome.problem) throw new Error(outcome.problem);
  }

  /** A bot's whole environment. Each `name` has a data folder of its own. */
  env(name = "bot", more: Record<string, string> = {}) {
    const dataDir = join(this.dir, name);
    this.#dataDirs.add(dataDir);
    return {
      PATH: process.env.PATH!,
      ...GO_TUNING,
      HOME: join(this.dir, "home"),
      HOST: "127.0.0.1",
      CHECKPOINT_DISABLE: "1",
      AWS_EC2_METADATA_DISABLED: "true",
      TFCHAT_DATA_DIR: dataDir,
      ...this.slack.env(this.#options.mode),
      ...this.#options.env,
      ...more,
    };
  }

  /** Runs a tfchat command without waiting for it. */
  spawn(args: string[], { name = "bot", env = {}, cwd = this.dir } = {}) {
    const bot = new Bot(args, this.env(name, env), cwd, this.under);
    this.bots.push(bot);
    return bot;
  }

  async startBot({ name = "bot", role = "all", env = {}, cwd = this.dir } = {}) {
    const bot = this.spawn(["start", "--config", this.configPath, "--role", role], { name, env, cwd });
    await bot.logged("tfchat is ready");
    return bot;
  }

  /** The bot that was started last. */
  get bot() {
    return this.bots.findLast((bot) => bot.output.includes("tfchat is ready"))!;
  }

  async audit(env = {}) {
    const command = this.spawn(["audit"], { env });
    if ((await command.exited) !== 0) throw new Error(command.output);
    return command.lines.map((line) => JSON.parse(line));
  }

  async gate() {
    const gate = await Gate.start();
    this.atEnd(() => gate.close());
    return gate;
  }

  /** Like `slack.waitFor`, with the bots' warnings in the error. */
  async waitFor<T>(predicate: () => T, timeoutMs = Number(process.env.TFCHAT_TEST_WAIT_MS ?? 90_000)) {
    try {
      return await this.slack.waitFor(predicate, { timeoutMs });
    } catch (error) {
      const troubles = this.bots.flatMap((bot) =>
        bot.lines.filter((line) => !line.startsWith('{"level":30')),
      );
      (error as Error).message += `\n\n${troubles.slice(-30).join("\n")}`;
      throw error;
    }
  }

  /** Resolves with the next message in the channel that follows `action`. */
  async cardAfter(action: () => Promise<unknown>, channel = CHANNEL) {
    const known = new Set(this.slack.messages(channel));
    await action();
    return this.waitFor(() =>
      this.slack.messages(channel).find((message) => !known.has(message) && message.blocks.length > 0),
    );
  }

  /** Resolves with the text of the next private reply to `user` that follows `action`. */
  async replyAfter(user: string, action: () => Promise<unknown>) {
    const known = this.slack.privateReplies(user).length;
    await action();
    return textOf(await this.waitFor(() => this.slack.privateReplies(user)[known]));
  }

  /** Types `/tf TEXT`, and resolves with its card as soon as there is one. */
  request(user: string, text: string) {
    return this.cardAfter(() => this.slack.command(user, CHANNEL, text));
  }

  /** Types `/tf plan TEXT`, and resolves with its card once planning is over. */
  async plan(user: string, text: string) {
    const card = await this.request(user, `plan ${text}`);
    await this.waitFor(() => !/^\S+ (Queued|Planning)/.test(textOf(card)));
    return card;
  }

  /** Types `/tf TEXT`, and resolves with the private answer. */
  ask(user: string, text: string) {
    return this.replyAfter(user, () => this.slack.command(user, CHANNEL, text));
  }

  /** Presses a button, and resolves with the private refusal. */
  refusal(user: string, card: Message, label: string, overrides = {}) {
    return this.replyAfter(user, () => this.slack.click(user, card, label, overrides));
  }

  /** Submits the user's form, and resolves with the refusal that the form then shows. */
  async formRefusal(user: string, entries = {}) {
    const { errors } = await this.slack.submit(user, entries);
    if (errors) return Object.values(errors).join("\n");
    return this.waitFor(() => /^⚠️ (.*)/.exec(textOf(this.slack.modal(user)!))?.[1]);
  }

  /** Waits for the button, then presses it. */
  async press(user: string, card: Message, label: string) {
    await this.waitFor(() => labelsOf(card).some((shown) => shown.startsWith(label)));
    await this.slack.click(user, card, label);
  }

  async shows(message: Message, pattern: RegExp | string) {
    await this.waitFor(() => has(textOf(message), pattern));
  }

  /** Resolves with the first reply in the card's thread that matches. */
  said(card: Message, pattern: RegExp | string) {
    return this.waitFor(() => this.slack.thread(card).find((reply) => has(textOf(reply), pattern)));
  }

  /** Approves the card, and waits until it is applied. */
  async apply(card: Message, approver = SRE_A) {
    await this.press(approver, card, "Approve");
    await this.shows(card, /^✅ Applied/);
    return card;
  }

  atEnd(ending: () => unknown) {
    this.#endings.push(ending);
  }

  async stop() {
    await Promise.all(this.bots.map((bot) => bot.stop()));
    for (const ending of this.#endings.toReversed()) await ending();
    // A bot that was killed has left its embedded store running.
    for (const dataDir of this.#dataDirs) {
      if (existsSync(join(dataDir, "store"))) await (await EmbeddedServer.in(dataDir)).stop();
    }
    await Promise.all([this.slack.stop(), this.backend.close()]);
    this.repository.remove();
    await execa("chmod", ["-R", "u+w", this.dir], { reject: false });
    await execa("rm", ["-rf", this.dir]);
  }

  [Symbol.asyncDispose]() {
    return this.stop();
  }
}

function stateName(dir: string) {
  return dir.replaceAll("/", "-");
}

function has(text: string, pattern: RegExp | string) {
  return typeof pattern === "string" ? text.includes(pattern) : pattern.test(text);
}

/** The ID on a run's card. */
export function runIdOf(card: Message) {
  return /\brun ([a-z\d]{8})$/m.exec(textOf(card))![1]!;
}
