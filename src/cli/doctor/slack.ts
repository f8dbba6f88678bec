import { readFile } from "node:fs/promises";
import type { WebClient } from "@slack/web-api";
import { parse } from "yaml";
import type { Environment } from "../../config/environment.ts";
import { approversIn } from "../../config/people.ts";
import type { Config } from "../../config/schema.ts";
import { isGroup, type Groups } from "../../runs/people.ts";
import { counted } from "../../runs/phrase.ts";
import { explainTokenFailure, slackClient, slackError } from "../../slack/client.ts";
import { explainSocketFailure, openConnection, unreachableSocket } from "../../slack/socket.ts";
import { messageOf } from "../../support/errors.ts";
import type { Log } from "../../support/log.ts";
import { packageFile } from "../package-files.ts";
import type { Report } from "./report.ts";

const PROBE_MS = 10_000;

/** Resolves with the user groups that Slack listed. */
export async function checkSlack(
  report: Report,
  settings: Environment["slack"],
  config: Config | undefined,
  { log, isConnected }: { log: Log; isConnected: boolean },
): Promise<Groups> {
  const client = slackClient(settings, log);
  const identity = await report.attempt(
    () => client.auth.test(),
    (error) => explainTokenFailure("SLACK_BOT_TOKEN", error),
  );
  if (identity) {
    report.ok(`SLACK_BOT_TOKEN signs in as @${identity.user} in ${identity.team}.`);
    const organisation = identity.enterprise_id;
    await checkScopes(report, identity.response_metadata?.scopes ?? [], Boolean(organisation));
    if (organisation)
      report.ok(`Members of the Enterprise Grid organisation ${organisation} count as its own.`);
  }
  await checkWayIn(report, settings, log, isConnected);
  if (!identity || !config) {
    report.skip("Channels and user groups need a valid configuration and SLACK_BOT_TOKEN.");
    return {};
  }

  for (const channel of channelsIn(config)) await checkChannel(report, client, channel, `@${identity.user}`);
  const groups: Groups = {};
  for (const group of groupsIn(config)) {
    const members = await checkGroup(report, client, group);
    if (members) groups[group] = members;
  }
  return groups;
}

async function checkScopes(report: Report, granted: string[], isOnGrid: boolean): Promise<void> {
  const manifest = parse(await readFile(packageFile("manifest.yml"), "utf8")) as {
    oauth_config: { scopes: { bot: string[] } };
  };
  const lacking = manifest.oauth_config.scopes.bot.filter(
    (scope) => !granted.includes(scope) && (isOnGrid || scope !== "users:read"),
  );
  if (lacking.length === 0) return report.ok("It has every scope that tfchat needs.");
  if (lacking.every((scope) => scope.endsWith(":history")))
    return report.warn(
      `It lacks ${lacking.join(", ")}, so a message can appear twice when Slack answers a post with an error. Add that under OAuth & Permissions, and reinstall the app.`,
    );
  report.problem(
    `It lacks ${lacking.join(", ")}. Add that under OAuth & Permissions, and reinstall the app.`,
  );
}

async function checkWayIn(
  report: Report,
  { appToken, apiUrl }: Environment["slack"],
  log: Log,
  isConnected: boolean,
) {
  if (!appToken) {
    return report.skip(
      "Only a request from Slack can prove SLACK_SIGNING_SECRET. Once the bot runs, type /tf and open the form's list of branches. If that is empty, set the app's Options Load URL.",
    );
  }
  await report.attempt(async () => {
    if (!isConnected) {
      await (await openConnection({ appToken, apiUrl, log })).close();
      return report.ok("SLACK_APP_TOKEN may use Socket Mode, and a WebSocket to Slack opens.");
    }
    // A second connection would take requests from the running bot, so only the way to its host is tried.
    const { url = "" } = await slackClient({ botToken: appToken, apiUrl }, log).apps.connections.open();
    await fetch(new URL("/", url.replace(/^ws/, "http")), {
      method: "HEAD",
      redirect: "manual",
      signal: AbortSignal.timeout(PROBE_MS),
    }).catch((error: unknown) => {
      throw unreachableSocket(url, messageOf(error));
    });
    report.ok("SLACK_APP_TOKEN may use Socket Mode, and a running bot is connected.");
  }, explainSocketFailure);
}

async function checkChannel(report: Report, client: WebClient, id: string, bot: string): Promise<void> {
  const answer = await report.attempt(
    () => client.conversations.info({ channel: id }),
    (error) =>
      slackError(error) === "channel_not_found"
        ? `The bot cannot see the channel ${id}. Correct the ID or, if it is private, type there: /invite ${bot}`
        : `Could not look up the channel ${id}: ${whyNot(error)}`,
  );
  if (!answer?.channel) return;
  const { name, is_member, is_archived } = answer.channel;
  if (is_archived) report.problem(`#${name} (${id}) is archived. Unarchive it, or name another channel.`);
  else if (is_member) report.ok(`The bot is in #${name} (${id}).`);
  else report.problem(`The bot is not in #${name} (${id}). Type there: /invite ${bot}`);
}

async function checkGroup(report: Report, client: WebClient, id: string): Promise<string[] | undefined> {
  const answer = await report.attempt(
    () => client.usergroups.users.list({ usergroup: id }),
    (error) =>
      slackError(error) === "no_such_subteam"
        ? `There is no user group ${id}. Correct the ID, or name people by their user IDs.`
        : `Could not list the user group ${id}: ${whyNot(error)}`,
  );
  if (!answer) return undefined;
  const { users = [] } = answer;
  if (users.length > 0) report.ok(`The user group ${id} has ${counted(users.length, "member")}.`);
  else report.warn(`The user group ${id} is empty. Add people to it, or take it out of the configuration.`);
  return users;
}

function whyNot(error: unknown): string {
  const code = slackError(error);
  if (code === "missing_scope") return "a scope is missing. Add those named above.";
  if (code === "plan_upgrade_required") return "user groups need a paid plan. Name people by their user IDs.";
  return `${code ?? messageOf(error)}. Try again in a minute.`;
}

function channelsIn(config: Config): Set<string> {
  const named = Object.values(config.repos).flatMap((repo) => [
    ...repo.channels,
    ...repo.drift.map(({ channel }) => channel),
    ...[repo, ...repo.rules].map((layer) => layer.drift_channel),
    repo.converge?.channel,
    typeof repo.autoplan === "object" ? repo.autoplan.channel : undefined,
  ]);
  return new Set(named.filter((channel) => channel !== undefined));
}

function groupsIn(config: Config): Set<string> {
  const repos = Object.values(config.repos);
  const lists = [
    config.admins,
    config.break_glass,
    ...repos.flatMap((repo) => [repo.notify, approversIn(repo)]),
    ...repos.flatMap((repo) => [repo, ...repo.rules]).flatMap((layer) => [layer.planners, layer.break_glass]),
  ];
  return new Set(lists.flatMap((people) => people?.filter(isGroup) ?? []));
}
