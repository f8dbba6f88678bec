import pRetry from "p-retry";
import { failureOf, mayPass } from "./errors.ts";
import { sendFitted } from "./fitted.ts";
import type { Message } from "./messages/blocks.ts";
import type { SlackServices } from "./services.ts";

const TIMEOUT_MS = 10_000;
const QUIET = { unfurl_links: false, unfurl_media: false };

/** Somebody, and where they last dealt with the bot. */
export interface Recipient {
  user: string;
  channel: string;
  thread?: string;
  responseUrl?: string;
}

/** Answers through a response URL, which works in channels that the bot is not in. Private unless broadcast. */
export async function respond(
  { redactor }: SlackServices,
  url: string,
  message: Message,
  { replace = false, thread }: { replace?: boolean; thread?: string } = {},
): Promise<void> {
  const { text, blocks, broadcast } = redactor.scrubAll(message);
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({
      text,
      blocks,
      response_type: broadcast ? "in_channel" : "ephemeral",
      replace_original: replace,
      thread_ts: thread,
      unfurl_links: false,
    }),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`Slack answered a response URL with ${response.status}`);
}

/**
 * Tells one person, by the first way that Slack takes. A broadcast is for all to see, if the channel allows.
 * Whoever `isAway` gets a direct message, since Slack keeps no private reply for later.
 */
export async function tell(
  slack: SlackServices,
  { user, channel, thread, responseUrl }: Recipient,
  message: Message,
  { isAway = false } = {},
): Promise<void> {
  const { client } = slack;
  const here = { channel, ...(thread ? { thread_ts: thread } : {}) };
  const byUrl = responseUrl ? [() => respond(slack, responseUrl, message, { thread })] : [];
  const toAll = () =>
    sendFitted(slack, message, (body) => client.chat.postMessage({ ...here, ...body, ...QUIET }));
  const inPlace = () =>
    sendFitted(slack, message, (body) => client.chat.postEphemeral({ ...here, ...body, user }));
  const directly = () =>
    sendFitted(slack, message, (body) => client.chat.postMessage({ channel: user, ...body, ...QUIET }));

  let ways: (() => Promise<unknown>)[] = [...byUrl, inPlace, directly];
  if (message.broadcast) ways = [...byUrl, toAll, inPlace, directly];
  else if (isAway) ways = [directly, ...byUrl, inPlace];
  // Slack documents a response URL's thread only for answers that everyone sees.
  else if (thread) ways = [inPlace, ...byUrl, directly];

  const tryEach = async () => {
    const errors: unknown[] = [];
    for (const way of ways) {
      try {
        return await way();
      } catch (error) {
        errors.push(error);
      }
    }
    const codes = errors.map((error) => failureOf(error).code);
    throw new AggregateError(errors, `Slack took no private message for ${user}: ${codes.join(", ")}`);
  };
  await pRetry(tryEach, {
    retries: 2,
    minTimeout: 300,
    shouldRetry: (error) =>
      error instanceof AggregateError && error.errors.some((one) => mayPass(failureOf(one).kind)),
  });
}
