import { failureOf, isLasting } from "./errors.ts";
import { shortened, type Message } from "./messages/blocks.ts";
import type { SlackServices } from "./services.ts";

export type Body = Pick<Message, "text" | "blocks">;

/**
 * Slack's real limits are not published. So a message whose content is refused is sent as a summary with its
 * buttons, and failing that as bare text. `tries` counts this one.
 */
export async function sendFitted(
  { redactor, log }: SlackServices,
  message: Message,
  send: (body: Body) => Promise<unknown>,
  tries = 1,
): Promise<"whole" | "cut"> {
  const { text, blocks } = redactor.scrubAll(message);
  for (const body of [{ text, blocks }, shortened({ text, blocks })]) {
    try {
      await send(body);
      return body.blocks === blocks ? "whole" : "cut";
    } catch (error) {
      const { kind } = failureOf(error);
      if (kind !== "content" && !(kind === "undocumented" && isLasting(kind, tries))) throw error;
      log.warn({ err: error }, "Slack refused a message, so less of it is sent");
    }
  }
  await send({ text: `${text}\nSlack refused the rest of this message, and any buttons.`, blocks: [] });
  return "cut";
}
