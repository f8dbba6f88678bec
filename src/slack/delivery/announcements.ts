import { dropAnnouncement, takeAnnouncement } from "../../store/announcements.ts";
import { HOUR_MS } from "../../support/time.ts";
import { failureOf, mayPass } from "../errors.ts";
import { sendFitted } from "../fitted.ts";
import { sentence } from "../messages/blocks.ts";
import type { SlackServices } from "../services.ts";

const RETRY_MS = 30_000;
const PATIENCE_MS = 24 * HOUR_MS;

/** One whose post got no answer is sent again: twice is better than never. */
export async function sendAnnouncements(slack: SlackServices): Promise<void> {
  const { store, client, log } = slack;
  for (let next; (next = await takeAnnouncement(store, RETRY_MS));) {
    const { channel, text, since } = next;
    try {
      await sendFitted(slack, sentence(text), (body) =>
        client.chat.postMessage({ channel, ...body, unfurl_links: false, unfurl_media: false }),
      );
    } catch (error) {
      if (mayPass(failureOf(error).kind) && store.now - since < PATIENCE_MS) {
        log.warn({ channel, err: error }, "could not make an announcement yet");
        continue;
      }
      log.error({ channel, err: error }, "gave up making an announcement");
    }
    await dropAnnouncement(store, next);
  }
}
