import type { RequestListener } from "node:http";
import { HTTPReceiver } from "@slack/bolt";
import pRetry from "p-retry";
import type { Environment } from "../config/environment.ts";
import { endFreezes } from "../requests/freeze.ts";
import { withConfigInForce, type Latest, type Services } from "../requests/services.ts";
import { Consumers } from "../store/consumers.ts";
import { noteSocket, SOCKET_NOTED_MS } from "../store/inbox.ts";
import { Asker } from "../store/questions.ts";
import { Refusal } from "../support/errors.ts";
import { repeat } from "../support/repeat.ts";
import { Bolt } from "./bolt.ts";
import { explainTokenFailure, slackClient, slackError, slackLogger } from "./client.ts";
import { sendAnnouncements } from "./delivery/announcements.ts";
import { deliverRun } from "./delivery/deliver.ts";
import { Directory } from "./directory.ts";
import { Intake, TIMES } from "./intake.ts";
import { listenForButtons } from "./listeners/buttons.ts";
import { listenForCommands } from "./listeners/commands.ts";
import { listenForForms } from "./listeners/forms.ts";
import { HANDLERS } from "./listeners/handlers.ts";
import { listenForHome } from "./listeners/home.ts";
import { listenForPlanForm } from "./listeners/plan-form.ts";
import { refreshGroups } from "./refresh-groups.ts";
import type { SlackServices } from "./services.ts";
import { Socket } from "./socket.ts";

const DELIVERY_CONCURRENCY = 8;
const SWEEPS_PER_REFRESH = 3;
const ANNOUNCE_MS = 1000;

export interface SlackRole {
  /** Serves /slack/events in HTTP mode. */
  requestListener: RequestListener | undefined;
  isConnected: () => boolean;
  connect: () => Promise<void>;
  /** Follows a reloaded config, which may name other user groups. */
  follow: () => Promise<void>;
  /** Takes no more requests. Delivery goes on, so that the applies still running are reported. */
  disconnect: () => Promise<void>;
  close: () => Promise<void>;
}

interface Options {
  /** Ends a start that waits for Slack. */
  signal?: AbortSignal;
  times?: typeof TIMES;
  handshakeMs?: number;
}

export async function startSlack(
  services: Latest<Services>,
  { slack: settings }: Pick<Environment, "slack">,
  { signal, times = TIMES, handshakeMs }: Options = {},
): Promise<SlackRole> {
  const { store, log } = services();
  const client = slackClient(settings, log);
  const identity = await pRetry(() => client.auth.test(), {
    retries: 4,
    signal,
    shouldRetry: (error) => slackError(error) === undefined,
  }).catch((error: unknown) => {
    signal?.throwIfAborted();
    throw new Refusal(explainTokenFailure("SLACK_BOT_TOKEN", error));
  });
  const connection = {
    client,
    workspace: {
      teamId: identity.team_id ?? "",
      enterpriseId: identity.enterprise_id || undefined,
      url: identity.url ?? "https://slack.com/",
      botName: identity.user ?? "tfchat",
    },
    directory: new Directory(client, store, log),
    asker: new Asker(store),
  };

  const slack: Latest<SlackServices> = () => ({ ...services(), ...connection });

  const logger = slackLogger(log);
  const { appToken, apiUrl } = settings;
  const socket = appToken ? new Socket({ appToken, apiUrl, log, handshakeMs }) : undefined;
  const receiver = socket ?? new HTTPReceiver({ signingSecret: settings.signingSecret ?? "", logger });
  const app = new Bolt({
    receiver,
    logger,
    clientOptions: { slackApiUrl: settings.apiUrl },
    authorize: () =>
      Promise.resolve({ botToken: settings.botToken, botId: identity.bot_id, botUserId: identity.user_id }),
    convoStore: false,
  });
  app.error((error) => Promise.resolve(log.error({ err: error }, "a Slack listener failed")));
  const intake = new Intake(slack, HANDLERS, times);
  for (const listen of [
    listenForCommands,
    listenForButtons,
    listenForForms,
    listenForPlanForm,
    listenForHome,
  ])
    listen(app, slack, intake);

  const consumers = await Consumers.open(services());
  consumers.serve("deliver", DELIVERY_CONCURRENCY, {
    deliver: async (job) => deliverRun(await withConfigInForce(slack()), job),
  });

  const closing = new AbortController();
  void repeat(
    "refreshing user groups",
    () => services().config.sweep_seconds * SWEEPS_PER_REFRESH * 1000,
    { signal: closing.signal, log },
    () => refreshGroups(slack()),
  );

  // The connection logs an outage of Redis.
  const quietly = (error: unknown) => log.debug({ err: error }, "could not look for announcements");
  for (const task of [endFreezes, sendAnnouncements])
    void repeat("announcing", ANNOUNCE_MS, { signal: closing.signal, log }, () =>
      task(slack()).catch(quietly),
    );

  if (socket)
    void repeat("noting the connection", SOCKET_NOTED_MS / 2, { signal: closing.signal, log }, async () => {
      if (socket.isConnected) await noteSocket(store).catch(() => {});
    });

  return {
    requestListener: receiver instanceof HTTPReceiver ? receiver.requestListener : undefined,
    isConnected: () => socket?.isConnected ?? true,
    connect: async () => {
      await socket?.start(signal);
      if (socket?.isConnected) await noteSocket(store).catch(() => {});
    },
    follow: () => refreshGroups(slack()),
    disconnect: async () => {
      await intake.pause();
      await socket?.stop();
      await intake.close();
    },
    close: async () => {
      closing.abort();
      await Promise.all([consumers.close(), connection.asker.close()]);
    },
  };
}
