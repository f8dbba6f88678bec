import { LogLevel, WebAPIPlatformError, WebClient, type Logger } from "@slack/web-api";
import type { Environment } from "../config/environment.ts";
import { messageOf } from "../support/errors.ts";
import type { Log } from "../support/log.ts";

const TIMEOUT_MS = 30_000;

/** Slack's libraries log through tfchat's log, and so through its redactor. */
export function slackLogger(log: Log): Logger {
  const at =
    (level: "debug" | "warn" | "error") =>
    (...parts: unknown[]) =>
      log[level](parts.map(String).join(" "));
  return {
    // Their debug lines hold whole payloads.
    debug: () => {},
    info: at("debug"),
    warn: at("warn"),
    error: at("error"),
    setLevel: () => {},
    getLevel: () => LogLevel.INFO,
    setName: () => {},
  };
}

export function slackClient({ botToken, apiUrl }: Environment["slack"], log: Log): WebClient {
  return new WebClient(botToken, {
    slackApiUrl: apiUrl,
    logger: slackLogger(log),
    timeout: TIMEOUT_MS,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
  });
}

/** The `error` of an answer with `ok: false`. */
export function slackError(error: unknown): string | undefined {
  return error instanceof WebAPIPlatformError ? error.data.error : undefined;
}

const TOKEN_REMEDIES = {
  SLACK_BOT_TOKEN: "Copy the xoxb-… token from the app's OAuth & Permissions page.",
  SLACK_APP_TOKEN: "Under Basic Information, make an app-level token with connections:write.",
};

/** Tells a token that Slack refused from a Slack that did not answer. */
export function explainTokenFailure(variable: keyof typeof TOKEN_REMEDIES, error: unknown): string {
  const code = slackError(error);
  return code
    ? `Slack did not accept ${variable} (${code}). ${TOKEN_REMEDIES[variable]}`
    : `Could not reach Slack to try ${variable}: ${messageOf(error)}. Check the network, HTTPS_PROXY and SLACK_API_URL.`;
}
