import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { pino } from "pino";
import { stringify } from "yaml";
import { parseConfig } from "../../src/config/load.ts";
import { SlackStandIn, type StandInOptions } from "../../src/demo/slack/stand-in.ts";
import type { RunRoot } from "../../src/runs/root.ts";
import { startSlack } from "../../src/slack/app.ts";
import { TIMES } from "../../src/slack/intake.ts";
import { auditLines } from "../../src/store/audit.ts";
import { addRoot, saveRun } from "../../src/store/runs.ts";
import { Store } from "../../src/store/store.ts";
import { Redactor } from "../../src/support/redact.ts";
import { viewWith } from "../runs/views.ts";
import { RedisServer } from "./redis-server.ts";
import { labelsOf, textOf } from "./team.ts";

export const CHANNEL = "CINFRA";

interface Options {
  mode?: "socket" | "http";
  slack?: StandInOptions;
  repo?: object;
  config?: object;
}

/** The Slack role alone, in this process, with real Bolt and Redis. UDEV plans; UANN and UBOB approve. */
export async function slackRoles({ mode = "socket", ...options }: Options = {}) {
  const redis = await RedisServer.start();
  const slack = await SlackStandIn.start({
    users: { UDEV: {}, UANN: {}, UBOB: {} },
    groups: { SSRE: ["UANN", "UBOB"] },
    channels: { [CHANNEL]: {} },
    triggerLifetimeMs: 60_000,
    ...options.slack,
  });
  const infra = { url: "/nowhere", channels: [CHANNEL], approvers: ["SSRE"], ...options.repo };
  const config = parseConfig(stringify({ repos: { infra }, ...options.config }), "tfchat.yml");
  const logged: string[] = [];
  const log = pino({ level: "info" }, { write: (line) => void logged.push(line) });
  const open = () => Store.open({ address: redis.url, secretKey: "k".repeat(32), retentionMs: 60_000, log });
  const store = await open();
  const endings: (() => Promise<unknown>)[] = [];
  const waitFor = <T>(predicate: () => T) => slack.waitFor(predicate, { timeoutMs: 20_000 });

  async function start(
    times: Partial<typeof TIMES> = {},
    more: { handshakeMs?: number; signal?: AbortSignal } = {},
  ) {
    const own = await open();
    const server = createServer();
    await once(server.listen(0, "127.0.0.1"), "listening");
    const env = slack.env(mode, (server.address() as AddressInfo).port);
    const settings = {
      botToken: env.SLACK_BOT_TOKEN!,
      appToken: env.SLACK_APP_TOKEN,
      signingSecret: env.SLACK_SIGNING_SECRET,
      apiUrl: env.SLACK_API_URL,
    };
    const services = { config, store: own, log, redactor: new Redactor() };
    const role = await startSlack(
      () => services,
      { slack: settings },
      { times: { ...TIMES, claimMs: 500, ...times }, ...more },
    );
    if (role.requestListener) server.on("request", role.requestListener);
    let ended: Promise<unknown> | undefined;
    /** Like a kill, it lets the role store nothing more. */
    const kill = () => {
      own.redis.disconnect();
      server.close().closeAllConnections();
      return (ended ??= Promise.all([role.disconnect(), role.close()]).then(() => own.close()));
    };
    endings.push(kill);
    await role.connect();
    return { role, kill, store: own };
  }

  /** Stores UDEV's run, each of whose roots awaits approval. */
  async function seed(id: string, rootCount = 1, differences: Partial<RunRoot> = {}) {
    const { run, root } = viewWith({ run: { id, rootCount, createdAt: Date.now() }, root: differences });
    await store.transact((tx) => {
      saveRun(tx, run);
      for (let index = 0; index < rootCount; index++) addRoot(tx, { ...root, index, dir: `${id}/${index}` });
    });
  }

  return {
    redis,
    slack,
    store,
    config,
    log,
    logged,
    start,
    seed,
    waitFor,
    async card(id: string) {
      await seed(id);
      return waitFor(() => slack.messages().find((m) => textOf(m).includes(id) && labelsOf(m).length > 0));
    },
    /** Resolves with the text of the next private reply to `user` that follows `action`. */
    async replyAfter(user: string, action: () => Promise<unknown>) {
      const known = slack.privateReplies(user).length;
      await action();
      return textOf(await waitFor(() => slack.privateReplies(user)[known]));
    },
    async events() {
      const events: string[] = [];
      for await (const line of auditLines(store.redis)) events.push(JSON.parse(line).event);
      return events;
    },
    unanswered: () => store.redis.scard("tfchat:inbox"),
    async [Symbol.asyncDispose]() {
      redis.thaw();
      await Promise.all(endings.map((end) => end()));
      await store.close();
      await Promise.all([slack.stop(), redis.stop()]);
    },
  };
}
