import type { Message } from "./messages/blocks.ts";
import type { SlackServices } from "./services.ts";

const TIMEOUT_MS = 10_000;

/** Answers through a response URL, which works in channels that the bot is not in. Private unless broadcast. */
export async function respond(
  { redactor }: SlackServices,
  url: string,
  message: Message,
  { replace = false } = {},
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
      unfurl_links: false,
    }),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`Slack answered a response URL with ${response.status}`);
}
